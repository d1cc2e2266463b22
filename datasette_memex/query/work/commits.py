"""From a commit's hash to the call that made it."""

import re
import sqlite3

from ...models.work import Commit
from .session import IS_ORIGINAL_CALL, as_commit

_HASH = re.compile(r"\^?([0-9a-f]{7,64})")  # `git blame` puts ^ before a first commit.
_SHORTEST = 7

# Either hash may be the longer one.
_BY_HASH = f"""
SELECT tool_call_id, hash, subject, branch, session_id, message_id, tool_index
FROM git_commits CROSS JOIN tool_calls ON tool_calls.id = tool_call_id
WHERE hash >= :start AND hash < :start || 'g' AND (hash LIKE :wanted || '%' OR :wanted LIKE hash || '%')
    AND {IS_ORIGINAL_CALL}
ORDER BY timestamp
"""


def find_commits(db: sqlite3.Connection, text: str) -> list[Commit]:
    """The commits with this hash of seven or more digits. Any other text has none."""
    return [as_commit(row) for row in _rows(db, text)]


def commit_calls(db: sqlite3.Connection, text: str) -> list[int]:
    """The ids of the calls that made those commits."""
    return list(dict.fromkeys(row["tool_call_id"] for row in _rows(db, text)))


def _rows(db: sqlite3.Connection, text: str) -> list[sqlite3.Row]:
    found = _HASH.fullmatch(text.strip().lower())
    if not found:
        return []
    return db.execute(_BY_HASH, {"start": found[1][:_SHORTEST], "wanted": found[1]}).fetchall()
