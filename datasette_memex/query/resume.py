"""The shell command that takes a session up again."""

import os
import re
import shlex
import sqlite3
from dataclasses import dataclass

from ..sources.registry import SOURCES

_WINDOWS_PATH = re.compile(r"[A-Za-z]:([\\/]|$)|\\\\")
_TRANSCRIPT_SUFFIXES = (".jsonl", ".json", ".zst")
_BARE_WORD = re.compile(r"[A-Za-z0-9_-]+")
# PowerShell takes typographic quotes for plain ones.
_POWERSHELL_QUOTE = re.compile("['‘’‚‛]")


@dataclass(frozen=True)
class Resume:
    command: str
    restores: bool  # the transcript is gone, so the command puts it back first
    powershell: bool


def resume_for(session: sqlite3.Row) -> Resume | None:
    """None for a subagent, and for a session known only from the original Memex's database."""
    source = SOURCES.get(session["source"])
    if source is None or session["parent_id"] or not session["path"].endswith(_TRANSCRIPT_SUFFIXES):
        return None
    words = source.resume_command(session["id"])
    # No quoting keeps an id that begins with a dash from being read as an option.
    if words is None or session["id"].startswith("-"):
        return None
    restores = not os.path.exists(session["path"])
    restore = [["memex", "restore", session["id"]]] if restores else []
    folder = session["cwd"]
    if _WINDOWS_PATH.match(folder):
        steps = [*restore, ["cd", "-LiteralPath", folder], words]
        return Resume("; ".join(" ".join(map(_for_powershell, step)) for step in steps), restores, True)
    enter = [["cd", folder]] if folder.startswith("/") else []  # Else only a name or hash of it is known.
    return Resume(" && ".join(map(shlex.join, [*restore, *enter, words])), restores, False)


def _for_powershell(word: str) -> str:
    return word if _BARE_WORD.fullmatch(word) else "'" + _POWERSHELL_QUOTE.sub(r"\g<0>\g<0>", word) + "'"
