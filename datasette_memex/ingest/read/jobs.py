"""The work on one log: archive what is new, then derive rows from it. Runs in any process."""

import io
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO

import msgspec
import xxhash

from ...archive.entries import EntryNote
from ...archive.folder import log_name
from ...archive.log import CHUNK_BYTES, Log, Origin, is_wasteful
from ...sources.events import Aside, Said
from ...sources.fields import subagent_id
from ...text.encoding import printable
from ...text.times import file_time
from ...wording import Note
from ..context import Context, source_named
from ..derive.deriver import Checkpoint, Deriver, StreamMark, decode_checkpoint, new_checkpoint
from ..exclusion.transcripts import enters_excluded_folder
from ..exclusion.verdicts import Verdict, judge_log, kept_part
from ..ledger import Indexed
from ..rows import Batch, LogState, Problem, SeenFile
from .inputs import READ_ERRORS, ArchivedInput, FileInput, Input, damage_of, unreadable
from .parsing import bare_parser, events_by_chunk, lines_of
from .remains import may_be_partly_forgotten, remains_of, trim_log

_SMALL_BYTES = 1024 * 1024
_LOOK_BACK_BYTES = 256 * 1024


class Job(msgspec.Struct, gc=False):
    log: str
    inputs: list[Input] = []
    indexed: Indexed | None = None  # None makes it derive from the start
    size: int = 0  # roughly the bytes to read
    modified: int = 0
    # 0 for an attachment, which transcripts may read; 2 for a fallback, which reads transcripts.
    stage: int = 1

    @property
    def cost(self) -> int:
        """In bytes; opening a file and recording it takes as long as reading a good many."""
        return self.size + 20_000

    def started_at(self) -> str:
        return self.inputs[0].started_at() if self.inputs else file_time(self.modified)


def run_together(context: Context, jobs: Iterable[Job]) -> Iterator[Batch]:
    """Take a few small jobs through each step together, which keeps its code in the processor's cache."""
    running = deque(_steps(context, job) for job in jobs)
    while running:
        steps = running.popleft()
        for batch in steps:
            if batch is None:
                running.append(steps)
                break
            yield batch


def _steps(context: Context, job: Job) -> Iterator[Batch | None]:
    """Yields None between two steps."""
    log, last = context.archive.log(job.log), Batch(job.log, done=True)
    indexed = job.indexed if job.indexed and job.indexed.stored_bytes == log.stored_bytes() else None
    if indexed and indexed.checkpoint and len(job.inputs) == 1 and isinstance(job.inputs[0], FileInput):
        file = job.inputs[0]
        try:
            yield from _read_on(context, log, file, indexed, last)
        except (*READ_ERRORS, msgspec.DecodeError):
            indexed = None  # The slower way reports the error, and indexes what was archived before it.
    if not last.state:
        is_new = not log.stored_bytes()
        for item in job.inputs:
            archive_input(context, log, item, last)
        if log.changed or not indexed:
            is_live = log.changed and not any(isinstance(item, ArchivedInput) for item in job.inputs)
            steps = _derive_all(
                context, log, last, is_growing=job.indexed is not None, is_live=is_live, is_new=is_new
            )
            # One that is much larger than planned must not wait in memory beside the others.
            may_wait = sum(entry.note.size for entry in log.entries) <= 2 * job.cost
            yield from steps if may_wait else filter(None, steps)
    if last.state:
        last.state.stored_bytes = log.stored_bytes()
        last.state.problems += damage_of(log)
    last.log_changed = log.changed
    yield last


def archive_input(context: Context, log: Log, item: Input, batch: Batch) -> None:
    try:
        verdict = item.verdict(context.exclusion) if context.exclusion else "kept"
        if verdict == "kept" and not may_be_partly_forgotten(item.origin, context.forgotten):
            item.add_to(log)
        elif verdict != "excluded":
            _archive_in_part(context, log, item)
        batch.files.append(SeenFile(item.key, item.signature, kept=verdict != "excluded"))
    except FileNotFoundError:
        pass
    except READ_ERRORS as error:
        batch.unreadable.append(unreadable(item.key, error, item.origin.source))


