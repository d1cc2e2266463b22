"""Puts back into the archive what it has lost and the index still has, before the index is changed."""

import json
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import msgspec

from ..archive.annotations import Annotation, Change, has_annotation, merge_annotations
from ..archive.durable import flush_files
from ..archive.entries import EntryNote
from ..archive.folder import NAME, Archive
from ..archive.forgotten import ForgetList, read_forget_list
from ..archive.log import Log, Origin
from ..db.database import read_meta
from ..db.ids import RowId
from ..sources.fields import json_in
from ..sources.recovered import RecoveredCall, RecoveredMessage, RecoveredSession
from ..text.paths import base_name
from .context import Context, source_named
from .derive.version import PARSER_VERSION
from .find.discover import Discovery
from .ledger import Ledger
from .read.jobs import Job, archive_input, run_together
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
_UIDS = "SELECT session_id, uid FROM sessions JOIN messages ON session_id = sessions.id WHERE log = ?"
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
    on_disk = archive.log_sizes()
    names = filter(NAME.fullmatch, indexed)
    return [name for name in names if on_disk.get(name) != indexed[name] or not archive.log(name).verify()]


def suspect_jobs(archive: Archive, found: Discovery) -> list[str]:
    """Before a sync: the logs of another size, and the damaged ones among those that it will read again."""
    suspects = shortened_logs(found.indexed_sizes, found.archived_sizes)
    for name, job in found.jobs.items():
        stored_bytes = job.indexed.stored_bytes if job.indexed else found.indexed_sizes.get(name)
        if stored_bytes:
            log = archive.log(name)
            only_reads_on = job.inputs and job.size < job.inputs[0].size
            if log.stored_bytes() != stored_bytes or not (only_reads_on or log.verify()):
                suspects.append(name)
    return suspects


def rescue_logs(
    context: Context, db: sqlite3.Connection, names: Collection[str], planned: Mapping[str, Job]
) -> list[str]:
    """Mend these logs from their files, then from the index. Returns those that have changed.

    `planned` has the inputs that the caller was about to add to them.
    """
    readers = "SELECT log FROM attachment_reads WHERE attachment_log = ? AND stored_bytes > 0"
    unfiltered = Context(context.archive, msgspec.structs.replace(context.config, exclude=()))
    names = [name for name in names if not _has_only_grown(unfiltered, db, name)]
    names = dict.fromkeys([*names, *(log for name in names for (log,) in db.execute(readers, (name,)))])
    changed = []
    for name in names:
        query = "SELECT source, session_id, parent_id, attachment FROM logs WHERE name = ?"
        for source, session, parent, attachment in db.execute(query, (name,)).fetchall():
            origin = Origin(source, "", session, "", parent, attachment)
            if context.forgotten.has_file(origin):
                continue
            log = context.archive.log(name)
            log.keep_torn_entry()
            _archive_again(context, db, name, log, source, planned.get(name))
            _add_lost_rows(unfiltered, db, name, log, origin)
            if log.changed:
                flush_files([log.location])
                changed.append(name)
    return changed


def _has_only_grown(context: Context, db: sqlite3.Connection, name: str) -> bool:
    """As it has after a crash. A log that another machine's copy has replaced can be larger and hold less."""
    log = context.archive.log(name)
    indexed = db.execute("SELECT source, stored_bytes FROM logs WHERE name = ?", (name,)).fetchone()
    if not indexed or log.stored_bytes() <= indexed[1] or not log.verify():
        return False
    # Another parser finds other messages, and a fallback's give way to a transcript's.
    parser = (read_meta(db, "rules") or {}).get("parser")
    if parser != PARSER_VERSION or source_named(indexed[0]).fallback_for:
        return True
    surviving = _Surviving(context, name)
    return all(surviving.has_label(*row) for row in db.execute(_UIDS, (name,)))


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


