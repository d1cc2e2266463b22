"""Removes sessions for good: record it, delete from the archive, rebuild."""

import json
import os
import sqlite3
from array import array
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..archive.durable import writing
from ..archive.folder import Archive, digest, log_name
from ..config import Home
from ..errors import BadRequest, NotFound
from ..query.filters import find_projects, parse_moment
from ..query.lookup import find_session
from ..sources.registry import SOURCES
from ..text.paths import base_name, project_path
from . import database
from .context import ORIGINAL
from .discover import Discovery
from .readers import Readers
from .sync import holding, update
from .unlisted import Unlisted, find_unlisted, of_project

_WITH_SUBAGENTS = """
WITH RECURSIVE family (id) AS (
    SELECT value FROM json_each(?) UNION SELECT sessions.id FROM sessions JOIN family ON parent_id = family.id
)
SELECT sessions.id, title, name, message_count, sessions.updated_at, parent_id
FROM sessions JOIN projects ON projects.id = project_id WHERE sessions.id IN family
ORDER BY sessions.updated_at
"""
_SHARING_MESSAGES = """
WITH doomed AS (SELECT value FROM json_each(?))
SELECT DISTINCT session_id FROM messages WHERE uid != '' AND session_id NOT IN doomed
AND (uid, content) IN (SELECT uid, content FROM messages WHERE session_id IN doomed AND content != '')
"""
_FOLDERS = """
SELECT path FROM projects WHERE id IN (SELECT value FROM json_each(?1))
UNION SELECT cwd FROM sessions WHERE parent_id IS NULL AND project_id IN (SELECT value FROM json_each(?1))
"""
_RECORDS = """
SELECT records FROM log_hashes JOIN logs ON name = log WHERE session_id IN (SELECT value FROM json_each(?))
"""
_TITLES_OF_OTHERS = """
SELECT record_id, session_id FROM record_titles JOIN logs ON name = log
WHERE session_id NOT IN (SELECT value FROM json_each(?))
"""
_PLANNING_SECONDS = 300


@dataclass(frozen=True)
class Doomed:
    id: str
    title: str
    project: str
    message_count: int
    updated_at: str
    parent_id: str | None


@dataclass(frozen=True)
class Plan:
    sessions: list[Doomed]
    copies: list[str]  # sentences naming what Memex does not own and will not remove


def plan_forgetting(
    home: Home, *, session: str | None = None, project: str | None = None, before: str | None = None
) -> Plan:
    """Say what would go. `before` picks sessions whose last message is earlier; the conditions combine."""
    if not (session or project or before):
        raise BadRequest("Say what to forget: a session's id, --project or --before.")
    with closing(Readers()) as readers, readers.reading(database.locate(home), _PLANNING_SECONDS) as db:
        archive = Archive(home.archive)
        unlisted = _unlisted(db, archive, session, project, before)
        try:
            chosen = _chosen(db, session, project, before)
        except NotFound:
            if not unlisted:
                raise
            chosen = []
        ids = json.dumps(chosen + [each.id for each in unlisted])
        doomed = [Doomed(*row) for row in db.execute(_WITH_SUBAGENTS, (ids,))] + list(map(_doomed, unlisted))
        ids = json.dumps([each.id for each in doomed])
        return Plan(doomed, _copies(db, archive, ids) + _titles_elsewhere(db, ids) + _stray_index(home))


def forget(home: Home, plan: Plan) -> None:
    with holding(home) as archive:
        ids = [session.id for session in plan.sessions]
        archive.record_forgotten(map(digest, [*_names_in_original(archive, ids), *ids]))
        # By name too, since a damaged log may no longer say whose it is.
        for log in (
            archive.log(log_name(source, id_)) for source in (*SOURCES, ORIGINAL.name) for id_ in ids
        ):
            with writing(log.path):
                log.path.unlink(missing_ok=True)
        update(home, Discovery.compare_archive, None)


def _names_in_original(archive: Archive, ids: list[str]) -> list[str]:
    """The original Memex knows a subagent by the name of its file."""
    origins = (archive.log(log_name("claude", id_)).origin() for id_ in ids)
    return [PurePosixPath(origin.relative).stem for origin in origins if origin and origin.parent]


