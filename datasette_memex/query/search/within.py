"""Search inside one session."""

import sqlite3
from dataclasses import dataclass, replace

from ...db.ids import RowId
from ...text.spans import Span
from ...wording import Note
from ..filters import Scope
from .engine import corrected_candidates, narrowed, read_query
from .entries import Entries
from .postings import ASIDE, CALL, KIND_BITS, KIND_MASK, MESSAGE
from .query import Query
from .ranking import has_required_text
from .snippets import match_spans

Place = tuple[int, int | None]  # a message's index, and a call's if the match is in that


@dataclass(frozen=True)
class SessionMatches:
    places: list[Place]  # in order
    notes: list[Note]
    query: Query  # with the terms that matched

    def spans(self, text: str) -> list[Span]:
        """What to mark in a text of the session."""
        return match_spans(self.query, text)


def matches_in_session(db: sqlite3.Connection, session_number: int, text: str) -> SessionMatches:
    """The messages and calls that hold every word; failing that, those with the most."""
    scope = Scope()
    scope.require("session", "sessions.number = ?", session_number)
    query, notes = read_query(db, text), []
    postings, entries = narrowed(db, query, scope), Entries(db)
    keys = set(postings.all_keys(query.every_word, -1)) if query.every_word else set()
    if not keys:
        query, candidates, corrected = corrected_candidates(postings, query)
        keys = candidates.fullest()
        used = [each.term for each in candidates.terms if each.strengths or each.term.pattern]
        query = replace(query, terms=used)
        notes = [Note("search.corrected", typed=typed, meant=meant) for typed, meant in corrected.items()]
        if keys and not candidates.complete:
            notes.append(Note("search.most_words_marked"))
    places: set[Place] = set()
    for key in keys:
        if key & KIND_MASK == MESSAGE and not query.required:
            places.add((RowId.place(key >> KIND_BITS), None))
            continue
        entry = entries.load(key)
        if entry is None or (entry.kind == ASIDE and entry.row["kind"] == "label"):
            continue
        if has_required_text(query, entry):
            places.add(
                (RowId.place(entry.message_id), entry.row["tool_index"] if entry.kind == CALL else None)
            )
    in_order = sorted(places, key=lambda place: (place[0], -1 if place[1] is None else place[1]))
    return SessionMatches(in_order, notes, query)


def matching_messages(db: sqlite3.Connection, text: str, session_number: int, notes: list[Note]) -> list[int]:
    found = matches_in_session(db, session_number, text)
    notes += found.notes
    return sorted({index for index, _ in found.places})


def matching_calls(db: sqlite3.Connection, text: str, session_number: int) -> set[Place]:
    return set(matches_in_session(db, session_number, text).places)