class _Surviving:
    """What a log still gives. The index may be from another parser, or from other redaction rules."""

    def __init__(self, context: Context, name: str) -> None:
        self._redact = context.redactor.text
        self._labels: set[tuple[str, str]] = set()  # by session: messages' uids and asides' kinds
        self._paragraphs: set[tuple[str, str]] = set()
        self._output_lengths: dict[tuple[str, str, str], int] = {}  # by session, time and input
        for rows in (rows for batch in run_together(context, [Job(name)]) for rows in batch.sessions):
            texts = [(row.uid, row.content) for row in rows.messages]
            texts += [(row.kind, row.content) for row in rows.asides]
            for label, text in texts:
                self._labels.add((rows.id, label))
                self._paragraphs.update((rows.id, paragraph) for paragraph in text.split("\n\n"))
            for call in rows.calls:
                key = rows.id, call.timestamp, call.input
                length = -1 if call.output is None else len(call.output)
                self._output_lengths[key] = max(self._output_lengths.get(key, -1), length)

    def has_label(self, session: str, label: str) -> bool:
        return (session, label) in self._labels

    def has_text(self, session: str, label: str, text: str) -> bool:
        paragraphs = ((session, paragraph) for paragraph in self._redact(text).split("\n\n"))
        return self.has_label(session, label) and self._paragraphs.issuperset(paragraphs)

    def has_call(self, session: str, time: str, arguments: str, output: str | None) -> bool:
        """Redaction changes an output's length a little, and the loss of its attachment a lot."""
        length = self._output_lengths.get((session, time, arguments))
        return length is not None and (output is None or length >= len(output) // 2)


def _lost_lines(context: Context, db: sqlite3.Connection, name: str) -> Iterator[bytes]:
    surviving = _Surviving(context, name)
    for row in db.execute(_SESSIONS, (name,)):
        number, session, source, cwd, parent, title, branches, model, automated = row
        lost = list(_lost_messages(db, session, number, surviving))
        if lost:
            about = RecoveredSession(
                session, source, cwd, parent, title, json.loads(branches), model, bool(automated)
            )
            yield from map(msgspec.json.encode, [about, *lost])


def _lost_messages(
    db: sqlite3.Connection, session: str, number: int, surviving: _Surviving
) -> Iterator[RecoveredMessage]:
    """Each with only those of its parts that are lost."""
    for id_, role, content, time, uid, origin, withdrawn in db.execute(_MESSAGES, RowId.range(number)):
        calls = [
            RecoveredCall(tool, json_in(arguments), output, called_at, bool(failed), subagent)
            for tool, arguments, output, called_at, failed, subagent in db.execute(_CALLS, (id_,))
            if not surviving.has_call(session, called_at, arguments, output)
        ]
        asides = [row for row in db.execute(_ASIDES, (id_,)) if not surviving.has_text(session, *row[:2])]
        text = "" if surviving.has_text(session, uid, content) else content
        if text or calls or asides:
            yield RecoveredMessage(session, role, text, time, uid, origin, bool(withdrawn), calls, asides)


def lost_annotations(archive: Archive, db: sqlite3.Connection, only: str | None = None) -> list[Annotation]:
    """What the index has of annotations whose file is damaged or missing."""
    lost = []
    for session, summary, by, tags in db.execute(_ANNOTATIONS, (only,)).fetchall():
        if (summary or tags != "[]") and not has_annotation(archive, session):
            changes = {tag: Change(True, "person", _LONG_AGO) for tag in json.loads(tags)}
            lost.append(Annotation(session, Change(summary, by, _LONG_AGO) if summary else None, changes))
    forgotten = read_forget_list(archive) if lost else ForgetList()
    return [annotation for annotation in lost if not forgotten.has_session(annotation.session)]


def rescue_annotations(archive: Archive, db: sqlite3.Connection, only: str | None = None) -> None:
    """The caller holds the annotations lock."""
    merge_annotations(archive, lost_annotations(archive, db, only))
