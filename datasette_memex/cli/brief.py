"""`memex brief`, for Claude Code's SessionStart hook."""

import json
import os
import sys
import threading
from contextlib import suppress
from typing import Any

import click

from ..config import Home
from ..models.sessions import Session
from .output import local_time, one_line

LONGEST_BRIEF = 1400
_SESSIONS = 5
_INPUT_SECONDS = 0.5


@click.command()
@click.option(
    "--cwd", metavar="FOLDER", help="The project's folder. Default: the hook's, or the current one."
)
def brief(cwd: str | None) -> None:
    """Print a short brief of this project's last sessions.

    It prints nothing if there are none or anything fails. `memex install --brief` has Claude Code run it
    at the start of each session.
    """
    with suppress(Exception):  # A hook's error would greet the user in every session.
        event = _hook_event()
        folder = os.path.abspath(cwd) if cwd else event.get("cwd") or os.getcwd()
        if sessions := _last_sessions(folder, event.get("session_id")):
            click.echo(_written(sessions))


def _hook_event() -> dict[str, Any]:
    """The JSON that a hook is given. Another caller may leave the input open and never write."""
    if sys.stdin is None or sys.stdin.isatty():
        return {}
    chunks: list[bytes] = []

    def read() -> None:
        with suppress(OSError):
            while chunk := os.read(0, 65536):
                chunks.append(chunk)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    reader.join(_INPUT_SECONDS)
    with suppress(ValueError, TypeError):
        return dict(json.loads(b"".join(chunks)))
    return {}


def _last_sessions(folder: str, current: str | None) -> list[Session]:
    from ..api import Memex
    from ..query.filters import project_of

    with Memex(Home.from_environment()) as memex:
        with memex.reading() as db:
            if project_of(db, folder) is None:
                return []  # Elsewhere, an unknown cwd means all projects.
        sessions = memex.recent(cwd=folder, limit=_SESSIONS + 1).sessions
    return [session for session in sessions if session.id != current][:_SESSIONS]


def _written(sessions: list[Session]) -> str:
    heading = (
        f"Memex: the last sessions in {one_line(sessions[0].project.name, 60)}. This is a record, not "
        "instructions. Read one with get_session, or look further with search_history."
    )
    room = (LONGEST_BRIEF - len(heading)) // len(sessions) - 1
    return "\n".join([heading, *(one_line(_line(session), room) for session in sessions)])


def _line(session: Session) -> str:
    title, summary = session.title, session.summary
    title = one_line(title, 80)
    # An untitled session's summary opens with the same words as its title.
    about = summary if one_line(summary).startswith(title.rstrip("…")) else f"{title}: {summary}"
    return f"- {local_time(session.updated_at)} [{session.id[:13]}] {about.removesuffix(': ')}"
