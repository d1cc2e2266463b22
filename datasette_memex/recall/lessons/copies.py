"""Finds a project's copies where no repository on this disk can show them. Their lessons are its own too."""

import re
import sqlite3

from ...calls.forms import is_absolute
from ...db.ids import RowId
from ...text.paths import base_name, relative_to

_PROJECTS = "SELECT id, path_key FROM projects"
_FILES = f"""
SELECT DISTINCT touched_files.path, name, cwd
FROM sessions CROSS JOIN touched_files ON {RowId.in_session_sql("tool_call_id", "sessions.number")}
WHERE project_id = ? LIMIT 40
"""
_HAS_FILE = f"""
SELECT 1 FROM touched_files CROSS JOIN sessions ON sessions.number = {RowId.session_sql("tool_call_id")}
WHERE name = :name AND project_id = :project
AND substr(touched_files.path, -length(:ending)) = :ending LIMIT 1
"""
_MOST_CANDIDATES = 5
_LEAST_FILES = 4
_LEAST_SHARE = 0.4
_SUFFIX = re.compile(r"[ ._-]*(?:\d+|copy|old|new|bak|backup|副本)$")


def copies_of(db: sqlite3.Connection, project: int) -> list[int]:
    """Folders of the same name, in which many of the same files were worked on."""
    names = {id_: _SUFFIX.sub("", base_name(key)) for id_, key in db.execute(_PROJECTS)}
    namesakes = [other for other, name in names.items() if name == names[project] and other != project]
    files = _some_files(db, project) if namesakes else []
    return [other for other in namesakes[-_MOST_CANDIDATES:] if _has_many_of(db, other, files)]


def _some_files(db: sqlite3.Connection, project: int) -> list[tuple[str, str]]:
    """The end of each path, with its name. Files near the top have the same names in most projects."""
    rows = db.execute(_FILES, (project,))
    relative = ((relative_to(path, cwd), name) for path, name, cwd in rows)
    return list(
        {(f"/{path}", name) for path, name in relative if path.count("/") > 1 and not is_absolute(path)}
    )


def _has_many_of(db: sqlite3.Connection, project: int, files: list[tuple[str, str]]) -> bool:
    """Stops as soon as that is certain, since a hook waits for it."""
    needed = max(_LEAST_FILES, _LEAST_SHARE * len(files))
    for tried, (ending, name) in enumerate(files):
        if not 0 < needed <= len(files) - tried:
            break
        if db.execute(_HAS_FILE, {"name": name, "project": project, "ending": ending}).fetchone():
            needed -= 1
    return needed <= 0
