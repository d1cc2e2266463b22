"""Archived files that give no session: they are excluded, or hold only titles, shell output or the like.

No search shows them, but their bytes are Memex's, so forgetting must reach them.
"""

import os
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from ..paths import base_name, claude_folder, folder_hash, project_key
from ..sources.base import RECORD_ERRORS
from ..sources.lines import LineReader
from ..store.archive import Archive
from ..store.log import Log
from ..times import format_time
from .context import source_named
from .inputs import transcript_role

# Those with a parent go or stay with it. A session's transcript, if it has one, comes last.
_LOGS = """
SELECT session_id, name, parent_id, excluded_project FROM logs
WHERE session_id NOT IN (SELECT id FROM sessions) AND (session_id >= ?1 AND session_id < ?1 || char(1114111))
AND (?1 != '' OR parent_id IS NULL OR parent_id NOT IN (SELECT session_id FROM logs))
ORDER BY attachment DESC
"""


@dataclass(frozen=True)
class Unlisted:
    id: str
    parent_id: str | None
    is_excluded: bool
    cwd: str  # or its hash; '' if the file names neither
    folder: str  # the one that its agent keeps it in
    updated_at: str  # of its last record with a time, else of the file


def find_unlisted(db: sqlite3.Connection, archive: Archive, id_prefix: str = "") -> list[Unlisted]:
    logs = {row[0]: row[1:] for row in db.execute(_LOGS, (id_prefix.encode(errors="replace").decode(),))}
    found = []
    for session, (name, parent, excluded_project) in logs.items():
        log = archive.log(name)
        if newest := log.newest():
            cwd, time = ("", "") if newest.origin.attachment else _place_and_time(log, newest.number)
            time = time or format_time(datetime.fromtimestamp(max(newest.modified, 0) / 1000, UTC))
            folder = newest.origin.relative.partition("/")[0].lower()
            found.append(
                Unlisted(session, parent, bool(excluded_project), excluded_project or cwd, folder, time)
            )
    return found


def of_project(unlisted: list[Unlisted], project: str, known_paths: Iterable[str]) -> list[Unlisted]:
    """`known_paths` are the working directories of its listed sessions. Without any, a name is enough."""
    paths = set(known_paths)
    keys = set(map(project_key, paths))
    wanted = project_key(os.path.expanduser(project))
    for each in unlisted:
        key = project_key(each.cwd)
        is_named = not keys and base_name(key).casefold() == wanted.casefold()
        if each.cwd and (key in keys or key.casefold() == wanted.casefold() or is_named):
            paths.add(each.cwd)
    paths |= {wanted} - {""}
    places, folders = paths | set(map(folder_hash, paths)), set(map(claude_folder, paths))
    return [each for each in unlisted if (each.cwd in places if each.cwd else each.folder in folders)]


def _place_and_time(log: Log, stream: int) -> tuple[str, str]:
    origin = log.streams()[stream].origin
    parser = source_named(origin.source).parser(transcript_role(origin), lambda session, name: None)
    reader, times = LineReader(document=origin.document), [""]

    def read(lines: Iterable[tuple[int, bytes | None]]) -> None:
        for _, line in lines:
            with suppress(RecursionError, *RECORD_ERRORS):
                times.extend(getattr(event, "time", "") or "" for event in parser.parse(line or b""))

    for _, data in log.read(stream):
        read(reader.feed(data))
    read(reader.finish())
    times.extend(getattr(event, "time", "") or "" for event in parser.finish())
    facts = parser.sessions[origin.session]
    return facts.cwd or facts.cwd_hash, max(times)
