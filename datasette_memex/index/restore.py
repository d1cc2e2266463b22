"""Puts a session's files back where its agent looks for them."""

import os
import re
import shutil
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from ..archive.durable import replacing, writing
from ..archive.folder import Archive
from ..archive.log import CHUNK_BYTES, Log, Stream
from ..config import Home
from ..errors import Conflict, NotFound, Unavailable
from ..query.lookup import find_session
from ..text.encoding import decode
from . import database
from .context import ORIGINAL, source_named
from .readers import Readers
from .roots import all_roots
from .sync import holding

_FAMILY = """
WITH RECURSIVE family (id) AS (
    SELECT session_id FROM logs WHERE name = ?
    UNION SELECT session_id FROM logs JOIN family ON parent_id = family.id
)
SELECT name FROM logs WHERE session_id IN family ORDER BY attachment, parent_id
"""


@dataclass(frozen=True)
class Restored:
    path: Path
    written: bool  # False if it was there already


def restore(home: Home, id_or_prefix: str) -> list[Restored]:
    """Restore the transcript, its subagents and attachments. If any would overwrite a file, restore none."""
    with holding(home) as archive:
        targets = _targets(home, archive, id_or_prefix)
        for path, (log, stream) in targets.items():
            if os.path.lexists(path) and not _starts_with(path, log, stream):
                raise Conflict(
                    f"{path} exists and differs from the archived copy. Move it away, then restore."
                )
            if not log.is_whole(stream.number):
                raise Unavailable(f"{log.path} is damaged. Copy it back from a backup, then restore.")
        return [_put_back(path, log, stream) for path, (log, stream) in targets.items()]


def _targets(home: Home, archive: Archive, id_or_prefix: str) -> dict[Path, tuple[Log, Stream]]:
    with closing(Readers()) as readers, readers.reading(database.locate(home)) as db:
        session = find_session(db, id_or_prefix)
        logs = [archive.log(name) for (name,) in db.execute(_FAMILY, (session["log"],))]
    targets = {}
    for log in logs:
        streams = sorted(log.streams().values(), key=lambda stream: (stream.modified, stream.number))
        if len(streams) > 1:
            streams.sort(key=partial(_holds_records, log))
        # Versions of one file compete; a session may also have files of different names.
        for stream in {PurePosixPath(stream.origin.relative).name: stream for stream in streams}.values():
            if stream.origin.source != ORIGINAL.name:
                targets[_destination(home, stream)] = log, stream
    if not targets:
        raise NotFound(
            f"The archive has no transcript of {session['id']}: it is known only from the original Memex's "
            "database, or its file is gone. `memex export` can write out what is known."
        )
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
    parts = PurePosixPath(origin.relative).parts
    if not parts or any(part in ("..", "/") or Path(part).name != part for part in parts):
        raise Unavailable(f"The archived path {origin.relative!r} leads outside the history folder.")
    places = [root.path.joinpath(*parts) for root in all_roots(home) if root.source == origin.source]
    default = source_named(origin.source).roots()[0].joinpath(*parts)
    return next((place for place in places if str(place) == origin.path), default)


def _starts_with(path: Path, log: Log, stream: Stream) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return all(file.read(note.size) == data for note, data in log.read(stream.number))


def _put_back(path: Path, log: Log, stream: Stream) -> Restored:
    """A restored file has today's time, so that the agent's next clean-up does not remove it at once."""
    if path.exists():
        return Restored(path, written=False)
    with writing(path), replacing(path) as file, log.open_stream(stream.number) as archived:
        shutil.copyfileobj(archived, file, CHUNK_BYTES)
    return Restored(path, written=True)
