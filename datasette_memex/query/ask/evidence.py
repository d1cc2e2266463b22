"""The reply of `ask_history`: the passages that bear on a question, for a model to answer from."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...text.shorten import excerpt
from ...vectors.model import chosen_model
from ...wire import arguments as read
from ...wire.budget import Reply, present, size_of
from .exchanges import Exchange, Line, read_exchange
from .period import asks_only_for_sessions, first_requests, named_period, outside_the_time

if TYPE_CHECKING:
    from ...api import Memex

NO_EVIDENCE = "Nothing in the history bears on this question."
DEFAULT_BYTES = 24_000
_HITS = 40
# Of the budget: the most that one hit's own text takes, and one message beside it.
_HIT_SHARE, _CONTEXT_SHARE = 1 / 12, 1 / 36
_SHORTEST_LINE = 60
_NOT_FOR_SEARCH = ("question", "maxBytes", "offset")

Hit = Mapping[str, Any]
IndexNotes = Callable[[sqlite3.Connection], list[str]]  # that the index is empty or incomplete


@dataclass(frozen=True)
class Passage:
    """A stretch of one session, known by the best hit in it."""

    rank: int
    hit: Hit
    lines: dict[tuple[int, tuple[int, str]], Line]

    @property
    def indexes(self) -> list[int]:
        return sorted({index for index, _ in self.lines})

    def overlaps(self, other: "Passage") -> bool:
        if self.hit["sessionId"] != other.hit["sessionId"]:
            return False
        mine, theirs = self.indexes, other.indexes
        return mine[0] <= theirs[-1] and theirs[0] <= mine[-1]

    def joined(self, other: "Passage") -> "Passage":
        better = min(self, other, key=lambda passage: passage.rank)
        return Passage(better.rank, better.hit, _by_place([*self.lines.values(), *other.lines.values()]))


def gather_evidence(memex: "Memex", arguments: read.Arguments, index_notes: IndexNotes) -> Reply:
    """Take the hits best first, each with its exchange, while they fit; then put them in time order."""
    question = read.required_text(
        arguments, "question", "Say what you want to know.", longest=read.LONGEST_QUERY
    )
    budget = read.max_bytes(arguments) or DEFAULT_BYTES
    hits, notes = _find_hits(memex, question, arguments, index_notes)
    if not hits:
        return _reply([], _briefly([NO_EVIDENCE, *notes], budget))
    notes = _briefly(notes, budget)
    # With few hits each may be longer.
    room = budget * max(1, 6 / len(hits))
    passages: list[Passage] = []
    with memex.reading() as db:
        for rank, hit in enumerate(hits):
            for hit_bytes, context_bytes in _sizes(room, insist=not passages):
                exchange = read_exchange(db, hit, hit_bytes=hit_bytes, context_bytes=context_bytes)
                options = (_with(passages, passage) for passage in _forms(rank, hit, exchange))
                if fitting := next((o for o in options if size_of(_reply(o, notes)) <= budget), None):
                    passages = fitting
                    break
    return _reply(passages, notes if passages else ["No passage fits in maxBytes."])


def _find_hits(
    memex: "Memex", question: str, arguments: read.Arguments, index_notes: IndexNotes
) -> tuple[list[Reply], list[str]]:
    wanted = {name: value for name, value in arguments.items() if name not in _NOT_FOR_SEARCH}
    period = named_period(question)
    if period and asks_only_for_sessions(question, wanted):
        with memex.reading() as db:
            hits, notes = first_requests(db, period, wanted, _HITS)
            return hits, index_notes(db) + notes
    mode = arguments.get("mode") or ("hybrid" if chosen_model(memex.home) else "fts")
    found = memex.search({**wanted, "query": question, "mode": mode, "limit": _HITS, "marks": True})
    return found["results"], found.get("notes", []) + outside_the_time(period, found["results"])


def _briefly(notes: list[str], budget: int) -> list[str]:
    """Notes may quote the question, and must leave room for the evidence."""
    return [excerpt(note, budget // 3 // len(notes)) for note in notes]


def _sizes(room: float, *, insist: bool) -> Iterator[tuple[int, int]]:
    """How long a hit and each message beside it may be. The best hit shrinks until it fits."""
    while True:
        hit_bytes = max(_SHORTEST_LINE, int(room * _HIT_SHARE))
        yield hit_bytes, max(_SHORTEST_LINE, int(room * _CONTEXT_SHARE))
        if not insist or hit_bytes == _SHORTEST_LINE:
            return
        room /= 2


def _forms(rank: int, hit: Hit, exchange: Exchange | None) -> Iterator[Passage]:
    if exchange:
        yield Passage(rank, hit, _by_place([*exchange.context, exchange.hit]))
        yield Passage(rank, hit, _by_place([exchange.hit]))


def _by_place(lines: list[Line]) -> dict[tuple[int, tuple[int, str]], Line]:
    """Where a message is there twice, the version that matched wins, being the longer."""
    return {(line.index, line.part): line for line in sorted(lines, key=lambda line: len(line.text))}


def _with(passages: list[Passage], new: Passage) -> list[Passage]:
    apart = []
    for passage in passages:
        if passage.overlaps(new):
            new = new.joined(passage)
        else:
            apart.append(passage)
    return [*apart, new]


def _reply(passages: list[Passage], notes: list[str]) -> Reply:
    ordered = sorted(passages, key=lambda p: (p.hit["timestamp"], p.hit["sessionId"], p.hit["messageIndex"]))
    described = [_describe(citation, passage) for citation, passage in enumerate(ordered, 1)]
    return {"passages": described, **present(notes=notes)}


def _describe(citation: int, passage: Passage) -> Reply:
    hit, lines = passage.hit, [line for _, line in sorted(passage.lines.items())]
    return {
        "citation": citation,
        "sessionId": hit["sessionId"],
        "messageIndex": hit["messageIndex"],
        "content": "\n\n".join(f"#{line.index} {line.text}" for line in lines),
        "timestamp": hit["timestamp"],
        "projectName": hit["projectName"],
        "rank": passage.rank + 1,
        "messageIndexes": passage.indexes,
        **{key: hit[key] for key in ("title", "source", "toolIndex") if key in hit},
        **present(truncated=any(line.cut for line in lines)),
    }
