"""Stage 4 of a search: which passages are most likely to hold the answer, for the bytes that they take."""

import heapq
import math
import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass

from ...models.record import json_size
from ...text.fold import fold
from ...vectors.chunks import chunk_spans
from .engine import Found
from .language import CONCLUDES, EXPLAINS, STOP_WORDS, stem
from .postings import MESSAGE, SESSION_SHIFT
from .ranking import Ranked
from .snippets import Marks, Span, find_marks
from .surroundings import Source, Surroundings, share_of
from .terms import Term
from .weights import ANSWER, PASSAGE

PASSAGE_BYTES = 400
_READ_WHOLE = 8000  # characters; of a longer text only the ends and the surroundings of the match are read
_EDGE = 1200
_LONG_PROMPT = 1500
_KEYS_BYTES = 40  # that JSON takes around a passage
_MOST_TERMS = 12
_WIDE_HITS = 40  # whose surroundings are read
_WIDE_LOOK_UPS = 2  # The same for a name, whose hits are themselves the answer.
_SPACES = re.compile(r"\s+")
_CALL_ROLES = ("command", "edit", "output")


@dataclass(eq=False)
class Piece:
    source: Source
    start: int
    end: int
    features: dict[str, float]
    chance: float = 0.0  # that it holds the answer; those of all pieces add up to 1

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def size(self) -> int:
        return json_size(self.text) + _KEYS_BYTES


class Pool:
    """The passages in and around some hits."""

    def __init__(self, db: sqlite3.Connection, found: Found, hits: list[Ranked]) -> None:
        self._hits = hits
        self.surroundings = Surroundings(db)
        self.marks: dict[int, Marks] = {}  # in each hit's entry, by key
        self.matches: dict[int, int] = {}  # where the match is in each hit's source, by key
        is_look_up = found.query.is_name and bool(found.query.text)
        for place, hit in enumerate(hits):
            entry = hit.entry
            self.surroundings.add(place, hit, widely=place < (_WIDE_LOOK_UPS if is_look_up else _WIDE_HITS))
            closest = found.closest.get(entry.message_id, (0, 0))[0] if entry.kind == MESSAGE else 0
            marks = self.marks[entry.key] = find_marks(
                found.query, entry.folded, entry.literals(found.query), closest
            )
            self.matches[entry.key] = marks.place_in(self.source(hit).text)
        # The most promising for their size first, and no text twice.
        self.pieces = _best_pieces(found, hits, list(self.surroundings.sources.values()), self.matches)

    def source(self, hit: Ranked) -> Source:
        return self.surroundings.sources[hit.entry.key]

    def owner(self, source: Source, count: int) -> int | None:
        """The place of the hit, among the first `count`, that a source is shown with."""
        linked = [(share_of(relation, far), -place) for place, relation, far in source.links if place < count]
        if linked:
            return -max(linked)[1]
        distances = [
            (abs(hit.entry.message_id - source.message_id), place)
            for place, hit in enumerate(self._hits[:count])
            if hit.entry.key >> SESSION_SHIFT == source.key >> SESSION_SHIFT
        ]
        return min(distances)[1] if distances else None


def _best_pieces(
    found: Found, hits: list[Ranked], sources: list[Source], matches: dict[int, int]
) -> list[Piece]:
    if not hits:
        return []
    best = max(hit.relevance for hit in hits) or 1.0
    attention = [
        (hit.relevance / best) ** PASSAGE.relevance_power / (place + 1) ** PASSAGE.rank_power
        for place, hit in enumerate(hits)
    ]
    reader = _Reader(found, sources)
    pieces: dict[str, Piece] = {}
    for source in sources:
        lent = sum(attention[place] * share_of(relation, far) for place, relation, far in source.links)
        for piece in reader.pieces(source, matches.get(source.key)) if lent else ():
            piece.features["attention"] = math.log(lent)
            piece.chance = math.exp(sum(ANSWER[name] * value for name, value in piece.features.items()))
            text = _SPACES.sub(" ", piece.text)
            if text not in pieces or pieces[text].chance < piece.chance:
                pieces[text] = piece
    total = sum(piece.chance for piece in pieces.values())
    for piece in pieces.values():
        piece.chance /= total
    return sorted(pieces.values(), key=lambda piece: -piece.chance / piece.size)


