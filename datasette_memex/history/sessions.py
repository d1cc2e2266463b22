"""The `get_session` reply: a window of messages, or one tool call in full."""

import json
import sqlite3

from .. import arguments as read
from ..budget import Reply, fit, present, with_text
from ..errors import BadRequest
from ..search.within import matching_messages
from ..store.schema import id_range
from .lookup import find_session

_LEAST_CHARACTERS = 600
_CHARACTERS_A_TOOL_LINE = 40
_MOST_MATCHES_LISTED = 200


def session_window(db: sqlite3.Connection, arguments: read.Arguments, notes: list[str]) -> Reply:
    session = find_session(db, read.text(arguments, "sessionId"))
    offset, limit = read.window(arguments, 10)
    tool_index, char_offset = read.number(arguments, "toolIndex"), read.number(arguments, "charOffset") or 0
    max_bytes, total = read.max_bytes(arguments), session["message_count"]
    first, _ = id_range(session["number"])
    head = _describe_session(db, session)
    if tool_index is not None:
        return _tool_call(db, head, first, offset, tool_index, char_offset, max_bytes)

    focus, matches = offset, []
    if search := read.text(arguments, "search", longest=read.LONGEST_QUERY):
        matches = matching_messages(db, search, session["number"], notes)
        if later := [index for index in matches if index >= offset]:
            focus, offset = later[0], max(0, later[0] - limit // 2)
        else:
            where = "at or after this offset; see matchIndexes" if matches else "in this session"
            notes.append(f"No message matches the search {where}.")
        skipped = (
            min(len(matches) - len(later), max(0, len(matches) - _MOST_MATCHES_LISTED)) if max_bytes else 0
        )
        head["matchIndexes"] = matches[skipped:][: _MOST_MATCHES_LISTED if max_bytes else None]
        if len(head["matchIndexes"]) < len(matches):
            head["totalMatches"] = len(matches)
    if offset >= total:
        notes.append(f"The last message has index {total - 1}.")
    messages = _messages(db, first + min(offset, total), first + min(offset + limit, total), set(matches))

    def build(count: int, length: int) -> Reply:
        # A cut window still holds the message that was searched for.
        start = max(0, min(focus - offset - count // 2, len(messages) - count))
        shown = [
            _cut(message, length, char_offset if message["index"] == focus else 0)
            for message in messages[start : start + count]
        ]
        end = offset + start + count
        more = present(nextOffset=end if end < total else None, notes=notes)
        return {**head, "currentOffset": offset + start, "messages": shown, **more}

    if max_bytes and char_offset:  # The reader wants the rest of one text, more than its neighbours.
        return fit(build, len(messages), max_bytes, least_characters=max_bytes)
    return fit(build, len(messages), max_bytes, least_characters=_LEAST_CHARACTERS)


def _describe_session(db: sqlite3.Connection, session: sqlite3.Row) -> Reply:
    name, path = db.execute(
        "SELECT name, path FROM projects WHERE id = ?", (session["project_id"],)
    ).fetchone()
    return {
        "sessionId": session["id"],
        "projectName": name,
        "totalMessages": session["message_count"],
        "title": session["title"],
        "source": session["source"],
        "projectPath": path,
        **present(
            summary=session["summary"],
            summaryBy=session["summary_by"] if session["summary_by"] != "transcript" else None,
            tags=json.loads(session["tags"]),
            branch=session["branch"],
            parentSessionId=session["parent_id"],
        ),
    }


def _messages(db: sqlite3.Connection, start: int, end: int, matches: set[int]) -> list[Reply]:
    tools: dict[int, list[str]] = {}
    for message, summary, failed, subagent in db.execute(
        "SELECT message_id, summary, failed, subagent_id FROM tool_calls "
        "WHERE message_id >= ? AND message_id < ? ORDER BY message_id, id",
        (start, end),
    ):
        outcome = (" (failed)" if failed else "") + (f" (session {subagent})" if subagent else "")
        tools.setdefault(message, []).append(summary + outcome)
    return [
        {
            "index": row["message_index"],
            "type": row["type"],
            "content": row["content"],
            "timestamp": row["timestamp"],
            "matched": row["message_index"] in matches,
            **present(tools=tools.get(row["id"]), withdrawn=bool(row["withdrawn"])),
        }
        for row in db.execute("SELECT * FROM messages WHERE id >= ? AND id < ?", (start, end))
    ]


def _cut(message: Reply, length: int, start: int) -> Reply:
    message = with_text(message, "content", message["content"], length, start)
    tools, most = message.get("tools", []), length // _CHARACTERS_A_TOOL_LINE
    if len(tools) > most:
        message.update(tools=tools[:most], totalTools=len(tools))
    return message


def _tool_call(
    db: sqlite3.Connection,
    head: Reply,
    first: int,
    index: int,
    tool_index: int,
    start: int,
    max_bytes: int | None,
) -> Reply:
    total = head["totalMessages"]
    if index >= total:
        raise BadRequest(f"offset must name the message that made the call, from 0 to {total - 1}.")
    [message] = _messages(db, first + index, first + index + 1, set())
    query = "SELECT * FROM tool_calls WHERE message_id = ? AND tool_index = ?"
    call = db.execute(query, (first + index, tool_index)).fetchone()
    if not call:
        count = len(message.get("tools", []))
        raise BadRequest(
            f"Message {index} has {count} tool calls, so there is no toolIndex {tool_index}. "
            "Set offset to the index of the message that made the call; toolIndex counts from 0."
        )
    arguments, output = json.loads(call["input"]), call["output"] or ""
    about = {"tool": call["tool"], "toolIndex": tool_index, "summary": call["summary"]}
    about |= present(failed=bool(call["failed"]), subagentSessionId=call["subagent_id"])

    def reply(text: Reply, length: int) -> Reply:
        shown = _cut(message, min(length // 8, _LEAST_CHARACTERS) if max_bytes else length, 0)
        return {**head, "currentOffset": index, "messages": [shown], "toolCall": {**about, **text}}

    # An input too long to show whole is read, as JSON text, through the same charOffset as the output.
    if max_bytes and len(call["input"].encode()) > max_bytes // 3:
        split = len(call["input"])

        def build(_: int, length: int) -> Reply:
            text = with_text({}, "output", call["input"] + output, length, start)
            piece, in_input = text["output"], max(0, split - start)
            return reply({**text, "input": piece[:in_input], "output": piece[in_input:]}, length)

        return fit(build, 1, max_bytes)
    return fit(
        lambda _, length: reply(with_text({"input": arguments}, "output", output, length, start), length),
        1,
        max_bytes,
    )
