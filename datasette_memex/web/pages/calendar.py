"""The activity map: a year of days, in weeks."""

import bisect
import sqlite3
from dataclasses import dataclass
from datetime import date, timedelta

from ...query.statistics import last_active, sessions_per_day
from ...render.language import local

_WEEKS = 53


@dataclass(frozen=True)
class Day:
    date: date
    sessions: int
    level: int  # 0 for none, to 4 for the busiest


@dataclass(frozen=True)
class Calendar:
    weeks: list[list[Day]]
    sessions: int
    active_days: int


def calendar(db: sqlite3.Connection, project_id: int | None = None) -> Calendar:
    """The year up to today or, if that would be blank, up to the last session."""
    end = date.today()
    latest = last_active(db, project_id)
    if latest and local(latest).date() < _first_day(end):
        end = max(local(latest).date(), date(1972, 1, 1))  # Windows has no local times before 1970.
    start = _first_day(end)
    counts, total = sessions_per_day(db, start, project_id)
    dates = [start + timedelta(days=place) for place in range((end - start).days + 1)]
    active = [counts[str(day)] for day in dates if str(day) in counts]
    ranked = sorted(set(active))
    days = []
    for day in dates:
        count = counts[str(day)]
        days.append(Day(day, count, count and 1 + 4 * bisect.bisect_left(ranked, count) // len(ranked)))
    return Calendar([days[at : at + 7] for at in range(0, len(days), 7)], total, len(active))


def _first_day(end: date) -> date:
    return end - timedelta(days=end.weekday(), weeks=_WEEKS - 1)
