"""Evidence for a question that names a time."""

import sqlite3
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from .. import arguments as read
from ..budget import Reply
from ..filters import parse_moment, resolve_scope
from ..search.dates import named_days, names_only_a_time
from ..store.schema import LAST_PLACE, PLACE_BITS
from ..text.fold import fold

_FIRST_REQUESTS = f"""
SELECT sessions.id AS sessionId, message_index AS messageIndex, timestamp, name AS projectName, title, source
FROM sessions CROSS JOIN projects ON projects.id = project_id CROSS JOIN messages ON messages.id = (
    SELECT id FROM messages WHERE id BETWEEN number << {PLACE_BITS} AND number << {PLACE_BITS} | {LAST_PLACE}
    AND type = 'user' AND origin != 'setting' AND timestamp BETWEEN ? AND ? ORDER BY id LIMIT 1
)
WHERE parent_id IS NULL AND {{where}} ORDER BY sessions.updated_at DESC LIMIT ?
"""


def sessions_of_the_time(
    db: sqlite3.Connection, question: str, filters: read.Arguments, limit: int
) -> Reply | None:
    """With no word to search for, as in "what did we do today?", each session's first request is a hit."""
    period = _named_period(question)
    if not (period and names_only_a_time(fold(question))) or filters.get("type") or filters.get("tool"):
        return None
    scope = resolve_scope(
        db, filters if filters.get("since") or filters.get("until") else {**filters, **period}
    )
    values = [scope.since or "", scope.until or "9999", *scope.values, limit]
    hits = [
        {**row, "snippetParts": []} for row in db.execute(_FIRST_REQUESTS.format(where=scope.where), values)
    ]
    note = "The question names only a time, so these open the sessions of that time."
    return {"results": hits, "notes": [*scope.notes, *([note] if hits else [])]}


def outside_the_time(question: str, hits: Sequence[Mapping[str, Any]]) -> list[str]:
    """A note if the question names a time that none of the hits is from."""
    period = _named_period(question)
    if not period or any(period["since"] <= hit["timestamp"] <= period["until"] for hit in hits):
        return []
    return ["None of these is from the time that the question names."]


def _named_period(question: str) -> dict[str, str]:
    """As the filters `since` and `until`; empty if it names none."""
    days = None if "\n" in question else named_days(fold(question), date.today())
    dates = dict(zip(("since", "until"), map(str, days or ()), strict=False))
    return {name: parse_moment(dates, name) or "" for name in dates}
