"""Finds a session by its id or the start of it."""

import sqlite3
from collections.abc import Iterable

from ..errors import BadRequest, NotFound

_MOST_CANDIDATES = 8
_SHORTEST_ID = 8

_BY_PREFIX = """
SELECT * FROM sessions WHERE id >= ?1 COLLATE NOCASE AND id < ?1 || char(1114111) COLLATE NOCASE
ORDER BY id COLLATE NOCASE LIMIT ?2
"""
_LAST = (
    "SELECT * FROM sessions WHERE parent_id IS NULL ORDER BY automated, updated_at DESC, rowid DESC LIMIT 1"
)
_TO_COMPLETE = """
SELECT id, title FROM sessions WHERE parent_id IS NULL AND substr(id, 1, length(?1)) = ?1
ORDER BY updated_at DESC LIMIT 50
"""
_NEIGHBOURS = """
SELECT (SELECT max(id COLLATE NOCASE) FROM sessions WHERE id < :id COLLATE NOCASE),
       (SELECT min(id COLLATE NOCASE) FROM sessions WHERE id > :id COLLATE NOCASE)
"""


def find_session(db: sqlite3.Connection, id_or_prefix: str) -> sqlite3.Row:
    """Its row; `last` is the person's latest. Raises `NotFound`, or `BadRequest` if ambiguous."""
    wanted = id_or_prefix.strip().encode(errors="replace").decode()
    if not wanted:
        raise BadRequest("arguments.no_session_id")
    rows: list[sqlite3.Row] = db.execute(_BY_PREFIX, (wanted, _MOST_CANDIDATES + 1)).fetchall()
    if not rows and wanted.lower() == "last":
        rows = db.execute(_LAST).fetchall()
    whole = [row for row in rows if len(row["id"]) == len(wanted)]
    rows = [row for row in whole if row["id"] == wanted] or whole or rows
    if len(rows) == 1:
        return rows[0]
    if not rows:
        raise NotFound("session.unknown", id=wanted[:80])
    candidates = [f"{row['id']} ({row['title'][:40]})" for row in rows[:_MOST_CANDIDATES]]
    if len(rows) > _MOST_CANDIDATES:
        candidates.append("…")
    raise BadRequest("session.ambiguous", id=wanted[:80], candidates="; ".join(candidates))


def titles_by_prefix(db: sqlite3.Connection, prefix: str) -> dict[str, str]:
    """The titles of the latest sessions whose ids start so, by id."""
    return dict(db.execute(_TO_COMPLETE, (prefix,)).fetchall())


def short_ids(db: sqlite3.Connection, ids: Iterable[str]) -> dict[str, str]:
    """The shortest prefix that names each session. Codex ids begin with the time, so eight may not do."""
    short = {}
    for session_id in set(ids):
        neighbours = [
            other.lower() for other in db.execute(_NEIGHBOURS, {"id": session_id}).fetchone() if other
        ]
        length = _SHORTEST_ID
        while length < len(session_id) and any(
            other.startswith(session_id[:length].lower()) for other in neighbours
        ):
            length += 1
        short[session_id] = session_id[:length]
    return short
