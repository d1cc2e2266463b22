"""One model's vectors in memory, a row for each chunk of each message, and the search among them.

A large scope is first ranked by sign bits, which take a thirty-second of the memory traffic of floats.
Only the best few thousand rows then get their cosine.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..db.vector_cache import Cache, Stored
from ..text.spans import Span
from .follower import Entry, Sessions

Rows = NDArray[np.intp]
Floats = NDArray[np.float32]

_SHORTLIST = 3000
_SHORTLIST_PER_HIT = 6
_SAMPLE = 600
_BLOCK = 512  # rows whose floats stay in the processor's cache
# "Continue" said a thousand times must not push every other text past the cut.
_COPIES = 5
# The share of the query's dimensions whose signs count. Its small components are mostly noise.
_TELLING_SHARE = 0.5
_TIME_MARKS = re.compile(r"\D")


@dataclass(frozen=True)
class Nearest:
    cosines: dict[int, float]
    spans: dict[int, Span]
    mean: float
    deviation: float


def quantize(vectors: Floats) -> NDArray[np.int8]:
    """Only a vector's direction matters, so each is stretched to fill the range of a byte."""
    largest = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-30)
    quantized: NDArray[np.int8] = np.rint(vectors / largest * 127).astype(np.int8)
    return quantized


class Matrix:
    """Not thread-safe. Rows are only added or marked dead; a message's rows are neighbours."""

    def __init__(self, dimensions: int) -> None:
        self._dimensions = dimensions
        self._size = self._dead = self._centred_at = 0
        self._centre = np.zeros(dimensions, np.float32)
        self._bits = np.zeros((-(-dimensions // 64), 0), np.uint64)  # a word of every row, then the next
        self._columns: dict[str, NDArray[Any]] = {
            "vector": np.zeros((0, dimensions), np.int8),
            "span": np.zeros((0, 2), np.int32),
            "scale": np.zeros(0, np.float32),
            **{name: np.zeros(0, np.int64) for name in ("id", "digest", "time")},
            **{name: np.zeros(0, np.intp) for name in ("slot", "chunks")},
            **{name: np.zeros(0, np.bool_) for name in ("alive", "from_user")},
        }
        self._slots: dict[int, int] = {}  # session numbers, made dense
        self._members: dict[int, list[int]] = {}  # session number to message ids
        self._first_rows: dict[int, int] = {}

    @property
    def wasteful(self) -> bool:
        return self._dead > max(self._size // 2, _SHORTLIST)

    def update(self, sessions: Sessions, cache: Cache) -> None:
        """Make these sessions hold exactly these messages."""
        fresh = [
            (number, entry) for number, entries in sessions.items() for entry in self._diff(number, entries)
        ]
        stored = cache.read({entry.digest for _, entry in fresh}) if fresh else {}
        usable = [
            (number, entry, text)
            for number, entry in fresh
            if (text := stored.get(entry.digest))
            and text.vectors
            and len(text.spans) * self._dimensions == len(text.vectors) * 8
        ]
        if usable:
            self._append(*zip(*usable, strict=True))

    def _diff(self, number: int, entries: list[Entry]) -> list[Entry]:
        """Drop the session's rows that are out of date, and return the messages that lack rows."""
        wanted = {entry.id: entry for entry in entries}
        kept = []
        for message_id in self._members.pop(number, ()):
            row, entry = self._first_rows[message_id], wanted.get(message_id)
            chunks = slice(row, row + self._columns["chunks"][row])
            if entry and self._holds(row, entry):
                kept.append(wanted.pop(message_id).id)
            else:
                self._columns["alive"][chunks] = False
                self._dead += chunks.stop - row
                del self._first_rows[message_id]
        if kept:
            self._members[number] = kept
        return list(wanted.values())

    def _holds(self, row: int, entry: Entry) -> bool:
        held = tuple(self._columns[name].item(row) for name in ("digest", "time", "from_user"))
        return held == (entry.digest, _moment(entry.timestamp), entry.type == "user")

    def _append(self, numbers: Sequence[int], entries: Sequence[Entry], texts: Sequence[Stored]) -> None:
        vectors = np.frombuffer(b"".join(text.vectors for text in texts), np.int8).reshape(
            -1, self._dimensions
        )
        counts = [len(text.vectors) // self._dimensions for text in texts]
        by_message: dict[str, Sequence[int]] = {
            "id": [entry.id for entry in entries],
            "digest": [entry.digest for entry in entries],
            "time": [_moment(entry.timestamp) for entry in entries],
            "from_user": [entry.type == "user" for entry in entries],
            "slot": [self._slots.setdefault(number, len(self._slots)) for number in numbers],
            "chunks": counts,
        }
        floats = vectors.astype(np.float32)
        values = {
            **{name: np.repeat(column, counts) for name, column in by_message.items()},
            "vector": vectors,
            "span": np.frombuffer(b"".join(text.spans for text in texts), "<i4").reshape(-1, 2),
            "scale": 1 / np.sqrt(np.maximum(np.einsum("ij,ij->i", floats, floats), 1)),
            "alive": np.ones(len(vectors), np.bool_),
        }
        start, end = self._size, self._size + len(vectors)
        self._reserve(end)
        for name, column in self._columns.items():
            column[start:end] = values[name]
        row = start
        for number, entry, count in zip(numbers, entries, counts, strict=True):
            self._members.setdefault(number, []).append(entry.id)
            self._first_rows[entry.id] = row
            row += count
        self._size = end
        if self._centred_at:
            self._sign(start, end)

    def _reserve(self, size: int) -> None:
        if size <= self._bits.shape[1]:
            return
        capacity = size * 3 // 2
        for name, column in self._columns.items():
            self._columns[name] = np.zeros((capacity, *column.shape[1:]), column.dtype)
            self._columns[name][: self._size] = column[: self._size]
        self._bits = np.pad(self._bits, ((0, 0), (0, capacity - self._bits.shape[1])))

    def _sign(self, start: int, end: int) -> None:
        for first in range(start, end, _BLOCK):
            rows = slice(first, min(first + _BLOCK, end))
            self._bits[:, rows] = self._pack(self._units(rows) > self._centre).T

    def _pack(self, flags: NDArray[np.bool_]) -> NDArray[np.uint64]:
        packed = np.zeros((len(flags), len(self._bits) * 8), np.uint8)
        packed[:, : -(-self._dimensions // 8)] = np.packbits(flags, axis=1)
        return packed.view(np.uint64)

    def _units(self, rows: slice) -> Floats:
        units: Floats = self._columns["vector"][rows] * self._columns["scale"][rows, None]
        return units

    def _column(self, name: str) -> NDArray[Any]:
        return self._columns[name][: self._size]

    def select(
        self, sessions: Collection[int] | None, since: str | None, until: str | None, speaker: str | None
    ) -> NDArray[np.bool_]:
        """Which rows are in scope. Both times are inclusive."""
        chosen = self._column("alive").copy()
        if sessions is not None:
            allowed = np.zeros(len(self._slots), np.bool_)
            allowed[[self._slots[number] for number in sessions if number in self._slots]] = True
            chosen &= allowed.take(self._column("slot"))
        if since:
            chosen &= self._column("time") >= _moment(since)
        if until:
            chosen &= self._column("time") <= _moment(until)
        if speaker:
            chosen &= self._column("from_user") == (speaker == "user")
        return chosen

    def nearest(self, query: Floats, chosen: NDArray[np.bool_], limit: int, also: Collection[int]) -> Nearest:
        query = query / max(float(np.linalg.norm(query)), 1e-30)
        rows = np.flatnonzero(chosen)
        length = max(_SHORTLIST, limit * _SHORTLIST_PER_HIT)
        ids: set[int] = set()
        # A shortlist that is full of copies, or of a few messages' chunks, has to be longer.
        while len(rows) > 2 * length and len(ids) < limit:
            shortlist = self._shortlist(query, chosen, rows, length)
            ids = self._best_messages(shortlist, self._cosines(query, shortlist), limit)
            length *= 4
        if len(ids) < limit:
            spread = self._cosines(query, rows)
            ids = self._best_messages(rows, spread, limit)
        else:
            spread = self._cosines(query, rows[:: max(1, len(rows) // _SAMPLE)])
        best, spans = self._best_chunks(query, ids.union(i for i in also if i in self._first_rows))
        mean, deviation = (float(spread.mean()), float(spread.std())) if len(spread) else (0.0, 0.0)
        return Nearest(best, spans, mean, deviation)

    def _cosines(self, query: Floats, rows: Rows) -> Floats:
        products = np.empty(len(rows), np.float32)
        for first in range(0, len(rows), _BLOCK):
            block = self._columns["vector"].take(rows[first : first + _BLOCK], axis=0)
            # Not BLAS: it wakes threads, and rounds a row differently by its place in the block.
            products[first : first + _BLOCK] = np.einsum("ij,j->i", block.astype(np.float32), query)
        cosines: Floats = products * self._columns["scale"][rows]
        return cosines

    def _shortlist(self, query: Floats, chosen: NDArray[np.bool_], rows: Rows, length: int) -> Rows:
        if self._size > 2 * self._centred_at:
            # Many models put all vectors on one side, where plain signs would tell none apart.
            self._centre = self._units(slice(0, self._size, self._size // _SHORTLIST)).mean(axis=0)
            self._centred_at = self._size
            self._sign(0, self._size)
        offset = query - self._centre
        strength = np.abs(offset)
        signs, telling = self._pack(
            np.stack([offset > 0, strength >= np.quantile(strength, 1 - _TELLING_SHARE)])
        )
        distances = np.zeros(self._size, np.uint16)
        differing = np.empty(self._size, np.uint64)
        for word, sign, mask in zip(self._bits, signs, telling, strict=True):
            np.bitwise_xor(word[: self._size], sign, out=differing)
            differing &= mask
            distances += np.bitwise_count(differing)
        in_scope = distances if len(rows) == self._size else distances[rows]
        furthest = np.searchsorted(np.bincount(in_scope).cumsum(), length)
        return np.flatnonzero((distances <= int(furthest)) & chosen)

    def _best_messages(self, rows: Rows, cosines: Floats, limit: int) -> set[int]:
        ids: set[int] = set()
        copies: Counter[int] = Counter()
        for message_id, digest in self._ranked(rows, cosines, limit):
            if message_id not in ids and copies[digest] < _COPIES:
                copies[digest] += 1
                ids.add(message_id)
                if len(ids) == limit:
                    break
        return ids

    def _ranked(self, rows: Rows, cosines: Floats, limit: int) -> Iterator[tuple[int, int]]:
        """The rows' ids and digests, nearest and then newest first. Sorts only as far as it is read."""
        while len(rows):
            place = max(0, len(rows) - 2 * limit)
            head = cosines >= np.partition(cosines, place)[place]
            ranked = rows[head][np.lexsort((-self._columns["time"][rows[head]], -cosines[head]))]
            yield from zip(*(self._columns[name][ranked].tolist() for name in ("id", "digest")), strict=True)
            rows, cosines, limit = rows[~head], cosines[~head], limit * 2

    def _best_chunks(self, query: Floats, ids: set[int]) -> tuple[dict[int, float], dict[int, Span]]:
        """For each message, best first."""
        firsts = np.array([self._first_rows[message_id] for message_id in sorted(ids)], np.intp)
        counts = self._columns["chunks"][firsts]
        rows = np.repeat(firsts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())
        cosines = self._cosines(query, rows)
        order = np.argsort(-cosines, kind="stable")
        order = order[np.sort(np.unique(self._columns["id"][rows[order]], return_index=True)[1])]
        winners = self._columns["id"][rows[order]].tolist()
        spans = map(tuple, self._columns["span"][rows[order]].tolist())
        return dict(zip(winners, cosines[order].tolist(), strict=True)), dict(
            zip(winners, spans, strict=True)
        )


def _moment(timestamp: str) -> int:
    """The digits of a standard time, which sort as it does."""
    return int(_TIME_MARKS.sub("", timestamp)[:17].ljust(17, "0"))
