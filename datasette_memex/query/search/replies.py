"""Builds the reply to a search: decides its size, and how that is shared between hits and passages."""

import sqlite3
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...models.record import json_size
from ...models.search import SearchRequest, SearchResults
from ...models.work import Replacement
from ...text.shorten import shorten
from ...wording import Note
from ..work.fixes import fixes_of
from .allotment import allot
from .hits import FULL_HITS, HitWriter, cut_content
from .packing import BRIEF_BYTES, choose, fill
from .passages import Block, Pool, are_short_messages
from .postings import CALL, MESSAGE, SESSION_SHIFT
from .requests import Page, find_page
from .weights import WORTH_OF_A_BYTE, WORTH_OF_A_SAVED_BYTE

if TYPE_CHECKING:
    from ...vectors.nearest import Vectors

_LOOK_AHEAD = 12  # hits past the page, which tell which of its sessions matter most
_BYTES_A_HIT = 400
# What a reply aims at, besides `_BYTES_A_HIT` for each unit of its limit.
_PASSAGE_BYTES = 3000
_PASSAGE_BYTES_OF_A_NAME = 1000
_HITS_OF_A_BRIEF_REPLY = 2
_LEAST_SESSIONS = 5
_WORTH_LISTING = 0.75  # of the best score
# Shares of its aim, by which an unsure reply may grow and a sure one shrink.
_GROWTH = 1 / 7
_SHRINKAGE = 2 / 7
_MOST_FIXES = 2


def search_history(
    db: sqlite3.Connection, request: SearchRequest, vectors: "Vectors | None", notes: list[Note] | None = None
) -> SearchResults:
    """`notes` go first in the reply, and count towards its size."""
    page = find_page(db, request, vectors, look_ahead=_LOOK_AHEAD)
    page.notes[:0] = notes or []
    reply = _Reply(db, request, page)
    room = _PASSAGE_BYTES_OF_A_NAME if page.found.query.is_name else _PASSAGE_BYTES
    if request.max_bytes is None:
        return reply.with_all_hits(room)
    size = BRIEF_BYTES if page.found.lacks_key_word else room + _BYTES_A_HIT * request.limit
    return reply.within(min(size, request.max_bytes), request.max_bytes)


