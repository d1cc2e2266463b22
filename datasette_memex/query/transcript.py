"""Messages with their tool calls and asides, in the order they happened.

Every query is bounded by an id range and a limit, so its cost does not grow with the session.
"""

import json
import sqlite3
from dataclasses import dataclass
from typing import Any

from ..index.ids import RowId


@dataclass(frozen=True)
class Call:
    id: int
    index: int  # among its message's calls
    tool: str
    summary: str
    timestamp: str
    failed: bool
    recalls: bool
    subagent_id: str | None  # only if that session is in the index


@dataclass(frozen=True)
class CallText:
    input: Any
    output: str | None  # None if the call never returned


@dataclass(frozen=True)
class Aside:
    id: int
    kind: str
    calls_before: int  # -1 if it precedes the message's text
    timestamp: str
    content: str


@dataclass(frozen=True)
class Message:
    id: int
    index: int
    type: str
    timestamp: str
    origin: str | None
    withdrawn: bool
    content: str


@dataclass(frozen=True)
class Steps:
    """A stretch of what a message did."""

    before: list[Aside]
    after: list[Call | Aside]
    first_call: int
    end_call: int
    call_count: int


_MESSAGES = """
SELECT id, message_index, type, timestamp, origin, withdrawn, content
FROM messages WHERE id BETWEEN ? AND ? ORDER BY id LIMIT ?
"""
_CALLS = """
SELECT id, tool_index, tool, summary, timestamp, failed, recalls,
       (SELECT id FROM sessions WHERE id = subagent_id)
FROM tool_calls WHERE message_id = ? ORDER BY id LIMIT ? OFFSET ?
"""
_LAST_CALL = "SELECT tool_index FROM tool_calls WHERE message_id = ? ORDER BY id DESC LIMIT 1"
_ASIDES = """
SELECT id, kind, calls_before, timestamp, content FROM asides
WHERE message_id = ? AND kind != 'label' AND (calls_before = -1 OR calls_before BETWEEN ? AND ?)
ORDER BY id LIMIT ?
"""


def read_messages(db: sqlite3.Connection, session_number: int, offset: int, limit: int) -> list[Message]:
    first, last = RowId.range(session_number)
    rows = db.execute(_MESSAGES, (first + min(offset, RowId.LAST_PLACE + 1), last, limit))
    return [Message(row[0], row[1], row[2], row[3], row[4], bool(row[5]), row[6]) for row in rows]


def read_calls(db: sqlite3.Connection, message: Message, offset: int, limit: int) -> list[Call]:
    rows = db.execute(_CALLS, (message.id, limit, offset))
    return [Call(row[0], row[1], row[2], row[3], row[4], bool(row[5]), bool(row[6]), row[7]) for row in rows]


def read_steps(
    db: sqlite3.Connection, message: Message, offset: int = 0, limit: int = RowId.LAST_PLACE
) -> Steps:
    """Up to `limit` of a message's calls from `offset` on, with the asides among them."""
    last = db.execute(_LAST_CALL, (message.id,)).fetchone()
    count = last[0] + 1 if last else 0
    offset = min(offset, max(count - 1, 0))
    calls = read_calls(db, message, offset, limit) if count else []
    end = offset + len(calls)
    rows = db.execute(_ASIDES, (message.id, offset, end if end == count else end - 1, 2 * limit + 10))
    asides = [Aside(*row) for row in rows]
    after: list[Call | Aside] = [*(aside for aside in asides if aside.calls_before >= 0), *calls]
    after.sort(key=lambda step: step.index if isinstance(step, Call) else step.calls_before)
    return Steps([aside for aside in asides if aside.calls_before < 0], after, offset, end, count)


def read_call_text(db: sqlite3.Connection, call: Call) -> CallText:
    stored, output = db.execute("SELECT input, output FROM tool_calls WHERE id = ?", (call.id,)).fetchone()
    try:
        return CallText(json.loads(stored), output)
    except (ValueError, RecursionError):
        return CallText(stored, output)
