"""The database of the original, Node.js Memex, read as a source. Nothing here writes to it.

A session's rows become JSON lines, which are archived like any transcript. They leave out row ids and
insertion times where they can, so that a session which that program imports again gives the same bytes.
"""

import json
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..text.times import standard_time
from .base import AttachmentReader, FileRole, Parser, Source
from .claude.prompts import read_prompt, without_reminders
from .events import Aside, Called, Event, Returned, Said, Skipped, TurnEnded
from .records import RecordDecoder, text_of

_decode = RecordDecoder(dict[str, Any])


@dataclass(frozen=True)
class OriginalSession:
    id: str
    first_row: int
    last_row: int
    signature: str


def list_sessions(db: sqlite3.Connection) -> list[OriginalSession]:
    query = "SELECT session_id, min(id), max(id), count(*) FROM messages WHERE session_id NOT NULL GROUP BY 1"
    db.text_factory = _lenient_text
    return [
        OriginalSession(str(id_), first, last, f"{last}:{n}") for id_, first, last, n in db.execute(query)
    ]


def session_lines(db: sqlite3.Connection, session: OriginalSession) -> bytes:
    db.text_factory, db.row_factory = _lenient_text, sqlite3.Row
    found = db.execute(
        "SELECT sessions.*, projects.path AS project_path FROM sessions "
        "LEFT JOIN projects ON projects.id = project_id WHERE sessions.id = ?",
        (session.id,),
    ).fetchone()
    about = dict(found or {})
    header = {"type": "session", **{key: about.get(key) for key in ("project_path", "cwd", "source")}}
    lines: list[dict[str, Any]] = [header]
    for found in db.execute(
        "SELECT * FROM messages WHERE session_id = ? AND id BETWEEN ? AND ? ORDER BY id",
        (session.id, session.first_row, session.last_row),
    ):
        row = {key: value for key, value in dict(found).items() if value is not None}
        for key in ("id", "session_id", *(["created_at"] if row.get("timestamp") else [])):
            row.pop(key, None)
        lines.append(row)
    return "".join(
        json.dumps(line, ensure_ascii=False, default=_lenient_text) + "\n" for line in lines
    ).encode()


def _lenient_text(data: bytes) -> str:
    return data.decode(errors="replace")


class OriginalParser(Parser):
    def __init__(self, role: FileRole, read_attachment: AttachmentReader) -> None:
        super().__init__(role, read_attachment)
        self._rows = 0
        self._open_calls: set[str] = set()

    def parse(self, line: bytes) -> Iterator[Event]:
        for row in _decode(line):
            if isinstance(row, Skipped):
                yield row
            elif row.get("type") == "session":
                facts = self.sessions[self.role.session]
                facts.cwd = text_of(row.get("cwd")) or text_of(row.get("project_path"))
                source = text_of(row.get("source")).lower()
                facts.source = next((name for name in ("codex", "gemini") if name in source), "claude")
                self._rows = 0
            else:
                self._rows += 1
                yield from self._message(row)

    def _message(self, row: dict[str, Any]) -> Iterator[Event]:
        session, kind, text = self.role.session, row.get("type"), text_of(row.get("content"))
        facts = self.sessions[session]
        time = standard_time(row.get("timestamp")) or standard_time(row.get("created_at"))
        uid = text_of(row.get("uuid")) or f"{session}/{self._rows}"
        facts.model = text_of(row.get("model")) or facts.model
        call = text_of(row.get("tool_call_id")) or uid
        if kind == "user":
            prompt = read_prompt([text])
            facts.hidden |= session.startswith("agent-") and self._rows == 1 and prompt.text == "Warmup"
            if prompt.kind == "compaction" or prompt.kind == "shell":
                yield Aside(session, prompt.kind, prompt.text, time, uid)
            elif prompt.kind != "client":
                yield Said(session, "user", prompt.text, time, uid, origin=prompt.kind)
            elif text.strip():
                yield TurnEnded(session)
        elif kind == "assistant":
            yield Said(session, "assistant", text.strip(), time, uid)
        elif kind != "tool":
            self.count_unknown(kind)
        if (tool := text_of(row.get("tool_name"))) and call not in self._open_calls:
            self._open_calls.add(call)
            yield Called(session, call, tool, _arguments(row.get("tool_args")), time, uid)
        if kind == "tool":
            self._open_calls.discard(call)
            yield Returned(session, call, without_reminders(text), time)


def _arguments(text: object) -> Any:
    [first, *_] = _decode(text_of(text).encode() or b"{}") or [{}]
    return {"arguments": text} if isinstance(first, Skipped) else first


class OriginalSource(Source):
    name = "original"
    label = "the original Memex"

    def roots(self) -> list[Path]:
        return []

    def identify(self, path: Path) -> None:
        """Ingest recognises the database itself, since one file holds many sessions."""

    def parser(self, role: FileRole, read_attachment: AttachmentReader) -> OriginalParser:
        return OriginalParser(role, read_attachment)
