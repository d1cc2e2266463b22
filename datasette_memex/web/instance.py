"""What the plugin knows about one Datasette: which of its databases is the index."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from ..api import Memex
from ..config import Home
from ..errors import MemexError, NotFound, Unavailable
from ..index.database import kind_of
from ..index.schema import APPLICATION_ID

# Enough that a few slow queries do not hold up the quick ones. Threads are made on demand.
_WORKERS = 8


@dataclass
class Instance:
    """`indexes` maps database names to their service; the routes use the first."""

    indexes: dict[str, Memex] = field(default_factory=dict)
    gated: bool = False  # under `memex serve`, whose gate has already admitted the request
    absence: tuple[type[MemexError], str] = (
        NotFound,
        "This Datasette has no Memex index. Run `memex index`, then give Datasette its memex.db.",
    )
    workers: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(_WORKERS, "memex"))

    @property
    def name(self) -> str:
        """The database that the routes read. Raises `MemexError` if there is none."""
        for name in self.indexes:
            return name
        kind, message = self.absence
        raise kind(message)


_instances: "WeakKeyDictionary[Any, Instance]" = WeakKeyDictionary()


def instance_of(datasette: Any) -> Instance:
    if datasette not in _instances:
        _instances[datasette] = Instance()
    return _instances[datasette]


def is_index(db: sqlite3.Connection) -> bool:
    try:
        return bool(db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID)
    except sqlite3.Error:
        return False


def discover(datasette: Any) -> None:
    """Look for indexes among a plain Datasette's files."""
    instance = instance_of(datasette)
    if instance.gated:
        return
    for name, database in datasette.databases.items():
        if not database.path:
            continue
        path = Path(database.path).absolute()
        kind = kind_of(path)
        if kind == "memex":
            instance.indexes[name] = Memex(_home_of(path), path)
        elif kind == "original":
            instance.absence = (
                Unavailable,
                f"{path.name} is the original Memex's database. Run `memex serve`, which reads it without "
                "changing it and serves the result.",
            )
    if chosen := settings(datasette).get("database"):
        if chosen in instance.indexes:
            instance.indexes = {chosen: instance.indexes[chosen], **instance.indexes}
        else:
            instance.indexes = {}
            instance.absence = (
                Unavailable,
                f"The plugin's `database` setting, {chosen!r}, names no Memex index.",
            )


def settings(datasette: Any) -> dict[str, Any]:
    return datasette.plugin_config("datasette-memex") or {}


def _home_of(database: Path) -> Home:
    folder = database.resolve().parent
    beside_original = folder.name == "index" and not Home(folder).archive.exists()
    return Home(folder.parent if beside_original else folder)
