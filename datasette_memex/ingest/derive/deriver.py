"""Turns the bytes of one log into rows, from its start or from a checkpoint."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from itertools import chain, islice
from typing import Any

import msgspec
import xxhash
from msgspec import Struct

from ...archive.entries import Place
from ...archive.folder import log_name
from ...archive.log import Origin
from ...sources.base import RECORD_ERRORS, FileRole, Parser, UnknownFormat
from ...sources.events import (
    Aside,
    Called,
    Event,
    Linked,
    Returned,
    Said,
    SessionFacts,
    Skipped,
    TitledRecord,
    TurnEnded,
    Used,
    Withdrew,
)
from ...sources.lines import LONGEST_LINE, LineReader, lines_by_chunk
from ...sources.recovered import read_recovered
from ...text.shorten import shorten
from ...text.times import file_time
from ...wording import Note
from ..context import Context, source_named
from ..ledger import hash64, packed_hashes
from ..read.inputs import unknown_format
from ..read.parsing import archived_cwd, role_of
from ..rows import LogState, Problem, SessionRows
from .assemble import Assembler, SessionFull
from .draft import Draft
from .seen import Seen

_MOST_LISTED_LINES = 200
_SIZEABLE_BYTES = 16384
_TITLE_LENGTH = 200
_LINES_AT_ONCE = 500
_LINE_ERRORS = (RecursionError, SessionFull, UnknownFormat, *RECORD_ERRORS)  # Each costs only its line.

_HANDLERS: dict[type, Callable[[Assembler, Any], None]] = {
    Called: Assembler.called,
    Returned: Assembler.returned,
    Linked: Assembler.linked,
    Aside: Assembler.aside,
    Used: Assembler.used,
    Withdrew: Assembler.withdrew,
    TurnEnded: Assembler.turn_ended,
}


class StreamMark(Struct):
    """Enough about one version of the file to tell that it has only grown, and to read on."""

    path: str
    document: bool = False
    size: int = 0
    checksum: int = 0
    lines_read: int = 0
    unread: int = 0


class Checkpoint(Struct):
    origin: Origin
    first_seen: str
    streams: dict[int, StreamMark] = {}
    loose_bytes: int = 0
    parser: Any = None
    facts: dict[str, SessionFacts] = {}
    unknown_types: dict[str, int] = {}
    drafts: dict[str, Draft] = {}
    skipped_lines: int = 0
    last_listed_line: int = 0
    has_titles: bool = False
    place: Place | None = None  # as its log notes it


decode_checkpoint = msgspec.msgpack.Decoder(Checkpoint).decode


def new_checkpoint(origin: Origin, modified: int) -> Checkpoint:
    return Checkpoint(origin, file_time(modified))


class _Cursor:
    def __init__(self, mark: StreamMark, checksum: "xxhash.xxh3_64") -> None:
        self.mark, self.checksum = mark, checksum
        self.lines = LineReader(
            lines_read=mark.lines_read, at_start=mark.size == mark.unread, document=mark.document
        )


class Deriver:
    def __init__(
        self, context: Context, checkpoint: Checkpoint, event_hashes: bytes = b"", *, resumable: bool = True
    ) -> None:
        self._context, self._checkpoint, self._resumable = context, checkpoint, resumable
        self.is_live = False  # the bytes have just come from a file on this machine
        self.place_to_note: Place | None = None
        self._origin = origin = checkpoint.origin
        self.is_excluded = False  # by a verdict on the whole log
        self._seen = Seen(event_hashes)
        self._cursors: dict[int, _Cursor] = {}
        self._assemblers: dict[str, Assembler] = {}
        self._records = bytearray()
        self._recovered_streams: set[int] = set()
        self._recovered_lines: list[bytes] = []
        self._state = LogState(0, origin.source, origin.session, origin.parent, "")
        role = role_of(origin)
        self._parser = source_named(origin.source).parser(role, self._read_attachment)
        self._parser.read_versions = self._read_versions
        self._earlier_facts = {name: copy(facts) for name, facts in checkpoint.facts.items()}
        if checkpoint.parser is not None:
            self._parser.sessions, self._parser.unknown_types = checkpoint.facts, checkpoint.unknown_types
            self._parser.load(checkpoint.parser)

    def resume(self, stream: int, checksum: "xxhash.xxh3_64", unread: bytes) -> None:
        """Go on with a stream, given the checksum of its bytes so far and its half-written line."""
        cursor = self._cursors[stream] = _Cursor(self._checkpoint.streams[stream], checksum)
        for _ in cursor.lines.feed(unread):
            pass

    def feed(self, stream: int, origin: Origin, data: bytes) -> None:
        if origin.recovered:
            self._recovered_streams.add(stream)
        elif stream not in self._cursors:
            self._drop_problems_of(origin.path)
        if stream not in self._cursors:
            self._checkpoint.streams[stream] = StreamMark(origin.path, origin.document)
            self._cursors[stream] = _Cursor(self._checkpoint.streams[stream], xxhash.xxh3_64())
        cursor = self._cursors[stream]
        cursor.mark.size += len(data)
        if self._resumable:
            cursor.checksum.update(data)
        self._read_lines(cursor.lines.feed(data), stream)

    def _drop_problems_of(self, path: str) -> None:
        """A newer version of the file follows, in which they may have been mended."""
        problems = self._state.problems
        self._checkpoint.skipped_lines -= sum(problem.lines for problem in problems if problem.path == path)
        problems[:] = [problem for problem in problems if problem.path != path]

    def pause(self, stream: int) -> None:
        """The stream has no more bytes for now."""
        self._read_lines(self._cursors[stream].lines.finish(), stream)

    def _read_lines(self, lines: Iterator[tuple[int, bytes | None]], stream: int) -> None:
        """Many lines are parsed before any is applied, which keeps each step in the processor's cache."""
        while parsed := [
            (number, self._parse(line, stream)) for number, line in islice(lines, _LINES_AT_ONCE)
        ]:
            for number, events in parsed:
                try:
                    for event in events:
                        self._apply(event, number, stream)
                except _LINE_ERRORS as error:
                    self._skip(self._reason_for(error), number, stream)

    def _parse(self, line: bytes | None, stream: int) -> list[Event]:
        if line is None:
            return [Skipped(Note("skipped.too_long", mebibytes=LONGEST_LINE >> 20).dump())]
        events: list[Event] = []
        try:
            events.extend(self._events(line, stream))  # Those that came before an error stay.
        except _LINE_ERRORS as error:
            events.append(Skipped(self._reason_for(error)))
        return events

    def _reason_for(self, error: Exception) -> str:
        if isinstance(error, RecursionError):
            return "skipped.too_deep"
        if isinstance(error, SessionFull):
            return "skipped.session_full"
        if isinstance(error, UnknownFormat):
            return unknown_format(self._origin.source, self._context.redactor.text(str(error)))
        return Note("skipped.parser_error", error=type(error).__name__).dump()

    def _events(self, line: bytes, stream: int) -> Iterable[Event]:
        if stream not in self._recovered_streams:
            return self._parser.parse(line)
        if type(self._parser).finish is Parser.finish:
            return read_recovered(line, self._parser.sessions)
        self._recovered_lines.append(line)  # They follow the events that the parser is holding back.
        return ()

    def unfinished_lines(self) -> dict[int, int]:
        """The number of the half-written last line, for each stream that has one."""
        readers = {stream: cursor.lines for stream, cursor in self._cursors.items()}
        return {stream: lines.lines_read + 1 for stream, lines in readers.items() if lines.is_unfinished}

    def _apply(self, event: Event, number: int, stream: int) -> None:
        if isinstance(event, Skipped):
            self._skip(event.reason, number, stream)
        elif isinstance(event, TitledRecord):
            self._checkpoint.has_titles = True
            self._state.record_titles.append((hash64(event.uid), self._title(event.title)))
        elif isinstance(event, Said):
            self._assembler(event.session).said(event, version=stream)
        else:
            _HANDLERS[type(event)](self._assembler(event.session), event)

    def _assembler(self, session: str) -> Assembler:
        if session not in self._assemblers:
            draft = self._checkpoint.drafts.setdefault(session, Draft(clock=self._checkpoint.first_seen))
            self._assemblers[session] = Assembler(draft, self._seen, self._context.redactor)
        return self._assemblers[session]

    def _skip(self, reason: str, number: int, stream: int) -> None:
        checkpoint, problems = self._checkpoint, self._state.problems
        path = checkpoint.streams[stream].path
        checkpoint.skipped_lines += 1
        if (unlisted := checkpoint.skipped_lines - _MOST_LISTED_LINES) <= 0:
            checkpoint.last_listed_line = number
            problems.append(Problem(path, number, reason))
            return
        if problems and problems[-1].lines > 1:
            problems.pop()
        reason = Note("skipped.many_lines", count=unlisted).dump()
        problems.append(Problem(path, checkpoint.last_listed_line, reason, unlisted + 1))

    def _read_attachment(self, session: str, name: str) -> bytes | None:
        name = log_name(self._origin.source, session, name)
        log = self._context.archive.log(name)
        self._state.attachment_reads[name] = log.stored_bytes()
        stream = log.newest()
        if not stream or stream.size > LONGEST_LINE:
            return None
        return b"".join(data for _, data in log.read(stream.number))

    def _read_versions(self, session: str) -> Iterator[tuple[FileRole, Iterable[bytes]]]:
        name = log_name(self._origin.source, session)
        log = self._context.archive.log(name)
        size = log.stored_bytes()
        for stream in log.streams().values():
            if not stream.origin.recovered:
                chunks = lines_by_chunk(log.open_stream(stream.number))
                yield role_of(stream.origin), chain.from_iterable(chunks)
        self._state.attachment_reads[name] = size

    def _title(self, text: str) -> str:
        return shorten(self._context.redactor.text(text), _TITLE_LENGTH) if text else ""

    def take_sessions(self) -> list[SessionRows]:
        self._records += packed_hashes(self._parser.record_ids)
        self._parser.record_ids.clear()
        place = self._place()
        if self._context.exclusion:
            self._state.excluded_project = self._excluded_project()
        if self.is_live and place != self._checkpoint.place and not self._state.excluded_project:
            self.place_to_note = self._checkpoint.place = place
        for session in self._checkpoint.drafts:
            # A new title or model changes a session without any event.
            if self._parser.sessions.get(session) != self._earlier_facts.get(session):
                self._assembler(session)
        sessions = (self._session_rows(session, assembler) for session, assembler in self._assemblers.items())
        return [self._placed(rows, place) for rows in sessions if rows]

    def _place(self) -> Place:
        facts = self._parser.sessions[self._origin.session]
        return self._context.places.of_log(self._checkpoint.place, self._origin, facts, is_live=self.is_live)

    def _placed(self, rows: SessionRows, place: Place) -> SessionRows:
        clean = self._context.redactor.text
        rows.machine = clean(place.machine) or None
        rows.checkout = clean(place.checkout) or None
        rows.checkout_id = place.checkout_id or None
        rows.repository = rows.repository or clean(place.main_checkout) or None
        rows.remote = clean(place.remote) or None
        rows.first_commit = place.first_commit or None
        return rows

    def _excluded_project(self) -> str | None:
        """A subagent is kept out with its parent, wherever it worked."""
        origin, facts = self._origin, self._parser.sessions[self._origin.session]
        if self._context.exclusion.is_refiled_as_excluded(facts.filed_under):
            return facts.cwd
        cwds = [facts.cwd or facts.cwd_hash, facts.repository]
        if origin.parent:
            cwds.insert(0, archived_cwd(self._context.archive, origin.source, origin.parent))
        unplaced = (facts.cwd or origin.folder or "unknown") if self.is_excluded else None
        return next(filter(self._context.is_excluded, cwds), unplaced)

    def _session_rows(self, session: str, assembler: Assembler) -> SessionRows | None:
        facts, draft = self._parser.sessions.get(session) or SessionFacts(), assembler.draft
        messages, calls, asides = assembler.take_rows()
        sightings = assembler.take_sightings()
        if self._state.excluded_project or self._context.is_excluded(facts.cwd):
            return None
        if facts.hidden or not draft.message_count or self._context.is_forgotten(session, facts.parent):
            return None
        clean = self._context.redactor.text
        return SessionRows(
            id=session,
            source=facts.source or self._origin.source,
            parent_id=facts.parent,
            cwd=clean(facts.cwd or self._origin.folder),
            cwd_hash=None if facts.cwd else facts.cwd_hash or None,
            path=self._origin.path,
            own_title=self._title(facts.title),
            own_summary=draft.summary(),
            preview=draft.preview,
            started_at=draft.started_at,
            updated_at=draft.updated_at,
            message_count=draft.message_count,
            tool_count=draft.tool_count,
            aside_count=draft.aside_count,
            branches=[clean(branch) for branch in facts.branches],
            model=clean(facts.model) or None,
            input_tokens=draft.input_tokens,
            output_tokens=draft.output_tokens,
            cached_tokens=draft.cached_tokens,
            automated=facts.automated,
            recall_turns=list(draft.recall_turns),
            messages=messages,
            calls=calls,
            asides=asides,
            withdrawn_uids=list(draft.withdrawn_uids),
            weight=sum(len(row.tokens) + 100 for rows in (messages, calls, asides) for row in rows),
            withdrawn_ranges=list(draft.withdrawn_ranges),
            forked=facts.forked,
            prompts_only=facts.prompts_only,
            repository=clean(facts.repository) or None,
            filed_under=clean(facts.filed_under) or None,
            facts=assembler.facts.take_rows(),
            sightings=sightings,
        )

    def finish(self) -> tuple[list[SessionRows], LogState]:
        """The last rows, and what to record of the log, all but its size."""
        last_stream = max(self._checkpoint.streams, default=0)
        recovered = (read_recovered(line, self._parser.sessions) for line in self._recovered_lines)
        for event in chain(self._parser.finish(), chain.from_iterable(recovered)):
            try:
                self._apply(event, 1, last_stream)
            except RecursionError:
                self._skip("skipped.too_deep", 1, last_stream)
        sessions, state = self.take_sessions(), self._state
        if state.excluded_project:
            state.record_titles, state.problems = [], []
            return sessions, state
        state.unknown_types = self._context.redactor.value(self._parser.unknown_types)
        state.record_hashes = bytes(self._records)
        if self._is_suspiciously_silent():
            state.problems.append(Problem(self._origin.path, 0, "skipped.no_message"))
        if self._resumable:
            state.checkpoint, state.event_hashes = self._save(), b"".join(self._seen.added)
        return sessions, state

    def _is_suspiciously_silent(self) -> bool:
        """A sizeable file gave no message, and much of it was not understood."""
        checkpoint = self._checkpoint
        lines_read = sum(cursor.lines.lines_read for cursor in self._cursors.values())
        return (
            sum(self._parser.unknown_types.values()) * 4 >= lines_read
            and not any(draft.message_count for draft in checkpoint.drafts.values())
            and not (checkpoint.has_titles or any(facts.hidden for facts in self._parser.sessions.values()))
            and any(mark.size >= _SIZEABLE_BYTES for mark in checkpoint.streams.values())
        )

    def _save(self) -> bytes | None:
        checkpoint, redact = self._checkpoint, self._context.redactor.value
        parser_state = self._parser.save()
        for cursor in self._cursors.values():
            if cursor.lines.unread is None or parser_state is None:
                return None
            cursor.mark.lines_read, cursor.mark.unread = cursor.lines.lines_read, cursor.lines.unread
            cursor.mark.checksum = cursor.checksum.intdigest()
        # The checkpoint is kept in the index, where no secret may be.
        checkpoint.parser, checkpoint.unknown_types = redact(parser_state), self._state.unknown_types
        checkpoint.facts = msgspec.convert(
            redact(msgspec.to_builtins(self._parser.sessions)), dict[str, SessionFacts]
        )
        checkpoint.place = msgspec.convert(redact(msgspec.to_builtins(checkpoint.place)), Place | None)
        return msgspec.msgpack.encode(checkpoint)
