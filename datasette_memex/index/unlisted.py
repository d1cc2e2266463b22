"""Archived files that give no session: they are excluded, or hold only titles, shell output or the like.

No search shows them, but their bytes are Memex's, so forgetting must reach them.
"""

import os
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from ..archive.folder import Archive
from ..archive.log import Log, Stream
from ..sources.events import Event
from ..text.paths import base_name, claude_folder, folder_hash, project_key
from ..text.times import file_time
from .inputs import bare_parser, events_by_chunk, first_cwd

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
    log: Log
    stream: Stream  # its newest

    @property
    def folder(self) -> str:
        """The one that its agent keeps it in, in lower case."""
        return self.stream.origin.folder.lower()

    def updated_at(self) -> str:
        """The time of its last record that has one, else of the file. Reads all of it."""
        latest = ""
        if not self.stream.origin.attachment:
            parser = bare_parser(self.stream.origin)
            chunks = events_by_chunk(parser, self.log.open_stream(self.stream.number))
            latest = max(map(_latest, chunks))
            latest = max(latest, _latest(parser.finish()))
        return latest or file_time(self.stream.modified)


def find_unlisted(db: sqlite3.Connection, archive: Archive, id_prefix: str = "") -> list[Unlisted]:
    logs = {row[0]: row[1:] for row in db.execute(_LOGS, (id_prefix.encode(errors="replace").decode(),))}
    found = []
    for session, (name, parent, excluded_project) in logs.items():
        log = archive.log(name)
        if newest := log.newest():
            cwd = excluded_project or _cwd(log, newest)
            found.append(Unlisted(session, parent, bool(excluded_project), cwd, log, newest))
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


def _cwd(log: Log, stream: Stream) -> str:
    return "" if stream.origin.attachment else first_cwd(stream.origin, log.open_stream(stream.number))


def _latest(events: Iterable[Event]) -> str:
    return max((getattr(event, "time", "") or "" for event in events), default="")
