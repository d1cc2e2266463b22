"""Turns the lines of a Qwen Code chat into events. A record holds one message of the Gemini API."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from ...calls.own_calls import without_recalled_text
from ...text.times import standard_time
from ..base import AttachmentReader, FileRole
from ..conversation import ResumableParser
from ..endings import ending_of
from ..events import AsideKind, Event, Origin, Returned, TurnEnded, Withdrew
from ..fields import dict_of, id_of, list_of, remember, subagent_id
from ..gemini.results import parts_of, read_result, response_text, text_in, typed_in, without_wrappers
from ..records import text_of
from ..turns import Turns

# Text that the client, not the person, sends in the user's role.
_ASIDES: dict[str, AsideKind] = {"notification": "notice", "cron": "notice", "goal_runtime": "notice"}
_CUT_OUTPUT = re.compile(r"Tool output was too large.{0,1500}?Truncated part of the output:\n", re.DOTALL)


class _State(Struct, omit_defaults=True):
    turns: Turns = field(default_factory=Turns)
    open_calls: dict[str, str] = {}  # to their tools
    command: str = ""  # the slash command that the next prompt is the expansion of


class QwenParser(ResumableParser[_State]):
    def __init__(self, role: FileRole, read_attachment: AttachmentReader) -> None:
        super().__init__(role, read_attachment)
        self.state = _State()

    def read(self, record: dict[str, Any]) -> Iterator[Event]:
        self.begin(text_of(record.get("uuid")), standard_time(record.get("timestamp")))
        for event in self._record(record):
            self.state.turns.note(event, text_of(record.get("parentUuid")))
            yield event

    def _record(self, record: dict[str, Any]) -> Iterator[Event]:
        facts, kind = self.facts, text_of(record.get("type"))
        facts.cwd = facts.cwd or text_of(record.get("cwd"))
        facts.note_branch(text_of(record.get("gitBranch")))
        facts.forked |= bool(record.get("forkedFrom"))
        parts = parts_of(dict_of(record.get("message")).get("parts"))
        if kind == "user":
            yield from self._prompt(record, parts)
        elif kind == "assistant":
            facts.model = text_of(record.get("model")) or facts.model
            yield from self._reply(record, parts)
        elif kind == "tool_result":
            yield from self._results(record, parts)
        elif kind == "system":
            yield from self._system(record, dict_of(record.get("systemPayload")))
        else:
            self.count_unknown(kind or "no type")

    def _prompt(self, record: dict[str, Any], parts: list[dict[str, Any]]) -> Iterator[Event]:
        text, subtype = typed_in(map(text_in, parts), "\n\n"), text_of(record.get("subtype"))
        if subtype in _ASIDES or record.get("provenance") not in (None, "real_user"):
            yield from self.aside(_ASIDES.get(subtype, "notice"), text)
            return
        command, self.state.command = self.state.command, ""
        text = command or text_of(dict_of(record.get("systemPayload")).get("displayText")) or text
        if not text and any("inlineData" in part or "fileData" in part for part in parts):
            text = "[attachment]"
        origin: Origin = "command" if command else "typed"
        if self.role.parent:
            origin = "delegated"
        elif subtype == "mid_turn_user_message":
            origin = "queued"
        yield from self.prompt(text, origin)

    def _reply(self, record: dict[str, Any], parts: list[dict[str, Any]]) -> Iterator[Event]:
        self.state.command = ""
        thoughts = (text_of(part.get("text")) for part in parts if part.get("thought"))
        yield from self.aside("thinking", "".join(thoughts))
        yield from self.reply(text_in(parts))
        for call in filter(None, (dict_of(part.get("functionCall")) for part in parts)):
            tool, arguments = text_of(call.get("name")) or "tool", call.get("args")
            # Tools that are loaded on demand, such as those of MCP, are called through one other tool.
            inner = dict_of(arguments)
            if tool == "tool_call" and text_of(inner.get("name")):
                tool, arguments = inner["name"], inner.get("arguments")
            call_id = text_of(call.get("id")) or tool
            remember(self.state.open_calls, call_id, tool)
            yield self.call(call_id, tool, arguments, cwd=text_of(record.get("cwd")))
        if usage := dict_of(record.get("usageMetadata")):
            yield self.usage_with_cached(
                read=usage.get("promptTokenCount"),
                written=usage.get("candidatesTokenCount"),
                cached=usage.get("cachedContentTokenCount"),
            )

    def _results(self, record: dict[str, Any], parts: list[dict[str, Any]]) -> Iterator[Event]:
        outcome = dict_of(record.get("toolCallResult"))
        # A fork copies the calls that started subagents, but their chats stay with the original.
        parent = id_of(dict_of(record.get("forkedFrom")).get("sessionId")) or self.role.parent or self.session
        for part in filter(None, (dict_of(part.get("functionResponse")) for part in parts)):
            call_id = text_of(part.get("id")) or text_of(part.get("name"))
            tool = self.state.open_calls.pop(call_id, text_of(part.get("name")))
            # Older versions write the results of several calls together, with the outcome of only one.
            own = outcome if outcome.get("callId", call_id) == call_id else {}
            response, display = dict_of(part.get("response")), dict_of(own.get("resultDisplay"))
            failed = "error" in response or own.get("status") in ("error", "cancelled")
            text = without_recalled_text(response_text(response))
            cut = _CUT_OUTPUT.match(text)
            result = read_result(tool, text[cut.end() if cut else 0 :], display, failed=failed)
            result.details.has_outcome = own.get("status") != "cancelled"
            agent = _subagent(parent, display, call_id)
            yield Returned(
                self.session, call_id, result.text, self.time, result.failed, agent, result.details
            )
            if tool == "ask_user_question" and not failed:
                self.begin(call_id, self.time)
                yield from self.answers(_answers(display, result.text))

    def _system(self, record: dict[str, Any], payload: dict[str, Any]) -> Iterator[Event]:
        subtype, turns = record.get("subtype"), self.state.turns
        if subtype == "custom_title":
            self.facts.title = text_of(payload.get("customTitle")).strip()
        elif subtype == "slash_command" and payload.get("phase") == "invocation":
            self.state.command = text_of(payload.get("rawCommand")) if payload.get("sentToModel") else ""
        elif subtype == "chat_compression":
            for message in list_of(payload.get("compressedHistory"))[:1]:
                yield from self.aside("compaction", without_wrappers(text_in(dict_of(message).get("parts"))))
        elif subtype == "ui_telemetry":
            yield from self._telemetry(dict_of(payload.get("uiEvent")))
        elif subtype == "rewind":
            # It hangs from the record that the first turn to be taken back hung from.
            marks, parent = [turn.mark for turn in reversed(turns.latest)], text_of(record.get("parentUuid"))
            if parent in marks:
                yield Withdrew(self.session, turns.take_back(marks.index(parent) + 1))

    def _telemetry(self, event: dict[str, Any]) -> Iterator[Event]:
        """A request on the side, as for a title, can fail too. Only the turn's own have ids of this form."""
        is_for_turn = text_of(event.get("prompt_id")).startswith(f"{self.session}########")
        if is_for_turn and event.get("event.name") == "qwen-code.api_error":
            yield TurnEnded(self.session, ending_of(event.get("error_message")))


def _subagent(parent: str, display: dict[str, Any], call_id: str) -> str | None:
    """A subagent's file is named after its kind and the call that started it."""
    if display.get("type") != "task_execution":
        return None
    return subagent_id(parent, f"{text_of(display.get('subagentName'))}-{call_id}")


def _answers(display: dict[str, Any], output: str) -> list[tuple[str, str]]:
    """Older versions record only what the model was told, where a heading stands for each question."""
    listed = map(dict_of, list_of(display.get("answers")))
    pairs = [(text_of(item.get("question")), text_of(item.get("answer"))) for item in listed]
    return pairs or re.findall(r"^\*\*([^*\n]+)\*\*: (.+)", output, re.MULTILINE)
