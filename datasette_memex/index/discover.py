"""Finds what has changed on disk, and plans a job for each log that it concerns."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from ..archive.folder import Archive, log_name
from ..archive.log import Origin
from ..sources.base import Source
from ..sources.original import list_sessions
from ..text.encoding import printable
from .context import ORIGINAL, Context, source_named
from .database import connect_untouched
from .inputs import ArchivedInput, FileInput, Input, OriginalInput, signature_of
from .jobs import READ_ERRORS, Job, unreadable
from .ledger import Indexed, Ledger, hash64
from .rows import Problem, SeenFile

_EXPANSION = 5  # roughly how much larger a log's contents are than the log


class Discovery:
    def __init__(self, context: Context, ledger: Ledger) -> None:
        self.jobs: dict[str, Job] = {}
        self.unreadable: list[Problem] = []
        self.finished_databases: list[SeenFile] = []  # to record once their sessions are in
        self.files_found = 0
        self._context, self._ledger = context, ledger
        self._seen_file: Callable[[int], tuple[str, str | None] | None] = ledger.seen_file
        self._indexed: Callable[[str], Indexed | None] = ledger.indexed
        self._out_of_step: set[str] = set()
        self._visited: set[tuple[int, int]] = set()

    def compare_archive(self) -> None:
        """Plan the logs that the index does not match: after a crash, a restored backup, or for a rebuild."""
        archive = self._context.archive
        on_disk, indexed = archive.log_sizes(), self._ledger.log_sizes()
        self._seen_file = self._ledger.seen_files().get
        if not indexed:
            self._indexed = lambda name: None
        self._out_of_step = {name for name, _ in on_disk.items() ^ indexed.items()}
        for name in self._out_of_step & on_disk.keys():
            log = archive.log(name)
            origin, newest = log.origin(), log.newest()
            job = self.jobs[name] = Job(name, size=on_disk[name] * _EXPANSION)
            if origin and newest:
                job.stage, job.modified = _stage(origin), newest.modified

    def add_path(self, path: Path, sources: Sequence[Source]) -> None:
        for name, status in self._walk(str(path)):
            if not self._is_unchanged(printable(name), signature_of(status)):
                self._add_file(name, status, sources)

    def _is_unchanged(self, key: str, signature: str) -> bool:
        seen = self._seen_file(hash64(key))
        unchanged = bool(seen and seen[0] == signature and seen[1] not in self._out_of_step)
        self.files_found += unchanged
        return unchanged

    def _walk(self, top: str) -> Iterator[tuple[str, os.stat_result]]:
        waiting = [top]
        while waiting:
            path = waiting.pop()
            try:
                status = os.stat(path)
                if stat.S_ISREG(status.st_mode):
                    yield path, status
                elif not stat.S_ISDIR(status.st_mode):
                    if path.endswith(".jsonl"):
                        self.unreadable.append(Problem(printable(path), 0, "not a regular file"))
                elif not status.st_ino or (status.st_dev, status.st_ino) not in self._visited:
                    self._visited.add((status.st_dev, status.st_ino))  # Links can loop.
                    waiting += [f"{path}{os.sep}{name}" for name in sorted(os.listdir(path), reverse=True)]
            except (FileNotFoundError, NotADirectoryError):
                pass
            except OSError as error:
                self.unreadable.append(unreadable(printable(path), error))

    def _add_file(self, name: str, status: os.stat_result, sources: Sequence[Source]) -> None:
        path, key = Path(name), printable(name)
        for source in sources:
            try:
                role = source.identify(path) if source.may_hold(path.name) else None
            except FileNotFoundError:
                return
            except READ_ERRORS as error:
                self.unreadable.append(unreadable(key, error))
                return
            if role:
                session, relative, attachment = map(printable, (role.session, role.relative, role.attachment))
                parent = role.parent and printable(role.parent)
                origin = Origin(
                    source.name, key, session, relative, parent, attachment, role.document, role.hints
                )
                seen = self._seen_file(hash64(key))
                same_inode = bool(seen and seen[0].endswith(f":{status.st_ino}"))
                modified = status.st_mtime_ns // 1_000_000
                self._add(
                    FileInput(key, signature_of(status), origin, modified, status.st_size, name, same_inode)
                )
                return

    def add_original(self, path: Path) -> None:
        """Plan the changed sessions of an original Memex database."""
        key = printable(str(path))
        try:
            parts = [part.stat() for part in (path, Path(f"{path}-wal")) if part.exists()]
            signature = " ".join(f"{part.st_size}:{part.st_mtime_ns}:{part.st_ino}" for part in parts)
            if not parts or (self._is_unchanged(key, signature) and not self._out_of_step):
                return
            with closing(connect_untouched(path)) as db:
                sessions = list_sessions(db)
        except READ_ERRORS as error:
            self.unreadable.append(unreadable(key, error))
            return
        modified = max(part.st_mtime_ns for part in parts) // 1_000_000
        size = parts[0].st_size // max(len(sessions), 1)
        for session in sessions:
            if not self._is_unchanged(f"{key}#{session.id}", session.signature):
                origin = Origin(ORIGINAL.name, key, session.id, "unknown")
                self._add(
                    OriginalInput(
                        f"{key}#{session.id}", session.signature, origin, modified, size, path, session
                    )
                )
        self.finished_databases.append(SeenFile(key, signature, kept=False))

    def add_archive(self, other: Archive) -> None:
        for name, size in other.log_sizes().items():
            log = other.log(name)
            key, signature = printable(log.location), signature_of(log.path.stat())
            if self._is_unchanged(key, signature):
                continue
            if (origin := log.origin()) and (newest := log.newest()):
                source_named(origin.source)
                self._add(
                    ArchivedInput(
                        key, signature, origin, newest.modified, size * _EXPANSION, log.location, other
                    )
                )
            self.unreadable += [Problem(key, 0, f"damaged: {fault}") for fault in log.faults]

    def _add(self, item: Input) -> None:
        origin = item.origin
        self.files_found += 1
        if self._context.is_forgotten(origin.session, origin.parent):
            return
        name = log_name(origin.source, origin.session, origin.attachment)
        if name not in self.jobs:
            self.jobs[name] = Job(name, indexed=self._indexed(name), stage=_stage(origin))
        job = self.jobs[name]
        job.inputs.append(item)
        job.inputs.sort(key=lambda other: (os.path.basename(other.key), other.modified))
        job.size += self._growth(item) if job.indexed and job.indexed.checkpoint else item.size
        job.modified = max(job.modified, item.modified)

    def _growth(self, item: Input) -> int:
        """The bytes that reading on would take; all of them if the file has not simply grown."""
        seen = self._seen_file(hash64(item.key))
        earlier = int(seen[0].partition(":")[0]) if seen else 0
        return item.size - earlier if earlier < item.size else item.size


def _stage(origin: Origin) -> int:
    return 0 if origin.attachment else 2 if origin.source == ORIGINAL.name else 1
