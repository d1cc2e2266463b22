"""A lesson as it is found, and what the three kinds need alike."""

import sqlite3
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from ...config import machine_name
from ...db.ids import RowId
from ...models.lessons import LessonKind, LessonStatus, Retirement

_SESSIONS = "SELECT number, id, parent_id, project_id, machine, automated, cwd, started_at FROM sessions"


class Session(NamedTuple):
    id: str
    family: str  # A subagent counts as the session that started it.
    project: int
    machine: str | None  # None for this one
    is_persons: bool  # neither a program's nor a subagent's
    cwd: str


class Sighting(NamedTuple):
    timestamp: str
    message_id: int


MessageRange = tuple[int, int]  # the ids of a first and a last message


@dataclass
class Found:
    kind: LessonKind
    key: str  # says what it is about, whatever its wording
    text: str
    sightings: list[Sighting]  # oldest first, one for each session
    worth: float  # the more, the sooner it is told
    project: int | None = None  # None for a lesson of the machine, or of everywhere
    machine: str | None = None
    status: LessonStatus = "active"
    retired_because: Retirement | None = None
    retired_at: str = ""
    other_keys: list[str] = field(default_factory=list)  # by which a stored choice also finds it
    cues: list[str] = field(default_factory=list)  # what a prompt or a failure has if it touches the lesson
    gist: list[str] = field(default_factory=list)  # what an instruction file has if it holds the lesson
    # For each part of the text, where it stands in just these words, oldest first. Any may get muted.
    wording: list[list[MessageRange]] = field(default_factory=list)
    watched: str = ""  # a word in any call that could show a pitfall to be over

    def retire(self, because: Retirement, at: str = "") -> None:
        self.status, self.retired_because, self.retired_at = "retired", because, at


class History:
    """The sessions, and how much has happened since some time."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._sessions: dict[int, Session] = {}
        self._starts: dict[int | None, list[str]] = {}
        here = machine_name()
        for number, id_, parent, project, machine, automated, cwd, started_at in db.execute(_SESSIONS):
            machine = None if machine == here else machine
            is_persons = not (parent or automated)
            self._sessions[number] = Session(id_, parent or id_, project, machine, is_persons, cwd)
            if not parent:
                self._starts.setdefault(project, []).append(started_at)
                self._starts.setdefault(None, []).append(started_at)
        for starts in self._starts.values():
            starts.sort()

    def session_of(self, row_id: int) -> Session:
        return self._sessions[RowId.session(row_id)]

    def one_for_each_session(self, sightings: Iterable[Sighting]) -> list[Sighting]:
        """The last of each, oldest first."""
        return sorted({self.session_of(each.message_id).family: each for each in sorted(sightings)}.values())

    def sessions_since(self, project: int | None, timestamp: str) -> int:
        starts = self._starts.get(project, [])
        return len(starts) - bisect_right(starts, timestamp)

    def has_moved_on(self, project: int | None, timestamp: str, *, days: int, sessions: int) -> bool:
        """Counts to the project's last session, not to today: a project that rests forgets nothing."""
        count = self.sessions_since(project, timestamp)
        passed = days_between(timestamp, self._starts[project][-1]) if count else 0
        return (passed >= days and count >= sessions) or (passed >= 3 * days and count >= 3)

    def freshness(self, project: int | None, timestamp: str) -> float:
        """From 1 down to 0."""
        return 1 / (1 + self.sessions_since(project, timestamp) / 50)


def days_between(earlier: str, later: str) -> float:
    try:
        return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds() / 86400
    except (ValueError, TypeError):
        return 0
