"""From a line of a file to the edit that wrote it, the request, and the words just before the edit."""

import os
import sqlite3
from pathlib import Path

from msgspec.structs import replace

from ...config import Home
from ...db.ids import RowId
from ...errors import BadRequest, NotFound
from ...models.work import Blame, BlamedLine
from ...text.controls import strip_controls, strip_controls_in_lines
from ...text.encoding import decode
from ...text.line_diff import matching_lines, split_lines
from ...text.markers import marker
from ...text.shorten import last_words
from ...text.tokens import phrase, words
from ...wording import Note
from ..filters import Scope
from .authors import Authors, is_telling
from .file_keys import key_on_this_machine
from .files import Change, File, file_at, files_changed_by, find_file, read_call
from .rebuild import Rebuilder
from .turns import request_behind
from .versions import file_version
from .written import quoted_hunks

_LARGEST_FILE = 5_000_000
_REASON_LENGTH = 300
_LINES_TO_SEARCH = 3
_WORDS_TO_SEARCH = 8

_EDITS_WITH_WORDS = """
SELECT tool_call_id FROM tool_calls_fts CROSS JOIN touched_files ON tool_call_id = tool_calls_fts.rowid
WHERE tool_calls_fts MATCH ? AND edited LIMIT 20
"""
# Text that follows a call begins a new message, so a message's text comes before all of its calls.
_LAST_SAID = """
SELECT type, content FROM messages WHERE id BETWEEN ? AND ? AND content != '' ORDER BY id DESC LIMIT 1
"""


def blame_working_file(
    db: sqlite3.Connection, home: Home, path: str, first: int | None, last: int | None, contents: str | None
) -> Blame:
    """Of the file as it is on this machine now, unless `contents` are given for it."""
    given, path = path, os.path.abspath(os.path.expanduser(path))
    original = _read(path) if contents is None else contents
    file = file_at(db, path)
    if not file and given != path and (contents is not None or given.startswith("~")):
        file = file_at(db, given)  # An agent may have recorded it so.
    rebuilder = Rebuilder(db, home, file.changes if file else [])
    plain = strip_controls_in_lines(original)
    lines = split_lines(plain)
    redacted = rebuilder.redactor.text(plain, [path])
    wanted = _wanted(path, len(lines), first, last)
    # Redacted, a secret that was changed by hand would look like the one that an agent wrote.
    is_exact = redacted != plain or _index_breaks_lines(original)
    authors = Authors(original if is_exact else plain, wanted)
    if file:
        authors.look_through(rebuilder.exactly() if is_exact else rebuilder, file.changes)
    for former in _former_files(db, path, authors, file):
        authors.look_through(Rebuilder(db, home, former.changes), former.changes)
    return _described(db, path, _redacted_lines(lines, split_lines(redacted)), authors)


def blame_version(
    db: sqlite3.Connection,
    home: Home,
    path: str,
    scope: Scope,
    version: int,
    first: int | None,
    last: int | None,
) -> Blame:
    """Of the text that a change left."""
    found = file_version(db, home, path, scope, version=version)
    changes = find_file(db, path, scope).changes[: found.version]
    plain = strip_controls_in_lines(found.content)
    lines = split_lines(plain)
    wanted = _wanted(found.path, len(lines), first, last)
    rebuilder, is_exact = Rebuilder(db, home, changes), _index_breaks_lines(found.content)
    authors = Authors(found.content if is_exact else plain, wanted)
    authors.look_through(rebuilder.exactly() if is_exact else rebuilder, changes)
    blame = _described(db, found.path, lines, authors)
    blame.notes[:0] = found.notes
    return blame


def _index_breaks_lines(text: str) -> bool:
    """The index ends a line at a form feed or a lone carriage return."""
    return strip_controls(text).count("\n") != text.count("\n")


