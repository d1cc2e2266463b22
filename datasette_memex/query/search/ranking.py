"""Puts scored entries in their final order, reading only as many rows as the caller takes.

Each entry starts with the best score it could have. Looking at its text, and at what is already listed, can
only lower that, so the first entry still on top after a look is the next hit. The order does not depend on
how many hits are taken, which is what makes paging exact.
"""

import heapq
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ...index.ids import RowId
from .entries import Entries, Entry
from .postings import KIND_BITS, MESSAGE, SESSION_SHIFT
from .query import Query
from .scoring import WEIGHTS

_LITERAL_TIER = 10.0  # above any relevance
_PLAIN_LITERAL = (1.1, 1.6)  # for one ordinary word, and for several in a row
_OTHER_CASE = 0.8
_INSIDE_A_WORD = 0.4  # `.env` in `os.environ`
_RECALL_TURN = 0.3
_CURRENT_SESSION = 0.6
_SECOND_HAND = 0.8  # sessions that programs started, and withdrawn messages
_LEAST_SHARE = 0.5  # of its score that an entry keeps, however often its session is listed
_MOST_TIED_LOOKS = 12
_MOST_FAILED_LOOKS = 300  # Then entries not yet looked at are taken not to be literal.
_UNKNOWN_AGE = float("-inf")
_DIGITS_ONLY = str.maketrans("", "", "-T:.Z")
_WITHIN_SESSION = ((RowId.LAST_PLACE + 1) << KIND_BITS) - 1


@dataclass
class Hit:
    entry: Entry
    relevance: float
    floor: float  # of its tier
    is_literal: bool
    age: float
    score: float = 0.0


def rank(
    entries: Entries, query: Query, scores: dict[int, float], may_be_literal: set[int], taken: set[object]
) -> Iterator[Hit]:
    """`taken` gathers the slots of the hits; entries that share one are left out."""
    boost, tier = (_PLAIN_LITERAL[" " in query.literal], 0.0) if query.is_plain else (1.0, _LITERAL_TIER)
    patterns = [re.compile(term.pattern) for term in query.required]
    # Among equals the newer comes first: by its own time once that is read, until then by its key.
    heap = [
        (-(score * boost + tier if key in may_be_literal else score), _UNKNOWN_AGE, key ^ _WITHIN_SESSION)
        for key, score in scores.items()
    ]
    heapq.heapify(heap)
    looked_at: dict[int, Hit] = {}
    crowding: dict[int | str, float] = {}  # by session number, and by id for a parent with its subagents
    failed_looks = tied_looks = 0
    while heap:
        hoped, _, order = heapq.heappop(heap)
        key = order ^ _WITHIN_SESSION
        share = crowding.get(key >> SESSION_SHIFT, 1.0)
        if not (hit := looked_at.get(key)):
            hopeful = key in may_be_literal and failed_looks < _MOST_FAILED_LOOKS
            best = scores[key] * boost * share + tier if hopeful else scores[key] * share
            if best < -hoped:
                heapq.heappush(heap, (-best, _UNKNOWN_AGE, order))
                continue
            entry = entries.load(key)
            if not entry or not taken.isdisjoint(entry.slots):
                continue
            if not all(pattern.search(entry.folded.text) for pattern in patterns):
                continue
            closeness = _literalness(query, entry) if hopeful else 0.0
            failed_looks += hopeful and closeness < 1
            gain = boost * closeness if closeness else 1.0
            # An ordinary word inside a longer one is another form of it, and no worse than any other.
            relevance = scores[key] * (max(gain, 1.0) if query.is_plain else gain) * _standing(entry)
            # The prompt that caused a search holds the query literally, so it must leave that tier too.
            floor = tier if closeness and not entry.is_in_recall_turn else 0.0
            hit = looked_at[key] = Hit(entry, relevance, floor, closeness > 0, _age(entry))
        family = hit.entry.session["parent_id"] or hit.entry.session["id"]
        hit.score = hit.relevance * crowding.get(family, 1.0) + hit.floor
        place = (-hit.score, hit.age, order)
        is_tied = bool(heap) and heap[0][:2] == (-hit.score, _UNKNOWN_AGE)
        tied_looks += is_tied
        if heap and place > heap[0] and not (is_tied and tied_looks > _MOST_TIED_LOOKS):
            heapq.heappush(heap, place)
        elif taken.isdisjoint(hit.entry.slots):
            taken.update(hit.entry.slots)
            share = max(crowding.get(family, 1.0) * WEIGHTS.repeat, _LEAST_SHARE)
            crowding[family] = crowding[key >> SESSION_SHIFT] = share
            yield hit


def _age(entry: Entry) -> float:
    return -float(entry.row["timestamp"].translate(_DIGITS_ONLY)[:14] or 0)


def _literalness(query: Query, entry: Entry) -> float:
    found = entry.literals(query)
    if not found.spans:
        literal, text = query.literal, entry.folded.text
        is_wrapped = " " in literal and all(word in text for word in literal.split())
        return float(is_wrapped and literal in " ".join(text.split()))
    is_name = not query.is_plain and " " not in query.literal and query.text != query.text.lower()
    return (1.0 if found.is_whole else _INSIDE_A_WORD) * (
        _OTHER_CASE if is_name and not found.is_as_typed else 1.0
    )


def _standing(entry: Entry) -> float:
    standing = _RECALL_TURN if entry.is_in_recall_turn else 1.0
    if entry.is_current:
        standing *= _CURRENT_SESSION
    if entry.session["automated"] or (entry.kind == MESSAGE and entry.row["withdrawn"]):
        standing *= _SECOND_HAND
    return standing
