"""Stage 3 of a search: one score for each entry, and the hits in its order.

    score = (the sum of the features) * (the factors) + (a bonus for holding the query literally)

Rows are read only as far down as the caller takes hits. Each entry starts with the best score it could have.
Reading its row can only lower that, so the first entry still on top after a look is the next hit. The order
does not depend on how many hits are taken, which is what makes paging exact.
"""

import heapq
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from ...languages.replies import only_announces
from ...text.error_lines import error_lines
from .entries import Entries, Entry
from .features import Features
from .postings import ASIDE, CALL, KIND_MASK, MESSAGE, SESSION_SHIFT, Postings
from .query import Query
from .weights import HIT

_LOOKS_BEFORE_SIFTING = 20
_MOST_FAILED_LOOKS = 300  # Then entries not yet looked at are taken not to be literal.
_LINE_REACH = 200  # characters
_UNKNOWN_AGE = float("-inf")
_DIGITS_ONLY = str.maketrans("", "", "-T:.Z")


@dataclass
class Ranked:
    entry: Entry
    features: dict[str, float] = field(default_factory=dict)
    factors: dict[str, float] = field(default_factory=dict)
    bonus: float = 0.0
    is_literal: bool = False

    @property
    def relevance(self) -> float:
        return sum(self.features.values()) * math.prod(self.factors.values())

    @property
    def score(self) -> float:
        return round(self.relevance + self.bonus, 9)  # so that equals tie, however they were added up


class _Literals:
    """Tells which entries hold the query literally. The index knows only which of them may."""

    def __init__(self, postings: Postings, query: Query, possible: Collection[int]) -> None:
        self._postings, self._query = postings, query
        self.possible = possible
        self._failed_looks = 0

    def include(self, entry: Entry) -> bool:
        if entry.key not in self.possible:
            return False
        if entry.holds(self._query):
            return True
        self._failed_looks += 1
        if self._failed_looks == _LOOKS_BEFORE_SIFTING and self._query.literal.isascii():
            self.possible = self._postings.sift(self.possible, self._query.literal)
        elif self._failed_looks == _MOST_FAILED_LOOKS:
            self.possible = ()
        return False


def rank(
    postings: Postings, entries: Entries, query: Query, features: Features, may_be_literal: Collection[int]
) -> Iterator[Ranked]:
    """Best first; among equals, the newer."""
    sums = features.sums()
    by_kind = {
        MESSAGE: 1.0,
        CALL: 1.0 if query.is_error or query.asks_for_a_command else HIT.call,
        ASIDE: HIT.aside,
    }
    boost, bonus = _literal_reward(query, is_in_error=True)
    crowding: dict[int | str, float] = {}  # by session number, and by id for a parent with its subagents
    literals = _Literals(postings, query, may_be_literal)

    def best_possible(key: int) -> float:
        score = sums[key] * by_kind[key & KIND_MASK] * crowding.get(key >> SESSION_SHIFT, 1.0)
        return round(score * boost + bonus if key in literals.possible else score, 9)

    heap = [(-best_possible(key), _UNKNOWN_AGE, -key) for key in sums]
    heapq.heapify(heap)
    looked_at: dict[int, Ranked] = {}
    while heap:
        if heap[0][1] == _UNKNOWN_AGE:
            _date_the_top(heap, postings)
        negated_bound, age, order = heapq.heappop(heap)
        key = -order
        hit = looked_at.get(key)
        if hit is None:
            if (bound := best_possible(key)) < -negated_bound:
                heapq.heappush(heap, (-bound, age or _UNKNOWN_AGE, order))
                continue
            entry = entries.load_new(key, sums)
            if entry is None or not has_required_text(query, entry):
                continue
            hit = looked_at[key] = _judge(query, entry, features.of(key), literals.include(entry))
            age = _age(entry.row["timestamp"])
        family = hit.entry.family
        hit.factors["repeat"] = crowding.get(family, 1.0)
        place = -hit.score, age, order
        if heap and place > heap[0]:
            heapq.heappush(heap, place)
        elif entries.take(hit.entry):
            crowding[family] = crowding[key >> SESSION_SHIFT] = _share_of_next(hit)
            yield hit


def newest_first(
    postings: Postings, entries: Entries, query: Query, keys: Collection[int], since: str = ""
) -> Iterator[Ranked]:
    """Scores fall down the list here too, but only number the hits."""
    times = postings.times(keys)
    recent = [key for key, time in times.items() if time >= since]
    for place, key in enumerate(sorted(recent, key=lambda key: (times[key], key), reverse=True)):
        entry = entries.load_new(key, times)
        if entry and has_required_text(query, entry) and entries.take(entry):
            yield Ranked(entry, {"newest": 1 - place / len(recent)})


