"""Switching the SessionStart brief on and off in Claude Code's settings.json."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Any

from ..archive.durable import replacing
from ..errors import Unavailable
from ..text.encoding import decode
from .clients import own_command

_OURS = re.compile(r"(^|[/\\ _])memex(\.exe)?['\"]? brief$", re.IGNORECASE)


def settings_path() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser().absolute() / "settings.json"


def set_brief(wanted: bool) -> bool:
    """Add or remove our hook, and keep all else. Returns whether the file changed."""
    path = settings_path().resolve()  # It may be a link into a dotfiles repository.
    try:
        text = decode(path.read_bytes(), errors="strict") if path.exists() else ""
        if not wanted and "brief" not in text:
            return False
        settings = json.loads(text.strip() or "{}")
        before = settings.get("hooks", {}).get("SessionStart", [])
        after = [kept for group in before if (kept := _without_ours(group)) is not None]
    except (ValueError, AttributeError, TypeError) as error:
        raise Unavailable("install.bad_settings", path=path, reason=str(error)) from error
    if wanted:
        # Hooks run in a POSIX shell on every system.
        words = [word.replace(os.sep, "/") for word in own_command("memex", "datasette_memex")]
        hook = {"type": "command", "command": shlex.join([*words, "brief"]), "timeout": 5}
        after.append({"matcher": "startup|clear", "hooks": [hook]})
    if after == before:
        return False
    hooks = settings.setdefault("hooks", {})
    hooks["SessionStart"] = after
    if not after:
        del hooks["SessionStart"]
    if not hooks:
        del settings["hooks"]
    _replace(path, json.dumps(settings, indent=2, ensure_ascii=False) + "\n")
    return True


def _without_ours(group: dict[str, Any]) -> dict[str, Any] | None:
    hooks = group.get("hooks", [])
    others = [hook for hook in hooks if not _OURS.search(hook.get("command", ""))]
    if others == hooks:
        return group
    return {**group, "hooks": others} if others else None


def _replace(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))
        if path.exists():
            shutil.copymode(path, file.name)
