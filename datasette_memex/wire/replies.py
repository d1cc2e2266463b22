"""The library's records as the replies that docs/api.md describes, within a caller's `maxBytes`."""

import json

from ..models.lessons import Lessons
from ..models.record import Record, as_json
from ..models.sessions import Message, ProjectList, Session, SessionList, SessionWindow, ToolCall
from ..models.status import Status
from ..models.work import FileHistory, FileVersion
from ..wording import Note
from .budget import Reply, fit, fit_listing, present, with_text

_LEAST_CHARACTERS = 600  # of each message in a window, before messages are dropped
_CHARACTERS_A_TOOL_LINE = 40
_MOST_MATCHES_LISTED = 200
_BYTES_A_MATCH_LISTED = 80
_BYTES_OF_KEYS = 750
_MOST_MATCHED_CALLS = 5
_SOURCES_IN_A_BUDGET = 3


def whole(record: Record) -> Reply:
    reply: Reply = as_json(record)
    return reply


def status(state: Status) -> Reply:
    return whole(state) | {"vectors": as_json(state.vectors or {})}


def file(
    found: FileHistory | FileVersion, *, max_bytes: int | None, offset: int | None, char_offset: int | None
) -> Reply:
    reply = whole(found)
    if isinstance(found, FileHistory):
        return fit_listing(
            reply, "changes", offset or 0, max_bytes, cut=_cut_diff, least_characters=_LEAST_CHARACTERS
        )
    start = char_offset or 0
    if start:
        reply |= present(notes=as_json([*found.notes, *_past_the_end(start, found.content)]))
    return fit(lambda _, length: with_text(reply, "content", found.content, length, start), 1, max_bytes)


def _cut_diff(change: Reply, length: int) -> Reply:
    is_long = len(change.get("diff", "")) > length
    return {**change, "diff": change["diff"][:length], "truncated": True} if is_long else change


def projects(found: ProjectList, *, max_bytes: int | None, offset: int | None) -> Reply:
    reply = whole(found)
    for project in reply["projects"]:
        if project.get("label") == project["name"]:
            del project["label"]
    return fit_listing(reply, "projects", offset or 0, max_bytes)


def lessons(found: Lessons, *, max_bytes: int | None, offset: int | None) -> Reply:
    reply = whole(found)
    for lesson in reply["lessons"] if max_bytes else ():
        del lesson["sources"][_SOURCES_IN_A_BUDGET:]
    return fit_listing(reply, "lessons", offset or 0, max_bytes)


def recent(found: SessionList, *, max_bytes: int | None, offset: int | None) -> Reply:
    sessions = [
        {
            "id": each.id,
            "projectName": each.project.label,
            "messageCount": each.message_count,
            "updatedAt": each.updated_at,
            "preview": each.preview,
            **_labels(each),
        }
        for each in found.sessions
    ]
    reply = {"sessions": sessions, **present(nextOffset=found.next_offset, notes=as_json(found.notes))}
    return fit_listing(reply, "sessions", offset or 0, max_bytes)


def _labels(session: Session) -> Reply:
    return {
        "title": session.title,
        "source": session.source,
        **present(
            summary=session.summary,
            summaryBy=session.summary_by if session.summary_by != "transcript" else None,
            tags=session.tags,
            branch=session.branch,
            machine=session.machine_label,
            automated=session.automated,
            promptsOnly=session.prompts_only,
            copiedFrom=session.copied_from,
        ),
    }


def session(window: SessionWindow, *, max_bytes: int | None, char_offset: int | None) -> Reply:
    about = window.session
    head = {
        "sessionId": about.id,
        "projectName": about.project.label,
        "totalMessages": about.message_count,
        "projectPath": about.project.path,
        **_labels(about),
        **present(parentSessionId=about.parent_id),
    }
    if max_bytes and (char_offset or window.tool_call):  # The reader has been in this session already.
        head.pop("summary", None)
    if window.tool_call:
        return _one_call(head, window, window.tool_call, char_offset or 0, max_bytes)
    if window.match_indexes is not None:
        head |= _match_list(window.match_indexes, window.focus, max_bytes)
    return _messages(head, window, char_offset or 0, max_bytes)


