"""The database of the original, Node.js Memex, read as a source. Nothing here writes to it.

A session's rows become JSON lines, which are archived like any transcript. They leave out row ids and
insertion times where they can, so that a session which that program imports again gives the same bytes.
"""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..text.times import standard_time
from .base import AttachmentReader, FileRole, Parser, Source, StoredSession
from .claude.prompts import read_prompt, without_reminders
from .database import lenient_text, reading_store
from .events import Aside, Called, Event, Returned, Said, Skipped, TurnEnded
from .fields import dict_of, json_in
from .records import RecordDecoder, text_of

_SESSIONS = """
SELECT session_id, min(id) || ':' || max(id) || ':' || count(*) FROM messages
WHERE session_id NOT NULL GROUP BY 1
"""
_SESSION = """
SELECT sessions.*, projects.path AS project_path
FROM sessions LEFT JOIN projects ON projects.id = project_id WHERE sessions.id = ?
"""
_MESSAGES = "SELECT * FROM messages WHERE session_id = ? AND id BETWEEN ? AND ? ORDER BY id"
_RECORD_ID = re.compile(rb'"uuid"\s*:\s*"([^"]+)"')
_COMPARED_CHARACTERS = 200

_decode = RecordDecoder(dict[str, Any])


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
            match prompt.kind:
                case "compaction" | "shell" | "agent" | "notice":
                    yield Aside(session, prompt.kind, prompt.text, time, uid)
                case "client":
                    yield from [TurnEnded(session)] if text.strip() else []
                case "bare_command":
                    yield Said(session, "user", prompt.text, time, uid, origin="command")
                case origin:
                    yield Said(session, "user", prompt.text, time, uid, origin=origin)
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
    fallback_for = "claude"

    def roots(self) -> list[Path]:
        return []

    def roots_in(self, data_folder: Path) -> list[Path]:
        """Memex's own index moves to `index/` when another program's file has its name."""
        return [data_folder / "memex.db"] if (data_folder / "index").exists() else []

    def may_hold(self, name: str) -> bool:
        return not name.lower().endswith((".jsonl", ".json", ".txt", ".zst", "-shm"))

    def store_of(self, path: Path) -> Path | None:
        try:
            with reading_store(path) as db:
                db.execute("SELECT encoded_dir_name FROM projects, sessions, messages LIMIT 0")
        except (sqlite3.DatabaseError, OSError):
            return None
        return path

    def sessions(self, store: Path) -> list[StoredSession]:
        with reading_store(store) as db:
            rows = db.execute(_SESSIONS).fetchall()
        return [StoredSession(FileRole(str(session), "unknown"), signature) for session, signature in rows]

    def read_rows(self, store: Path, session: StoredSession, since: str) -> Iterator[bytes]:
        first, last, _ = map(int, session.signature.split(":"))
        with reading_store(store) as db:
            db.row_factory = sqlite3.Row
            about = dict(db.execute(_SESSION, (session.role.session,)).fetchone() or {})
            yield _line(
                {"type": "session", **{key: about.get(key) for key in ("project_path", "cwd", "source")}}
            )
            for found in db.execute(_MESSAGES, (session.role.session, first, last)):
                left_out = ("id", "session_id", "created_at" if dict(found).get("timestamp") else "")
                yield _line({k: v for k, v in dict(found).items() if v is not None and k not in left_out})

    def parser(self, role: FileRole, read_attachment: AttachmentReader) -> OriginalParser:
        return OriginalParser(role, read_attachment)

    def lines_missing_from(
        self, lines: Iterable[bytes], transcript: Iterable[bytes], texts: Iterable[str]
    ) -> list[bytes]:
        """The header, and each missing message with the tool rows after it; none if no message is missing."""
        ids = {id_.decode(errors="replace") for line in transcript for id_ in _RECORD_ID.findall(line)}
        openings: set[str] = set()
        missing, is_missing, any_missing = [], False, False
        for line in lines:
            row = dict_of(json_in(line))
            if row.get("type") in ("user", "assistant"):
                # A row without an id cannot be told from a record that Memex leaves out on purpose.
                is_missing = isinstance(row.get("uuid"), str) and row["uuid"] not in ids
                if is_missing:
                    openings = openings or set(map(_opening, texts))
                    is_missing = _opening(str(row.get("content", ""))) not in openings
                any_missing |= is_missing
            if is_missing or row.get("type") == "session":
                missing.append(line)
        return missing if any_missing else []

    def can_restore(self, role: FileRole) -> bool:
        return False


def _line(row: dict[str, Any]) -> bytes:
    return json.dumps(row, ensure_ascii=False, default=lenient_text).encode()


def _opening(text: str) -> str:
    return " ".join(text.split())[:_COMPARED_CHARACTERS]
