"""Turns Claude Code's records into events, in line order. Parent links and times do not give the order."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from ...text.encoding import decode
from ...text.paths import base_name
from ...text.times import standard_time
from ..base import AttachmentReader, FileRole, Parser
from ..events import (
    Aside,
    Called,
    Event,
    Linked,
    Origin,
    Returned,
    Said,
    Skipped,
    TitledRecord,
    TurnEnded,
    Used,
)
from ..fields import dict_of, json_in, list_of, remember, subagent_id
from ..records import RecordDecoder, count_of, text_of
from .endings import ending_of_error, is_interruption
from .places import Placer, Places
from .prompts import (
    PLAN_OPENING,
    Prompt,
    as_sent_by,
    read_prompt,
    subagent_report,
    texts_in,
    with_attachments,
)
from .queue import PromptQueue, Queued, digest_of
from .records import Block, Record, blocks_of, message_of, user_texts
from .refusals import feedback_in
from .results import details_of, moved_to, output_of, structured
from .rewinds import Rewinds

_SILENT_TYPES = frozenset(
    """
    progress file-history-snapshot file-history-delta last-prompt permission-mode mode bridge-session
    agent-name agent-color agent-setting started result fork-context-ref frame-link tag task-summary
    attribution-snapshot content-replacement speculation-accept marble-origami-commit marble-origami-snapshot
    api-request api-request-route api-request-shape api-request-blob atis-latch tools-used call-started
    cost-state relocated
    """.split()
)
_HOUSEKEEPING_AGENTS = ("agent-aprompt_suggestion", "agent-acompact")
_PLACEHOLDERS = ("", "(no content)", "No response requested.")
_CALL_BLOCKS = ("tool_use", "server_tool_use", "mcp_tool_use")
_AGENT_TOOLS = ("Task", "Agent")
_PLAIN_BLOCKS = ("text", "image", "document", "redacted_thinking")
_NO_TURN = ("client", "shell", "setting", "bare_command")
_SLASH_COMMAND = re.compile(r"/[\w:-]+(\s|$)")
_decode = RecordDecoder(Record)


class _Command(Struct, array_like=True):
    """A slash command without arguments, which is a prompt if the model answers it."""

    name: str
    time: str | None
    uid: str
    parent_uid: str


class _State(Struct, omit_defaults=True):
    queue: PromptQueue = msgspec.field(default_factory=PromptQueue)
    rewinds: Rewinds = msgspec.field(default_factory=Rewinds)
    places: Places = msgspec.field(default_factory=Places)
    command: _Command | None = None
    reply: str = ""
    has_custom_title: bool = False
    has_prompt: bool = False
    open_calls: dict[str, str] = {}  # to their tools


class ClaudeParser(Parser):
    def __init__(self, role: FileRole, read_attachment: AttachmentReader) -> None:
        super().__init__(role, read_attachment)
        self._state = _State()
        self._last_usage: object = None  # Each part of a reply repeats it.
        self._is_subagent = bool(role.parent) and base_name(role.relative).startswith("agent-")
        self._placer = Placer(self, self._state.places, is_subagent=self._is_subagent)
        if self._is_subagent:
            facts = self.sessions[role.session]
            facts.hidden = base_name(role.relative).startswith(_HOUSEKEEPING_AGENTS)
            facts.title = self._subagent_description()

    def save(self) -> Any:
        return msgspec.to_builtins(self._state)

    def load(self, state: Any) -> None:
        self._state = msgspec.convert(state, _State)
        self._placer = Placer(self, self._state.places, is_subagent=self._is_subagent)

    def parse(self, line: bytes) -> Iterator[Event]:
        for record in _decode(line):
            if isinstance(record, Skipped):
                yield record
                continue
            kind = record.type
            if kind == "assistant":
                yield from self._assistant(record, self._placer.session_of(record))
            elif kind == "user":
                yield from self._user(record, self._placer.session_of(record))
            elif kind == "system":
                yield from self._system(record, self._placer.session_of(record))
            elif kind == "attachment":
                yield from self._attachment(record, self._placer.session_of(record))
            elif kind == "queue-operation":
                self._queue_operation(record)
            elif kind in ("summary", "ai-title", "custom-title"):
                yield from self._title(record)
            elif kind == "pr-link":
                yield Linked(self.role.session, text_of(record.pr_url))
            elif kind == "worktree-state":
                self._placer.note_worktree(record)
            elif text_of(kind) not in _SILENT_TYPES:
                self.count_unknown(text_of(kind) or "no type")
            elif record.is_sidechain and not self._is_subagent:
                self._placer.session_of(record)

    def _assistant(self, record: Record, session: str) -> Iterator[Event]:
        message, state = message_of(record), self._state
        state.rewinds.note_reply(record)
        if message.model == "<synthetic>" or record.is_api_error_message:
            if ending := ending_of_error(record):
                yield TurnEnded(session, ending)
            return
        if message.content is None:
            self.count_unknown("assistant without content")
        time, uid = standard_time(record.timestamp), text_of(record.uuid)
        reply = text_of(message.id) or uid
        if reply != state.reply and session == self.role.session:
            state.reply = reply
            if command := state.command:
                state.command = None
                yield self._answered(command)
            state.queue.note_reply(time)
            if state.queue.waiting:
                yield from map(self._from_queue, state.queue.delivered_before(time))
        if isinstance(message.model, str):
            self.sessions[session].model = message.model
        for block in blocks_of(message):
            if block.type in _CALL_BLOCKS:
                call, tool = text_of(block.id), text_of(block.name) or "tool"
                self._track_call(call, tool, block.input)
                yield Called(session, call, tool, block.input, time, uid, reply, self.sessions[session].cwd)
            elif block.type == "thinking":
                if text := text_of(block.thinking).strip():
                    yield Aside(session, "thinking", text, time, uid, reply)
            elif block.tool_use_id:  # The provider ran the tool, so the reply holds its result.
                yield from self._result(record, session, block)
            else:
                self._count_if_unknown(block)
                if (text := text_of(block.text).strip()) not in _PLACEHOLDERS:
                    yield Said(session, "assistant", text, time, uid, reply)
        if (usage := message.usage) is not None and (reply, usage) != self._last_usage:
            self._last_usage = reply, usage
            fresh = count_of(usage.input_tokens) + count_of(usage.cache_creation_input_tokens)
            cached = count_of(usage.cache_read_input_tokens)
            yield Used(session, reply, fresh, count_of(usage.output_tokens), cached)

    def _answered(self, command: _Command) -> Said:
        replaces = self._state.rewinds.replaced_by(Record(uuid=command.uid, parent_uuid=command.parent_uid))
        name, time, uid = command.name, command.time, command.uid
        return Said(self.role.session, "user", name, time, uid, origin="command", replaces=replaces)

    def _count_if_unknown(self, block: Block) -> None:
        """Its `text` is read all the same, but it may hold more."""
        if block.type not in _PLAIN_BLOCKS:
            self.count_unknown(f"{text_of(block.type) or 'untyped'} block")
        elif block.type == "text" and not isinstance(block.text, str):
            self.count_unknown("text block without text")

    def _track_call(self, call: str, tool: str, arguments: Any) -> None:
        remember(self._state.open_calls, call, tool)
        if tool in _AGENT_TOOLS and (prompt := text_of(dict_of(arguments).get("prompt"))):
            remember(self._state.places.tasks, str(digest_of(prompt)), call)

    def _user(self, record: Record, session: str) -> Iterator[Event]:
        blocks, results = blocks_of(message_of(record)), 0
        for block in blocks:
            if block.type == "tool_result":
                results += 1
                yield from self._result(record, session, block)
            else:
                self._count_if_unknown(block)
        if not blocks and message_of(record).content is None:
            self.count_unknown("user without content")
        if results == len(blocks):
            return
        prompt = read_prompt(user_texts(record), is_typed=record.prompt_source == "typed")
        if not results:
            prompt = with_attachments(prompt, [text_of(block.type) for block in blocks])
        is_injected = bool(record.is_meta) or record.prompt_source == "system"
        sent = as_sent_by(prompt, record.origin, is_injected=is_injected and not record.is_compact_summary)
        if sent.kind in _NO_TURN and not (results or record.is_compact_summary):
            self._state.rewinds.note_side_record(record)
        if sent.kind == "client" and is_injected:
            self._state.queue.is_new(prompt.text)  # A scheduled prompt waits in the queue like a typed one.
        if sent.kind == "client" and is_interruption(record):
            yield TurnEnded(session, "interrupted")
        if sent.kind != "client" or not record.is_meta:
            yield from self._prompt(record, session, sent)

    def _prompt(self, record: Record, session: str, prompt: Prompt) -> Iterator[Event]:
        state = self._state
        time, uid = standard_time(record.timestamp), text_of(record.uuid)
        is_delegated = self._is_subagent or session != self.role.session
        state.command = None
        if prompt.text and (record.is_compact_summary or prompt.kind == "compaction"):
            yield Aside(session, "compaction", prompt.text, time, uid)
        elif prompt.kind == "shell":
            yield Aside(session, "shell", prompt.text, time, uid)
        elif prompt.kind == "client" or prompt.kind == "compaction":
            yield TurnEnded(session)
        elif is_delegated and prompt.kind != "notice":
            if self._is_subagent and not state.has_prompt and prompt.text == "Warmup":
                self.sessions[session].hidden = True
            state.has_prompt = True
            yield Said(session, "user", prompt.text, time, uid, origin="delegated")
        elif prompt.kind == "agent" or prompt.kind == "notice":
            if state.queue.is_new(prompt.text):
                yield Aside(session, prompt.kind, prompt.text, time, uid)
            yield TurnEnded(session)
        elif prompt.kind == "bare_command":
            state.command = _Command(prompt.text, time, uid, text_of(record.parent_uuid))
            yield TurnEnded(session)
        else:
            yield from self._persons_prompt(record, prompt.text, prompt.kind)

    def _persons_prompt(self, record: Record, text: str, origin: Origin) -> Iterator[Event]:
        state, session = self._state, self.role.session
        time, uid = standard_time(record.timestamp), text_of(record.uuid)
        if (
            not state.has_prompt
            and time
            and any(time < (entry.time or "") for entry in state.queue.waiting[:1])
        ):
            self.sessions[session].forked = True  # A fork's own prompt is queued above the copied history.
        self._placer.note_prompt(record, is_first=not state.has_prompt)
        state.has_prompt = True
        replaces = "" if origin == "setting" else state.rewinds.replaced_by(record)
        waiting = len(state.queue.waiting)
        if not state.queue.is_new(text, starts_turn_at=time):
            return
        state.queue.shown = []
        # Neither a command nor a prompt that came from the queue itself overtakes those that still wait.
        if origin == "typed" and len(state.queue.waiting) == waiting:
            yield from (self._from_queue(entry, delivered=False) for entry in state.queue.overtaken_at(time))
        plan = text_of(record.plan_content).strip()
        text = text if plan[:200] in text else f"{text}\n\n{plan}"
        if plan or text.startswith(PLAN_OPENING):
            origin = "plan"
        yield Said(session, "user", text, time, uid, origin=origin, replaces=replaces)

    def _result(self, record: Record, session: str, block: Block) -> Iterator[Event]:
        call, time = text_of(block.tool_use_id), standard_time(record.timestamp)
        owner, output = self.role.parent or self.role.session, output_of(block)
        if attachment := moved_to(output):
            data = self.read_attachment(owner, attachment)
            output = output if data is None else decode(data)
        tool = self._state.open_calls.pop(call, "")
        is_worth_decoding = tool in (*_AGENT_TOOLS, "AskUserQuestion", "") or block.is_error
        fields = structured(record.tool_use_result) if is_worth_decoding else {}
        subagent = self._state.places.started.pop(call, None)
        if agent := text_of(fields.get("agentId")):
            subagent = subagent_id(owner, agent)
        if tool in _AGENT_TOOLS:
            output = subagent_report(output)
        yield Returned(
            session, call, output, time, block.is_error is True, subagent, details_of(record, block)
        )
        uid = text_of(record.uuid)
        if tool in ("AskUserQuestion", "") and (answers := dict_of(fields.get("answers"))):
            lines = (f"{question}\n→ {', '.join(texts_in(answer))}" for question, answer in answers.items())
            yield Said(session, "user", "\n\n".join(lines), time, uid, origin="answer")
        if feedback := feedback_in(record, block, tool, fields, output):
            yield Said(session, "user", feedback, time, uid, origin="feedback")

    def _system(self, record: Record, session: str) -> Iterator[Event]:
        self._state.rewinds.note_side_record(record)
        text = text_of(record.content)
        if record.subtype == "away_summary":
            recap = text.removesuffix("(disable recaps in /config)").strip()
            yield Aside(session, "recap", recap, standard_time(record.timestamp), text_of(record.uuid))
        elif record.subtype == "local_command" and text.lstrip().startswith("<command-"):
            yield from self._prompt(record, session, read_prompt([text]))
        if record.subtype == "local_command":
            self._state.command = None

    def _attachment(self, record: Record, session: str) -> Iterator[Event]:
        self._state.rewinds.note_side_record(record)
        queued, queue = record.attachment, self._state.queue
        if not queued or queued.type != "queued_command":
            return
        written = read_prompt(texts_in(queued.prompt))
        if not queue.is_new(written.text):
            return
        origin = queued.origin or record.origin or {"kind": queued.command_mode}
        is_injected = bool(queued.is_meta) or queued.command_mode not in ("prompt", None)
        prompt = as_sent_by(written, origin, is_injected=is_injected)
        time, uid = standard_time(record.timestamp), text_of(record.uuid)
        if prompt.kind == "agent" or prompt.kind == "notice":
            yield Aside(session, prompt.kind, prompt.text, time, uid)
        elif prompt.kind in ("typed", "command"):
            queue.note_shown(digest_of(prompt.text))
            kinds = [text_of(dict_of(block).get("type")) for block in list_of(queued.prompt)]
            yield Said(session, "user", with_attachments(prompt, kinds).text, time, uid, origin="queued")

    def _queue_operation(self, record: Record) -> None:
        queue, prompt = self._state.queue, read_prompt(texts_in(record.content))
        time = standard_time(record.timestamp)
        if not (self._state.has_prompt or self.sessions[self.role.session].cwd):
            self._state.places.is_streamed = True
        # A queued slash command is always written again, in its tagged form.
        if prompt.kind not in ("typed", "agent", "notice") or _SLASH_COMMAND.match(prompt.text):
            prompt = Prompt("", "client")
        if record.operation == "enqueue":
            queue.add(prompt, time)
        elif record.operation == "popAll":
            queue.withdraw_all()
        elif record.operation in ("dequeue", "remove"):
            entry = queue.take(prompt.text, record.operation, time)
            if entry and record.reason not in (None, "absorbed_mid_turn"):
                queue.drop(entry)

    def _from_queue(self, entry: Queued, *, delivered: bool = True) -> Event:
        session, uid = self.role.session, entry.time or ""
        if entry.kind == "agent" or entry.kind == "notice":
            return Aside(session, entry.kind, entry.text, entry.time, uid)
        if not delivered:
            return Aside(session, "queued", entry.text, entry.time, uid)
        return Said(session, "user", entry.text, entry.left_at or entry.time, uid, origin="queued")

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
        return text_of(
            dict_of(json_in(self.read_attachment(self.role.parent or "", meta))).get("description")
        )
