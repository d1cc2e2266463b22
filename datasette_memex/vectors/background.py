"""Keeps the vectors up to date while a server runs.

The work is done by a process of its own. There it can have the lowest priority on every system, never
holds the server's interpreter lock, and gives its memory back when there is nothing to do.
"""

import subprocess
import sys
import threading
import time
from contextlib import suppress

from ..config import Home
from .model import record_path

# How often to pass wakes on, and to look whether `memex embed` has been run.
POLL_SECONDS = 1.0
# The wait after a failure, such as an endpoint that is down, doubles between these.
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 2.0, 120.0
_STOP_SECONDS = 5.0


class BackgroundEmbedder:
    """Does nothing until `memex embed` has turned vectors on."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._woken, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="memex-embedder", daemon=True)
        self._worker: subprocess.Popen[bytes] | None = None
        self._not_before, self._retry = 0.0, _FIRST_RETRY_SECONDS

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        """Say that the index has changed. Returns at once."""
        self._woken.set()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        seen = None
        try:
            while not self._stopping.is_set():
                record = self._record_time()
                if record is None:
                    self._end_worker()
                else:
                    if record != seen:
                        self._not_before = 0.0
                        self._woken.set()
                    self._notice_exit()
                    if self._woken.is_set() and time.monotonic() >= self._not_before:
                        self._woken.clear()
                        self._nudge_worker()
                seen = record
                self._stopping.wait(POLL_SECONDS)
        finally:
            self._end_worker()

    def _notice_exit(self) -> None:
        status = self._worker.poll() if self._worker else None
        if status is not None:
            self._end_worker()
        if status:
            in_a_row = time.monotonic() < self._not_before + _LAST_RETRY_SECONDS and self._not_before
            self._retry = min(self._retry * 2, _LAST_RETRY_SECONDS) if in_a_row else _FIRST_RETRY_SECONDS
            self._not_before = time.monotonic() + self._retry
            self._woken.set()

    def _record_time(self) -> int | None:
        try:
            return record_path(self._home).stat().st_mtime_ns
        except OSError:
            return None

    def _nudge_worker(self) -> None:
        try:
            self._worker = self._worker or self._start_worker()
            assert self._worker.stdin
            self._worker.stdin.write(b"\n")
        except OSError:
            self._woken.set()

    def _start_worker(self) -> "subprocess.Popen[bytes]":
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.IDLE_PRIORITY_CLASS | subprocess.CREATE_NO_WINDOW
        return subprocess.Popen(
            # -P: a module in the current folder must not be taken for ours.
            [sys.executable, "-P", "-m", "datasette_memex.vectors.worker", str(self._home.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            creationflags=flags,
        )

    def _end_worker(self) -> None:
        worker, self._worker = self._worker, None
        if worker and worker.stdin:
            worker.stdin.close()
            worker.kill()  # Safe: each batch is one transaction.
            with suppress(subprocess.TimeoutExpired):
                worker.wait(_STOP_SECONDS)