class _Reply:
    def __init__(self, db: sqlite3.Connection, request: SearchRequest, page: Page) -> None:
        self._request, self._page = request, page
        self._most_hits = len(page.hits[:_HITS_OF_A_BRIEF_REPLY] if page.found.lacks_key_word else page.hits)
        sessions = {hit.entry.key >> SESSION_SHIFT for hit in page.hits}
        further = [hit for hit in page.further if hit.entry.key >> SESSION_SHIFT in sessions]
        self._pool = Pool(db, page, page.hits + further)
        self._fixes = fixes = _fixes(db, page, is_cut=request.max_bytes is not None)
        self._writer = HitWriter(db, request, self._pool, fixes)
        self._blocks = [
            block for block in self._pool.blocks if not any(block.content in fix for fix in fixes.values())
        ]

    def with_all_hits(self, room: int) -> SearchResults:
        return self._build(len(self._page.hits), choose(self._blocks, room, lambda block, chosen: 0))

    def within(self, aim: int, most: int) -> SearchResults:
        """A reply of about `aim` bytes: fewer if it is sure, more if it is unsure, and never over `most`."""
        found, least = self._page.found, self._least_hits()
        most = aim if found.lacks_key_word else most
        while (size := json_size(bare := self._build(least, []))) > most:
            if least <= 1:
                return _squeezed(bare, most)
            least = max(1, min(least - 1, least * most // size + 1))
        if least < self._most_hits:
            bare = self._build(self._most_hits, [])
        is_fixed = found.is_look_up or found.lacks_key_word
        sizes = {aim: 0.0} if is_fixed else _priced_sizes(aim, most)
        allotment, aim = allot(self._pool, self._blocks, bare, least, sizes)
        reply, chosen = fill(allotment.blocks, aim, allotment.overhead, partial(self._build, allotment.count))
        return self._with_more_hits(reply, chosen, aim)

    def _least_hits(self) -> int:
        hits, found = self._page.hits, self._page.found
        if found.lacks_key_word:  # The missing word may be only a synonym, so the few bytes go to passages.
            return min(len(hits), 1)
        if found.query.is_name or not found.query.text or self._request.sort == "newest":
            return len(hits)
        texts = [self._pool.text(hit) for hit in hits]
        if are_short_messages(texts):
            return len(hits)
        firsts = sorted({self._pool.session_rank(text) for text in texts})
        wanted = firsts[: max(_LEAST_SESSIONS, self._request.limit // 2)]
        counts = [rank + 1 for rank in wanted if self._pool.relevance(rank) >= _WORTH_LISTING]
        # A fix is likely the answer, and nothing says which of equal hits to leave out.
        to_fix = next((count for count, hit in enumerate(hits, 1) if hit.entry.key in self._fixes), 1)
        ties = sum(hit.score == hits[0].score for hit in hits)
        return max(*counts, to_fix, min(len(hits), FULL_HITS) if found.is_look_up else ties, 1)

    def _with_more_hits(self, reply: SearchResults, chosen: list[Block], aim: int) -> SearchResults:
        """Give the room that the passages have left to further hits."""
        while len(reply.results) < self._most_hits:
            more = (aim - json_size(reply)) // _BYTES_A_HIT
            if more < 1:
                break
            longer = self._build(min(len(reply.results) + (more + 1) // 2, self._most_hits), chosen)
            if json_size(longer) > aim:
                break
            reply = longer
        return reply

    def _build(self, count: int, chosen: list[Block]) -> SearchResults:
        page = self._page
        has_more = count < len(page.hits) or bool(page.further)
        next_offset = self._request.offset + count if has_more else None
        results = self._writer.write(count, chosen)
        return SearchResults(results, next_offset, page.notes, page.found.unmatched, page.found.corrected)


def _priced_sizes(aim: int, most: int) -> dict[int, float]:
    """The sizes that a reply may have, each with what its bytes cost in the chance of an answer."""
    larger, smaller = min(aim + int(aim * _GROWTH), most), aim - int(aim * _SHRINKAGE)
    return {
        aim: 0.0,
        larger: (larger - aim) * WORTH_OF_A_BYTE,
        smaller: (smaller - aim) * WORTH_OF_A_SAVED_BYTE,
    }


def _fixes(db: sqlite3.Connection, page: Page, *, is_cut: bool) -> dict[int, str]:
    """The fixes by the key of their hit. Under a budget, each once, and only for the likeliest hits."""
    query = page.found.query
    hits = page.hits[:FULL_HITS] if is_cut and not query.is_error else page.hits
    hits = [hit for hit in hits if hit.entry.may_hold_an_error]
    ids = {kind: [hit.entry.row["id"] for hit in hits if hit.entry.kind == kind] for kind in (CALL, MESSAGE)}
    of_calls, of_messages = fixes_of(db, calls=ids[CALL], messages=ids[MESSAGE], about=query.text)
    texts: dict[int, str] = {}
    for hit in hits:
        fix = {CALL: of_calls, MESSAGE: of_messages}.get(hit.entry.kind, {}).get(hit.entry.row["id"])
        if fix is None:
            continue
        passed = fix.passed and f"{'This worked instead' if fix.failed else 'Then this worked'}: {fix.passed}"
        text = "\n".join(filter(None, [fix.explanation, *fix.steps, passed]))
        if not is_cut or (text not in texts.values() and len(texts) < _MOST_FIXES):
            texts[hit.entry.key] = text
    return texts


def _squeezed(reply: SearchResults, size: int) -> SearchResults:
    """For a budget that not even one bare hit fits: shorten its labels and the notes until it does."""
    notes = reply.notes
    for length in (200, 100, 50, 25, 12, 6):
        reply.notes = [Note("ask.shortened", text=shorten(str(note), length)) for note in notes]
        reply.unmatched = reply.unmatched[: length // 25]
        reply.corrected = dict(list(reply.corrected.items())[: length // 25])
        for hit in reply.results:
            for name in ("title", "project_name", "snippet", "follow_up", "request", "tool", "fix"):
                setattr(hit, name, getattr(hit, name) and shorten(getattr(hit, name), length))
            hit.replaced_by = hit.replaced_by and _shortened(hit.replaced_by, length)
            hit.snippet_parts = hit.snippet_parts if length > 50 else []
            cut_content(hit, (0, 2 * length))
        if json_size(reply) <= size:
            break
    return reply


def _shortened(later: Replacement, length: int) -> Replacement:
    return replace(later, request=shorten(later.request, length), outcome=shorten(later.outcome, length))
