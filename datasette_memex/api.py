"""The library. Routes, tools, pages and commands all go through it."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self, Unpack

from .config import Config, Home, load_config
from .errors import NotFound, Unavailable
from .index.database import locate
from .index.readers import TIME_LIMIT_SECONDS, Readers
from .models.filters import Filters
from .models.keeping import ForgetPlan, RestoredFile, SyncReport
from .models.search import EntryType, Evidence, Mode, SearchRequest, SearchResults
from .models.sessions import Annotation, Export, ProjectList, SessionList, SessionWindow
from .models.status import Status
from .query import arguments as argument
from .query.arguments import checked
from .query.listings import list_projects, recent_sessions
from .query.lookup import short_ids, titles_by_prefix
from .query.search.replies import search_history
from .query.sessions import read_call, read_session, read_window
from .query.status import index_notes, index_status

if TYPE_CHECKING:
    from .query.views import Views
    from .render.language import Language
    from .vectors.backlog import Backlog
    from .vectors.model import Model
    from .vectors.nearest import Vectors

StrPath = str | os.PathLike[str]
Progress = Callable[[int, int], None]  # is told how many files are done, of how many

_MODEL_SECONDS = 30  # The first search by meaning loads a model.
_PLANNING_SECONDS = 300
_EVIDENCE_BYTES = 24_000


class Memex:
    """The history in one data folder: `folder`, else `MEMEX_HOME`, else `~/memex-data`.

    It is safe to share between threads and to use beside a running server. Methods raise `MemexError`.
    Modules that only some methods need are imported by those methods, so that a search starts quickly.
    """

    def __init__(self, folder: StrPath | Home | None = None, database: StrPath | None = None) -> None:
        if folder is None:
            folder = Home.from_environment()
        self.home = folder if isinstance(folder, Home) else Home(Path(folder).expanduser().absolute())
        self._given_database = Path(database) if database else None
        self._located: tuple[Path, object] | None = None
        self._config: tuple[Config, object] | None = None
        self._vectors: tuple[Vectors, object] | None = None
        self._config_file = str(self.home.config)
        self._readers = Readers()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._readers.close()

    # Reading

    @checked(*argument.OF_SEARCH)
    def search(
        self,
        query: str,
        *,
        mode: Mode | None = None,
        type: EntryType | None = None,
        tool: str | None = None,
        limit: int = 10,
        offset: int = 0,
        current_session: str = "",
        marks: bool = False,
        **filters: Unpack[Filters],
    ) -> SearchResults:
        """The best hits first. `current_session` ranks lower, and `marks` adds `snippet_parts`."""
        request = SearchRequest(
            query=query,
            filters=filters,
            mode=mode or self.config.search.mode,
            type=type,
            tool=tool,
            limit=limit,
            offset=offset,
            current_session=current_session,
            marks=marks,
        )
        with self._searching(request) as db:
            found = search_history(db, request, self._vectors_for(request))
            found.notes[:0] = index_notes(db, self.home)
            return found

    @checked(*argument.OF_ASK)
    def ask(
        self,
        question: str,
        *,
        mode: Mode | None = None,
        type: EntryType | None = None,
        tool: str | None = None,
        max_bytes: int = _EVIDENCE_BYTES,
        current_session: str = "",
        **filters: Unpack[Filters],
    ) -> Evidence:
        """The passages that bear on a question, in at most `max_bytes` of JSON. No chat model is called."""
        from .query.ask.evidence import gather_evidence
        from .vectors.model import chosen_model

        request = SearchRequest(
            query=question,
            filters=filters,
            mode=mode or ("hybrid" if chosen_model(self.home) else "fts"),
            type=type,
            tool=tool,
            current_session=current_session,
        )
        with self._searching(request) as db:
            return gather_evidence(
                db, request, self._vectors_for(request), max_bytes, index_notes(db, self.home)
            )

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
        with self.reading() as db:
            try:
                session = read_session(db, session_id)
            except NotFound as error:
                for cause in index_notes(db, self.home):
                    raise NotFound("session.explained", error=error.note, cause=cause) from None
                raise
            if offset < 0:
                offset = max(session.message_count + offset, 0)
            if tool_index is not None:
                return read_call(db, session, offset, tool_index)
            return read_window(db, session, offset=offset, limit=limit, search=search)

    @checked(*argument.OF_LISTING)
    def recent(self, *, limit: int = 5, offset: int = 0, **filters: Unpack[Filters]) -> SessionList:
        """The latest sessions, without subagents."""
        with self.reading() as db:
            found = recent_sessions(db, filters, limit=limit, offset=offset)
            found.notes[:0] = index_notes(db, self.home)
            return found

    @checked(*argument.OF_LISTING)
    def projects(self, *, limit: int | None = None, offset: int = 0) -> ProjectList:
        """The most recently active first."""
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
        language: "Language | None" = None,
    ) -> Export:
        """A whole session as one file, redacted like the index."""
        from .render.export import export_session
        from .render.language import ENGLISH

        return export_session(self.views, session_id, format, language or ENGLISH)

    def status(self) -> Status:
        with self.reading() as db:
            return index_status(db, self.home, self.database, self.vectors)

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

    @checked(*argument.OF_ANNOTATION)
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
            session_id = read_session(db, session_id).id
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
        with self.reading() as db:
            session = read_session(db, session_id)
        return Annotation(session.id, session.summary, session.summary_by, session.tags)

    @checked(argument.SESSION_ID)
    def restore(self, session_id: str) -> list[RestoredFile]:
        """Put a session's files back where its agent looks for them. No other file is overwritten."""
        from .index.restore import restore

        with self.reading() as db:
            session_id = read_session(db, session_id).id
        return restore(self.home, session_id)

    # The rest serves Memex's own pages and commands, and may change in any release.

    @cached_property
    def views(self) -> "Views":
        from .query.views import Views

        return Views(self.reading)

    @property
    def config(self) -> Config:
        stamp = _stamp(self._config_file, lambda status: (status.st_mtime_ns, status.st_size))
        if not self._config or self._config[1] != stamp:
            self._config = load_config(self.home), stamp
        return self._config[0]

    @property
    def database(self) -> Path:
        if self._given_database:
            return self._given_database
        if not (self._located and self._located[1] and self._located[1] == _inode(self._located[0])):
            path = locate(self.home)
            self._located = path, _inode(path)
        return self._located[0]

    @property
    def vectors(self) -> "Vectors":
        from .vectors.nearest import Vectors

        config = self.config
        if not self._vectors or self._vectors[1] != config.embeddings:
            self._vectors = Vectors(self.home, config), config.embeddings
        return self._vectors[0]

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
        from .query.summaries import condense

        with self.reading() as db:
            return condense(db, read_session(db, session_id))

    def embedding_backlog(self, model: "Model") -> "Backlog":
        from .vectors.backlog import Backlog
        from .vectors.model import cache_path

        return Backlog(self.reading, model, cache_path(self.home, model))

    def reading(self, seconds: float = TIME_LIMIT_SECONDS) -> AbstractContextManager[sqlite3.Connection]:
        return self._readers.reading(self.database, seconds)

    def _searching(self, request: SearchRequest) -> AbstractContextManager[sqlite3.Connection]:
        return self.reading(TIME_LIMIT_SECONDS if request.mode == "fts" else _MODEL_SECONDS)

    def _vectors_for(self, request: SearchRequest) -> "Vectors | None":
        return None if request.mode == "fts" else self.vectors


def _stamp(path: str | Path, pick: Callable[[os.stat_result], object]) -> object:
    try:
        return pick(os.stat(path))
    except OSError:
        return None


def _inode(path: Path) -> object:
    return _stamp(path, lambda status: status.st_ino)
