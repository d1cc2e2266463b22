"""Finds a session by its id or the start of it."""

import sqlite3

from ..errors import BadRequest, NotFound

_MOST_CANDIDATES = 8

_BY_PREFIX = """
SELECT * FROM sessions WHERE id >= ?1 COLLATE NOCASE AND id < ?1 || char(1114111) COLLATE NOCASE
ORDER BY id COLLATE NOCASE LIMIT ?2
"""


def find_session(db: sqlite3.Connection, id_or_prefix: str) -> sqlite3.Row:
    wanted = id_or_prefix.strip().encode(errors="replace").decode()
    if not wanted:
        raise BadRequest("sessionId is empty. Give a session's id, or its first characters.")
    rows: list[sqlite3.Row] = db.execute(_BY_PREFIX, (wanted, _MOST_CANDIDATES + 1)).fetchall()
    whole = [row for row in rows if len(row["id"]) == len(wanted)]
    rows = [row for row in whole if row["id"] == wanted] or whole or rows
    if len(rows) == 1:
        return rows[0]
    if not rows:
        raise NotFound(
            f"No session's id starts with {wanted[:80]!r}. Take an id from a search or the recent sessions."
        )
    listed = "; ".join(f"{row['id']} ({row['title'][:40]})" for row in rows[:_MOST_CANDIDATES])
    more = "; and more" if len(rows) > _MOST_CANDIDATES else ""
    raise BadRequest(f"{wanted[:80]!r} is ambiguous. Give more of the id. Candidates: {listed}{more}.")
