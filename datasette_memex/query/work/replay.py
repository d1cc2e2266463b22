"""Applies a recorded edit to a file's text, as the agent did. An edit that does not fit gives None."""

import re

from ...calls.edits import Edit, apply_replacements

_LINE_NUMBERS = re.compile(r"@@ -(\d+)(?:,(\d+))? \+\d")
_ENDS_WITHOUT_NEWLINE = re.compile(r"^[+ ].*\n\\ No newline", re.MULTILINE)


def apply_edit(text: str, edit: Edit, source: str) -> str | None:
    if edit.kind == "append":
        return text + edit.text
    if edit.kind == "patch" and edit.text:
        return _patched(text, edit.text)
    return apply_replacements(text, edit.replacements, source)


def new_parts(edit: Edit) -> list[str]:
    """The runs of text that the edit is known to have left in the file."""
    if edit.kind == "patch":
        return ["\n".join(new) for _, _, new in hunks_of(edit.text) if new]
    return [replacement.new for replacement in edit.replacements] or [edit.text]


def hunks_of(patch: str) -> list[tuple[str, list[str], list[str]]]:
    """Each hunk's heading, old lines and new lines."""
    hunks: list[tuple[str, list[str], list[str]]] = []
    for line in patch.removesuffix("\n").split("\n") if patch else ():
        if line.startswith("@@") or not hunks:
            hunks.append((line if line.startswith("@@") else "@@", [], []))
        _, old, new = hunks[-1]
        if line[:1] in ("-", " ", ""):
            old.append(line[1:])
        if line[:1] in ("+", " ", ""):
            new.append(line[1:])
        if line == "*** End of File":
            hunks[-1] = (line, old, new)
    return hunks


def _patched(text: str, patch: str) -> str | None:
    lines = text.removesuffix("\n").split("\n") if text else []
    result: list[str] = []
    copied = start = 0
    for heading, old, new in hunks_of(patch):
        if numbers := _LINE_NUMBERS.match(heading):
            start = max(start, int(numbers[1]) - bool(old))
        elif heading == "*** End of File":
            start = max(start, len(lines) - len(old))
        elif anchor := heading[2:].strip():
            found = _find(lines, [anchor], start)
            if found is None:
                return None
            start = found + 1
        if not (old or new):
            continue
        place = _find(lines, old, start) if old else start if numbers else len(lines)
        if place is None:
            return None
        result += [*lines[copied:place], *new]
        copied = start = place + len(old)
    patched = "".join(f"{line}\n" for line in (*result, *lines[copied:]))
    return patched.removesuffix("\n") if _ENDS_WITHOUT_NEWLINE.search(patch) else patched


def _find(lines: list[str], wanted: list[str], start: int) -> int | None:
    """A patch's lines may differ from the file's in the space around them."""
    for trim in (str, str.rstrip, str.strip):
        trimmed = [trim(line) for line in wanted]
        for place in range(start, len(lines) - len(wanted) + 1):
            if (
                trim(lines[place]) == trimmed[0]
                and list(map(trim, lines[place : place + len(wanted)])) == trimmed
            ):
                return place
    return None
