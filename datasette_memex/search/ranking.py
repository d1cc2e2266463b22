"""Puts scored entries in their final order, reading only as many rows as the caller takes.

Each entry starts with the best score it could have. Looking at its text, and at what is already listed, can
only lower that, so the first entry still on top after a look is the next hit. The order does not depend on
how many hits are taken, which is what makes paging exact.
"""

import heapq
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from ..store.schema import LAST_PLACE
from .entries import Entries, Entry
from .postings import KIND_BITS, MESSAGE, SESSION_SHIFT
from .query import Query
from .scoring import WEIGHTS

_LITERAL_TIER = 10.0  # above any relevance
_PLAIN_LITERAL = (1.1, 1.6)  # for one ordinary word, and for several in a row
_OTHER_CASE = 0.8
_RECALL_TURN = 0.3
_CURRENT_SESSION = 0.6
_SECOND_HAND = 0.8  # sessions that programs started, and withdrawn messages
_MOST_REPEATS_COUNTED = 6
_MOST_FAILED_LOOKS = 300  # Then entries not yet looked at are taken not to be literal.
_WITHIN_SESSION = ((LAST_PLACE + 1) << KIND_BITS) - 1


@dataclass
class Hit:
    entry: Entry
    score: float
    key: int
    is_literal: bool


def rank(
    entries: Entries, query: Query, scores: dict[int, float], may_be_literal: set[int], current_session: str
) -> Iterator[Hit]:
    boost, tier = (_PLAIN_LITERAL[" " in query.literal], 0.0) if query.is_plain else (1.0, _LITERAL_TIER)
    patterns = [re.compile(term.pattern) for term in query.required]
    # Among equals the newest session comes first, and within it the latest entry.
    heap = [
        (-(score * boost + tier if key in may_be_literal else score), key ^ _WITHIN_SESSION)
        for key, score in scores.items()
    ]
    heapq.heapify(heap)
    looked_at: dict[int, tuple[Entry, float, float, bool]] = {}
    listed: Counter[int] = Counter()
    taken: set[object] = set()
    failed_looks = 0
    while heap:
        hoped, order = heapq.heappop(heap)
        key = order ^ _WITHIN_SESSION
        session, hopeful = key >> SESSION_SHIFT, key in may_be_literal and failed_looks < _MOST_FAILED_LOOKS
        crowding = WEIGHTS.repeat ** min(listed[session], _MOST_REPEATS_COUNTED)
        if key not in looked_at:
            best = scores[key] * boost * crowding + tier if hopeful else scores[key] * crowding
            if best < -hoped:
                heapq.heappush(heap, (-best, order))
                continue
            entry = entries.load(key)
            if not entry or not taken.isdisjoint(entry.slots):
                continue
            if not all(pattern.search(entry.folded.text) for pattern in patterns):
                continue
            closeness = _literalness(query, entry) if hopeful else 0.0
            failed_looks += hopeful and closeness < 1
            relevance = scores[key] * (boost * closeness if closeness else 1.0)
            standing = _standing(entry, current_session)
            # The prompt that caused a search holds the query literally, so it must leave that tier too.
            floor = tier * (closeness > 0) * (standing if standing <= _CURRENT_SESSION else 1.0)
            floor *= not entry.is_in_recall_turn
            looked_at[key] = entry, relevance * standing, floor, closeness > 0
        entry, relevance, floor, is_literal = looked_at[key]
        score = relevance * crowding + floor
        if score < -hoped and heap and (-score, order) > heap[0]:
            heapq.heappush(heap, (-score, order))
        elif taken.isdisjoint(entry.slots):
            taken.update(entry.slots)
            listed[session] += 1
            yield Hit(entry, score, key, is_literal)


def _literalness(query: Query, entry: Entry) -> float:
    text, literal = entry.folded.text, query.literal
    if literal not in text and not (" " in literal and literal in " ".join(text.split())):
        return 0.0
    has_case = not query.is_plain and " " not in literal and query.text != query.text.lower()
    return _OTHER_CASE if has_case and query.text not in entry.folded.original else 1.0


def _standing(entry: Entry, current_session: str) -> float:
    session = entry.session
    standing = _RECALL_TURN if entry.is_in_recall_turn else 1.0
    if current_session and current_session in (session["id"], session["parent_id"]):
        standing *= _CURRENT_SESSION
    if session["automated"] or (entry.kind == MESSAGE and entry.row["withdrawn"]):
        standing *= _SECOND_HAND
    return standing
