"""Runs a search request, and describes its hits."""

import itertools
import sqlite3
from typing import TYPE_CHECKING

from ...index.ids import RowId
from ...models.search import Hit, SearchRequest, SearchResults
from ...text.shorten import shorten
from ...wording import Note
from ..filters import Scope, resolve_scope
from . import ranking
from .engine import Search, has_complete_match, search
from .postings import ASIDE, CALL, MESSAGE
from .snippets import bracketed, snippet_parts

if TYPE_CHECKING:
    from ...vectors.nearest import Vectors

_FOLLOW_UP_LENGTH = 300

_FOLLOW_UP = """
SELECT substr(content, 1, 1200) FROM messages
WHERE id > ?1 AND id <= min(?1 + 4, ?1 | ?2) AND type = 'assistant' AND content != '' ORDER BY id LIMIT 1
"""


def search_history(
    db: sqlite3.Connection, request: SearchRequest, vectors: "Vectors | None"
) -> SearchResults:
    scope = resolve_scope(db, request.filters, type=request.type, tool=request.tool)
    found = search(
        db, request.query, scope, mode=request.mode, vectors=vectors, current_session=request.current_session
    )
    end = request.offset + request.limit
    hits = list(itertools.islice(found.hits, request.offset, end + 1))
    has_more = len(hits) > request.limit
    notes = scope.notes + found.notes + _hidden_by_scope(db, request.query, scope, found)
    if found.is_cut and not has_more:
        notes.append(Note("search.only_newest"))
    results = [_result(db, found, hit, request.marks) for hit in hits[: request.limit]]
    return SearchResults(results, end if has_more else None, notes)


def _hidden_by_scope(db: sqlite3.Connection, text: str, scope: Scope, found: Search) -> list[Note]:
    if scope.names and found.is_empty and not search(db, text, Scope()).is_empty:
        return [Note("search.only_outside_filter", filters=scope.names)]
    if scope.names and found.is_relaxed and has_complete_match(db, text):
        return [Note("search.better_outside_filter", filters=scope.names)]
    return []


def _result(db: sqlite3.Connection, found: Search, hit: ranking.Hit, marks: bool) -> Hit:
    entry, row, session = hit.entry, hit.entry.row, hit.entry.session
    message = row
    if entry.kind != MESSAGE:
        message = db.execute("SELECT * FROM messages WHERE id = ?", (entry.message_id,)).fetchone()
    passage = found.passages.get(entry.message_id) if entry.kind == MESSAGE else None
    parts = snippet_parts(
        found.query, entry.folded, entry.literals(found.query), passage[0] if passage else 0
    )
    is_call = entry.kind == CALL
    failed = is_call and bool(row["failed"])
    follow_up = None
    if failed or (entry.kind == MESSAGE and message["type"] == "user"):
        follow_up = db.execute(_FOLLOW_UP, (entry.message_id, RowId.LAST_PLACE)).fetchone()
    return Hit(
        session_id=session["id"],
        message_index=message["message_index"],
        content=message["content"],
        type=message["type"],
        timestamp=message["timestamp"],
        project_name=session["name"],
        score=-round(hit.score, 4),
        snippet=bracketed(parts),
        title=session["title"],
        source=session["source"],
        tool=row["tool"] if is_call else None,
        tool_index=row["tool_index"] if is_call else None,
        failed=failed,
        matched_in=row["kind"] if entry.kind == ASIDE else None,
        follow_up=(follow_up and shorten(follow_up[0], _FOLLOW_UP_LENGTH)) or None,
        parent_session_id=session["parent_id"],
        withdrawn=bool(message["withdrawn"]),
        snippet_parts=parts if marks else [],
    )
