"""Cuts a message into pieces that a model can read whole. It counts UTF-8 bytes, which follow tokens
about equally well in English and in Chinese."""

import re

from ..text.spans import Span

# Part of every model's identity: raise it when the cuts change, so that old vectors are not reused.
VERSION = 1
LONGEST_CHUNK = 800

# Only pasted logs are longer than this, and their middle says little.
_HEAD_CHUNKS = 96
_TAIL_CHUNKS = 32
_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"[.!?]\s|[。！？\n]", r"[,;:]\s|[，；、]", r"\s")]
_VISIBLE = re.compile(r"\S")


def chunk_spans(text: str, size: int) -> list[Span]:
    """Where the chunks lie. Each has at most `size` bytes, and ends at the strongest break in reach."""
    spans, end, last = [], 0, len(text.rstrip())
    while visible := _VISIBLE.search(text, end):
        start = visible.start()
        end = _end_of_chunk(text, start, last, size)
        spans.append((start, start + len(text[start:end].rstrip())))
    del spans[_HEAD_CHUNKS:-_TAIL_CHUNKS]
    return spans


def _end_of_chunk(text: str, start: int, last: int, size: int) -> int:
    room = _characters_in(text, start, size)
    if start + room >= last:
        return last
    # Leave the next chunk more than a scrap, whose vector would mean little.
    limit = min(start + room, last - room // 3)
    for pattern in _BREAKS:
        ends = [found.end() for found in pattern.finditer(text, start + room // 2, limit)]
        if ends:
            return ends[-1]
    return limit


def _characters_in(text: str, start: int, size: int) -> int:
    fitting = text[start : start + size].encode(errors="replace")[:size]
    return max(1, len(fitting.decode(errors="ignore")))
