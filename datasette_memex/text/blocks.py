"""Cuts Markdown into blocks that can be read alone: a paragraph, list, table or listing with its heading."""

import re
from collections.abc import Iterator

from .spans import Span

LONGEST_BLOCK = 600  # bytes
_SHORTEST_BLOCK = 80  # A shorter paragraph joins the next, if there is room.
_LONGEST_LEAD_IN = 200

_BLANK_LINE_OR_FENCE = re.compile(r"\n[ \t]*(?:(\r?\n)|(?=```))")
# Where a block that is too long may be cut, the best first: before an item, a line, a sentence, a word.
_BREAKS = [
    re.compile(pattern)
    for pattern in (r"\n(?=[-*+•#] |\d+[.)] )", r"\n", r"(?<=[.!?])\s|(?<=[。！？])", r"\s|(?<=[，；、])")
]
_HEADING = re.compile(r"#+ .*|\*\*[^*]+\*\*|[-=*_]{3,}")


def block_spans(text: str) -> list[Span]:
    """Where the blocks lie, in order. Only white space is between them."""
    blocks: list[Span] = []
    for paragraph in _paragraphs(text):
        for start, end in _split(text, *paragraph):
            if blocks and _belongs_with_next(text[slice(*blocks[-1])], text[start:end]):
                start = blocks.pop()[0]
            blocks.append((start, end))
    return blocks


def sentence_at(text: str, position: int, length: int) -> Span:
    """The line or sentence around a position, or an empty span if it has over `length` characters."""
    first, last = max(position - length, 0), min(position + length, len(text))
    cuts = [found.end() for pattern in _BREAKS[1:3] for found in pattern.finditer(text, first, last)]
    start = max((cut for cut in cuts if cut <= position), default=0)
    end = min((cut for cut in cuts if cut > position), default=len(text))
    return _stripped(text, start, end) if end - start <= length else (position, position)


def is_lead_in(line: str) -> bool:
    """Whether a line says nothing without what follows: a heading, or one that ends in a colon."""
    return is_heading(line) or line.rstrip("* \r").endswith((":", "："))


def is_heading(text: str) -> bool:
    return _HEADING.fullmatch(text.strip()) is not None


def _paragraphs(text: str) -> Iterator[Span]:
    """A blank line inside a fenced listing ends nothing."""
    start, is_fenced = 0, text.startswith("```")
    for found in _BLANK_LINE_OR_FENCE.finditer(text):
        if found[1] and not is_fenced:
            yield start, found.start()
            start = found.end()
        if text.startswith("```", found.end()):
            is_fenced = not is_fenced
    yield start, len(text)


def _split(text: str, start: int, end: int) -> Iterator[Span]:
    """One paragraph, in parts of about equal size if it is too long."""
    start, end = _stripped(text, start, end)
    size = _size(text[start:end])
    room = (end - start) * LONGEST_BLOCK // max(size, 1)
    while end - start > room and size > LONGEST_BLOCK:
        cut = _best_break(text, start + room // 4, min(start + room, end - room // 4))
        yield _stripped(text, start, cut)
        start = cut
    start, end = _stripped(text, start, end)
    if start < end:
        yield start, end


def _best_break(text: str, first: int, last: int) -> int:
    for pattern in _BREAKS:
        cuts = [found.end() for found in pattern.finditer(text, first, last)]
        if cuts:
            return cuts[-1]
    return last


def _belongs_with_next(block: str, following: str) -> bool:
    size = _size(block)
    last_line = block.rpartition("\n")[2]
    if is_lead_in(last_line):
        return size <= _LONGEST_LEAD_IN or size + _size(following) <= 2 * LONGEST_BLOCK
    if following.startswith(("#", "---")):
        return False
    return size < _SHORTEST_BLOCK and size + _size(following) <= LONGEST_BLOCK


def _stripped(text: str, start: int, end: int) -> Span:
    part = text[start:end].lstrip()
    start = end - len(part)
    return start, start + len(part.rstrip())


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))
