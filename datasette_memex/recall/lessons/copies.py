"""Finds a project's copies where no repository on this disk can show them. Their lessons are its own too."""

import re
import sqlite3
from collections import Counter

from ...calls.forms import is_absolute
from ...db.ids import RowId
from ...text.paths import base_name, relative_to

_FOLDER = "SELECT path_key FROM projects WHERE id = ?"
_ALIKE = "SELECT id, path_key FROM projects WHERE instr(path_key, ?) AND id != ?"
_FILES = f"""
SELECT DISTINCT touched_files.path, name, cwd
FROM sessions CROSS JOIN touched_files ON {RowId.in_session_sql("tool_call_id", "sessions.number")}
WHERE project_id = ? LIMIT 40
"""
_PROJECTS_WITH_FILE = f"""
SELECT DISTINCT project_id FROM sessions WHERE number IN (
    SELECT {RowId.session_sql("tool_call_id")} FROM touched_files
    WHERE name = :name AND substr(path, -length(:ending)) = :ending
)
"""
_MOST_COPIES = 5
_LEAST_FILES = 4
_LEAST_SHARE = 0.4
_SUFFIX = re.compile(r"[ ._-]*(?:\d+|copy|old|new|bak|backup|副本)$")


def copies_of(db: sqlite3.Connection, project: int) -> list[int]:
    """Folders of the same name, in which many of the same files were worked on."""
    name = _name_of(db.execute(_FOLDER, (project,)).fetchone()[0])
    namesakes = [other for other, key in db.execute(_ALIKE, (name, project)) if _name_of(key) == name]
    files = _some_files(db, project) if namesakes else []
    holders = (db.execute(_PROJECTS_WITH_FILE, {"name": each, "ending": ending}) for ending, each in files)
    shared = Counter(other for rows in holders for (other,) in rows)
    needed = max(_LEAST_FILES, _LEAST_SHARE * len(files))
    return [other for other in namesakes[-_MOST_COPIES:] if shared[other] >= needed]


def _name_of(folder: str) -> str:
    return _SUFFIX.sub("", base_name(folder))


def _some_files(db: sqlite3.Connection, project: int) -> list[tuple[str, str]]:
    """The end of each path, with its name. Files near the top have the same names in most projects."""
    rows = db.execute(_FILES, (project,))
    relative = ((relative_to(path, cwd), name) for path, name, cwd in rows)
    return list(
        {(f"/{path}", name) for path, name in relative if path.count("/") > 1 and not is_absolute(path)}
    )
