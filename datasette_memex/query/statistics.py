"""What happened across sessions: busy days, much-edited files, and the values that filters can take."""

import sqlite3
from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime, time

from ..index.ids import RowId
from ..text.times import format_time

_LATEST_SESSIONS = 500  # bounds the work of ranking a project's files
_LATEST_CALLS = 2000
_MOST_CHOICES = 300


@dataclass(frozen=True)
class EditedFile:
    path: str
    edits: int
    sessions: int


@dataclass(frozen=True)
class Choices:
    projects: list[sqlite3.Row]
    tools: list[str]
    tags: list[str]


_SPANS = """
SELECT number, message_count, date(started_at, 'localtime'), date(updated_at, 'localtime') FROM sessions
WHERE parent_id IS NULL AND updated_at >= :since {of_project}
"""
_DAY_OF_MESSAGE = "SELECT date(timestamp, 'localtime') FROM messages WHERE id = ?"
_EDITED = f"""
SELECT path, count(*) AS edits, count(DISTINCT owner) FROM (
    SELECT number, coalesce(parent_id, id) AS owner FROM sessions
    WHERE project_id = ? ORDER BY updated_at DESC LIMIT {_LATEST_SESSIONS}
) CROSS JOIN touched_files ON {RowId.in_session_sql("tool_call_id", "number")}
WHERE edited GROUP BY path ORDER BY edits DESC, path LIMIT ?
"""
_PROJECTS = (
    "SELECT name, path FROM projects WHERE session_count AND path != '' ORDER BY updated_at DESC LIMIT ?"
)
# Ids fall as sessions get newer.
_TOOLS = """
SELECT tool FROM (SELECT tool FROM tool_calls ORDER BY id LIMIT ?)
GROUP BY tool ORDER BY count(*) DESC LIMIT ?
"""
_TAGS = "SELECT value FROM annotations, json_each(tags) GROUP BY value ORDER BY count(*) DESC, value LIMIT ?"


def sessions_per_day(
    db: sqlite3.Connection, since: date, project_id: int | None = None
) -> tuple[Counter[str], int]:
    """How many sessions have a message on each local day (`2026-01-31`), and how many there are in all."""
    sql = _SPANS.format(of_project="" if project_id is None else "AND project_id = :project")
    rows = db.execute(
        sql, {"since": format_time(datetime.combine(since, time.min)), "project": project_id}
    ).fetchall()
    days: Counter[str] = Counter()
    for number, message_count, first_day, last_day in rows:
        first = RowId.of(number, 0)
        days.update(_days_between(db, first, first_day, first + message_count - 1, last_day))
    return days, len(rows)


def _days_between(db: sqlite3.Connection, first: int, first_day: str, last: int, last_day: str) -> set[str]:
    """Messages are in time order, so halving finds each change of day without reading them all."""
    if first_day == last_day or last - first < 2:
        return {first_day, last_day}
    middle = (first + last) // 2
    (day,) = db.execute(_DAY_OF_MESSAGE, (middle,)).fetchone()
    return _days_between(db, first, first_day, middle, day) | _days_between(db, middle, day, last, last_day)


def last_active(db: sqlite3.Connection, project_id: int | None = None) -> str | None:
    sql = "SELECT max(updated_at) FROM projects WHERE ?1 IS NULL OR id = ?1"
    latest: str | None = db.execute(sql, (project_id,)).fetchone()[0]
    return latest


def most_edited_files(db: sqlite3.Connection, project_id: int, limit: int) -> list[EditedFile]:
    """A subagent's edits count for the session that started it."""
    return [EditedFile(*row) for row in db.execute(_EDITED, (project_id, limit))]


def filter_choices(db: sqlite3.Connection) -> Choices:
    projects = db.execute(_PROJECTS, (_MOST_CHOICES,)).fetchall()
    return Choices(
        sorted(projects, key=lambda project: project["name"].casefold()),
        [tool for (tool,) in db.execute(_TOOLS, (_LATEST_CALLS, _MOST_CHOICES))],
        [tag for (tag,) in db.execute(_TAGS, (_MOST_CHOICES,))],
    )
