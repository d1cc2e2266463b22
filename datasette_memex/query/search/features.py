"""Stage 2 of a search: each candidate's features, from the index alone and without reading rows.

An entry earns each term's weight by holding it. It earns part of that weight when a neighbouring message
holds the term instead, since an answer seldom repeats its question, and when its session is about the term.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from .candidates import TYPICAL_STRENGTH, Candidates, Holders
from .postings import KIND_BITS, KIND_MASK, MESSAGE, SESSION_SHIFT, Postings
from .query import Query
from .rarity import rarity
from .terms import Term
from .weights import HIT

_WITH_NEIGHBOURS = 150  # Others are too far down for their neighbours to matter.
_ONE_MESSAGE = 1 << KIND_BITS
_SESSION_PRIOR = 10  # entries
_LONG_SESSION = 50  # messages; a longer one mentions every term oftener by chance


@dataclass
class Features:
    """Each feature by name, with its weighted value for the entries or the sessions that have it."""

    of_entries: dict[str, dict[int, float]] = field(default_factory=dict)  # by key
    of_sessions: dict[str, dict[int, float]] = field(default_factory=dict)  # by number
    terms: list[tuple[Term, float]] = field(default_factory=list)  # with their shares of the query's weight

    def of(self, key: int) -> dict[str, float]:
        own = {name: values.get(key, 0.0) for name, values in self.of_entries.items()}
        shared = {name: values.get(key >> SESSION_SHIFT, 0.0) for name, values in self.of_sessions.items()}
        return own | shared

    def sums(self) -> dict[int, float]:
        """Each candidate's features, added up."""
        sums = _added(self.of_entries.values())
        of_session = _added(self.of_sessions.values()).get
        return {key: value + of_session(key >> SESSION_SHIFT, 0.0) for key, value in sums.items()}


def find_features(query: Query, candidates: Candidates, postings: Postings) -> Features:
    terms = [holders for holders in candidates.terms if holders.strengths]
    if not terms:
        return Features()
    population = postings.population()
    weights = [each.term.weight * rarity(each.frequency, population) ** HIT.rarity_power for each in terms]
    weights = [weight / sum(weights) for weight in weights]
    features = Features(
        terms=[(holders.term, weight) for holders, weight in zip(terms, weights, strict=True)]
    )
    features.of_entries["words"] = _words(terms, weights)
    # Every holder of a name or a line is as good a hit as another, however long its session.
    is_look_up = query.is_name or len(terms) == 1
    lengths = {} if is_look_up else postings.session_lengths(features.of_entries["words"])
    features.of_sessions["topic"] = _topics(terms, population, lengths)
    features.of_entries["commit"] = dict.fromkeys(candidates.commits, HIT.commit)
    if len(terms) > 1:
        features.of_entries["neighbours"] = _neighbours(terms, weights, features.sums())
        # Keywords are all meant, so no context makes up for a missing one.
        if query.are_keywords:
            features.of_entries["every_keyword"] = dict.fromkeys(candidates.complete, HIT.every_keyword)
    return features


def _words(terms: list[Holders], weights: list[float]) -> dict[int, float]:
    base, slope = HIT.presence, _worth(1.0) - HIT.presence
    values: defaultdict[int, float] = defaultdict(float)
    for holders, weight in zip(terms, weights, strict=True):
        for key, strength in holders.strengths.items():
            values[key] += weight * (base + slope * strength)
    return values


def _topics(terms: list[Holders], population: int, lengths: dict[int, int]) -> dict[int, float]:
    """Query likelihood: how much oftener each session mentions the terms than one of its length would."""
    topics: defaultdict[int, float] = defaultdict(float)
    for holders in terms:
        counts: defaultdict[int, float] = defaultdict(float)
        for key in holders.strengths:
            counts[key >> SESSION_SHIFT] += 1.0 if key & KIND_MASK == MESSAGE else HIT.call**2
        by_chance = _SESSION_PRIOR * holders.frequency / max(population, holders.frequency)
        for session, count in counts.items():
            times_as_long = max(lengths.get(session, 0) / _LONG_SESSION, 1)
            topics[session] += holders.term.weight * math.log1p(count / by_chance / times_as_long)
    scale = HIT.topic / max(topics.values())
    return {session: value * scale for session, value in topics.items()}


def _neighbours(terms: list[Holders], weights: list[float], sums: dict[int, float]) -> dict[int, float]:
    messages = [key for key in sums if key & KIND_MASK == MESSAGE]
    lent = [weight * _worth(TYPICAL_STRENGTH) for weight in weights]
    return {
        key: sum(
            weight * _nearness(key, holders.strengths)
            for holders, weight in zip(terms, lent, strict=True)
            if key not in holders.strengths
        )
        for key in heapq.nlargest(_WITH_NEIGHBOURS, messages, key=sums.__getitem__)
    }


def _nearness(key: int, holders: dict[int, float]) -> float:
    if key - _ONE_MESSAGE in holders:
        return HIT.previous
    return HIT.next if key + _ONE_MESSAGE in holders or key - 2 * _ONE_MESSAGE in holders else 0.0


def _worth(strength: float) -> float:
    """The share of a term's weight that an entry earns, given the term's BM25 strength in it."""
    return HIT.presence + (1 - HIT.presence) * strength / TYPICAL_STRENGTH / 2


def _added(features: Collection[dict[int, float]]) -> dict[int, float]:
    first, *others = features or [{}]
    sums = dict(first)
    for values in others:
        for key, value in values.items():
            sums[key] = sums.get(key, 0.0) + value
    return sums
