"""The interface that each transcript format implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from .events import Event, SessionFacts


@dataclass(frozen=True)
class FileRole:
    """What one file is. Files with the same `session` and `attachment` are versions of each other."""

    session: str
    relative: str  # where `memex restore` puts it, below the source's first root, with forward slashes
    parent: str | None = None  # set for a subagent's transcript
    attachment: str = ""  # names a file that goes with `session` and is no transcript
    document: bool = False  # one JSON value, rewritten whole, rather than a log of lines
    hints: dict[str, str] = field(default_factory=dict)  # facts from outside the file; archived with it


# What a parser may raise on a record of a form that it does not expect. It costs only that line.
RECORD_ERRORS = (ValueError, TypeError, AttributeError, LookupError, OverflowError)

# Gives the archived bytes of (session, attachment name), or None.
AttachmentReader = Callable[[str, str], bytes | None]


class Parser(ABC):
    """Reads every version of one session's transcript, in the order the bytes were archived."""

    def __init__(self, role: FileRole, read_attachment: AttachmentReader) -> None:
        self.role = role  # of the version written last
        self.read_attachment = read_attachment
        self.sessions = {role.session: SessionFacts(parent=role.parent)}
        self.unknown_types: dict[str, int] = {}
        # Ids that a `TitledRecord` may name. Ingest empties the list as it goes.
        self.record_ids: list[str] = []

    @abstractmethod
    def parse(self, line: bytes) -> Iterable[Event]:
        """Read one non-blank line, or a whole document, in UTF-8."""

    def finish(self) -> Iterable[Event]:
        """Events held back until all the input has been seen. A parser that uses this cannot `save`."""
        return ()

    def save(self) -> Any:
        """JSON-like state from which `load` can go on when the file grows; None means read it all again.

        `sessions` and `unknown_types` are saved for you. Strings in the state are redacted.
        """
        return None

    def load(self, state: Any) -> None:
        raise NotImplementedError

    def count_unknown(self, kind: object) -> None:
        name = str(kind)[:40] if len(self.unknown_types) < 50 else "other"
        self.unknown_types[name] = self.unknown_types.get(name, 0) + 1


class Source(ABC):
    name: str  # as replies and the `source` filter spell it
    label: str  # as people do

    @abstractmethod
    def roots(self) -> list[Path]:
        """The folders that this agent writes to on this machine, whether or not they exist."""

    @abstractmethod
    def identify(self, path: Path) -> FileRole | None:
        """Say what a regular file is; None if it is not this source's, or does not say yet."""

    @abstractmethod
    def parser(self, role: FileRole, read_attachment: AttachmentReader) -> Parser: ...

    def may_hold(self, name: str) -> bool:
        """A quick test of a file's name, to spare `identify` the files that cannot matter."""
        return True

    def open(self, path: Path) -> IO[bytes]:
        """The bytes to archive and parse. The stream need only read forwards."""
        return path.open("rb")

    def transcript_of(self, attachment: Path) -> Path | None:
        """The transcript that says which project an attachment or a subagent's file belongs to."""
        return None

    def supersedes(self, old: bytes, new: bytes) -> bool:
        """Whether a rewritten document holds all of the old one in order, so that only it need be kept."""
        return False

    def resume_command(self, session_id: str) -> list[str] | None:
        return None
