"""One search, from the text typed to hits in order: candidates, features, one score."""

import itertools
import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ...errors import Unavailable
from ...models.search import SearchRequest
from ...text.tokens import marked_tokens
from ...wording import Note
from ..filters import Scope
from . import absence, spelling
from .candidates import MOST_ENTRIES, Candidates, find_candidates, find_inside_words, find_pasted_line
from .entries import Entries
from .features import Features, find_features
from .postings import CALL, MESSAGE, Postings
from .query import Query, parse_query
from .ranking import Ranked, newest_first, rank
from .terms import Term
from .weights import HIT

if TYPE_CHECKING:
    from ...vectors.nearest import Vectors

_LOOKS_FOR_PASTED_TEXT = 20
_SHOUTED_NOT = re.compile(r"\b[A-Z]+ NOT [A-Z]+\b")
_WORDS_OF_A_LINE = 4
_SESSIONS_OF_TIME = "SELECT number FROM sessions WHERE updated_at >= ? AND started_at < ?"


@dataclass
class Found:
    query: Query  # with the terms that were really used, for marking
    hits: Iterator[Ranked]
    terms: list[tuple[Term, float]] = field(default_factory=list)  # with their shares of the query's weight
    coverage: float = 1.0  # the share of the terms that the best entries hold
    unmatched: list[str] = field(default_factory=list)
    lacks_key_word: bool = False
    corrected: dict[str, str] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    last_notes: list[Note] = field(default_factory=list)  # for the last page
    closest: dict[int, tuple[int, int]] = field(
        default_factory=dict
    )  # by message id: the span nearest in meaning

    @property
    def is_look_up(self) -> bool:
        """Whether the query is a name, or a pasted line that was found."""
        return bool(self.query.text and (self.query.is_name or (self.first and self.first.bonus)))

    def __post_init__(self) -> None:
        self.first = next(self.hits, None)
        self.hits = itertools.chain([self.first] if self.first else [], self.hits)


class Search:
    def __init__(
        self,
        db: sqlite3.Connection,
        request: SearchRequest,
        scope: Scope,
        vectors: "Vectors | None" = None,
        preferred_time: tuple[str, str] | None = None,
    ) -> None:
        self._preferred_time = preferred_time
        self._db, self._request, self._scope = db, request, scope
        self._vectors = None if request.mode == "fts" else vectors

    def find(self, text: str) -> Found:
        query = read_query(self._db, text)
        found = self._find(query)
        # Quotes and stars also turn up in pasted commands and errors. A phrase alone is never relaxed.
        if not found.first and 0 < len(query.required) < len(query.terms):
            found = self._find(replace(query, terms=[replace(term, pattern="") for term in query.terms]))
            if found.first:
                found.notes = [Note("search.phrase_missing")]
        if not found.first and query.excluded and self._find(replace(query, excluded=[])).first:
            found.notes.append(Note("search.all_excluded"))
        return found

    def list_all(self) -> Found:
        """With no query: the messages that pass the filters, or the calls if a filter is about calls."""
        query = Query("")
        postings = self._postings(query)
        is_about_calls = postings.kinds == [CALL] or self._request.failed is not None
        kind = CALL if is_about_calls and CALL in postings.kinds else MESSAGE
        keys, since = postings.newest(kind, "", MOST_ENTRIES) if postings.kinds else ([], "")
        found = Found(query, newest_first(postings, self._entries(), query, keys, since))
        found.last_notes = [Note("search.older_left_out", name="until", until=since)] if since else []
        return found

    def _postings(self, query: Query) -> Postings:
        return narrowed(self._db, query, self._scope, failed=self._request.failed)

    def _entries(self) -> Entries:
        # A copy belongs to the time of its original, but also to the session and project that hold it.
        picks_sessions = not {"since", "until", "type", "tool", "failed"}.issuperset(self._scope.names)
        return Entries(self._db, self._request.current_session, copies_stand_in=picks_sessions)

    def _find(self, query: Query) -> Found:
        postings = self._postings(query)
        line = find_pasted_line(postings, query) if self._can_skip_vectors(query) else None
        if line and (self._vectors is None or self._vectors.coverage(self._db)):
            features = find_features(query, line, postings)
            features.terms = [(term, 1 / len(query.terms)) for term in query.terms]
            return self._in_order(postings, query, line, features)
        if self._vectors:
            return self._with_meaning(postings, query, self._vectors)
        return self._by_words(postings, *corrected_candidates(postings, query))

    def _can_skip_vectors(self, query: Query) -> bool:
        """Meaning adds nothing to a line that is found as pasted; a short term may have translations."""
        is_line = len(query.text.split()) >= _WORDS_OF_A_LINE
        return self._vectors is None or (self._request.mode == "hybrid" and is_line)

    def _by_words(
        self,
        postings: Postings,
        query: Query,
        candidates: Candidates,
        corrected: dict[str, str],
        features: Features | None = None,
    ) -> Found:
        features = features or find_features(query, candidates, postings)
        used = [each.term for each in candidates.terms if each.strengths or each.term.pattern]
        searched = replace(query, terms=used, is_unfinished=candidates.is_unfinished)
        found = self._in_order(postings, searched, candidates, features)
        found.corrected = corrected
        found.unmatched = absence.unmatched_words(query, candidates.absent)
        if found.unmatched:
            sample = found.first.entry.folded.original if found.first else ""
            found.lacks_key_word = absence.lacks_key_word(postings, query, found.unmatched, sample)
        if not candidates.complete and not (found.first and found.first.is_literal):
            found.coverage = candidates.best_coverage(features.sums())
        if found.first and candidates.partial_words and not query.is_question:
            found.notes.append(Note("search.partial_word", words=candidates.partial_words[:5]))
        elif (
            found.first and not found.first.is_literal and _matches_only_without_punctuation(postings, query)
        ):
            found.notes.append(Note("search.punctuation_missing", query=query.text))
        elif found.first and query.are_keywords and not found.unmatched and candidates.are_scattered():
            found.notes.append(Note("search.relaxed"))
        return found

    def _in_order(
        self, postings: Postings, query: Query, candidates: Candidates, features: Features
    ) -> Found:
        since = candidates.calls_since
        if self._request.sort == "newest":
            since = max(since, candidates.messages_since)
            keys = candidates.fullest() or features.sums().keys()
            found = Found(query, newest_first(postings, self._entries(), query, keys, since), features.terms)
            found.last_notes = [Note("search.older_left_out", name="until", until=since)] if since else []
            if found.first and (names := candidates.names_missing_from(set(keys))):
                found.notes.append(Note("search.only_parts", words=names))
            return found
        if self._preferred_time:
            numbers = (number for (number,) in self._db.execute(_SESSIONS_OF_TIME, self._preferred_time))
            features.of_sessions["named_time"] = dict.fromkeys(numbers, HIT.named_time)
        found = Found(
            query, rank(postings, self._entries(), query, features, candidates.literal), features.terms
        )
        found.notes = [Note("search.only_newest_calls", name="until", since=since)] if since else []
        found.last_notes = [Note("search.only_best_messages")] if candidates.messages_since else []
        return found

    def _with_meaning(self, postings: Postings, query: Query, vectors: "Vectors") -> Found:
        from . import meaning

        embedded = vectors.embed_query(query.text, meaning.selection(postings))
        try:
            if self._request.mode == "vector":
                similar = meaning.nearest(postings, vectors, embedded, Features())
                found = self._in_order(postings, query, Candidates(), meaning.by_meaning(postings, similar))
            else:
                query, candidates, corrected = corrected_candidates(postings, query)
                features = find_features(query, candidates, postings)
                similar = meaning.nearest(postings, vectors, embedded, features)
                meaning.add_meaning(postings, query.text, candidates, features, similar)
                found = self._by_words(postings, query, candidates, corrected, features)
                found.lacks_key_word = False  # The history may say it in other words.
                if found.first and not features.terms:
                    found.notes.append(Note("search.only_by_meaning"))
        except Unavailable as error:
            found = self._by_words(postings, *corrected_candidates(postings, query))
            found.notes.insert(0, Note("search.without_vectors", mode="fts", reason=error.note))
            return found
        found.notes += similar.notes
        found.closest = similar.spans
        return found


