"""What a call does to files, read from its input. Agents name tools differently but arguments alike."""

import posixpath
import re
import shlex
from typing import Any, Literal

from msgspec import Struct

_FILE_KEYS = ("file_path", "filePath", "notebook_path", "absolute_path")
_OLD_KEYS = ("old_string", "oldString", "old_str", "oldText")
_NEW_KEYS = ("new_string", "newString", "new_str", "newText")
_FRAGMENT_KEYS = (*_NEW_KEYS, "new_source", "insert_text")
_WHOLE_KEYS = ("content", "file_text")
_EVERYWHERE_KEYS = ("replace_all", "replaceAll", "allow_multiple")
# Tools whose `path` is one file. For others it is a folder to search, or no file at all.
_FILE_TOOL = re.compile(r"(.*__)?((read|write|edit|create|view)(_(text_)?file)?|str_replace\w*)", re.I)
_PATCH = re.compile(r"(?:\A\s*|\bapply_?patch\s+(?:<<\S+\s+|['\"]))(\*\*\* Begin Patch\n)")
_PATCHED_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n?(?:\*\*\* Move to: (.+)\n?)?", re.M)
_ABSOLUTE = re.compile(r"[\\/~]|[A-Za-z]:")


class Replacement(Struct, gc=False):
    old: str
    new: str
    everywhere: bool = False


class Edit(Struct, gc=False):
    """What one call does to one file.

    `unknown` is a change whose result the input does not give. `alter` is one that keeps most of the text,
    as `sed -i` does, or that may not have run. `copy` gives the file the text of `origin`.
    """

    path: str
    kind: Literal["write", "append", "replace", "patch", "copy", "delete", "alter", "unknown"]
    text: str = ""  # what is written or appended, or a patch's hunks
    replacements: list[Replacement] = []
    origin: str = ""  # the file that it was moved or copied from
    moves: bool = False  # `origin` is gone afterwards

    def says_too_little(self) -> bool:
        """A write does not say what it removed, nor "replace all" in how many places."""
        return self.kind == "write" or any(each.everywhere for each in self.replacements)


def edits_of(tool: str, arguments: Any, cwd: str = "") -> list[Edit]:
    """The edits of an editing tool or a patch. Those of other shell commands are in `shell_edits.py`."""
    fields = arguments if isinstance(arguments, dict) else {}
    if patch := patch_of(arguments):
        return _patch_edits(patch, shell_folder(fields, cwd))
    path = file_of(tool, fields, cwd)
    if not path:
        return []
    if fields.get("delete") is True:
        return [Edit(path, "delete")]
    says_where = not fields.keys().isdisjoint(_OLD_KEYS)
    if "edit_mode" in fields or not (says_where or fields.keys().isdisjoint(_FRAGMENT_KEYS)):
        return [Edit(path, "unknown", first_text(fields, _FRAGMENT_KEYS))]
    if replacements := _replacements(fields):
        if len(replacements) == 1 and not replacements[0].old:  # An edit of nothing makes a new file.
            return [Edit(path, "write", replacements[0].new)]
        return [Edit(path, "replace", replacements=replacements)]
    return [Edit(path, "write", fields[key]) for key in _WHOLE_KEYS if isinstance(fields.get(key), str)][:1]


def file_of(tool: str, fields: dict[str, Any], cwd: str = "") -> str:
    """The one file that a call reads or edits, or ''."""
    path = first_text(fields, _FILE_KEYS)
    if not path and "path" in fields and _FILE_TOOL.fullmatch(tool):
        path = first_text(fields, ("path",))
    return in_folder(path, cwd) if path else ""


def command_of(fields: dict[str, Any]) -> str:
    """The shell command that a call ran, or ''."""
    command = fields.get("command") or fields.get("cmd")
    if isinstance(command, list):
        words = [str(word) for word in command]
        return words[2] if len(words) == 3 and words[1] in ("-c", "-lc", "-Command") else shlex.join(words)
    return command if isinstance(command, str) else ""


