"""Finds how an error was fixed before."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from ...calls.programs import catches_up
from ...calls.shell import steps_of
from ...calls.status import reports_failure
from ...db.ids import RowId
from ...models.work import Fix
from ...text.error_lines import ErrorLine, places_of
from ...text.failures import (
    Lack,
    causes_in,
    errors_of_failure,
    is_another_error_by_its_numbers,
    lack_in,
    lacks_a_reason,
    other_name,
)
from ...text.tokens import phrase, words
from ..filters import Scope
from .fix_description import calls_of, commands_of, describe_fix

_MOST_CANDIDATES = 20
_MOST_SIGHTINGS = 200
_WORDS_OF_A_LINE = 12

_BY_SIGNATURE = f"""
SELECT fixes.*, sessions.id AS session_id, project_id, messages.timestamp
FROM fixes CROSS JOIN sessions ON number = {RowId.session_sql("message_id")}
CROSS JOIN messages ON messages.id = proof_message_id
WHERE signature = ? AND NOT withdrawn AND proof_message_id NOT IN (SELECT id FROM copied_messages)
    AND {{where}}
ORDER BY {{first}} messages.timestamp DESC LIMIT {_MOST_CANDIDATES}
"""
_WITH_WORD = "SELECT DISTINCT signature, error FROM fixes WHERE instr(error, ?) AND first_step_id IS NOT NULL"
_ERROR_TEXT = (
    "SELECT coalesce((SELECT output FROM tool_calls WHERE id = ?), content) FROM messages WHERE id = ?"
)
_PASSING_RUNS = f"""
SELECT project_id, output
FROM (SELECT rowid AS call FROM tool_calls_fts WHERE tool_calls_fts MATCH ? LIMIT {_MOST_SIGHTINGS})
CROSS JOIN sessions ON number = {RowId.session_sql("call")} CROSS JOIN tool_calls ON tool_calls.id = call
WHERE kind = 'shell' AND effect IS NULL AND status = 'worked' AND instr(output, ?)
"""


class FoundFix(NamedTuple):
    fix: Fix
    commands: list[str]  # that changed something, whole. The fix's steps are cut, and some are left out.
    is_same_error: bool = True  # or else one with another name in it


def find_fixes(db: sqlite3.Connection, error_text: str, scope: Scope, *, limit: int = 3) -> list[Fix]:
    """The fixes of the errors in a text, the newest first for each. An error with many causes has none."""
    query = _BY_SIGNATURE.format(where=scope.where, first="")
    return [found.fix for found in islice(_Finder(db).of_same_errors(error_text, query, scope.values), limit)]


def fixes_for_failure(db: sqlite3.Connection, output: str, scope: Scope, *, limit: int) -> Iterator[FoundFix]:
    """For the whole output of a failed call."""
    finder, query = _Finder(db, has_whole_output=True), _BY_SIGNATURE.format(where=scope.where, first="")
    same = finder.of_same_errors(output, query, scope.values)
    similar = finder.of_similar_errors(output, query, scope.values)
    return islice(chain(same, similar), limit)


def fixes_of(
    db: sqlite3.Connection, *, calls: Iterable[int] = (), messages: Iterable[int] = (), about: str = ""
) -> tuple[dict[int, Fix], dict[int, Fix]]:
    """The fixes of the errors in these calls and prompts, by their ids.

    Each gets its own fix, else that of the same error elsewhere in its project. Of several errors in one
    text, the one that shares most words with `about` comes first.
    """
    call_query = """
        SELECT message_id, output FROM tool_calls WHERE id = ? AND status = 'failed' AND NOT recalls
    """
    message_query = "SELECT id, content FROM messages WHERE id = ? AND type = 'user'"
    found: tuple[dict[int, Fix], dict[int, Fix]] = {}, {}
    finder = _Finder(db)
    for ids, query, fixes in ((calls, call_query, found[0]), (messages, message_query, found[1])):
        for row_id in ids:
            row = db.execute(query, (row_id,)).fetchone()
            if row and row[1] and (fix := finder.fix_at(row[0], row[1], about)):
                fixes[row_id] = fix
    return found


def _most_like(errors: list[ErrorLine], about: str) -> list[ErrorLine]:
    asked = set(re.findall(r"\w+", about.lower()))
    shared = [len(asked.intersection(re.findall(r"\w+", error.text.lower()))) for error in errors]
    return [error for error, count in zip(errors, shared, strict=True) if count == max(shared)]


class _Finder:
    def __init__(self, db: sqlite3.Connection, *, has_whole_output: bool = False) -> None:
        self._db = db
        self._has_whole_output = has_whole_output  # A search may have only one line of it.
        self._noisy_projects: dict[str, set[int]] = {}  # by error

    def of_same_errors(self, text: str, query: str, values: Sequence[object]) -> Iterator[FoundFix]:
        errors = [error for error in errors_of_failure(text) if error.is_specific]
        errors.sort(key=lambda error: lacks_a_reason(error.text))  # A fix is named after its first error.
        rows = (row for error in errors for row in self._rows_of(error, text, query, values))
        return self.described(rows, text)

    def of_similar_errors(self, text: str, query: str, values: Sequence[object]) -> Iterator[FoundFix]:
        """`npm install` brings any missing package, and `migrate` any missing column."""
        for error in errors_of_failure(text):
            lack = lack_in(error.text)
            if not (lack and error.is_specific) or lacks_a_reason(error.text):
                continue
            word = max(filter(str.isalpha, error.text.split()), key=len, default=error.text)
            alike = {
                signature: name
                for signature, earlier in self._db.execute(_WITH_WORD, (word,))
                if signature != error.signature and (name := other_name(error.text, earlier))
            }
            for signature, name in islice(alike.items(), _MOST_CANDIDATES):
                rows = self._db.execute(query, [signature, *values]).fetchall()
                general = (row for row in rows if _only_catches_up(calls_of(self._db, row), lack, name))
                yield from (found._replace(is_same_error=False) for found in self.described(general, text))

    def _rows_of(
        self, error: ErrorLine, text: str, query: str, values: Sequence[object]
    ) -> list[sqlite3.Row]:
        """Where the line alone does not give the cause, the lines around it must agree."""
        rows = self._db.execute(query, [error.signature, *values]).fetchall()
        if self._has_whole_output:
            rows = [row for row in rows if not is_another_error_by_its_numbers(error, row["error"])]
        if not rows or (error.is_labelled and not lacks_a_reason(error.text)):
            return rows
        causes = causes_in(text)
        agrees = causes.__eq__ if self._has_whole_output else causes.issubset
        return [row for row in rows if agrees(causes_in(_error_text(self._db, row)))]

    def fix_at(self, message_id: int, text: str, about: str) -> Fix | None:
        number = RowId.session(message_id)
        in_project = "project_id = (SELECT project_id FROM sessions WHERE number = ?)"
        next_in_session = "iif(message_id BETWEEN ? AND ?, message_id, NULL) NULLS LAST,"
        for error in _most_like(errors_of_failure(text), about):
            if error.is_specific:
                query = _BY_SIGNATURE.format(where=in_project, first=next_in_session)
                values = [number, message_id, RowId.range(number)[1]]
            else:
                query, values = _BY_SIGNATURE.format(where="message_id = ?", first=""), [message_id]
            for found in self.described(self._rows_of(error, text, query, values), text):
                return found.fix
        return None

    def described(self, rows: Iterable[sqlite3.Row], text: str) -> Iterator[FoundFix]:
        """Those that may also mend the error in `text`."""
        seen = set()
        for row in rows:
            repair = row["first_step_id"], row["proof_message_id"]
            if repair in seen:
                continue
            calls = calls_of(self._db, row)
            fix = describe_fix(self._db, row, calls) if _carries_over(self._db, row, calls, text) else None
            if fix and not self._is_noise(row["error"], row["project_id"]):
                seen.add(repair)
                yield FoundFix(fix, list(commands_of(_changing(calls))))

    def _is_noise(self, error: str, project_id: int) -> bool:
        """Whether runs that pass print it too, as tests of error handling do. Then it was not what failed."""
        if error not in self._noisy_projects:
            line = error.removesuffix("…")
            runs = self._db.execute(_PASSING_RUNS, (phrase(words(line)[:_WORDS_OF_A_LINE]), line))
            self._noisy_projects[error] = {project for project, output in runs if not reports_failure(output)}
        return project_id in self._noisy_projects[error]


def _carries_over(db: sqlite3.Connection, row: sqlite3.Row, calls: list[sqlite3.Row], text: str) -> bool:
    """A command mends an error wherever it arises. An edit says nothing of another file or test."""
    if not any(call["kind"] == "edit" for call in calls):
        return True
    if any(step.installs() for command in commands_of(calls) for step in steps_of(command)):
        return True
    places = places_of(text, row["signature"])
    return not places or not places.isdisjoint(places_of(_error_text(db, row), row["signature"]))


def _only_catches_up(calls: list[sqlite3.Row], lack: Lack, name: str) -> bool:
    """Whether the fix holds for any name, since it did nothing about this one in particular."""
    changing = _changing(calls)
    commands = list(commands_of(changing))
    steps = [step for command in commands for step in steps_of(command) if step.effect == "changes"]
    if not steps or len(commands) < len(changing) or any(name in command for command in commands):
        return False
    return all(catches_up(step.bare, lack) for step in steps)


def _changing(calls: list[sqlite3.Row]) -> list[sqlite3.Row]:
    return [call for call in calls if call["effect"] == "changes"]


def _error_text(db: sqlite3.Connection, row: sqlite3.Row) -> str:
    return str(db.execute(_ERROR_TEXT, (row["tool_call_id"], row["message_id"])).fetchone()[0])
