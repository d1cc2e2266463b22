"""Where pi keeps its sessions: one file of JSON lines each."""

import re
from pathlib import Path
from typing import Any

from ..base import AttachmentReader, FileRole, Parser, Source
from ..fields import dict_of, first_records, id_of, own_id
from ..places import folder_from, read_json
from ..records import RecordDecoder, text_of

_SESSION_NAME = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_(.+)")
_decode = RecordDecoder(dict[str, Any])


class PiSource(Source):
    name = "pi"
    label = "pi"
    environment = ("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR")
    resumes_only_in_its_folder = True

    def roots(self) -> list[Path]:
        home = folder_from("PI_CODING_AGENT_DIR", "~/.pi/agent")
        chosen = Path(text_of(dict_of(read_json(home / "settings.json")).get("sessionDir"))).expanduser()
        # A relative `sessionDir` starts from each project, and so cannot be found.
        moved = folder_from(
            "PI_CODING_AGENT_SESSION_DIR", chosen if chosen.is_absolute() else home / "sessions"
        )
        return list(dict.fromkeys([moved, home / "sessions"]))

    def may_hold(self, name: str) -> bool:
        return name.endswith(".jsonl")

    def identify(self, path: Path) -> FileRole | None:
        if not self.may_hold(path.name):
            return None
        with path.open("rb") as file:
            records = first_records(file, _decode)
        first = records[0] if records else {}
        header = first if first.get("type") == "session" else {}
        named = _SESSION_NAME.fullmatch(path.stem)
        # The name stands in for a damaged header, but not for one that is still being written.
        session = id_of(header.get("id")) or (id_of(named[1]) if named and first else "")
        if not session:
            return None
        # Extensions keep a subagent's session in a folder that is named after its parent's file.
        for folder in path.parents[:4]:
            if above := _SESSION_NAME.fullmatch(folder.name):
                parent = id_of(above[1]) or None
                relative = path.relative_to(folder.parent.parent).as_posix()
                return FileRole(own_id(session, parent), relative, parent)
        cwd = text_of(header.get("cwd"))
        project = "--" + re.sub(r"[/\\:\0]", "-", re.sub(r"^[/\\]", "", cwd)) + "--"
        return FileRole(session, f"{project if cwd else path.parent.name}/{path.name}")

    def parser(self, role: FileRole, read_attachment: AttachmentReader) -> Parser:
        from .parser import PiParser

        return PiParser(role, read_attachment)

    def resume_command(self, session_id: str) -> list[str]:
        return ["pi", "--session", session_id]
