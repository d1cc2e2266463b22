"""The `search_history` reply."""

import itertools
import sqlite3
from typing import TYPE_CHECKING

from ...index.ids import RowId
from ...text.shorten import shorten
from ...wire import arguments as read
from ...wire.budget import Reply, fit, listing, present, with_text
from ..filters import Scope, resolve_scope
from .engine import Search, has_complete_match, search
from .postings import ASIDE, CALL, MESSAGE
from .ranking import Hit
from .snippets import bracketed, snippet_parts

if TYPE_CHECKING:
    from ...vectors.nearest import Vectors

_FOLLOW_UP_LENGTH = 300
_GLIMPSE = 240
_MOST_CONTENT = 1200  # characters under a budget; get_session has the rest

_FOLLOW_UP = """
SELECT substr(content, 1, 1200) FROM messages
WHERE id > ?1 AND id <= min(?1 + 4, ?1 | ?2) AND type = 'assistant' AND content != '' ORDER BY id LIMIT 1
"""


def search_history(
    db: sqlite3.Connection, arguments: read.Arguments, notes: list[str], mode: str, vectors: "Vectors | None"
) -> Reply:
    text = read.required_text(arguments, "query", "Give words to look for.", longest=read.LONGEST_QUERY)
    offset, limit = read.window(arguments, 10)
    max_bytes, marks = read.max_bytes(arguments), read.flag(arguments, "marks")
    scope = resolve_scope(db, arguments)
    current_session = read.text(arguments, "currentSession")
    found = search(db, text, scope, mode=mode, vectors=vectors, current_session=current_session)
    hits = list(itertools.islice(found.hits, offset, offset + limit + 1))
    notes = notes + scope.notes + found.notes + _hidden_by_scope(db, text, scope, found)
    if found.is_cut and len(hits) <= limit:
        notes.append("Only the newest matches of very common words are ranked. Add a word, or set until.")
    results = [_result(db, found, hit, marks) for hit in hits[:limit]]

    def build(count: int, length: int) -> Reply:
        shown = [_cut(result, length) if max_bytes else result for result in results[:count]]
        return listing("results", shown, offset, count < len(hits), notes)

    return fit(build, len(results), max_bytes, least_characters=_GLIMPSE)


def _cut(result: Reply, length: int) -> Reply:
    """Under a budget, a message that is not itself the hit gets only a glimpse."""
    is_elsewhere = "tool" in result or "matchedIn" in result
    cut = with_text(
        result, "content", result["content"], min(length, _GLIMPSE if is_elsewhere else _MOST_CONTENT)
    )
    if "tool" in result:
        cut.pop("nextCharOffset", None)  # With toolIndex it would be taken for a place in the output.
    return cut


def _hidden_by_scope(db: sqlite3.Connection, text: str, scope: Scope, found: Search) -> list[str]:
    names = " and ".join(scope.names)
    if names and found.is_empty and not search(db, text, Scope()).is_empty:
        return [
            f"Nothing passes the filter ({names}), but there are hits outside it. Search again without it."
        ]
    if names and found.is_relaxed and has_complete_match(db, text):
        return [f"There are hits with every word outside the filter ({names})."]
    return []


def _result(db: sqlite3.Connection, found: Search, hit: Hit, marks: bool) -> Reply:
    entry, row, session = hit.entry, hit.entry.row, hit.entry.session
    message = row
    if entry.kind != MESSAGE:
        message = db.execute("SELECT * FROM messages WHERE id = ?", (entry.message_id,)).fetchone()
    passage = found.passages.get(entry.message_id) if entry.kind == MESSAGE else None
    parts = snippet_parts(
        found.query, entry.folded, entry.literals(found.query), passage[0] if passage else 0
    )
    result = {
        "sessionId": session["id"],
        "messageIndex": message["message_index"],
        "content": message["content"],
        "type": message["type"],
        "timestamp": message["timestamp"],
        "projectName": session["name"],
        "score": -round(hit.score, 4),
        "snippet": bracketed(parts),
        "title": session["title"],
        "source": session["source"],
    }
    failed = entry.kind == CALL and bool(row["failed"])
    if entry.kind == CALL:
        result.update(tool=row["tool"], toolIndex=row["tool_index"])
    follow_up = None
    if failed or (entry.kind == MESSAGE and message["type"] == "user"):
        follow_up = db.execute(_FOLLOW_UP, (entry.message_id, RowId.LAST_PLACE)).fetchone()
    return result | present(
        failed=failed,
        matchedIn=row["kind"] if entry.kind == ASIDE else None,
        followUp=follow_up and shorten(follow_up[0], _FOLLOW_UP_LENGTH),
        parentSessionId=session["parent_id"],
        withdrawn=bool(message["withdrawn"]),
        snippetParts=marks and [list(part) for part in parts],
    )
