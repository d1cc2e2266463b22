"""Finds a query's matches in the original text, and cuts the passage where they are densest."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ...languages.words import STOP_WORDS, stem
from ...text.fold import FoldedText
from ...text.spans import Span
from ...text.tokens import is_unspaced
from .query import Query
from .terms import Term

Parts = list[tuple[str, bool]]  # text, and whether it is a match

SNIPPET_LENGTH = 200
_MOST_OCCURRENCES = 1500
_MOST_LITERALS = 30
_READ_WHOLE = 2500  # characters
_RAREST_WORDS = 3
_PLACES_A_WORD = 5
_REPEAT = 0.002  # against a term's first match in a window
_LONGEST_FRAGMENT = 8
_JOINERS = " _-./:"


class Literals(NamedTuple):
    spans: list[Span]  # in the original text
    is_as_typed: bool  # in letter case too
    is_whole: bool  # rather than inside longer words


def match_spans(query: Query, text: str) -> list[Span]:
    """The matches in `text`, in order and without overlap."""
    folded = FoldedText(text)
    spans = [span for term in query.terms for span in _term_spans(term, folded)]
    if not query.is_plain:
        spans += _occurrences(query.literal, folded.text)
    return [folded.original_span(*span) for span in _merge(spans, folded.text)]


def find_literals(query: Query, folded: FoldedText) -> Literals:
    """Where the whole query stands in the text; whole words if there are any."""
    # Most often it stands just as typed, which spares folding the text.
    for is_as_typed in (True, False):
        if is_as_typed:
            spans = _occurrences(query.as_typed, folded.original, most=_MOST_LITERALS)
        else:
            spans = _occurrences(query.literal, folded.text, most=_MOST_LITERALS)
            spans = [folded.original_span(*span) for span in spans]
        text = folded.original
        if whole := [(start, end) for start, end in spans if _is_edge(text, start) and _is_edge(text, end)]:
            return Literals(whole, is_as_typed, True)
    return Literals(spans, bool(spans) and query.as_typed in text, False)


def whole_occurrences(string: str, folded: FoldedText) -> list[Span]:
    """Where a folded string stands in the original text as a word or a part of an identifier."""
    spans = (folded.original_span(*span) for span in _occurrences(string, folded.text, most=_MOST_LITERALS))
    return [span for span in spans if all(_is_edge(folded.original, place) for place in span)]


class Marks(NamedTuple):
    """The matches in a text, around the place where they are densest."""

    text: str
    spans: list[Span]
    core: Span

    def parts(self, length: int) -> Parts:
        """A snippet of about `length` characters."""
        text, (first, last) = self.text, self.core
        if is_unspaced(text[first : first + 1]):
            length //= 2  # Such scripts say about twice as much in each character.
        if last > (limit := first + 2 * length):
            last = max((end for _, end in self.spans if first < end <= limit), default=limit)
        room = max(length - (last - first), length // 4)
        start = _word_edge(text, max(0, first - room // 3), first) if self.spans else first
        end = _word_edge(text, min(len(text), last + room - (first - start)), last)
        parts: Parts = [("...", False)] if start else []
        for span_start, span_end in self.spans:
            if start < span_end and span_start < end:
                span_start = max(span_start, start)
                parts += [(text[start:span_start], False), (text[span_start : min(span_end, end)], True)]
                start = min(span_end, end)
        parts += [(text[start:end], False), ("..." if end < len(text) else "", False)]
        return [part for part in parts if part[0]]

    def place_in(self, other: str) -> int:
        """Where the core starts in another form of the text, such as a call shown as its command."""
        first, last = self.core
        return first if other is self.text else max(other.find(self.text[first:last]), 0)


def find_marks(query: Query, folded: FoldedText, literals: Literals, fallback: int = 0) -> Marks:
    """`fallback` is where to start if nothing in the text can be marked."""
    is_usable = (literals.is_whole and " " in query.literal) if query.is_plain else True
    if literals.spans and is_usable:
        return Marks(folded.original, literals.spans, literals.spans[0])
    core, nearby = _densest(query, folded)
    spans = [folded.original_span(*span) for span in nearby]
    return Marks(folded.original, spans, folded.original_span(*core) if core else (fallback, fallback))


def window(text: str, place: int, length: int) -> Span:
    """About `length` characters from a little before `place`, cut between words."""
    if is_unspaced(text[place : place + 1]):
        length //= 2
    start = _word_edge(text, max(0, min(place - length // 4, len(text) - length)), place)
    return start, _word_edge(text, min(len(text), start + length), place)


def bracketed(parts: Parts) -> str:
    return "".join(f"[{text}]" if is_match else text for text, is_match in parts)


def _word_edge(text: str, position: int, towards: int) -> int:
    """Move a cut a little towards the match rather than split a word."""
    if position in (0, len(text)):
        return position
    if position < towards:
        space = text.find(" ", position, min(towards, position + 20))
        return space + 1 if space >= 0 else _without_fragment(text, position, towards)
    space = text.rfind(" ", max(towards, position - 20), position)
    return space if space >= 0 else _without_fragment(text, position, towards)


def _without_fragment(text: str, position: int, towards: int) -> int:
    """With no space between a cut and the match, a few letters of a word say nothing."""
    is_fragment = abs(towards - position) <= _LONGEST_FRAGMENT and not _is_edge(text, position)
    return towards if is_fragment else position


def _densest(query: Query, folded: FoldedText) -> tuple[Span | None, list[Span]]:
    """The window with the most different terms, and the marks near it."""
    text = folded.text
    found = _matches_in(query, folded, _promising_stretches(query, text))
    if not found and len(text) > _READ_WHOLE:
        found = _matches_in(query, folded, [(0, len(text))])
    best, best_value, low = (0, 0), 0.0, 0
    counts = [0] * len(query.terms)
    value = 0.0
    for high, (_, end, number) in enumerate(found):
        value += _REPEAT if counts[number] else query.terms[number].weight
        counts[number] += 1
        while low < high and end - found[low][0] > SNIPPET_LENGTH * 3 // 4:
            leaving = found[low][2]
            counts[leaving] -= 1
            value -= _REPEAT if counts[leaving] else query.terms[leaving].weight
            low += 1
        if value > best_value + 1e-9:
            best, best_value = (low, high + 1), value
    nearby = _merge([(start, end) for start, end, _ in found[max(best[0] - 20, 0) : best[1] + 20]], text)
    return (found[best[0]][0], found[best[1] - 1][1]) if found else None, nearby


def _promising_stretches(query: Query, text: str) -> list[Span]:
    """Of a long text, the surroundings of the words that are rarest in it. Counting them is quick."""
    if len(text) <= _READ_WHOLE:
        return [(0, len(text))]
    roots = {string for term in query.terms for string in term.strings}
    roots.update(_root(word) for term in query.terms for word in _marked_words(term))
    counts = sorted((text.count(root), root) for root in roots if root)
    rarest = [root for count, root in counts if count][:_RAREST_WORDS]
    places = [span for root in rarest for span in _occurrences(root, text, most=_PLACES_A_WORD)]
    return _merge([(max(start - SNIPPET_LENGTH, 0), end + SNIPPET_LENGTH) for start, end in places], "")


def _matches_in(query: Query, folded: FoldedText, stretches: list[Span]) -> list[tuple[int, int, int]]:
    """The start, the end and the term's number of each, in order."""
    found: set[tuple[int, int, int]] = set()
    for number, term in enumerate(query.terms):
        for stretch in stretches:
            found.update((*span, number) for span in _term_spans(term, folded, *stretch))
    return sorted(found)


