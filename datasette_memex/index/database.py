"""Finds, opens and replaces the index file. A file without Memex's mark is never changed."""

import json
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

from ..archive.durable import make_private_folder, open_private, writing
from ..archive.locks import locked
from ..config import Home
from ..errors import IndexUnusable, Unavailable
from ..sources.database import sqlite_uri
from .schema import APPLICATION_ID, SCHEMA_VERSION, migrate

Kind = Literal["memex", "foreign", "missing"]

_PAGE_BYTES = 8192
_FULL_TEXT_SETTINGS = {"automerge": 8, "crisismerge": 32, "hashsize": 16 * 1024 * 1024}
_READER_PATIENCE_SECONDS = 60


def connect(path: Path, parameters: str = "mode=ro") -> sqlite3.Connection:
    return sqlite3.connect(
        sqlite_uri(path.absolute(), parameters),
        uri=True,
        timeout=30,
        isolation_level=None,
        check_same_thread=False,
        cached_statements=256,
    )


def kind_of(path: Path) -> Kind:
    if not path.is_file():
        return "foreign" if os.path.lexists(path) else "missing"
    try:
        # Only through SQLite: closing a plain handle would drop this process's locks on the file.
        with closing(connect(path, "immutable=1")) as db:
            # This lets it read a file that is shorter than its header says, as one is during a checkpoint.
            db.execute("PRAGMA writable_schema = ON")
            (mark,) = db.execute("PRAGMA application_id").fetchone()
    except sqlite3.DatabaseError:
        return "foreign"
    return "memex" if mark == APPLICATION_ID else "foreign"


def locate(home: Home) -> Path:
    """`memex.db`, or `index/memex.db` where another program's file has, or once had, that place."""
    first, second = home.path / "memex.db", home.path / "index" / "memex.db"
    kind = kind_of(first)
    if kind == "memex" or (kind == "missing" and kind_of(second) != "memex"):
        return first
    if kind_of(second) in ("memex", "missing"):
        return second
    raise Unavailable("storage.place_taken", path=second)


def prepare(home: Home) -> Path:
    """Make sure that there is an index that opens, if only an empty one."""
    home.create()
    with locked(home, "create"):
        path = locate(home)
        try:
            connect_for_writing(path).close()
        except IndexUnusable:
            create(path)
    return path


def discard(home: Home) -> None:
    """Put an empty index in place of a damaged one."""
    with locked(home, "create"):
        create(locate(home))


def create(path: Path) -> None:
    aside = path.with_name(f"{path.name}.new")
    with writing(path):
        make_private_folder(path.parent)
        remove(aside)
        os.close(open_private(aside, os.O_CREAT | os.O_WRONLY))
        try:
            with closing(connect(aside, "mode=rw")) as db:
                db.executescript(
                    f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                    f"PRAGMA application_id = {APPLICATION_ID}"
                )
                migrate(db)
                for table in ("messages_fts", "tool_calls_fts", "asides_fts"):
                    db.executemany(
                        f"INSERT INTO {table} ({table}, rank) VALUES (?, ?)", _FULL_TEXT_SETTINGS.items()
                    )
                write_meta(db, "build", os.urandom(8).hex())  # tells caches that row ids start afresh
                db.executescript("PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL")  # flushes it all
        except sqlite3.Error as error:
            remove(aside)
            raise explain(error, path) from error
        remove(path)
        os.replace(aside, path)


def remove(path: Path) -> None:
    for suffix in ("-wal", "-shm", "-journal", ".damaged", ""):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def report_damage(path: Path) -> None:
    """Leave word for the next sync, which may not touch the damaged pages itself."""
    try:
        Path(f"{path}.damaged").touch(mode=0o600)
    except OSError:
        return


def needs_mending(path: Path) -> bool:
    return not path.exists() or os.path.exists(f"{path}.damaged")


def check_version(db: sqlite3.Connection, path: Path) -> int:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > SCHEMA_VERSION:
        raise Unavailable("storage.newer", path=path)
    return int(version)


def connect_for_writing(path: Path) -> sqlite3.Connection:
    """Raises `IndexUnusable` if the file is missing or damaged."""
    if needs_mending(path):
        raise IndexUnusable("storage.index_unusable", path=path)
    db = connect(path, "mode=rw")
    try:
        check_version(db, path)
        migrate(db)
        db.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -24000; PRAGMA journal_size_limit = 8000000;"
            "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = OFF; SELECT count(*) FROM meta"
        )
    except BaseException as error:
        db.close()
        if isinstance(error, sqlite3.Error):
            raise explain(error, path) from error
        raise
    return db


def explain(error: sqlite3.Error, path: Path) -> Unavailable:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or "no such table" in str(error):
        return IndexUnusable("storage.index_damaged", path=path, cause=error)
    if "no such module: fts5" in str(error):
        return Unavailable("storage.no_fts5")
    return Unavailable("storage.sqlite_failed", path=path, cause=error)


def copy_into(source: sqlite3.Connection, live: sqlite3.Connection) -> None:
    """Replace all of `live` in one transaction, which its readers survive, and leave no old page on disk."""
    source.backup(live)
    deadline = time.monotonic() + _READER_PATIENCE_SECONDS
    while live.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        if time.monotonic() > deadline:
            raise Unavailable("storage.read_held")
        time.sleep(0.1)


def read_meta(db: sqlite3.Connection, key: str) -> Any:
    row = db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
    return json.loads(row[0]) if row else None


def write_meta(db: sqlite3.Connection, key: str, value: object) -> None:
    db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, json.dumps(value)))
