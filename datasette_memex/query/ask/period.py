"""Evidence for a question that names a time."""

import sqlite3
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from ...index.ids import RowId
from ...text.fold import fold
from ...wire import arguments as read
from ...wire.budget import Reply
from ..filters import parse_moment, resolve_scope
from ..search.dates import named_days, names_only_a_time

_FIRST_REQUESTS = f"""
SELECT sessions.id AS sessionId, message_index AS messageIndex, timestamp, name AS projectName, title, source
FROM sessions CROSS JOIN projects ON projects.id = project_id CROSS JOIN messages ON messages.id = (
    SELECT id FROM messages WHERE {RowId.in_session_sql("id", "number")}
    AND type = 'user' AND origin != 'setting' AND timestamp BETWEEN ? AND ? ORDER BY id LIMIT 1
)
WHERE parent_id IS NULL AND {{where}} ORDER BY sessions.updated_at DESC LIMIT ?
"""


def named_period(question: str) -> dict[str, str]:
    """As the filters `since` and `until`; empty if it names none."""
    if "\n" in question or not (days := named_days(fold(question), date.today())):
        return {}
    dates = {"since": str(days[0]), "until": str(days[1])}
    return {name: parse_moment(dates, name) or "" for name in dates}


def asks_only_for_sessions(question: str, filters: read.Arguments) -> bool:
    """As "what did we do today?" does, which has no word to search for."""
    return names_only_a_time(fold(question)) and not (filters.get("type") or filters.get("tool"))


def first_requests(
    db: sqlite3.Connection, period: dict[str, str], filters: read.Arguments, limit: int
) -> tuple[list[Reply], list[str]]:
    """One hit for each session of that time, and notes. The caller's own times go before the period."""
    has_own_times = filters.get("since") or filters.get("until")
    scope = resolve_scope(db, filters if has_own_times else {**filters, **period})
    values = [scope.since or "", scope.until or "9999", *scope.values, limit]
    rows = db.execute(_FIRST_REQUESTS.format(where=scope.where), values)
    hits = [{**row, "snippetParts": []} for row in rows]
    note = "The question names only a time, so these open the sessions of that time."
    return hits, [*scope.notes, *([note] if hits else [])]


def outside_the_time(period: dict[str, str], hits: Sequence[Mapping[str, Any]]) -> list[str]:
    """A note if there are hits and none is from the period."""
    if not (period and hits) or any(period["since"] <= hit["timestamp"] <= period["until"] for hit in hits):
        return []
    return ["None of these is from the time that the question names."]
