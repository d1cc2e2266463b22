"""One meeting with an obstacle, as the index has it."""

from collections import Counter
from typing import NamedTuple

from ...calls.forms import first_step, launcher_of
from ...calls.obstacles import Cause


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


def changed_launcher(stumble: Stumble) -> tuple[str, str] | None:
    """The wrong and the right start of a command, if nothing else had to change."""
    if stumble.cause not in ("command", "setting", "launch") or not stumble.remedy or stumble.comes_first:
        return None
    failed, worked = first_step(stumble.attempt), first_step(stumble.remedy)
    wrong, right = (" ".join(launcher_of(step)) for step in (failed, worked))
    return (wrong, right) if failed.bare == worked.bare and wrong != right else None


def most_telling(stumbles: list[Stumble]) -> Stumble:
    """The latest of those whose remedy is the commonest of late."""
    remedied = [stumble for stumble in stumbles if stumble.remedy][-7:]
    counts = Counter(stumble.remedy for stumble in remedied)
    return max(reversed(remedied or stumbles), key=lambda stumble: counts[stumble.remedy])