def shell_folder(fields: dict[str, Any], cwd: str) -> str:
    """Where a call's command starts."""
    folder = first_text(fields, ("workdir", "dir_path", "directory", "cwd"))
    return in_folder(folder, cwd) if folder else cwd


def patch_of(arguments: Any) -> str:
    """The `*** Begin Patch` text that a call applied, or ''. A command that only mentions one has none."""
    if isinstance(arguments, dict):
        get = arguments.get
        arguments = get("patch") or get("patchText") or get("input") or get("command") or get("cmd")
    if isinstance(arguments, list) and arguments:
        arguments = arguments[-1]
    if not isinstance(arguments, str) or "*** Begin Patch" not in arguments[:400]:
        return ""
    start = _PATCH.search(arguments, 0, 500)
    if not start:
        return ""
    patch, end, _ = arguments[start.start(1) :].partition("\n*** End Patch")
    return patch + end


def replacements_of(fields: dict[str, Any]) -> list[tuple[str, str]]:
    """The (old, new) texts of an edit. A written file has no old text."""
    pairs = [(replacement.old, replacement.new) for replacement in _replacements(fields)]
    written = (fields.get(key) for key in (*_WHOLE_KEYS, "new_source"))
    return pairs or [("", text) for text in written if isinstance(text, str)][:1]


def apply_replacements(text: str, replacements: list[Replacement], source: str = "") -> str | None:
    """As that agent's tool does. None if one does not fit."""
    for replacement in replacements:
        replaced = _replaced(text, replacement, source)
        if replaced is None:
            return None
        text = replaced
    return text


def _replaced(text: str, replacement: Replacement, source: str) -> str | None:
    old, new = replacement.old, replacement.new
    if not old:
        return None if text else new
    # The agent would have refused to choose between two places, so this is not the text that it had.
    if old not in text or (text.count(old) > 1 and not replacement.everywhere):
        return None
    if source == "claude" and not new and not old.endswith("\n") and f"{old}\n" in text:
        old += "\n"  # Claude Code removes the line break after deleted text.
    return text.replace(old, new)


def in_folder(path: str, folder: str) -> str:
    """Some agents name files from the working directory. One file must have one path, whoever touched it."""
    if not folder or _ABSOLUTE.match(path) or path.startswith(f"{folder}/"):
        return path
    return posixpath.normpath(folder.rstrip("\\/") + "/" + path)


def first_text(fields: dict[str, Any], keys: tuple[str, ...]) -> str:
    for key in keys:
        value = fields.get(key)
        if value and isinstance(value, str):
            return value
    return ""


def _replacements(fields: dict[str, Any]) -> list[Replacement]:
    listed = fields.get("edits")
    replacements = []
    for edit in listed if isinstance(listed, list) else [fields]:
        if isinstance(edit, dict) and any(isinstance(edit.get(key), str) for key in _NEW_KEYS):
            several = edit.get("expected_replacements") not in (None, 1)
            everywhere = several or any(edit.get(key) in (True, "true") for key in _EVERYWHERE_KEYS)
            replacements.append(
                Replacement(first_text(edit, _OLD_KEYS), first_text(edit, _NEW_KEYS), everywhere)
            )
    return replacements


def _patch_edits(patch: str, folder: str) -> list[Edit]:
    parts = _PATCHED_FILE.split(patch.removesuffix("*** End Patch"))[1:]
    edits = []
    for action, name, new_name, body in zip(*(parts[place::4] for place in range(4)), strict=True):
        path = in_folder(name.strip(), folder)
        if action == "Add":
            text = "".join(f"{line[1:]}\n" for line in body.split("\n") if line.startswith("+"))
            edits.append(Edit(path, "write", text))
        elif action == "Delete":
            edits.append(Edit(path, "delete"))
        elif new_name:
            edits.append(Edit(path, "delete"))
            edits.append(Edit(in_folder(new_name.strip(), folder), "patch", body, origin=path, moves=True))
        else:
            edits.append(Edit(path, "patch", body))
    return edits
