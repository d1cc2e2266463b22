"""Stepping through a session's matches: those of the JSON route's `search`, told apart by tool call."""

import sqlite3
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...index.ids import RowId
from ...query.filters import Scope
from ...query.search.engine import narrowed, read_query
from ...query.search.postings import ASIDE, CALL, KIND_BITS, KIND_MASK, MESSAGE
from ...query.search.within import matching_messages
from .window import Focus

_PLACES = {
    CALL: "SELECT message_id, tool_index FROM tool_calls WHERE id = ?",
    MESSAGE: "SELECT ?, NULL",
    ASIDE: "SELECT message_id, NULL FROM asides WHERE id = ? AND kind != 'label'",
}


class Spot(NamedTuple):
    at: int
    tool_index: int | None

    @property
    def order(self) -> tuple[int, int]:
        return self.at, -1 if self.tool_index is None else self.tool_index


@dataclass(frozen=True)
class Matches:
    total: int = 0
    place: int = 0  # of the one in focus, from 1; 0 if the focus is on none
    previous: Spot | None = None
    next: Spot | None = None
    notes: list[str] = field(default_factory=list)


def find_matches(
    db: sqlite3.Connection, session_number: int, text: str, focus: Focus, offset: int
) -> tuple[Matches, Focus]:
    """Without a focus, it goes to the first match at or after `offset`. Stepping wraps round."""
    notes: list[str] = []
    spots = _spots(db, session_number, text, notes)
    if not spots:
        return Matches(), focus
    if focus.index is None and (first := next((spot for spot in spots if spot.at >= offset), None)):
        focus = replace(focus, index=first.at, tool_index=first.tool_index)
    here = Spot(offset if focus.index is None else focus.index, focus.tool_index)
    before = sum(spot.order < here.order for spot in spots)
    is_match = here in spots
    following = spots[(before + is_match) % len(spots)]
    return Matches(len(spots), is_match * (before + 1), spots[before - 1], following, notes), focus


def _spots(db: sqlite3.Connection, session_number: int, text: str, notes: list[str]) -> list[Spot]:
    indexes = set(matching_messages(db, text, session_number, notes))
    scope, query = Scope(), read_query(db, text)
    scope.require("session", "sessions.number = ?", session_number)
    terms = [term.match for term in query.terms if term.essential]
    spots: set[Spot] = set()
    # Where no part of a message holds every word, any word shows which part matched.
    for joiner in (" AND ", " OR ") if terms else ():
        unplaced = indexes - {spot.at for spot in spots}
        for key in narrowed(db, query, scope).all_keys(joiner.join(terms), -1) if unplaced else ():
            row = db.execute(_PLACES[key & KIND_MASK], (key >> KIND_BITS,)).fetchone()
            if row and RowId.place(row[0]) in unplaced:
                spots.add(Spot(RowId.place(row[0]), row[1]))
    spots |= {Spot(index, None) for index in indexes - {spot.at for spot in spots}}
    return sorted(spots, key=lambda spot: spot.order)
