"""Rebuilds a file's text from the last whole text before a change, and the edits since."""

import posixpath
import sqlite3
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from ...archive.folder import Archive
from ...calls.details import FileTexts
from ...calls.edits import Edit, Replacement
from ...calls.reads import WholeRead
from ...config import Home, load_config
from ...db.ids import RowId
from ...ingest.redact import Redactor, load_redactor
from ...text.markers import MARKER_START
from ...text.paths import is_windows_path
from ...wording import Note
from .files import Change, changes_at, is_before, read_call
from .originals import NotArchived, Originals
from .replay import apply_edit, new_parts
from .sightings import Sighting, changing_commands, sightings

_MOST_COPIES = 20  # in a chain of files that were each copied from the one before


class Known(NamedTuple):
    """What is known of a file's text at one moment."""

    text: str | None
    doubt: Note | None = None  # why it cannot be relied on


class _Edited(NamedTuple):
    edit: Edit
    source: str
    summary: str


# What happened to a file. A `Known` makes everything before it needless.
_Event = Known | _Edited | Sighting


def has_crlf(text: str) -> bool:
    """Whether every line ends so."""
    return 0 < text.count("\r\n") == text.count("\n")


def _unknown(code: str) -> Known:
    return Known(None, Note(code))


def _replayed(events: Iterator[_Event]) -> Known:
    """`events` go back in time."""
    known, since = _unknown("work.never_whole"), []
    for event in events:
        if isinstance(event, Known):
            known = event
            break
        since.append(event)
    for event in reversed(since):
        if known.text is None:
            break
        if isinstance(event, _Edited):
            text, doubt = _edited(known.text, event)
        else:
            text = known.text if _has_lines(known.text, event.lines) else None
            doubt = Note("work.changed_by_command", command=event.command) if event.command else None
        if text is None:
            return _unknown("work.changed_elsewhere")
        known = Known(text, doubt or known.doubt)
    return known


def _edited(text: str, event: _Edited) -> Known:
    edit = event.edit
    if edit.kind == "alter":
        return Known(text, Note("work.changed_by_command", command=event.summary))
    if "\r\n" not in text or not (edit.replacements or (edit.kind == "patch" and edit.text)):
        return Known(apply_edit(text, edit, event.source))
    # The agents' editing tools match lines whatever their ends, and keep a file's CRLF.
    replacements = [
        Replacement(_with_lf(each.old), _with_lf(each.new), each.everywhere) for each in edit.replacements
    ]
    plain = Edit(edit.path, edit.kind, _with_lf(edit.text), replacements)
    result = apply_edit(_with_lf(text), plain, event.source)
    # What a patch does to line ends, or any tool to mixed ones, depends on the agent's version.
    is_sure = has_crlf(text) and edit.kind == "replace"
    return Known(result and result.replace("\n", "\r\n"), None if is_sure else Note("work.line_ends"))


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def _has_lines(text: str, numbered: Sequence[tuple[int, str]]) -> bool:
    if not numbered or MARKER_START in text:  # A secret may have had several lines.
        return True
    lines = text.split("\n")
    return all("".join(lines[number - 1 : number]).strip() == line.strip() for number, line in numbered)


