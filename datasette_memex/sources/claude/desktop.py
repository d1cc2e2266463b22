"""The local sessions of Claude's desktop app. It runs Claude Code with a `.claude` folder for each task.

local-agent-mode-sessions/ORGANISATION/ACCOUNT/local_ID.json               the app's own record
local-agent-mode-sessions/ORGANISATION/ACCOUNT/local_ID/.claude/projects/  transcripts
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..base import AttachmentReader, FileRole
from ..events import Event
from ..fields import dict_of, list_of
from ..places import editor_settings, folder_from, read_json
from ..records import text_of
from .files import ClaudeSource
from .parser import ClaudeParser

_ROOT = "local-agent-mode-sessions"


class DesktopParser(ClaudeParser):
    def parse(self, line: bytes) -> Iterator[Event]:
        yield from super().parse(line)
        facts = self.sessions[self.role.session]
        facts.automated = False  # The app drives Claude Code as a program would, but a person types.
        # The transcript's own folder is inside the app's virtual machine.
        facts.cwd = self.role.hints.get("cwd") or facts.cwd
        if not self.role.parent:
            facts.title = facts.title or self.role.hints.get("title", "")


class DesktopSource(ClaudeSource):
    name = "claude-desktop"
    label = "Claude Desktop"
    environment = ("XDG_CONFIG_HOME", "APPDATA", "LOCALAPPDATA")  # type: ignore[assignment]

    def roots(self) -> list[Path]:
        roots = [editor_settings("Claude").with_name(_ROOT)]
        if sys.platform == "win32":  # The app from the Microsoft Store has a private AppData.
            packages = folder_from("LOCALAPPDATA", "~/AppData/Local") / "Packages"
            roots += sorted(packages.glob(f"Claude_*/LocalCache/Roaming/Claude/{_ROOT}"))
        return roots

    def may_enter(self, folder: Path) -> bool:
        """A task's other folders hold the person's documents."""
        if folder.parent.name.startswith("local_"):
            return folder.name == ".claude"
        return folder.parent.name != ".claude" or folder.name == "projects"

    def identify(self, path: Path) -> FileRole | None:
        if _ROOT not in path.parts:
            return None
        projects = next((each for each in path.parents if each.parts[-2:] == (".claude", "projects")), None)
        role = super().identify(path) if projects else None
        if not (projects and role):
            return None
        task = projects.parents[1]
        record = dict_of(read_json(task.with_name(f"{task.name}.json")))
        hints = {
            "projects": "/".join(projects.parts[path.parts.index(_ROOT) + 1 :]),
            "title": text_of(record.get("title")),
            "cwd": next(map(text_of, list_of(record.get("userSelectedFolders"))), ""),
        }
        return replace(role, hints=role.hints | hints)

    def parser(self, role: FileRole, read_attachment: AttachmentReader) -> DesktopParser:
        return DesktopParser(role, read_attachment)

    def restore_root(self, role: FileRole) -> Path:
        roots = self.roots()
        root = next((each for each in roots if each.is_dir()), roots[0])
        folders = role.hints.get("projects", "").split("/")
        return root.joinpath(*(name for name in folders if name == Path(name).name != ".."))

    def can_resume(self, path: Path) -> bool:
        return False  # Only the app can.