def _read(path: str) -> str:
    if not os.path.isfile(path):
        raise NotFound("work.no_working_file", path=path[:200])
    try:
        if os.path.getsize(path) > _LARGEST_FILE:
            raise BadRequest("work.file_too_large", path=path, megabytes=_LARGEST_FILE // 1_000_000)
        text = decode(Path(path).read_bytes())
    except OSError as error:
        raise BadRequest("work.file_unreadable", path=path, reason=error.strerror) from error
    if "\0" in text:
        raise BadRequest("work.file_not_text", path=path)
    return text


def _wanted(path: str, count: int, first: int | None, last: int | None) -> range:
    """`first` alone is that one line. A range may go past the end."""
    if first is None:
        return range(min(last or count, count))
    if last is not None and last < first:
        raise BadRequest("work.lines_reversed", first=first, last=last)
    if first > count:
        raise BadRequest("work.no_such_line", path=path, line=first, lines=count)
    return range(first - 1, min(last or first, count))


def _redacted_lines(lines: list[str], redacted: list[str]) -> list[str]:
    """One for each of `lines`, though redaction makes one line of a key that has several."""
    if len(lines) == len(redacted):
        return redacted
    shown = [marker()] * len(lines)
    for index, _ in matching_lines(lines, redacted):
        shown[index] = lines[index]
    return shown


def _former_files(db: sqlite3.Connection, path: str, authors: Authors, file: File | None) -> list[File]:
    """The files that this one was before a person, or a folder's move, renamed it.

    As for git, they are gone from the working tree, and most of what was written to them is in this file.
    """
    orphans = {authors.lines[index] for index, changes in authors.found.items() if not changes}
    longest = sorted(filter(is_telling, orphans), key=lambda line: (-len(line), line))[:_LINES_TO_SEARCH]
    searches = filter(None, (words(line)[:_WORDS_TO_SEARCH] for line in longest))
    calls = {call for search in searches for (call,) in db.execute(_EDITS_WITH_WORDS, (phrase(search),))}
    calls -= {change.call for change in file.changes} if file else set()
    if not calls:
        return []
    key, present = key_on_this_machine(db, path), set(authors.lines)
    former = []
    for other in files_changed_by(db, calls):
        if (file and other.key == file.key) or not key.startswith(f"{other.top}/"):
            continue
        top_here = Path(path).parents[key.removeprefix(f"{other.top}/").count("/")]
        is_gone = other.key.startswith(f"{other.top}/") and not os.path.exists(
            top_here / other.key.removeprefix(f"{other.top}/")
        )
        if is_gone and _share_kept(db, other, present) >= 0.5:
            former.append(other)
    return former


def _share_kept(db: sqlite3.Connection, file: File, present: set[str]) -> float:
    """Of the lines that the file's edits left in it."""
    written: set[str] = set()
    for change in file.changes:
        for edit in read_call(db, change)[1]:
            if edit.kind == "write":
                written.clear()
            for hunk in quoted_hunks(edit):
                written.difference_update(hunk.old)
                written.update(filter(is_telling, hunk.new))
    return len(written & present) / max(len(written), 1)


def _described(db: sqlite3.Connection, path: str, texts: list[str], authors: Authors) -> Blame:
    edits: dict[int, BlamedLine] = {}
    lines = []
    for index, changes in authors.found.items():
        if not changes:
            lines.append(BlamedLine(index + 1, texts[index]))
            continue
        latest = changes[0]
        if latest.call not in edits:
            edits[latest.call] = _edit_behind(db, latest)
        line = replace(edits[latest.call], line=index + 1, text=texts[index], written_before=len(changes) > 1)
        lines.append(line)
    notes = []
    if unwritten := sum(line.session_id is None and bool(line.text) for line in lines):
        notes.append(Note("work.lines_not_written", count=unwritten))
    if repeated := sum(line.written_before and bool(line.text) for line in lines):
        notes.append(Note("work.lines_written_often", count=repeated))
    return Blame(path, lines, notes)


def _edit_behind(db: sqlite3.Connection, change: Change) -> BlamedLine:
    call, _ = read_call(db, change)
    message = call["message_id"]
    request, status = request_behind(db, message)
    said = db.execute(_LAST_SAID, (RowId.range(RowId.session(message))[0], message)).fetchone()
    has_reason = said is not None and said["type"] == "assistant"
    return BlamedLine(
        line=0,
        text="",
        session_id=call["session_id"],
        message_index=RowId.place(message),
        tool_index=call["tool_index"],
        timestamp=change.timestamp,
        source=change.source,
        request=request or None,
        reason=last_words(said["content"], _REASON_LENGTH) if has_reason else None,
        status=status,
    )
