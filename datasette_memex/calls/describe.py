"""What a tool call did, read from its input. Agents name tools differently but arguments alike."""

from typing import Any, Literal

from msgspec import Struct

from ..models.outcomes import CallKind, Effect
from ..text.line_diff import matching_lines, split_lines
from ..text.markers import MARKER_START
from ..text.paths import relative_to
from ..text.shorten import shorten
from .edits import (
    Edit,
    Replacement,
    apply_replacements,
    command_of,
    edits_of,
    file_of,
    first_text,
    patch_of,
    replacements_of,
    shell_folder,
)
from .kinds import effect_of_kind, kind_of_tool
from .shell import effect_of_command
from .tasks import Task, tasks_of

__all__ = ["CallFacts", "command_of", "describe_call", "patch_of", "replacements_of"]

_SUMMARY_LENGTH = 160
_MOST_HIDDEN_LINES = 50
_SUBJECT_KEYS = ("pattern", "query", "url", "description", "skill", "subject", "path", "dir_path", "plan")

# A call sets the whole task list, makes or changes one task, or gives a plan in prose.
PlanKind = Literal["tasks", "task", "plan"]


class CallFacts(Struct, frozen=True, omit_defaults=True):
    summary: str  # one line: `$ npm test`, `Edit src/app.ts +4 −3`
    files: tuple[str, ...] = ()
    edits: bool = False
    command: str = ""  # for a shell command
    folder: str = ""  # where that command starts, unless an earlier `cd` still holds
    plans: PlanKind | None = None
    kind: CallKind = "other"
    effect: Effect | None = None  # None if it may do either, as running a script may
    writes_whole: bool = False  # it gives one file all of its text
    size_is_open: bool = False  # how many lines it changes depends on the text before
    moved_from: dict[str, str] = {}  # by new path


def describe_call(tool: str, arguments: Any, cwd: str = "") -> CallFacts:
    if edits := edits_of(tool, arguments, cwd):
        paths = tuple(dict.fromkeys(edit.path for edit in edits))
        return CallFacts(
            edit_summary(tool, edits, cwd),
            paths,
            edits=True,
            kind="edit",
            effect="changes",
            writes_whole=len(edits) == 1 and edits[0].kind == "write",
            size_is_open=len(edits) == 1 and edits[0].says_too_little(),
            moved_from={edit.path: edit.origin for edit in edits if edit.moves},
        )
    fields = arguments if isinstance(arguments, dict) else {"query": arguments}
    if path := file_of(tool, fields, cwd):
        return CallFacts(_one_line(f"{tool} {relative_to(path, cwd)}"), (path,), kind="read", effect="looks")
    if command := command_of(fields):
        return CallFacts(
            _one_line(f"$ {command}"),
            command=command,
            folder=shell_folder(fields, cwd),
            kind="shell",
            effect=effect_of_command(command),
        )
    if (tasks := tasks_of(fields)) is not None:
        return CallFacts(_one_line(f"{tool} {_progress(tasks)}"), plans="tasks", kind="tasks")
    subject = first_text(fields, _SUBJECT_KEYS) or first_text(fields, tuple(fields))
    summary = _one_line(f"{tool} {relative_to(subject, cwd)}")
    plans = _plan_kind(tool, fields)
    kind = "plan" if plans == "plan" else kind_of_tool(tool)
    return CallFacts(summary, plans=plans, kind=kind, effect=effect_of_kind(kind))


def edit_summary(tool: str, edits: list[Edit], cwd: str) -> str:
    names = ", ".join(dict.fromkeys(relative_to(edit.path, cwd) for edit in edits))
    return _one_line(f"{tool} {names}") + _size_of(edits)


def resized(summary: str, edit: Edit, before: str) -> str:
    """An edit's summary, with the lines counted against the text that the file had."""
    if edit.kind == "write":
        before = _redacted_like(edit.text, before)
    after = edit.text if edit.kind == "write" else apply_replacements(before, edit.replacements)
    if after is None:
        return summary
    whole = Edit(edit.path, "replace", replacements=[Replacement(before, after)])
    return summary.rpartition(" +")[0] + _size_of([whole])


def _redacted_like(redacted: str, text: str) -> str:
    """The text with the redacted lines in the place of its own, so that a hidden secret is no change.

    To redact all of it would take much longer.
    """
    if MARKER_START not in redacted:
        return text
    lines = text.split("\n")
    own = set(redacted.split("\n"))
    for hidden in sorted(line for line in own if MARKER_START in line)[:_MOST_HIDDEN_LINES]:
        start, end = hidden.partition(MARKER_START)[0], hidden.rpartition(MARKER_START)[2].partition("]")[2]
        if start.strip():
            lines = [
                hidden if line.startswith(start) and line.endswith(end) and line not in own else line
                for line in lines
            ]
    return "\n".join(lines)


def _size_of(edits: list[Edit]) -> str:
    added = removed = 0
    for edit in edits:
        if edit.kind == "patch":
            added += f"\n{edit.text}".count("\n+")
            removed += f"\n{edit.text}".count("\n-")
        elif edit.text:
            added += edit.text.count("\n") + (not edit.text.endswith("\n"))
        for replacement in edit.replacements:
            before, after = split_lines(replacement.old), split_lines(replacement.new)
            shared = len(matching_lines(before, after))
            added += len(after) - shared
            removed += len(before) - shared
    return f" +{added}" + (f" −{removed}" if removed else "")


def _plan_kind(tool: str, fields: dict[str, Any]) -> PlanKind | None:
    if tool in ("TaskCreate", "TaskUpdate"):
        return "task"
    return "plan" if "plan" in tool.lower() and first_text(fields, ("plan",)) else None


def _progress(tasks: list[Task]) -> str:
    """How many are done, and the one at hand."""
    left = [task for task in tasks if task.status != "completed"]
    at_hand = [task for task in left if task.status == "in_progress"] or left
    return f"{len(tasks) - len(left)}/{len(tasks)} {at_hand[0].text if at_hand else ''}"


def _one_line(text: str) -> str:
    return shorten(text, _SUMMARY_LENGTH)
