"""Opens another program's SQLite file without changing it or holding up its writer."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath


def sqlite_uri(path: PurePath, parameters: str) -> str:
    """For an absolute path. SQLite refuses a host in a URI, so a UNC path's goes into the path."""
    location = path.as_uri().removeprefix("file:")
    return f"file:{'' if location.startswith('///') else '//'}{location}?{parameters}"


@contextmanager
def reading_store(path: Path) -> Iterator[sqlite3.Connection]:
    """One snapshot of the file. Text that is not UTF-8 is read with replacement characters.

    Raises `sqlite3.OperationalError` at the end if a writer may have torn what was read.
    """
    # Even a read-only open would leave `-wal` and `-shm` files beside a file that has none, or lock it.
    has_wal, before = os.path.exists(f"{path}-wal"), _stamp(path)
    uri = sqlite_uri(path.absolute(), "mode=ro" if has_wal else "immutable=1")
    with closing(sqlite3.connect(uri, uri=True, isolation_level=None)) as db:
        db.text_factory = lenient_text
        db.execute("BEGIN")
        yield db
    if not has_wal and (_stamp(path) != before or _is_in_transaction(path)):
        raise sqlite3.OperationalError("it was being written; the next sync reads it again")


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _is_in_transaction(path: Path) -> bool:
    """Between transactions a rollback journal is missing, empty, or begins with zeros."""
    try:
        with open(f"{path}-journal", "rb") as journal:
            return any(journal.read(8))
    except OSError:
        return False


def lenient_text(data: bytes) -> str:
    return data.decode(errors="replace")
