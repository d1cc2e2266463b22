"""The state of the index."""

import json
import sqlite3
from collections import Counter

from ..index.counts import count_rows
from ..index.database import read_meta
from ..index.ledger import read_problems
from ..wire.budget import Reply

_EXAMPLES = 20
_STATE = """
SELECT (SELECT value FROM meta WHERE key = 'progress'), EXISTS (SELECT 1 FROM meta WHERE key = 'last_sync'),
       EXISTS (SELECT 1 FROM projects)
"""


def index_status(db: sqlite3.Connection) -> Reply:
    lines, files, problems = read_problems(db, _EXAMPLES)
    unknown: Counter[str] = Counter()
    for (types,) in db.execute("SELECT unknown_types FROM logs WHERE unknown_types IS NOT NULL"):
        unknown.update(json.loads(types))
    examples = [
        {"path": problem.path, "line": problem.line, "reason": problem.reason} for problem in problems
    ]
    return {
        "counts": count_rows(db),
        "lastSync": read_meta(db, "last_sync"),
        "progress": read_meta(db, "progress"),
        "skipped": {"lines": lines, "files": files, "examples": examples},
        "unknownTypes": dict(unknown),
    }


def incompleteness(db: sqlite3.Connection) -> tuple[str, bool]:
    """A note if indexing is under way, and whether the index is empty."""
    progress, synced, filled = db.execute(_STATE).fetchone()
    if synced and not progress:
        return "", not filled
    so_far = " ({done} of {total} files)".format(**json.loads(progress)) if progress else ""
    subject = "Indexing" if synced else "The first index"
    return f"{subject} is still running{so_far}, so older sessions may be missing.", not filled
