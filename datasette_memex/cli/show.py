"""`memex show`."""

import json
from collections.abc import Iterator
from typing import Any

import click
from msgspec.structs import replace

from ..api import Memex
from ..models.sessions import Message, Session, SessionWindow, ToolCall
from ..query.arguments import CHAR_OFFSET
from ..query.search.query import parse_query
from ..query.search.snippets import match_spans
from ..wire.operations import SESSION
from ..wire.replies import call_line
from .opening import print_notes, project_label, session_marks, synced_memex
from .options import Place, options_of, place_argument
from .output import (
    counted,
    in_colour,
    json_option,
    local_time,
    note,
    one_line,
    page,
    paint,
    painted_diff,
    print_json,
    safe,
    speaker,
)

_WINDOW = 200


@click.command()
@place_argument(required=True)
@options_of(SESSION)
@json_option
def show(place: Place, as_json: bool, **options: Any) -> None:
    """Read a session. ID is its id, the start of it, or `last`.

    It shows every message from --offset on, or ten with --search or --json. `ID:12` starts at message 12,
    and `ID:12.0` shows that message's first tool call in full, an edit as a diff.

    \b
    Examples:
      memex show 3fa85f64
      memex show 3fa8 --search migration
      memex show 3fa8:12.0
      memex show last --offset -5
    """
    options["session_id"] = place.session_id
    for keyword, number in (("offset", place.message), ("tool_index", place.call)):
        if options.get(keyword) is None:
            options[keyword] = number
    with synced_memex() as memex:
        if as_json:
            print_json(SESSION.answer(memex, options))
            return
        to_the_end = all(options.get(name) is None for name in ("limit", "search", "tool_index"))
        window: SessionWindow = SESSION.run(memex, {**options, "limit": _WINDOW} if to_the_end else options)
        skipped = CHAR_OFFSET.read(options.get("char_offset")) or 0
        if window.tool_call:
            page(_call_lines(window.tool_call, skipped, is_explained=bool(window.notes)))
        else:
            messages = _all_messages(memex, window) if to_the_end else iter(window.messages)
            shown = (
                replace(message, content=message.content[skipped:])
                if message.index == window.focus
                else message
                for message in messages
            )
            page(_session_lines(window.session, shown, options.get("search")))
    if window.match_indexes:
        note(f"Matches are in {', '.join(f'#{index}' for index in window.match_indexes)}.")
    print_notes(window.notes, None if to_the_end else window.next_offset)


def _all_messages(memex: Memex, window: SessionWindow) -> Iterator[Message]:
    """Fetched as the pager asks for them, so a long session opens as fast as a short one."""
    yield from window.messages
    while window.next_offset is not None:
        window = memex.session(window.session.id, offset=window.next_offset, limit=_WINDOW)
        yield from window.messages


def _session_lines(session: Session, messages: Iterator[Message], search: str | None) -> Iterator[str]:
    yield paint(one_line(session.title), "title")
    facts = [counted(session.message_count, "message"), session.branch, *session_marks(session)]
    if session.parent_id:
        facts.append(f"subagent of {session.parent_id}")
    details = paint("  ".join(one_line(fact) for fact in facts if fact), "dim")
    project = project_label(session.project.label, session.source)
    yield f"{paint(one_line(session.id), 'id')}  {project}  {details}"
    for message in messages:
        flags = {"matched": message.matched, "withdrawn": message.withdrawn}
        remarks = [local_time(message.timestamp), *(flag for flag, is_set in flags.items() if is_set)]
        yield ""
        yield f"#{message.index} {speaker(message.type)}  {paint('  '.join(remarks), 'dim')}"
        if message.content:
            yield _content(message, search)
        for call in message.calls:
            yield f"  {paint(f'[{call.index}]', 'dim')} {paint(one_line(call_line(call)), 'tool')}"


def _content(message: Message, search: str | None) -> str:
    text = safe(message.content)
    if not in_colour():
        return text
    if search and message.matched:
        pieces, position = [], 0
        for start, end in match_spans(parse_query(search), text):
            pieces += [text[position:start], paint(text[start:end], "match")]
            position = end
        return "".join(pieces) + text[position:]
    if message.type == "user":
        return text
    from .terminal import highlighted

    return highlighted(text, "markdown")


def _call_lines(call: ToolCall, skipped: int, *, is_explained: bool) -> Iterator[str]:
    from ..render.calls import call_blocks

    yield paint(one_line(call.summary), "tool") + (paint("  failed", "bad") if call.failed else "")
    blocks = call_blocks(replace(call, output=None))
    if any(block.kind == "diff" for block in blocks):
        for block in blocks:
            yield painted_diff(block.text) if block.kind == "diff" else paint(block.text, "dim")
    else:
        for name, value in call.input.items() if isinstance(call.input, dict) else [("input", call.input)]:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield paint(f"{one_line(name)}:", "dim") + ("\n" if "\n" in text else " ") + safe(text)
    if call.output:
        yield from ("", safe(call.output[skipped:]))
    elif not is_explained:
        yield from ("", paint("(no output)", "dim"))
