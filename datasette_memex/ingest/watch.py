"""Keeps the index up to date while a server runs, and records it when that fails."""

import logging
import os
import sqlite3
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import watchfiles

from ..archive.locks import Busy
from ..config import Home
from ..db import database
from ..db.health import clear_failure, read_failure, record_failure
from ..errors import MemexError
from ..text.times import file_time
from ..wording import Note
from .child import run_child
from .find.roots import Root, roots_to_read
from .segments import merge_segments
from .sync import sync_changes

logger = logging.getLogger(__name__)
logging.getLogger("watchfiles").setLevel(logging.WARNING)

_TICK_MS = 700
_FULL_SYNC_SECONDS = 1800  # Notifications can be lost, on network drives above all.
_RETRY_SECONDS = 10
_NEW_ROOTS_SECONDS = 3  # how often to look for an agent that has been installed since
_LOOKING_SHARE = 0.002  # of a core, at most
_STALL_SECONDS = 20
_IDLE_SECONDS = 3
_MERGE_SECONDS = 0.4
_LARGEST_IN_PROCESS_BYTES = 16 * 1024 * 1024


class Watcher:
    def __init__(self, home: Home, on_change: Callable[[], None] | None = None) -> None:
        self._home = home
        self._on_change = on_change
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=self._run, name="memex-watcher", daemon=True),
            threading.Thread(target=self._report_stalls, name="memex-stalls", daemon=True),
        ]
        self._requested = 1  # full syncs asked for, and done
        self._completed = 0
        self._next_full_sync = 0.0
        self._next_merge = float("inf")
        self._waiting: set[Root] = set()
        self._working_since: float | None = None  # while there are changes to take in
        self._attachment = _Attachment()

    @property
    def busy(self) -> bool:
        """Whether a full sync is running or about to."""
        return self._completed < self._requested

    def start(self) -> None:
        self._home.create()
        # Load the words for a failure now: the failure may be that Memex's own files have been removed.
        str(Note("storage.busy"))
        for thread in self._threads:
            thread.start()

    def refresh(self) -> None:
        self._requested += 1

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            if thread.is_alive():
                thread.join(5)

    def _run(self) -> None:
        polling = False
        while not self._stopping.is_set():
            try:
                self._watch(polling)
            except (OSError, RuntimeError) as error:
                logger.warning("Cannot watch for changes (%s); checking at intervals instead.", error)
                polling = polling or not isinstance(error, FileNotFoundError)
                self._stopping.wait(1)
            except Exception as error:
                logger.exception("The watcher failed and starts again.")
                crash = Note("storage.crashed", cause=type(error).__name__, log=self._home.log)
                self._fail(error.note if isinstance(error, MemexError) else crash)
                self._stopping.wait(_RETRY_SECONDS)
        self._attachment.close()

    def _watch(self, polling: bool) -> None:
        """Returns when the set of folders to watch has changed."""
        present, settings = _identities(roots_to_read(self._home)), self._settings()
        folders = {root: root.path.resolve() for root in present if root.path.is_dir()}
        files = {root: _signature(root.path) for root in present if root not in folders}
        next_look = time.monotonic() + _NEW_ROOTS_SECONDS
        if not self._completed:
            self._sync_all()  # The first index need not wait for the watches.
        # Whatever was written before the watches were in place is caught by one look at the whole.
        self._waiting.update(present)
        for changes in self._notifications(list(folders.values()), polling):
            if not self._home.path.is_dir():
                continue  # A sync would make it again.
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
                started = time.thread_time()
                roots = roots_to_read(self._home)
                cost = time.thread_time() - started  # It grows with the number of projects.
                next_look = time.monotonic() + max(_NEW_ROOTS_SECONDS, cost / _LOOKING_SHARE)
            if present != _identities(roots):
                return
            if self._is_full_sync_due():
                self._sync_all()
            if self._waiting:
                self._sync_waiting()
            elif time.monotonic() > self._next_merge:
                self._merge()

    def _notifications(
        self, folders: list[Path], polling: bool
    ) -> Iterable[set[tuple[watchfiles.Change, str]]]:
        """The changes of each tick, even if there are none."""
        if not folders:
            return iter(lambda: None if self._stopping.wait(_TICK_MS / 1000) else set(), None)
        return watchfiles.watch(
            *folders,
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

    def _settings(self) -> object:
        """What calls for a full sync when it changes. That also finishes a forgetting that was cut off."""
        archive = self._home.archive
        return [
            _signature(path) for path in (self._home.config, archive / "roots.json", archive / "forgotten")
        ]

    def _is_full_sync_due(self) -> bool:
        path = database.locate(self._home)
        if self._attachment.is_lost(path):
            database.report_detached(path)
        remaining = self._next_full_sync - time.monotonic()
        return self.busy or remaining <= 0 or (database.needs_mending(path) and remaining > _RETRY_SECONDS)

    def _sync_waiting(self) -> None:
        self._working_since = self._working_since or time.time()
        try:
            changed = sync_changes(self._home, list(self._waiting), most_bytes=_LARGEST_IN_PROCESS_BYTES)
        except Busy:
            return
        except MemexError as error:
            self._fail(error.note)
            changed = 0
        self._waiting.clear()
        self._working_since = None
        if changed is None:
            self._sync_all()
        elif changed:
            self._note_change()

    def _note_change(self) -> None:
        self._next_merge = time.monotonic() + _IDLE_SECONDS
        if self._on_change:
            self._on_change()

    def _merge(self) -> None:
        """A little in each tick, so that changes never wait for long."""
        try:
            is_done = not merge_segments(self._home, _MERGE_SECONDS)
        except Busy:
            return
        except MemexError as error:  # Searches are only slower without it, and the next sync meets the fault.
            logger.warning("Cannot merge the full-text index: %s", error)
            is_done = True
        if is_done:
            self._next_merge = float("inf")

    def _sync_all(self) -> None:
        requested = self._requested
        self._working_since = self._working_since or time.time()
        self._next_full_sync = float("inf")
        try:
            status = run_child(self._home, "datasette_memex.ingest", self._stopping)
        except OSError as error:
            self._fail(Note("storage.cannot_start", program=sys.executable, cause=error.strerror or error))
        else:
            if not status:
                clear_failure(self._home)
                self._next_full_sync = time.monotonic() + _FULL_SYNC_SECONDS
            elif not self._stopping.is_set():
                crash = Note("storage.crashed", cause=f"status {status}", log=self._home.log)
                recorded = read_failure(self._home)
                self._fail(recorded if recorded and recorded.code != "storage.stalled" else crash)
        self._completed, self._working_since = requested, None
        self._note_change()

    def _fail(self, cause: Note) -> None:
        """Only a full sync that succeeds clears the record."""
        logger.warning("%s", cause)
        record_failure(self._home, cause)
        self._working_since = None
        self._next_full_sync = min(self._next_full_sync, time.monotonic() + _RETRY_SECONDS)

    def _report_stalls(self) -> None:
        """Changes are waiting, and neither this process nor the one that holds the lock writes anything."""
        stall = None
        while not self._stopping.wait(_STALL_SECONDS / 10):
            since = self._working_since
            if since and time.time() - since > _STALL_SECONDS:
                since = max(since, _last_write(self._home))
            if since and time.time() - since > _STALL_SECONDS:
                if not read_failure(self._home):
                    stall = Note("storage.stalled", time=file_time(int(since * 1000)))
                    record_failure(self._home, stall)
            elif stall:
                if read_failure(self._home) == stall:
                    clear_failure(self._home)
                stall = None


class _Attachment:
    """Notices that the index's `-shm` file has been deleted while this process has the index open.

    All of a process's connections to a file share one mapping of it. So none of them, old or new, can be
    trusted again until the index is in a new file.
    """

    def __init__(self) -> None:
        self._db: sqlite3.Connection | None = None
        self._inodes: list[int | None] = []

    def is_lost(self, path: Path) -> bool:
        inodes = [_inode(path), _inode(f"{path}-shm"), _inode(f"{path}-wal")]
        if self._db and inodes[0] == self._inodes[0]:
            return inodes != self._inodes
        self.close()
        with suppress(sqlite3.Error):
            self._db = database.connect(path, "mode=rw")
            self._db.execute("PRAGMA user_version")
        self._inodes = [inodes[0], _inode(f"{path}-shm"), _inode(f"{path}-wal")]
        return False

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None


def _last_write(home: Home) -> float:
    """When a sync, or a rebuild beside the index, last wrote."""
    times = [0.0]
    for path in [*home.path.glob("memex.db*"), *home.path.glob("index/memex.db*")]:
        with suppress(OSError):
            times.append(0 if path.name.endswith("-shm") else path.stat().st_mtime)
    return max(times)


def _inode(path: str | Path) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None


def _identities(roots: list[Root]) -> dict[Root, int]:
    """The roots that exist, with their inodes: a folder that was made anew needs a new watch."""
    inodes = {root: _inode(root.path) for root in roots}
    return {root: inode for root, inode in inodes.items() if inode is not None}


def _signature(path: Path) -> list[tuple[int, int]]:
    """The size and time of a file, and of its write-ahead log if it has one."""
    found = []
    for name in (path, f"{path}-wal"):
        with suppress(OSError):
            status = os.stat(name)
            found.append((status.st_size, status.st_mtime_ns))
    return found
