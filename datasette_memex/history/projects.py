"""The `list_projects` reply."""

import sqlite3

from .. import arguments as read
from ..budget import Reply, fit_listing

_PROJECTS = """
SELECT id, name, path, session_count, updated_at FROM projects ORDER BY updated_at DESC, id LIMIT ? OFFSET ?
"""
_KEYS = ("id", "name", "path", "sessionCount", "updatedAt")


def list_projects(db: sqlite3.Connection, arguments: read.Arguments, notes: list[str]) -> Reply:
    offset, limit = read.window(arguments, 2**31)
    projects = [dict(zip(_KEYS, row, strict=True)) for row in db.execute(_PROJECTS, (limit + 1, offset))]
    more = len(projects) > limit
    return fit_listing("projects", projects[:limit], offset, more, notes, read.max_bytes(arguments))
