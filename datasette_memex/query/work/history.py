"""The list of a file's changes, each with its request and its diff."""

import sqlite3

import msgspec

from ...calls.describe import edit_summary
from ...calls.edits import Edit, Replacement
from ...config import Home
from ...db.ids import RowId
from ...models.work import FileChange, FileHistory
from ...text.line_diff import diff_of
from ...text.paths import base_name
from ...text.shorten import shorten
from ...wording import Note
from ..filters import Scope
from .files import Change, File, find_file, is_same_path, read_call, versions_in_scope
from .rebuild import Rebuilder
from .replay import apply_edit
from .sightings import Sighting, changing_commands
from .turns import request_behind
from .written import puts_in, squeezed, squeezed_lines

_SHORT_DIFF_LINES = 3  # of each sign
_SHORT_DIFF_WIDTH = 100


def file_history(
    db: sqlite3.Connection,
    home: Home,
    path: str,
    scope: Scope,
    *,
    limit: int = 20,
    offset: int = 0,
    diffs: bool = False,
    text: str | None = None,
) -> FileHistory:
    """With `text`, only the changes that put it in. Diffs are short unless `diffs` is set."""
    file = find_file(db, path, scope)
    rebuilder = Rebuilder(db, home, file.changes)
    versions = versions_in_scope(file, scope)[::-1]
    notes = list(scope.notes)
    if not versions:
        notes.append(Note("work.no_change_passes", filters=scope.names, versions=len(file.changes)))
    elif text:
        # Redacted like the edits, which also keeps a guess at a secret from being confirmed.
        text = rebuilder.redactor.text(text, [file.path])
        versions = [version for version in versions if puts_in(rebuilder, file.changes[version - 1], text)]
        if not versions:
            notes.append(Note("work.text_not_written"))
        elif len(versions) > 1:
            notes.append(Note("work.text_written_often", count=len(versions)))
    elif offset == 0 and versions[0] == len(file.changes):
        later = commands_after(db, file.changes[-1])
        notes += [Note("work.changed_later", command=seen.command) for seen in later[:1]]
    changes = [
        describe_change(db, rebuilder, file, version, whole_diff=diffs, around=text or "")
        for version in versions[offset : offset + limit]
    ]
    next_offset = offset + limit if offset + limit < len(versions) else None
    return FileHistory(file.path, changes, len(file.changes), next_offset, notes)


def commands_after(db: sqlite3.Connection, change: Change) -> list[Sighting]:
    """The session's later commands that may have removed or changed the file, the likeliest first."""
    _, last = RowId.range(RowId.session(change.call))
    commands = changing_commands(db, change.call + 1, last, change.path)
    return sorted(commands, key=lambda seen: (not seen.rewrites, base_name(change.path) not in seen.command))


def describe_change(
    db: sqlite3.Connection,
    rebuilder: Rebuilder,
    file: File,
    version: int,
    *,
    whole_diff: bool,
    around: str = "",
) -> FileChange:
    change = file.changes[version - 1]
    call, edits = read_call(db, change)
    compared = _against_text_before(rebuilder, change, edits)
    summary = call["summary"]
    if call["kind"] != "shell":
        summary = edit_summary(call["tool"], compared, call["cwd"])
    elif "<<" in call["input"] and edits[0].text:
        summary = edit_summary("$ cat >", compared, call["cwd"])
    diff = "\n".join(filter(None, map(_diff, compared)))
    request, status = request_behind(db, call["message_id"])
    return FileChange(
        version=version,
        session_id=call["session_id"],
        message_index=RowId.place(call["message_id"]),
        tool_index=call["tool_index"],
        timestamp=change.timestamp,
        request=request,
        summary=f"{summary} (deleted)" if edits[-1].kind == "delete" else summary,
        source=call["source"],
        parent_session_id=call["parent_id"],
        worktree_path=None if change.is_former or is_same_path(change.path, file.path) else change.path,
        former_path=change.path if change.is_former else None,
        diff=(diff if whole_diff else _short(diff, around)) or None,
        status=status,
    )


def _against_text_before(rebuilder: Rebuilder, change: Change, edits: list[Edit]) -> list[Edit]:
    """Where the text before is known, the first edit that does not say all that it changed replaces that."""
    first = next((index for index, edit in enumerate(edits) if edit.says_too_little()), None)
    before = None if first is None else rebuilder.text_before(change).text
    if first is None or not before:
        return edits
    edit = edits[first]
    after = edit.text if edit.kind == "write" else apply_edit(before, edit, change.source)
    if after is None:
        return edits
    whole = msgspec.structs.replace(edit, kind="replace", text="", replacements=[Replacement(before, after)])
    return [*edits[:first], whole, *edits[first + 1 :]]


def _diff(edit: Edit) -> str:
    if edit.kind == "patch":
        return edit.text.removesuffix("\n")
    if edit.kind == "replace":
        return "\n@@\n".join(filter(None, (diff_of(each.old, each.new) for each in edit.replacements)))
    return diff_of("", edit.text)


def _short(diff: str, around: str) -> str:
    """A few removed and added lines: the first, or those from where `around` was put in."""
    lines = [line for line in diff.split("\n") if line.startswith(("+", "-")) and line[1:].strip()]
    wanted = max(squeezed_lines(around), key=len, default="")
    found = (index for index, line in enumerate(lines) if line[0] == "+" and wanted in squeezed(line))
    start = next(found, 0) if wanted else 0
    removed = [line for line in lines[max(start - _SHORT_DIFF_LINES, 0) :] if line[0] == "-"]
    added = [line for line in lines[start:] if line[0] == "+"]
    kept = [*removed[:_SHORT_DIFF_LINES], *added[:_SHORT_DIFF_LINES]]
    shown = [line[0] + shorten(line[1:], _SHORT_DIFF_WIDTH) for line in kept]
    return "\n".join([*shown, "@@ …"] if len(kept) < len(lines) else shown)
