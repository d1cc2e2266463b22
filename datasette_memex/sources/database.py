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
    """One snapshot of the file. Text that is not UTF-8 is read with replacement characters."""
    # Even a read-only open would leave `-wal` and `-shm` files beside a file that has none.
    mode = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
    with closing(sqlite3.connect(sqlite_uri(path.absolute(), mode), uri=True, isolation_level=None)) as db:
        db.text_factory = lenient_text
        db.execute("BEGIN")
        yield db


def lenient_text(data: bytes) -> str:
    return data.decode(errors="replace")