def _messages(head: Reply, window: SessionWindow, char_offset: int, max_bytes: int | None) -> Reply:
    messages = [_message(message) for message in window.messages]
    focus = window.focus - window.offset
    notes = list(window.notes)
    if char_offset and messages:
        notes += _past_the_end(char_offset, window.messages[focus].content)
    worded = as_json(notes)

    def build(count: int, length: int) -> Reply:
        # A cut window still holds the message that was searched for.
        start = max(0, min(focus - count // 2, len(messages) - count))
        shown = [
            _cut_message(message, length, char_offset if message["index"] == window.focus else 0)
            for message in messages[start : start + count]
        ]
        end = window.offset + start + count
        more = present(nextOffset=end if end < window.session.message_count else None, notes=worded)
        return {**head, "currentOffset": window.offset + start, "messages": shown, **more}

    # Someone who reads on wants the rest of one text more than its neighbours.
    least = max_bytes if max_bytes and char_offset else _LEAST_CHARACTERS
    return fit(build, len(messages), max_bytes, least_characters=least)


def _message(message: Message) -> Reply:
    matched_calls = [call.index for call in message.calls if call.matched]
    return {
        "index": message.index,
        "type": message.type,
        "content": message.content,
        "timestamp": message.timestamp,
        "matched": message.matched,
        **present(
            tools=[call_line(call) for call in message.calls],
            withdrawn=message.withdrawn,
            status=message.status,
            ending=message.ending,
            replacedBy=as_json(message.replaced_by),
            matchedToolIndexes=matched_calls[:_MOST_MATCHED_CALLS],
        ),
    }


def call_line(call: ToolCall) -> str:
    failure = " (failed)" if call.status == "failed" else ""
    subagent = f" (session {call.subagent_id})" if call.subagent_id else ""
    return call.summary + failure + subagent


def _cut_message(message: Reply, length: int, start: int, first_tool: int = 0) -> Reply:
    message = with_text(message, "content", message["content"], length, start)
    tools = message.get("tools", [])
    most = length // _CHARACTERS_A_TOOL_LINE
    if len(tools) > most:
        message.update(tools=tools[first_tool : first_tool + most], totalTools=len(tools))
        message.update(present(firstToolIndex=first_tool))
    return message


def _match_list(matches: list[int], focus: int, max_bytes: int | None) -> Reply:
    """Matches that the reader has passed are the first to give way."""
    most = min(_MOST_MATCHES_LISTED, max_bytes // _BYTES_A_MATCH_LISTED) if max_bytes else len(matches)
    if len(matches) <= most:
        return {"matchIndexes": matches}
    start = min(sum(index < focus for index in matches), len(matches) - most)
    return {"matchIndexes": matches[start : start + most], "totalMatches": len(matches)}


def _one_call(head: Reply, window: SessionWindow, call: ToolCall, start: int, max_bytes: int | None) -> Reply:
    message = _message(window.messages[0])
    about = {"tool": call.tool, "toolIndex": call.index, "summary": call.summary}
    about |= present(failed=call.failed, status=call.status, subagentSessionId=call.subagent_id)
    # An input too long to show whole is read, as JSON text, through the same charOffset as the output.
    input_json = json.dumps(call.input, ensure_ascii=False, separators=(",", ":"))
    is_long = max_bytes is not None and len(input_json.encode()) > (max_bytes - _BYTES_OF_KEYS) // 3
    input_text = input_json if is_long else ""
    text = input_text + (call.output or "")
    if not (is_long or (max_bytes and start)):
        about["input"] = call.input
    if start:
        notes = as_json(_past_the_end(start, text))
    else:
        notes = as_json([Note("session.long_input"), *window.notes] if is_long else window.notes)

    def build(_: int, length: int) -> Reply:
        piece = with_text(about, "output", text, length, start)
        input_left = len(input_text) - start
        if input_left > 0:
            piece.update(input=piece["output"][:input_left], output=piece["output"][input_left:])
        context = min(length // 8, _CHARACTERS_A_TOOL_LINE if start else _LEAST_CHARACTERS)
        shown = _cut_message(message, context if max_bytes else length, 0, call.index)
        return {
            **head,
            "currentOffset": window.offset,
            "messages": [shown],
            "toolCall": piece,
            **present(notes=notes),
        }

    return fit(build, 1, max_bytes)


def _past_the_end(start: int, text: str) -> list[Note]:
    return [Note("session.past_the_last_character", length=len(text))] if start >= len(text) else []
