"""Tells the person's words from the text that the client and other agents write in their name."""

import re
import textwrap
from typing import Any, Literal

from msgspec import Struct

from ...text.pasted import mark_pasted
from ..events import Origin
from ..fields import dict_of, json_in
from ..markup import opening_tag, tag_names, without_context
from ..records import text_of

# `client` is text that is left out. A `bare_command` is a prompt only if the model goes on to answer it.
PromptKind = Origin | Literal["compaction", "shell", "agent", "notice", "bare_command", "client"]

PLAN_OPENING = "Implement the following plan:\n\n"  # The client sends an approved plan as a prompt.

# Known tags only: a real prompt can open with markup.
_CONTEXT_TAGS = tag_names(
    *(r"ide_[a-z_]{3,20}", "system[_-]instruction", "browser_instruction", "fork-boilerplate"),
    *("uploaded_files", "system-reminder", "user-prompt-submit-hook", "session-start-hook"),
)
_PASTE_OPENING = re.compile(r'<pasted_content( id="[^"\n]{0,80}")>\n?')
_COMMAND_TAGS = ("command-name", "command-message", "command-args")
_SHELL_TAGS = ("bash-input", "bash-stdout", "bash-stderr")
_AGENT_TAGS = ("teammate-message", "cross-session-message", "agent-message", "peer-message", "channel")
_NOTICE_TAGS = (
    *("task-notification", "bash-notification", "agent-notification"),
    *("mcp-resource-update", "mcp-polling-update"),
)
_CLIENT_TAGS = ("local-command-stdout", "local-command-stderr", "local-command-caveat")
_SHELL_TAG = re.compile(r"</?bash-(?:stdout|stderr)>|</bash-input>")
_AGENT_TAG = re.compile(rf"<({'|'.join(_AGENT_TAGS)})( [^>]{{0,2000}})?>")
_SENDER = re.compile(r'(?:from-name|teammate_id|user)="([^"]{1,80})"')
_AGENT_OPENING = re.compile(r"(?:Another Claude session|The coordinator) sent a message[^:\n]{0,60}:\s*")
# These have no tag, and often no flag. Each is matched to the end of a line, since people quote them.
_NOTICE_OPENING = re.compile(
    r"\[SYSTEM NOTIFICATION[^\]\n]*\]\n|Operation stopped by hook(?::|$)"
    r"|[A-Z][A-Za-z]+(?::\w+)? (?:(?:hook|operation) feedback|operation blocked by hook):\n"
)
_CLIENT_TEXT = re.compile(
    r"\[Request interrupted[^\]\n]*\]\Z|Unknown (?:slash command|skill|command): \S+\Z|Tool loaded\.\Z"
    r"|\[Image:? (?:source:|original) [^\n]+\]\Z|Base directory for this skill: [^\n?]+\n\n"
    r"|Caveat: The messages below were generated [^\n]+ asks you to\.\Z"
)
_COMPACTION_OPENING = re.compile(r"This session is being continued from a previous conversation[^\n?]*\n")
_HAND_BACK = "[Subagent hand-back]"
# What the client appends to a subagent's report for the model: the agent's id, and what it cost.
_AGENT_TRAILER = re.compile(
    r"(?:^|\n)agentId: \S+[^\n]*(?:\n[a-z]\w+: [^\n]*){0,3}(?:\n<usage>[^<]*</usage>)?\s*\Z"
)
_TRAILER_LENGTH = 1500
_COMPACTION_ADVICE = "\nIf you need specific details from before compaction"
# The client carries these out itself. Their arguments are the person's words, but make a poor title.
_SETTINGS = frozenset(
    """
    /add-dir /cd /clear /color /compact /config /context /cost /effort /exit /export /fast /help /login /mcp
    /model /output-style /permissions /plugin /quit /rename /resume /status /theme
    """.split()
)


class Prompt(Struct, frozen=True):
    text: str
    kind: PromptKind


_NOTHING = Prompt("", "client")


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


def read_prompt(texts: list[str], *, is_typed: bool = False) -> Prompt:
    """Classify the text blocks of one user record. `is_typed` is what newer records say of themselves."""
    prompts = (_classify(text, is_typed=is_typed) for text in texts)
    kept = [prompt for prompt in prompts if prompt.text]
    if not kept:
        return _NOTHING
    kind: PromptKind = "typed" if any(prompt.kind == "typed" for prompt in kept) else kept[-1].kind
    return Prompt("\n\n".join(prompt.text for prompt in kept if prompt.kind == kind), kind)


def as_sent_by(prompt: Prompt, origin: Any, *, is_injected: bool) -> Prompt:
    """Correct a classification by what the record says of its sender."""
    sender = text_of(dict_of(origin).get("kind"))
    if prompt.kind in ("agent", "notice", "client"):
        return prompt
    if sender == "task-notification":
        return Prompt(prompt.text, "notice")
    if sender in ("peer", "coordinator", "channel"):
        return Prompt(prompt.text, "agent")
    return _NOTHING if is_injected else prompt


