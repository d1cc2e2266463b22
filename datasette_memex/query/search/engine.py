"""One search, from the text typed to hits in order."""

import itertools
import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ...errors import Unavailable
from ...text.tokens import marked_tokens
from ...wording import Note
from ..filters import Scope
from .entries import Entries
from .matching import Matches, find_exact, find_matches
from .meaning import by_meaning, fuse, in_other_script, nearest, selection
from .postings import Postings
from .query import Query, parse_query
from .ranking import Hit, rank
from .scoring import score_entries

if TYPE_CHECKING:
    from ...vectors.nearest import Vectors

_LOOKS_FOR_PASTED_TEXT = 20
_SHOUTED_NOT = re.compile(r"\b[A-Z]+ NOT [A-Z]+\b")
_PLENTY = 5
_WORDS_OF_A_LINE = 4


@dataclass
class Search:
    query: Query  # with the terms that were really used, for marking
    hits: Iterator[Hit]
    is_empty: bool
    is_relaxed: bool = False
    is_cut: bool = False
    notes: list[Note] = field(default_factory=list)
    passages: dict[int, tuple[int, int]] = field(default_factory=dict)  # closest in meaning, by message id


def search(
    db: sqlite3.Connection,
    text: str,
    scope: Scope,
    *,
    mode: str = "fts",
    vectors: "Vectors | None" = None,
    current_session: str = "",
) -> Search:
    query = read_query(db, text)
    found = _run(db, query, scope, mode, vectors, current_session)
    # Quotes and stars also turn up in pasted commands and errors. A phrase alone is never relaxed.
    if found.is_empty and 0 < len(query.required) < len(query.terms):
        relaxed = replace(query, terms=[replace(term, pattern="") for term in query.terms])
        found = _run(db, relaxed, scope, mode, vectors, current_session)
        if not found.is_empty:
            found.notes = [Note("search.phrase_missing")]
    if found.is_empty and query.excluded:
        unbarred = _run(db, replace(query, excluded=[]), scope, "fts", None, "")
        if not unbarred.is_empty:
            found.notes.append(Note("search.all_excluded"))
    return found


def read_query(db: sqlite3.Connection, text: str) -> Query:
    """`NOT` is text if the history holds the query just as it was typed, or the capitals around `NOT`."""
    query = parse_query(text)
    if query.excluded and any(_is_held(db, part) for part in [text, *_SHOUTED_NOT.findall(text)[:3]]):
        return parse_query(text, operators=False)
    return query


def _is_held(db: sqlite3.Connection, text: str) -> bool:
    entries, typed = Entries(db), " ".join(text.split())
    for key in Postings(db, Scope()).all_keys(parse_query(text).literal_match, _LOOKS_FOR_PASTED_TEXT):
        entry = entries.load(key)
        if entry and not entry.is_in_recall_turn and typed in re.sub(r"\s+", " ", entry.folded.original):
            return True
    return False


def narrowed(db: sqlite3.Connection, query: Query, scope: Scope) -> Postings:
    required = " AND ".join(term.match for term in query.required) if len(query.terms) > 1 else ""
    return Postings(db, scope, required, " OR ".join(term.match for term in query.excluded))


def _run(
    db: sqlite3.Connection,
    query: Query,
    scope: Scope,
    mode: str,
    vectors: "Vectors | None",
    current_session: str,
) -> Search:
    postings, notes, similar = narrowed(db, query, scope), [], None
    entries = Entries(db, current_session)
    # Meaning adds nothing to a whole line that is found as pasted; a short term may have translations.
    is_line = len(query.text.split()) >= _WORDS_OF_A_LINE
    words_may_do = mode == "fts" or (mode == "hybrid" and is_line)
    exact = _plenty_of_exact(db, postings, query, entries) if words_may_do else None
    # Without vectors, hybrid goes on so that a note says so. Checking takes a file, so it comes last.
    if exact and (mode == "fts" or (vectors and vectors.coverage(db))):
        return exact
    embedded = vectors.embed_query(query.text, selection(db, scope)) if vectors and mode != "fts" else None
    if vectors and embedded and mode == "vector":
        try:
            similar = nearest(db, vectors, embedded, scope, {})
        except Unavailable as error:
            notes.append(Note("search.without_vectors", reason=error.note))
    if similar:
        matches, scores = Matches([], set(), set(), []), by_meaning(postings, similar)
    else:
        matches = find_matches(postings, query)
        scores = score_entries(db, postings, query, matches)
        query = replace(
            query, terms=[found.term for found in matches.terms if found.strengths or found.term.pattern]
        )
    if vectors and embedded and mode == "hybrid":
        try:
            similar = nearest(db, vectors, embedded, scope, scores)
            has_words = bool(scores)
            foreign = in_other_script(db, query.text, similar) if has_words else {}
            scores = fuse(postings, matches, scores, similar, foreign)
            if scores and not has_words:
                notes.append(Note("search.only_by_meaning"))
        except Unavailable as error:
            notes.append(Note("search.without_vectors", reason=error.note))

    hits = rank(entries, query, scores, matches.literal, set())
    first = next(hits, None)
    is_relaxed = bool(first and not (matches.complete or first.is_literal or similar))
    if first and matches.partial_words:
        notes.append(Note("search.partial_word", words=matches.partial_words[:5]))
    if is_relaxed:
        notes.append(Note("search.relaxed"))
    elif first and not (first.is_literal or similar) and _has_lost_its_mark(postings, query):
        notes.append(Note("search.punctuation_missing", query=query.text))
    return Search(
        query,
        itertools.chain([first] if first else [], hits),
        first is None,
        is_relaxed,
        matches.is_cut,
        notes + (similar.notes if similar else []),
        similar.spans if similar else {},
    )


def _has_lost_its_mark(postings: Postings, query: Query) -> bool:
    """Whether it is a lone `C++`, `C#` or `--flag` that no entry holds."""
    is_marked = " " not in query.literal and bool(marked_tokens(query.literal))
    return is_marked and not postings.all_keys(query.literal_match, 1)


def _plenty_of_exact(
    db: sqlite3.Connection, postings: Postings, query: Query, entries: Entries
) -> Search | None:
    """Where a pasted line is found several times over, entries with only some of its words are noise."""
    if len(query.terms) < 2 or query.is_plain or query.has_operators or not query.literal_match:
        return None
    if query.text.endswith(("?", "？")):  # A question asked before wants its answers.
        return None
    if not (exact := find_exact(postings, query, _PLENTY, as_typed=True)):
        return None
    taken: set[object] = set()

    def ranked(matches: Matches | None) -> Iterator[Hit]:
        scores = score_entries(db, postings, query, matches) if matches else {}
        return rank(entries, query, scores, matches.literal if matches else set(), taken)

    hits = ranked(exact)
    first = next(hits, None)
    if not (first and first.floor):
        return None

    def all_hits() -> Iterator[Hit]:
        for last in itertools.chain([first], hits):
            yield last
        for hit in ranked(find_exact(postings, query, 1, as_typed=False)):
            hit.score = min(hit.score, last.score)
            yield hit

    return Search(query, all_hits(), is_empty=False, is_cut=exact.is_cut)


def has_complete_match(db: sqlite3.Connection, text: str) -> bool:
    """Whether any entry at all holds every word."""
    query = parse_query(text)
    return bool(query.every_word and narrowed(db, query, Scope()).all_keys(query.every_word, 1))