def _marked_words(term: Term) -> Sequence[str]:
    return [word for word in term.words if term.pattern or word not in STOP_WORDS] or term.words


def _term_spans(term: Term, folded: FoldedText, start: int = 0, end: int | None = None) -> list[Span]:
    spans = [span for string in term.strings for span in _occurrences(string, folded.text, start, end)]
    return spans + [span for word in _marked_words(term) for span in _word_spans(word, folded, start, end)]


def _occurrences(
    string: str, text: str, start: int = 0, end: int | None = None, most: int = _MOST_OCCURRENCES
) -> list[Span]:
    spans: list[Span] = []
    position = text.find(string, start, end) if string else -1
    while position >= 0 and len(spans) < most:
        spans.append((position, position + len(string)))
        position = text.find(string, position + len(string), end)
    return spans


def _word_spans(word: str, folded: FoldedText, first: int, last: int | None) -> Iterator[Span]:
    """Words, and parts of identifiers, that have this word's stem."""
    text, wanted = folded.text, stem(word)
    for start, end in _occurrences(_root(word), text, first, last):
        if not _starts_word(folded, start):
            continue
        stop = min(len(text), start + len(word) + 12)
        while (
            end < stop
            and _is_letter(text[end])
            and not (end - start >= len(wanted) and _starts_word(folded, end))
        ):
            end += 1
        found = text[start:end]
        if found == word or stem(found) == wanted:
            yield start, end


@lru_cache(maxsize=1000)
def _root(word: str) -> str:
    """The prefix that all forms of a word share. A stem may have more: "try" and "tried" are both `tri`."""
    root = stem(word)
    while not word.startswith(root):
        root = root[:-1]
    return root[:-1] if len(root) > 2 and root[-1] in "ie" else root


def _is_letter(character: str) -> bool:
    return character.isalnum() and (character < "\u0e00" or not is_unspaced(character))


def _starts_word(folded: FoldedText, position: int) -> bool:
    return _is_edge(folded.original, folded.original_span(position, position)[0])


def _is_edge(text: str, position: int) -> bool:
    """Whether a word, or a part of an identifier, starts or ends here."""
    if not (0 < position < len(text) and _is_letter(text[position - 1]) and _is_letter(text[position])):
        return True
    return text[position].isupper() and (
        not text[position - 1].isupper() or text[position + 1 : position + 2].islower()
    )


def _merge(spans: list[Span], text: str) -> list[Span]:
    """Join spans that overlap or, if `text` is given, that only a separator keeps apart."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        gap = start - merged[-1][1] if merged else 2
        if gap <= 0 or (gap == 1 and text and text[start - 1] in _JOINERS):
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
