"""Messages that only the original Memex has, of a session whose transcript is known too.

That happens when a transcript was cut short, or deleted and begun again. They make a session of their own
under the transcript's, so that they stay searchable and its messages keep their indexes.
"""

import re
from collections.abc import Iterator
from itertools import chain

import msgspec

from ..archive.folder import log_name
from ..archive.log import Log, Origin
from ..sources.claude.records import subagent_id
from ..sources.events import Aside, Said
from ..sources.fields import dict_of, json_in
from ..sources.lines import lines_by_chunk
from .context import Context
from .derive import Deriver, new_checkpoint
from .inputs import bare_parser, events_by_chunk
from .rows import Batch

_TITLE = "Messages that only the original Memex kept"
_RECORD_ID = re.compile(rb'"uuid"\s*:\s*"([^"]+)"')
_COMPARED_CHARACTERS = 200


def add_leftovers(context: Context, original: Log, origin: Origin, batch: Batch) -> None:
    """Add them to the last batch of the original's log."""
    name = log_name("claude", origin.session)
    transcript = context.archive.log(name)
    size = transcript.stored_bytes()
    lines = _missing_lines(original, transcript) if size else []
    if batch.state and (lines or not size):
        batch.state.attachment_reads[name] = size  # Look again when the transcript comes or grows.
    if lines:
        session = subagent_id(origin.session, "original")
        apart = msgspec.structs.replace(origin, session=session, parent=origin.session)
        deriver = Deriver(context, new_checkpoint(apart, original.entries[0].note.modified), resumable=False)
        deriver.feed(0, apart, b"\n".join([*lines, b""]))
        batch.sessions += [msgspec.structs.replace(rows, own_title=_TITLE) for rows in deriver.finish()[0]]


def _missing_lines(original: Log, transcript: Log) -> list[bytes]:
    """The header, and each message with the tool rows after it; none if the transcript lacks nothing."""
    ids = {id_.decode(errors="replace") for line in _lines(transcript) for id_ in _RECORD_ID.findall(line)}
    lines, texts, is_missing, any_missing = [], None, False, False
    for line in _lines(original):
        row = dict_of(json_in(line))
        if row.get("type") in ("user", "assistant"):
            # A row without an id cannot be told from a record that Memex leaves out on purpose.
            is_missing = isinstance(row.get("uuid"), str) and row["uuid"] not in ids
            if is_missing:
                texts = _texts(transcript) if texts is None else texts
                is_missing = _opening(str(row.get("content", ""))) not in texts
            any_missing |= is_missing
        if is_missing or row.get("type") == "session":
            lines.append(line)
    return lines if any_missing else []


def _lines(log: Log) -> Iterator[bytes]:
    for stream in log.streams():
        yield from chain.from_iterable(lines_by_chunk(log.open_stream(stream)))


def _texts(transcript: Log) -> set[str]:
    if not (origin := transcript.origin()):
        return set()
    parser, texts = bare_parser(origin), set()
    for stream in transcript.streams():
        for events in events_by_chunk(parser, transcript.open_stream(stream)):
            texts |= {_opening(event.text) for event in events if isinstance(event, Said | Aside)}
    return texts


def _opening(text: str) -> str:
    return " ".join(text.split())[:_COMPARED_CHARACTERS]
