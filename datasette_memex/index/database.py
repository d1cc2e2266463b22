"""Finds, opens and replaces the index file. A file without Memex's mark is never changed."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from ..archive.durable import make_private_folder, open_private, writing
from ..archive.locks import locked
from ..config import Home
from ..errors import IndexUnusable, Unavailable
from ..sources.database import sqlite_uri
from .schema import APPLICATION_ID, SCHEMA_VERSION, migrate

Kind = Literal["memex", "foreign", "missing"]

_OLDEST_SQLITE = (3, 35)  # for RETURNING
_PAGE_BYTES = 8192
_FULL_TEXT_SETTINGS = {"automerge": 8, "crisismerge": 32, "hashsize": 16 * 1024 * 1024}
_DETACHED = b"detached"
_READER_PATIENCE_SECONDS = 60


def check_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        needed = ".".join(map(str, _OLDEST_SQLITE))
        raise Unavailable("storage.old_sqlite", found=sqlite3.sqlite_version, needed=needed)


def connect(path: Path, parameters: str = "mode=ro") -> sqlite3.Connection:
    check_sqlite()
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


def aside_of(path: Path) -> Path:
    """Where the holder of the sync lock builds the next index. Each sync deletes what it finds there."""
    return path.with_name(f"{path.name}.rebuild")


def prepare(home: Home) -> Path:
    """Make sure that there is an index that opens, if only an empty one."""
    home.create()
    with locked(home, "create"):
        path = locate(home)
        try:
            _open_for_writing(path).close()
        except IndexUnusable:
            _empty(path)
    return path


def discard(home: Home) -> None:
    """Put an empty index in place of a damaged one."""
    with locked(home, "create"):
        _empty(locate(home))


def _empty(path: Path) -> None:
    """Overwrite it through SQLite where possible: Windows cannot delete a file that a server has open."""
    if path.exists() and _mark(path) != _DETACHED:
        blank = path.with_name(f"{path.name}.blank")
        create(blank)
        try:
            with closing(connect(blank, "mode=rw")) as source, closing(connect(path, "mode=rw")) as live:
                live.execute("PRAGMA writable_schema = ON")  # The file may be shorter than it claims.
                source.backup(live)
                live.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            _mark_path(path).unlink(missing_ok=True)
            return
        except sqlite3.DatabaseError:
            pass
        finally:
            remove(blank)
    create(path)


def reattach(home: Home) -> None:
    """Move a detached index into a new file, which makes every process open it afresh."""
    path = locate(home)
    if _mark(path) != _DETACHED:
        return
    aside = aside_of(path)
    with locked(home, "create"), suppress(IndexUnusable), explained(path):
        remove(aside)
        Path(f"{path}-shm").unlink(missing_ok=True)  # It would point into a `-wal` that is gone.
        with closing(connect(path, "mode=rw")) as db:
            if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                return
            os.close(open_private(aside, os.O_CREAT | os.O_WRONLY))
            with closing(connect(aside, "mode=rw")) as copy:
                db.backup(copy)
                # The file may hold only part of the lost `-wal`, so it answers just until it is rebuilt.
                copy.execute("UPDATE meta SET value = json_remove(value, '$.settings') WHERE key = 'rules'")
        _put_in_place(aside, path)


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
        _put_in_place(aside, path)


def _put_in_place(new: Path, path: Path) -> None:
    for suffix in ("-wal", "-shm", "-journal"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
    os.replace(new, path)
    _mark_path(path).unlink(missing_ok=True)


def remove(path: Path) -> None:
    for suffix in ("-wal", "-shm", "-journal", ".damaged", ""):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def _mark_path(path: Path) -> Path:
    return Path(f"{path}.damaged")


def _mark(path: Path) -> bytes | None:
    try:
        return _mark_path(path).read_bytes()
    except OSError:
        return None


def report_damage(path: Path) -> None:
    """Leave word for the next sync, which may not touch the damaged pages itself."""
    with suppress(OSError):
        _mark_path(path).touch(mode=0o600)


def report_detached(path: Path) -> None:
    """Leave word that a process has the index open with a `-wal` and `-shm` that have been deleted."""
    with suppress(OSError), open(_mark_path(path), "wb", opener=open_private) as file:
        file.write(_DETACHED)


def needs_mending(path: Path) -> bool:
    return not path.exists() or _mark_path(path).exists()


def check_version(db: sqlite3.Connection, path: Path) -> int:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > SCHEMA_VERSION:
        raise Unavailable("storage.newer", path=path)
    return int(version)


def connect_for_writing(path: Path) -> sqlite3.Connection:
    """Raises `IndexUnusable` if the file is missing or damaged."""
    if needs_mending(path):
        raise IndexUnusable("storage.index_unusable", path=path)
    return _open_for_writing(path)


def _open_for_writing(path: Path) -> sqlite3.Connection:
    if not path.exists():
        raise IndexUnusable("storage.index_unusable", path=path)
    db = connect(path, "mode=rw")
    try:
        if check_version(db, path) < SCHEMA_VERSION:
            _upgrade(db, path)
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


def _upgrade(db: sqlite3.Connection, path: Path) -> None:
    try:
        migrate(db)
    except sqlite3.OperationalError:
        db.rollback()
        if check_version(db, path) < SCHEMA_VERSION:  # Else another process has just done it.
            raise


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn the errors of SQLite and the system into `Unavailable`."""
    try:
        yield
    except sqlite3.Error as error:
        raise explain(error, path) from error
    except OSError as error:
        cause = error.strerror or error
        raise Unavailable("storage.cannot_use", path=error.filename or path, cause=cause) from error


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
