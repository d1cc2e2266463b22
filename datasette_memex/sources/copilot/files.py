"""What each file in Copilot CLI's `session-state` folder is.

A session is a folder with `events.jsonl`. The earliest versions wrote that file alone, named after its id.
"""

import os
from pathlib import Path
from typing import Any

from ..base import AttachmentReader, FileRole, Parser, Source
from ..fields import dict_of, first_records, id_of
from ..records import RecordDecoder

_ROOT = "session-state"
_EVENTS = "events.jsonl"
_ATTACHMENTS = ("workspace.yaml", "plan.md")
_HEAD_BYTES = 200
_decode = RecordDecoder(dict[str, Any])


class CopilotSource(Source):
    name = "copilot"
    label = "GitHub Copilot CLI"
    environment = ("COPILOT_HOME",)

    def roots(self) -> list[Path]:
        return [Path(os.environ.get("COPILOT_HOME") or "~/.copilot").expanduser().absolute() / _ROOT]

    def may_enter(self, folder: Path) -> bool:
        """A session's own folders hold checkpoints and whatever files the agent made."""
        return folder.parent.parent.name != _ROOT

    def may_hold(self, name: str) -> bool:
        return name.endswith(".jsonl") or name in _ATTACHMENTS

    def identify(self, path: Path) -> FileRole | None:
        in_folder = path.parent.parent.name == _ROOT
        if path.name in _ATTACHMENTS:
            session = id_of(path.parent.name) if in_folder else ""
            return FileRole(session, f"{session}/{path.name}", attachment=path.name) if session else None
        if in_folder:
            session = id_of(path.parent.name) if path.name == _EVENTS else ""
        elif path.parent.name == _ROOT:
            session = id_of(path.stem)
        else:
            session = _recorded_session(path)
        return FileRole(session, f"{session}/{_EVENTS}") if session else None

    def parser(self, role: FileRole, read_attachment: AttachmentReader) -> Parser:
        from .parser import CopilotParser

        return CopilotParser(role, read_attachment)

    def transcript_of(self, attachment: Path) -> Path | None:
        return attachment.with_name(_EVENTS) if attachment.name in _ATTACHMENTS else None

    def resume_command(self, session_id: str) -> list[str]:
        return ["copilot", "--resume", session_id]


def _recorded_session(path: Path) -> str:
    with path.open("rb") as file:
        if path.name != _EVENTS and b'"session.start"' not in file.read(_HEAD_BYTES):
            return ""
        file.seek(0)
        starts = [record for record in first_records(file, _decode) if record.get("type") == "session.start"]
    return id_of(dict_of(starts[0].get("data")).get("sessionId")) if starts else ""
