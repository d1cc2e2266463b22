"""Being a data folder's one server, and noticing when to stop being it. Quick to import."""

import os
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from memex_mcp_bridge.address import LOCK_FILE, PID_FILE, Address, live_address, was_stopped_since

from ..config import Home
from ..errors import Conflict

_CLAIM_SECONDS = 20
_held: set[Home] = set()


class AlreadyRunning(Conflict):
    def __init__(self, address: Address) -> None:
        super().__init__("server.already_running", url=address.url)
        self.address = address


class StoppedWhileStarting(Conflict):
    def __init__(self) -> None:
        super().__init__("server.stopped_while_starting")


@contextmanager
def server_lock(home: Home) -> Iterator[None]:
    """Be the folder's one server. May be nested. Raises `AlreadyRunning`."""
    if home in _held:
        yield
        return
    home.create()
    lock = _acquire(home)
    _held.add(home)
    try:
        home.address.unlink(missing_ok=True)
        with suppress(OSError):
            (home.path / PID_FILE).write_text(f"{os.getpid()} {socket.gethostname()}", encoding="utf-8")
        yield
    finally:
        _held.discard(home)
        lock.release()


def _acquire(home: Home) -> FileLock:
    """Another server may hold the lock for a while without an address, as it starts or stops."""
    lock = FileLock(home.path / LOCK_FILE)
    deadline = time.monotonic() + _CLAIM_SECONDS
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            if address := live_address(home.path):
                raise AlreadyRunning(address) from None
            if time.monotonic() > deadline:
                raise Conflict("server.lock_held", path=lock.lock_file) from None
    return lock


class Lifetime:
    """Remembers the files that a server depends on. Create it while holding `server_lock`."""

    def __init__(self, home: Home, asked_at: float) -> None:
        self._home = home
        self._asked_at = asked_at
        self._lock_inode = self._current_lock_inode()
        self._install = _install_signature()

    def check_not_stopped(self) -> None:
        if was_stopped_since(self._home.path, self._asked_at):
            raise StoppedWhileStarting

    def folder_is_gone(self) -> bool:
        """Also if another folder has taken its place, for then the lock that is held guards nothing."""
        inode = self._current_lock_inode()
        return inode is None or inode != self._lock_inode

    def install_changed(self) -> bool:
        """Full syncs start Python anew and modules are imported late, so both need the same files."""
        return _install_signature() != self._install

    def _current_lock_inode(self) -> int | None:
        try:
            return os.stat(self._home.path / LOCK_FILE).st_ino
        except OSError:
            return None


def _install_signature() -> tuple[bool, int | None]:
    try:
        written = os.stat(__file__).st_mtime_ns
    except OSError:
        written = None
    return os.path.exists(sys.executable), written
