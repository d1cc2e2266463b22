"""Tells what the person typed in a prompt from what they pasted into it.

A parser wraps pasted text in two marks, which stay with it while prompts are trimmed, queued and joined.
Ingest takes the marks out and stores the spans.
"""

import re
from collections.abc import Iterable, Sequence

from .markers import MARKER
from .spans import Span

# Noncharacters, which Unicode reserves for a program's internal use.
_START, _END = "\ufdd0", "\ufdd1"
_MARKED = re.compile(f"{_START}([^{_END}]*){_END}?")


def mark_pasted(text: str) -> str:
    return f"{_START}{without_marks(text)}{_END}"


def without_marks(text: str) -> str:
    return text.replace(_START, "").replace(_END, "")


def split_marks(marked: str) -> tuple[str, tuple[Span, ...]]:
    """The text without its marks, and the spans that they enclosed."""
    if _START not in marked:
        return marked, ()
    pieces = [without_marks(piece) for piece in _MARKED.split(marked)]
    spans, position = [], 0
    for number, piece in enumerate(pieces):
        is_pasted = number % 2 == 1
        if is_pasted and piece:
            spans.append((position, position + len(piece)))
        position += len(piece)
    return "".join(pieces), tuple(spans)


def spans_after_redaction(spans: Sequence[Span], original: str, redacted: str) -> tuple[Span, ...]:
    """Move spans of `original` to `redacted`. A secret that is partly pasted counts as pasted."""
    if not spans or original == redacted:
        return tuple(spans)
    kept = _kept_stretches(original, redacted)
    moved: list[Span] = []
    for start, end in spans:
        before = [new + min(start - old, length) for old, new, length in kept if old <= start]
        after = [new + max(end - old, 0) for old, new, length in kept if old + length >= end]
        new_start, new_end = max(before, default=0), min(after, default=len(redacted))
        if moved and new_start < moved[-1][1]:
            new_start = moved.pop()[0]
        moved.append((new_start, new_end))
    return tuple(moved)


def _kept_stretches(original: str, redacted: str) -> list[tuple[int, int, int]]:
    """For each stretch between redactions: its start in `original`, its start in `redacted`, its length."""
    starts = [0, *(found.end() for found in MARKER.finditer(redacted))]
    kept, position = [], 0
    for start, stretch in zip(starts, MARKER.split(redacted), strict=True):
        is_last = start == starts[-1]
        found = original.rfind(stretch, position) if is_last else original.find(stretch, position)
        if found >= 0:
            kept.append((found, start, len(stretch)))
            position = found + len(stretch)
    return kept


def typed_text(content: str, pasted: Iterable[Sequence[int]]) -> str:
    """The prompt without its pasted spans, which must be in order."""
    pieces, position = [], 0
    for start, end in pasted:
        pieces.append(content[position:start])
        position = end
    if not pieces:
        return content
    pieces.append(content[position:])
    return "\n".join(piece.strip() for piece in pieces if piece.strip())


def pasted_text(content: str, pasted: Iterable[Sequence[int]]) -> str:
    return "\n".join(content[start:end] for start, end in pasted)
