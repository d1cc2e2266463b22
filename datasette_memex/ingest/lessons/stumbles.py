"""One meeting with an obstacle, as the index has it."""

import re
from collections import Counter
from typing import NamedTuple

from ...calls.forms import first_step, launcher_of, program_of, written
from ...calls.obstacles import Cause
from ...calls.programs import RUNNERS, starts_a_service
from ...calls.shell import steps_of

# Their subcommands are those that a project defines.
TASK_RUNNERS = frozenset("make just task mise npm npx pnpm yarn bun deno rake gradle mvn composer".split())
_RELATIVE_PATH = re.compile(r"""(?:^|[ ="'])(?:\$PWD|[\w.-]+)[/\\]""")


class Stumble(NamedTuple):
    timestamp: str
    message_id: int
    cause: Cause
    key: str
    error: str
    culprit: str
    program: str
    form: str
    attempt: str
    remedy: str
    comes_first: bool
    last_message_id: int  # has the remedy, which may have come in a later turn


def changed_launcher(stumble: Stumble) -> tuple[str, str] | None:
    """The wrong and the right start of a command, if nothing else had to change."""
    if stumble.cause not in ("command", "setting", "launch") or not stumble.remedy or stumble.comes_first:
        return None
    failed = first_step(stumble.attempt)
    *set_up, worked = steps_of(stumble.remedy) or [failed]
    wrong, right = (" ".join(launcher_of(step)) for step in (failed, worked))
    if failed.bare != worked.bare or wrong == right:
        return None
    return wrong, " && ".join([*map(written, set_up), right])


def has_projects_remedy(stumble: Stumble) -> bool:
    """Whether a missing program was made up for by the project's own files, tools or environment."""
    if stumble.cause != "program":
        return False
    for step in steps_of(stumble.remedy):
        is_wrapped = stumble.culprit in step.words[1:] and "-m" not in step.words  # `docker exec db psql`
        if is_wrapped or program_of(step) in RUNNERS | TASK_RUNNERS or step.bare[1:2] == ["activate"]:
            return True
    return _RELATIVE_PATH.search(stumble.remedy) is not None


def needs_a_service(stumble: Stumble) -> bool:
    """Whether the same command worked once a service had been started."""
    return bool(stumble.comes_first) and any(starts_a_service(step.bare) for step in steps_of(stumble.remedy))


def most_telling(stumbles: list[Stumble]) -> Stumble:
    """The latest of those whose remedy is the commonest of late."""
    remedied = [stumble for stumble in stumbles if stumble.remedy][-7:]
    counts = Counter(stumble.remedy for stumble in remedied)
    return max(reversed(remedied or stumbles), key=lambda stumble: counts[stumble.remedy])
