"""Reads a session, its messages and their tool calls. The cost follows the window, not the session."""

import json
import sqlite3
from typing import Any

from msgspec.structs import replace

from ..db.ids import RowId
from ..errors import BadRequest
from ..models.sessions import Aside, Message, MessageLink, Project, Session, SessionWindow, Tokens, ToolCall
from ..wording import Note
from .lookup import find_session
from .machines import has_several_machines
from .search import matching_calls, matching_messages
from .turns import other_session, replacement_of, turns_spanning

_PROJECT = "SELECT id, name, path, session_count, updated_at, label FROM projects WHERE id = ?"
_TOKEN_COLUMNS = ("input_tokens", "output_tokens", "cached_tokens")
_MESSAGES = "SELECT * FROM messages WHERE id >= ? AND id < ? ORDER BY id"
_CALLS = """
SELECT message_id, tool_index, tool, summary, timestamp, failed, recalls, kind, status,
    CASE WHEN subagent_id IS NULL OR subagent_id IN (SELECT id FROM sessions) THEN subagent_id
    ELSE coalesce((  -- A fork copies the call, and leaves the subagent with the session that started it.
        SELECT original.subagent_id FROM copied_calls JOIN tool_calls original ON original.id = original_id
        WHERE copied_calls.id = tool_calls.id
    ), subagent_id) END
FROM tool_calls WHERE message_id >= ? AND message_id < ? ORDER BY message_id, id
"""
_ASIDES = """
SELECT message_id, kind, content, timestamp, calls_before
FROM asides WHERE message_id >= ? AND message_id < ? AND kind != 'label' ORDER BY message_id, id
"""
_CALL_TEXT = "SELECT input, output FROM tool_calls WHERE message_id = ? AND tool_index = ?"


def read_session(db: sqlite3.Connection, id_or_prefix: str) -> Session:
    return session_from(db, find_session(db, id_or_prefix))


def read_project(db: sqlite3.Connection, project_id: int) -> Project | None:
    row = db.execute(_PROJECT, (project_id,)).fetchone()
    return Project(*row) if row else None


def session_from(db: sqlite3.Connection, row: sqlite3.Row) -> Session:
    """`row` has every column of `sessions`."""
    return Session(
        id=row["id"],
        title=row["title"],
        project=Project(*db.execute(_PROJECT, (row["project_id"],)).fetchone()),
        source=row["source"],
        summary=row["summary"],
        summary_by=row["summary_by"],
        tags=json.loads(row["tags"]),
        preview=row["preview"],
        branch=row["branch"],
        model=row["model"],
        parent_id=row["parent_id"],
        started_at=row["started_at"],
        updated_at=row["updated_at"],
        message_count=row["message_count"],
        tool_count=row["tool_count"],
        tokens=Tokens(*(row[name] - row[f"copied_{name}"] for name in _TOKEN_COLUMNS)),
        automated=bool(row["automated"]),
        cwd=row["cwd"],
        path=row["path"],
        number=row["number"],
        copied_from=row["copied_from"],
        copied_message_count=row["copied_message_count"],
        prompts_only=bool(row["prompts_only"]),
        machine=row["machine"],
        machine_label=row["machine"] if has_several_machines(db) else None,
    )


def read_messages(db: sqlite3.Connection, session: Session, offset: int, limit: int | None) -> list[Message]:
    """With their asides, and their calls in brief."""
    total = session.message_count
    end = total if limit is None else min(offset + limit, total)
    ids = RowId.of(session.number, min(offset, total)), RowId.of(session.number, end)
    messages = {
        row["id"]: Message(
            index=row["message_index"],
            type=row["type"],
            content=row["content"],
            timestamp=row["timestamp"],
            origin=row["origin"],
            withdrawn=bool(row["withdrawn"]),
        )
        for row in db.execute(_MESSAGES, ids)
    }
    for row in db.execute(_CALLS, ids):
        message_id, index, tool, summary, timestamp, failed, recalls, kind, status, subagent = row
        call = ToolCall(
            index, tool, summary, timestamp, bool(failed), bool(recalls), subagent, kind=kind, status=status
        )
        messages[message_id].calls.append(call)
    for message_id, *aside in db.execute(_ASIDES, ids):
        messages[message_id].asides.append(Aside(*aside))
    _mark_turns(db, messages)
    return list(messages.values())


def _mark_turns(db: sqlite3.Connection, messages: dict[int, Message]) -> None:
    """Put each turn's status on its conclusion or, without one, on its last message.

    A refuted or reverted turn is also marked where the messages stop short of that.
    """
    if not messages:
        return
    first, last = min(messages), max(messages)
    for turn in turns_spanning(db, first, last):
        end = turn.conclusion_id or turn.last_id
        message = messages.get(min(end, last) if turn.is_overruled else end)
        if message is None:
            continue
        message.status, message.ending = turn.status, turn.ending
        if replacement := replacement_of(db, turn):
            objection = replacement.objection
            message.replaced_by = MessageLink(RowId.place(objection), other_session(db, turn, objection))


def in_full(db: sqlite3.Connection, session: Session, message: Message, call: ToolCall) -> ToolCall:
    """The call with its input and output."""
    stored, output = db.execute(_CALL_TEXT, (RowId.of(session.number, message.index), call.index)).fetchone()
    return replace(call, input=_decoded(stored), output=output)


def _decoded(stored: str) -> Any:
    try:
        return json.loads(stored)
    except (ValueError, RecursionError):
        return stored


def read_window(
    db: sqlite3.Connection, session: Session, *, offset: int, limit: int | None, search: str | None
) -> SessionWindow:
    """With `search`, the window is centred on the first match at or after `offset`."""
    notes: list[Note] = []
    focus = offset
    matches = matching_messages(db, search, session.number, notes) if search else None
    if matches is not None:
        later = [index for index in matches if index >= offset]
        if later:
            focus = later[0]
            offset = offset if limit is None else max(0, focus - limit // 2)
        else:
            notes.append(Note("session.no_later_match") if matches else Note("session.no_match"))
    if offset >= session.message_count:
        notes.append(Note("session.past_the_last_message", last=session.message_count - 1))
    messages = read_messages(db, session, offset, limit)
    if search and matches:
        _mark_matches(db, session, messages, search, set(matches))
    end = offset + len(messages)
    next_offset = end if end < session.message_count else None
    return SessionWindow(session, offset, messages, focus, matches, next_offset=next_offset, notes=notes)


def _mark_matches(
    db: sqlite3.Connection, session: Session, messages: list[Message], search: str, matches: set[int]
) -> None:
    matched = [message for message in messages if message.index in matches]
    has_calls = any(message.calls for message in matched)
    calls = matching_calls(db, search, session.number) if has_calls else set()
    for message in matched:
        message.matched = True
        for call in message.calls:
            call.matched = (message.index, call.index) in calls


def read_call(db: sqlite3.Connection, session: Session, message_index: int, tool_index: int) -> SessionWindow:
    """A window of the one message that made the call. Raises `BadRequest` if there is no such call."""
    if message_index >= session.message_count:
        raise BadRequest("session.no_message_for_call", last=session.message_count - 1)
    [message] = read_messages(db, session, message_index, 1)
    if tool_index >= len(message.calls):
        raise BadRequest(
            "session.no_such_call", message=message_index, count=len(message.calls), tool_index=tool_index
        )
    call = in_full(db, session, message, message.calls[tool_index])
    notes = []
    if call.recalls:
        notes.append(Note("session.own_reply"))
    elif call.output is None:
        notes.append(Note("session.no_result"))
    return SessionWindow(session, message_index, [message], message_index, tool_call=call, notes=notes)
