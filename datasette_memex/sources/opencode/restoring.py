"""Puts a session back through `opencode import`, so that only OpenCode writes to its database."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

import msgspec

from ...errors import Unavailable
from ...text.encoding import decode
from ...text.shorten import shorten
from ..base import FileRole
from ..conversation import Tree
from ..database import reading_store
from ..fields import dict_of, json_in, list_of
from ..records import text_of
from .rows import Row, milliseconds_of

_IMPORT_SECONDS = 300
_IMPORTED = "Imported session"
_MESSAGE_TABLES = "SELECT name FROM sqlite_master WHERE name IN ('message', 'session_message')"


class _Session:
    """The last state of each row, from the lines that `rows.py` made."""

    def __init__(self, role: FileRole, lines: Iterable[bytes]) -> None:
        self.id = role.session
        self.about: Row = {}
        self._tree = Tree()
        self._messages: dict[str, Row] = {}
        self._parts: dict[str, dict[bytes, Row]] = {}
        for row in (dict_of(json_in(line)) for line in lines):
            self._add(row)

    def _add(self, row: Row) -> None:
        data, name = dict_of(row.get("data")), text_of(row.get("id"))
        if row.get("row") == "session":
            if milliseconds_of(row.get("updated")) >= milliseconds_of(self.about.get("updated")):
                self.about = row
        elif row.get("row") == "message" and name:
            self._tree.add(name, after=text_of(row.get("after")))
            self._messages[name] = row
        elif row.get("row") == "part":
            # Only a call is archived in more than one state.
            key = msgspec.json.encode(data.get("callID") or data)
            self._parts.setdefault(text_of(row.get("message")), {})[key] = data

    def message_ids(self) -> list[str]:
        """Oldest first, without those that an undo deleted."""
        times = {name: milliseconds_of(row.get("created")) for name, row in self._messages.items()}
        self._tree.latest = max(reversed(times), key=times.__getitem__, default="")
        names = reversed(list(self._tree.path()))
        return [name for name in names if "damaged" not in dict_of(self._messages[name].get("data"))]

    def has_first_form(self) -> bool:
        """In the 2.0 preview, a prompt has a text in place of parts, which `opencode import` refuses."""
        return not any("text" in dict_of(row.get("data")) for row in self._messages.values())

    def exported(self, names: list[str]) -> Row:
        """What `opencode export` would print, with only these messages."""
        about = self.about
        created = milliseconds_of(self._messages[names[0]].get("created"))
        undo = {key: value for key, value in dict_of(about.get("revert")).items() if key != "partID"}
        optional = {"parentID": about.get("parent"), "permission": about.get("permission"), "revert": undo}
        info = {
            "id": self.id,
            "slug": self.id,
            "title": text_of(about.get("title")),
            "version": text_of(about.get("version")),
            "time": {"created": created, "updated": milliseconds_of(about.get("updated"))},
            **{key: value for key, value in optional.items() if value},
        }
        return {"info": info, "messages": list(map(self._exported_message, names))}

    def _exported_message(self, name: str) -> Row:
        row = self._messages[name]
        parts = [*map(dict_of, list_of(row.get("parts"))), *self._parts.get(name, {}).values()]
        place = {"sessionID": self.id, "messageID": name}
        # The archive has no ids of parts. These sort in the parts' order, which is all that OpenCode needs.
        return {
            "info": {**dict_of(row.get("data")), "id": name, "sessionID": self.id},
            "parts": [
                {**part, **place, "id": f"prt_{name.removeprefix('msg_')}{number:05}"}
                for number, part in enumerate(parts)
                if "damaged" not in part
            ],
        }


def put_back(role: FileRole, lines: Iterable[bytes], databases: list[Path]) -> bool:
    """Import the messages that none of the databases has. False if there are none."""
    session = _Session(role, lines)
    present = {name for database in databases for name in stored_messages(database, session.id)}
    missing = [name for name in session.message_ids() if name not in present]
    if missing:
        if not session.has_first_form():
            raise Unavailable("sources.opencode_preview", id=session.id)
        _import(session.exported(missing), text_of(session.about.get("directory")), session.id)
    return bool(missing)


def stored_messages(database: Path, session_id: str) -> list[str]:
    if not database.is_file():
        return []
    try:
        with reading_store(database) as db:
            tables = db.execute(_MESSAGE_TABLES).fetchall()
            queries = (f"SELECT id FROM {table} WHERE session_id = ?" for (table,) in tables)
            return [name for query in queries for (name,) in db.execute(query, [session_id])]
    except (sqlite3.Error, OSError) as error:
        raise Unavailable("sources.store_unreadable", path=database, reason=str(error)) from error


def _import(exported: Row, folder: str, session_id: str) -> None:
    program = shutil.which("opencode")
    if program is None:
        raise Unavailable("sources.opencode_missing", id=session_id)
    # An imported session belongs to the folder that the command runs in.
    if not (os.path.isabs(folder) and os.path.isdir(folder)):
        raise Unavailable("sources.opencode_folder_gone", folder=folder)
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as output:
        file = Path(scratch, "session.json")
        file.write_bytes(msgspec.json.encode(exported))
        try:
            subprocess.run(
                [os.path.abspath(program), "import", file],
                cwd=folder,
                env={**os.environ, "PWD": folder, "NO_COLOR": "1"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=_IMPORT_SECONDS,
                check=False,  # It can fail and still exit with 0.
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Unavailable("sources.opencode_refused", reason=str(error), id=session_id) from error
        output.seek(0)
        printed = decode(output.read())
    if _IMPORTED not in printed:
        raise Unavailable("sources.opencode_refused", reason=shorten(printed, 200), id=session_id)
