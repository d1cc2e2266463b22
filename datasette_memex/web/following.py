"""Keeps Datasette's own pages on the current index when a repair puts a new file at its path."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .instance import instance_of


class Follower:
    def __init__(self, datasette: Any) -> None:
        self._datasette = datasette
        self._files: dict[str, tuple[int, int]] = {}

    def follow(self) -> None:
        for name in instance_of(self._datasette).indexes:
            database = self._datasette.databases.get(name)
            try:
                status = os.stat(database.path) if database else None
            except OSError:
                continue
            if status:
                identity = status.st_dev, status.st_ino
                if self._files.setdefault(name, identity) != identity:
                    self._files[name] = identity
                    self._reopen(database)

    def _reopen(self, stale: Any) -> None:
        datasette = self._datasette
        fresh = type(stale)(datasette, stale.path, is_mutable=stale.is_mutable)
        fresh.name, fresh.route = stale.name, stale.route
        datasette.databases = type(datasette.databases)({**datasette.databases, stale.name: fresh})
        # Datasette 0.65 keeps a connection for each name in each of its threads: only new threads lose them.
        threads = datasette.executor
        if threads:
            datasette.executor = ThreadPoolExecutor(datasette.setting("num_sql_threads"))

        def close() -> None:
            if threads:
                threads.shutdown()
            stale.close()

        # Requests under way may still hold the old database.
        closing = threading.Timer(5, close)
        closing.daemon = True
        closing.start()
