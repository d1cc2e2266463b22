"""The reads that only the pages and the export need, as `Memex.views`. They may change in any release."""

import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from datetime import date
from typing import Literal, NamedTuple

from ..db.database import read_meta
from ..db.ids import RowId
from ..errors import NotFound
from ..models.filters import Filters
from ..models.search import Hit
from ..models.sessions import Message, Project, Session, ToolCall
from ..models.work import Fix, SessionActivity
from ..wording import Note
from . import outline, statistics
from .filters import resolve_scope
from .listings import listed_session_count
from .lookup import find_session
from .project_lookup import find_projects
from .search import SessionMatches, matches_in_session
from .sessions import in_full, read_messages, read_project, read_session
from .work.activity import session_activity
from .work.fixes import fixes_of

RowTable = Literal["messages", "tool_calls", "asides"]
Prompter = Literal["person", "program", "parent"]

_PLACE_OF_ROW = {
    "messages": "SELECT id, NULL FROM messages WHERE id = ?",
    "tool_calls": "SELECT message_id, tool_index FROM tool_calls WHERE id = ?",
    "asides": "SELECT message_id, NULL FROM asides WHERE id = ?",
}
_PROMPTER = """
SELECT id, CASE WHEN parent_id IS NOT NULL THEN 'parent' WHEN automated THEN 'program' ELSE 'person' END
FROM sessions WHERE id = ?
"""
_CALL_OF_MESSAGE = "SELECT id FROM tool_calls WHERE id BETWEEN ? AND ? AND message_id = ? AND tool_index = ?"
_LAST_MESSAGE_UNTIL = "SELECT max(timestamp) FROM messages WHERE id BETWEEN ? AND ? AND timestamp <= ?"


class Place(NamedTuple):
    session_id: str
    message_index: int
    tool_index: int | None


