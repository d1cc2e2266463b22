"""Finds the messages nearest in meaning to a text. Importing this needs none of the optional packages."""

import sqlite3
import threading
import weakref
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..config import Config, Home
from ..db.vector_cache import Cache
from ..errors import Unavailable
from ..models.vectors import Coverage
from ..text.spans import Span
from ..wording import Note
from .embedders import Embedder, open_embedder
from .follower import Follower
from .model import Model, active_model, cache_path, chosen_model, is_configured, require_extra

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from .matrix import Matrix

# How long a search waits for an endpoint before it goes on without vectors.
QUERY_SECONDS = 4.0
_LONGEST_QUERY = 2000
# How far a cosine must be, on the way from unrelated to identical, to be a sign of anything.
_RELATED = 0.3

Embedded = tuple[Model, "NDArray[np.float32]"]


@dataclass(frozen=True)
class Selection:
    """The messages to look among. None sets no limit."""

    sessions: Collection[int] | None = None  # by number
    since: str | None = None
    until: str | None = None
    type: str | None = None


@dataclass(frozen=True)
class Similar:
    # By `messages.id`, for its best chunk; best first.
    cosines: dict[int, float] = field(default_factory=dict)
    spans: dict[int, Span] = field(default_factory=dict)  # where that chunk is in `content`
    mean: float = 0.0  # of the cosines in scope
    deviation: float = 0.0  # 0 if the scope holds fewer than two chunks
    notes: list[Note] = field(default_factory=list)
    floor: float = 0.0  # if even the best cosine is below this, nothing in scope is about the text


class Vectors:
    """Thread-safe and long-lived. It loads on first use, and from then on reads only what has changed."""

    def __init__(self, home: Home, config: Config) -> None:
        self._home, self._config = home, config
        self._queries: QueryEmbedder | None = None
        self._loading = threading.Lock()
        self._matrix: Matrix | None = None
        self._follower, self._epoch = Follower(), ""
        self._searching = threading.Lock()
        self._counter = Follower()
        self._counting = threading.Lock()

    def embed_query(self, text: str, selection: Selection) -> Future[Embedded]:
        """Starts at once, on another core, so that the caller can look for the words meanwhile."""
        pool = ThreadPoolExecutor(1)
        embedded = pool.submit(self._embed_query, text, selection)
        pool.shutdown(wait=False)
        return embedded

    def _embed_query(self, text: str, selection: Selection) -> Embedded:
        model = active_model(self._home, self._config)
        require_extra(model.settings.provider)
        if selection.type == "tool":
            raise Unavailable("vectors.no_tool_calls")
        with Cache(cache_path(self._home, model)) as cache:
            if not cache.state()[1]:
                raise Unavailable("vectors.none_yet")
        return model, self._embedder(model).embed(text)

    def similar(
        self,
        db: sqlite3.Connection,
        query: Future[Embedded],
        selection: Selection,
        *,
        limit: int,
        also: Collection[int] = (),
    ) -> Similar:
        """The `limit` nearest messages in scope, and those of `also` that have vectors.

        Of one text's copies only the newest few are among the nearest. Raises `Unavailable` if there are no
        vectors or the model cannot be used.
        """
        model, vector = query.result()
        with Cache(cache_path(self._home, model)) as cache, self._searching:
            matrix = self._current_matrix(db, cache, model)
            embedded, total = self._follower.embedded, self._follower.total
            chosen = matrix.select(selection.sessions, selection.since, selection.until, selection.type)
            found = matrix.nearest(vector, chosen, limit, also)
        if total and not embedded:
            raise Unavailable("vectors.none_yet")
        notes = [Note("vectors.partial", embedded=embedded, total=total)] if embedded < total else []
        floor = model.baseline + _RELATED * (1 - model.baseline)
        return Similar(found.cosines, found.spans, found.mean, found.deviation, notes, floor)

    def coverage(self, db: sqlite3.Connection) -> Coverage | None:
        """The model's name, and how many of the messages with text it has embedded. None while off."""
        model = chosen_model(self._home)
        if model is None or not is_configured(model, self._config):
            return None
        try:
            with self._counting, Cache(cache_path(self._home, model)) as cache:
                self._counter.catch_up(db, cache)
                return Coverage(model=model.name, embedded=self._counter.embedded, total=self._counter.total)
        except Unavailable:
            return None

    def _embedder(self, model: Model) -> "QueryEmbedder":
        with self._loading:
            if self._queries is None or self._queries.model != model:
                self._queries = QueryEmbedder(
                    model, open_embedder(self._home, self._config, model, patient=False)
                )
            return self._queries

    def _current_matrix(self, db: sqlite3.Connection, cache: Cache, model: Model) -> "Matrix":
        from .matrix import Matrix

        # Each cache has an epoch of its own, so this also notices another model.
        epoch, _ = cache.state()
        if self._matrix is None or epoch != self._epoch or self._matrix.wasteful:
            self._matrix, self._follower, self._epoch = Matrix(model.dimensions), Follower(), epoch
        for sessions in self._follower.changes(db, cache):
            self._matrix.update(sessions, cache)
        return self._matrix


class QueryEmbedder:
    """Embeds a query without letting a slow endpoint hold the search up."""

    def __init__(self, model: Model, embedder: Embedder) -> None:
        self.model, self._embedder = model, embedder
        weakref.finalize(self, embedder.close)  # A search may still be using it when it is replaced.
        self._overdue: Future[NDArray[np.float32]] | None = None

    def embed(self, text: str) -> "NDArray[np.float32]":
        query = self.model.query_prefix + text[:_LONGEST_QUERY].encode(errors="replace").decode()
        local = self.model.settings.provider == "local"
        vector: NDArray[np.float32] = (self._embedder.embed([query]) if local else self._in_time(query))[0]
        if not vector.any():
            raise Unavailable("vectors.query_refused")
        return vector

    def _in_time(self, query: str) -> "NDArray[np.float32]":
        # A late request is left to finish: Ollama stops loading a model when its client hangs up.
        if self._overdue is None or self._overdue.done():
            reply: Future[NDArray[np.float32]] = Future()
            threading.Thread(target=self._request, args=(query, reply), daemon=True).start()
            try:
                return reply.result(QUERY_SECONDS)
            except TimeoutError:
                self._overdue = reply
        raise Unavailable("vectors.late")

    def _request(self, query: str, reply: "Future[NDArray[np.float32]]") -> None:
        try:
            reply.set_result(self._embedder.embed([query]))
        except Exception as error:
            reply.set_exception(error)
