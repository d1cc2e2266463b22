"""The state of the index."""

import json
import sqlite3
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from memex_mcp_bridge.version import __version__

from ..config import Home
from ..errors import Unavailable
from ..index.counts import count_rows
from ..index.database import read_meta
from ..index.ledger import read_problems
from ..models.status import Counts, Folder, Progress, Skipped, SkippedInput, Status
from ..wording import Note

if TYPE_CHECKING:
    from ..vectors.nearest import Vectors

_EXAMPLES = 20

_STATE = """
SELECT (SELECT value FROM meta WHERE key = 'progress'), EXISTS (SELECT 1 FROM meta WHERE key = 'last_sync'),
       EXISTS (SELECT 1 FROM projects)
"""


def index_status(db: sqlite3.Connection, home: Home, database: Path, vectors: "Vectors") -> Status:
    notes = index_notes(db, home)
    try:
        coverage = vectors.coverage(db)
    except Unavailable as error:
        coverage = None
        notes.append(error.note)
    if database == home.path / "index" / "memex.db":
        notes.append(Note("status.index_elsewhere", usual=home.path / "memex.db", actual=database))
    lines, files, problems = read_problems(db, _EXAMPLES)
    unknown_types: Counter[str] = Counter()
    for (types,) in db.execute("SELECT unknown_types FROM logs WHERE unknown_types IS NOT NULL"):
        unknown_types.update(json.loads(types))
    progress = read_meta(db, "progress")
    return Status(
        version=__version__,
        database=database,
        archive=home.archive,
        counts=msgspec.convert(count_rows(db), Counts),
        last_sync=read_meta(db, "last_sync"),
        progress=Progress(**progress) if progress else None,
        skipped=Skipped(lines, files, [SkippedInput(each.path, each.line, each.reason) for each in problems]),
        unknown_types=dict(unknown_types),
        roots=_folders(home),
        vectors=coverage,
        notes=notes,
    )


def index_notes(db: sqlite3.Connection, home: Home) -> list[Note]:
    """What every reply must say about the index: that it is incomplete, or empty."""
    progress, is_synced, is_filled = db.execute(_STATE).fetchone()
    so_far = Note("status.so_far", **json.loads(progress)) if progress else ""
    if not is_synced:
        return [Note("status.first_index_running", so_far=so_far)]
    if progress:
        return [Note("status.index_running", so_far=so_far)]
    if not is_filled:
        return [Note("status.no_history", folders=[folder.path for folder in _folders(home)])]
    return []


def _folders(home: Home) -> list[Folder]:
    from ..index.roots import all_roots

    return [Folder(root.source, root.path, root.path.is_dir()) for root in all_roots(home)]
