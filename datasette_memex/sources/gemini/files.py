"""What each file in Gemini CLI's store is, and which project it belongs to."""

import os
import re
from pathlib import Path
from typing import IO, Any

from ...text.encoding import decode
from ...text.paths import folder_hash
from ...wording import Note
from ..base import AttachmentReader, FileRole, Parser, Source
from ..fields import dict_of, first_records, id_of, json_in, own_id, subagent_id
from ..lines import LONGEST_LINE
from ..records import text_of
from .messages import decode_record, holds
from .restoring import as_updated_now


class GeminiSource(Source):
    name = "gemini"
    label = "Gemini CLI"
    environment = ("GEMINI_CLI_HOME",)
    resumes_only_in_its_folder = True

    def roots(self) -> list[Path]:
        return [Path(os.environ.get("GEMINI_CLI_HOME") or "~").expanduser().absolute() / ".gemini" / "tmp"]

    def may_hold(self, name: str) -> bool:
        return name.endswith((".json", ".jsonl", ".txt"))

    def identify(self, path: Path) -> FileRole | None:
        if ".qwen" in path.parts:
            return None
        return _tool_output(path) if path.suffix == ".txt" else self.identify_chat(path)

    def identify_chat(self, path: Path) -> FileRole | None:
        parts = path.parts
        nested = parts[-3:-2] == ("chats",) and parts[-2] != "chats"
        in_store = len(parts) > 3 and (nested or parts[-2] == "chats")
        if not (self.may_hold(path.name) and (in_store or path.name.startswith("session-"))):
            return None
        header = _header_of(path)
        session, digest = id_of(header.get("sessionId")), text_of(header.get("projectHash"))
        if in_store and not session and ("$set" in header or {"id", "type", "content"} <= header.keys()):
            # The header is damaged, or the file was deleted while in use. Its name has only part of the id.
            session = subagent_id("", path.stem)
        elif not session or not (digest or "startTime" in header or "messages" in header):
            # Claude Code's records have a `sessionId` too.
            return None
        parent = (id_of(parts[-2]) or None) if nested else None
        if header.get("kind") == "subagent" and parent in (None, session):
            # Before they had a folder and ids of their own, subagents wrote under their parent's id.
            parent, session = session, subagent_id(session, text_of(header.get("startTime")))
        relative, cwd = f"{id_of(digest) or 'unknown'}/chats/{path.name}", ""
        if in_store:
            folder = path.parents[2 if nested else 1]
            relative, cwd = path.relative_to(folder.parent).as_posix(), _project_of(folder, digest)
        hints = {"cwd": cwd} if cwd else {}
        return FileRole(
            own_id(session, parent), relative, parent, document=path.suffix == ".json", hints=hints
        )

    def parser(self, role: FileRole, read_attachment: AttachmentReader) -> Parser:
        from .parser import GeminiParser

        return GeminiParser(role, read_attachment)

    def transcript_of(self, attachment: Path) -> Path | None:
        session = _owner_of(attachment)
        chats = attachment.parents[2].glob(f"chats/session-*-{session[:8]}.json*") if session else ()
        return next(iter(chats), None)

    def supersedes(self, old: bytes, new: bytes) -> bool:
        before, after = (dict_of(json_in(data)).get("messages") for data in (old, new))
        if not (isinstance(before, list) and isinstance(after, list)) or len(before) > len(after):
            return False
        return all(map(holds, map(dict_of, after), map(dict_of, before)))

    def as_restored(self, role: FileRole, file: IO[bytes]) -> IO[bytes]:
        return as_updated_now(file, document=role.document) if _is_main_chat(role) else file

    def restore_note(self, role: FileRole) -> Note | None:
        return Note("gemini.restored") if _is_main_chat(role) else None

    def resume_command(self, session_id: str) -> list[str]:
        return ["gemini", "--resume", session_id]


def _is_main_chat(role: FileRole) -> bool:
    """Gemini CLI's clean-up looks at these, and removes subagents' chats and tool output with them."""
    return not role.attachment and role.relative.split("/")[-2:-1] == ["chats"]


def _owner_of(output: Path) -> str:
    """The session that a file in `<project>/tool-outputs/session-<id>/` belongs to, or ''."""
    named = re.fullmatch(r"session-([\w-]+)", output.parent.name)
    return named[1] if named and output.parent.parent.name == "tool-outputs" else ""


def _tool_output(path: Path) -> FileRole | None:
    session = _owner_of(path)
    if not session:
        return None
    return FileRole(session, "/".join(path.parts[-4:]), attachment=f"tool-outputs/{path.name}")


def _header_of(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        if path.suffix == ".jsonl":
            return next(iter(first_records(file, decode_record)), {})
        data = file.read(LONGEST_LINE)
    # A damaged document still names its session at the top, so it can be archived and reported.
    return dict_of(json_in(data)) or dict(re.findall(r'"(\w+)":\s*"([^"\\]*)"', decode(data[:1000])))


def _project_of(folder: Path, digest: str) -> str:
    """The path that a store's folder stands for, from its own marker or the list of projects."""
    if marked := _read_text(folder / ".project_root").strip():
        return marked
    listed = dict_of(dict_of(json_in(_read_text(folder.parent.parent / "projects.json"))).get("projects"))
    named = [path for path, name in listed.items() if name == folder.name]
    return next((path for path in listed if folder_hash(path) == digest), named[0] if named else "")


def _read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes()) if path.is_file() else ""
    except OSError:
        return ""
