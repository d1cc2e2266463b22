"""A file's text as one change left it, rebuilt from the last whole text before that change."""

import sqlite3
from copy import copy

from ...archive.folder import Archive
from ...config import Home, load_config
from ...errors import MemexError, NotFound
from ...index.ids import RowId
from ...index.redact import Redactor
from ...models.work import FileVersion
from ...sources.details import FileTexts
from ...sources.edits import Edit
from ...wording import Note
from ..filters import Scope
from .files import Change, describe_change, find_file, read_call, versions_in_scope
from .replay import apply_edit, new_parts
from .sightings import Sighting, recorded_texts, sightings

_GAP = "\n…\n"


def file_version(
    db: sqlite3.Connection, home: Home, path: str, scope: Scope, *, version: int | None = None
) -> FileVersion:
    """Without `version`, the latest that passes the filters, or the one before it if that deleted the file.

    A negative version counts from the end.
    """
    file = find_file(db, path, scope)
    count, notes = len(file.changes), list(scope.notes)
    if version is None:
        passing = versions_in_scope(file, scope)
        if not passing:
            raise NotFound("work.no_change_passes", filters=scope.names, versions=count)
        version = passing[-1]
        if version > 1 and read_call(db, file.changes[version - 1])[1][-1].kind == "delete":
            notes.append(Note("work.deleted", version=version))
            version -= 1
    elif not 1 <= abs(version) <= count:
        raise NotFound("work.unknown_version", path=file.path, version=version, versions=count)
    elif version < 0:
        version += count + 1
    change = file.changes[version - 1]
    # Each worktree has its own copy of the file.
    same_copy = [other for other in file.changes if other.path.lower() == change.path.lower()]
    rebuilder = _Rebuilder(db, home, same_copy)
    text, doubt = rebuilder.text_after(same_copy.index(change))
    call, edits = read_call(db, change)
    if text is None:
        text = _GAP.join(part for edit in edits for part in new_parts(edit))
    # An edit can put a secret next to the name that shows it to be one.
    text = rebuilder.redactor.text(text)
    if doubt:
        notes.append(doubt)
    elif rebuilder.assumed_last_newline:
        notes.append(Note("work.last_newline"))
    if edits[-1].kind == "delete":
        notes.append(Note("work.deleted", version=version))
    elif version == count:
        _, last = RowId.range(RowId.session(change.call))
        later = sightings(db, change.call + 1, last, change.path, call["source"])
        notes += [Note("work.changed_later", command=seen.command) for seen in later if seen.command][:1]
    if "[REDACTED:" in text:
        notes.append(Note("work.redacted"))
    described = describe_change(db, file, version, diff=True)
    return FileVersion(file.path, version, text, doubt is None, count, described, notes)


class _Rebuilder:
    def __init__(self, db: sqlite3.Connection, home: Home, changes: list[Change]) -> None:
        self.redactor = Redactor(load_config(home).redact)
        self.assumed_last_newline = False
        self._db = db
        self._archive = Archive(home.archive)
        self._changes = changes
        self._recorded: dict[str, dict[str, FileTexts]] = {}  # by log, then by call
        self._searched: set[int] = set()

    def text_after(self, place: int) -> tuple[str | None, Note | None]:
        """The text, if there is one, and why it cannot be relied on, if it cannot."""
        text, doubt = self._replayed(place)
        if doubt and (seen := self._seen_next(place)) is not None:
            return seen, None
        return text, doubt

    def _replayed(self, last: int) -> tuple[str | None, Note | None]:
        pending: list[tuple[list[Edit], str]] = []  # the latest first
        text = command = None
        for place in range(last, -1, -1):
            call, edits = read_call(self._db, self._changes[place])
            if any(edit.kind in ("write", "delete") for edit in edits):
                pending.append((edits, call["source"]))
                break
            recorded = self._recorded_at(place, call["log"])
            if recorded.after is not None:
                text = recorded.after
                break
            if any(edit.kind == "unknown" for edit in edits):
                return None, Note("work.result_not_recorded")
            pending.append((edits, call["source"]))
            text = recorded.before
            for seen in reversed(self._before(place, call["source"]) if text is None else []):
                if seen.text is not None:
                    text, self.assumed_last_newline = seen.text, not seen.exact
                    break
                command = command or seen.command
            if text is None and edits[0].moved_from:
                text = self._before_the_move(place, edits[0].moved_from)
            if text is not None:
                break
        else:
            return None, Note("work.never_whole")
        for edits, source in reversed(pending):
            for edit in edits:
                text = apply_edit(text, edit, source)
        if text is None:
            return None, Note("work.changed_elsewhere")
        return text, Note("work.changed_by_command", command=command) if command else None

    def _before(self, place: int, source: str) -> list[Sighting]:
        """What was seen of the file between the previous change and this one, in their sessions."""
        change = self._changes[place]
        first, _ = RowId.range(RowId.session(change.call))
        earlier = []
        if place and RowId.session(self._changes[place - 1].call) == RowId.session(change.call):
            first = self._changes[place - 1].call + 1
        elif place:
            previous = self._changes[place - 1].call
            _, last = RowId.range(RowId.session(previous))
            earlier = [
                seen for seen in sightings(self._db, previous + 1, last, change.path, "") if seen.command
            ]
        return [*earlier, *sightings(self._db, first, change.call - 1, change.path, source)]

    def _before_the_move(self, place: int, old_path: str) -> str | None:
        try:
            changes = find_file(self._db, old_path, Scope()).changes
        except MemexError:
            return None
        calls = [change.call for change in changes]
        moved_at = calls.index(self._changes[place].call) if self._changes[place].call in calls else 0
        if not moved_at:
            return None
        other = copy(self)
        other._changes = changes
        text, doubt = other.text_after(moved_at - 1)
        return None if doubt else text

    def _seen_next(self, place: int) -> str | None:
        """The text as the session next saw it, if it holds the change and nothing came between."""
        change = self._changes[place]
        call, edits = read_call(self._db, change)
        _, last = RowId.range(RowId.session(change.call))
        following = [
            other.call for other in self._changes[place + 1 : place + 2] if change.call < other.call <= last
        ]
        later = sightings(
            self._db, change.call + 1, following[0] - 1 if following else last, change.path, call["source"]
        )
        text = later[0].text if later and later[0].exact else None
        if following and not later:
            text = self._recorded_at(place + 1, call["log"]).before
        holds_the_change = text is not None and all(part in text for part in new_parts(edits[-1]))
        return text if holds_the_change else None

    def _recorded_at(self, place: int, log: str) -> FileTexts:
        change = self._changes[place]
        if change.call_id is None:
            return FileTexts()
        if change.call not in self._searched:
            # One call is usually enough. If it is not, one more pass over the log serves all the others.
            session = RowId.session(change.call)
            others = [other for other in self._changes if RowId.session(other.call) == session]
            wanted = others if log in self._recorded else [change]
            call_ids = [other.call_id for other in wanted if other.call_id]
            self._recorded.setdefault(log, {}).update(recorded_texts(self._archive.log(log), call_ids))
            self._searched.update(other.call for other in wanted)
        texts = self._recorded[log].get(change.call_id, FileTexts())
        before, after = (text and self.redactor.text(text) for text in (texts.before, texts.after))
        return FileTexts(before, after)
