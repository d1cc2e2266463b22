"""Merges the segments of the full-text indexes. Each commit adds one, and each look-up reads them all."""

import sqlite3
import time
from contextlib import closing

from ..archive.locks import locked
from ..config import Home
from ..db import database
from . import index_file

FULL_TEXT_TABLES = ("messages_fts", "tool_calls_fts", "asides_fts")

_PAGES_A_STEP = 200
_FRAGMENTED = 0.1  # the share of an index outside its largest segment that is worth rewriting all of it for


def merge_segments(home: Home, seconds: float) -> bool:
    """Merge for about so long, and return whether more is left to do. Raises `Busy` during a sync."""
    deadline = time.monotonic() + seconds
    with locked(home, "sync", wait=False):
        path = database.locate(home)
        if not path.exists():
            return False
        with closing(index_file.connect_for_writing(path)) as db, database.explained(path):
            db.execute("PRAGMA cache_size = -2000")  # Each page is read once, and a server keeps the memory.
            return not all(_merge(db, table, deadline) for table in FULL_TEXT_TABLES)


def _merge(db: sqlite3.Connection, table: str, deadline: float) -> bool:
    """Whether the index is done. A merge that was begun goes on where it stopped, also in another process."""
    while time.monotonic() < deadline:
        # A positive number goes on with a merge. A negative one begins to merge all segments into one.
        if _step(db, table, _PAGES_A_STEP):
            continue
        if not (_is_fragmented(db, table) and _step(db, table, -_PAGES_A_STEP)):
            return True
    return False


def _step(db: sqlite3.Connection, table: str, pages: int) -> bool:
    """Whether there was anything to do, which FTS5 tells only by the number of rows that it changed."""
    before = db.total_changes
    db.execute(f"INSERT INTO {table} ({table}, rank) VALUES ('merge', ?)", (pages,))
    return db.total_changes - before > 1


def _is_fragmented(db: sqlite3.Connection, table: str) -> bool:
    sizes = [size for (size,) in db.execute(f"SELECT max(pgno) FROM {table}_idx GROUP BY segid")]
    return len(sizes) > 1 and max(sizes) < (1 - _FRAGMENTED) * sum(sizes)
