"""The lists of recent sessions and of projects."""

import sqlite3

from ..index.ids import RowId
from ..models.filters import Filters
from ..models.sessions import Project, ProjectList, SessionList
from ..wording import Note
from .filters import resolve_scope
from .sessions import session_from

_RECENT = """
SELECT * FROM sessions WHERE parent_id IS NULL AND NOT is_copy AND {where}
ORDER BY updated_at DESC, rowid DESC LIMIT ? OFFSET ?
"""
_ACTIVE_BETWEEN = f"""
EXISTS (
    SELECT 1 FROM messages WHERE timestamp BETWEEN ? AND ? AND {RowId.in_session_sql("messages.id", "number")}
)
"""
_PROJECTS = """
SELECT id, name, path, session_count, updated_at FROM projects ORDER BY updated_at DESC, id LIMIT ? OFFSET ?
"""


def recent_sessions(db: sqlite3.Connection, filters: Filters, *, limit: int, offset: int) -> SessionList:
    scope = resolve_scope(db, filters)
    where, values = scope.where, scope.values
    if scope.since and scope.until:  # A session may span the period and yet be silent during it.
        where = f"{where} AND {_ACTIVE_BETWEEN}"
        values = [*values, scope.since, scope.until]
    rows = db.execute(_RECENT.format(where=where), [*values, limit + 1, offset]).fetchall()
    notes = list(scope.notes)
    if not rows and not offset and scope.names and db.execute("SELECT 1 FROM sessions").fetchone():
        notes.append(Note("filters.no_session_passes", filters=scope.names))
    sessions = [session_from(db, row) for row in rows[:limit]]
    return SessionList(sessions, offset + limit if len(rows) > limit else None, notes)


def list_projects(db: sqlite3.Connection, *, limit: int | None, offset: int) -> ProjectList:
    cursor = db.cursor()
    cursor.row_factory = None  # Plain tuples are twice as quick, and this list is not paged by default.
    projects = [Project(*row) for row in cursor.execute(_PROJECTS, (limit + 1 if limit else -1, offset))]
    has_more = limit is not None and len(projects) > limit
    projects = projects[:limit]
    return ProjectList(projects, offset + len(projects) if has_more else None)
