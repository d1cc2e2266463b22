"""What each file in Codex's home is."""

import functools
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import msgspec

from ...text.encoding import decode, printable
from ..base import AttachmentReader, FileRole, Parser, Source, StoredSession
from ..fields import dict_of, first_records, id_of, json_in, own_id
from ..records import text_of
from .records import FILE_NAME, THREAD_NAME, Payload, decode_line, header_in

_FOLDERS = ("sessions", "archived_sessions")
_NAMES_FILE = "session_index.jsonl"


class CodexSource(Source):
    name = "codex"
    label = "Codex CLI"
    environment = ("CODEX_HOME",)

    def roots(self) -> list[Path]:
        home = Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser().absolute()
        return [home / name for name in (*_FOLDERS, _NAMES_FILE)]

    def may_hold(self, name: str) -> bool:
        return name == _NAMES_FILE or _is_rollout(name)

    def identify(self, path: Path) -> FileRole | None:
        if not _is_rollout(path.name):
            return None
        with self.open(path) as file:
            lines = first_records(file, decode_line)
        header = header_in(lines)
        named = FILE_NAME.match(path.name)
        # The name stands in for a damaged header, but not for one that is still being written.
        session = id_of(header.id) or (lines and named and named["thread"])
        if not session:
            return None
        parent = _parent_of(header)
        # An archived or compressed rollout is restored as an ordinary one, which `codex resume` finds.
        day = named.group("year", "month", "day") if named else ()
        relative = "/".join([*day, path.name.removesuffix(".zst")])
        title = _names_beside(path).get(session)
        return FileRole(own_id(session, parent), relative, parent, hints={"title": title} if title else {})

    def store_of(self, path: Path) -> Path | None:
        """Naming a thread does not touch its rollout, so the list of names is followed by itself."""
        return path if path.name == _NAMES_FILE else None

    def sessions(self, store: Path) -> Iterator[StoredSession]:
        names = dict(_names_in(store))
        for folder in _FOLDERS:
            for path in store.with_name(folder).rglob("rollout-*"):
                named = FILE_NAME.match(path.name)
                if named and _is_rollout(path.name) and names.get(named["thread"]):
                    hints = {"title": names.pop(named["thread"]), "rollout": printable(str(path))}
                    role = FileRole(named["thread"], _NAMES_FILE, attachment=THREAD_NAME, hints=hints)
                    yield StoredSession(role, str(zlib.crc32(hints["title"].encode())))

    def read_rows(self, store: Path, session: StoredSession, since: str) -> list[bytes]:
        with self.open(Path(session.role.hints["rollout"])) as file:
            header = header_in(first_records(file, decode_line))
        # The folder is for `exclude`. With the time, a return to an earlier name is a new row.
        name = {"name": session.role.hints["title"], "cwd": text_of(header.cwd), "at": store.stat().st_mtime}
        return [msgspec.json.encode({"type": "turn_context", "payload": name})]

    def open(self, path: Path) -> IO[bytes]:
        return io.BufferedReader(_Decompressed(path)) if path.suffix == ".zst" else path.open("rb")

    def parser(self, role: FileRole, read_attachment: AttachmentReader) -> Parser:
        from .parser import CodexParser

        return CodexParser(role, read_attachment)

    def needed_to_resume(self, role: FileRole, file: IO[bytes]) -> list[str]:
        header = header_in(first_records(file, decode_line))
        base = id_of(dict_of(header.history_base).get("thread_id"))
        # The base is named by its file's id, which after a revert is not its thread's.
        threads = (base, id_of(header.forked_from_id)) if base else ()
        return [thread for thread in dict.fromkeys(threads) if thread and thread != role.session]

    def resume_command(self, session_id: str) -> list[str]:
        return ["codex", "resume", session_id]


class _Decompressed(io.RawIOBase):
    """Reports damage as any other unreadable file does."""

    def __init__(self, path: Path) -> None:
        import zstandard

        self._damage = zstandard.ZstdError
        self._reader: Any = None  # `close` runs even if the file cannot be opened.
        self._reader = zstandard.ZstdDecompressor().stream_reader(path.open("rb"), read_across_frames=True)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._reader.readinto(buffer))
        except self._damage as error:
            raise OSError(0, "not valid Zstandard data") from error

    def close(self) -> None:
        if self._reader:
            self._reader.close()
        super().close()


def _is_rollout(name: str) -> bool:
    return name.startswith("rollout-") and name.endswith((".jsonl", ".jsonl.zst"))


def _parent_of(header: Payload) -> str | None:
    spawn = dict_of(dict_of(dict_of(header.source).get("subagent")).get("thread_spawn"))
    return id_of(header.parent_thread_id) or id_of(spawn.get("parent_thread_id")) or None


def _names_beside(rollout: Path) -> dict[str, str]:
    """The names of threads, which Codex keeps beside its sessions folder."""
    for folder in rollout.parents[:4]:
        if folder.name in _FOLDERS:
            with suppress(OSError):
                return _names_in(folder.with_name(_NAMES_FILE))
    return {}


def _names_in(path: Path) -> dict[str, str]:
    status = path.stat()
    return _read_names(path, status.st_mtime_ns, status.st_size) if path.is_file() else {}


@functools.lru_cache(maxsize=2)
def _read_names(path: Path, _modified: int, _size: int) -> dict[str, str]:
    entries = (dict_of(json_in(line)) for line in decode(path.read_bytes()).split("\n"))
    return {text_of(entry.get("id")): text_of(entry.get("thread_name")) for entry in entries}
