"""Where Cursor keeps conversations: the editor's database, and transcripts that its agent writes as well."""

import glob
import re
from collections.abc import Iterable
from pathlib import Path

from ..base import AttachmentReader, FileRole, Parser, Source, StoredSession
from ..fields import dict_of, id_of, json_in, own_id
from ..places import editor_settings, read_json
from ..records import text_of
from .projects import folder_named

_TRANSCRIPT = re.compile(r"([^/]+)/agent-transcripts/(?:([^/]+)/(subagents/)?)?([^/]+)\.(?:jsonl?|txt)$")
_TRUSTED_PATH = ".workspace-trusted"


class CursorSource(Source):
    name = "cursor"
    label = "Cursor"
    environment = ("XDG_CONFIG_HOME", "APPDATA")
    resumes_only_in_its_folder = True

    def roots(self) -> list[Path]:
        return [editor_settings("Cursor") / "globalStorage" / "state.vscdb"]

    def may_hold(self, name: str) -> bool:
        return name == "state.vscdb"

    def store_of(self, path: Path) -> Path | None:
        """The workspaces' databases are read along with the global one."""
        return path if self.may_hold(path.name) and path.parent.parent.name != "workspaceStorage" else None

    def sessions(self, store: Path) -> Iterable[StoredSession]:
        from .rows import list_chats

        return list_chats(store)

    def read_rows(self, store: Path, session: StoredSession, since: str) -> Iterable[bytes]:
        from .rows import chat_lines

        return chat_lines(store, session, since)

    def parser(self, role: FileRole, read_attachment: AttachmentReader) -> Parser:
        from .chats import ChatParser

        return ChatParser(role, read_attachment)

    def has_session(self, path: Path, session_id: str) -> bool:
        """It resumes from a store that Memex does not read, and `resume_command` looks there."""
        return True

    def resume_command(self, session_id: str) -> list[str] | None:
        """Only a chat that began in the terminal can be resumed there."""
        chats = Path.home() / ".cursor" / "chats"
        is_there = any(chats.glob(f"*/{glob.escape(session_id)}"))
        return ["cursor-agent", "--resume", session_id] if is_there else None


class CursorTranscriptSource(Source):
    """Transcripts lack outputs and most times, so they count only for chats that the editor does not have."""

    name = "cursor-transcripts"
    label = "Cursor"
    fallback_for = "cursor"

    def roots(self) -> list[Path]:
        return [Path.home() / ".cursor" / "projects"]

    def may_enter(self, folder: Path) -> bool:
        return folder.parent.name == "projects" or "agent-transcripts" in folder.parts[-3:]

    def may_hold(self, name: str) -> bool:
        return name.endswith((".jsonl", ".json", ".txt"))

    def identify(self, path: Path) -> FileRole | None:
        found = _TRANSCRIPT.search("/".join(path.parts[-5:]))
        if not found or not id_of(found[4]):
            return None
        parent = (id_of(found[2]) or None) if found[3] else None
        project = path.parents[found[0].count("/") - 1]
        cwd = text_of(dict_of(read_json(project / _TRUSTED_PATH)).get("workspacePath")) or folder_named(
            project.name
        )
        hints = {"cwd": cwd} if cwd else {}
        return FileRole(
            own_id(found[4], parent), found[0], parent, document=path.suffix != ".jsonl", hints=hints
        )

    def parser(self, role: FileRole, read_attachment: AttachmentReader) -> Parser:
        from .transcripts import TranscriptParser

        return TranscriptParser(role, read_attachment)

    def supersedes(self, old: bytes, new: bytes) -> bool:
        before, after = json_in(old), json_in(new)
        if isinstance(before, list) and isinstance(after, list):
            return before == after[: len(before)]
        return new.startswith(old)

    def can_restore(self, role: FileRole) -> bool:
        """Cursor writes its transcripts but does not resume from them."""
        return False
