"""A file's text as one change left it."""

import sqlite3
from typing import NamedTuple

from ...config import Home
from ...errors import NotFound
from ...models.work import FileVersion
from ...text.controls import strip_controls
from ...text.markers import MARKER
from ...wording import Note
from ..filters import Scope
from .files import File, find_file, read_call, versions_in_scope
from .history import commands_after, describe_change
from .rebuild import Known, Rebuilder, has_crlf
from .replay import new_parts

_GAP = "\n…\n"


class _Chosen(NamedTuple):
    file: File
    version: int
    notes: list[Note]
    doubt: Note | None  # set if the latest text was asked for, and a command has rewritten it since


def file_version(
    db: sqlite3.Connection,
    home: Home,
    path: str,
    scope: Scope,
    *,
    version: int | None = None,
    with_secrets: bool = False,
) -> FileVersion:
    """Without `version`, the latest that passes the filters, or the one before it if that deleted the file.

    A negative version counts from the end. It is `complete` only if `content` has the file's own bytes.
    """
    file, version, notes, later_doubt = _choose(db, path, scope, version)
    change = file.changes[version - 1]
    rebuilder = Rebuilder(db, home, file.changes)
    stored = rebuilder.text_after(change)
    exact = rebuilder.exactly().text_after(change) if with_secrets or stored.text is not None else stored
    if with_secrets and exact.text is not None:
        text, doubt = exact
    else:
        parts = (part for edit in read_call(db, change)[1] for part in new_parts(edit))
        known = _GAP.join(parts) if stored.text is None else stored.text
        text, doubt = _without_secrets(rebuilder, change.path, Known(known, stored.doubt), exact)
    doubt = doubt or later_doubt
    notes[len(scope.notes) : len(scope.notes)] = [doubt] if doubt else []
    described = describe_change(db, rebuilder, file, version, whole_diff=True)
    return FileVersion(file.path, version, text or "", doubt is None, len(file.changes), described, notes)


def _choose(db: sqlite3.Connection, path: str, scope: Scope, asked: int | None) -> _Chosen:
    file = find_file(db, path, scope)
    count, notes = len(file.changes), list(scope.notes)
    if asked is None:
        passing = versions_in_scope(file, scope)
        if not passing:
            raise NotFound("work.no_change_passes", filters=scope.names, versions=count)
        version = passing[-1]
    elif not 1 <= abs(asked) <= count:
        raise NotFound("work.unknown_version", path=file.path, version=asked, versions=count)
    else:
        version = asked if asked > 0 else asked + count + 1
    change = file.changes[version - 1]
    if read_call(db, change)[1][-1].kind == "delete":
        notes.append(Note("work.deleted", version=version))
        return _Chosen(file, version - 1 if asked is None and version > 1 else version, notes, None)
    later = commands_after(db, change) if version == count else []
    if later and later[0].rewrites and asked in (None, -1) and not scope.until:
        return _Chosen(file, version, notes, Note("work.changed_by_command", command=later[0].command))
    notes += [Note("work.changed_later", command=seen.command) for seen in later[:1]]
    return _Chosen(file, version, notes, None)


def _without_secrets(rebuilder: Rebuilder, path: str, stored: Known, exact: Known) -> Known:
    """The exact text if it differs from the redacted one only in control characters and line ends."""
    # An edit can put a secret next to the name that shows it to be one.
    redacted = rebuilder.redactor.text(stored.text or "", [path])
    if exact.text is None:
        return Known(redacted, stored.doubt or exact.doubt)
    if strip_controls(exact.text) == redacted and not _escapes_hide_a_secret(rebuilder, exact.text, redacted):
        return exact
    doubt = stored.doubt or exact.doubt or Note("work.redacted")
    return Known(redacted.replace("\n", "\r\n") if has_crlf(exact.text) else redacted, doubt)


def _escapes_hide_a_secret(rebuilder: Rebuilder, exact: str, redacted: str) -> bool:
    """Redaction drops an escape sequence whole, with any address or title inside it."""
    if "\x1b" not in exact:
        return False
    opened = rebuilder.redactor.text(exact.replace("\x1b", " "))
    return len(MARKER.findall(opened)) > len(MARKER.findall(redacted))
