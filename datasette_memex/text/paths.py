"""Paths as transcripts record them. They come from any system, so they are handled as text."""

import re
import unicodedata
from functools import lru_cache

import xxhash

_WINDOWS = re.compile(r"[A-Za-z]:([\\/]|$)|\\\\")
_WORKTREE = re.compile(r"[\\/]\.(claude[\\/])?worktrees[\\/].*", re.DOTALL)
_HOME_OR_ROOT = re.compile(r"([a-z]:|/mnt/[a-z])?/?(root|home|users|(home|users|var/home)/[^/]+)?", re.I)


def project_path(cwd: str) -> str:
    """The project that a working directory stands for: a worktree is its repository."""
    path = _WORKTREE.sub("", unicodedata.normalize("NFC", cwd)) or cwd
    return path.rstrip("\\/") or path[:1]


def path_key(path: str) -> str:
    """One spelling for all the ways to write a path."""
    path = unicodedata.normalize("NFC", path).removeprefix("\\\\?\\")
    if _WINDOWS.match(path):
        path = path.replace("\\", "/").lower()
    return re.sub(r"/(\.?/)+", "/", path).rstrip("/") or path[:1]


def project_key(cwd: str) -> str:
    return path_key(project_path(cwd))


def project_id(cwd: str) -> int:
    """Follows from the path, and is small enough for a JavaScript number."""
    return xxhash.xxh3_64_intdigest(project_key(cwd).encode(errors="replace")) >> 16


def folder_hash(path: str) -> str:
    """What some agents record in place of a working directory."""
    import hashlib  # Slow to import, and readers never need it.

    return hashlib.sha256(path.encode(errors="replace")).hexdigest()


@lru_cache(maxsize=256)
def claude_folder(cwd: str) -> str:
    """The name, in lower case, of the folder where Claude Code keeps the sessions begun in `cwd`."""
    return re.sub("[^a-zA-Z0-9]", lambda c: "--" if c[0] > "\uffff" else "-", cwd).lower()


def base_name(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2] or path


def is_home_or_root(key: str) -> bool:
    return _HOME_OR_ROOT.fullmatch(key) is not None


def relative_to(path: str, folder: str) -> str:
    """Drop `folder` from the front of `path` if it is there."""
    if folder and path.startswith(folder) and path[len(folder) : len(folder) + 1] in ("/", "\\"):
        return path[len(folder) + 1 :]
    return path
