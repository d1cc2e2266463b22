"""Turns Claude Code's records into events, in line order. Parent links and times do not give the order."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from ...text.encoding import decode
from ...text.paths import base_name, claude_folder
from ...text.times import standard_time
from ..base import AttachmentReader, FileRole, Parser
from ..events import (
    Aside,
    Called,
    Event,
    Origin,
    Returned,
    Said,
    SessionFacts,
    Skipped,
    TitledRecord,
    TurnEnded,
    Used,
)
from ..records import RecordDecoder, count_of, text_of, without_surrogates
from .prompts import read_prompt, refusal_feedback, texts_in, without_reminders
from .queue import PromptQueue, Queued, digest_of
from .records import Block, Message, Record, subagent_id

_SILENT_TYPES = frozenset(
    """
    progress file-history-snapshot file-history-delta last-prompt permission-mode mode bridge-session
    agent-name pr-link started result fork-context-ref
    """.split()
)
_HOUSEKEEPING_AGENTS = ("agent-aprompt_suggestion", "agent-acompact")
_PLACEHOLDERS = ("", "(no content)", "No response requested.")
_MOVED_OUTPUT = re.compile(r"\s*<persisted-output>.{0,200}?saved to: ([^\n]+)", re.DOTALL)
_MOST_TRACKED = 200
_decode = RecordDecoder(Record)


class _State(Struct, omit_defaults=True):
    queue: PromptQueue = msgspec.field(default_factory=PromptQueue)
    reply: str = ""
    cwd_is_settled: bool = False
    has_custom_title: bool = False
    has_prompt: bool = False
    chains: dict[str, str] = {}  # recent inline sidechain records, to their sessions
    last_chain: str = ""
    open_calls: dict[str, str] = {}  # calls whose structured result matters, to their tools
    tasks: dict[str, str] = {}  # digest of a subagent's prompt, to the call that gave it
    started: dict[str, str] = {}  # call, to the inline subagent that it started


class ClaudeParser(Parser):
    def __init__(self, role: FileRole, read_attachment: AttachmentReader) -> None:
        super().__init__(role, read_attachment)
        self._state = _State()
        self._folder = role.relative.partition("/")[0].lower()
        self._cwd = ""
        self._last_usage: object = None  # Each part of a reply repeats it.
        if role.parent:
            facts = self.sessions[role.session]
            facts.hidden = base_name(role.relative).startswith(_HOUSEKEEPING_AGENTS)
            facts.title = self._subagent_description()

    def save(self) -> Any:
        return msgspec.to_builtins(self._state)

    def load(self, state: Any) -> None:
        self._state = msgspec.convert(state, _State)

    def parse(self, line: bytes) -> Iterator[Event]:
        for record in _decode(line):
            if isinstance(record, Skipped):
                yield record
                continue
            kind = record.type
            if kind == "assistant":
                yield from self._assistant(record, self._place(record))
            elif kind == "user":
                yield from self._user(record, self._place(record))
            elif kind == "system":
                yield from self._system(record, self._place(record))
            elif kind == "attachment":
                yield from self._attachment(record, self._place(record))
            elif kind == "queue-operation":
                yield from self._queue_operation(record)
            elif kind in ("summary", "ai-title", "custom-title"):
                yield from self._title(record)
            elif text_of(kind) not in _SILENT_TYPES:
                self.count_unknown(text_of(kind) or "no type")
            elif record.is_sidechain and not self.role.parent:
                self._place(record)

    def _place(self, record: Record) -> str:
        """Find the record's session, and note what the record says about it."""
        session = self.role.session
        if record.is_sidechain is True and not self.role.parent:
            session = self._inline_subagent(record)
        elif isinstance(record.uuid, str):
            self.record_ids.append(record.uuid)
        facts = self.sessions[session]
        if (record.cwd != self._cwd or not facts.cwd) and (cwd := text_of(record.cwd)):
            self._cwd = cwd
            # `cwd` drifts; the one that the folder is named after is where the session began.
            if not self._state.cwd_is_settled and self._names_folder(cwd):
                self._state.cwd_is_settled = True
                self.sessions[self.role.session].cwd = cwd
            facts.cwd = facts.cwd or cwd
        if (branch := record.git_branch) and branch != "HEAD" and [branch] != facts.branches:
            facts.note_branch(text_of(branch))
        if record.entrypoint and text_of(record.entrypoint).startswith("sdk"):
            facts.automated = True
        return session

    def _names_folder(self, cwd: str) -> bool:
        return claude_folder(cwd)[:200] == self._folder[:200]

    def _inline_subagent(self, record: Record) -> str:
        """Early versions interleave subagents with their parent; only the parent links tell them apart."""
        state, uid = self._state, text_of(record.uuid)
        session = state.chains.get(text_of(record.parent_uuid), "")
        if agent := text_of(record.agent_id):
            session = subagent_id(self.role.session, agent)
        elif not session:
            opens = record.type == "user" and not record.parent_uuid and bool(_user_texts(record))
            session = (not opens and state.last_chain) or subagent_id(self.role.session, uid)
        if session not in self.sessions:
            self.sessions[session] = SessionFacts(parent=self.role.session)
            prompt = "".join(_user_texts(record))
            self.sessions[session].hidden = prompt.strip() == "Warmup"
            if call := state.tasks.pop(str(digest_of(prompt)), None):
                _remember(state.started, call, session)
        _remember(state.chains, uid, session)
        state.last_chain = session
        return session

    def _assistant(self, record: Record, session: str) -> Iterator[Event]:
        message, state = _message(record), self._state
        if message.model == "<synthetic>" or record.is_api_error_message:
            return
        time, uid = standard_time(record.timestamp), text_of(record.uuid)
        reply = text_of(message.id) or uid
        if reply != state.reply and session == self.role.session:
            state.reply = reply
            if state.queue.waiting:
                yield from map(self._queued_message, state.queue.delivered_without_twin())
        if isinstance(message.model, str):
            self.sessions[session].model = message.model
        for block in _blocks(message):
            if block.type == "tool_use":
                call, tool = text_of(block.id), text_of(block.name) or "tool"
                self._track_call(call, tool, block.input)
                yield Called(session, call, tool, block.input, time, uid, reply, self.sessions[session].cwd)
            elif block.type == "text" and (text := text_of(block.text).strip()) not in _PLACEHOLDERS:
                yield Said(session, "assistant", text, time, uid, reply)
            elif block.type == "thinking" and (text := text_of(block.thinking).strip()):
                yield Aside(session, "thinking", text, time, uid, reply)
        if (usage := message.usage) is not None and (reply, usage) != self._last_usage:
            self._last_usage = reply, usage
            fresh = count_of(usage.input_tokens) + count_of(usage.cache_creation_input_tokens)
            cached = count_of(usage.cache_read_input_tokens)
            yield Used(session, reply, fresh, count_of(usage.output_tokens), cached)

    def _track_call(self, call: str, tool: str, arguments: Any) -> None:
        if tool in ("Task", "Agent", "AskUserQuestion"):
            _remember(self._state.open_calls, call, tool)
            if isinstance(arguments, dict) and (prompt := text_of(arguments.get("prompt"))):
                _remember(self._state.tasks, str(digest_of(prompt)), call)

    def _user(self, record: Record, session: str) -> Iterator[Event]:
        blocks, results = _blocks(_message(record)), 0
        for block in blocks:
            if block.type == "tool_result":
                results += 1
                yield from self._result(record, session, block)
        if record.is_meta or results == len(blocks):
            return
        if _is_machine(record.origin) or record.prompt_source == "system":
            yield TurnEnded(session)
            return
        texts = _user_texts(record)
        if not (results or texts) and any(block.type in ("image", "document") for block in blocks):
            texts = ["[attachment]"]
        if texts:
            yield from self._prompt(record, session, texts)

    def _prompt(self, record: Record, session: str, texts: list[str]) -> Iterator[Event]:
        prompt, state = read_prompt(texts), self._state
        time, uid = standard_time(record.timestamp), text_of(record.uuid)
        if prompt.text and (record.is_compact_summary or prompt.kind == "compaction"):
            yield Aside(session, "compaction", prompt.text, time, uid)
        elif prompt.kind == "shell":
            yield Aside(session, "shell", prompt.text, time, uid)
        elif prompt.kind == "client" or prompt.kind == "compaction":
            yield TurnEnded(session)
        elif self.sessions[session].parent:
            if self.role.parent and not state.has_prompt and prompt.text == "Warmup":
                self.sessions[session].hidden = True
            state.has_prompt = True
            yield Said(session, "user", prompt.text, time, uid, origin="delegated")
        elif state.queue.is_new(prompt.text):
            for overtaken in state.queue.start_turn():
                yield Aside(session, "queued", overtaken.text, overtaken.time, overtaken.time or "")
            origin: Origin = "plan" if record.plan_content else prompt.kind
            plan = text_of(record.plan_content).strip()
            text = prompt.text if plan[:200] in prompt.text else f"{prompt.text}\n\n{plan}"
            yield Said(session, "user", text, time, uid, origin=origin)

    def _result(self, record: Record, session: str, block: Block) -> Iterator[Event]:
        call, time = text_of(block.tool_use_id), standard_time(record.timestamp)
        content = block.content
        output = without_reminders(content if isinstance(content, str) else "\n".join(texts_in(content)))
        if moved := _MOVED_OUTPUT.match(output):
            # The path is from the machine that wrote it, and is never opened.
            name = f"tool-results/{base_name(moved[1].strip())}"
            if (data := self.read_attachment(self.role.parent or self.role.session, name)) is not None:
                output = decode(data)
        tracked = self._state.open_calls.pop(call, None)
        details = _details(record) if tracked or block.is_error or "answer" in output[:40] else {}
        subagent = self._state.started.pop(call, None)
        if agent := text_of(details.get("agentId")):
            subagent = subagent_id(self.role.parent or self.role.session, agent)
        yield Returned(session, call, output, time, block.is_error is True, subagent)
        uid = text_of(record.uuid)
        if isinstance(answers := details.get("answers"), dict) and answers:
            lines = (f"{question}\n→ {', '.join(texts_in(answer))}" for question, answer in answers.items())
            yield Said(session, "user", "\n\n".join(lines), time, uid, origin="answer")
        feedback = text_of(record.user_feedback) or text_of(details.get("userFeedback"))
        if feedback := feedback.strip() or refusal_feedback(output):
            yield Said(session, "user", feedback, time, uid, origin="feedback")

    def _system(self, record: Record, session: str) -> Iterator[Event]:
        text = text_of(record.content)
        if record.subtype == "away_summary":
            recap = text.removesuffix("(disable recaps in /config)").strip()
            yield Aside(session, "recap", recap, standard_time(record.timestamp), text_of(record.uuid))
        elif record.subtype == "local_command" and text.lstrip().startswith("<command-"):
            yield from self._prompt(record, session, [text])

    def _attachment(self, record: Record, session: str) -> Iterator[Event]:
        queued = record.attachment
        if not queued or queued.type != "queued_command" or queued.command_mode not in ("prompt", None):
            return
        prompt, queue = read_prompt(texts_in(queued.prompt)), self._state.queue
        is_new = queue.is_new(prompt.text)
        by_machine = queued.is_meta or _is_machine(queued.origin) or _is_machine(record.origin)
        if is_new and prompt.kind in ("typed", "command") and not by_machine:
            queue.announce(digest_of(prompt.text))
            time = standard_time(record.timestamp)
            yield Said(session, "user", prompt.text, time, text_of(record.uuid), origin="queued")

    def _queue_operation(self, record: Record) -> Iterator[Event]:
        queue, prompt = self._state.queue, read_prompt(texts_in(record.content))
        # A queued slash command is always written again, in its tagged form.
        text = prompt.text if prompt.kind == "typed" and not re.match(r"/[\w:-]+(\s|$)", prompt.text) else ""
        if record.operation == "enqueue":
            queue.add(text, standard_time(record.timestamp))
        elif record.operation == "popAll":
            queue.withdraw_all()
        elif record.operation in ("dequeue", "remove") and (taken := queue.take(text)):
            if record.reason:
                queue.drop(taken)
            if record.reason == "absorbed_mid_turn" and taken.text:
                queue.announce(taken.digest)
                yield self._queued_message(taken)

    def _queued_message(self, prompt: Queued) -> Said:
        return Said(self.role.session, "user", prompt.text, prompt.time, prompt.time or "", origin="queued")

    def _title(self, record: Record) -> Iterator[Event]:
        facts = self.sessions[self.role.session]
        if title := text_of(record.custom_title).strip():
            facts.title, self._state.has_custom_title = title, True
        elif (title := text_of(record.ai_title).strip()) and not self._state.has_custom_title:
            facts.title = title
        elif (title := text_of(record.summary).strip()) and not title.startswith("API Error"):
            yield TitledRecord(text_of(record.leaf_uuid), title)

    def _subagent_description(self) -> str:
        _, nested, name = self.role.relative.partition("/subagents/")
        if not nested:
            return ""
        meta = f"subagents/{name.removesuffix('.jsonl')}.meta.json"
        return text_of(_json_object(self.read_attachment(self.role.parent or "", meta)).get("description"))


def _message(record: Record) -> Message:
    return record.message if isinstance(record.message, Message) else Message(record.message)


def _blocks(message: Message) -> Sequence[Block]:
    if isinstance(message.content, str):
        return [Block("text", message.content)]
    content = message.content or ()
    if len(content) == 1 and isinstance(only := content[0], Block):  # nearly every record
        return (only,)
    return [Block("text", block) if isinstance(block, str) else block for block in content if block]


def _user_texts(record: Record) -> list[str]:
    return [text_of(block.text) for block in _blocks(_message(record)) if block.type == "text"]


def _is_machine(origin: Any) -> bool:
    return isinstance(origin, dict) and origin.get("kind") in ("peer", "task-notification")


def _details(record: Record) -> dict[str, Any]:
    return _json_object(bytes(record.tool_use_result))


def _json_object(data: bytes | None) -> dict[str, Any]:
    try:
        value = without_surrogates(json.loads(decode(data or b"")))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _remember(recent: dict[str, str], key: str, value: str) -> None:
    recent[key] = value
    if len(recent) > _MOST_TRACKED:
        del recent[next(iter(recent))]
