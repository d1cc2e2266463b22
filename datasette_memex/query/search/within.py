"""Search inside one session."""

import re
import sqlite3

from ...index.ids import RowId
from ...wording import Note
from ..filters import Scope
from .engine import narrowed, read_query
from .entries import Entries
from .matching import find_matches
from .postings import ASIDE, KIND_BITS, KIND_MASK, MESSAGE
from .query import parse_query

_MATCHING_CALLS = """
SELECT message_id, tool_index FROM tool_calls_fts CROSS JOIN tool_calls ON id = tool_calls_fts.rowid
WHERE tool_calls_fts MATCH ? AND tool_calls_fts.rowid BETWEEN ? AND ?
"""


def matching_calls(db: sqlite3.Connection, text: str, session_number: int) -> set[tuple[int, int]]:
    """The (message index, tool index) of each call that holds every word."""
    every_word = parse_query(text).every_word
    rows = db.execute(_MATCHING_CALLS, (every_word, *RowId.range(session_number))) if every_word else ()
    return {(RowId.place(message_id), tool_index) for message_id, tool_index in rows}


def matching_messages(db: sqlite3.Connection, text: str, session_number: int, notes: list[Note]) -> list[int]:
    """The indexes of the messages that hold every word, themselves or in a call; failing that, the most."""
    scope = Scope()
    scope.require("session", "sessions.number = ?", session_number)
    query = read_query(db, text)
    postings, entries = narrowed(db, query, scope), Entries(db)
    keys = postings.all_keys(query.every_word, -1) if query.every_word else []
    if not keys:
        matches = find_matches(postings, query)
        keys = list(matches.complete)
        if not keys:
            counts: dict[int, int] = {}
            for key in (key for found in matches.terms for key in found.strengths):
                counts[key] = counts.get(key, 0) + 1
            most = max(counts.values(), default=0)
            keys = [key for key, count in counts.items() if count == most]
            notes += [Note("search.most_words_marked")] if keys else []
    patterns = [re.compile(term.pattern) for term in query.required]
    indexes = set()
    for key in keys:
        if key & KIND_MASK == MESSAGE and not patterns:
            indexes.add(RowId.place(key >> KIND_BITS))
        elif (entry := entries.load(key)) and all(pattern.search(entry.folded.text) for pattern in patterns):
            is_label = entry.kind == ASIDE and entry.row["kind"] == "label"
            indexes |= set() if is_label else {RowId.place(entry.message_id)}
    return sorted(indexes)