def _archive_in_part(context: Context, log: Log, item: Input) -> None:
    """Without its excluded turns and its forgotten records."""
    for origin, modified, whole in item.versions():
        data = remains_of(kept_part(context.exclusion, origin, whole), origin, modified, context.forgotten)
        if data and origin.rows:
            log.add_lines(data.split(b"\n")[:-1], origin, modified)
        elif data:
            log.absorb(partial(io.BytesIO, data), origin, modified, here=isinstance(item, FileInput))


def _pieces(context: Context, log: Log, verdict: Verdict) -> Iterator[tuple[int, bytes]]:
    """The bytes to index, with the version that each is of."""
    if verdict != "partly":
        yield from ((note.stream, data) for note, data in log.read())
        return
    for number, (origin, _, whole) in zip(log.streams(), log.versions(), strict=True):
        data = kept_part(context.exclusion, origin, whole)
        for start in range(0, max(len(data), 1), CHUNK_BYTES):
            yield number, data[start : start + CHUNK_BYTES]


def _derive_all(
    context: Context, log: Log, last: Batch, *, is_growing: bool, is_live: bool, is_new: bool
) -> Iterator[Batch | None]:
    yield None
    if is_wasteful(log.loose_bytes(), log.stored_bytes()) and log.is_intact():
        log.compact()
    _delete_what_came_back(context, log)
    log = log.salvaged()
    origin, streams = log.origin(), log.streams()
    if not origin:
        last.unreadable += damage_of(log)
        return
    last.from_start = True
    last.fallback = origin.source if source_named(origin.source).fallback_for else ""
    if origin.attachment:
        last.state = LogState(0, origin.source, origin.session, None, origin.attachment)
        return
    checkpoint = new_checkpoint(origin, log.entries[0].note.modified)
    checkpoint.loose_bytes, checkpoint.place = log.loose_bytes(), log.place()
    # Most transcripts never grow again, so a small one gets its checkpoint only when it has.
    is_large = sum(stream.size for stream in streams.values()) > _SMALL_BYTES
    deriver = Deriver(context, checkpoint, resumable=is_growing or is_large)
    # All of a new log has just been judged, on its way in.
    verdict: Verdict = "kept" if is_new else judge_log(context.exclusion, log)
    deriver.is_excluded = verdict == "excluded"
    deriver.is_live = is_live
    stream, unsent = None, 0
    for number, data in _pieces(context, log, verdict):
        if unsent >= CHUNK_BYTES:
            yield Batch(last.log, deriver.take_sessions(), last.fallback)
            unsent = 0
        if stream not in (None, number):
            deriver.pause(stream)
        stream, unsent = number, unsent + len(data)
        deriver.feed(stream, streams[stream].origin, data)
    if stream is not None:
        deriver.pause(stream)
    yield None
    last.sessions, last.state = deriver.finish()
    yield None
    log.note_place(deriver.place_to_note)
    newest = {version.origin.path: version for version in sorted(streams.values(), key=lambda s: s.modified)}
    for version in newest.values():
        _note_unfinished_line(last.state, deriver, version.number, version.origin.path, version.modified)
    is_recovered = any(version.origin.recovered for version in streams.values())
    if is_recovered and not last.state.excluded_project:
        last.state.problems.append(Problem(printable(log.location), 0, "skipped.recovered"))
    if is_recovered or verdict != "kept" or not log.is_intact():
        last.state.checkpoint = None
    if last.fallback:
        last.state.checkpoint = None
        _add_what_the_transcript_lacks(context, log, origin, last)


def _delete_what_came_back(context: Context, log: Log) -> None:
    """A backup that is copied over the archive can hold what has been forgotten since."""
    origin = log.salvaged().origin() if context.forgotten else None
    if origin and context.forgotten.has_file(origin):
        log.replace_versions([])
    elif origin and may_be_partly_forgotten(origin, context.forgotten):
        trim_log(log, context.forgotten)