def read_query(db: sqlite3.Connection, text: str) -> Query:
    """`NOT` is text if the history holds the query just as it was typed, or the capitals around `NOT`."""
    query = parse_query(text)
    if query.excluded and any(is_held(db, part) for part in [text, *_SHOUTED_NOT.findall(text)[:3]]):
        return parse_query(text, operators=False)
    return query


def is_held(db: sqlite3.Connection, text: str, *, only_calls: bool = False) -> bool:
    """Whether some entry has exactly this text."""
    entries, typed = Entries(db), " ".join(text.split())
    postings = Postings(db, Scope(type="tool" if only_calls else None))
    for key in postings.all_keys(parse_query(text).literal_match or '""', _LOOKS_FOR_PASTED_TEXT):
        entry = entries.load(key)
        if entry and not entry.is_in_recall_turn and typed in " ".join(entry.folded.original.split()):
            return True
    return False


def narrowed(db: sqlite3.Connection, query: Query, scope: Scope, *, failed: bool | None = None) -> Postings:
    required = " AND ".join(term.match for term in query.required) if len(query.terms) > 1 else ""
    excluded = " OR ".join(term.match for term in query.excluded)
    return Postings(db, scope, failed=failed, required=required, excluded=excluded)


def corrected_candidates(postings: Postings, query: Query) -> tuple[Query, Candidates, dict[str, str]]:
    """The query with its slips corrected, its candidates, and the corrections."""
    candidates = find_candidates(postings, query)
    corrected = spelling.corrections(postings, query, candidates.absent)
    if corrected:
        text = query.text
        for typed, meant in corrected.items():
            text = text.replace(typed, meant)
        query = parse_query(text, operators=query.has_operators)
        candidates = find_candidates(postings, query)
    elif candidates.absent and len(query.terms) == 1:
        candidates = find_inside_words(postings, query) or candidates
    return query, candidates, corrected


def _matches_only_without_punctuation(postings: Postings, query: Query) -> bool:
    """Whether the query is a lone `C++`, `C#` or `--flag` that no entry holds."""
    is_marked = " " not in query.literal and bool(marked_tokens(query.literal))
    return is_marked and not postings.all_keys(query.literal_match, 1)
