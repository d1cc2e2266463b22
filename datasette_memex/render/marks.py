"""Shows a search's matches in HTML that this package made, where every `<` opens one of our own tags."""

import html
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape

Finder = Callable[[str], Sequence[tuple[int, int]]]  # text, to its matches in order

_TAG = re.compile(r"(<[^>]*>)")
_VERBATIM_TAG = re.compile(r"<(/?)(?:a|code)[ >]")
_SURROUNDINGS = 80


@dataclass(frozen=True)
class UnseenMatch:
    """A match in a text that is not in the part of it on the page, with its surroundings."""

    start: int
    text: str


def mark(content: str, find: Finder | None) -> Markup:
    """Wrap matches in `<mark>`, also where they run across tags. A plain string is escaped first."""
    content = escape(content)
    if find is None:
        return content
    parts = _TAG.split(str(content))
    texts = [html.unescape(part) for part in parts[::2]]
    spans = list(find("".join(texts)))[::-1]
    start = 0
    for place, text in enumerate(texts):
        pieces: list[str] = []
        done, end = 0, start + len(text)
        while spans and spans[-1][0] < end:
            left, right = max(spans[-1][0] - start, done), min(spans[-1][1], end) - start
            # Line breaks between blocks, such as table rows, can hold no element.
            if text[left:right].strip("\n"):
                pieces += [escape(text[done:left]), f"<mark>{escape(text[left:right])}</mark>"]
                done = right
            if spans[-1][1] > end:
                break
            spans.pop()
        if pieces:
            parts[2 * place] = "".join([*pieces, escape(text[done:])])
        start = end
    return Markup("".join(parts))


def unseen_matches(text: str, shown: Markup, find: Finder | None, start: int, end: int) -> list[UnseenMatch]:
    """`shown` renders `text[start:end]`. A match can lie outside that, or in markup that does not show."""
    if find is None:
        return []
    visible = html.unescape(_TAG.sub("", str(shown)))
    unseen: list[UnseenMatch] = []
    covered = 0
    for first, last in find(text):
        is_seen = start <= first and last <= end and all(word in visible for word in text[first:last].split())
        if not is_seen and last > covered:
            earliest = max(first - _SURROUNDINGS, 0)
            left = text.rfind("\n", earliest, first) + 1 or earliest
            line = text[left:last] + text[last : last + _SURROUNDINGS].partition("\n")[0]
            unseen.append(UnseenMatch(left, line))
            covered = left + len(line)
    return unseen


def rewrite_prose(content: Markup, rewrite: Callable[[str], Markup]) -> Markup:
    """Pass each run of text outside code and links through `rewrite`."""
    parts = _TAG.split(str(content))
    depth = 0
    for place, part in enumerate(parts):
        if place % 2 == 0:
            parts[place] = part if depth else rewrite(html.unescape(part))
        elif tag := _VERBATIM_TAG.match(part):
            depth += -1 if tag[1] else 1
    return Markup("".join(parts))
