"""Finds the sessions that "where did we leave off?" asks about. Their words would never match it."""

import json
import sqlite3

from msgspec.structs import replace

from ...languages.language import phrase_pattern
from ...languages.vocabulary import vocabulary_of
from ...models.search import SearchRequest
from ...text.fold import fold
from ...text.periods import Period
from ...text.tokens import is_unspaced, words
from ..filters import Scope
from ..search import find_page, scope_of

_LONGEST_QUESTION = 200  # characters; a longer one asks more than that
_SESSIONS_ON_A_SUBJECT = 3
_NEWEST = """
SELECT sessions.id FROM sessions WHERE parent_id IS NULL AND NOT is_copy AND {where}
ORDER BY automated, updated_at DESC LIMIT 1
"""


def where_work_stopped(db: sqlite3.Connection, request: SearchRequest, period: Period | None) -> Scope | None:
    """The scope whose latest turns answer the question, or None if it asks something else."""
    text = fold(request.query)
    if len(text) > _LONGEST_QUESTION or not phrase_pattern("left_off").search(text):
        return None
    scope = scope_of(db, request, period)
    if request.current_session:  # The question is about what came before it.
        scope.require("currentSession", "sessions.id != ?", request.current_session)
    vocabulary = vocabulary_of(text)
    rest = words(phrase_pattern("left_off").sub(" ", text))
    parts = [part for word in rest for part in (vocabulary.stretches(word) if is_unspaced(word) else [word])]
    subject = [part for part in parts if vocabulary.weight(part) == 1]
    if subject and not period:
        hits = find_page(db, replace(request, query=" ".join(subject)), None).hits
        about = dict.fromkeys(hit.entry.family for hit in hits)
        # What looks like a subject may only name the place, as in "in this worktree".
        ids = [*list(about)[:_SESSIONS_ON_A_SUBJECT], *_newest(db, scope)]
        scope.require("sessionId", "sessions.id IN (SELECT value FROM json_each(?))", json.dumps(ids))
    return scope


def _newest(db: sqlite3.Connection, scope: Scope) -> list[str]:
    rows = db.execute(_NEWEST.format(where=scope.where), scope.values)
    return [session_id for (session_id,) in rows]
