"""A tool call laid out for reading: as a command, a diff, a plan, a checklist, or else its arguments."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from markupsafe import Markup

from ..calls.edits import command_of, file_of, first_text, patch_of, replacements_of
from ..calls.shell import steps_of
from ..calls.status import CANCELLED_MARK
from ..models.outcomes import CallKind
from ..models.sessions import ToolCall
from .code import LINE_NUMBER, code_block, language_of, listing
from .diffs import Line, diff_html, diff_lines, diff_text, patch_lines
from .markdown import render_markdown, render_typed
from .marks import Finder

_PATCHED_FILE = re.compile(r"^\*\*\* \w+ File: (.+)$", re.MULTILINE)
_BOXES = {"completed": "☑", "in_progress": "▸", "cancelled": "☒"}
_EDIT_SIZE = re.compile(r" \+(\d+)(?: −(\d+))?$")


@dataclass(frozen=True)
class Block:
    kind: Literal["fields", "code", "listing", "diff", "prose", "typed"]
    text: str
    language: str = ""
    is_output: bool = False


@dataclass(frozen=True)
class Headline:
    """A call's one-line summary in the parts that are styled differently."""

    verb: str
    subject: str
    added: str = ""
    removed: str = ""


def headline(tool: str, summary: str, kind: CallKind) -> Headline:
    summary = summary.removesuffix(CANCELLED_MARK)  # A page shows it as a badge.
    if kind == "shell" and not summary.startswith(tool):  # Some tools only talk to a running shell.
        return Headline("$", summary.removeprefix("$ "))
    subject = summary.removeprefix(tool).strip()
    verb = tool.removeprefix("mcp__").replace("__", " · ")
    if kind == "edit" and (size := _EDIT_SIZE.search(subject)):
        return Headline(verb, subject[: size.start()], size[1], size[2] or "")
    return Headline(verb, subject)


def call_blocks(call: ToolCall) -> list[Block]:
    """Every argument and the output, each in the form that suits it."""
    fields = dict(call.input) if isinstance(call.input, dict) else {}
    path = file_of(call.tool, fields)
    blocks = _input_blocks(call.input, fields, language_of(path))
    if rest := "\n".join(f"{name}: {_plain(value)}" for name, value in fields.items()):
        blocks.insert(0, Block("fields", path if len(fields) == 1 and path else rest))
    if output := (call.output or "").strip("\n"):
        if call.kind == "agent" or (call.kind == "web" and "url" in fields):
            blocks.append(Block("prose", output, is_output=True))
        elif call.kind == "read" and LINE_NUMBER.match(output):
            blocks.append(Block("listing", output, language_of(path), is_output=True))
        else:
            blocks.append(Block("code", output, is_output=True))
    return blocks


def input_text(arguments: Any) -> str:
    """Every value among a call's arguments, each on its own line."""
    if isinstance(arguments, dict):
        arguments = list(arguments.values())
    return "\n".join(map(input_text, arguments)) if isinstance(arguments, list) else _plain(arguments)


def block_html(block: Block, start: int = 0, end: int | None = None, find: Finder | None = None) -> Markup:
    """Of the block's text from `start` to `end`."""
    if block.kind == "prose":
        return Markup('<div class="prose">{}</div>').format(render_markdown(block.text, start, end, find))
    text = block.text[start:end]
    if block.kind == "typed":
        return Markup('<div class="prose typed">{}</div>').format(render_typed(text))
    if block.kind == "diff":
        return diff_html(patch_lines(text), block.language)
    if block.kind == "listing":
        return listing(text, block.language)
    if block.kind == "fields":
        return Markup('<pre class="fields">{}</pre>').format(text)
    return code_block(text, block.language)


def _input_blocks(arguments: Any, fields: dict[str, Any], language: str) -> list[Block]:
    """Takes out of `fields` what it shows."""
    patch, command = patch_of(arguments), command_of(fields)
    # A command that does more than apply its patch is shown as the command that it is.
    if patch and len(steps_of(command)) <= 1:
        _drop(fields, "patch", "patchText", "input", "command", "cmd")
        patched = _PATCHED_FILE.search(patch)
        return [_diff(patch_lines(patch), language_of(patched[1].strip()) if patched else "")]
    if not isinstance(arguments, dict):
        return [Block("code", _plain(arguments))] if arguments else []
    changes = replacements_of(fields) if language else []
    if changes:
        texts = [text for change in changes for text in change]
        _drop(fields, "edits", *(name for name, value in fields.items() if value in texts))
        return [_diff(diff_lines(old, new), language) for old, new in changes]
    if command and not language:
        _drop(fields, "command", "cmd")
        return [Block("code", command, "bash")]
    for name in ("todos", "plan"):
        if checklist := _checklist(fields.get(name)):
            _drop(fields, name)
            return [Block("typed", checklist)]
    blocks = []
    if isinstance(fields.get("plan"), str):
        blocks.append(Block("prose", fields.pop("plan")))
    if isinstance(fields.get("prompt"), str):
        blocks.append(Block("typed", fields.pop("prompt")))
    return blocks


def _diff(lines: list[Line], language: str) -> Block:
    return Block("diff", diff_text(lines), language)


def _checklist(steps: Any) -> str:
    if not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
        return ""
    texts = [first_text(step, ("content", "step", "description")) for step in steps]
    boxes = [_BOXES.get(str(step.get("status")), "☐") for step in steps]
    return "\n".join(f"{box} {text}" for box, text in zip(boxes, texts, strict=True)) if all(texts) else ""


def _drop(fields: dict[str, Any], *names: str) -> None:
    for name in names:
        fields.pop(name, None)


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
