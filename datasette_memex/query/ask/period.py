"""Evidence for a question that names a time."""

import sqlite3
from datetime import date

from ...index.ids import RowId
from ...models.filters import Filters
from ...models.search import Hit, SearchRequest
from ...text.fold import fold
from ...wording import Note
from ..filters import resolve_scope
from ..periods import parse_moment
from ..search.dates import named_days, names_only_a_time

_FIRST_REQUESTS = f"""
SELECT sessions.id, message_index, timestamp, name, title, source
FROM sessions CROSS JOIN projects ON projects.id = project_id CROSS JOIN messages ON messages.id = (
    SELECT id FROM messages WHERE {RowId.in_session_sql("id", "number")}
    AND type = 'user' AND origin != 'setting' AND timestamp BETWEEN ? AND ? ORDER BY id LIMIT 1
)
WHERE parent_id IS NULL AND {{where}} ORDER BY sessions.updated_at DESC LIMIT ?
"""


def named_period(question: str) -> tuple[str, str] | None:
    """Its first and last moment."""
    days = None if "\n" in question else named_days(fold(question), date.today())
    if not days:
        return None
    return parse_moment(days[0], "since") or "", parse_moment(days[1], "until") or ""


def asks_only_for_sessions(request: SearchRequest) -> bool:
    """As "what did we do today?" does, which has no word to search for."""
    return names_only_a_time(fold(request.query)) and not (request.type or request.tool)


def first_requests(
    db: sqlite3.Connection, period: tuple[str, str], filters: Filters, limit: int
) -> tuple[list[Hit], list[Note]]:
    """One hit for each session of that time, and notes. The caller's own times go before the period."""
    if not (filters.get("since") or filters.get("until")):
        filters = {**filters, "since": period[0], "until": period[1]}
    scope = resolve_scope(db, filters)
    values = [scope.since or "", scope.until or "9999", *scope.values, limit]
    hits = [
        Hit(session_id, index, "", "user", timestamp, project, 0.0, "", title, source)
        for session_id, index, timestamp, project, title, source in db.execute(
            _FIRST_REQUESTS.format(where=scope.where), values
        )
    ]
    return hits, [*scope.notes, *([Note("ask.only_a_time")] if hits else [])]


def outside_the_time(period: tuple[str, str] | None, hits: list[Hit]) -> list[Note]:
    """A note if there are hits and none is from the period."""
    if not (period and hits) or any(period[0] <= hit.timestamp <= period[1] for hit in hits):
        return []
    return [Note("ask.outside_the_time")]
