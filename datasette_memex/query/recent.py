"""The `get_recent_sessions` reply."""

import json
import sqlite3

from ..index.ids import RowId
from ..wire import arguments as read
from ..wire.budget import Reply, fit_listing, present
from .filters import Scope, resolve_scope

_RECENT = """
SELECT sessions.id, projects.name, message_count, sessions.updated_at, preview, title, summary, summary_by,
       tags, source, branch
FROM sessions CROSS JOIN projects ON projects.id = project_id
WHERE parent_id IS NULL AND {where} ORDER BY sessions.updated_at DESC, sessions.rowid DESC LIMIT ? OFFSET ?
"""
_ACTIVE_BETWEEN = f"""EXISTS (SELECT 1 FROM messages WHERE timestamp BETWEEN ? AND ?
    AND {RowId.in_session_sql("messages.id", "number")})"""


def recent_sessions(db: sqlite3.Connection, arguments: read.Arguments, notes: list[str]) -> Reply:
    offset, limit = read.window(arguments, 5)
    scope = resolve_scope(db, {**arguments, "type": None, "tool": None})
    where, values = _conditions(scope)
    rows = db.execute(_RECENT.format(where=where), [*values, limit + 1, offset]).fetchall()
    notes = notes + scope.notes
    if not rows and not offset and scope.names and db.execute("SELECT 1 FROM sessions").fetchone():
        notes.append(
            f"No session passes the filter ({' and '.join(scope.names)}); there are sessions outside it."
        )
    sessions = [_describe(row) for row in rows[:limit]]
    return fit_listing("sessions", sessions, offset, len(rows) > limit, notes, read.max_bytes(arguments))


def _conditions(scope: Scope) -> tuple[str, list[object]]:
    if scope.since and scope.until:
        return f"{scope.where} AND {_ACTIVE_BETWEEN}", [*scope.values, scope.since, scope.until]
    return scope.where, scope.values


def _describe(row: sqlite3.Row) -> Reply:
    return {
        "id": row["id"],
        "projectName": row["name"],
        "messageCount": row["message_count"],
        "updatedAt": row["updated_at"],
        "preview": row["preview"],
        "title": row["title"],
        "source": row["source"],
        **present(
            summary=row["summary"],
            summaryBy=row["summary_by"] if row["summary_by"] != "transcript" else None,
            tags=json.loads(row["tags"]),
            branch=row["branch"],
        ),
    }
