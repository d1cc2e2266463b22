"""Keeps the index up to date while a server runs."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import watchfiles

from ..archive.locks import Busy
from ..config import Home
from ..errors import MemexError
from . import database
from .roots import Root, roots_to_read
from .sync import sync_changes

logger = logging.getLogger(__name__)
logging.getLogger("watchfiles").setLevel(logging.WARNING)

_TICK_MS = 700
_FULL_SYNC_SECONDS = 1800  # Notifications can be lost, on network drives above all.
_RETRY_SECONDS = 10
_NEW_ROOTS_SECONDS = 3  # how often to look for an agent that has been installed since
_LARGEST_IN_PROCESS_BYTES = 16 * 1024 * 1024


class Watcher:
    def __init__(self, home: Home, on_change: Callable[[], None] | None = None) -> None:
        self._home = home
        self._on_change = on_change
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="memex-watcher", daemon=True)
        self._requested = 1  # full syncs asked for, and done
        self._completed = 0
        self._next_full_sync = 0.0
        self._waiting: set[Root] = set()

    @property
    def busy(self) -> bool:
        """Whether a full sync is running or about to."""
        return self._completed < self._requested

    def start(self) -> None:
        self._thread.start()

    def refresh(self) -> None:
        self._requested += 1

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(5)

    def _run(self) -> None:
        polling = False
        while not self._stopping.is_set():
            try:
                self._watch(polling)
            except (OSError, RuntimeError) as error:
                logger.warning("Cannot watch for changes (%s); checking at intervals instead.", error)
                polling = polling or not isinstance(error, FileNotFoundError)
                self._stopping.wait(1)
            except Exception:
                logger.exception("The watcher failed and starts again.")
                self._stopping.wait(_RETRY_SECONDS)

    def _watch(self, polling: bool) -> None:
        """Returns when the set of folders to watch has changed."""
        present, settings = _identities(roots_to_read(self._home)), self._settings()
        folders = {root: root.path.resolve() for root in present if root.path.is_dir()}
        files = {root: _signature(root.path) for root in present if root not in folders}
        next_look = time.monotonic() + _NEW_ROOTS_SECONDS
        notifications = (
            watchfiles.watch(
                *folders.values(),
                watch_filter=None,
                debounce=400,
                step=80,
                stop_event=self._stopping,
                rust_timeout=_TICK_MS,
                yield_on_timeout=True,
                force_polling=polling or None,
                poll_delay_ms=1500,
                ignore_permission_denied=True,
                raise_interrupt=False,
            )
            if folders
            else iter(lambda: None if self._stopping.wait(_TICK_MS / 1000) else set(), None)
        )
        if not self._completed:
            self._sync_all()  # The first index need not wait for the watches.
        # Whatever was written before the watches were in place is caught by one look at the whole.
        self._waiting.update(present)
        for changes in notifications:
            for _, name in changes:
                self._waiting.update(
                    Root(root.source, root.path / os.path.relpath(name, folder))
                    for root, folder in folders.items()
                    if Path(name).is_relative_to(folder)
                )
            for root, earlier in files.items():
                files[root] = _signature(root.path)
                if files[root] != earlier:
                    self._waiting.add(root)
            if settings != self._settings():
                self._next_full_sync = 0
                return
            roots = list(present)
            if time.monotonic() > next_look:
                roots, next_look = roots_to_read(self._home), time.monotonic() + _NEW_ROOTS_SECONDS
            if present != _identities(roots):
                return
            if self._is_full_sync_due():
                self._sync_all()
            if self._waiting:
                self._sync_waiting()

    def _settings(self) -> object:
        return _signature(self._home.config), _signature(self._home.archive / "roots.json")

    def _is_full_sync_due(self) -> bool:
        broken = database.needs_mending(database.locate(self._home))
        remaining = self._next_full_sync - time.monotonic()
        return self.busy or remaining <= 0 or (broken and remaining > _RETRY_SECONDS)

    def _sync_waiting(self) -> None:
        changes = list(self._waiting)
        try:
            changed = sync_changes(self._home, changes, most_bytes=_LARGEST_IN_PROCESS_BYTES)
        except Busy:
            return
        except MemexError as error:
            logger.warning("%s", error)
            self._next_full_sync = min(self._next_full_sync, time.monotonic() + _RETRY_SECONDS)
            changed = 0
        self._waiting.clear()
        if changed is None:
            self._sync_all()
        elif changed and self._on_change:
            self._on_change()

    def _sync_all(self) -> None:
        requested = self._requested
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "datasette_memex.ingest"],
            env={**os.environ, "MEMEX_HOME": str(self._home.path)},
            stdin=subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ) as process:
            while process.poll() is None:
                if self._stopping.wait(0.02):
                    process.kill()  # A sync may be cut off anywhere.
        self._next_full_sync = time.monotonic() + (
            _RETRY_SECONDS if process.returncode else _FULL_SYNC_SECONDS
        )
        self._completed = requested
        if self._on_change:
            self._on_change()


def _identities(roots: list[Root]) -> dict[Root, int]:
    """The roots that exist, with their inodes: a folder that was made anew needs a new watch."""
    found = {}
    for root in roots:
        try:
            found[root] = root.path.stat().st_ino
        except OSError:
            continue
    return found


def _signature(path: Path) -> list[tuple[int, int]]:
    """The size and time of a file, and of its write-ahead log if it has one."""
    found = []
    for name in (path, f"{path}-wal"):
        with suppress(OSError):
            status = os.stat(name)
            found.append((status.st_size, status.st_mtime_ns))
    return found
