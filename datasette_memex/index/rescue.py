"""Puts back into the archive what it has lost and the index still has, before the index is changed."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import msgspec

from ..archive.annotations import Annotation, Change, has_annotation, merge_annotations
from ..archive.durable import flush_files
from ..archive.folder import NAME, Archive, digest
from ..archive.log import EntryNote, Log, Origin
from ..sources.fields import json_in
from ..sources.recovered import RecoveredCall, RecoveredMessage, RecoveredSession
from ..text.paths import base_name
from .context import Context, source_named
from .discover import Discovery
from .ids import RowId
from .jobs import Job, archive_input, run_job
from .ledger import Ledger
from .rows import Batch

_LONG_AGO = "1970-01-01T00:00:00.000Z"  # Any change that turns up later, in a backup say, is the better one.

_PATHS = "SELECT path FROM source_files WHERE log = ?1 UNION SELECT path FROM sessions WHERE log = ?1"
_SESSIONS = """
SELECT number, id, source, cwd, parent_id, iif(own_title = '', record_title, own_title), branches,
       coalesce(model, ''), automated
FROM sessions WHERE log = ? ORDER BY parent_id
"""
_MESSAGES = """
SELECT id, type, content, timestamp, uid, origin, withdrawn FROM messages WHERE id BETWEEN ? AND ? ORDER BY id
"""
_CALLS = """
SELECT tool, input, output, timestamp, failed, subagent_id FROM tool_calls WHERE message_id = ? ORDER BY id
"""
_ASIDES = """
SELECT kind, content, timestamp, calls_before FROM asides WHERE message_id = ? AND kind != 'label' ORDER BY id
"""
_ANNOTATIONS = """
SELECT session_id, summary, summary_by, tags FROM annotations WHERE session_id = coalesce(?, session_id)
"""


def shortened_logs(indexed: Mapping[str, int], on_disk: Mapping[str, int]) -> list[str]:
    """The logs that are missing, or smaller than when they were indexed."""
    return [name for name, size in indexed.items() if on_disk.get(name, 0) < size and NAME.fullmatch(name)]


def suspect_logs(archive: Archive, db: sqlite3.Connection) -> list[str]:
    """Before the whole index goes: the logs that may give less than it has. Reads all of the archive."""
    indexed = Ledger(db).log_sizes()
    damaged = [name for name in indexed if not archive.log(name).verify()]
    return shortened_logs(indexed, archive.log_sizes()) + damaged


def suspect_jobs(archive: Archive, found: Discovery) -> list[str]:
    """Before a sync: the logs that are short, and the damaged ones among those that it will read again."""
    suspects = shortened_logs(found.indexed_sizes, found.archived_sizes)
    for name, job in found.jobs.items():
        stored_bytes = job.indexed.stored_bytes if job.indexed else found.indexed_sizes.get(name)
        if stored_bytes:
            log = archive.log(name)
            only_reads_on = job.inputs and job.size < job.inputs[0].size
            if log.stored_bytes() < stored_bytes or not (only_reads_on or log.verify()):
                suspects.append(name)
    return suspects


def rescue_logs(
    context: Context, db: sqlite3.Connection, names: Collection[str], planned: Mapping[str, Job]
) -> list[str]:
    """Mend these logs from their files, then from the index. Returns those that have changed.

    `planned` has the inputs that the caller was about to add to them.
    """
    readers = "SELECT log FROM attachment_reads WHERE attachment_log = ? AND stored_bytes > 0"
    names = dict.fromkeys([*names, *(log for name in names for (log,) in db.execute(readers, (name,)))])
    unfiltered = Context(context.archive, msgspec.structs.replace(context.config, exclude=()))
    changed = []
    for name in names:
        query = "SELECT source, session_id, parent_id, attachment FROM logs WHERE name = ?"
        for source, session, parent, attachment in db.execute(query, (name,)).fetchall():
            origin = Origin(source, "", session, "", parent, attachment)
            if context.is_file_forgotten(origin):
                continue
            log = context.archive.log(name)
            log.keep_torn_entry()
            _archive_again(context, db, name, log, source, planned.get(name))
            _add_lost_rows(unfiltered, db, name, log, origin)
            if log.changed:
                flush_files([log.location])
                changed.append(name)
    return changed


def _archive_again(
    context: Context, db: sqlite3.Connection, name: str, log: Log, source: str, planned: Job | None
) -> None:
    found = Discovery(context, Ledger(db), behind={name})
    for (path,) in db.execute(_PATHS, (name,)).fetchall():
        if path and Path(path).is_file():
            found.add_path(Path(path), [source_named(source)])
    for job in filter(None, (found.jobs.get(name), planned)):
        for item in job.inputs:
            archive_input(context, log, item, Batch(name))


def _add_lost_rows(context: Context, db: sqlite3.Connection, name: str, log: Log, origin: Origin) -> None:
    held = db.execute("SELECT path FROM sessions WHERE log = ?", (name,)).fetchone()
    if not held:
        return
    modified = log.entries[-1].note.modified if log.entries else 0
    known = log.origin()
    origin = known or msgspec.structs.replace(origin, path=held[0], relative=f"unknown/{base_name(held[0])}")
    origin = msgspec.structs.replace(origin, recovered=True, document=False)
    if not known:  # Without an origin, what is left of the log could not be read.
        log.append(EntryNote(log.next_stream(), modified, origin=origin), b"")
    lines = list(_lost_lines(context, db, name))
    if lines:
        log.reload()
        log.add_lines(lines, origin, modified)


def _lost_lines(context: Context, db: sqlite3.Connection, name: str) -> Iterator[bytes]:
    texts: set[tuple[str, str, str]] = set()  # session, uid or kind, and content
    outputs: dict[tuple[str, str, str], int] = defaultdict(lambda: -2)  # lengths, by session, time and input
    for rows in (rows for batch in run_job(context, Job(name)) for rows in batch.sessions):
        texts.update((rows.id, message.uid, message.content) for message in rows.messages)
        texts.update((rows.id, aside.kind, aside.content) for aside in rows.asides)
        for call in rows.calls:
            key = rows.id, call.timestamp, call.input
            outputs[key] = max(outputs[key], -1 if call.output is None else len(call.output))

    def is_lost(session: str, label: str, text: str) -> bool:
        return texts.isdisjoint([(session, label, text), (session, label, context.redactor.text(text))])

    for number, session, source, cwd, parent, title, branches, model, automated in db.execute(
        _SESSIONS, (name,)
    ):
        lost = []
        for id_, role, content, time, uid, how, withdrawn in db.execute(_MESSAGES, RowId.range(number)):
            calls = [
                RecoveredCall(tool, json_in(arguments), output, at, bool(failed), subagent)
                for tool, arguments, output, at, failed, subagent in db.execute(_CALLS, (id_,))
                # Other redaction rules change an output's length a little, and a lost attachment a lot.
                if outputs[session, at, arguments] < (-1 if output is None else len(output) // 2)
            ]
            asides = [tuple(row) for row in db.execute(_ASIDES, (id_,)) if is_lost(session, row[0], row[1])]
            text = content if is_lost(session, uid, content) else ""
            if text or calls or asides:
                lost.append(
                    RecoveredMessage(session, role, text, time, uid, how, bool(withdrawn), calls, asides)
                )
        if lost:
            about = RecoveredSession(
                session, source, cwd, parent, title, json.loads(branches), model, bool(automated)
            )
            yield from map(msgspec.json.encode, [about, *lost])


def lost_annotations(archive: Archive, db: sqlite3.Connection, only: str | None = None) -> list[Annotation]:
    """What the index has of annotations whose file is damaged or missing."""
    lost = []
    for session, summary, by, tags in db.execute(_ANNOTATIONS, (only,)).fetchall():
        if (summary or tags != "[]") and not has_annotation(archive, session):
            changes = {tag: Change(True, "person", _LONG_AGO) for tag in json.loads(tags)}
            lost.append(Annotation(session, Change(summary, by, _LONG_AGO) if summary else None, changes))
    forgotten = archive.forgotten() if lost else frozenset()
    return [annotation for annotation in lost if digest(annotation.session) not in forgotten]


def rescue_annotations(archive: Archive, db: sqlite3.Connection, only: str | None = None) -> None:
    """The caller holds the annotations lock."""
    merge_annotations(archive, lost_annotations(archive, db, only))
