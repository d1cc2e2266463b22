"""Decides which parts of a text may be quoted: its blocks, or one line of it."""

import re
from functools import lru_cache

from ...languages.replies import only_announces
from ...languages.subject import is_specific
from ...text.blocks import LONGEST_BLOCK, block_spans, is_heading, is_lead_in, sentence_at
from ...text.spans import Span
from .snippets import window
from .texts import LONGEST_READ, Text

FEW_CHARACTERS = 12  # "Perfect!", "Go on."
_PRINTED = 400  # characters of what a program printed
_BESIDE_A_NAME = 1200
_LONGEST_LINE = 240
_PART_OF_A_LINE = 100
_OPENING_LINES = 4
_NEXT_WORD = re.compile(r"\S")


def needs_match(text: Text, *, is_look_up: bool) -> bool:
    """Whether only a part of the text is cut into blocks. Finding the match is slow, so others skip it."""
    return text.role in ("command", "output") or len(text.content) > _longest_cut_whole(is_look_up)


def quotable_spans(text: Text, match: int | None, *, is_look_up: bool) -> list[Span]:
    """`match` is where the query's words are, if the text is a hit and `needs_match`."""
    content = text.content
    if text.role in ("command", "output"):
        return _of_call(text, match)
    if not (text.is_worth_quoting or text.withdrawn):  # It was read for being a hit, and shows only as one.
        return []
    spans = _of_prose(content, match, is_look_up=is_look_up)
    is_the_agents = text.role in ("assistant", "thinking")
    if is_the_agents and len(spans) > 1 and _leads_nowhere(content[slice(*spans[-1])]):
        spans.pop()
    return spans


def _leads_nowhere(last_block: str) -> bool:
    """Whether what it announces is not in the text, but in the calls that follow."""
    return is_heading(last_block) or only_announces(last_block)


def _of_prose(content: str, match: int | None, *, is_look_up: bool) -> list[Span]:
    if len(content) <= _longest_cut_whole(is_look_up):
        return block_spans(content)
    stretch = _BESIDE_A_NAME if is_look_up else LONGEST_READ // 2
    starts = {0} if is_look_up else {0, len(content) - stretch}
    if match is not None:
        starts.add(max(match - stretch // 2, 0))
    spans: list[Span] = []
    for start in sorted(starts):
        end = start + stretch
        start = max(start, spans[-1][1] if spans else 0)
        spans += _whole_blocks(content, start, end)
    return spans


def line_at(content: str, position: int) -> Span:
    """The sentence at a position, and what follows until it says something. Of a long one, a few words."""
    if len(content) <= _LONGEST_LINE // 2:
        return 0, len(content)
    start, end = _sentence_or_words(content, position)
    last_start = start
    while end - start < _LONGEST_LINE and _says_nothing_alone(content[last_start:end]):
        following = _NEXT_WORD.search(content, end)
        if not following:
            break
        last_start, end = following.start(), _sentence_or_words(content, following.start())[1]
    return start, end


@lru_cache(maxsize=64)  # A reply is built several times over.
def opening_line(content: str) -> Span | None:
    """The first line of the agent's that says something, unlike "Good question." or "Let me check."."""
    position = 0
    for _ in range(_OPENING_LINES):
        following = _NEXT_WORD.search(content, position)
        if not following:
            break
        start, position = line_at(content, following.start())
        line = content[start:position]
        if is_specific(line) and not only_announces(line):
            return start, position
    return None


def _sentence_or_words(content: str, position: int) -> Span:
    start, end = sentence_at(content, position, _LONGEST_LINE)
    return (start, end) if start < end else window(content, position, _PART_OF_A_LINE)


def _says_nothing_alone(sentence: str) -> bool:
    return len(sentence) < FEW_CHARACTERS or is_lead_in(sentence)


def _longest_cut_whole(is_look_up: bool) -> int:
    return _BESIDE_A_NAME if is_look_up else LONGEST_READ


def _whole_blocks(content: str, start: int, end: int) -> list[Span]:
    """The blocks of a stretch, less the first and last if the stretch's ends may have cut them."""
    spans = _blocks_between(content, start, end)
    if len(spans) > 2 and end < len(content):
        spans.pop()
    if len(spans) > 2 and start > 0 and "\n" not in content[max(start - 1, 0) : spans[0][0]]:
        spans.pop(0)
    return spans


def _of_call(text: Text, match: int | None) -> list[Span]:
    """The command, and of its output only the part around the match."""
    content = text.content
    if len(content) <= _PRINTED or (match is None and len(content) <= 2 * LONGEST_BLOCK):
        return [(0, len(content.rstrip()))]
    spans = []
    if text.role == "command":
        is_whole = text.command_length <= 2 * LONGEST_BLOCK
        spans = [(0, text.command_length)] if is_whole else _blocks_between(content, 0, _PRINTED)[:1]
    head_end = spans[0][1] if spans else 0
    if match is None or match < head_end:
        return spans
    start = max(match - _PRINTED // 4, head_end)
    start = max(content.rfind("\n", start, match) + 1, start)
    end = start + _PRINTED
    if end < len(content) and (line_end := content.rfind("\n", match, end)) > 0:
        end = line_end
    around = _blocks_between(content, start, end)
    return spans + [span for span in around if span[1] > match][:1]


def _blocks_between(content: str, start: int, end: int) -> list[Span]:
    return [(start + first, start + last) for first, last in block_spans(content[start:end])]