class Views:
    def __init__(self, reading: Callable[[], AbstractContextManager[sqlite3.Connection]]) -> None:
        self._reading = reading

    # One session

    def session(self, id_or_prefix: str) -> Session:
        with self._reading() as db:
            return read_session(db, id_or_prefix)

    def messages(self, session: Session, offset: int, limit: int) -> list[Message]:
        with self._reading() as db:
            return read_messages(db, session, offset, limit)

    def in_full(self, session: Session, message: Message, call: ToolCall) -> ToolCall:
        with self._reading() as db:
            return in_full(db, session, message, call)

    def whole_messages(self, session_id: str, offset: int, limit: int) -> list[Message]:
        """With every call's input and output."""
        with self._reading() as db:
            session = read_session(db, session_id)
            messages = read_messages(db, session, offset, limit)
            for message in messages:
                message.calls = [in_full(db, session, message, call) for call in message.calls]
            return messages

    def matches(self, session: Session, text: str) -> SessionMatches:
        with self._reading() as db:
            return matches_in_session(db, session.number, text)

    def overview(self, session: Session, around: int, *, whole: bool = False) -> outline.Overview:
        with self._reading() as db:
            return outline.overview(db, session, around, whole=whole)

    def activity_of(self, session: Session, filters: Filters) -> SessionActivity:
        with self._reading() as db:
            return session_activity(db, session.number, resolve_scope(db, filters))

    def subagents(self, session: Session) -> list[outline.Relative]:
        with self._reading() as db:
            return outline.subagents(db, session)

    def build(self) -> str:
        """Changes when the index is rebuilt, sessions are forgotten, or rows lose a secret."""
        with self._reading() as db:
            return str(read_meta(db, "build"))

    def titles(self, session_ids: Iterable[str]) -> dict[str, str]:
        """Of those that are in the index."""
        sql = "SELECT id, title FROM sessions WHERE id = ?"
        with self._reading() as db:
            return {id_: title for wanted in set(session_ids) for id_, title in db.execute(sql, (wanted,))}

    def folders(self, session_ids: Iterable[str]) -> dict[str, str]:
        """Where each session ran."""
        sql = "SELECT id, cwd FROM sessions WHERE id = ?"
        with self._reading() as db:
            return {id_: cwd for wanted in set(session_ids) for id_, cwd in db.execute(sql, (wanted,))}

    def prompters(self, session_ids: Iterable[str]) -> dict[str, Prompter]:
        """Who writes the prompts of each session."""
        with self._reading() as db:
            return {id_: who for wanted in set(session_ids) for id_, who in db.execute(_PROMPTER, (wanted,))}

    def fix_of(self, hit: Hit, query: str) -> Fix | None:
        """The fix that `hit.fix` puts into English, in parts that a page can word and link."""
        with self._reading() as db:
            number = find_session(db, hit.session_id)["number"]
            message_id = RowId.of(number, hit.message_index)
            if hit.tool_index is None:
                return fixes_of(db, messages=[message_id], about=query)[1].get(message_id)
            rows = db.execute(_CALL_OF_MESSAGE, (*RowId.range(number), message_id, hit.tool_index))
            of_calls, _ = fixes_of(db, calls=[row["id"] for row in rows], about=query)
            return next(iter(of_calls.values()), None)

    def place_of_row(self, table: RowTable, row_id: int) -> Place:
        with self._reading() as db:
            row = db.execute(_PLACE_OF_ROW[table], (row_id,)).fetchone()
            owner = db.execute(
                "SELECT id FROM sessions WHERE number = ?", (RowId.session(row_id),)
            ).fetchone()
        if not (row and owner):
            raise NotFound("web.unknown_row")
        return Place(owner["id"], RowId.place(row[0]), row[1])

    # Many sessions

    def project(self, project_id: int) -> Project:
        with self._reading() as db:
            project = read_project(db, project_id)
        if project is None:
            raise NotFound("web.unknown_project")
        return project

    def project_filter(self, project: Project) -> Filters:
        """The filter that picks this project and no other."""
        with self._reading() as db:
            return _of(db, project)

    def session_counts(self, projects: Iterable[Project]) -> dict[int, int]:
        """By id: how many sessions each project's page lists."""
        with self._reading() as db:
            return {project.id: listed_session_count(db, project.id) for project in projects}

    def last_active(self, sessions: Sequence[Session], filters: Filters) -> list[str]:
        """The time of each session's last message within the filters' period."""
        with self._reading() as db:
            until = resolve_scope(db, {"until": filters.get("until")}).until
            times = [session.updated_at for session in sessions]
            for place, session in enumerate(sessions):
                if until and session.updated_at > until:
                    (last,) = db.execute(
                        _LAST_MESSAGE_UNTIL, (*RowId.range(session.number), until)
                    ).fetchone()
                    times[place] = last or session.started_at
            return times

    def sessions_per_day(self, weeks: int, project: Project | None) -> statistics.BusyDays:
        with self._reading() as db:
            return statistics.sessions_per_day(db, date.today(), weeks, _of(db, project))

    def most_edited_files(self, project: Project | None, limit: int) -> list[statistics.EditedFile]:
        with self._reading() as db:
            return statistics.most_edited_files(db, _of(db, project), limit)

    def filter_choices(self) -> statistics.Choices:
        with self._reading() as db:
            return statistics.filter_choices(db)

    def session_numbers(self, filters: Filters) -> list[int] | None:
        """Of the sessions that pass the filters; None means all."""
        with self._reading() as db:
            return resolve_scope(db, filters).session_numbers(db)

    def notes_on(self, filters: Filters) -> list[Note]:
        """What a reply would say of these filters, such as that no project has the `cwd`."""
        with self._reading() as db:
            return resolve_scope(db, filters).notes


def _of(db: sqlite3.Connection, project: Project | None) -> Filters:
    """Its path, which people can read, unless another repository has had that path too."""
    if project is None:
        return {}
    with suppress(NotFound):
        if project.path and find_projects(db, project.path) == [project.id]:
            return {"project": project.path}
    return {"project": str(project.id)}