def _classify(text: str, *, is_typed: bool) -> Prompt:
    text = without_context(_with_pastes_marked(text), _CONTEXT_TAGS)
    if tag := opening_tag(text):
        return _classify_tagged(text, tag)
    if is_typed:
        return Prompt(text, "typed")
    if _CLIENT_TEXT.match(text):
        return _NOTHING
    if _COMPACTION_OPENING.match(text):
        return Prompt(text.partition(_COMPACTION_ADVICE)[0].strip(), "compaction")
    if opening := _AGENT_OPENING.match(text):
        return Prompt(_agents_words(text[opening.end() :]), "agent")
    if text.startswith(_HAND_BACK):
        return Prompt(subagent_report(text), "agent")
    if _NOTICE_OPENING.match(text):
        return Prompt(_notice(text), "notice")
    if text.startswith('{"task_id"') and "task_type" in (task := dict_of(json_in(text))):
        return Prompt(text_of(task.get("description")), "notice")
    return Prompt(text, "typed")


def _classify_tagged(text: str, tag: str) -> Prompt:
    if tag in _AGENT_TAGS and not text.lstrip().startswith("<channel>"):  # That is a feed's element.
        return Prompt(_agents_words(text), "agent")
    if tag in _NOTICE_TAGS:
        return Prompt(_notice(text), "notice")
    if not text.endswith(">"):  # The client adds no words after the other tags.
        return Prompt(text, "typed")
    if tag in _COMMAND_TAGS:
        return _command(text, tag)
    if tag in _SHELL_TAGS:
        return Prompt(_SHELL_TAG.sub("\n", text.replace("<bash-input>", "$ ", 1)).strip(), "shell")
    if tag == "user-memory-input":
        return Prompt(_tagged(text, tag), "setting")
    return _NOTHING if tag in _CLIENT_TAGS else Prompt(text, "typed")


def _with_pastes_marked(text: str) -> str:
    pieces, position = [], 0
    while opening := _PASTE_OPENING.search(text, position):
        end, after = _end_of_paste(text, opening)
        if end < 0:
            break
        pieces += [
            text[position : opening.start()],
            mark_pasted(text[opening.end() : end].removesuffix("\n")),
        ]
        position = after
    return "".join([*pieces, text[position:]])


def _end_of_paste(text: str, opening: re.Match[str]) -> tuple[int, int]:
    """The span of its closing tag. Pasted text may hold such a tag itself, so the last one counts."""
    following = _PASTE_OPENING.search(text, opening.end())
    limit = following.start() if following else len(text)
    with_id, plain = f"</pasted_content{opening[1]}>", "</pasted_content>"
    for closing, end in ((with_id, limit), (plain, limit), (with_id, len(text)), (plain, len(text))):
        if (start := text.rfind(closing, opening.end(), end)) >= 0:
            return start, start + len(closing)
    return -1, -1


def _command(text: str, first_tag: str) -> Prompt:
    name, arguments = "/" + _tagged(text, "command-name").lstrip("/"), _tagged(text, "command-args")
    if arguments and name != "/clear":
        return Prompt(f"{name} {arguments}", "setting" if name in _SETTINGS else "command")
    if name in _SETTINGS or name == "/":
        return _NOTHING
    # The client writes the message first for a command that it hands to the model.
    return Prompt(name, "command" if first_tag == "command-message" else "bare_command")


def _agents_words(text: str) -> str:
    """The messages inside their tags, without the client's warnings around them."""
    messages, position = [], 0
    while tag := _AGENT_TAG.search(text, position):
        closing = text.find(f"</{tag[1]}>", tag.end())
        position = closing if closing >= 0 else len(text)
        words = subagent_report(text[tag.end() : position].strip())
        sender = _SENDER.search(tag[2] or "")
        messages.append(f"{sender[1]}: {words}" if sender else words)
    return "\n\n".join(messages) if messages else subagent_report(text)


def _notice(text: str) -> str:
    """What a background task reported, without its ids, its costs and the advice to the model."""
    parts = (_tagged(text, tag) for tag in ("summary", "event", "result"))
    words = "\n\n".join(filter(None, map(subagent_report, parts)))
    return words or re.sub(r'</?[a-z_-]{1,40}(?: \w+="[^"]{0,2000}")*>', "", text).strip()


def subagent_report(text: str) -> str:
    """A subagent's own words, without the frame that the client hands them back in."""
    if text.startswith("Async agent launched"):
        return "Started in the background."
    trailer = _AGENT_TRAILER.search(text, max(0, len(text) - _TRAILER_LENGTH))
    text = text[: trailer.start()] if trailer else text
    notes, framed, rest = f"\n{text}".partition(f"\n{_HAND_BACK}")
    if not framed:
        return text
    report = textwrap.dedent(rest.partition("\n")[2])
    return f"{notes}\n{report}".strip()


def _tagged(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()


def with_attachments(prompt: Prompt, block_types: list[str]) -> Prompt:
    """Images and documents are not kept, but the prompt says that it had them."""
    marks = [f"[{kind}]" for kind in block_types if kind in ("image", "document")]
    if marks and not prompt.text:
        return Prompt("[attachment]", "typed")
    if not marks or "[Image #" in prompt.text:
        return prompt
    return Prompt(f"{prompt.text}\n\n{' '.join(marks)}", prompt.kind)
