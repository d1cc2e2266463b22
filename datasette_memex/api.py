"""The library. Routes, tools, pages and commands all go through it."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

from .errors import NotFound, Unavailable
from .index.readers import TIME_LIMIT_SECONDS
from .models.filters import Filters
from .models.keeping import ForgetPlan, RestoredFile, SyncReport
from .models.record import json_size
from .models.search import EntryType, Evidence, Mode, SearchRequest, SearchResults, Sort
from .models.sessions import Annotation, Export, ProjectList, SessionList, SessionWindow
from .models.status import Status
from .query import arguments as argument
from .query.arguments import checked
from .query.filters import resolve_scope
from .query.folder import OpenFolder, StrPath
from .query.lookup import find_session, short_ids, titles_by_prefix
from .query.status import index_notes, index_status

if TYPE_CHECKING:
    from .models.recall import HookEvent, Recalled, Reminder
    from .models.work import Activity, Commit, FileHistory, FileVersion, Fix
    from .query.views import Views
    from .render.language import Language
    from .vectors.backlog import Backlog
    from .vectors.model import Model
    from .vectors.nearest import Vectors
    from .wording import LanguageCode

Progress = Callable[[int, int], None]  # is told how many files are done, of how many

ACTIVITY_BYTES = 6000
_MODEL_SECONDS = 30  # The first search by meaning loads a model.
_HOOK_SECONDS = 1
_PLANNING_SECONDS = 300
_ANNOTATED_BY = argument.Argument("by", choices=("person", "model"))


class Memex(OpenFolder):
    """The history in one data folder: `folder`, else `MEMEX_HOME`, else `~/memex-data`.

    It is safe to share between threads and to use beside a running server. Methods raise `MemexError`.
    Modules that only some methods need are imported by those methods, so that a search starts quickly.
    """

    # Reading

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
        from .query.search.replies import search_history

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
        from .query.ask.evidence import DEFAULT_HITS, gather_evidence
        from .vectors.model import chosen_model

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
        from .query.sessions import read_call, read_session, read_window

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
        from .query.listings import recent_sessions

        with self.reading() as db:
            found = recent_sessions(db, filters, limit=limit, offset=offset)
            found.notes[:0] = index_notes(db, self.home)
            return found

    @checked(*argument.OF_LISTING)
    def projects(self, *, limit: int | None = None, offset: int = 0) -> ProjectList:
        """The most recently active first."""
        from .query.listings import list_projects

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
        from .render.export import export_session
        from .render.language import language_for

        if language is None or isinstance(language, str):
            language = language_for(language or "en")
        return export_session(self.views, session_id, format, language)

    def status(self) -> Status:
        with self.reading() as db:
            return index_status(db, self.home, self.database, self.vectors)

    # The record of the work

    @checked(argument.PATH, *argument.OF_LISTING, argument.DIFFS)
    def file_history(
        self,
        path: StrPath,
        *,
        limit: int = 20,
        offset: int = 0,
        diffs: bool = False,
        **filters: Unpack[Filters],
    ) -> "FileHistory":
        """Every successful change to a file, newest first. The end of its path is enough."""
        from .query.work.files import file_history

        with self.reading() as db:
            found = file_history(
                db, str(path), resolve_scope(db, filters), limit=limit, offset=offset, diffs=diffs
            )
            found.notes[:0] = index_notes(db, self.home)
            return found

    @checked(argument.PATH, argument.VERSION)
    def file_version(
        self, path: StrPath, version: int | None = None, **filters: Unpack[Filters]
    ) -> "FileVersion":
        """A file's text as one change left it; by default the latest that passes the filters."""
        from .query.work.versions import file_version

        with self.reading() as db:
            found = file_version(db, self.home, str(path), resolve_scope(db, filters), version=version)
            found.notes[:0] = index_notes(db, self.home)
            return found

    @checked(argument.OFFSET, argument.MAX_BYTES)
    def activity(
        self, *, offset: int = 0, max_bytes: int = ACTIVITY_BYTES, **filters: Unpack[Filters]
    ) -> "Activity":
        """With `since` or `until`, what was done in that period; else where things stand."""
        from .query.work.activity import activity

        with self.reading() as db:
            notes = index_notes(db, self.home)
            room = max_bytes - (json_size({"notes": notes}) if notes else 0)
            found = activity(db, resolve_scope(db, filters), offset=offset, max_bytes=room)
            found.notes[:0] = notes
            return found

    @checked(argument.HASH)
    def commits(self, hash: str) -> "list[Commit]":
        """The commits that sessions made with this hash, of which seven digits are enough."""
        from .query.work.commits import find_commits

        with self.reading() as db:
            return find_commits(db, hash)

    @checked(argument.ERROR)
    def fixes(self, error: str, **filters: Unpack[Filters]) -> "list[Fix]":
        """How this error was fixed before, though its paths, numbers and times differed."""
        from .query.work.fixes import find_fixes

        with self.reading() as db:
            return find_fixes(db, error, resolve_scope(db, filters))

    # Keeping

    def sync(self, paths: Iterable[StrPath] = (), *, progress: Progress | None = None) -> SyncReport:
        """Archive and index what is new in the agents' folders, or else in `paths`."""
        from .index.sync import sync

        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        return sync(self.home, [Path(path) for path in paths], progress=progress)

    def rebuild(self, *, progress: Progress | None = None) -> SyncReport:
        """Recreate the index from the archive alone."""
        from .index.sync import rebuild

        return rebuild(self.home, progress=progress)

    @checked(*argument.OF_ANNOTATION, _ANNOTATED_BY)
    def annotate(
        self,
        session_id: str,
        *,
        summary: str | None = None,
        add_tags: Sequence[str] = (),
        remove_tags: Sequence[str] = (),
        by: Literal["person", "model"] = "person",
    ) -> Annotation:
        """Set the summary and tags. An empty `summary` takes back the one that was set."""
        from .index.annotate import annotate

        with self.reading() as db:
            session_id = find_session(db, session_id)["id"]
        if not self.home.archive.is_dir():
            raise Unavailable("session.no_archive_to_annotate", archive=self.home.archive)
        annotate(
            self.home,
            self.config,
            self.database,
            session_id,
            summary=summary,
            added=list(add_tags),
            removed=list(remove_tags),
            by=by,
        )
        session = self.session(session_id, limit=1).session
        return Annotation(session.id, session.summary, session.summary_by, session.tags)

    @checked(argument.SESSION_ID)
    def restore(self, session_id: str) -> list[RestoredFile]:
        """Put a session's files back where its agent looks for them. No other file is overwritten."""
        from .index.restore import restore

        with self.reading() as db:
            session_id = find_session(db, session_id)["id"]
        return restore(self.home, session_id)

    # The rest serves Memex's own pages and commands, and may change in any release.

    @cached_property
    def views(self) -> "Views":
        from .query.views import Views

        return Views(self.reading)

    def recall(self, event: "HookEvent") -> "Reminder | None":
        from .query.recall import remind

        with self.reading(_HOOK_SECONDS) as db:
            return remind(db, self.home, self.config, event)

    def reminders(self, limit: int = 20) -> "list[Recalled]":
        from .query.recall import recent_reminders

        with self.reading() as db:
            return recent_reminders(db, self.home, limit)

    def plan_forgetting(
        self, *, session: str | None = None, project: str | None = None, before: str | None = None
    ) -> ForgetPlan:
        from .query.forgetting import plan_forgetting

        with self.reading(_PLANNING_SECONDS) as db:
            return plan_forgetting(db, self.home, session=session, project=project, before=before)

    def forget(self, plan: ForgetPlan) -> None:
        from .index.forget import forget

        forget(self.home, plan)

    def short_ids(self, ids: Iterable[str]) -> dict[str, str]:
        with self.reading() as db:
            return short_ids(db, ids)

    def titles_by_prefix(self, prefix: str) -> dict[str, str]:
        with self.reading() as db:
            return titles_by_prefix(db, prefix)

    @checked()
    def unsummarized(self, *, again: bool, **filters: Unpack[Filters]) -> list[str]:
        from .query.summaries import unsummarized

        with self.reading() as db:
            return unsummarized(db, self.home, filters, again=again)

    def condensed(self, session_id: str) -> str:
        from .query.sessions import read_session
        from .query.summaries import condense

        with self.reading() as db:
            return condense(db, read_session(db, session_id))

    def embedding_backlog(self, model: "Model") -> "Backlog":
        from .vectors.backlog import Backlog
        from .vectors.model import cache_path

        return Backlog(self.reading, model, cache_path(self.home, model))

    def _searching(self, request: SearchRequest) -> AbstractContextManager[sqlite3.Connection]:
        return self.reading(TIME_LIMIT_SECONDS if request.mode == "fts" else _MODEL_SECONDS)

    def _vectors_for(self, request: SearchRequest) -> "Vectors | None":
        return None if request.mode == "fts" else self.vectors
