"""Exchanges with the remote while a server runs, whenever either side may have changed."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ..archive.folder import Archive
from ..config import Home
from ..errors import MemexError
from ..ingest.child import run_child
from .carriers import carrier_for
from .settings import Settings, is_rclone_place, read_settings

logger = logging.getLogger(__name__)

_TICK_SECONDS = 2
# While an agent keeps writing, the gap between exchanges doubles up to the longest.
_SHORTEST_GAP_SECONDS = 2
_LONGEST_GAP_SECONDS = 60
_RCLONE_LOOK_SECONDS = 120  # Each look is a request to another computer, and may be paid for.
_ANYWAY_SECONDS = 900


class BackgroundExchanger:
    def __init__(self, home: Home, on_change: Callable[[], None]) -> None:
        self._home, self._on_change = home, on_change
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="memex-remote", daemon=True)
        self._archive_changes = 0
        self._listing: object = None
        self._next_listing = 0.0

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        """The archive's logs have changed."""
        self._archive_changes += 1

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(1)  # It may hang on a share that has gone away.

    def _run(self) -> None:
        exchanged, ended, gap = None, -_ANYWAY_SECONDS + time.monotonic(), 0.0
        while not self._stopping.wait(_TICK_SECONDS):
            waited = time.monotonic() - ended
            settings = self._settings()
            if not settings or waited < gap:
                continue
            state = self._local_state(), self._remote_state(settings), settings
            if state == exchanged and waited < _ANYWAY_SECONDS:
                continue
            is_busy = waited < gap + _LONGEST_GAP_SECONDS / 10
            gap = min(gap * 2, _LONGEST_GAP_SECONDS) if is_busy else _SHORTEST_GAP_SECONDS
            exchanged = state if self._exchange() else None
            ended, gap = time.monotonic(), gap if exchanged else max(gap * 2, _SHORTEST_GAP_SECONDS)

    def _settings(self) -> Settings | None:
        with suppress(MemexError):
            return read_settings(self._home)
        return None

    def _local_state(self) -> object:
        times = Archive(self._home.archive).records_stamp()
        with suppress(OSError):
            times.append(self._home.config.stat().st_mtime_ns)
        return self._archive_changes, times

    def _remote_state(self, settings: Settings) -> object:
        """The other machines' files, and whether this one has any."""
        if time.monotonic() >= self._next_listing:
            self._next_listing = time.monotonic() + (
                _RCLONE_LOOK_SECONDS if is_rclone_place(settings.place) else 0
            )
            try:
                files = carrier_for(settings).list_files()
            except MemexError:
                self._listing = None
            else:
                others = {name: file for name, file in files.items() if not name.startswith(settings.writer)}
                self._listing = others, len(others) < len(files)
        return self._listing

    def _exchange(self) -> bool:
        try:
            # `memex status` gives the reason of a failure, and the log would fill with it.
            status = run_child(self._home, "datasette_memex.remote", self._stopping, quiet=True)
        except OSError as error:
            logger.warning("Cannot start an exchange with the remote: %s", error)
            return False
        self._on_change()
        return status == 0
