"""Searching the history and reading its sessions."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Unpack

from ..db.readers import TIME_LIMIT_SECONDS
from ..errors import NotFound
from ..models.filters import Filters
from ..models.search import EntryType, Evidence, Mode, SearchRequest, SearchResults, Sort
from ..models.sessions import Export, ProjectList, SessionList, SessionWindow
from ..models.status import Status
from ..query import arguments as argument
from ..query.arguments import checked
from ..query.folder import OpenFolder
from ..query.lookup import short_ids, titles_by_prefix
from ..query.status import index_notes, index_status

if TYPE_CHECKING:
    from ..query.views import Views
    from ..render.language import Language
    from ..vectors.nearest import Vectors
    from ..wording import LanguageCode

_MODEL_SECONDS = 30  # The first search by meaning loads a model.


class Reading(OpenFolder):
    @checked(*argument.OF_SEARCH, *argument.OF_SEARCH_ROUTE)
    def search(
        self,
        query: str = "",
        *,
        mode: Mode | None = None,
        type: EntryType | None = None,
        tool: str | Sequence[str] | None = None,
        failed: bool | None = None,
        session_id: str = "",
        sort: Sort = "relevance",
        limit: int = 10,
        offset: int = 0,
        current_session: str = "",
        marks: bool = False,
        explain: bool = False,
        max_bytes: int | None = None,
        **filters: Unpack[Filters],
    ) -> SearchResults:
        """The best hits first; without a query, what passes the filters.

        Messages are whole unless `max_bytes` limits the result's size as JSON.
        """
        from ..query.search import search_history

        request = SearchRequest(
            query=query,
            filters=filters,
            mode=mode or self.config.search.mode,
            type=type,
            tool=str(tool) if tool else None,
            failed=failed,
            session_id=session_id,
            sort=sort,
            limit=limit,
            offset=offset,
            current_session=current_session,
            marks=marks,
            explain=explain,
            max_bytes=max_bytes,
        )
        with self._searching(request) as db:
            return search_history(db, request, self._vectors_for(request), index_notes(db, self.home))

    @checked(*argument.OF_ASK)
    def ask(
        self,
        question: str,
        *,
        mode: Mode | None = None,
        type: EntryType | None = None,
        tool: str | Sequence[str] | None = None,
        limit: int | None = None,
        max_bytes: int | None = None,
        current_session: str = "",
        **filters: Unpack[Filters],
    ) -> Evidence:
        """The passages that bear on a question, drawn from `limit` hits. No chat model is called."""
        from ..query.ask.evidence import DEFAULT_HITS, gather_evidence
        from ..vectors.model import chosen_model

        request = SearchRequest(
            query=question,
            filters=filters,
            mode=mode or ("hybrid" if chosen_model(self.home) else "fts"),
            type=type,
            tool=str(tool) if tool else None,
            limit=limit or DEFAULT_HITS,
            current_session=current_session,
        )
        with self._searching(request) as db:
            notes = index_notes(db, self.home)
            return gather_evidence(db, request, self._vectors_for(request), max_bytes, notes)

    @checked(*argument.OF_SESSION)
    def session(
        self,
        session_id: str,
        *,
        offset: int = 0,
        limit: int | None = None,
        search: str | None = None,
        tool_index: int | None = None,
    ) -> SessionWindow:
        """A session's messages from `offset` on; all of them without a `limit`.

        A negative `offset` counts from the end. `search` marks the matches and centres the window on the
        first. `tool_index` gives that call of the message at `offset` in full.
        """
        from ..query.sessions import read_call, read_session, read_window

        with self.reading() as db:
            try:
                session = read_session(db, session_id)
            except NotFound as error:
                for cause in index_notes(db, self.home):
                    raise NotFound("session.explained", error=error.note, cause=cause) from None
                raise
            if offset < 0:
                offset = max(session.message_count + offset, 0)
            if tool_index is None:
                window = read_window(db, session, offset=offset, limit=limit, search=search)
            else:
                window = read_call(db, session, offset, tool_index)
            window.notes += [note for note in index_notes(db, self.home) if note.code == "storage.failing"]
            return window

    @checked(*argument.OF_LISTING)
    def recent(self, *, limit: int = 5, offset: int = 0, **filters: Unpack[Filters]) -> SessionList:
        """The latest sessions, without subagents."""
        from ..query.listings import recent_sessions

        with self.reading() as db:
            found = recent_sessions(db, filters, limit=limit, offset=offset)
            found.notes[:0] = index_notes(db, self.home)
            return found

    @checked(*argument.OF_LISTING)
    def projects(self, *, limit: int | None = None, offset: int = 0) -> ProjectList:
        """The most recently active first."""
        from ..query.listings import list_projects

        with self.reading() as db:
            found = list_projects(db, limit=limit, offset=offset)
            found.notes[:0] = index_notes(db, self.home)
            return found

    @checked(argument.SESSION_ID, argument.FORMAT)
    def export(
        self,
        session_id: str,
        format: Literal["md", "json", "html"] = "md",
        *,
        language: "LanguageCode | Language | None" = None,
    ) -> Export:
        """A whole session as one file, redacted like the index."""
        from ..render.export import export_session
        from ..render.language import language_for

        if language is None or isinstance(language, str):
            language = language_for(language or "en")
        return export_session(self.views, session_id, format, language)

    def status(self) -> Status:
        with self.reading() as db:
            return index_status(db, self.home, self.database, self.vectors)

    # The rest serves Memex's own pages and commands, and may change in any release.

    @cached_property
    def views(self) -> "Views":
        from ..query.views import Views

        return Views(self.reading)

    def short_ids(self, ids: Iterable[str]) -> dict[str, str]:
        with self.reading() as db:
            return short_ids(db, ids)

    def titles_by_prefix(self, prefix: str) -> dict[str, str]:
        with self.reading() as db:
            return titles_by_prefix(db, prefix)

    def _searching(self, request: SearchRequest) -> AbstractContextManager[sqlite3.Connection]:
        return self.reading(TIME_LIMIT_SECONDS if request.mode == "fts" else _MODEL_SECONDS)

    def _vectors_for(self, request: SearchRequest) -> "Vectors | None":
        return None if request.mode == "fts" else self.vectors
