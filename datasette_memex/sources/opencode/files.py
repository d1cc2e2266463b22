"""Where OpenCode keeps its sessions: in SQLite since 1.2, and before that in a JSON file for each row."""

import os
from collections.abc import Iterable
from pathlib import Path

from ...errors import Unavailable
from ..base import AttachmentReader, FileRole, Parser, Source, StoredSession
from ..places import folder_from


class OpenCodeSource(Source):
    name = "opencode"
    label = "OpenCode"
    environment = ("XDG_DATA_HOME", "OPENCODE_DB")
    restores_rows = True

    def roots(self) -> list[Path]:
        return [*_databases(), _home() / "storage" / "session", _home() / "storage" / "message"]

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

    def put_back_rows(self, role: FileRole, lines: Iterable[bytes], store: Path) -> tuple[Path, bool]:
        from .restoring import put_back

        if _is_own_file(store):
            return store, False
        written = put_back(role, lines, _databases())
        return _database_with(role.session) or _databases()[0], written

    def has_session(self, path: Path, session_id: str) -> bool:
        try:
            return _is_own_file(path) or _database_with(session_id) is not None
        except Unavailable:
            return True  # Nothing says that it is gone.

    def resume_command(self, session_id: str) -> list[str]:
        return ["opencode", "--session", session_id]


def _home() -> Path:
    return folder_from("XDG_DATA_HOME", "~/.local/share") / "opencode"


def _databases() -> list[Path]:
    """Each release channel has a database of its own."""
    chosen = _home() / (os.environ.get("OPENCODE_DB") or "opencode.db")
    return list(dict.fromkeys([chosen, *sorted(_home().glob("opencode*.db"))]))


def _database_with(session_id: str) -> Path | None:
    from .restoring import stored_messages

    return next((database for database in _databases() if stored_messages(database, session_id)), None)


def _is_own_file(store: Path) -> bool:
    """Whether this is a session's JSON file, in the place where OpenCode looks for it."""
    return store.suffix == ".json" and store.is_relative_to(_home()) and store.is_file()
