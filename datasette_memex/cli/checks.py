"""The checks that `memex doctor` runs. None of them changes anything."""

import asyncio
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing

from memex_mcp_bridge.address import live_address
from memex_mcp_bridge.client import RemoteClient
from memex_mcp_bridge.errors import BridgeError
from memex_mcp_bridge.version import __version__

from ..api import Memex
from ..archive.folder import Archive
from ..config import Home, load_config
from ..errors import MemexError
from ..index.database import check_version, connect, locate
from ..index.roots import Root, all_roots, stray_file
from ..sources.registry import ALL_SOURCES
from .client_checks import check_registration, check_retention
from .findings import Finding
from .output import HOW_TO_GET_HISTORY, counted, skipped_place

_LITTLE_SPACE = 200 * 1024 * 1024
_MOST_NAMED = 10
_PATIENCE_SECONDS = 10
_REBUILD = "Run `memex rebuild`; it recreates the index from the archive."


def check_everything(home: Home) -> Iterator[Finding]:
    checks: dict[str, Callable[[Home], Iterator[Finding]]] = {
        "sqlite": _check_sqlite,
        "folder": _check_folder,
        "config": _check_config,
        "transcripts": _check_transcripts,
        "database": _check_database,
        "archive": _check_archive,
        "server": _check_server,
        "registration": check_registration,
        "retention": check_retention,
    }
    for name, check in checks.items():
        try:
            yield from check(home)
        except MemexError as error:
            yield Finding(name, "fault", str(error))
        except OSError as error:
            yield Finding(name, "fault", str(error), "Check that the path exists and is yours to read.")


def _check_sqlite(home: Home) -> Iterator[Finding]:
    try:
        with closing(sqlite3.connect(":memory:")) as db:
            db.execute("CREATE VIRTUAL TABLE probe USING fts5 (words, tokenize='porter ascii')")
    except sqlite3.Error:
        remedy = "Install Memex on a Python that has it: `uv tool install --managed-python`."
        yield Finding("sqlite", "fault", f"SQLite {sqlite3.sqlite_version} lacks FTS5", remedy)
    else:
        yield Finding("sqlite", "ok", f"SQLite {sqlite3.sqlite_version} with FTS5")


def _check_folder(home: Home) -> Iterator[Finding]:
    nearest = next(path for path in (home.path, *home.path.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        detail = f"{nearest} is not a folder that you can write to"
        yield Finding("folder", "fault", detail, "Set MEMEX_HOME to a folder of your own.")
    elif (free := shutil.disk_usage(nearest).free) < _LITTLE_SPACE:
        yield Finding("folder", "warning", f"{home.path} has {free // 2**20} MB free", "Free some space.")
    elif nearest != home.path:
        yield Finding("folder", "ok", f"{home.path} will be created")
    elif os.name == "posix" and home.path.stat().st_mode & 0o077:
        yield Finding(
            "folder", "warning", f"other users can open {home.path}", f"Run `chmod 700 {home.path}`."
        )
    else:
        yield Finding("folder", "ok", str(home.path))


def _check_config(home: Home) -> Iterator[Finding]:
    if not load_config(home).redact.enabled:
        remedy = f"Unless that is meant, remove `enabled = false` from [redact] in {home.config}."
        yield Finding("config", "warning", "secrets are not redacted", remedy)
    else:
        yield Finding("config", "ok", str(home.config) if home.config.exists() else "the defaults")


def _check_transcripts(home: Home) -> Iterator[Finding]:
    roots = all_roots(home)
    present = [root for root in roots if root.path.exists()]
    for root in present:
        if _is_readable(root):
            yield Finding("transcripts", "ok", f"{root.path} ({ALL_SOURCES[root.source].label})")
        else:
            yield Finding(
                "transcripts", "fault", f"{root.path} cannot be listed", "Make it a folder that you can read."
            )
    if not present:
        places = ", ".join(str(root.path) for root in roots)
        yield Finding("transcripts", "warning", f"none of these folders exists: {places}", HOW_TO_GET_HISTORY)


def _is_readable(root: Root) -> bool:
    if root.path.is_dir():
        return os.access(root.path, os.R_OK | os.X_OK)
    return os.access(root.path, os.R_OK) and bool(root.path.suffix)  # A root may be a database.


def _check_database(home: Home) -> Iterator[Finding]:
    path = locate(home)
    if stray := stray_file(home):
        remedy = "If it is an old index, delete it: it is not used, and `memex forget` cannot clean it."
        yield Finding("database", "warning", f"{stray} is damaged or another program's", remedy)
    if not path.exists():
        yield Finding("database", "warning", f"{path} does not exist yet", "Run `memex index`.")
        return
    try:
        # Not through `Memex.reading`, whose time limit a large index would outlast.
        with closing(connect(path)) as db:
            check_version(db, path)
            (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        verdict = str(error)
    if verdict == "ok":
        yield from _check_contents(home)
    else:
        yield Finding("database", "fault", f"{path} is damaged: {verdict}", _REBUILD)


def _check_contents(home: Home) -> Iterator[Finding]:
    with Memex(home) as memex:
        status = memex.status()
    yield Finding("database", "ok", f"{status.database}, {counted(status.counts.sessions, 'session')}")
    if examples := status.skipped.examples:
        first = f"{skipped_place(examples[0].path, examples[0].line)} ({examples[0].reason})"
        remedy = "`memex status` lists more. Everything else is indexed."
        yield Finding("database", "warning", f"some input was skipped, such as {first}", remedy)


def _check_archive(home: Home) -> Iterator[Finding]:
    if not home.archive.exists():
        yield Finding("archive", "ok", "nothing is archived yet")
    elif faults := Archive(home.archive).verify():
        more = f"; and {len(faults) - _MOST_NAMED} more" if len(faults) > _MOST_NAMED else ""
        remedy = (
            "Copy each from a backup and run `memex rebuild`. With no backup, move it out of the archive, "
            "run `memex rebuild`, then `memex index`: a transcript that is still on disk is archived again."
        )
        yield Finding("archive", "fault", "; ".join(faults[:_MOST_NAMED]) + more, remedy)
    else:
        yield Finding("archive", "ok", f"{home.archive}, every checksum matches")


def _check_server(home: Home) -> Iterator[Finding]:
    if url := os.environ.get("MEMEX_URL", "").strip():
        problem = _problem_with(url, os.environ.get("MEMEX_TOKEN", "").strip())
        yield Finding("server", "fault" if problem else "ok", problem or f"{url} (MEMEX_URL) answers")
    restart = f"Run `memex stop`; the next tool call starts a new one. Its log is {home.log}."
    if (server := live_address(home.path)) is None:
        yield Finding("server", "ok", "not running here; the bridge or `memex serve` starts it")
    elif _problem_with(server.url, server.key):
        yield Finding("server", "fault", f"{server.url} (process {server.pid}) does not answer", restart)
    elif server.is_older_than(__version__):
        yield Finding(
            "server", "warning", f"{server.url} is version {server.version}, not {__version__}", restart
        )
    else:
        yield Finding("server", "ok", f"{server.url} answers")


def _problem_with(url: str, token: str) -> str:
    """Ask a server for its status as the bridge would."""
    try:
        asyncio.run(asyncio.wait_for(RemoteClient(url, token).call("status.json", {}), _PATIENCE_SECONDS))
    except BridgeError as error:
        return str(error)
    except TimeoutError:
        return f"{url} does not answer. Restart the server there."
    return ""
