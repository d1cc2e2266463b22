"""Pitfalls: obstacles that sessions met again, with what worked instead."""

import math
import posixpath
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import attrgetter

from ...calls.advice import takes_another_route, urges_harm
from ...calls.complaints import names_what_is_missing
from ...calls.forms import first_step, is_absolute
from ...calls.obstacles import Cause
from ...calls.purposes import purpose_of
from ...text.error_lines import signature_of
from ...text.paths import base_name
from ..derive.facts.remedies import WITHOUT_IT
from .found import Found, History, Sighting
from .pitfall_endings import retire_if_over, watched_word
from .pitfall_evidence import sessions_needed
from .pitfall_texts import complaint_of, pitfall_text
from .stumbles import TASK_RUNNERS, Stumble, changed_launcher, has_projects_remedy, most_telling
from .wording import portable

_STUMBLES = """
SELECT stumbles.timestamp, tool_calls.message_id, cause, key, error, culprit, program, form, attempt, remedy,
    comes_first, stumbles.message_id
FROM stumbles CROSS JOIN tool_calls ON tool_calls.id = tool_call_id
WHERE tool_call_id NOT IN (SELECT id FROM copied_calls) ORDER BY stumbles.timestamp, tool_call_id
"""
_WORTH: dict[Cause, float] = {"program": 1.6, "syntax": 1.6, "ability": 0.8, "tool": 0.8, "glob": 0.6}


def find_pitfalls(db: sqlite3.Connection, history: History) -> Iterator[Found]:
    by_key: dict[str, list[Stumble]] = defaultdict(list)
    for stumble in map(Stumble._make, db.execute(_STUMBLES)):
        cwd = history.session_of(stumble.message_id).cwd
        if stumble.remedy.startswith("cd ") or stumble.cause == "program":
            stumble = stumble._replace(remedy=portable(stumble.remedy, cwd) or stumble.remedy)
        if stumble.cause == "path":
            stumble = _within_project(stumble, cwd)
            if is_absolute(stumble.culprit) or stumble.culprit in (".", stumble.remedy):
                continue
        elif stumble.cause == "tool" and is_absolute(portable(stumble.attempt, cwd)):
            continue  # A file outside the project is that day's.
        elif stumble.cause == "network":
            if not takes_another_route(stumble.remedy) or takes_another_route(stumble.attempt):
                continue  # The network may only have been down for a moment.
        elif stumble.cause == "launch":
            if not stumble.remedy:
                continue
            stumble = stumble._replace(key=f"launch {stumble.program} {stumble.remedy}")
        by_key[stumble.key].append(stumble)
    _join_wrong_folders(by_key)
    for stumbles in _with_one_cure_joined(by_key.values()):
        for (project, machine), own in _by_place(stumbles, history).items():
            found = _pitfall(db, history, list(map(_for_any_project, own)), project, machine)
            if found:
                yield found
                yield from _with_remedies_of_projects(db, history, found, own)


def _for_any_project(stumble: Stumble) -> Stumble:
    return stumble._replace(remedy="", comes_first=False) if has_projects_remedy(stumble) else stumble


def _with_remedies_of_projects(
    db: sqlite3.Connection, history: History, of_machine: Found, stumbles: list[Stumble]
) -> Iterator[Found]:
    """The machine lacks `mvn`, but only some projects have `./mvnw`. There, this is told in its place."""
    if of_machine.status == "retired" or not any(map(has_projects_remedy, stumbles)):
        return
    by_project = defaultdict(list)
    for stumble in stumbles:
        by_project[history.session_of(stumble.message_id).project].append(stumble)
    for project, own in by_project.items():
        if has_projects_remedy(most_telling(own)) and (found := _pitfall(db, history, own, project, None)):
            yield found


def _within_project(stumble: Stumble, cwd: str) -> Stumble:
    """A path is the same one in each worktree and clone."""
    culprit, remedy = (portable(path, cwd).removeprefix("./") for path in (stumble.culprit, stumble.remedy))
    return stumble._replace(key=f"path {culprit}", culprit=culprit, remedy=remedy)


def _join_wrong_folders(by_key: dict[str, list[Stumble]]) -> None:
    """Files that were sought in one folder, and each found in another, are one pitfall."""
    for key in [key for key in by_key if key.startswith("path ") and "/" in key]:
        folder = posixpath.dirname(key)
        remedies = [f"path {stumble.remedy}" for stumble in by_key[key] if stumble.remedy]
        # Only a folder above, since a file that is in a neighbouring one has merely been guessed wrong.
        if any(posixpath.dirname(remedy) == posixpath.dirname(folder) for remedy in remedies):
            by_key[folder] += [stumble._replace(key=folder) for stumble in by_key.pop(key)]


