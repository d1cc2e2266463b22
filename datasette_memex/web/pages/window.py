"""The stretch of a session that one page shows. Its size is bounded, however large the session's parts."""

import sqlite3
from dataclasses import dataclass, field

from ...query.transcript import (
    Aside,
    Call,
    CallText,
    Message,
    Steps,
    read_call_text,
    read_messages,
    read_steps,
)
from ...render.calls import Block, call_blocks
from ...render.marks import Finder

CALLS_IN_FOCUS = 100  # of the message that the reader was sent to
_CALLS = 25
_FEW_CALLS = 4  # once the page is full
_PAGE_CALLS = 400
_TEXT_IN_FOCUS = 60_000
_TEXT = 16_000
_SHORT_TEXT = 1500  # once the page is full
_PAGE_TEXT = 200_000
# Small calls come with the page, until it holds this much of them; the rest load when opened.
_PAGE_CALL_TEXT = 40_000
_SMALL_CALL = 2500
_LEAD_IN = 300


@dataclass(frozen=True)
class Focus:
    """Where the reader was sent."""

    index: int | None = None
    tool_index: int | None = None
    call_offset: int | None = None
    char_offset: int | None = None


@dataclass(frozen=True)
class Excerpt:
    text: str
    start: int
    end: int
    length: int


@dataclass
class ShownMessage:
    message: Message
    steps: Steps
    excerpt: Excerpt
    in_focus: bool
    aside_size: int = _TEXT_IN_FOCUS
    blocks: dict[int, list[Block]] = field(default_factory=dict)  # by call index
    opened: set[int] = field(default_factory=set)


def excerpt(text: str, size: int, find: Finder | None = None, start: int | None = None) -> Excerpt:
    """`size` characters from `start`, or else from where they show the best match."""
    if start is None:
        best = _best_match(text, find) if find and len(text) > size else 0
        earliest = best - _LEAD_IN
        start = 0 if best + _LEAD_IN < size else text.find("\n", earliest, best) + 1 or earliest
    start = min(start, len(text))
    end = min(start + size, len(text))
    return Excerpt(text[start:end], start, end, len(text))


def read_window(
    db: sqlite3.Connection, session_number: int, offset: int, limit: int, focus: Focus, find: Finder | None
) -> list[ShownMessage]:
    entries = []
    text_left, calls_left, call_text_left = _PAGE_TEXT, _PAGE_CALLS, _PAGE_CALL_TEXT
    for message in read_messages(db, session_number, offset, limit):
        if message.index == focus.index:
            entry = _entry_in_focus(db, message, focus, find)
        else:
            steps = read_steps(db, message, 0, _CALLS if calls_left > 0 else _FEW_CALLS)
            size = _TEXT if text_left > 0 else _SHORT_TEXT
            entry = ShownMessage(message, steps, excerpt(message.content, size), False, size)
        for call in _calls(entry):
            calls_left -= 1
            if call_text_left > 0 and call.index not in entry.blocks:
                text = read_call_text(db, call)
                size = _size(text)
                call_text_left -= min(size, _SMALL_CALL)
                if size <= _SMALL_CALL:
                    entry.blocks[call.index] = call_blocks(call.tool, text)
        asides = [step for step in (*entry.steps.before, *entry.steps.after) if isinstance(step, Aside)]
        text_left -= len(entry.excerpt.text) + sum(min(len(aside.content), _TEXT) for aside in asides)
        entries.append(entry)
    return entries


def _best_match(text: str, find: Finder) -> int:
    """Where most of the query is matched close together; one of its words may be all over a log."""
    spans = find(text)

    def worth(place: int) -> int:
        near = (
            text[start:end] for start, end in spans[place : place + 8] if start < spans[place][0] + _LEAD_IN
        )
        return sum(map(len, set(map(str.lower, near))))

    return spans[max(range(len(spans)), key=worth)][0] if spans else 0


def _entry_in_focus(
    db: sqlite3.Connection, message: Message, focus: Focus, find: Finder | None
) -> ShownMessage:
    first_call = focus.call_offset or 0
    if focus.tool_index is not None and focus.tool_index >= CALLS_IN_FOCUS:
        first_call = focus.tool_index - CALLS_IN_FOCUS // 4
    steps = read_steps(db, message, first_call, CALLS_IN_FOCUS)
    char_offset = focus.char_offset if focus.tool_index is None else None
    entry = ShownMessage(message, steps, excerpt(message.content, _TEXT_IN_FOCUS, find, char_offset), True)
    for call in _calls(entry):
        if call.index == focus.tool_index:
            entry.opened.add(call.index)
            entry.blocks[call.index] = call_blocks(call.tool, read_call_text(db, call))
    return entry


def _calls(entry: ShownMessage) -> list[Call]:
    return [step for step in entry.steps.after if isinstance(step, Call)]


def _size(text: CallText) -> int:
    return len(str(text.input)) + len(text.output or "")
