"""What can bring bytes to a log: a file, a session in the original Memex, another archive."""

import io
import os
from abc import ABC, abstractmethod
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from ..sources.base import FileRole, Source
from ..sources.lines import LONGEST_LINE, LineReader
from ..sources.original import OriginalSession, session_lines
from ..store.database import connect_untouched
from ..store.durable import replacing
from ..store.log import CHUNK_BYTES, Log, Origin
from .context import source_named


@dataclass
class Input(ABC):
    key: str  # names it in the ledger
    signature: str  # changes when it does
    origin: Origin
    modified: int  # milliseconds since 1970
    size: int

    @abstractmethod
    def add_to(self, log: Log) -> None: ...

    @abstractmethod
    def open(self) -> IO[bytes]: ...

    def working_directory(self) -> str:
        """Read just enough to tell which project it belongs to."""
        with self.open() as file:
            return _first_cwd(source_named(self.origin.source), self.origin, file)


@dataclass
class FileInput(Input):
    path: Path
    same_inode: bool  # as when it was last seen

    def open(self) -> IO[bytes]:
        return source_named(self.origin.source).open(self.path)

    def add_to(self, log: Log) -> None:
        if not (self.origin.document and self._replace_superseded(log)):
            log.absorb(self.open, self.origin, self.modified)

    def _replace_superseded(self, log: Log) -> bool:
        """A document is rewritten on every change; keeping each version would grow quadratically."""
        last = log.streams().get(log.entries[-1].note.stream) if log.entries else None
        if not last or last.origin.path != self.origin.path or self.size > LONGEST_LINE:
            return False
        with self.open() as file, log.open_stream(last.number) as stored:
            new, old = file.read(), stored.read()
        if new == old or log.faults or not source_named(self.origin.source).supersedes(old, new):
            return False
        log.replace_last_stream(new, self.origin, self.modified)
        return True

    def working_directory(self) -> str:
        if not self.origin.attachment:
            return super().working_directory()
        source = source_named(self.origin.source)
        transcript = source.transcript_of(self.path)
        if not (transcript and transcript.is_file()):
            return ""
        with source.open(transcript) as file:
            return _first_cwd(source, self.origin, file)


@dataclass
class OriginalInput(Input):
    database: Path
    session: OriginalSession

    def open(self) -> IO[bytes]:
        with closing(connect_untouched(self.database)) as db:
            return io.BytesIO(session_lines(db, self.session))

    def add_to(self, log: Log) -> None:
        with self.open() as file:
            log.absorb(partial(io.BytesIO, file.read()), self.origin, self.modified, here=False)


@dataclass
class ArchivedInput(Input):
    path: Path
    transcript: Path  # the log that says which project it belongs to

    def open(self) -> IO[bytes]:
        log = Log(self.transcript)
        return log.open_stream(min(log.streams(), default=0))

    def add_to(self, log: Log) -> None:
        other = Log(self.path)
        if not log.entries:
            # A copy keeps the order in which its versions grew, and with it the message indexes.
            with replacing(log.path) as new, self.path.open("rb") as old:
                while data := old.read(CHUNK_BYTES):
                    new.write(data)
            del log.entries
            log.changed = True
            return
        for stream in other.streams().values():
            log.absorb(partial(other.open_stream, stream.number), stream.origin, stream.modified, here=False)


def signature_of(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"


def _first_cwd(source: Source, origin: Origin, file: IO[bytes]) -> str:
    role = FileRole(origin.session, origin.relative, origin.parent, "", origin.document, origin.hints)
    parser, reader = source.parser(role, lambda session, name: None), LineReader(document=origin.document)
    while True:
        data = file.read(65536)
        for _, line in reader.feed(data) if data else reader.finish():
            for _ in parser.parse(line) if line else ():
                pass
        cwd = next((facts.cwd for facts in parser.sessions.values() if facts.cwd), "")
        if cwd or not data:
            return cwd
