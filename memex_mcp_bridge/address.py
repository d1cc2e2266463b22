"""How processes on one machine find the server of a data folder.

The server holds `server.lock` for as long as it lives, and describes itself in `server.json`. Bridges of
different versions read that file, so its keys can be added to but never changed.
"""

import json
import os
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

ADDRESS_FILE = "server.json"
LOCK_FILE = "server.lock"
LOG_FILE = "server.log"
PROOF_HEADER = "x-memex-proof"


@dataclass(frozen=True)
class Address:
    """`key` and `proof` die with the server: whoever takes its port gets nothing of use and cannot pose as it."""

    url: str  # with any base path, without a closing slash
    pid: int
    version: str
    machine: str
    options: list[str]  # of `memex serve`, for a successor
    key: str = field(repr=False)  # accepted in place of the token
    proof: str = field(repr=False)  # returned to those who send the key

    def is_older_than(self, version: str) -> bool:
        return _rank(self.version) < _rank(version)


def _rank(version: str) -> tuple[tuple[int, ...], int, str]:
    """A pre-release sorts before its release."""
    release = re.match(r"[\d.]*", version)
    numbers = [int(part) for part in re.findall(r"\d+", release[0] if release else "")]
    suffix = version[release.end() if release else 0 :]
    return (*numbers, 0, 0, 0)[:4], -bool(re.match(r"a|b|rc|dev", suffix)), suffix


def write_address(folder: Path, address: Address) -> None:
    draft = folder / f"{ADDRESS_FILE}.new"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w", encoding="utf-8") as file:
        json.dump(asdict(address), file)
    draft.replace(folder / ADDRESS_FILE)


def is_claimed(folder: Path) -> bool:
    """Whether a server lives, though it may be starting or stopping. Clears away a dead one's address."""
    from filelock import FileLock, Timeout  # Slow to import, and most commands never get here.

    try:
        with FileLock(folder / LOCK_FILE, timeout=0):
            (folder / ADDRESS_FILE).unlink(missing_ok=True)
    except Timeout:
        return True
    except OSError:
        pass
    return False


def live_address(folder: Path) -> Address | None:
    if not os.path.exists(folder / ADDRESS_FILE) or not is_claimed(folder):
        return None
    try:
        stored = json.loads((folder / ADDRESS_FILE).read_bytes())
        return Address(**{name: stored[name] for name in Address.__dataclass_fields__})
    except (OSError, ValueError, KeyError, TypeError):
        return None
