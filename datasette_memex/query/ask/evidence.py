"""The reply of `ask_history`: the passages that bear on a question, for a model to answer from."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...models.record import json_size
from ...models.search import Evidence, Hit, Passage, SearchRequest
from ...text.shorten import excerpt
from ...wording import Note
from ..search.replies import search_history
from .exchanges import Exchange, Line, read_exchange
from .period import asks_only_for_sessions, first_requests, named_period, outside_the_time

if TYPE_CHECKING:
    from ...vectors.nearest import Vectors

NO_EVIDENCE = "Nothing in the history bears on this question."
_HITS = 40
# Of the budget: the most that one hit's own text takes, and one message beside it.
_HIT_SHARE, _CONTEXT_SHARE = 1 / 12, 1 / 36
_SHORTEST_LINE = 60


@dataclass(frozen=True)
class Stretch:
    """A stretch of one session, known by the best hit in it."""

    rank: int
    hit: Hit
    lines: dict[tuple[int, tuple[int, str]], Line]

    @property
    def indexes(self) -> list[int]:
        return sorted({index for index, _ in self.lines})

    def overlaps(self, other: "Stretch") -> bool:
        if self.hit.session_id != other.hit.session_id:
            return False
        mine, theirs = self.indexes, other.indexes
        return mine[0] <= theirs[-1] and theirs[0] <= mine[-1]

    def joined(self, other: "Stretch") -> "Stretch":
        better = min(self, other, key=lambda passage: passage.rank)
        return Stretch(better.rank, better.hit, _by_place([*self.lines.values(), *other.lines.values()]))


def gather_evidence(
    db: sqlite3.Connection, request: SearchRequest, vectors: "Vectors | None", budget: int, notes: list[Note]
) -> Evidence:
    """Take the hits best first, each with its exchange, while they fit; then put them in time order."""
    hits, search_notes = _find_hits(db, request, vectors)
    if not hits:
        return Evidence([], _briefly([Note("ask.no_evidence"), *notes, *search_notes], budget))
    notes = _briefly(notes + search_notes, budget)
    room = budget * max(1, 6 / len(hits))  # With few hits each may be longer.
    passages: list[Stretch] = []
    for rank, hit in enumerate(hits):
        for hit_bytes, context_bytes in _sizes(room, insist=not passages):
            exchange = read_exchange(db, hit, hit_bytes=hit_bytes, context_bytes=context_bytes)
            options = (_with(passages, passage) for passage in _forms(rank, hit, exchange))
            if fitting := next((o for o in options if json_size(_evidence(o, notes)) <= budget), None):
                passages = fitting
                break
    return _evidence(passages, notes if passages else [Note("ask.nothing_fits")])


def _find_hits(
    db: sqlite3.Connection, request: SearchRequest, vectors: "Vectors | None"
) -> tuple[list[Hit], list[Note]]:
    period = named_period(request.query)
    if period and asks_only_for_sessions(request):
        return first_requests(db, period, request.filters, _HITS)
    found = search_history(db, replace(request, limit=_HITS, marks=True), vectors)
    return found.results, found.notes + outside_the_time(period, found.results)


def _briefly(notes: list[Note], budget: int) -> list[Note]:
    """Notes may quote the question, and must leave room for the evidence."""
    brief = []
    for note in notes:
        text = excerpt(str(note), budget // 3 // len(notes))
        brief.append(note if text == str(note) else Note("ask.shortened", text=text))
    return brief


def _sizes(room: float, *, insist: bool) -> Iterator[tuple[int, int]]:
    """How long a hit and each message beside it may be. The best hit shrinks until it fits."""
    while True:
        hit_bytes = max(_SHORTEST_LINE, int(room * _HIT_SHARE))
        yield hit_bytes, max(_SHORTEST_LINE, int(room * _CONTEXT_SHARE))
        if not insist or hit_bytes == _SHORTEST_LINE:
            return
        room /= 2


def _forms(rank: int, hit: Hit, exchange: Exchange | None) -> Iterator[Stretch]:
    if exchange:
        yield Stretch(rank, hit, _by_place([*exchange.context, exchange.hit]))
        yield Stretch(rank, hit, _by_place([exchange.hit]))


def _by_place(lines: list[Line]) -> dict[tuple[int, tuple[int, str]], Line]:
    """Where a message is there twice, the version that matched wins, being the longer."""
    return {(line.index, line.part): line for line in sorted(lines, key=lambda line: len(line.text))}


def _with(passages: list[Stretch], new: Stretch) -> list[Stretch]:
    apart = []
    for passage in passages:
        if passage.overlaps(new):
            new = new.joined(passage)
        else:
            apart.append(passage)
    return [*apart, new]


def _evidence(passages: list[Stretch], notes: list[Note]) -> Evidence:
    ordered = sorted(passages, key=lambda p: (p.hit.timestamp, p.hit.session_id, p.hit.message_index))
    return Evidence([_passage(citation, stretch) for citation, stretch in enumerate(ordered, 1)], notes)


def _passage(citation: int, stretch: Stretch) -> Passage:
    hit = stretch.hit
    lines = [line for _, line in sorted(stretch.lines.items())]
    return Passage(
        citation=citation,
        session_id=hit.session_id,
        message_index=hit.message_index,
        content="\n\n".join(f"#{line.index} {line.text}" for line in lines),
        timestamp=hit.timestamp,
        project_name=hit.project_name,
        rank=stretch.rank + 1,
        message_indexes=stretch.indexes,
        title=hit.title,
        source=hit.source,
        tool_index=hit.tool_index,
        truncated=any(line.cut for line in lines),
    )
