"""Reads one message of a Gemini CLI chat, and compares two writes of it."""

import re
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ...text.times import standard_time
from ..fields import dict_of, id_of, json_in, list_of
from ..records import RecordDecoder, text_of
from .results import parts_of, response_text, text_in, typed_in

_INJECTED_OPENINGS = (
    "This is the Gemini CLI. We are setting up the context",
    "System: Please continue.",
    "System: Potential loop detected",
    "Here is the user's editor context as a JSON object",
    "Here is a summary of changes in the user's editor context",
)
# Older versions record a tool's result as a prompt, with a placeholder for each part that is not text.
_FUNCTION_RESPONSE = re.compile(r"\s*\[Function Response: [^\]\n]*\]")
_LAST_CHANCE = "You have one final chance to complete the task"
_MASKED = "<tool_output_masked>"
_MCP_SERVER = re.compile(r"\((\S+) MCP Server\)$")

decode_record = RecordDecoder(dict[str, Any])


class Call(Struct):
    tool: str
    arguments: Any
    time: str | None
    output: str | None
    failed: bool
    is_cancelled: bool
    agent: str
    display: Any  # what the person was shown of the result, if it is structured


class Message(Struct):
    type: str
    time: str | None
    text: str
    thinking: str
    calls: dict[str, Call]
    model: str
    tokens: dict[str, Any]
    withdrawn: bool = False


def read_message(record: dict[str, Any]) -> Message:
    kind, time = text_of(record.get("type")), standard_time(record.get("timestamp"))
    kind = "gemini" if kind == "qwen" else kind  # The first versions of Qwen Code wrote these chats too.
    content = record.get("content")
    text = (
        _typed(record.get("displayContent")) or _typed(content)
        if kind == "user"
        else text_in(content).strip()
    )
    thoughts = (
        "\n".join(filter(None, (text_of(thought.get("subject")), text_of(thought.get("description")))))
        for thought in map(dict_of, list_of(record.get("thoughts")))
    )
    calls = {
        text_of(call.get("id")) or str(place): _read_call(call)
        for place, call in enumerate(map(dict_of, list_of(record.get("toolCalls"))))
        if call
    }
    model, tokens = text_of(record.get("model")), dict_of(record.get("tokens"))
    return Message(kind, time, text, "\n\n".join(thoughts).strip(), calls, model, tokens)


def holds(new: dict[str, Any], old: dict[str, Any]) -> bool:
    """Whether a rewritten message only gained something."""
    if new == old:
        return True
    if new.get("id") != old.get("id"):
        return False
    was, now = read_message(old), read_message(new)
    return (
        now.text.startswith(was.text)
        and now.thinking.startswith(was.thinking)
        and list(now.calls)[: len(was.calls)] == list(was.calls)
        and all(call.output in (None, now.calls[key].output) for key, call in was.calls.items())
    )


def merged(old: Message, new: Message) -> Message:
    """The last write wins, except where it only reflects what was trimmed from the model's context."""
    calls = dict(old.calls)
    for key, call in new.calls.items():
        keeps_output = key in calls and calls[key].output is not None and not is_real(call.output)
        calls[key] = calls[key] if keeps_output else call
    return replace(
        new,
        time=old.time or new.time,
        text=new.text or old.text,
        thinking=new.thinking or old.thinking,
        calls=calls,
        model=new.model or old.model,
        tokens=new.tokens or old.tokens,
    )


def is_real(output: str | None) -> bool:
    return output is not None and _MASKED not in output[:200]


def gist(message: Message) -> tuple[str, ...]:
    return message.type, message.text, *message.calls


def _typed(content: Any) -> str:
    """What the person wrote, without what the client put around it."""
    parts = parts_of(content)
    texts = [text_of(part.get("text")) for part in parts]
    if any("functionResponse" in part for part in parts) or any(map(_FUNCTION_RESPONSE.match, texts[:1])):
        return ""
    text = typed_in(text for text in texts if not _is_injected(text))
    has_file = any("inlineData" in part or "fileData" in part for part in parts)
    return text or ("[attachment]" if has_file else "")


def _is_injected(text: str) -> bool:
    return text.lstrip().startswith(_INJECTED_OPENINGS) or _LAST_CHANCE in text[:200]


def _read_call(call: dict[str, Any]) -> Call:
    tool = text_of(call.get("name")) or "tool"
    # Older versions name an MCP tool's server only for display.
    if (server := _MCP_SERVER.search(text_of(call.get("displayName")))) and server[1] not in tool:
        tool = f"mcp_{server[1]}_{tool}"
    parts = parts_of(call.get("result"))
    found = [dict_of(part["functionResponse"]) for part in parts if "functionResponse" in part]
    # A result can hold the responses of all the calls that ran together.
    own = [item for item in found if item.get("id") == call.get("id")] or found
    responses = [dict_of(item.get("response")) for item in own]
    display = call.get("resultDisplay")
    output = "\n".join(filter(None, [*map(response_text, responses), text_in(parts)])) or text_of(display)
    has_error = any("error" in response for response in responses)
    is_cancelled = call.get("status") == "cancelled"
    failed = has_error or is_cancelled or call.get("status") == "error"
    returned = output or responses or failed or call.get("status") == "success"
    time, agent = standard_time(call.get("timestamp")), id_of(call.get("agentId"))
    text = output if returned else None
    return Call(tool, call.get("args"), time, text, failed, is_cancelled, agent, dict_of(display))


def answers_in(call: Call) -> str:
    questions = enumerate(map(dict_of, list_of(dict_of(call.arguments).get("questions"))))
    answers = dict_of(dict_of(json_in(call.output)).get("answers"))
    return "\n\n".join(
        f"{text_of(question.get('question'))}\n→ {answer}"
        for place, question in questions
        if (answer := text_of(answers.get(str(place))))
    )
