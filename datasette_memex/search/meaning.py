"""Joins closeness in meaning to the scores of words."""

import heapq
import sqlite3
from typing import TYPE_CHECKING

from ..filters import Scope
from .matching import Matches
from .postings import KIND_BITS, KIND_MASK, MESSAGE, SESSION_SHIFT, Postings
from .scoring import WEIGHTS

if TYPE_CHECKING:
    from concurrent.futures import Future

    from ..semantic.vectors import Embedded, Similar, Vectors

_NEAREST = 200
_CONVINCING_SHARE = 0.4
_LEXICAL_LEADERS = 200


def nearest(
    db: sqlite3.Connection,
    vectors: "Vectors",
    query: "Future[Embedded]",
    scope: Scope,
    scores: dict[int, float],
) -> "Similar":
    messages = [key for key in scores if key & KIND_MASK == MESSAGE]
    leaders = heapq.nlargest(_LEXICAL_LEADERS, messages, key=scores.__getitem__)
    return vectors.similar(db, query, scope, limit=_NEAREST, also=[key >> KIND_BITS for key in leaders])


def by_meaning(postings: Postings, similar: "Similar") -> dict[int, float]:
    keys = postings.admits([id_ << KIND_BITS for id_ in similar.cosines])
    return {key: max(similar.cosines[key >> KIND_BITS], 0.0) for key in keys}


def fuse(
    postings: Postings, matches: Matches, scores: dict[int, float], similar: "Similar"
) -> dict[int, float]:
    """Cosines count in standard deviations above the scope's mean, which suits any model."""
    cosines = by_meaning(postings, similar)
    if not scores and max(cosines.values(), default=0.0) < similar.floor:
        return {}
    trust = _trust_in_words(matches, scores)
    deviation = max(similar.deviation, 0.01)
    standouts = {key: max((cosine - similar.mean) / deviation, 0.0) for key, cosine in cosines.items()}
    best_in_session: dict[int, float] = {}
    for key, standout in standouts.items():
        session = key >> SESSION_SHIFT
        best_in_session[session] = max(best_in_session.get(session, 0.0), standout)
    bonus = {session: WEIGHTS.session_meaning * best for session, best in best_in_session.items()}.get
    # Thousands of entries match by words, and only a few hundred have a cosine.
    fused = {key: trust * score + bonus(key >> SESSION_SHIFT, 0.0) for key, score in scores.items()}
    for key, cosine in cosines.items():
        own = trust * scores.get(key, 0.0) + WEIGHTS.meaning * standouts[key]
        fused[key] = own + bonus(key >> SESSION_SHIFT, 0.0) + 0.001 * cosine
    return fused


def _trust_in_words(matches: Matches, scores: dict[int, float]) -> float:
    """One stray word in the question's own language must not beat its answer in another."""
    if matches.complete or matches.literal or not scores:
        return 1.0
    held = max(
        sum(found.term.weight for found in matches.terms if key in found.strengths)
        for key in heapq.nlargest(10, scores, key=scores.__getitem__)
    )
    return min(1.0, held / sum(found.term.weight for found in matches.terms) / _CONVINCING_SHARE) ** 2
