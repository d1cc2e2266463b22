"""Recipes: the commands with which a project is really built, tested, run and deployed."""

import math
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ...calls.advice import has_fleeting_value
from ...calls.purposes import Purpose
from ...calls.shell import steps_of
from ...db.ids import RowId
from ...text.markers import MARKER_START
from ...text.paths import base_name
from ...wording import Note
from ..derive.facts.sayings import ANCHOR
from .found import Found, History, Sighting
from .wording import portable

_MOST_SESSIONS = 300  # the latest. Older ones say nothing of how the project is worked on now.
_RUNS = f"""
WITH latest AS (
    SELECT number FROM sessions WHERE project_id = :project AND parent_id IS NULL
    ORDER BY number LIMIT {_MOST_SESSIONS}
)
SELECT timestamp, message_id, worked, purpose, command
FROM sessions CROSS JOIN runs ON first_id = number << {RowId.PLACE_BITS}
WHERE project_id = :project AND number <= (SELECT max(number) FROM latest)  -- with their subagents
AND purpose IS NOT NULL AND tool_call_id NOT IN (SELECT id FROM copied_calls)
ORDER BY timestamp, tool_call_id
"""
_LEAST_SESSIONS = 3
# One file's tests are the task of a few days, not the project's way.
_SOME_TESTS = re.compile(
    r"\btest_\w+\.py|[._](?:test|spec|cy)\.\w|Test\.php|::|\.\w+:\d|\.feature\b"  # a file or a place in it
    r"| -(?:k|run|t|only-testing|D(?:it\.)?test|Dsuites)[ =:]|\b(?:TESTS?|SPEC)=|\btestOnly\b"
    r"| --(?:tests?|test[_-]?(?i:name|path|filter|suite)\S*|f?grep|lf|last-failed)\b(?!-)"
    # These mean something else to other programs, as `--filter` does before the `test` of pnpm.
    r"|(?:test|phpunit|pest|rspec|cypress)\b.* --(?:filter|spec|example|(?:plain-)?name)\b"
    r"|\b(?:ctest.* -R|(?:mocha|playwright).* -g|rails test.* -n) "
    r"|\b(?:cargo test|nextest run|jest|vitest(?: run)?+|manage\.py test|unittest)"
    r"(?: -q| -v| --(?= )| --lib| --release| -p \S+)*+ (?!discover|watch)[\w'\"]"
)
# Told by itself, such a command would try what was built before the agent's edits.
_SKIPS_BUILD = re.compile(r"(?:-no|-skip|without)-?(?:build|compile)(?:ing)?(?!\S)", re.IGNORECASE)
_NAME_OR_PATH = re.compile(r"[\w.][\w./-]*")
_MOST_FOR_ONE_PURPOSE = 2
_CHECKS = ("test", "lint", "typecheck", "format")
_WORDINGS: dict[Purpose, str] = {
    "test": "lessons.text_test",
    "lint": "lessons.text_lint",
    "typecheck": "lessons.text_typecheck",
    "format": "lessons.text_format",
    "build": "lessons.text_build",
    "run": "lessons.text_run",
    "deploy": "lessons.text_deploy",
}
_WORTH: dict[Purpose, float] = {"deploy": 1.5, "test": 1.2, "format": 0.7}


class Run(NamedTuple):
    timestamp: str
    message_id: int
    worked: bool
    purpose: Purpose
    command: str


