"""Puts a session's files back where its agent looks for them."""

import re
from contextlib import closing
from functools import partial
from pathlib import Path, PurePosixPath

from ..archive.folder import Archive
from ..archive.log import CHUNK_BYTES, Log, Stream
from ..archive.restore import place_below, put_back
from ..config import Home
from ..errors import NotFound, Unavailable
from ..models.keeping import RestoredFile
from ..text.encoding import decode
from . import database
from .context import source_named
from .inputs import role_of
from .readers import Readers
from .roots import all_roots
from .sync import holding

_FAMILY = """
WITH RECURSIVE family (id) AS (
    SELECT session_id FROM logs WHERE name = (SELECT log FROM sessions WHERE id = ?)
    UNION SELECT session_id FROM logs JOIN family ON parent_id = family.id
)
SELECT name FROM logs WHERE session_id IN family ORDER BY attachment, parent_id
"""


def restore(home: Home, session_id: str) -> list[RestoredFile]:
    """Restore the transcript, its subagents and attachments. If any would overwrite a file, restore none."""
    with holding(home) as archive:
        targets = _targets(home, archive, session_id)
        for log, stream in targets.values():
            if not log.is_whole(stream.number):
                raise Unavailable("restore.damaged", path=log.path)
        written = put_back({path: partial(log.open_stream, s.number) for path, (log, s) in targets.items()})
    return [RestoredFile(path, path in written) for path in targets]


def _targets(home: Home, archive: Archive, session_id: str) -> dict[Path, tuple[Log, Stream]]:
    with closing(Readers()) as readers, readers.reading(database.locate(home)) as db:
        logs = [archive.log(name) for (name,) in db.execute(_FAMILY, (session_id,))]
    targets = {}
    for log in logs:
        streams = sorted(log.streams().values(), key=lambda stream: (stream.modified, stream.number))
        if len(streams) > 1:
            streams.sort(key=partial(_holds_records, log))
        # Versions of one file compete; a session may also have files of different names.
        for stream in {PurePosixPath(stream.origin.relative).name: stream for stream in streams}.values():
            if not stream.origin.rows and source_named(stream.origin.source).can_restore(
                role_of(stream.origin)
            ):
                targets[_destination(home, stream)] = log, stream
    if not targets:
        raise NotFound("restore.no_transcript", id=session_id)
    return targets


def _holds_records(log: Log, stream: Stream) -> bool:
    """A version that a crash filled with zeros must not hide the one that holds the conversation."""
    with log.open_stream(stream.number) as file:
        return (
            bool(stream.origin.attachment) or re.search(r'\{\s*"', decode(file.read(CHUNK_BYTES))) is not None
        )


def _destination(home: Home, stream: Stream) -> Path:
    """Its old place if that is in a folder that Memex watches; else the same place in the agent's own."""
    origin = stream.origin
    places = [
        place_below(root.path, origin.relative) for root in all_roots(home) if root.source == origin.source
    ]
    default = place_below(source_named(origin.source).restore_root(role_of(origin)), origin.relative)
    return next((place for place in places if str(place) == origin.path), default)
