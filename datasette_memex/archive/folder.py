"""The archive folder: everything that cannot be rebuilt."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

from ..errors import Unavailable
from .durable import TEMPORARY_SUFFIX, replacing, writing
from .log import Log

ARCHIVE_FORMAT = 1
_MARKER = "memex-archive.json"
_LOG_SUFFIX = ".zst"


def digest(*parts: str) -> str:
    """Names files, so that any id is safe on any file system and a forgotten one leaves no trace."""
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:24]


def log_name(source: str, session: str, attachment: str = "") -> str:
    return digest(source, session, attachment)


class Archive:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.annotations = path / "annotations"
        self.roots = path / "roots.json"
        self._logs = path / "logs"
        self._forgotten = path / "forgotten"

    def exists(self) -> bool:
        return (self.path / _MARKER).is_file()

    def check_format(self) -> None:
        """Raises `Unavailable` for an archive that this version cannot read."""
        marker = self.path / _MARKER
        try:
            version = int(json.loads(marker.read_bytes())["format"])
        except (FileNotFoundError, NotADirectoryError):
            return
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise Unavailable("storage.marker_unreadable", path=marker) from error
        if version > ARCHIVE_FORMAT:
            raise Unavailable("storage.newer", path=self.path)

    def create(self) -> None:
        self.check_format()
        if not self.exists():
            with replacing(self.path / _MARKER) as file:
                file.write(json.dumps({"format": ARCHIVE_FORMAT}).encode())

    def log(self, name: str) -> Log:
        return Log(os.sep.join((str(self._logs), name[:2], name + _LOG_SUFFIX)))

    def log_sizes(self) -> dict[str, int]:
        return {
            entry.name.removesuffix(_LOG_SUFFIX): entry.stat().st_size
            for folder in _list(self._logs)
            for entry in _list(folder)
            if entry.name.endswith(_LOG_SUFFIX) and entry.name.startswith(folder.name)
        }

    def forgotten(self) -> frozenset[str]:
        """The `digest` of each forgotten session's id."""
        return frozenset(entry.name for entry in _list(self._forgotten) if "." not in entry.name)

    def record_forgotten(self, digests: Iterable[str]) -> None:
        for name in digests:
            with replacing(self._forgotten / name):
                pass

    def purge_forgotten(self) -> None:
        """Delete what the forget list names, with its subagents, and what interrupted writes left behind."""
        forgotten = set(self.forgotten())
        if not forgotten:
            return
        origins = {name: origin for name in self.log_sizes() if (origin := self.log(name).origin())}
        while children := {
            digest(origin.session) for origin in origins.values() if digest(origin.parent or "") in forgotten
        }.difference(forgotten):
            self.record_forgotten(children)
            forgotten |= children
        unwanted = [
            self.log(name).path for name, origin in origins.items() if digest(origin.session) in forgotten
        ]
        unwanted += [self.annotations / f"{name}.json" for name in forgotten]
        unwanted += [
            path for path in self.annotations.glob(f"*{TEMPORARY_SUFFIX}") if _stem(path) in forgotten
        ]
        for path in [*unwanted, *self._logs.glob(f"*/*{TEMPORARY_SUFFIX}")]:
            with writing(path):
                path.unlink(missing_ok=True)

    def verify(self) -> list[str]:
        """Read every byte against its checksum, and describe the damage."""
        self.check_format()
        faults = []
        for name in sorted(self.log_sizes()):
            log = self.log(name)
            for _ in log.read():
                pass
            origin = log.origin()
            faults += [f"{log.path} ({origin.path if origin else 'origin unknown'}): {f}" for f in log.faults]
        return faults


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]


def _list(folder: "Path | os.DirEntry[str]") -> "list[os.DirEntry[str]]":
    try:
        return list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