def _add_what_the_transcript_lacks(context: Context, fallback: Log, origin: Origin, batch: Batch) -> None:
    """A transcript that was cut short or begun again lacks messages that a fallback has.

    They become a session under the transcript's, so that they stay searchable and no message is renumbered.
    """
    source = source_named(origin.source)
    name = log_name(source.fallback_for, origin.session)
    transcript = context.archive.log(name)
    size = transcript.stored_bytes()
    lines = (
        source.lines_missing_from(lines_of(fallback), lines_of(transcript), _texts(transcript))
        if size
        else []
    )
    if batch.state and (lines or not size):
        batch.state.attachment_reads[name] = size  # Look again when the transcript comes or grows.
    if lines:
        session = subagent_id(origin.session, source.name)
        apart = msgspec.structs.replace(origin, session=session, parent=origin.session)
        checkpoint = new_checkpoint(apart, fallback.entries[0].note.modified)
        checkpoint.place = fallback.place()
        deriver = Deriver(context, checkpoint, resumable=False)
        deriver.feed(0, apart, b"\n".join([*lines, b""]))
        title = f"Messages that only {source.label} kept"
        batch.sessions += [msgspec.structs.replace(rows, own_title=title) for rows in deriver.finish()[0]]


def _texts(transcript: Log) -> Iterator[str]:
    for stream in transcript.streams().values():
        for events in events_by_chunk(bare_parser(stream.origin), transcript.open_stream(stream.number)):
            yield from (event.text for event in events if isinstance(event, Said | Aside))


def _read_on(context: Context, log: Log, item: FileInput, indexed: Indexed, last: Batch) -> Iterator[Batch]:
    """Read only the appended bytes. Leaves `last` alone if the file has changed in any other way."""
    checkpoint = decode_checkpoint(indexed.checkpoint or b"")
    cwd = next((facts.cwd for facts in checkpoint.facts.values() if facts.cwd), "")
    if checkpoint.origin != item.origin or (context.exclusion and not cwd):
        return
    if may_be_partly_forgotten(item.origin, context.forgotten):
        return
    with item.open() as file:
        for stream in reversed(checkpoint.streams):
            mark = checkpoint.streams[stream]
            if mark.path == item.origin.path and (checksum := _checksum_if_grown(file, mark, item)):
                break
        else:
            return
        if context.exclusion and _may_add_excluded_work(context, file, mark, cwd):
            return
        # Lines that are written from now on have not been judged, so they wait for the next sync.
        end = file.tell() if context.exclusion else sys.maxsize
        deriver = Deriver(context, checkpoint, indexed.event_hashes)
        deriver.is_live = True
        file.seek(mark.size - mark.unread)
        deriver.resume(stream, checksum, file.read(mark.unread))
        while data := file.read(min(CHUNK_BYTES, end - file.tell())):
            _append(log, checkpoint, EntryNote(stream, item.modified), data)
            deriver.feed(stream, item.origin, data)
            if len(data) == CHUNK_BYTES:
                yield Batch(last.log, deriver.take_sessions())
    deriver.pause(stream)
    if is_wasteful(checkpoint.loose_bytes, log.stored_bytes()):
        log.compact()
        checkpoint.loose_bytes = 0
    last.sessions, last.state = deriver.finish()
    log.note_place(deriver.place_to_note)
    _note_unfinished_line(last.state, deriver, stream, item.origin.path, item.modified)
    last.files.append(SeenFile(item.key, item.signature))


def _note_unfinished_line(state: LogState, deriver: Deriver, stream: int, path: str, modified: int) -> None:
    """It is reported only once it has stayed so, which is why the reason carries the file's time."""
    line = deriver.unfinished_lines().get(stream)
    if line and not state.excluded_project:
        state.problems.append(Problem(path, line, Note("skipped.unfinished", modified=modified).dump()))


def _append(log: Log, checkpoint: Checkpoint, note: EntryNote, data: bytes) -> None:
    stored = log.append(note, data)
    if len(data) < CHUNK_BYTES:
        checkpoint.loose_bytes += stored


def _checksum_if_grown(file: IO[bytes], mark: StreamMark, item: FileInput) -> "xxhash.xxh3_64 | None":
    """Of all that was read before, if none of it has changed. Hashing is far quicker than parsing."""
    if item.size <= mark.size or not file.seekable():
        return None
    file.seek(0)
    checksum = xxhash.xxh3_64()
    for start in range(0, mark.size, _SMALL_BYTES):
        checksum.update(file.read(min(_SMALL_BYTES, mark.size - start)))
    return checksum if checksum.intdigest() == mark.checksum else None


def _may_add_excluded_work(context: Context, file: IO[bytes], mark: StreamMark, cwd: str) -> bool:
    """Starts a little before the new lines, for the last working directory."""
    file.seek(max(mark.size - mark.unread - _LOOK_BACK_BYTES, 0))
    return enters_excluded_folder(context.exclusion, file, cwd)
