"""Gives each matching entry a relevance of about 0 to 1, from the index alone.

An entry earns each term's weight by holding it. It earns part of that weight when a neighbouring message
holds the term instead, since an answer seldom repeats its question, and when its session is about the term.
"""

import heapq
import math
import sqlite3
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta

from .dates import named_days
from .matching import TYPICAL_STRENGTH, Matches
from .postings import KIND_BITS, KIND_MASK, MESSAGE, SESSION_SHIFT, Postings
from .query import Query


@dataclass
class Weights:
    """Chosen with the retrieval benchmark; docs/search.md has the figures."""

    presence: float = 0.25  # of a term's weight for holding it at all; the rest follows BM25
    ceiling: float = 0.65  # of BM25's measure, so that neither repeating a word nor being short wins alone
    rarity_power: float = 1.2
    call: float = 0.55  # against a message
    aside: float = 0.7
    previous: float = 0.5  # of a term's weight, when the message before holds it
    next: float = 0.3
    second: float = 0.6  # times those, for two messages away
    session: float = 0.3  # for the session that is most about the query
    indirect_mention: float = 0.3  # what a mention in a tool call or an aside counts towards that
    session_prior: float = 10.0  # entries
    every_word: float = 1.15
    named_time: float = 0.3
    meaning: float = 0.05  # for each standard deviation of the cosine
    session_meaning: float = 0.01
    repeat: float = 0.93  # for each hit of the same session already listed


WEIGHTS = Weights()
_WITH_NEIGHBOURS = 150
_MOST_KEYWORDS = 4
_ONE_MESSAGE = 1 << KIND_BITS
_DAYS_OF_HINDSIGHT = 6  # People talk of a day's events for a while afterwards.


def score_entries(
    db: sqlite3.Connection, postings: Postings, query: Query, matches: Matches
) -> dict[int, float]:
    entries = postings.population()
    terms = [found for found in matches.terms if found.strengths]
    weights = [found.term.weight * _rarity(found.frequency, entries) for found in terms]
    weights = [weight / sum(weights) for weight in weights]
    base, slope = WEIGHTS.presence, (1 - WEIGHTS.presence) / TYPICAL_STRENGTH / 2

    ceiling = WEIGHTS.ceiling
    scores: defaultdict[int, float] = defaultdict(float)
    topics: defaultdict[int, float] = defaultdict(float)
    mentions = (1.0, WEIGHTS.indirect_mention, WEIGHTS.indirect_mention)
    for found, weight in zip(terms, weights, strict=True):
        for key, strength in found.strengths.items():
            scores[key] += weight * (base + slope * (strength if strength < ceiling else ceiling))
        counts: defaultdict[int, float] = defaultdict(float)
        for key in found.strengths:
            counts[key >> SESSION_SHIFT] += mentions[key & KIND_MASK]
        # Query likelihood: how much oftener the session mentions the term than chance would have it.
        by_chance = WEIGHTS.session_prior * found.frequency / max(entries, found.frequency)
        for session, count in counts.items():
            topics[session] += found.term.weight * math.log1p(count / by_chance)
    if not scores:
        return {}
    scale = WEIGHTS.session / max(topics.values())
    for session in topics:
        topics[session] *= scale
    for session, closeness in _sessions_of_named_time(db, query) if len(query.terms) > 1 else ():
        topics[session] += WEIGHTS.named_time * closeness

    by_kind = (1.0, WEIGHTS.call, WEIGHTS.aside)
    ranked = {
        key: (own + topics[key >> SESSION_SHIFT]) * by_kind[key & KIND_MASK] for key, own in scores.items()
    }
    if len(terms) > 1:
        messages = [key for key in ranked if key & KIND_MASK == MESSAGE]
        for key in heapq.nlargest(_WITH_NEIGHBOURS, messages, key=ranked.__getitem__):
            for found, weight in zip(terms, weights, strict=True):
                if key not in found.strengths:
                    ranked[key] += (
                        weight * (base + slope * TYPICAL_STRENGTH) * _nearness(key, found.strengths)
                    )
        for key in matches.complete:
            ranked[key] *= WEIGHTS.every_word
        if sum(term.essential for term in query.terms) <= _MOST_KEYWORDS and not query.is_sentence:
            _lift_above_the_rest(ranked, matches.complete)
    return ranked


def _lift_above_the_rest(scores: dict[int, float], complete: set[int]) -> None:
    """Keywords are all meant, so within a kind no context makes up for a missing one."""
    for kind in {key & KIND_MASK for key in complete}:
        keys = [key for key in complete if key & KIND_MASK == kind]
        rest = [score for key, score in scores.items() if key & KIND_MASK == kind and key not in complete]
        lift = max(rest, default=0.0) * 1.01 - min(scores[key] for key in keys)
        for key in keys if lift > 0 else ():
            scores[key] += lift


def _rarity(frequency: float, population: int) -> float:
    return float(
        math.log(1 + (max(population - frequency, 0) + 0.5) / (frequency + 0.5)) ** WEIGHTS.rarity_power
    )


def _nearness(key: int, holders: dict[int, float]) -> float:
    if key - _ONE_MESSAGE in holders:
        return WEIGHTS.previous
    if key + _ONE_MESSAGE in holders or key - 2 * _ONE_MESSAGE in holders:
        return WEIGHTS.next if key + _ONE_MESSAGE in holders else WEIGHTS.previous * WEIGHTS.second
    return WEIGHTS.next * WEIGHTS.second if key + 2 * _ONE_MESSAGE in holders else 0.0


def _sessions_of_named_time(db: sqlite3.Connection, query: Query) -> list[tuple[int, float]]:
    if "\n" in query.text or not (days := named_days(query.literal, date.today())):
        return []
    first, last = days
    return db.execute(
        "SELECT number, iif(started_at < ?, 1.0, 0.7) FROM sessions WHERE updated_at >= ? AND started_at < ?",
        [str(last + timedelta(1)), str(first), str(last + timedelta(1 + _DAYS_OF_HINDSIGHT))],
    ).fetchall()