class Rebuilder:
    """Gives texts as the index would store them: redacted, with line feeds, without control characters.

    `exactly()` gives one for the files' own bytes. Its texts hold secrets.
    """

    def __init__(self, db: sqlite3.Connection, home: Home, changes: list[Change]) -> None:
        self._db = db
        self._home = home
        self._changes = changes
        self._originals = Originals(db, Archive(home.archive))
        self._is_exact = False
        self._copies_followed = 0
        for change in changes:
            if change.call_id:
                self._originals.expect(change.log, change.call_id)

    def exactly(self) -> "Rebuilder":
        exact = Rebuilder(self._db, self._home, self._changes)
        exact._originals, exact._is_exact = self._originals, True
        return exact

    @cached_property
    def redactor(self) -> Redactor:
        return load_redactor(Archive(self._home.archive), load_config(self._home).redact)

    def read(self, change: Change) -> tuple[sqlite3.Row, list[Edit]]:
        """The call, and what it did to the file. If exact, raises `NotArchived`."""
        return read_call(self._db, change, self._originals.input(change.call) if self._is_exact else None)

    def text_after(self, change: Change) -> Known:
        changes, index = self._of_its_copy(change)
        try:
            known = _replayed(self._events(changes, index))
            return (known.doubt and self._seen_next(changes, index)) or known
        except NotArchived:
            return _unknown("work.not_archived")

    def text_before(self, change: Change) -> Known:
        if change.created:
            return Known("")
        changes, index = self._of_its_copy(change)
        try:
            return _replayed(chain(self._events_before(changes, index), self._events(changes, index - 1)))
        except NotArchived:
            return _unknown("work.not_archived")

    def _of_its_copy(self, change: Change) -> tuple[list[Change], int]:
        self._copies_followed = 0
        changes = [other for other in self._changes if change.is_to_same_copy(other)]
        return changes, changes.index(change)

    def _events(self, changes: list[Change], last: int) -> Iterator[_Event]:
        """From the change at `last` backwards. Each is looked up only while no whole text is known."""
        for index in range(last, -1, -1):
            change = changes[index]
            after = self._recorded_at(change).after
            if after is not None:
                yield Known(self._from_archive(after, change))
            call, edits = self.read(change)
            if self._is_exact and call["kind"] == "shell" and _may_be_powershell(call, change):
                yield Sighting(change.call, command=call["summary"])
            for edit in reversed(edits):
                if edit.kind in ("write", "delete"):
                    yield Known(edit.text)
                if edit.kind == "unknown":
                    yield _unknown("work.result_not_recorded")
                yield _Edited(edit, call["source"], call["summary"])
                if edit.origin:
                    yield self._origin_of(change, edit)
            yield from self._events_before(changes, index)

    def _events_before(self, changes: list[Change], index: int) -> Iterator[_Event]:
        change = changes[index]
        before = self._recorded_at(change).before
        if before is not None:
            yield self._seen(self._from_archive(before, change), change, changes[:index])
        yield from self._between(changes[:index], change)

    def _between(self, earlier: list[Change], change: Change) -> Iterator[_Event]:
        """What was seen of the file since the change before this one, in their sessions, the latest first."""
        previous = earlier[-1] if earlier else None
        first, _ = RowId.range(RowId.session(change.call))
        is_same_session = previous and RowId.session(previous.call) == RowId.session(change.call)
        if previous and is_same_session:
            first = previous.call + 1
        for seen in reversed(self._sightings(first, change.call - 1, change)):
            if seen.whole:
                yield self._read_whole(seen.whole, change, earlier)
            yield seen
        if previous and not is_same_session:
            _, last = RowId.range(RowId.session(previous.call))
            yield from changing_commands(self._db, previous.call + 1, last, change.path)

    def _sightings(self, first: int, last: int, change: Change) -> list[Sighting]:
        originals = self._originals if self._is_exact else None
        return sightings(self._db, first, last, change.path, change.source, originals)

    def _read_whole(self, read: WholeRead, change: Change, earlier: list[Change]) -> Known:
        if read.exact:
            return self._seen(read.text, change, earlier)
        return Known(read.text, Note("work.line_ends"))

    def _seen(self, text: str, change: Change, earlier: list[Change]) -> Known:
        """Claude Code may show a CRLF file with line feeds, so only an earlier write tells which it had."""
        if not self._is_exact or change.source != "claude" or "\r" in text or "\n" not in text:
            return Known(text)
        for other in reversed(earlier):
            written = [edit.text for edit in read_call(self._db, other)[1] if edit.kind == "write"]
            if written:
                original = [edit.text for edit in self.read(other)[1] if edit.kind == "write"][-1]
                if has_crlf(original):
                    return Known(text.replace("\n", "\r\n"))
                return Known(text, Note("work.line_ends") if "\r\n" in original else None)
        return Known(text, Note("work.line_ends") if is_windows_path(change.path) else None)

    def _origin_of(self, change: Change, edit: Edit) -> Known:
        """The text of the file that this one was moved or copied from, just before that."""
        path = edit.origin.replace("\\", "/")
        assumed_folder = posixpath.dirname(edit.path.replace("\\", "/"))
        folder = posixpath.dirname(change.path)
        if assumed_folder != folder:  # An earlier `cd` still held.
            path = posixpath.normpath(f"{folder}/{posixpath.relpath(f'/{path}', f'/{assumed_folder}')}")
        origin = change._replace(path=path)
        changes = changes_at(self._db, origin)
        if edit.kind == "copy" and any(other.call == change.call for other in changes):
            return _unknown("work.result_not_recorded")
        self._copies_followed += 1
        if self._copies_followed > _MOST_COPIES:
            return _unknown("work.never_whole")
        earlier = [other for other in changes if is_before(other, change)]
        return _replayed(chain(self._between(earlier, origin), self._events(earlier, len(earlier) - 1)))

    def _seen_next(self, changes: list[Change], index: int) -> Known | None:
        """The text as the session next saw it, if it holds the change and nothing came between."""
        change, until_now = changes[index], changes[: index + 1]
        _, last = RowId.range(RowId.session(change.call))
        following = [other for other in changes[index + 1 : index + 2] if change.call < other.call <= last]
        if following:
            last = following[0].call - 1
        later = self._sightings(change.call + 1, last, change)
        seen = next((each for each in later if each.whole or each.command), None)
        known = Known(None)
        if seen and seen.whole:
            known = self._read_whole(seen.whole, change, until_now)
        elif following and not seen and (before := self._recorded_at(following[0]).before) is not None:
            known = self._seen(self._from_archive(before, change), change, until_now)
        if known.text is None or known.doubt:
            return None
        edit, text = self.read(change)[1][-1], _with_lf(known.text)
        # An edit that may not have run need not have left its text.
        holds_it = edit.kind == "alter" or all(_with_lf(part) in text for part in new_parts(edit))
        return known if holds_it else None

    def _from_archive(self, text: str, change: Change) -> str:
        return text if self._is_exact else self.redactor.text(text, [change.path])

    def _recorded_at(self, change: Change) -> FileTexts:
        return self._originals.file_texts(change.log, change.call_id) if change.call_id else FileTexts()


def _may_be_powershell(call: sqlite3.Row, change: Change) -> bool:
    """Its `echo` and `>` write other line ends, or UTF-16. Claude Code's `Bash` on Windows is Git Bash."""
    return is_windows_path(change.path) and call["tool"].lower() != "bash"
