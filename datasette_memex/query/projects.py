"""The `list_projects` reply."""

import sqlite3

from ..wire import arguments as read
from ..wire.budget import Reply, fit_listing

_PROJECTS = """
SELECT id, name, path, session_count, updated_at FROM projects ORDER BY updated_at DESC, id LIMIT ? OFFSET ?
"""


def list_projects(db: sqlite3.Connection, arguments: read.Arguments, notes: list[str]) -> Reply:
    offset, limit = read.window(arguments, 2**31)
    cursor = db.cursor()
    cursor.row_factory = None  # Plain tuples are twice as quick, and this list is not paged by default.
    projects = [
        {"id": id_, "name": name, "path": path, "sessionCount": sessions, "updatedAt": updated}
        for id_, name, path, sessions, updated in cursor.execute(_PROJECTS, (limit + 1, offset))
    ]
    more = len(projects) > limit
    return fit_listing("projects", projects[:limit], offset, more, notes, read.max_bytes(arguments))
