"""The archive folder: everything that cannot be rebuilt."""

import hashlib
import json
import os
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from ..errors import Unavailable
from .durable import TEMPORARY_SUFFIX, delete, flush_files, replacing
from .log import Log

ARCHIVE_FORMAT = 1
_MARKER = "memex-archive.json"
_LOG_SUFFIX = ".zst"
_NAME_LENGTH = 24
NAME = re.compile("[0-9a-f]{24}")


def digest(*parts: str) -> str:
    """Names files, so that any id is safe on any file system and a forgotten one leaves no trace."""
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:_NAME_LENGTH]


def log_name(source: str, session: str, attachment: str = "") -> str:
    return digest(source, session, attachment)


class Archive:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.annotations = path / "annotations"
        self.choices = path / "choices"
        self.roots = path / "roots.json"
        self._logs = path / "logs"
        self.forgotten = path / "forgotten"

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

    def records_stamp(self) -> list[int]:
        """Changes with any annotation, choice or forgetting, since each is put in place whole."""
        times = []
        for folder in (self.annotations, self.choices, self.forgotten):
            with suppress(OSError):
                times.append(folder.stat().st_mtime_ns)
        return times

    def log(self, name: str) -> Log:
        return Log(self._place(name))

    def _place(self, name: str) -> str:
        return os.sep.join((str(self._logs), name[:2], name + _LOG_SUFFIX))

    def log_sizes(self) -> dict[str, int]:
        return {name: status.st_size for name, status in self.log_files()}

    def log_files(self) -> Iterator[tuple[str, os.stat_result]]:
        for file in filter(self._is_log, self.files_in(self._logs)):
            yield file.name[:_NAME_LENGTH], file.stat()

    def identity(self) -> str:
        """Changes when the archive is deleted and made again, or put back from a backup."""
        status = (self.path / _MARKER).stat()
        return f"{status.st_ino}:{status.st_mtime_ns}"

    def _is_log(self, file: "os.DirEntry[str]") -> bool:
        """Whether it has a log's very name and place."""
        return file.name[_NAME_LENGTH:] == _LOG_SUFFIX and file.path == self._place(file.name[:_NAME_LENGTH])

    def files_in(self, folder: Path) -> "Iterator[os.DirEntry[str]]":
        """All below one of the archive's folders, and below the copies that a sync tool has made of it."""
        waiting = [entry for entry in _list(self.path) if folder.name in entry.name.lower()]
        while waiting:
            for entry in _list(waiting.pop()):
                if entry.is_dir():
                    waiting.append(entry)
                else:
                    yield entry

    def conflict_copies(self) -> list[tuple[str, Log]]:
        """Copies of logs that a sync tool has made, with the logs' names, which every tool keeps."""
        copies = (file for file in self.files_in(self._logs) if not self._is_log(file))
        return [
            (name[0], Log(file.path))
            for file in copies
            if (name := NAME.search(file.name)) and not file.name.endswith(TEMPORARY_SUFFIX)
        ]

    def merge_conflict_copies(self) -> None:
        """A damaged copy stays, for `verify` to name."""
        for name, copy in self.conflict_copies():
            if copy.origin():
                log = self.log(name)
                log.absorb_log(copy)
                flush_files([log.location])
                if copy.verify():
                    delete(copy.path)

    def delete_logs(self, names: Container[str]) -> None:
        self.delete_named(self._logs, names)

    def delete_named(self, folder: Path, names: Container[str]) -> None:
        """With every copy that has one of the names in its own."""
        for file in self.files_in(folder):
            if any(name in names for name in NAME.findall(file.name)):
                delete(Path(file.path))

    def delete_unfinished_logs(self) -> None:
        for file in self.files_in(self._logs):
            if file.name.endswith(TEMPORARY_SUFFIX):
                delete(Path(file.path))

    def verify(self) -> list[str]:
        """Read every byte of the logs against its checksum, and describe the damage."""
        self.check_format()
        faults = []
        for stored in [
            *map(self.log, sorted(self.log_sizes())),
            *(copy for _, copy in self.conflict_copies()),
        ]:
            stored.verify()
            log = stored.salvaged()
            origin = log.origin()
            faults += [f"{log.path} ({origin.path if origin else 'origin unknown'}): {f}" for f in log.faults]
        return faults


def _list(folder: "Path | os.DirEntry[str]") -> "list[os.DirEntry[str]]":
    try:
        return list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
