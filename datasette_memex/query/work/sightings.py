"""What a session shows of a file besides its edits: whole reads, recorded texts, and commands."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ...archive.log import Log
from ...index.inputs import bare_parser
from ...sources.base import RECORD_ERRORS
from ...sources.details import FileTexts
from ...sources.edits import command_of
from ...sources.events import Event, Returned
from ...sources.lines import lines_by_chunk
from ...sources.reads import WholeRead, whole_read
from ...sources.shell import Step, git_action, steps_of
from ...text.paths import base_name

_MOST_READ_LINES = 2000  # Agents cut a read at this many lines, and a line at this many characters.
_NUMBERED_LINE = re.compile(r" *(\d+)(?:[→\t](.*))?")
_CUT = re.compile(r"truncated|Total output lines|lines omitted", re.IGNORECASE)
_GIVE_BARE_TEXT = ("gemini", "qwen")
_CUT_READ = ("IMPORTANT: The file content has been truncated", "\nIMPORTANT: The file", "Showing lines ")
_FIRST_LINES = re.compile(r"1,(\d+)p")
_FORMATS = re.compile(r"\b(?:format|fmt|black|isort|gofmt)\b|--fix|--write")
_SCRIPT_WRITES = re.compile(r"""write_text|writeFile|open\([^)\n]*['"][wa]b?['"]""")

_CALLS = """
SELECT id, tool, summary, input, failed FROM tool_calls
WHERE id BETWEEN :first AND :last AND (summary LIKE '$ %' OR EXISTS (
    SELECT 1 FROM touched_files WHERE tool_call_id = id AND path = :path AND NOT edited))
"""


class Sighting(NamedTuple):
    text: str | None = None  # the whole file
    command: str = ""  # or a command that may have changed it
    exact: bool = True  # False if the tool that read it dropped its line ends


def sightings(db: sqlite3.Connection, first: int, last: int, path: str, source: str) -> list[Sighting]:
    """In the calls with ids from `first` to `last`, in order."""
    found, name = [], base_name(path)
    calls = db.execute(_CALLS, {"first": first, "last": last, "path": path}).fetchall()
    for call, tool, summary, arguments, failed in calls:
        is_command = summary.startswith("$ ")
        if is_command and name not in arguments and not _FORMATS.search(arguments):
            continue
        fields = json.loads(arguments)
        command = command_of(fields) if is_command else ""
        steps = steps_of(command)
        if any(_may_change(step, name) for step in steps) or (
            name in command and _SCRIPT_WRITES.search(command)
        ):
            found.append(Sighting(command=summary))
        elif not failed:
            (output,) = db.execute("SELECT output FROM tool_calls WHERE id = ?", (call,)).fetchone()
            if not output or (is_command and source == "claude"):  # Claude Code trims what a command prints.
                continue
            seen = _printed(steps, path, output) if is_command else _read(tool, fields, output, source)
            if seen:
                found.append(Sighting(seen.text, exact=seen.exact))
    return found


def _may_change(step: Step, name: str) -> bool:
    words = step.bare
    if base_name(step.target) == name:
        return True
    if not words or step.effect != "changes":
        return False
    names = [base_name(word) for word in words[1:]]
    if words[0] == "git":
        return name in names and git_action(words) != "add"
    if words[0] in ("cp", "mv", "ln"):
        return names[-1:] == [name]
    if name in names:
        return words[0] not in ("chmod", "chown", "touch")
    names_other_files = any("." in other.strip(".") and "*" not in other for other in names)
    return bool(_FORMATS.search(" ".join(words))) and not names_other_files


def _read(tool: str, fields: dict[str, Any], output: str, source: str) -> WholeRead | None:
    """The text that a reading tool gave, if that was all of the file."""
    if fields.get("offset") not in (None, 0, 1) or not fields.keys().isdisjoint(("start_line", "view_range")):
        return None
    lines = output.rstrip("\n").split("\n")
    limit = fields.get("limit")
    if len(lines) >= (limit if isinstance(limit, int) else _MOST_READ_LINES):
        return None
    if max(map(len, lines)) >= _MOST_READ_LINES:
        return None
    if source in _GIVE_BARE_TEXT and tool == "read_file":
        return None if output.startswith(_CUT_READ) else WholeRead(output, True)
    if source != "claude":
        return whole_read(source, output)
    numbered = [_NUMBERED_LINE.fullmatch(line) for line in lines]
    texts = [line[2] or "" for number, line in enumerate(numbered, 1) if line and int(line[1]) == number]
    return WholeRead("\n".join(texts), True) if len(texts) == len(lines) else None


def _printed(steps: list[Step], path: str, output: str) -> WholeRead | None:
    """The output of `cat FILE`, or of `sed -n 1,200p FILE` for a shorter file."""
    words = steps[0].words if len(steps) == 1 and not steps[0].target else []
    if len(words) < 2 or not f"/{path}".endswith("/" + words[-1].removeprefix("./").lstrip("/")):
        return None
    first_lines = _FIRST_LINES.fullmatch(words[2]) if len(words) == 4 and words[:2] == ["sed", "-n"] else None
    is_whole = words[:-1] == ["cat"] or (first_lines and output.count("\n") + 1 < int(first_lines[1]))
    return WholeRead(output, True) if is_whole and output.endswith("\n") and not _CUT.search(output) else None


def recorded_texts(log: Log, call_ids: list[str]) -> dict[str, FileTexts]:
    """What the agent recorded of a file beside these calls. Only the archive keeps it."""
    found: dict[str, FileTexts] = {}
    # A parser may make an id unique by adding to it.
    needles = [re.split("[#/:]", name)[0].encode() for name in call_ids]
    for stream in log.streams().values():
        parser = bare_parser(stream.origin)
        events: list[Event] = []
        for line in _lines_with(log, stream.number, needles):
            with suppress(RecursionError, *RECORD_ERRORS):
                events += parser.parse(line)
        for event in (*events, *parser.finish()):
            if isinstance(event, Returned) and event.details and event.details.file_texts:
                found[event.call_id] = event.details.file_texts()
    return found


def _lines_with(log: Log, stream: int, needles: list[bytes]) -> Iterator[bytes]:
    pattern = re.compile(b"|".join(map(re.escape, needles)))
    document = log.streams()[stream].origin.document
    for lines in lines_by_chunk(log.open_stream(stream), document=document):
        if len(needles) == 1:
            yield from (line for line in lines if needles[0] in line)
        else:
            yield from filter(pattern.search, lines)
