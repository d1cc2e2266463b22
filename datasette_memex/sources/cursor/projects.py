"""Which folder a chat or a transcript belongs to."""

import contextlib
import re
import sys
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ..fields import dict_of
from ..records import text_of


def folder_of(chat: dict[str, Any]) -> str:
    uri = dict_of(chat.get("workspaceIdentifier")).get("uri")
    return text_of(dict_of(uri).get("fsPath")) or path_of(dict_of(uri).get("path") or uri)


def path_of(uri: object) -> str:
    """The path in a `file:` or `vscode-remote:` URI, without the slash before a Windows drive."""
    scheme, is_uri, location = text_of(uri).partition("://")
    host, _, path = location.partition("/")
    path = unquote(path) if is_uri else text_of(uri)[1:]
    if scheme == "file" and host:
        return f"//{unquote(host)}/{path}".replace("/", "\\")  # a network share
    return path if not path or path[1:2] == ":" else f"/{path}"


def project_name(path: str) -> str:
    """What Cursor calls a project's folder: its path, with a hyphen for each run of other characters."""
    return re.sub(r"[^A-Za-z0-9]+", "-", path).strip("-").lower()


def folder_named(name: str) -> str:
    """The folder on this machine whose path gives this name, or '' if there is none."""
    drive = Path(f"{name[0]}:/") if sys.platform == "win32" else Path("/")
    wanted, waiting = name.lower(), [drive]
    while waiting:
        folder = waiting.pop()
        if project_name(str(folder)) == wanted:
            return str(folder)
        with contextlib.suppress(OSError):
            for child in sorted(folder.iterdir()):
                so_far = project_name(str(child))
                # A name in another script adds nothing to the project's, so a link with one could loop.
                may_loop = not project_name(child.name) and child.is_symlink()
                if f"{wanted}-".startswith(f"{so_far}-".lstrip("-")) and child.is_dir() and not may_loop:
                    waiting.append(child)
    return ""
