"""`cwd` and the filters, as conditions that apply before any limit."""

import json
import os
import posixpath
import re
import sqlite3
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..errors import BadRequest, NotFound
from ..index.ids import RowId
from ..models.filters import Filters
from ..text.paths import base_name, is_home_or_root, path_key, project_id, project_key
from ..wording import Note
from .periods import parse_moment

_TOUCHES = (
    f"SELECT DISTINCT path, {RowId.session_sql('tool_call_id')} FROM touched_files WHERE name IN (?, ?)"
)
# What a subagent did also counts for the session that started it.
_THESE_OR_THEIR_PARENTS = """sessions.id IN (
    SELECT either.value FROM json_each(?) listed CROSS JOIN sessions own ON own.number = listed.value
    CROSS JOIN json_each(json_array(own.id, own.parent_id)) either)"""
_MOUNTED_DRIVE = re.compile(r"(?:/mnt|/cygdrive)?/([A-Za-z])(/.*|$)")  # as WSL, Cygwin and Git Bash spell it


@dataclass
class Scope:
    conditions: list[str] = field(default_factory=list)  # on the table `sessions`
    values: list[object] = field(default_factory=list)
    since: str | None = None
    until: str | None = None
    type: str | None = None
    tool: str | None = None
    names: list[str] = field(default_factory=list)  # the arguments that narrow it
    notes: list[Note] = field(default_factory=list)
    _numbers: list[int] | None = None

    def require(self, name: str, condition: str, *values: object) -> None:
        self.names.append(name)
        self.conditions.append(condition)
        self.values += values

    @property
    def where(self) -> str:
        return " AND ".join(self.conditions) or "1"

    def session_numbers(self, db: sqlite3.Connection) -> list[int] | None:
        """The sessions in scope; None means all."""
        if self.conditions and self._numbers is None:
            query = f"SELECT json_group_array(number) FROM sessions WHERE {self.where}"
            self._numbers = json.loads(db.execute(query, self.values).fetchone()[0])
        return self._numbers


def resolve_scope(
    db: sqlite3.Connection, filters: Filters, *, type: str | None = None, tool: str | None = None
) -> Scope:
    """`type` and `tool` narrow the entries of a search, and leave the sessions as they are."""
    scope = Scope(type=type, tool=tool)
    if project := filters.get("project"):
        ids = find_projects(db, str(project))
        scope.require("project", f"sessions.project_id IN ({','.join('?' * len(ids))})", *ids)
    elif cwd := filters.get("cwd"):
        found = project_of(db, str(cwd))
        if found is None:
            scope.notes.append(Note("filters.no_project_at_cwd", cwd=str(cwd)[:200]))
        else:
            scope.require("cwd", "sessions.project_id = ?", found)
    if branch := filters.get("branch"):
        scope.require("branch", "? IN (SELECT value FROM json_each(sessions.branches))", branch)
    if tag := filters.get("tag"):
        scope.require(
            "tag", "sessions.tags != '[]' AND ? IN (SELECT value FROM json_each(sessions.tags))", tag
        )
    if source := filters.get("source"):
        scope.require("source", "sessions.source = ?", source)
    if file := filters.get("file"):
        touching = _sessions_touching(db, os.path.expanduser(file))
        scope.require("file", _THESE_OR_THEIR_PARENTS, json.dumps(touching))
    _add_times(scope, filters)
    if tool and type == "user":
        raise BadRequest("filters.tool_of_user")
    scope.names += [name for name, value in (("type", type), ("tool", tool)) if value]
    return scope


def _sessions_touching(db: sqlite3.Connection, path: str) -> list[int]:
    """One path may be the other's ending, since agents record some paths relative and some absolute."""
    wanted, name = _as_ending(path), base_name(path).lower()
    names = unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)
    touches = db.execute(_TOUCHES, names).fetchall()
    endings = {touched: _as_ending(touched) for touched in {touched for touched, _ in touches}}
    same = {touched for touched, end in endings.items() if end.endswith(wanted) or wanted.endswith(end)}
    return [number for touched, number in touches if touched in same]


def _as_ending(path: str) -> str:
    return posixpath.normpath("/" + unicodedata.normalize("NFC", path).replace("\\", "/").lstrip("/")).lower()


def _add_times(scope: Scope, filters: Filters) -> None:
    scope.since = parse_moment(filters.get("since"), "since")
    scope.until = parse_moment(filters.get("until"), "until")
    if scope.since and scope.until and scope.since > scope.until:
        raise BadRequest("filters.times_reversed", since=scope.since, until=scope.until)
    if scope.since:
        scope.require("since", "sessions.updated_at >= ?", scope.since)
    if scope.until:
        scope.require("until", "min(sessions.started_at, sessions.updated_at) <= ?", scope.until)


def project_of(db: sqlite3.Connection, cwd: str) -> int | None:
    """The project with this path, else the nearest above it that is not a home or root folder."""
    spellings, home = _spellings(cwd), project_key(os.path.expanduser("~"))
    above = [folder for spelling in spellings for folder in _folders_above(spelling, home)]
    for key in spellings + above:
        if db.execute("SELECT 1 FROM projects WHERE id = ?", (found := project_id(key),)).fetchone():
            return found
    return None


def _spellings(path: str) -> list[str]:
    """The keys that a folder may be known by: as given, with links followed, and as a Windows path."""
    path = os.path.expanduser(path)
    spellings = [posixpath.normpath(path_key(path))]
    if os.path.isabs(path):
        spellings.append(os.path.realpath(path))
    if drive := _MOUNTED_DRIVE.fullmatch(spellings[0]):
        spellings.append(f"{drive[1]}:{drive[2]}")
    return list(dict.fromkeys(map(project_key, spellings)))


def _folders_above(key: str, home: str) -> Iterator[str]:
    while (key := key.rpartition("/")[0]) and key != home and not is_home_or_root(key):
        yield key


def find_projects(db: sqlite3.Connection, project: str) -> list[int]:
    """The projects with this path, name or id. Several can share a name."""
    rows = db.execute("SELECT id, name FROM projects ORDER BY updated_at DESC").fetchall()
    by_path, name = set(map(project_id, _spellings(project))), project_key(project).casefold()
    ids = [id_ for id_, _ in rows if id_ in by_path or str(id_) == project]
    if ids := ids or [id_ for id_, other in rows if other.casefold() == name]:
        return ids
    near = [other for _, other in rows if base_name(name) in other.casefold()] or [other for _, other in rows]
    if not near:
        raise NotFound("filters.unknown_project", project=project[:200])
    raise NotFound(
        "filters.unknown_project_among", project=project[:200], known=list(dict.fromkeys(near))[:8]
    )
