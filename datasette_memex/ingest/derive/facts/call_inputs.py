"""The parts of a call's input by which a failed call and a later one are compared."""

import msgspec

from ....calls.edits import edits_of
from ....calls.forms import is_absolute
from .base import Call

_MOST_OLD_LINES = 6


def path_of(call: Call) -> str:
    """The file or folder that a call reads or searches."""
    if call.facts.kind == "read" and call.facts.files:
        return call.facts.files[0]
    path = _input_of(call).get("path") if call.facts.kind == "search" else ""
    return path.rstrip("/") if isinstance(path, str) and is_absolute(path) else ""


def _input_of(call: Call) -> dict[str, object]:
    given = msgspec.json.decode(call.row.input)
    return given if isinstance(given, dict) else {}


def arguments_of(call: Call) -> dict[str, str]:
    return {
        name: msgspec.json.encode(value)[:60].decode(errors="ignore")
        for name, value in _input_of(call).items()
    }


def indented_old_lines(call: Call) -> list[str]:
    edits = edits_of(call.row.tool, msgspec.json.decode(call.row.input))
    olds = [replacement.old for edit in edits for replacement in edit.replacements]
    lines = olds[0].split("\n")[:_MOST_OLD_LINES] if olds else []
    return [line[:120] for line in lines if line[:1].isspace() and len(line.strip()) > 8]