def has_required_text(query: Query, entry: Entry) -> bool:
    """The index knows only stems, so it cannot tell whether a phrase stands in the form that was quoted."""
    return all(re.search(term.pattern, entry.folded.text) for term in query.required)


def _share_of_next(hit: Ranked) -> float:
    """What the next hit of the same session counts. In a plain conversation each message may be an answer."""
    share = hit.factors["repeat"]
    if hit.entry.session["tool_count"]:
        return min(share, HIT.repeat_at_work)
    return max(share * HIT.repeat, HIT.least_repeat)


def _date_the_top(heap: list[tuple[float, float, int]], postings: Postings) -> None:
    """Read the times of all the entries that tie for first place, in one query."""
    top, keys = heap[0][:2], []
    while heap and heap[0][:2] == top:
        keys.append(-heapq.heappop(heap)[2])
    times = postings.times(keys) if len(keys) > 1 else {}
    for key in keys:
        heapq.heappush(heap, (top[0], _age(times.get(key, "")), -key))


def _age(timestamp: str) -> float:
    return -float(timestamp.translate(_DIGITS_ONLY) or 0)


def _literal_reward(query: Query, *, is_in_error: bool) -> tuple[float, float]:
    """The factor and the bonus for holding the query literally.

    A log line must not win outright because it has a few ordinary words in a row, unless they quote an error.
    """
    if not query.is_plain:
        return 1.0, HIT.literal
    if " " not in query.literal:
        return 1.0, 0.0
    # Two keywords may well meet in an error by chance.
    are_two_keywords = query.literal.count(" ") == 1 and not query.is_sentence
    may_quote_an_error = query.is_error or query.is_unfinished or not are_two_keywords
    return HIT.in_a_row, HIT.literal if may_quote_an_error and is_in_error else 0.0


def _is_in_error(query: Query, entry: Entry) -> bool:
    """Whether the entry holds the query in a line that reports an error."""
    if not query.is_plain:
        return False
    text = entry.folded.original
    for start, end in entry.literals(query).spans:
        before = text[max(start - _LINE_REACH, 0) : start].rpartition("\n")[2]
        after = text[end : end + _LINE_REACH].partition("\n")[0]
        if error_lines(before + text[start:end] + after):
            return True
    return False


def _judge(query: Query, entry: Entry, features: dict[str, float], is_literal: bool) -> Ranked:
    boost, bonus = 1.0, 0.0
    if is_literal:
        boost, bonus = _literal_reward(query, is_in_error=_is_in_error(query, entry))
    is_message = entry.kind == MESSAGE
    is_persons = is_message and entry.row["type"] == "user"
    is_agents = is_message and not is_persons
    applies = {
        "call": entry.kind == CALL and not _is_asked_for(query, entry),
        "aside": entry.kind == ASIDE,
        "loose_literal": bool(bonus) and _is_loose(query, entry),
        "failed": entry.kind == CALL and entry.row["failed"] and not bonus and not query.is_error,
        "not_the_persons": query.asks_for_own_words and not is_persons,
        "announcement": is_agents and only_announces(entry.row["content"]),
        "overruled": is_agents and entry.turn and entry.turn.is_overruled,
        "recall_turn": entry.is_in_recall_turn,
        "current_session": entry.is_current,
        "automated": entry.session["automated"],
        "withdrawn": is_message and entry.row["withdrawn"],
    }
    factors = {name: getattr(HIT, name) for name, holds in applies.items() if holds} | {"in_a_row": boost}
    # The prompt that caused a search holds the query literally, so it gets no bonus for that.
    return Ranked(entry, features, factors, 0.0 if applies["recall_turn"] else bonus, is_literal)


def _is_asked_for(query: Query, call: Entry) -> bool:
    """Whether the query asks for such a call: for a failure, or for a command that has one of its words."""
    if call.row["failed"]:
        return query.is_error
    line = call.row["summary"].lower()
    is_command = query.asks_for_a_command and call.row["kind"] == "shell"
    return is_command and any(word in line for term in query.terms for word in term.words)


def _is_loose(query: Query, entry: Entry) -> bool:
    found = entry.literals(query)
    case_matters = " " not in query.literal and query.text != query.text.lower()
    return bool(found.spans) and (not found.is_whole or (case_matters and not found.is_as_typed))