def joined_spans(pieces: list[Piece]) -> list[Span]:
    """One source's pieces, with neighbours joined; the most promising first."""
    runs: list[tuple[float, int, int]] = []
    for piece in sorted(pieces, key=lambda piece: piece.start):
        if runs and not piece.source.text[runs[-1][2] : piece.start].strip():
            chance, start, end = runs.pop()
            runs.append((chance + piece.chance, start, max(end, piece.end)))
        else:
            runs.append((piece.chance, piece.start, piece.end))
    return [(start, end) for _, start, end in sorted(runs, reverse=True)]


class _Reader:
    """Cuts sources into pieces, and notes each one's features."""

    def __init__(self, found: Found, sources: list[Source]) -> None:
        self._query = found.query
        terms = heapq.nlargest(_MOST_TERMS, found.terms, key=lambda pair: pair[1])
        terms = [(term, weight) for term, weight in terms if term.words or term.strings]
        total = sum(weight for _, weight in terms)
        self._terms = [(_roots(term), weight / total) for term, weight in terms]
        self._times: dict[int, list[str]] = {}
        for source in sources:
            self._times.setdefault(source.key >> SESSION_SHIFT, []).append(source.timestamp)

    def pieces(self, source: Source, match: int | None) -> Iterator[Piece]:
        spans = _spans(source, match)
        texts = [fold(source.text[start:end]) for start, end in spans]
        shared = self._of_source(source) | {"words_in_source": self._share(" ".join(texts))}
        for (start, end), text in zip(spans, texts, strict=True):
            words = self._share(text)
            features = {
                "words": words,
                "words_if_error": words * self._query.is_error,
                "length": math.log(max(len(text.encode(errors="replace")), 20) / PASSAGE_BYTES),
                "opens": start == 0,
                "closes": end >= len(source.text.rstrip()),
            }
            if source.role not in _CALL_ROLES:
                features["announces"] = len(spans) == 1 and text.endswith((":", "："))
                features["explains"] = EXPLAINS.search(text) is not None
                features["concludes"] = CONCLUDES.search(text) is not None
            own = shared | features
            if source.role == "command" and start:  # Past the command line comes its output.
                own |= {"command": 0, "command_if_asked": 0, "command_if_error": 0, "output": 1}
            yield Piece(source, start, end, own)

    def _of_source(self, source: Source) -> dict[str, float]:
        query, role = self._query, source.role
        times = self._times[source.key >> SESSION_SHIFT]
        features = {"later": sum(time <= source.timestamp for time in times) / len(times)}
        if role == "user":
            features |= {
                "user": 1,
                "user_if_asked": query.asks_for_own_words,
                "user_if_error": query.is_error,
                "long_prompt": len(source.text) > _LONG_PROMPT,
            }
        elif role == "command" and not source.failed:
            features |= {
                "command": 1,
                "command_if_asked": query.asks_for_a_command,
                "command_if_error": query.is_error,
            }
        elif source.failed:
            features["failed"] = 1
        elif role != "assistant":
            features[role if role in ANSWER else "report"] = 1
        return features

    def _share(self, folded: str) -> float:
        """Of the query's weight, by the roots of its words, which is close enough and quick."""
        return sum(weight for roots, weight in self._terms if any(root in folded for root in roots))


def _roots(term: Term) -> list[str]:
    if term.parts:
        return [*term.strings, fold(term.typed) or term.words[0], "_".join(term.parts), " ".join(term.parts)]
    roots = [stem(word).removesuffix("i") for word in term.words if word not in STOP_WORDS]
    return [root for root in (*term.strings, *roots) if root]


def _spans(source: Source, match: int | None) -> list[Span]:
    text = source.text
    if source.role in ("command", "output"):
        # Of what a program printed, only the part around the match tells anything.
        head = chunk_spans(text[: 2 * PASSAGE_BYTES], PASSAGE_BYTES)[:1] if source.role == "command" else []
        start = max((match or 0) - PASSAGE_BYTES // 4, head[0][1] if head else 0)
        if match is None or (head and match < head[0][1]):
            return head
        start = max(text.rfind("\n", start, match) + 1, start)
        around = chunk_spans(text[start : start + 2 * PASSAGE_BYTES], PASSAGE_BYTES)[:1]
        return head + [(start + first, start + last) for first, last in around]
    if len(text) <= _READ_WHOLE:
        return chunk_spans(text, PASSAGE_BYTES)
    starts = {0, len(text) - _EDGE}
    if match is not None:
        starts.add(max(match - _EDGE // 2, 0))
    spans: list[Span] = []
    for start in sorted(starts):
        first = max(start, spans[-1][1] if spans else 0)
        spans += [(first + a, first + b) for a, b in chunk_spans(text[first : start + _EDGE], PASSAGE_BYTES)]
    return spans
