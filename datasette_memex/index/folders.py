"""What git says about the folders that sessions ran in.

A worktree is deleted and a folder renamed long before its sessions stop mattering, so what was seen is kept
in the archive: one small file for each checkout, which any process may write.
"""

import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..archive.durable import replacing
from ..archive.folder import Archive, digest
from ..text.encoding import decode
from ..text.paths import folders_upwards, project_key

_FOLDER = "folders"
_LONGEST_FILE = 4096
_WORKTREE_DATA = re.compile(r"(.+)[\\/]worktrees[\\/][^\\/]+[\\/]?")
_GIT_FOLDER = re.compile(r"[\\/]\.(?:git|bare)(?:$|[\\/]modules(?=[\\/]))")


class Checkout(msgspec.Struct, frozen=True, omit_defaults=True):
    path: str = ""  # its top folder; a record's name stands for it, so an excluded one leaves no trace
    repository: str = ""  # for a worktree, the main checkout
    identity: str = ""  # for a main checkout: stays the same when it is moved


class Folders:
    def __init__(self, archive: Archive) -> None:
        self._records = archive.path / _FOLDER
        self._at: dict[str, Checkout | None] = {}

    def checkout_of(self, cwd: str) -> Checkout | None:
        """The checkout that holds this folder, or that held it when it was last seen."""
        return next(filter(None, map(self._checkout_at, folders_upwards(cwd))), None)

    def _checkout_at(self, folder: str) -> Checkout | None:
        if folder not in self._at:
            found = self._at[folder] = _on_disk(folder) or self._recall(folder)
            if found:
                self._remember(found)
                for worktree in _listed_worktrees(found):
                    self._remember(worktree)
                    self._at[worktree.path] = worktree
        return self._at[folder]

    def _record_of(self, folder: str) -> Path:
        return self._records / _record_name(folder)

    def _recall(self, folder: str) -> Checkout | None:
        record = _read_record(self._record_of(folder))
        return replace(record, path=folder) if record else None

    def _remember(self, checkout: Checkout) -> None:
        if self._recall(checkout.path) != checkout:
            with replacing(self._record_of(checkout.path)) as file:
                file.write(msgspec.json.encode(replace(checkout, path="")))


def checkout_on_disk(folder: str) -> Checkout | None:
    """The checkout that holds this folder now."""
    return next(filter(None, map(_on_disk, folders_upwards(folder))), None)


def merge_folders(archive: Archive, other: Archive) -> None:
    """Take over another archive's records of folders that this one has not seen."""
    for record in (other.path / _FOLDER).glob("*.json"):
        target = archive.path / _FOLDER / record.name
        if not target.exists():
            with replacing(target) as file:
                file.write(record.read_bytes())


def prune_folders(archive: Archive, db: sqlite3.Connection, is_excluded: Callable[[str], bool]) -> None:
    """After a forgetting, drop the records that place no session and keep none out."""
    query = "SELECT cwd FROM sessions UNION SELECT excluded_project FROM logs WHERE excluded_project NOT NULL"
    in_use = {_record_name(folder) for (cwd,) in db.execute(query) for folder in folders_upwards(cwd)}
    in_use.update(_record_name(path) for (path,) in db.execute("SELECT path FROM projects"))
    for record in (archive.path / _FOLDER).glob("*.json"):
        checkout = _read_record(record)
        if record.name not in in_use and not (checkout and is_excluded(checkout.repository)):
            record.unlink(missing_ok=True)


def _record_name(folder: str) -> str:
    return f"{digest(project_key(folder, fold_worktrees=False))}.json"


def _read_record(path: Path) -> Checkout | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Checkout)
    except (OSError, ValueError):
        return None


def _on_disk(folder: str) -> Checkout | None:
    git = os.path.join(folder, ".git")
    if not (os.path.isabs(folder) and os.path.exists(git)):
        return None
    if os.path.isdir(git):
        return Checkout(folder, identity=_identity(git))
    worktree_data = _WORKTREE_DATA.fullmatch(_linked_path(git))
    return Checkout(folder, _GIT_FOLDER.sub("", worktree_data[1]) if worktree_data else "")


def _identity(git: str) -> str:
    """Git writes this file once. Its inode alone would not do: that is reused as soon as it is freed."""
    try:
        status = os.stat(os.path.join(git, "description"))
    except OSError:
        return ""
    return f"{status.st_ino}:{status.st_mtime_ns}"


def _listed_worktrees(main: Checkout) -> Iterator[Checkout]:
    """Git lists a worktree until it is pruned, also after its folder was deleted."""
    with suppress(OSError):
        for data in Path(main.path, ".git", "worktrees").iterdir() if main.identity else ():
            folder = os.path.dirname(_linked_path(str(data / "gitdir")))
            if folder and not os.path.exists(folder):
                yield Checkout(folder, main.path)


def _linked_path(link: str) -> str:
    """The path in one of git's one-line files, which may be relative to the file."""
    try:
        if not os.path.isfile(link):
            return ""
        with open(link, "rb") as file:
            path = decode(file.read(_LONGEST_FILE)).removeprefix("gitdir:").strip()
    except OSError:
        return ""
    return os.path.normpath(os.path.join(os.path.dirname(link), path)) if path.startswith(".") else path