def _with_one_cure_joined(groups: Iterable[list[Stumble]]) -> Iterable[list[Stumble]]:
    """The wrong Python lacks many modules, but that is one pitfall."""
    joined: dict[str, list[Stumble]] = defaultdict(list)
    for stumbles in groups:
        launchers = changed_launcher(most_telling(stumbles))
        key = "launcher {} for {}".format(*launchers) if launchers else stumbles[0].key
        joined[key] += [stumble._replace(key=key) for stumble in stumbles]
    return map(sorted, joined.values())


def _by_place(
    stumbles: list[Stumble], history: History
) -> dict[tuple[int | None, str | None], list[Stumble]]:
    """By project, or by machine if the obstacle has nothing to do with a project."""
    first = stumbles[0]
    sessions = [history.session_of(stumble.message_id) for stumble in stumbles]
    is_widespread = len({session.project for session in sessions}) > 1
    is_of_machine = (
        first.cause in ("program", "glob", "syntax")
        # Another project has another remote.
        or (first.cause == "network" and first.program not in ("git", "ssh"))
        or (first.cause in ("option", "subcommand") and _is_installed_program(first))
        or (first.cause in ("option", "ability") and is_widespread and "/" not in first.program)
        or (first.cause == "tool" and is_widespread and not first.attempt)
        or (first.cause == "command" and is_widespread and _is_installed_program(first))
    )
    places: dict[tuple[int | None, str | None], list[Stumble]] = defaultdict(list)
    for stumble, session in zip(stumbles, sessions, strict=True):
        places[(None, session.machine) if is_of_machine else (session.project, None)].append(stumble)
    return places


def _is_installed_program(stumble: Stumble) -> bool:
    """Whether it is the same in every project, unlike a project's tasks and its tools for testing."""
    step = first_step(stumble.attempt)
    if "/" in stumble.program or stumble.program in TASK_RUNNERS or stumble.program.startswith("python"):
        return False
    if stumble.cause == "command" and (stumble.program == "git" or names_what_is_missing(stumble.error)):
        return False
    return step.bare[:1] == [stumble.program] and not purpose_of(step)


def _pitfall(
    db: sqlite3.Connection,
    history: History,
    stumbles: list[Stumble],
    project: int | None,
    machine: str | None,
) -> Found | None:
    sightings = history.one_for_each_session(Sighting(*stumble[:2]) for stumble in stumbles)
    shown = most_telling(stumbles)
    is_active = len(sightings) >= sessions_needed(shown, stumbles)
    if not (is_active or len(sightings) > 1 or (shown.remedy and shown.cause in ("subcommand", "path"))):
        return None
    last = sightings[-1].timestamp
    worth = _WORTH.get(shown.cause, 1) * (1 + math.log2(len(sightings))) * history.freshness(project, last)
    if not shown.remedy and shown.cause in ("option", "subcommand", "command", "path"):
        worth *= 0.6  # It warns, but does not say what to do.
    text = portable(pitfall_text(shown), history.session_of(shown.message_id).cwd)
    found = Found("pitfall", shown.key, text, sightings, worth, project, machine)
    words = attrgetter("error", "culprit", "remedy", *(() if shown.cause == "program" else ("attempt",)))
    found.wording = [
        [(each.message_id, each.last_message_id) for each in stumbles if words(each) == words(shown)]
    ]
    if not is_active or urges_harm(complaint_of(shown), shown.attempt):
        found.status = "proposed"
    found.cues = sorted(
        {f"error:{signature_of(stumble.error):x}" for stumble in stumbles[-10:] if stumble.error}
    )
    found.cues += [f"name:{name}" for name in _names(shown)]
    if shown.cause == "network":  # Its error names that day's package.
        found.cues.append(shown.key)
    found.watched = watched_word(stumbles[-1])
    if shown.culprit and shown.remedy not in ("", WITHOUT_IT):
        found.gist = [shown.culprit, shown.remedy]
    retire_if_over(db, history, found, stumbles)
    return found


def _names(stumble: Stumble) -> list[str]:
    """The words with which a prompt shows that the agent is about to meet it."""
    if stumble.cause in ("program", "path", "ability", "noise", "tool"):
        return [base_name(stumble.culprit)]
    if stumble.cause in ("option", "subcommand"):
        return [" ".join(stumble.key.split()[1:-1])]
    return [" ".join(stumble.form.split()[:2])] if stumble.form else []