def _chosen(
    db: sqlite3.Connection, session: str | None, project: str | None, before: str | None
) -> list[str]:
    conditions, values = [], []
    if session:
        row = find_session(db, session)
        holder = db.execute("SELECT session_id FROM logs WHERE name = ?", (row["log"],)).fetchone()
        if holder and holder[0] != row["id"]:
            raise BadRequest(f"That subagent is stored inside its parent's transcript. Forget {holder[0]}.")
        conditions.append("id = ?")
        values.append(row["id"])
    else:  # A subagent goes or stays with its parent.
        conditions.append("(parent_id IS NULL OR parent_id NOT IN (SELECT id FROM sessions))")
    if project:
        conditions.append("project_id IN (SELECT value FROM json_each(?))")
        values.append(json.dumps(find_projects(db, project)))
    if before:
        conditions.append("updated_at < ?")
        values.append(parse_moment({"before": before}, "before"))
    return [id_ for (id_,) in db.execute(f"SELECT id FROM sessions WHERE {' AND '.join(conditions)}", values)]


def _unlisted(
    db: sqlite3.Connection, archive: Archive, session: str | None, project: str | None, before: str | None
) -> list[Unlisted]:
    if session:
        with suppress(NotFound):
            find_session(db, session)
            return []
    found = find_unlisted(db, archive, (session or "").strip())
    if session and len(found) > 1:
        raise BadRequest(f"{session[:80]!r} is ambiguous. Give more of the id.")
    if project:
        projects = []
        with suppress(NotFound):
            projects = find_projects(db, project)
        found = of_project(found, project, (cwd for (cwd,) in db.execute(_FOLDERS, (json.dumps(projects),))))
    if before and (moment := parse_moment({"before": before}, "before")):
        found = [each for each in found if each.updated_at() < moment]
    return found


def _doomed(each: Unlisted) -> Doomed:
    title = f"({'excluded' if each.is_excluded else 'no message'}, but still in the archive)"
    return Doomed(each.id, title, base_name(project_path(each.cwd or each.folder)), 0, "", each.parent_id)


def _copies(db: sqlite3.Connection, archive: Archive, ids: str) -> list[str]:
    holders: dict[str, str] = {}
    for name, source in db.execute(
        "SELECT name, source FROM logs WHERE session_id IN (SELECT value FROM json_each(?))", (ids,)
    ).fetchall():
        paths = [stream.origin.path for stream in archive.log(name).streams().values()]
        paths += [path for (path,) in db.execute("SELECT path FROM source_files WHERE log = ?", (name,))]
        holders |= {path: source for path in paths if os.path.isfile(path)}
    beside = {Path(path).with_suffix("") for path in holders}  # A session's other files are in its folder.
    copies = []
    for path, source in sorted(holders.items()):
        if folder := next((folder for folder in Path(path).parents if folder in beside), None):
            copies.append(f"The folder {folder} still holds its subagents or tool output.")
        else:
            what = "The original Memex's database" if source == ORIGINAL.name else "The transcript file"
            copies.append(f"{what} {path} still holds it.")
    copies += [
        f"Session {other} was resumed or forked from it and holds some of the same messages."
        for (other,) in db.execute(_SHARING_MESSAGES, (ids,))
    ]
    return list(dict.fromkeys(copies))


def _titles_elsewhere(db: sqlite3.Connection, ids: str) -> list[str]:
    """Claude Code has written a session's title into the transcript of a later one."""
    records = {record for (packed,) in db.execute(_RECORDS, (ids,)) for record in array("q", packed)}
    holders = {session for record, session in db.execute(_TITLES_OF_OTHERS, (ids,)) if record in records}
    return [
        f"Session {other} holds its title; forget that one too to remove it." for other in sorted(holders)
    ]


def _stray_index(home: Home) -> list[str]:
    stray = database.stray_file(home)
    return [f"If {stray} is a damaged index rather than another program's, it holds it too."] if stray else []
