"""Joins closeness in meaning to the scores of words."""

import heapq
import re
import sqlite3
from typing import TYPE_CHECKING

from ..filters import Scope
from .matching import Matches
from .postings import KIND_BITS, KIND_MASK, MESSAGE, SESSION_SHIFT, Postings
from .scoring import WEIGHTS

if TYPE_CHECKING:
    from concurrent.futures import Future

    from ...vectors.nearest import Embedded, Selection, Similar, Vectors

_NEAREST = 200
_CONVINCING_SHARE = 0.4
_LEXICAL_LEADERS = 200
_MOST_TRANSLATIONS = 5
_LEAST_LETTERS = 12  # "ok" is near everything.
_LATIN = re.compile("[A-Za-z\u00c0-\u024f]")
_LETTER = re.compile(r"[^\W\d_]")


def selection(db: sqlite3.Connection, scope: Scope) -> "Selection":
    from ...vectors.nearest import Selection

    speaker = "tool" if scope.tool else scope.type
    return Selection(sessions=scope.session_numbers(db), since=scope.since, until=scope.until, type=speaker)


def nearest(
    db: sqlite3.Connection,
    vectors: "Vectors",
    query: "Future[Embedded]",
    scope: Scope,
    scores: dict[int, float],
) -> "Similar":
    messages = [key for key in scores if key & KIND_MASK == MESSAGE]
    leaders = heapq.nlargest(_LEXICAL_LEADERS, messages, key=scores.__getitem__)
    return vectors.similar(
        db, query, selection(db, scope), limit=_NEAREST, also=[key >> KIND_BITS for key in leaders]
    )


def by_meaning(postings: Postings, similar: "Similar") -> dict[int, float]:
    keys = postings.admits([id_ << KIND_BITS for id_ in similar.cosines])
    return {key: max(similar.cosines[key >> KIND_BITS], 0.0) for key in keys}


def in_other_script(db: sqlite3.Connection, text: str, similar: "Similar") -> dict[int, int]:
    """The very nearest messages that the query's words cannot match, each with its place by meaning."""
    is_latin, found = _is_latin(*_letters(text)), {}
    closest = heapq.nlargest(_MOST_TRANSLATIONS, similar.cosines, key=similar.cosines.__getitem__)
    for place, id_ in enumerate(closest):
        if similar.cosines[id_] < similar.floor:
            break
        start, end = similar.spans.get(id_, (0, 400))
        query = "SELECT substr(content, ?, ?) FROM messages WHERE id = ?"
        for (passage,) in db.execute(query, (start + 1, end - start, id_)):
            latin, other = _letters(passage)
            if latin + other >= _LEAST_LETTERS and _is_latin(latin, other) != is_latin:
                found[id_ << KIND_BITS] = place
    return found


def _letters(text: str) -> tuple[int, int]:
    """The Latin ones, and the others. A Chinese character says about as much as three letters."""
    latin = len(_LATIN.findall(text))
    return latin, 3 * (len(_LETTER.findall(text)) - latin)


def _is_latin(latin: int, other: int) -> bool:
    return latin > 2 * other  # Talk of code has Latin names in any language.


def fuse(
    postings: Postings,
    matches: Matches,
    scores: dict[int, float],
    similar: "Similar",
    foreign: dict[int, int],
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
    lent = _lent_scores(matches, scores, foreign)
    for key, cosine in cosines.items():
        own = trust * max(scores.get(key, 0.0), lent.get(key, 0.0)) + WEIGHTS.meaning * standouts[key]
        fused[key] = own + bonus(key >> SESSION_SHIFT, 0.0) + 0.001 * cosine
    return fused


def _lent_scores(matches: Matches, scores: dict[int, float], foreign: dict[int, int]) -> dict[int, float]:
    """A message that words cannot reach scores as the partial match in the same place of their ranking."""
    if not foreign:
        return {}
    partial = (
        score for key, score in scores.items() if key not in matches.complete and key not in matches.literal
    )
    best = heapq.nlargest(_MOST_TRANSLATIONS, partial)
    return {key: best[min(place, len(best) - 1)] for key, place in foreign.items()} if best else {}


def _trust_in_words(matches: Matches, scores: dict[int, float]) -> float:
    """One stray word in the question's own language must not beat its answer in another."""
    if matches.complete or matches.literal or not scores:
        return 1.0
    held = max(
        sum(found.term.weight for found in matches.terms if key in found.strengths)
        for key in heapq.nlargest(10, scores, key=scores.__getitem__)
    )
    return min(1.0, held / sum(found.term.weight for found in matches.terms) / _CONVINCING_SHARE) ** 2
