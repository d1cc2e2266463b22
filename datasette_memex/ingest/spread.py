"""Redacts a newly known secret in the rows that were written before it was known, and leaves no trace of it.

Each step can be repeated, and the index records the end last, so the next sync finishes what was cut off.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from ..archive.durable import open_private
from ..archive.folder import Archive, digest
from ..archive.secrets import Secrets, keep_secrets, read_key, read_secrets, secret_id
from ..config import Home
from ..db import database
from ..db.ids import RowId
from ..db.vector_cache import prune
from ..text.secrets.known import KnownValues
from . import index_file
from .context import Context
from .derive.facts.registry import TABLES
from .find.discover import Discovery
from .read.jobs import Job
from .rescue import rescue_logs
from .run import run
from .segments import FULL_TEXT_TABLES
from .write.writer import Writer

_SPREAD = "secrets_spread"  # stands for the values that no row holds
_TRACES = "secrets_left_traces"  # set while free pages, the full-text index or vectors may hold one
_ROWS_AT_ONCE = 32  # Starting a scan takes longer than scanning a row.

# Each gives a session's number, a log's name or null, and then texts.
_TEXTS = (
    f"SELECT {RowId.session_sql('id')}, CAST(content AS BLOB) FROM messages",
    f"SELECT {RowId.session_sql('id')}, CAST(input AS BLOB), CAST(output AS BLOB) FROM tool_calls",
    f"SELECT {RowId.session_sql('id')}, CAST(content AS BLOB) FROM asides",
    "SELECT log, CAST(json_array(own_title, cwd, branches, model, repository) AS BLOB) FROM sessions",
    "SELECT log, CAST(title AS BLOB) FROM record_titles",
    "SELECT log, state FROM checkpoints",
    "SELECT null, CAST(summary AS BLOB), CAST(tags AS BLOB) FROM annotations",
)
_SIGHTINGS = f"SELECT DISTINCT {RowId.session_sql('message_id')}, secret FROM secret_sightings"


def is_spread(archive: Archive, db: sqlite3.Connection) -> bool:
    """Whether `spread` has nothing to do."""
    done = database.read_meta(db, _SPREAD) or ""
    return done == _version(archive, read_secrets(archive)) and not database.read_meta(db, _TRACES)


def spread(
    home: Home, context: Context, db: sqlite3.Connection, index_annotations: Callable[[Context, Writer], None]
) -> None:
    """The caller holds the sync lock."""
    archive = context.archive
    while not is_spread(archive, db):  # Reading a log again can bring more to light.
        secrets = read_secrets(archive)
        context = Context(archive, context.config)
        leaking = set(_holders(db, context.redactor.known))
        if leaking:
            database.write_meta(db, _TRACES, True)
        writer = Writer(db, archive)
        _derive_again(context, writer, leaking | _with_unknown_ids(archive, db, secrets))
        index_annotations(context, writer)
        database.write_meta(db, _SPREAD, _version(archive, secrets))
        if database.read_meta(db, _TRACES):
            database.start_build(db)
            _erase_traces(home, db, database.locate(home))
            db.execute("DELETE FROM meta WHERE key = ?", (_TRACES,))


def drop_unseen_secrets(archive: Archive, db: sqlite3.Connection) -> None:
    """After a rebuild: a secret is forgotten with the last session that held it."""
    keep_secrets(archive, {secret for _, secret in db.execute(_SIGHTINGS)})


def _version(archive: Archive, secrets: Secrets) -> str:
    """Changes with each value to spread and with the key, and gives no way to test a guess."""
    values = sorted(value for values in secrets.values() for value in values)
    return secret_id(read_key(archive), digest(*values)) if secrets else ""


def _holders(db: sqlite3.Connection, known: KnownValues) -> Iterator[int | str | None]:
    """The sessions and logs that hold a known value. The full-text index misses one inside a longer word."""
    for query in (*_TEXTS, *_fact_texts(db)) if known.values else ():
        cursor = db.execute(query)
        while rows := cursor.fetchmany(_ROWS_AT_ONCE):
            candidates = known.scan(b"\n".join([data for row in rows for data in row[1:] if data]))
            for holder, *texts in rows if candidates else ():
                if any(any(known.find(data.decode(errors="replace"), candidates)) for data in texts if data):
                    yield holder


def _fact_texts(db: sqlite3.Connection) -> Iterator[str]:
    for table in TABLES.values():
        query = "SELECT name FROM pragma_table_info(?) WHERE type = 'TEXT'"
        texts = [f'CAST("{name}" AS BLOB)' for (name,) in db.execute(query, (table.name,))]
        if texts:
            yield f"SELECT {RowId.session_sql(table.id_columns[0])}, {', '.join(texts)} FROM {table.name}"


def _with_unknown_ids(archive: Archive, db: sqlite3.Connection, secrets: Secrets) -> set[int]:
    """The sessions with a secret that the archive has lost, or whose id was made with a lost key."""
    key = read_key(archive)
    ids = {secret_id(key, name) for name in secrets}
    return {number for number, secret in db.execute(_SIGHTINGS) if secret not in ids}


def _derive_again(context: Context, writer: Writer, holders: set[int | str | None]) -> None:
    logs = dict(writer.db.execute("SELECT number, log FROM sessions")) if holders else {}
    names = {logs.get(holder) if isinstance(holder, int) else holder for holder in holders}
    archived = {name: context.archive.log(name) for name in names if name}
    if not archived:
        return
    # The index may hold the last copy of what a damaged log has lost.
    rescue_logs(context, writer.db, [name for name, log in archived.items() if not log.verify()], {})
    found = Discovery(context, writer.ledger)
    found.jobs = {name: Job(name) for name in sorted(archived)}
    run(context, writer, found, None, parallel=True)


def _erase_traces(home: Home, db: sqlite3.Connection, path: Path) -> None:
    """Deleted words stay in the full-text index until it is merged, and deleted rows in the file's pages."""
    for table in FULL_TEXT_TABLES:
        db.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
    aside = index_file.aside_of(path)
    index_file.remove(aside)
    try:
        os.close(open_private(aside, os.O_CREAT | os.O_WRONLY))
        db.execute("VACUUM INTO ?", (str(aside),))  # A plain VACUUM would make its copy in memory.
        with closing(database.connect(aside, "mode=rw")) as compact:
            index_file.copy_into(compact, db)
    finally:
        index_file.remove(aside)
    prune(home, db)
