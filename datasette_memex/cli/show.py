"""`memex show`."""

import json
from collections.abc import Iterator
from typing import Any

import click
from msgspec.structs import replace

from ..api import Memex
from ..models.sessions import Aside, Message, Session, SessionWindow, ToolCall
from ..query.arguments import CHAR_OFFSET
from ..render.marks import Finder
from ..render.steps import asides_before_text, prompter, status_remark, steps_after_text
from ..wire.operations import SESSION
from ..wire.replies import call_line
from .opening import session_marks, synced_memex
from .options import options_of, place_argument
from .output import (
    Place,
    clipped,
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
    print_notes,
    project_label,
    safe,
    speaker,
)

_WINDOW = 200
_FOLDED_ASIDE = 160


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
            search = options.get("search")
            find = memex.views.matches(window.session, search).spans if search else None
            page(_session_lines(window.session, shown, find, place.message))
    if window.match_indexes:
        note(f"Matches are in {', '.join(f'#{index}' for index in window.match_indexes)}.")
    print_notes(window.notes, None if to_the_end else window.next_offset)


def _all_messages(memex: Memex, window: SessionWindow) -> Iterator[Message]:
    """Fetched as the pager asks for them, so a long session opens as fast as a short one."""
    yield from window.messages
    while window.next_offset is not None:
        window = memex.session(window.session.id, offset=window.next_offset, limit=_WINDOW)
        yield from window.messages


def _session_lines(
    session: Session, messages: Iterator[Message], find: Finder | None, named: int | None
) -> Iterator[str]:
    """Asides are cut to a line, but not in the message that was `named` or where they match."""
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
        if message.type == "user" and (author := prompter(message, session)):
            remarks.append(author.lower())
        if message.status:
            remarks.append(status_remark(message))
        yield ""
        yield f"#{message.index} {speaker(message.type)}  {paint('  '.join(remarks), 'dim')}"
        find_here = find if message.matched else None
        is_named = message.index == named
        for aside in asides_before_text(message):
            yield _aside(aside, find_here, is_whole=is_named)
        if message.content:
            yield _content(message, find_here)
        for step in steps_after_text(message):
            yield _call(step) if isinstance(step, ToolCall) else _aside(step, find_here, is_whole=is_named)


def _call(call: ToolCall) -> str:
    line = f"  {paint(f'[{call.index}]', 'dim')} {paint(one_line(call_line(call)), 'tool')}"
    return f"{line}  {paint('matched', 'match')}" if call.matched else line


def _aside(aside: Aside, find: Finder | None, *, is_whole: bool) -> str:
    kind, text = f"  ({one_line(aside.kind)})", safe(aside.content)
    if is_whole or (find and find(text)):
        return f"{paint(kind, 'dim')} " + _marked(text, find).replace("\n", "\n    ")
    return clipped(paint(f"{kind} {one_line(text, _FOLDED_ASIDE)}", "dim"))


def _marked(text: str, find: Finder | None) -> str:
    pieces, position = [], 0
    for start, end in find(text) if find else ():
        pieces += [text[position:start], paint(text[start:end], "match")]
        position = end
    return "".join(pieces) + text[position:]


def _content(message: Message, find: Finder | None) -> str:
    text = safe(message.content)
    if not in_colour():
        return text
    if find:
        return _marked(text, find)
    if message.type == "user":
        return text
    from .terminal import highlighted

    return highlighted(text, "markdown")


def _call_lines(call: ToolCall, skipped: int, *, is_explained: bool) -> Iterator[str]:
    from ..render.calls import call_blocks

    failure = paint("  failed", "bad") if call.status == "failed" else ""
    yield paint(one_line(call.summary), "tool") + failure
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
