"""The `get_session` reply: a window of messages, or one tool call in full."""

import json
import sqlite3

from ..errors import BadRequest
from ..index.ids import RowId
from ..wire import arguments as read
from ..wire.budget import Reply, fit, present, with_text
from .lookup import find_session
from .search.query import parse_query
from .search.within import matching_messages

_LEAST_CHARACTERS = 600
_CHARACTERS_A_TOOL_LINE = 40
_MOST_MATCHES_LISTED = 200
_BYTES_A_MATCH_LISTED = 80
_BYTES_OF_KEYS = 750
_MOST_MATCHED_CALLS = 5

_MATCHING_CALLS = """
SELECT message_id, tool_index FROM tool_calls_fts CROSS JOIN tool_calls ON id = tool_calls_fts.rowid
WHERE tool_calls_fts MATCH ? AND tool_calls_fts.rowid BETWEEN ? AND ? ORDER BY tool_calls_fts.rowid
"""


def session_window(db: sqlite3.Connection, arguments: read.Arguments, notes: list[str]) -> Reply:
    session = find_session(db, read.text(arguments, "sessionId"))
    offset, limit = read.window(arguments, 10)
    tool_index, char_offset = read.number(arguments, "toolIndex"), read.number(arguments, "charOffset") or 0
    max_bytes, total = read.max_bytes(arguments), session["message_count"]
    first, _ = RowId.range(session["number"])
    head = _describe_session(db, session)
    if max_bytes and (char_offset or tool_index is not None):  # The reader has been in this session already.
        head.pop("summary", None)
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
        head |= _match_list(matches, len(matches) - len(later), max_bytes)
    if offset >= total:
        notes.append(f"The last message has index {total - 1}.")
    messages = _messages(db, first + min(offset, total), first + min(offset + limit, total), set(matches))
    if matches:
        _name_matching_calls(db, search, session["number"], messages)
    if char_offset and messages:
        notes += _past_the_end(char_offset, messages[focus - offset]["content"])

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


def _match_list(matches: list[int], before_offset: int, max_bytes: int | None) -> Reply:
    """Matches that the reader has passed are the first to give way."""
    most = min(_MOST_MATCHES_LISTED, max_bytes // _BYTES_A_MATCH_LISTED) if max_bytes else len(matches)
    if len(matches) <= most:
        return {"matchIndexes": matches}
    start = min(before_offset, len(matches) - most)
    return {"matchIndexes": matches[start : start + most], "totalMatches": len(matches)}


def _name_matching_calls(db: sqlite3.Connection, search: str, number: int, messages: list[Reply]) -> None:
    """A match in a call's output shows nowhere in the window, so say which call to open."""
    first, last = RowId.range(number)
    matched = {first + message["index"]: message for message in messages if message["matched"]}
    every_word = " AND ".join(term.match for term in parse_query(search).terms if term.essential)
    if not (every_word and any("tools" in message for message in matched.values())):
        return
    for message_id, tool_index in db.execute(_MATCHING_CALLS, (every_word, first, last)):
        if message_id in matched:
            calls = matched[message_id].setdefault("matchedToolIndexes", [])
            if len(calls) < _MOST_MATCHED_CALLS:
                calls.append(tool_index)


def _past_the_end(start: int, text: str) -> list[str]:
    return [f"charOffset is past the end: the text has {len(text)} characters."] if start >= len(text) else []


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


def _cut(message: Reply, length: int, start: int, first_tool: int = 0) -> Reply:
    message = with_text(message, "content", message["content"], length, start)
    tools, most = message.get("tools", []), length // _CHARACTERS_A_TOOL_LINE
    if len(tools) > most:
        message.update(tools=tools[first_tool : first_tool + most], totalTools=len(tools))
        message.update(present(firstToolIndex=first_tool))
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
    about = {"tool": call["tool"], "toolIndex": tool_index, "summary": call["summary"]}
    about |= present(failed=bool(call["failed"]), subagentSessionId=call["subagent_id"])
    # An input too long to show whole is read, as JSON text, through the same charOffset as the output.
    is_long = max_bytes is not None and len(call["input"].encode()) > (max_bytes - _BYTES_OF_KEYS) // 3
    input_text = call["input"] if is_long else ""
    text = input_text + (call["output"] or "")
    if not (is_long or (max_bytes and start)):
        about["input"] = json.loads(call["input"])
    notes = _past_the_end(start, text) if start else _about_call(call, is_long)

    def build(_: int, length: int) -> Reply:
        piece = with_text(about, "output", text, length, start)
        if (in_input := len(input_text) - start) > 0:
            piece.update(input=piece["output"][:in_input], output=piece["output"][in_input:])
        context = min(length // 8, _CHARACTERS_A_TOOL_LINE if start else _LEAST_CHARACTERS)
        shown = _cut(message, context if max_bytes else length, 0, tool_index)
        return {
            **head,
            "currentOffset": index,
            "messages": [shown],
            "toolCall": piece,
            **present(notes=notes),
        }

    return fit(build, 1, max_bytes)


def _about_call(call: sqlite3.Row, has_long_input: bool) -> list[str]:
    notes = (
        ["The input is long, so it comes as JSON text, and the output after it."] if has_long_input else []
    )
    if call["recalls"]:
        notes.append("Memex does not keep its own replies.")
    elif call["output"] is None:
        notes.append("No result of this call is on record.")
    return notes
