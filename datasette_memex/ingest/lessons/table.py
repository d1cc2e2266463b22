"""Keeps the table `lessons` in step with the facts, so that telling one costs only a read."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable

from ...archive.folder import digest
from ...db.database import read_meta, write_meta
from ...db.ids import RowId
from ...models.lessons import LessonKind
from ..derive.facts.runs import has_purpose
from ..derive.facts.sayings import directs
from ..rows import SessionRows
from .found import Found, History
from .pitfalls import find_pitfalls
from .recipes import find_recipes
from .rules import find_rules
from .sayings import LONG_TALK

_PENDING = "lessons_pending"
_INSERT = f"INSERT OR REPLACE INTO lessons VALUES ({', '.join('?' * 16)})"
_WATCHED = "lessons_watched"
_EVERYWHERE = "everywhere"
_ALL = frozenset(("pitfall", "recipe", "rule", _EVERYWHERE))
_MOST_SOURCES = 200
_MOST_SPANS = 10
ID_LENGTH = 8


class LessonKeeper:
    """Finds again only what new rows may have changed, since a running session adds rows all the time."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._stale: dict[int, set[str]] = defaultdict(set)  # by project: kinds of lesson, and `_EVERYWHERE`

    def note_rows(self, project: int, rows: SessionRows) -> None:
        stale, tables = self._stale[project], rows.facts.tables
        if rows.facts.from_start or rows.withdrawn_uids or rows.withdrawn_ranges:
            stale |= _ALL
        if stale == _ALL:
            return
        if _may_change_what_is_a_chat(rows):
            stale |= {"rule", _EVERYWHERE}
        if "sayings" in tables:
            stale.add("rule")
        if any(map(directs, tables.get("sayings", ()))):
            stale.add(_EVERYWHERE)
        if any(map(has_purpose, tables.get("runs", ()))):
            stale.add("recipe")
        if "stumbles" in tables or self._may_end_a_pitfall(rows):
            stale.add("pitfall")

    def note_projects(self, projects: Iterable[int]) -> None:
        """These have lost sessions, or gained some from another project."""
        for project in projects:
            self._stale[project] |= _ALL

    def save(self) -> None:
        """Stored with the rows, so that a sync that is cut off leaves the work to the next."""
        if any(self._stale.values()):
            pending = read_meta(self._db, _PENDING) or {}
            for project, stale in self._stale.items():
                pending[str(project)] = sorted(stale.union(pending.get(str(project), ())))
            write_meta(self._db, _PENDING, pending)
        self._stale.clear()

    def settle(self) -> None:
        """In a transaction of its own, so that searches need not wait for it to see the new rows."""
        if read_meta(self._db, _PENDING):
            self._db.execute("BEGIN IMMEDIATE")
            _find_again(self._db, read_meta(self._db, _PENDING) or {})
            self._db.execute("COMMIT")

    def _may_end_a_pitfall(self, rows: SessionRows) -> bool:
        watched = read_meta(self._db, _WATCHED) or []
        return any(word in call.input for call in rows.calls for word in watched)


def _may_change_what_is_a_chat(rows: SessionRows) -> bool:
    if rows.tool_count:
        return rows.message_count >= LONG_TALK and any(call.place == 0 for call in rows.calls)
    return any(message.place == LONG_TALK - 1 for message in rows.messages)


def _find_again(db: sqlite3.Connection, pending: dict[str, list[str]]) -> None:
    history = History(db)
    db.execute("DELETE FROM lessons WHERE project_id NOT IN (SELECT id FROM projects)")
    for project, stale in pending.items():
        if "recipe" in stale:
            _replace(db, history, "recipe", int(project), find_recipes(db, history, int(project)))
        if "rule" in stale:
            _replace(db, history, "rule", int(project), find_rules(db, history, int(project)))
    if any(_EVERYWHERE in stale for stale in pending.values()):
        _replace(db, history, "rule", None, find_rules(db, history, None))
    if any("pitfall" in stale for stale in pending.values()):
        pitfalls = list(find_pitfalls(db, history))
        db.execute("DELETE FROM lessons WHERE kind = 'pitfall'")
        _insert(db, history, pitfalls)
        write_meta(
            db, _WATCHED, sorted({each.watched for each in pitfalls if each.status != "retired"} - {""})
        )
    db.execute("DELETE FROM meta WHERE key = ?", (_PENDING,))


def _replace(
    db: sqlite3.Connection, history: History, kind: LessonKind, project: int | None, lessons: Iterable[Found]
) -> None:
    db.execute("DELETE FROM lessons WHERE kind = ? AND project_id IS ?", (kind, project))
    _insert(db, history, lessons)


def _insert(db: sqlite3.Connection, history: History, lessons: Iterable[Found]) -> None:
    db.executemany(_INSERT, [_row(found, history) for found in lessons])


def _row(found: Found, history: History) -> tuple[object, ...]:
    scope = "project" if found.project is not None else "everywhere" if found.kind == "rule" else "machine"
    # By its text, a choice still finds it after a new version has derived its keys in another way.
    marks = [digest(found.kind, key)[:12] for key in (found.key, *found.other_keys, f"={found.text}")]
    sources = [
        (history.session_of(message_id).id, RowId.place(message_id), timestamp)
        for timestamp, message_id in reversed(found.sightings[-_MOST_SOURCES:])
    ]
    wording = [
        [(history.session_of(first).id, RowId.place(first), RowId.place(last)) for first, last in latest]
        for latest in (spans[-_MOST_SPANS:] for spans in found.wording)
    ]
    return (
        digest(marks[0], str(found.project), found.machine or "")[:ID_LENGTH],
        found.kind,
        scope,
        found.project,
        found.machine,
        found.status,
        found.retired_because,
        found.retired_at,
        found.text,
        round(found.worth, 3),
        len(found.sightings),
        *(json.dumps(each, ensure_ascii=False) for each in (sources, marks, found.cues, found.gist, wording)),
    )
