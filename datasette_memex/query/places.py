"""Where a session matches a search, told apart by tool call."""

import sqlite3
from dataclasses import dataclass

from ..wording import Note
from .search.query import Query, parse_query
from .search.snippets import match_spans
from .search.within import matching_calls, matching_messages


@dataclass(frozen=True)
class SessionMatches:
    places: list[tuple[int, int | None]]  # message index and tool index, in order
    notes: list[Note]
    query: Query

    def spans(self, text: str) -> list[tuple[int, int]]:
        return match_spans(self.query, text)


def matches_in_session(db: sqlite3.Connection, session_number: int, text: str) -> SessionMatches:
    notes: list[Note] = []
    calls = sorted(matching_calls(db, text, session_number))
    places: list[tuple[int, int | None]] = []
    for index in matching_messages(db, text, session_number, notes):
        places += [call for call in calls if call[0] == index] or [(index, None)]
    return SessionMatches(places, notes, parse_query(text))