def find_recipes(db: sqlite3.Connection, history: History, project: int) -> Iterator[Found]:
    tasks: dict[Purpose, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in map(Run._make, db.execute(_RUNS, {"project": project})):
        if MARKER_START not in run.command and not _SKIPS_BUILD.search(run.command):
            command = _from_the_top(run.command, history.session_of(run.message_id).cwd)
            if task := _task_of(command):
                tasks[run.purpose][task].append(run._replace(command=command))
    for purpose, alike in tasks.items():
        recipes = [found for task, runs in alike.items() if (found := _recipe(task, runs, history, project))]
        for found in recipes if purpose == "deploy" else ():
            _retire_if_server_changed(found, alike)
        _keep_the_current(recipes, is_check=purpose in _CHECKS)
        yield from recipes


_from_the_top = lru_cache(maxsize=2048)(portable)
_is_fleeting = lru_cache(maxsize=2048)(has_fleeting_value)


@lru_cache(maxsize=2048)
def _task_of(command: str) -> str:
    """What is run and where, without the options. Empty for a run outside the project."""
    *set_up, step = steps_of(command)
    folders = [each.words[-1].removeprefix("./") for each in set_up if each.bare[:1] == ["cd"]]
    if any(folder.startswith(("/", "~", "..", "$")) or ":" in folder for folder in folders):
        return ""
    subjects = [
        word.removeprefix("./") for word in step.bare[1:] if not (word.startswith("-") or word.isdigit())
    ]
    return " ".join([*folders, base_name(step.bare[0]), *(word for word in subjects if word != "run")])


def _recipe(task: str, runs: list[Run], history: History, project: int) -> Found | None:
    runs = _without_fleeting(runs, history)
    worked = [run for run in runs if run.worked]
    sightings = history.one_for_each_session(Sighting(*run[:2]) for run in worked)
    if len(sightings) < 2:
        return None
    purpose, last = runs[0].purpose, sightings[-1].timestamp
    whole = [run for run in worked if not _SOME_TESTS.search(run.command)]
    command = _latest_form(whole or worked, history)
    worth = _WORTH.get(purpose, 1) * min(2.5, math.log2(len(sightings))) * history.freshness(project, last)
    found = Found("recipe", task, str(Note(_WORDINGS[purpose], command=command)), sightings, worth, project)
    found.cues, found.gist = [f"name:{purpose}"], [command]
    found.wording = [[(run.message_id, run.message_id) for run in worked if run.command == command]]
    least = _LEAST_SESSIONS if purpose != "deploy" and history.sessions_since(project, "") > 10 else 2
    if len(sightings) < least or not whole:
        found.status = "proposed"
    failures = history.one_for_each_session(Sighting(*run[:2]) for run in runs if run.timestamp > last)
    if len(failures) >= 2:
        found.retire("fails", failures[-1].timestamp)
    elif history.has_moved_on(project, last, days=120 if purpose == "deploy" else 45, sessions=20):
        found.retire("unused")
    return found


def _without_fleeting(runs: list[Run], history: History) -> list[Run]:
    """What looks like the id of a moment is none if another session has it too."""
    sessions = _sessions_by_command(runs, history)
    fleeting = {command for command, used in sessions.items() if len(used) == 1 and _is_fleeting(command)}
    return [run for run in runs if run.command not in fleeting]


def _sessions_by_command(runs: list[Run], history: History) -> dict[str, set[str]]:
    sessions = defaultdict(set)
    for run in runs:
        sessions[run.command].add(history.session_of(run.message_id).family)
    return sessions


def _latest_form(worked: list[Run], history: History) -> str:
    """The last that more than one session used: an option for one occasion is no part of the recipe."""
    sessions = _sessions_by_command(worked, history)
    shared = [run for run in worked if len(sessions[run.command]) > 1]
    last, *_ = steps_of(worked[-1].command)[-1:]
    if shared and steps_of(shared[-1].command)[-1].bare == last.bare:
        return worked[-1].command  # the same, started in a new way
    return shared[-1].command if shared else min((run.command for run in worked), key=len)


def _retire_if_server_changed(found: Found, tasks: dict[str, list[Run]]) -> None:
    """One deployment to a new address is enough. If the old one is still in use, its next brings it back."""
    for task, (first, *_) in tasks.items():
        is_same = ANCHOR.sub("", task) == ANCHOR.sub("", found.key)
        if is_same and first.timestamp > found.sightings[-1].timestamp:
            found.retire("replaced", first.timestamp)


def _keep_the_current(recipes: list[Found], *, is_check: bool) -> None:
    """Of those with one purpose, retires any that another has replaced, and tells only the most used."""
    active = sorted((found for found in recipes if found.status == "active"), key=_most_used)
    for found in active:
        last = found.sightings[-1].timestamp
        for other in active:
            since = [sighting for sighting in other.sightings if sighting.timestamp > last]
            came_after = len(since) >= max(2, len(other.sightings) - 1)
            if came_after and _folder(found) == _folder(other):
                found.retire("replaced", since[-1].timestamp)
    current = [found for found in active if found.status == "active"]
    for found in list(current) if is_check else ():
        if any(_is_narrower(found, other) for other in current):
            found.status = "proposed"
            current.remove(found)
    for place, found in enumerate(current):
        is_minor = 4 * len(found.sightings) < len(current[0].sightings)
        if place >= _MOST_FOR_ONE_PURPOSE or is_minor:
            found.status = "proposed"
        elif place:
            found.worth /= 2


def _is_narrower(found: Found, other: Found) -> bool:
    """Whether it only adds one part of the project to a command that is used at least as often."""
    words, others = set(found.gist[0].split()), set(other.gist[0].split())
    only_adds_names = others < words and all(_NAME_OR_PATH.fullmatch(word) for word in words - others)
    return only_adds_names and len(other.sightings) >= len(found.sightings)


def _most_used(found: Found) -> tuple[float, int, str]:
    return -found.worth, -len(found.sightings), found.key


def _folder(found: Found) -> str:
    command = found.gist[0]
    return command.partition(" && ")[0] if command.startswith("cd ") else ""
