"""The Markdown that Claude Code keeps beside its transcripts: plans, and each project's auto-memory notes.

A note is a session of its own, in which each version of its text is a message. A plan belongs to the session
that wrote it, as a subagent does, and is excluded and forgotten with it.
"""

import json
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ...text.encoding import decode, printable
from ...text.paths import claude_folder
from ...text.times import file_time
from ..base import AttachmentReader, FileRole, Parser, Source, StoredSession
from ..events import Event, Said, Skipped, Withdrew
from ..fields import json_in
from ..lines import LONGEST_LINE
from ..places import folder_from
from ..records import RecordDecoder, text_of
from .files import ClaudeSource

_NOTES = uuid.uuid5(uuid.NAMESPACE_URL, "memex:claude-notes")
_SUFFIX = "-note"  # of a note's session id
_TAIL_BYTES = 64 * 1024
_HEADING = re.compile(r"^(?:#+|name:) +(?:Plan: *)?(\S.*)", re.MULTILINE)
_CWD = re.compile(rb'"cwd": ?("(?:[^"\\]|\\.){1,4096}")')
_SLUG = re.compile(rb'"slug": ?"([\w-]{1,200})"')
_decode = RecordDecoder(dict[str, Any])


class NoteParser(Parser):
    def __init__(self, role: FileRole, read_attachment: AttachmentReader) -> None:
        super().__init__(role, read_attachment)
        self._versions = 0
        self._text = ""

    def parse(self, line: bytes) -> Iterator[Event]:
        for version in _decode(line):
            if isinstance(version, Skipped):
                yield version
            else:
                yield from self._version(version)

    def _version(self, version: dict[str, Any]) -> Iterator[Event]:
        session, text = self.role.session, text_of(version.get("text")).strip()
        facts = self.sessions[session]
        facts.source = "claude"
        facts.automated = True  # It is no conversation, and must not push the person's out of a list.
        facts.cwd = text_of(version.get("cwd")) or facts.cwd
        facts.parent = text_of(version.get("parent")) or facts.parent
        if not text or text == self._text:
            return
        heading = _HEADING.search(text)
        facts.title = f"{self.role.hints['note']}: {heading[1] if heading else Path(self.role.relative).stem}"
        if self._versions:
            yield Withdrew(session, [str(self._versions)])
        self._versions += 1
        self._text = text
        yield Said(session, "assistant", text, text_of(version.get("time")), str(self._versions))


def _stored(path: Path, kind: str, folder: str, parent: str | None = None) -> StoredSession:
    relative = printable(f"{folder}/{path.name}")
    role = FileRole(f"{uuid.uuid5(_NOTES, relative)}{_SUFFIX}", relative, parent, hints={"note": kind})
    status = path.stat()
    return StoredSession(
        role, f"{status.st_size}:{status.st_mtime_ns}", status.st_mtime_ns // 10**6, status.st_size
    )


def _version_of(path: Path, session: StoredSession, cwd: str) -> list[bytes]:
    with path.open("rb") as file:
        text = decode(file.read(LONGEST_LINE))
    version = {"time": file_time(session.modified), "cwd": cwd, "parent": session.role.parent, "text": text}
    return [json.dumps(version, ensure_ascii=False).encode(errors="replace")]


class _Transcript(NamedTuple):
    session: str
    cwd: str
    slug: str  # the name of its plan


def _transcripts(paths: Iterable[Path]) -> Iterator[_Transcript]:
    """Oldest first, since a later session that carries a plan out takes over its name."""
    found = []
    for path in paths:
        with suppress(OSError):
            if path.is_file() and not path.name.startswith("agent-"):
                found.append((path.stat().st_mtime_ns, path))
    return (_glance(path, modified) for modified, path in sorted(found))


@lru_cache(maxsize=20_000)
def _glance(path: Path, modified: int) -> _Transcript:
    """Every record repeats the folder and the plan's name, so the end of the file is enough."""
    tail = b""
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        tail = file.read()
    folders = [text_of(json_in(quoted)) for quoted in dict.fromkeys(_CWD.findall(tail))]
    begun_in = [folder for folder in folders if claude_folder(folder) == path.parent.name.lower()]
    slugs = _SLUG.findall(tail)
    return _Transcript(path.stem, next(iter(begun_in + folders), ""), slugs[-1].decode() if slugs else "")


class ClaudeSourceWithNotes(ClaudeSource):
    """Adds `PROJECT/memory/*.md`. They lie among the transcripts, and a folder has only one source."""

    def store_of(self, path: Path) -> Path | None:
        is_of_a_project = path.parent.name == "memory" and path.parent.parent.parent.name == "projects"
        return path if is_of_a_project and path.suffix == ".md" else None

    def sessions(self, store: Path) -> list[StoredSession]:
        return [_stored(store, "Memory", f"{store.parent.parent.name}/memory")]

    def read_rows(self, store: Path, session: StoredSession, since: str) -> list[bytes]:
        project = store.parent.parent
        folders = (transcript.cwd for transcript in _transcripts(project.glob("*.jsonl")))
        cwd = next((folder for folder in folders if claude_folder(folder) == project.name.lower()), "")
        return _version_of(store, session, cwd)

    def parser(self, role: FileRole, read_attachment: AttachmentReader) -> Any:
        if "note" in role.hints:
            return NoteParser(role, read_attachment)
        return super().parser(role, read_attachment)

    def can_resume(self, path: Path) -> bool:
        return path.suffix != ".md"


class PlanSource(Source):
    name = "claude-plans"
    label = "Claude Code's plans"
    environment = ("CLAUDE_CONFIG_DIR",)
    fallback_for = "claude"

    def roots(self) -> list[Path]:
        return [folder_from("CLAUDE_CONFIG_DIR", "~/.claude") / "plans"]

    def may_hold(self, name: str) -> bool:
        return name.endswith(".md")

    def store_of(self, path: Path) -> Path | None:
        is_claudes = path.parent.name == "plans" and (path.parent.parent / "projects").is_dir()
        return path.parent if is_claudes else None

    def sessions(self, store: Path) -> Iterator[StoredSession]:
        authors: dict[str, _Transcript] = {}
        for transcript in _transcripts(store.parent.glob("projects/*/*.jsonl")):
            authors.setdefault(transcript.slug, transcript)
        for path in store.glob("?*.md"):
            author = authors.get(path.stem.partition("-agent-")[0])
            with suppress(FileNotFoundError):
                plan = _stored(path, "Plan", "plans", author.session if author else None)
                plan.role.hints["cwd"] = author.cwd if author else ""
                yield plan

    def read_rows(self, store: Path, session: StoredSession, since: str) -> list[bytes]:
        return _version_of(store.parent / session.role.relative, session, session.role.hints["cwd"])

    def parser(self, role: FileRole, read_attachment: AttachmentReader) -> NoteParser:
        return NoteParser(role, read_attachment)

    def can_restore(self, role: FileRole) -> bool:
        return False
