"""Tells the person's words from the text that the client writes in their name."""

import re
from typing import Any, Literal

from msgspec import Struct

from ..events import Origin

_EDITOR_CONTEXT = re.compile(
    r"\s*<(ide_opened_file|ide_selection|ide_diagnostics)>.*?(?:</\1>|\Z)", re.DOTALL
)
# Known tags only: a real prompt can open with markup.
_OPENING_TAG = re.compile(
    r"<(?:(command-(?:name|message|args))|(bash-(?:input|stdout|stderr))|local-command-(?:stdout|stderr|caveat)"
    r"|task-notification|bash-notification|fork-boilerplate|user-prompt-submit-hook|session-start-hook"
    r"|teammate-message|system-reminder)[ >]"
)
_SHELL_TAG = re.compile(r"</?bash-(?:stdout|stderr)>|</bash-input>")
_CLIENT_TEXTS = ("Caveat: The messages below were generated", "[Request interrupted")
_REFUSALS = ("The user doesn't want to", "Permission for this tool use was denied")
_FEEDBACK = re.compile(
    r"(?:reason for the rejection:|To tell you how to proceed, the user said:)\s*(.+?)(?:\n\nNote: .*)?\Z",
    re.S,
)
# Their arguments are the person's words, but make a poor title.
_SETTINGS = frozenset(
    """
    /add-dir /cd /color /compact /config /effort /export /fast /login /mcp /model /output-style
    /permissions /plugin /rename /resume /theme
    """.split()
)


class Prompt(Struct, frozen=True):
    text: str
    kind: Origin | Literal["compaction", "shell", "client"]


def without_reminders(text: str) -> str:
    if "<system-reminder>" not in text:
        return text
    *closed, rest = text.split("</system-reminder>")
    kept = []
    for piece in closed:
        before, opened, _ = piece.rpartition("<system-reminder>")
        kept.append(before if opened else f"{piece}</system-reminder>")
    return "\n".join(filter(None, (piece.strip("\n") for piece in [*kept, rest])))


def texts_in(content: Any) -> list[str]:
    """The text of a string or of a list of plain blocks."""
    if isinstance(content, str):
        return [content]
    blocks = content if isinstance(content, list) else [content]
    texts = (block.get("text") if isinstance(block, dict) else block for block in blocks)
    return [text for text in texts if isinstance(text, str)]


def read_prompt(texts: list[str]) -> Prompt:
    """Classify the text blocks of one user record."""
    prompts = [_classify(text) for text in texts]
    kept = [prompt for prompt in prompts if prompt.text and prompt.kind != "client"]
    if not kept:
        return Prompt("", "client")
    return Prompt("\n\n".join(prompt.text for prompt in kept if prompt.kind == kept[-1].kind), kept[-1].kind)


def _classify(text: str) -> Prompt:
    text = without_reminders(text)
    while context := _EDITOR_CONTEXT.match(text):
        text = text[context.end() :]
    text = text.strip()
    if text.startswith(_CLIENT_TEXTS):
        return Prompt("", "client")
    if text.startswith("This session is being continued"):
        return Prompt(text, "compaction")
    tag = _OPENING_TAG.match(text)
    if not tag:
        return Prompt(text, "typed")
    if tag[1] and (arguments := _tagged(text, "command-args")):
        name = "/" + _tagged(text, "command-name").lstrip("/")
        return Prompt(f"{name} {arguments}", "setting" if name in _SETTINGS else "command")
    if tag[2]:
        return Prompt(_SHELL_TAG.sub("\n", text.replace("<bash-input>", "$ ", 1)).strip(), "shell")
    return Prompt("", "client")


def _tagged(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()


def refusal_feedback(result: str) -> str:
    """What the person typed when turning a tool call down."""
    feedback = _FEEDBACK.search(result) if result.startswith(_REFUSALS) else None
    return feedback[1].strip() if feedback else ""
