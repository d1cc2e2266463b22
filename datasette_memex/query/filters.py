"""`cwd` and the filters, as conditions that apply before any limit."""

import json
import os
import posixpath
import re
import sqlite3
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta

from ..errors import BadRequest, NotFound
from ..index.ids import RowId
from ..text.paths import base_name, is_home_or_root, path_key, project_id, project_key
from ..text.times import format_time
from ..wire import arguments as read

SOURCE_NAMES = ("claude", "codex", "gemini")
_AGO = re.compile(r"(\d{1,5}) ?(m|h|d|w|y)")
_UNITS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}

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
    notes: list[str] = field(default_factory=list)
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


def resolve_scope(db: sqlite3.Connection, arguments: read.Arguments) -> Scope:
    scope = Scope()
    if project := read.text(arguments, "project"):
        ids = find_projects(db, project)
        scope.require("project", f"sessions.project_id IN ({','.join('?' * len(ids))})", *ids)
    elif cwd := read.text(arguments, "cwd"):
        if (found := project_of(db, cwd)) is None:
            scope.notes.append(f"No project matches cwd {cwd[:200]}, so this covers all projects.")
        else:
            scope.require("cwd", "sessions.project_id = ?", found)
    if branch := read.text(arguments, "branch"):
        scope.require("branch", "? IN (SELECT value FROM json_each(sessions.branches))", branch)
    if tag := read.text(arguments, "tag"):
        has_tag = "sessions.tags != '[]' AND ? IN (SELECT value FROM json_each(sessions.tags))"
        scope.require("tag", has_tag, standard_tag(tag))
    if source := read.text(arguments, "source").lower().removesuffix("-code").removesuffix("-cli"):
        scope.require(
            "source", "sessions.source = ?", read.choice({"source": source}, "source", SOURCE_NAMES)
        )
    if path := os.path.expanduser(read.text(arguments, "file")):
        scope.require("file", _THESE_OR_THEIR_PARENTS, json.dumps(_sessions_touching(db, path)))
    _add_times(scope, arguments)
    scope.type = read.choice(arguments, "type", ("user", "assistant", "tool")) or None
    scope.tool = read.text(arguments, "tool") or None
    if scope.tool and scope.type == "user":
        raise BadRequest("A tool call is never the user's. Leave out type or tool.")
    scope.names += [name for name in ("type", "tool") if getattr(scope, name)]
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


def standard_tag(tag: str) -> str:
    return " ".join(tag.lower().split())


def _add_times(scope: Scope, arguments: read.Arguments) -> None:
    scope.since, scope.until = parse_moment(arguments, "since"), parse_moment(arguments, "until")
    if scope.since and scope.until and scope.since > scope.until:
        raise BadRequest(f"since ({scope.since}) is after until ({scope.until}). Swap them.")
    if scope.since:
        scope.require("since", "sessions.updated_at >= ?", scope.since)
    if scope.until:
        scope.require("until", "min(sessions.started_at, sessions.updated_at) <= ?", scope.until)


def parse_moment(arguments: read.Arguments, name: str) -> str | None:
    """A date is the user's local day: its start, or for `until` its end. A time without a zone is local."""
    if not (value := read.text(arguments, name)):
        return None
    try:
        if ago := _AGO.fullmatch(value.lower()):
            return format_time(datetime.now(UTC) - timedelta(seconds=int(ago[1]) * _UNITS[ago[2]]))
        if value.lower() in ("today", "yesterday"):
            value = str(date.today() - timedelta(days=value.lower() == "yesterday"))
        if len(value) <= len("2026-01-31"):
            day = date.fromisoformat(value.replace("/", "-"))
            return format_time(datetime.combine(day, time.max if name == "until" else time.min))
        # A `+` that was not escaped in a URL arrives as a space.
        return format_time(datetime.fromisoformat(re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)", "+", value.upper())))
    except (ValueError, OverflowError, OSError) as error:
        raise BadRequest(
            f"{name} must be a date (2026-01-31), a time (2026-01-31T09:00Z) or an age (7d), "
            f"not {value[:40]!r}."
        ) from error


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
    hint = f" Known ones include: {', '.join(list(dict.fromkeys(near))[:8])}." if near else ""
    raise NotFound(f"No project has the name or path {project[:200]!r}.{hint} List the projects to see all.")
