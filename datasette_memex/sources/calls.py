"""What a tool call did, read from its input. Agents name tools differently but arguments alike."""

import re
import shlex
from typing import Any

from msgspec import Struct

from ..text.paths import relative_to

_SUMMARY_LENGTH = 160
_FILE_KEYS = ("file_path", "notebook_path", "absolute_path")
_SUBJECT_KEYS = ("pattern", "query", "url", "description", "skill", "subject", "path", "dir_path", "plan")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_MEMEX_TOOL = re.compile(
    r"memex.*(get_session|list_projects)$|(search_history|ask_history|get_recent_sessions|annotate_session)$",
    re.IGNORECASE,
)
_MEMEX_COMMAND = re.compile(
    r"(^|[;&|(]|\brun|\s-m)[ \t]*(\w+=\S* )*(\S*[/\\])?(datasette_)?memex(\.exe)? "
    r"(search|show|recent|ask|export|brief)\b",
    re.MULTILINE,
)
_HERE_DOCUMENT = re.compile(
    r"""(?<!sh )(?<!<)<<-? ?['"]?([A-Za-z_]\w*)['"]?(.*)\n(?s:.*?)(^[ \t]*\1$|\Z)""", re.M
)
_QUOTED = re.compile(r"""(\s-l?c )?('[^']*'|"(?:[^"\\]|\\.)*+"?)""", re.DOTALL)
# Codex can call tools from a script, which it passes as the whole input.
_MEMEX_IN_SCRIPT = re.compile(r"\btools\.mcp_+memex_+\w+\(")
_ABSOLUTE = re.compile(r"[\\/~]|[A-Za-z]:")


class CallFacts(Struct, frozen=True):
    summary: str  # one line: `$ npm test`, `Edit src/app.ts +4 −3`
    files: tuple[str, ...] = ()
    edits: bool = False
    recalls: bool = False  # a call to Memex itself


def describe_call(tool: str, arguments: Any, cwd: str = "") -> CallFacts:
    if patch := patch_of(arguments):
        files = tuple(dict.fromkeys(path.strip() for path in _PATCHED_FILE.findall(patch)))
        marks = [line[:1] for line in patch.split("\n")]
        paths = tuple(dict.fromkeys(_in_folder(path, cwd) for path in files))
        names = ", ".join(relative_to(path, cwd) for path in files)
        return CallFacts(_edit_summary(tool, names, marks.count("+"), marks.count("-")), paths, edits=True)
    fields = arguments if isinstance(arguments, dict) else {"query": arguments}
    if command := command_of(fields):
        return CallFacts(_one_line(f"$ {command}"), recalls="memex" in command and _runs_memex(command))
    if path := _first_text(fields, _FILE_KEYS):
        name, path = relative_to(path, cwd), _in_folder(path, cwd)
        if changes := replacements_of(fields):
            added, removed = map(sum, zip(*(_changed_lines(old, new) for old, new in changes), strict=True))
            return CallFacts(_edit_summary(tool, name, added, removed), (path,), edits=True)
        return CallFacts(_one_line(f"{tool} {name}"), (path,))
    subject = _progress(fields) or _first_text(fields, _SUBJECT_KEYS) or _first_text(fields, tuple(fields))
    named = ("_" in tool and _MEMEX_TOOL.search(tool)) or (
        isinstance(arguments, str) and _MEMEX_IN_SCRIPT.search(arguments)
    )
    return CallFacts(_one_line(f"{tool} {relative_to(subject, cwd)}"), recalls=bool(named))


def _runs_memex(command: str) -> bool:
    """Not if its name is only in text that the command writes, such as a file or a commit message."""

    def if_code(quoted: re.Match[str]) -> str:
        return quoted[0] if quoted[1] or (quoted[2][0] == '"' and "$(" in quoted[2]) else "''"

    return _MEMEX_COMMAND.search(_QUOTED.sub(if_code, _HERE_DOCUMENT.sub(r"\2", command))) is not None


def command_of(fields: dict[str, Any]) -> str:
    """The shell command that a call ran, or ''."""
    command = fields.get("command") or fields.get("cmd")
    if isinstance(command, list):
        words = [str(word) for word in command]
        return words[2] if len(words) == 3 and words[1] in ("-c", "-lc", "-Command") else shlex.join(words)
    return command if isinstance(command, str) else ""


def patch_of(arguments: Any) -> str:
    """The `*** Begin Patch` text that a call applied, or ''."""
    if isinstance(arguments, dict):
        arguments = arguments.get("patch") or arguments.get("input") or arguments.get("command")
    if isinstance(arguments, list) and arguments:
        arguments = arguments[-1]
    return arguments if isinstance(arguments, str) and "*** Begin Patch" in arguments[:200] else ""


def replacements_of(fields: dict[str, Any]) -> list[tuple[str, str]]:
    """The (old, new) texts of an edit. A written file has no old text."""
    edits = fields.get("edits")
    pairs = []
    for edit in edits if isinstance(edits, list) else [fields]:
        if isinstance(edit, dict):
            new = next((edit[key] for key in ("new_string", "content", "new_source") if key in edit), None)
            if isinstance(new, str):
                pairs.append((_first_text(edit, ("old_string",)), new))
    return pairs


def _progress(fields: dict[str, Any]) -> str:
    """For a list of steps: how many are done, and the one at hand."""
    listed = fields.get("todos") or fields.get("plan")
    steps = [step for step in listed if isinstance(step, dict)] if isinstance(listed, list) else []
    if not steps:
        return ""
    left = [step for step in steps if step.get("status") != "completed"]
    current = next((step for step in left if step.get("status") == "in_progress"), left[0] if left else {})
    return f"{len(steps) - len(left)}/{len(steps)} {_first_text(current, ('content', 'step', 'description'))}"


def _in_folder(path: str, cwd: str) -> str:
    """Some agents name files from the working directory. One file must have one path, whoever touched it."""
    if not cwd or _ABSOLUTE.match(path):
        return path
    return cwd.rstrip("\\/") + "/" + path.removeprefix("./")


def _changed_lines(old: str, new: str) -> tuple[int, int]:
    """Lines added and removed, leaving out the context that both texts share."""
    before, after = old.splitlines(), new.splitlines()
    unmatched: dict[str, int] = {}
    for line in before:
        unmatched[line] = unmatched.get(line, 0) + 1
    shared = 0
    for line in after if before else ():
        if unmatched.get(line):
            unmatched[line] -= 1
            shared += 1
    return len(after) - shared, len(before) - shared


def _edit_summary(tool: str, names: str, added: int, removed: int) -> str:
    return _one_line(f"{tool} {names}") + f" +{added}" + (f" −{removed}" if removed else "")


def _first_text(fields: dict[str, Any], keys: tuple[str, ...]) -> str:
    for key in keys:
        if (value := fields.get(key)) and isinstance(value, str):
            return value
    return ""


def _one_line(text: str) -> str:
    line = " ".join(text[: _SUMMARY_LENGTH * 3].split())
    return line if len(line) <= _SUMMARY_LENGTH else line[: _SUMMARY_LENGTH - 1] + "…"
