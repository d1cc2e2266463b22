"""Calls as the archive has them: with their secrets, their control characters and the files' texts."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ...archive.folder import Archive
from ...archive.log import Log
from ...calls.details import FileTexts
from ...ingest.read.parsing import bare_parser
from ...sources.base import RECORD_ERRORS
from ...sources.events import Called, Event, Returned
from ...sources.lines import lines_by_chunk
from ...text.controls import strip_controls
from ...text.markers import MARKER
from ...text.tokens import values_of

_STORED = """
SELECT input, output, archive_id, log FROM tool_calls CROSS JOIN sessions ON sessions.id = session_id
WHERE tool_calls.id = ?
"""


class NotArchived(Exception):
    """The index has a changed copy of a call, and the archive lacks the call."""


class _Recorded(NamedTuple):
    """Lists, since some agents give one id to several calls."""

    inputs: list[Any]
    outputs: list[str]
    texts: list[FileTexts]


class Originals:
    def __init__(self, db: sqlite3.Connection, archive: Archive) -> None:
        self._db = db
        self._archive = archive
        self._recorded: dict[str, dict[str, _Recorded]] = {}  # by log, then by the agent's id of the call
        self._expected: dict[str, set[str]] = {}

    def expect(self, log: str, call_id: str) -> None:
        """Say that a call may be asked for, so that one pass over its log can serve many."""
        self._expected.setdefault(log, set()).add(call_id)

    def file_texts(self, log: str, call_id: str) -> FileTexts:
        """What the agent recorded of the file beside an edit."""
        texts = self._find(log, call_id).texts
        return texts[-1] if texts else FileTexts()

    def input(self, call: int) -> Any:
        """Raises `NotArchived`."""
        row = self._db.execute(_STORED, (call,)).fetchone()
        stored = json.loads(row["input"])
        if row["archive_id"] is None:
            return stored
        for original in self._find(row["log"], row["archive_id"]).inputs:
            if _is_copy_of("\n".join(values_of(stored)), "\n".join(map(strip_controls, values_of(original)))):
                return original
        raise NotArchived

    def output(self, call: int) -> str:
        """Of a call that only looked. Raises `NotArchived`."""
        row = self._db.execute(_STORED, (call,)).fetchone()
        stored: str = row["output"] or ""
        if row["archive_id"] is None:
            return stored
        for original in self._find(row["log"], row["archive_id"]).outputs:
            if _is_copy_of(stored, strip_controls(original)):
                return original
        raise NotArchived

    def _find(self, log: str, call_id: str) -> _Recorded:
        found = self._recorded.setdefault(log, {})
        if call_id not in found:
            # One call is usually enough. If it is not, one more pass over the log serves all the others.
            wanted = {call_id} | (self._expected.get(log, set()) - found.keys() if found else set())
            found.update(_read(self._archive.log(log), wanted))
        return found[call_id]


def _is_copy_of(stored: str, original: str) -> bool:
    """Whether the texts are the same, given that a redaction mark can stand for anything."""
    first, *rest = MARKER.split(stored)
    if not rest or not original.startswith(first):
        return stored == original
    position = len(first)
    for piece in rest[:-1]:
        position = original.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return original.endswith(rest[-1], position)


def _read(log: Log, call_ids: set[str]) -> dict[str, _Recorded]:
    found = {call_id: _Recorded([], [], []) for call_id in call_ids}
    # A parser may make an id unique by adding to it.
    needles = [re.split("[#/:]", call_id)[0].encode() for call_id in call_ids]
    for stream in log.streams().values():
        parser = bare_parser(stream.origin)
        events: list[Event] = []
        for line in _lines_with(log, stream.number, needles):
            with suppress(RecursionError, *RECORD_ERRORS):
                events += parser.parse(line)
        for event in (*events, *parser.finish()):
            if isinstance(event, Called) and event.call_id in found:
                found[event.call_id].inputs.append(event.input)
            elif isinstance(event, Returned) and event.call_id in found:
                found[event.call_id].outputs.append(event.output)
                if event.details and event.details.file_texts:
                    found[event.call_id].texts.append(event.details.file_texts())
    return found


def _lines_with(log: Log, stream: int, needles: list[bytes]) -> Iterator[bytes]:
    pattern = re.compile(b"|".join(map(re.escape, needles)))
    document = log.streams()[stream].origin.document
    for lines in lines_by_chunk(log.open_stream(stream), document=document):
        if len(needles) == 1:
            yield from (line for line in lines if needles[0] in line)
        else:
            yield from filter(pattern.search, lines)
