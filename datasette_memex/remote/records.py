"""Exchanges annotations, choices and forgettings. Each kind merges in any order, and any number of times."""

import time
from collections.abc import Iterable, Iterator

from ..archive.annotations import Annotation, merge_annotations, purge_annotations, read_annotations
from ..archive.choices import Choice, all_choices, merge_choices, purge_choices
from ..archive.folder import Archive
from ..archive.forgotten import Forgetting, read_forget_list, record_forgotten
from ..archive.locks import locked
from ..config import Home
from ..text.times import file_time
from .record_keys import Record, RecordKey, add_record, key_of, record_keys
from .segments import Segment
from .sieve import Sieve
from .store import Store

_ROWS = """
SELECT file, subject, content, session, oldest, is_taken, state, lost_since IS NOT NULL
FROM records JOIN files ON name = file
"""
_SHARED_LOGS = "SELECT DISTINCT log FROM pieces JOIN logs ON name = log WHERE session = ? AND NOT is_excluded"
_MARK = "UPDATE records SET state = ? WHERE file = ? AND subject = ? AND content = ?"
_MARK_TAKEN = "UPDATE records SET is_taken = 1 WHERE file = ? AND subject = ? AND content = ?"
_TIME_RESOLUTION_NS = 2_000_000_000  # of the coarsest file system


def take_forgettings(archive: Archive, segment: Segment) -> bool:
    """Returns whether any was new."""
    if not segment.forgotten:
        return False
    entries = set(filter(None, map(Forgetting.parse, segment.forgotten))) - set(read_forget_list(archive))
    record_forgotten(archive, entries)
    return bool(entries)


class Records:
    def __init__(self, home: Home, store: Store, sieve: Sieve) -> None:
        self._home, self._store, self._sieve = home, store, sieve
        self._archive, self._db = Archive(home.archive), store.catalog.db
        self._stamp: list[int] | None = None

    def take(self, file: str, segment: Segment) -> bool:
        """Returns whether anything was taken."""
        wanted = [(key, record) for key, record in record_keys(segment) if self._may_travel(key, record)]
        annotations = [record for _, record in wanted if isinstance(record, Annotation)]
        choices = [record for _, record in wanted if isinstance(record, Choice)]
        if annotations or choices:
            with locked(self._home, "annotations"):
                merge_annotations(self._archive, annotations)
                merge_choices(self._archive, choices)
                purge_annotations(self._archive, self._sieve.forgotten)
                purge_choices(self._archive, self._sieve.forgotten)
        self._db.executemany(_MARK_TAKEN, [(file, key.subject, key.content) for key, _ in wanted])
        return bool(annotations or choices)

    def is_settled(self) -> bool:
        return bool(self._store.catalog.get("records_settled") == self._archive.records_stamp())

    def catch_up(self) -> bool:
        """Take what had to wait for its session, or has been lost here. Returns whether there was any."""
        local = {key.subject: key.content for key, _ in self._local()}
        files = set()
        for file, subject, content, session, _, is_taken, state, is_lost in self._db.execute(_ROWS):
            is_here = subject in local or session in self._sieve.forgotten.cutoffs
            if local.get(subject) == content or (is_taken and is_here) or is_lost or state == "declined":
                continue
            if self._is_shared(session):
                files.add(file)
        has_taken = False
        for file in sorted(files):
            if segment := self._store.read(file):
                has_taken |= take_forgettings(self._archive, segment) | self.take(file, segment)
                declined = (
                    key for key, record in record_keys(segment) if self._is_of_excluded_folder(record)
                )
                self._db.executemany(
                    _MARK, [("declined", file, key.subject, key.content) for key in declined]
                )
        return has_taken

    def add_missing_to(self, segment: Segment) -> None:
        """Also marks the remote's records that are outdated or forgotten."""
        self._stamp = self._archive.records_stamp()
        local = {key: record for key, record in self._local() if self._may_travel(key, record)}
        latest = {key.subject: key.content for key in local}
        present = set()
        for file, subject, content, session, oldest, is_taken, _, _ in self._db.execute(_ROWS).fetchall():
            present.add((subject, content))
            is_replaced = is_taken and latest.get(subject, content) != content
            if self._is_forgotten_everywhere(session, oldest):
                self._db.execute(_MARK, ("purge", file, subject, content))
            elif is_replaced and session not in self._sieve.forgotten.cutoffs:
                self._db.execute(_MARK, ("outdated", file, subject, content))
            elif latest.get(subject) == content and not is_taken:
                self._db.execute(_MARK_TAKEN, (file, subject, content))
        for key, record in local.items():
            if (key.subject, key.content) not in present:
                add_record(segment, record)

    def settle(self) -> None:
        """A change within the same tick of the file system's clock would go unnoticed."""
        if self._stamp is not None and all(
            abs(time.time_ns() - each) > _TIME_RESOLUTION_NS for each in self._stamp
        ):
            self._store.catalog.put("records_settled", self._stamp)

    def _local(self) -> Iterator[tuple[RecordKey, Record]]:
        forgettings = [entry.file_name for entry in read_forget_list(self._archive) if entry.everywhere]
        groups: list[Iterable[Record]] = [
            read_annotations(self._archive),
            all_choices(self._archive),
            forgettings,
        ]
        return ((key_of(record), record) for group in groups for record in group)

    def _may_travel(self, key: RecordKey, record: Record) -> bool:
        return self._is_shared(key.session) and not self._is_of_excluded_folder(record)

    def _is_of_excluded_folder(self, record: Record) -> bool:
        return isinstance(record, Choice) and self._sieve.exclusion.covers_project(
            record.folder, record.place
        )

    def _is_shared(self, session: str) -> bool:
        """Under `exclude`, what is said about a session goes only where the session itself has gone."""
        if session in self._sieve.forgotten.for_good:
            return False
        if not (session and self._sieve.exclusion):
            return True
        return any(
            self._archive.log(log).stored_bytes() for (log,) in self._db.execute(_SHARED_LOGS, (session,))
        )

    def _is_forgotten_everywhere(self, session: str, oldest: str) -> bool:
        everywhere = self._sieve.forgotten_everywhere
        cutoff = everywhere.cutoffs.get(session)
        return session in everywhere.for_good or bool(cutoff and oldest <= file_time(cutoff.at))
