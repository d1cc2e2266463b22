"""The one door to the history, for JSON routes, pages and the command line."""

import json
import os
import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Self

from memex_mcp_bridge.version import __version__

from .config import Config, Home, load_config
from .errors import NotFound, Unavailable
from .index.database import locate
from .index.readers import TIME_LIMIT_SECONDS, Readers
from .query.lookup import find_session
from .query.projects import list_projects
from .query.recent import recent_sessions
from .query.search.replies import search_history
from .query.sessions import session_window
from .query.status import incompleteness, index_status
from .wire import arguments as read
from .wire.budget import Reply

if TYPE_CHECKING:
    from .archive.annotations import Author
    from .vectors.nearest import Vectors

_MODES = ("fts", "vector", "hybrid")
_MODEL_SECONDS = 30  # The first search by meaning loads a model.


class Memex:
    """Thread-safe. Methods take the contract's arguments, return its replies, and raise `MemexError`.

    Modules that only some calls need are imported by those calls, so that a search starts quickly.
    """

    def __init__(self, home: Home, database: Path | None = None) -> None:
        self.home = home
        self._given_database = database
        self._located: tuple[Path, object] | None = None
        self._config: tuple[Config, object] | None = None
        self._vectors: tuple[Vectors, object] | None = None
        self._config_file = str(home.config)
        self._readers = Readers()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._readers.close()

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

    def reading(self, seconds: float = TIME_LIMIT_SECONDS) -> AbstractContextManager[sqlite3.Connection]:
        return self._readers.reading(self.database, seconds)

    def search(self, arguments: read.Arguments) -> Reply:
        mode = read.choice(arguments, "mode", _MODES) or self.config.search.mode
        with self.reading(TIME_LIMIT_SECONDS if mode == "fts" else _MODEL_SECONDS) as db:
            return search_history(
                db, arguments, self._notes(db), mode, None if mode == "fts" else self.vectors
            )

    def session(self, arguments: read.Arguments) -> Reply:
        with self.reading() as db:
            try:
                return session_window(db, arguments, [])
            except NotFound as error:
                raise NotFound(" ".join([str(error), *self._notes(db)])) from None

    def recent(self, arguments: read.Arguments) -> Reply:
        with self.reading() as db:
            return recent_sessions(db, arguments, self._notes(db))

    def projects(self, arguments: read.Arguments) -> Reply:
        with self.reading() as db:
            return list_projects(db, arguments, self._notes(db))

    def ask(self, arguments: read.Arguments) -> Reply:
        from .query.ask.evidence import gather_evidence

        read.max_bytes(arguments)
        read.choice(arguments, "mode", _MODES)
        return gather_evidence(self, arguments, self._notes)

    def annotate(self, arguments: read.Arguments, *, by: "Author" = "person") -> Reply:
        from .index.annotate import annotate

        with self.reading() as db:
            session_id = find_session(db, read.text(arguments, "sessionId"))["id"]
        if not self.home.archive.is_dir():
            raise Unavailable(f"Summaries and tags are kept in {self.home.archive}, which is missing.")
        annotate(self.home, self.config, self.database, session_id, arguments, by)
        with self.reading() as db:
            session = find_session(db, session_id)
        return {
            "sessionId": session_id,
            "summary": session["summary"],
            "summaryBy": session["summary_by"],
            "tags": json.loads(session["tags"]),
        }

    def status(self) -> Reply:
        from .index.roots import all_roots

        roots = [
            {"source": root.source, "path": str(root.path), "exists": root.path.is_dir()}
            for root in all_roots(self.home)
        ]
        with self.reading() as db:
            notes = self._notes(db)
            try:
                vectors = self.vectors.coverage(db)
            except Unavailable as error:
                vectors = {}
                notes.append(str(error))
            if self.database == self.home.path / "index" / "memex.db":
                notes.append(
                    f"{self.home.path / 'memex.db'} is not Memex's own, so the index is {self.database}."
                )
            return {
                "version": __version__,
                "database": str(self.database),
                "archive": str(self.home.archive),
                **index_status(db),
                "roots": roots,
                "vectors": vectors,
                "notes": notes,
            }

    def _notes(self, db: sqlite3.Connection) -> list[str]:
        note, is_empty = incompleteness(db)
        if note or not is_empty:
            return [note] if note else []
        from .index.roots import all_roots

        return [
            f"No history yet. Memex looked in {', '.join(str(root.path) for root in all_roots(self.home))}. "
            "Talk to Claude Code once, set CLAUDE_CONFIG_DIR, or run `memex index FOLDER`."
        ]


def _stamp(path: str | Path, pick: Callable[[os.stat_result], object]) -> object:
    try:
        return pick(os.stat(path))
    except OSError:
        return None


def _inode(path: Path) -> object:
    return _stamp(path, lambda status: status.st_ino)
