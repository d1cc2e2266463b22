"""What each file of a Cline session is. Every one is a JSON document that Cline rewrites whole.

    sessions/<id>/   <id>.messages.json, <id>.json, and <agent>.messages.json for each subagent
    tasks/<id>/      api_conversation_history.json, ui_messages.json, task_metadata.json

The second is the layout of the editor extension, and of the command before its version 3.
"""

import functools
from pathlib import Path
from typing import Any

from ...wording import Note
from ..base import AttachmentReader, FileRole, Parser, Source
from ..fields import dict_of, id_of, json_in, list_of, subagent_id
from ..places import change_mark, editor_settings, fingerprint, folder_from, read_json
from ..records import text_of

TASK_TRANSCRIPT = "api_conversation_history.json"
_TASK_ATTACHMENTS = ("ui_messages.json", "task_metadata.json", "context_history.json")
_MESSAGES = ".messages.json"
_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
_REMOTE_EDITORS = (".vscode-server", ".cursor-server")


class ClineSource(Source):
    name = "cline"
    label = "Cline"
    environment = ("CLINE_DIR", "CLINE_DATA_DIR", "CLINE_SESSION_DATA_DIR", "XDG_CONFIG_HOME", "APPDATA")

    def roots(self) -> list[Path]:
        data = folder_from("CLINE_DATA_DIR", folder_from("CLINE_DIR", "~/.cline") / "data")
        editors = [
            *map(editor_settings, _EDITORS),
            *(Path.home() / name / "data/User" for name in _REMOTE_EDITORS),
        ]
        extensions = (editor / "globalStorage" / "saoudrizwan.claude-dev" for editor in editors)
        return [
            folder_from("CLINE_SESSION_DATA_DIR", data / "sessions"),
            data / "tasks",
            *(extension / "tasks" for extension in extensions if extension.is_dir()),
        ]

    def may_enter(self, folder: Path) -> bool:
        return folder.name != "checkpoints"  # a copy of the project

    def may_hold(self, name: str) -> bool:
        return name.endswith(".json")

    def identify(self, path: Path) -> FileRole | None:
        session, name = id_of(path.parent.name), path.name
        relative = f"{session}/{name}"
        if not session:
            return None
        if name == TASK_TRANSCRIPT:
            cwd = _task_folder(path.parent)
            return FileRole(session, relative, document=True, hints={"cwd": cwd} if cwd else {})
        if name.endswith(_MESSAGES):
            cwd = text_of(dict_of(read_json(path.with_name(f"{session}.json"))).get("cwd"))
            hints, agent = {"cwd": cwd} if cwd else {}, name.removesuffix(_MESSAGES)
            if agent == session:
                return FileRole(session, relative, document=True, hints={**hints, **_subagents(path)})
            if not self.transcript_of(path) and not cwd:
                return None
            return FileRole(subagent_id(session, agent), relative, session, document=True, hints=hints)
        is_known = name in (*_TASK_ATTACHMENTS, f"{session}.json", f"{session}.compaction.json")
        is_ours = path.parent.parent.name in ("sessions", "tasks") or self.transcript_of(path)
        return FileRole(session, relative, attachment=name, document=True) if is_known and is_ours else None

    def transcript_of(self, attachment: Path) -> Path | None:
        names = (attachment.parent.name + _MESSAGES, TASK_TRANSCRIPT)
        return next((file for file in map(attachment.with_name, names) if file.is_file()), None)

    def parser(self, role: FileRole, read_attachment: AttachmentReader) -> Parser:
        from .parser import ClineParser

        return ClineParser(role, read_attachment)

    def supersedes(self, old: bytes, new: bytes) -> bool:
        """A manifest lists no messages, so its newest version is always enough."""
        before, after = json_in(old), json_in(new)
        if not isinstance(after, list | dict):
            return False
        earlier, later = _contents(before), _contents(after)
        return before is not None and earlier == later[: len(earlier)]

    def restore_root(self, role: FileRole) -> Path:
        return self.roots()[-1 if _is_task(role) else 0]

    def restore_note(self, role: FileRole) -> Note | None:
        return Note("sources.cline_task") if _is_task(role) else None

    def resume_command(self, session_id: str) -> list[str]:
        # A task's id is its time. The extension has no command, but Cline 2 reads the same layout.
        return ["cline", "--taskId" if session_id.isdigit() else "--id", session_id]


def _subagents(transcript: Path) -> dict[str, str]:
    """No call names the subagent that it started, so each is listed under a hash of its first prompt."""
    session, found = transcript.parent.name, {}
    for file in sorted(transcript.parent.glob(f"*{_MESSAGES}")):
        if file != transcript:
            agent = subagent_id(session, file.name.removesuffix(_MESSAGES))
            found[fingerprint(_first_prompt(file, change_mark(file)).strip())] = agent
    return found


@functools.lru_cache(maxsize=64)
def _first_prompt(transcript: Path, _mark: tuple[int, ...]) -> str:
    first = next(iter(_contents(read_json(transcript))), None)
    return text_of(first) or "".join(text_of(dict_of(block).get("text")) for block in list_of(first))


def _is_task(role: FileRole) -> bool:
    return role.relative.endswith((TASK_TRANSCRIPT, *_TASK_ATTACHMENTS))


def _contents(document: Any) -> list[Any]:
    """Each message's content, or for the screen's record, whose entries are rewritten, each one's time."""
    messages = document if isinstance(document, list) else list_of(dict_of(document).get("messages"))
    return [message.get("content", message.get("ts")) for message in map(dict_of, messages)]


def _task_folder(task: Path) -> str:
    history = task.parent.parent / "state" / "taskHistory.json"
    return _read_history(history, change_mark(history)).get(task.name, "")


@functools.lru_cache(maxsize=1)
def _read_history(history: Path, _mark: tuple[int, ...]) -> dict[str, str]:
    tasks = map(dict_of, list_of(read_json(history)))
    return {str(task.get("id")): text_of(task.get("cwdOnTaskInitialization")) for task in tasks}
