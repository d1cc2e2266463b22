"""The files that a shell command names and changes: with a redirection, `tee`, `sed -i`, `cp` or `mv`."""

import re
from collections.abc import Iterator
from typing import Literal

from ..text.paths import base_name
from .control_flow import sure_steps
from .edits import Edit, in_folder
from .programs import edits_in_place
from .rewrites import may_change
from .shell import Step, steps_of

_HINTS = ("<<", "sed -", "perl -", "mv ", "cp ", "tee ")
_REDIRECTION = re.compile(r">(?<!2>)(?!&| ?/dev/)")
_UNKNOWN_PATH = re.compile(r"[$`*?{]|^/dev/|^-$")
# A word that holds a space or a quote was quoted, so its wildcards are plain text.
_EXPANDS = re.compile(r"[$`\\]|^-[neE]+$|^(?=[^\s\"']*+$).*[*?[{~]")
_PLAIN_FORMAT = re.compile(r"(?:[^$`%\\]|\\[nt])*")
_SCRIPT_OPTION = re.compile(r"-\w*[ef]|--expression|--file")
_FILE_NAME = re.compile(r".+\.[A-Za-z]\w*|[A-Z]\w*file")
_UNCLEAR_COPY_OPTIONS = frozenset(("-t", "-n", "-i", "-u", "--no-clobber", "--update"))
_PREPARING = ("mkdir", "chmod", "touch")


def shell_edits(command: str, folder: str, *, failed: bool = False, watched: str = "") -> list[Edit]:
    """The edits of a command begun in `folder`. If it failed, only those that came before its other work.

    Any other step that may have changed the file at the path `watched` counts as altering it.
    """
    if not _may_edit(command):
        return []
    edits: list[Edit] = []
    steps = steps_of(command)
    folders = {0: folder}  # by subshell
    may_have_stopped = False
    for step, is_sure in zip(steps, sure_steps(steps, failed=failed), strict=True):
        words, folder = step.bare, folders.get(step.subshell, folders[0])
        if words[:1] in (["cd"], ["pushd"], ["popd"]):
            is_plain = len(words) == 2 and words[1] != "-"
            folders[step.subshell] = in_folder(words[1], folder) if is_plain else "$PWD"
            continue
        own = _edits_of(step) if words and not may_have_stopped else []
        if failed and not own and step.does_work() and words[0] not in _PREPARING:
            may_have_stopped = True
        own = list(_placed(own, folder, is_sure=is_sure))
        is_watched = any(base_name(edit.path) == base_name(watched) for edit in own)
        # A file that was written, run and removed again still had that text.
        is_removal = words[:1] in (["rm"], ["mv"]) and bool(edits)
        if watched and not (is_watched or is_removal) and may_change(step, watched):
            own.append(Edit(watched, "alter"))
        edits += own
    return edits if may_have_stopped or not failed else []


def _placed(edits: list[Edit], folder: str, *, is_sure: bool) -> Iterator[Edit]:
    """With whole paths, and without those that the shell would have filled in."""
    for edit in edits:
        path = in_folder(edit.path, folder)
        if _UNKNOWN_PATH.search(edit.path) or "$" in path:
            continue
        origin = edit.origin and in_folder(edit.origin, folder)
        kind = edit.kind if is_sure else "alter"
        yield Edit(path, kind, edit.text, origin=origin, moves=edit.moves)


def _may_edit(command: str) -> bool:
    """Spares reading the steps of most commands."""
    for hint in _HINTS:
        if hint in command:
            return True
    return ">" in command and _REDIRECTION.search(command) is not None


def _edits_of(step: Step) -> list[Edit]:
    program, *arguments = step.bare
    if program == "git" and arguments[:1] == ["mv"]:
        program, *arguments = arguments
    if edits_in_place(step.bare):
        return [Edit(path, "alter") for path in _edited_in_place(arguments)]
    if program in ("cp", "mv"):
        return _copies(arguments, moves=program == "mv")
    if program == "tee" and step.document is not None:
        return [_sent(step, path, appends="-a" in arguments) for path in _operands(arguments)]
    # What other programs print is mostly a log, which nobody thinks of as a file that was edited.
    if program in ("cat", "echo", "printf") and step.target:
        return [_sent(step, step.target, appends=step.appends)]
    return []


def _sent(step: Step, path: str, *, appends: bool) -> Edit:
    text = _printed(step)
    if text is None:
        return Edit(path, "alter" if appends else "unknown", step.document or "")
    kind: Literal["append", "write"] = "append" if appends else "write"
    return Edit(path, kind, text)


def _printed(step: Step) -> str | None:
    program, *arguments = step.bare
    if program == "echo":
        return None if any(map(_EXPANDS.search, arguments)) else " ".join(arguments) + "\n"
    if program == "printf":
        is_plain = len(arguments) == 1 and _PLAIN_FORMAT.fullmatch(arguments[0])
        return arguments[0].replace("\\n", "\n").replace("\\t", "\t") if is_plain else None
    return None if step.expands or (program == "cat" and arguments) else step.document


def _edited_in_place(arguments: list[str]) -> list[str]:
    """The script is the first operand, unless an option brings it."""
    scripts = [place + 1 for place, word in enumerate(arguments) if _SCRIPT_OPTION.fullmatch(word)]
    operands = _operands([word for place, word in enumerate(arguments) if place not in scripts])
    return operands if scripts else operands[1:]


def _copies(arguments: list[str], *, moves: bool) -> list[Edit]:
    """Only names show what is a file and what a folder, so a doubtful target gives nothing."""
    operands = _operands(arguments)
    if len(operands) < 2 or not _UNCLEAR_COPY_OPTIONS.isdisjoint(arguments):
        return []
    *origins, target = operands
    if target.endswith(("/", ".")):
        files = [origin for origin in origins if _FILE_NAME.fullmatch(base_name(origin))]
        return [
            Edit(f"{target.rstrip('/')}/{base_name(file)}", "copy", origin=file, moves=moves)
            for file in files
        ]
    name = base_name(target)
    is_file = _FILE_NAME.fullmatch(name) or (name[0] == "." and name in base_name(origins[0]))
    is_recursive = any(word[:2] in ("-r", "-R", "-a") for word in arguments)
    if len(origins) > 1 or is_recursive or not is_file:
        return []
    return [Edit(target, "copy", origin=origins[0], moves=moves)]


def _operands(arguments: list[str]) -> list[str]:
    return [word for word in arguments if word and not word.startswith("-")]
