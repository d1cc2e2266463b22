"""Opens the history for a command, and holds what the reading commands print alike."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from memex_mcp_bridge.address import live_address

from ..api import Memex
from ..config import Home
from ..errors import NotFound, Unavailable
from ..index.database import locate
from .output import no_history, note, one_line, paint, progress_bar, warn

_SHORTEST_ID = 8
_NEIGHBOURS = """
SELECT (SELECT max(id COLLATE NOCASE) FROM sessions WHERE id < :id COLLATE NOCASE),
       (SELECT min(id COLLATE NOCASE) FROM sessions WHERE id > :id COLLATE NOCASE)
"""


@contextmanager
def synced_memex() -> Iterator[Memex]:
    """The history, up to date: a running server keeps it so, and otherwise it is synced first."""
    home = Home.from_environment()
    if live_address(home.path) is None:
        _sync(home)
    with Memex(home) as memex:
        try:
            yield memex
        except NotFound as error:
            if is_empty(memex):
                from ..index.roots import all_roots

                raise NotFound(no_history(root.path for root in all_roots(home))) from error
            raise


def _sync(home: Home) -> None:
    from ..index.sync import sync

    try:
        with progress_bar("Indexing") as progress:
            sync(home, progress=progress)
    except Unavailable as error:
        # A full disk is no reason not to read what is indexed.
        if not (isinstance(error.__cause__, OSError | sqlite3.OperationalError) and locate(home).exists()):
            raise
        warn(f"The latest conversations may be missing. {error}")


def is_empty(memex: Memex) -> bool:
    with memex.reading() as db:
        return db.execute("SELECT 1 FROM sessions LIMIT 1").fetchone() is None


def print_notes(reply: dict[str, Any]) -> None:
    for text in reply.get("notes", ()):
        note(text)
    if "nextOffset" in reply:
        note(f"There is more: add --offset {reply['nextOffset']}.")


def short_ids(memex: Memex, ids: Iterable[str]) -> dict[str, str]:
    """The shortest prefix that names each session. Codex ids begin with the time, so eight may not do."""
    short = {}
    with memex.reading() as db:
        for session_id in set(ids):
            others = [other for other in db.execute(_NEIGHBOURS, {"id": session_id}).fetchone() if other]
            length = _SHORTEST_ID
            while length < len(session_id) and any(
                other.lower().startswith(session_id[:length].lower()) for other in others
            ):
                length += 1
            short[session_id] = one_line(session_id[:length])
    return short


def project_label(item: dict[str, Any]) -> str:
    """The project's name, with the agent's unless that is Claude Code."""
    source = item.get("source", "claude")
    agent = "" if source == "claude" else paint(f" ({one_line(source)})", "dim")
    return paint(one_line(item["projectName"]), "tool") + agent
