"""Where OpenCode keeps its sessions: in SQLite since 1.2, and before that in a JSON file for each row."""

import os
from collections.abc import Iterable
from pathlib import Path

from ..base import AttachmentReader, FileRole, Parser, Source, StoredSession
from ..places import folder_from


class OpenCodeSource(Source):
    name = "opencode"
    label = "OpenCode"
    environment = ("XDG_DATA_HOME", "OPENCODE_DB")

    def roots(self) -> list[Path]:
        home = folder_from("XDG_DATA_HOME", "~/.local/share") / "opencode"
        chosen = home / (os.environ.get("OPENCODE_DB") or "opencode.db")
        # Each release channel has a database of its own.
        databases = dict.fromkeys([chosen, *sorted(home.glob("opencode*.db"))])
        return [*databases, home / "storage" / "session", home / "storage" / "message"]

    def may_hold(self, name: str) -> bool:
        return self._is_database(name) or (name.startswith(("ses_", "msg_")) and name.endswith(".json"))

    def _is_database(self, name: str) -> bool:
        chosen = os.path.basename(os.environ.get("OPENCODE_DB", ""))
        return name == chosen or (name.startswith("opencode") and name.endswith(".db"))

    def store_of(self, path: Path) -> Path | None:
        """In the folder of JSON files, each session's own file stands for it and its messages."""
        if self._is_database(path.name):
            return path
        folder = path.parent.parent
        if folder.name == "session" and path.name.startswith("ses_"):
            return path
        if folder.name == "message" and folder.with_name("session").is_dir():
            projects = folder.with_name("session").iterdir()
            files = (project / f"{path.parent.name}.json" for project in projects)
            return next((file for file in files if file.is_file()), None)
        return None

    def sessions(self, store: Path) -> Iterable[StoredSession]:
        from . import rows

        return rows.sessions_in_files(store) if store.suffix == ".json" else rows.sessions_in_database(store)

    def read_rows(self, store: Path, session: StoredSession, since: str) -> Iterable[bytes]:
        from . import rows

        if store.suffix == ".json":
            return rows.lines_from_files(store, session)
        return rows.lines_from_database(store, session, since)

    def parser(self, role: FileRole, read_attachment: AttachmentReader) -> Parser:
        from .parser import OpenCodeParser

        return OpenCodeParser(role, read_attachment)

    def resume_command(self, session_id: str) -> list[str]:
        return ["opencode", "--session", session_id]
