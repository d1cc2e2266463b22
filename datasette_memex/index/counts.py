"""How much the index holds."""

import sqlite3

_COUNTS = """
SELECT (SELECT count(*) FROM projects), count(*) - count(parent_id), count(parent_id),
       coalesce(sum(message_count), 0), coalesce(sum(tool_count), 0)
FROM sessions
"""


def count_rows(db: sqlite3.Connection) -> dict[str, int]:
    names = ("projects", "sessions", "subagents", "messages", "toolCalls")
    return dict(zip(names, db.execute(_COUNTS).fetchone(), strict=True))
