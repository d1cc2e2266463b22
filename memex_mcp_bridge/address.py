"""How processes on one machine find the server of a data folder.

The server holds `server.lock` for as long as it lives, and describes itself in `server.json`. Bridges of
different versions read that file, so its keys can be added to but never changed.
"""

import json
import os
import time
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

from packaging.version import InvalidVersion, Version

ADDRESS_FILE = "server.json"
LOCK_FILE = "server.lock"
LOG_FILE = "server.log"
PID_FILE = "server.pid"  # "PID MACHINE", written before the server has an address
STOP_FILE = "server.stop"  # when `memex stop` last ran, which a server that is still starting obeys
PROOF_HEADER = "x-memex-proof"


@dataclass(frozen=True)
class Address:
    """`key` and `proof` are new for each server, so a program that later takes its port cannot pose as it."""

    url: str  # with any base path, without a closing slash
    pid: int
    version: str
    machine: str
    options: list[str]  # of `memex serve`, for a successor
    key: str = field(repr=False)  # accepted in place of the token
    proof: str = field(repr=False)  # returned to those who send the key
    install_changed: bool = False  # its files were removed or replaced, so it cannot go on archiving

    def is_older_than(self, version: str) -> bool:
        return _rank(self.version) < _rank(version)

    def needs_replacing(self, version: str) -> bool:
        """Whether an installation of this version should put its own server in this one's place."""
        return self.install_changed or self.is_older_than(version)


def _rank(version: str) -> Version:
    try:
        return Version(version)
    except InvalidVersion:
        return Version("0")


def write_address(folder: Path, address: Address) -> None:
    draft = folder / f"{ADDRESS_FILE}.new"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w", encoding="utf-8") as file:
        json.dump(asdict(address), file)
    draft.replace(folder / ADDRESS_FILE)


def is_claimed(folder: Path) -> bool:
    """Whether a server lives, though it may be starting or stopping. Clears away a dead one's address."""
    from filelock import FileLock, Timeout  # Slow to import, and most commands never get here.

    if not os.path.exists(folder / LOCK_FILE):  # Taking the lock would make the folder anew.
        return False
    try:
        with FileLock(folder / LOCK_FILE, timeout=0):
            (folder / ADDRESS_FILE).unlink(missing_ok=True)
            (folder / PID_FILE).unlink(missing_ok=True)
    except Timeout:
        return True
    except OSError:
        pass
    return False


def live_address(folder: Path) -> Address | None:
    return read_address(folder) if os.path.exists(folder / ADDRESS_FILE) and is_claimed(folder) else None


def read_address(folder: Path) -> Address | None:
    try:
        stored = json.loads((folder / ADDRESS_FILE).read_bytes())
        return Address(**{key.name: stored[key.name] for key in fields(Address) if key.name in stored})
    except (OSError, ValueError, TypeError):
        return None


def was_stopped_since(folder: Path, moment: float) -> bool:
    try:
        return moment < float((folder / STOP_FILE).read_bytes()) <= time.time()
    except (OSError, ValueError):
        return False
