"""Codex CLI's rollouts.

A rollout holds each message twice: as the `response_item` that the model saw, and as an `event_msg` for the
screen. The events change between versions, so the conversation is read from the items alone.
"""

import functools
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import msgspec
from msgspec import Struct

from ..text.times import standard_time
from .base import AttachmentReader, FileRole, Parser, Source
from .events import Aside, Called, Event, Returned, Said, Skipped, TurnEnded, Used, Withdrew
from .fields import dict_of, first_records, id_of, json_in, list_of, own_id
from .records import RecordDecoder, count_of, text_of

_FILE_NAME = re.compile(r"rollout-(\d{4})-(\d\d)-(\d\d)(?:T\d\d-\d\d-\d\d)?-([0-9a-f-]{36})?", re.I)
_INJECTED = re.compile(
    r"# AGENTS\.md instructions|Warning: (?:apply_patch was requested|The maximum number of unified exec)"
    r"|</?image(?: name=[^>]*)?>$"
    r"|<(?:environment_context|user_instructions|turn_aborted|skill|subagent_notification|hook_prompt"
    r"|codex_internal_context|goal_context|recommended_plugins|collaboration_mode|user_action"
    r"|permissions instructions|(?:skills|apps|plugins)_instructions|app-context|image_resize_notice)[ >]"
)
_EDITOR_CONTEXT = re.compile(r"(?:#|<in-app-).*?^#+ My request(?: for Codex)?:?[ \t]*$\n?", re.S | re.M)
_SUMMARY_OPENING = "Another language model started to solve this problem"
_SHELL_TAGS = re.compile(r"</?(?:user_shell_command|command|result)>\n?")
_OUTPUT_HEADER = re.compile(
    r"(?:(?:Chunk ID:|Wall time:|Original token count:|Total output lines:|Process running with) .*\n"
    r"|(?:Exit code:|Process exited with code) (-?\d{1,10})\n)+Output:\n?"
)
_FAILURE = re.compile(
    r"apply_patch verification failed|failed to parse function arguments|execution error|aborted by user"
    r"|(?:exec_command|write_stdin) failed|(?:exec command|patch) rejected|unsupported call|failed in sandbox"
)
_SILENT_TYPES = frozenset(
    {"world_state", "token_usage_record", "inter_agent_communication", "inter_agent_communication_metadata"}
    | {"ghost_snapshot", "compaction", "compaction_summary", "context_compaction", "other"}
    | {"tool_search_call", "tool_search_output", "image_generation_call"}
)
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "web_search_call")
_MOST_TURNS = 100
_HOUSEKEEPING = ("compact", "memory_consolidation", {"other": "guardian"})


class _Payload(Struct, gc=False):
    """Every field that is read from any kind of payload. The rest, most of the bytes, is never decoded."""

    type: Any = None
    id: Any = None
    timestamp: Any = None
    cwd: Any = None
    git: Any = None
    source: Any = None
    parent_thread_id: Any = None
    subagent_history_start_ordinal: Any = None
    model: Any = None
    role: Any = None
    content: Any = None
    summary: Any = None
    message: Any = None
    name: Any = None
    namespace: Any = None
    call_id: Any = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    output: Any = None
    info: Any = None
    thread_name: Any = None
    num_turns: Any = None


class _Line(_Payload, gc=False):
    """The earliest rollouts have no wrapper: a line is its own payload."""

    payload: _Payload | None = None
    ordinal: Any = None
    record_type: Any = None

    @property
    def header(self) -> _Payload | None:
        if self.type == "session_meta":
            return self.payload
        return self if self.type is None and self.id and self.timestamp else None


_decode = RecordDecoder(_Line)


class CodexSource(Source):
    name = "codex"
    label = "Codex CLI"

    def roots(self) -> list[Path]:
        home = Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser().absolute()
        return [home / "sessions", home / "archived_sessions"]

    def may_hold(self, name: str) -> bool:
        return name.startswith("rollout-") and name.endswith((".jsonl", ".jsonl.zst"))

    def identify(self, path: Path) -> FileRole | None:
        if not self.may_hold(path.name):
            return None
        with self.open(path) as file:
            lines = first_records(file, _decode)
        header = next((line.header for line in lines if line.header), _Payload())
        named = _FILE_NAME.match(path.name)
        # The name stands in for a damaged header, but not for one that is still being written.
        session = id_of(header.id) or (lines and named and named[4])
        if not session:
            return None
        spawn = dict_of(dict_of(dict_of(header.source).get("subagent")).get("thread_spawn"))
        parent = id_of(header.parent_thread_id) or id_of(spawn.get("parent_thread_id")) or None
        # An archived or compressed rollout is restored as an ordinary one, which `codex resume` finds.
        relative = "/".join([*(named.groups()[:3] if named else ()), path.name.removesuffix(".zst")])
        title = _thread_names(path).get(session)
        return FileRole(own_id(session, parent), relative, parent, hints={"title": title} if title else {})

    def open(self, path: Path) -> IO[bytes]:
        return io.BufferedReader(_Decompressed(path)) if path.suffix == ".zst" else path.open("rb")

    def parser(self, role: FileRole, read_attachment: AttachmentReader) -> "CodexParser":
        return CodexParser(role, read_attachment)

    def resume_command(self, session_id: str) -> list[str]:
        return ["codex", "resume", session_id]


class _Decompressed(io.RawIOBase):
    """Reports damage as any other unreadable file does."""

    def __init__(self, path: Path) -> None:
        import zstandard

        self._damage = zstandard.ZstdError
        self._reader: Any = None  # `close` runs even if the file cannot be opened.
        self._reader = zstandard.ZstdDecompressor().stream_reader(path.open("rb"), read_across_frames=True)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._reader.readinto(buffer))
        except self._damage as error:
            raise OSError(0, "not valid Zstandard data") from error

    def close(self) -> None:
        if self._reader:
            self._reader.close()
        super().close()


def _thread_names(rollout: Path) -> dict[str, str]:
    """The names that people gave their threads, which Codex keeps beside its sessions folder."""
    for folder in rollout.parents[:4]:
        if folder.name in ("sessions", "archived_sessions"):
            index = folder.with_name("session_index.jsonl")
            try:
                return _read_thread_names(index, index.stat().st_mtime_ns) if index.is_file() else {}
            except OSError:
                break
    return {}


@functools.lru_cache(maxsize=2)
def _read_thread_names(index: Path, _changed_at: int) -> dict[str, str]:
    entries = (dict_of(json_in(line)) for line in index.read_bytes().split(b"\n"))
    return {text_of(entry.get("id")): text_of(entry.get("thread_name")) for entry in entries}


class _State(Struct, omit_defaults=True):
    started: str | None = None  # the only time that the earliest rollouts record
    own_from: int = 0  # a subagent's lines before this ordinal are copied from its parent
    moment: str | None = None
    items_in_moment: int = 0
    turns: list[list[str]] = []  # uids of the latest turns' messages, which a rollback takes back
    replying: bool = False
    questions: dict[str, str] = {}  # those last put to the person, by id
    waiting: dict[str, str] = {}  # calls whose output says more than its text, to their tools


class CodexParser(Parser):
    def __init__(self, role: FileRole, read_attachment: AttachmentReader) -> None:
        super().__init__(role, read_attachment)
        self._session = role.session
        self.load({})

    def save(self) -> Any:
        return msgspec.to_builtins(self._state)

    def load(self, state: Any) -> None:
        self._state = msgspec.convert(state, _State)
        facts = self.sessions[self._session]
        facts.title = self.role.hints.get("title") or facts.title

    def parse(self, line: bytes) -> Iterator[Event]:
        for record in _decode(line):
            if isinstance(record, Skipped):
                yield record
            elif header := record.header:
                self._header(header, standard_time(header.timestamp or record.timestamp))
            elif not isinstance(record.ordinal, int) or record.ordinal >= self._state.own_from:
                for event in self._line(record, standard_time(record.timestamp) or self._state.started):
                    self._track_turn(event)
                    yield event

    def _track_turn(self, event: Event) -> None:
        state = self._state
        if isinstance(event, Said) and event.type == "user" and event.origin != "answer":
            state.turns = [*state.turns[-_MOST_TURNS:], []]
        if isinstance(event, Said | Called | Aside) and state.turns:
            # Thinking or a call that opens a reply lends its uid to the message that holds it.
            if isinstance(event, Said) or not state.replying:
                state.turns[-1].append(event.uid)
            if not isinstance(event, Aside) or event.kind == "thinking":
                state.replying = not isinstance(event, Said) or event.type == "assistant"
        elif isinstance(event, TurnEnded):
            state.replying = False

    def _header(self, header: _Payload, time: str | None) -> None:
        facts = self.sessions[self._session]
        if own_id(id_of(header.id), self.role.parent) != self._session:
            return  # A fork copies the header of the rollout that it came from.
        # Another version of the file starts here, and its items must get the ids that they had before.
        self._state = _State(time, own_from=count_of(header.subagent_history_start_ordinal))
        facts.cwd = facts.cwd or text_of(header.cwd)
        facts.note_branch(text_of(dict_of(header.git).get("branch")))
        role = dict_of(header.source).get("subagent")
        facts.hidden = role in _HOUSEKEEPING
        facts.automated = header.source in ("exec", "mcp") or bool(role and not self.role.parent)

    def _line(self, line: _Line, time: str | None) -> Iterator[Event]:
        payload, facts = line.payload, self.sessions[self._session]
        if payload is None:
            if not line.record_type:
                yield from self._item(line, time)
        elif line.type == "response_item":
            yield from self._item(payload, time)
        elif line.type == "event_msg":
            yield from self._event(payload)
        elif line.type == "turn_context":
            facts.cwd = facts.cwd or text_of(payload.cwd)
            facts.model = text_of(payload.model) or facts.model
        elif line.type == "compacted":
            if text := text_of(payload.message).strip():
                yield Aside(self._session, "compaction", text, time, self._next_uid(time))
        elif text_of(line.type) not in _SILENT_TYPES:
            self.count_unknown(text_of(line.type) or "no type")

    def _next_uid(self, time: str | None) -> str:
        """Items have no ids. Their time serves, with a count where several share it."""
        state = self._state
        state.items_in_moment = state.items_in_moment + 1 if time == state.moment else 1
        state.moment = time
        return f"{self._session[-12:]}/{time}/{state.items_in_moment}"

    def _event(self, event: _Payload) -> Iterator[Event]:
        if event.type == "token_count":
            total, last = (
                dict_of(dict_of(event.info).get(f"{part}_token_usage")) for part in ("total", "last")
            )
            if usage := last or total:
                # A count is repeated when the rate limits change. The running total identifies it.
                key = f"{total.get('input_tokens')}/{total.get('output_tokens')}" if last else "total"
                cached = count_of(usage.get("cached_input_tokens"))
                fresh = max(count_of(usage.get("input_tokens")) - cached, 0)
                yield Used(self._session, key, fresh, count_of(usage.get("output_tokens")), cached)
        elif event.type == "turn_aborted":
            yield TurnEnded(self._session)
        elif event.type == "thread_rolled_back" and (count := count_of(event.num_turns)):
            turns = self._state.turns
            self._state.turns = turns[:-count]
            yield Withdrew(self._session, [uid for turn in turns[-count:] for uid in turn])
        elif event.type == "thread_name_updated" and "title" not in self.role.hints:
            self.sessions[self._session].title = text_of(event.thread_name).strip()

    def _item(self, item: _Payload, time: str | None) -> Iterator[Event]:
        kind, session = text_of(item.type), self._session
        if kind == "message" and item.role == "assistant":
            if text := "\n\n".join(_texts(item.content)).strip():
                yield Said(session, "assistant", text, time, self._next_uid(time))
        elif (kind == "message" and item.role == "user") or (kind == "agent_message" and self.role.parent):
            yield from self._prompt(item.content, time)
        elif kind == "reasoning":
            if text := "\n\n".join(_texts(item.content) or _texts(item.summary)).strip():
                yield Aside(session, "thinking", text, time, self._next_uid(time))
        elif kind in _CALLS:
            yield from self._call(item, time)
        elif kind in ("function_call_output", "custom_tool_call_output", "local_shell_call_output"):
            yield from self._output(item, time)
        elif kind not in _SILENT_TYPES and kind not in ("message", "agent_message"):
            self.count_unknown(kind or "no type")

    def _prompt(self, content: Any, time: str | None) -> Iterator[Event]:
        facts, words = self.sessions[self._session], []
        for text in map(str.strip, _texts(content)):
            if text.startswith("<user_shell_command>"):
                yield Aside(
                    self._session, "shell", _SHELL_TAGS.sub("", text).strip(), time, self._next_uid(time)
                )
            elif text.startswith(_SUMMARY_OPENING):
                yield Aside(self._session, "compaction", text, time, self._next_uid(time))
            elif not _INJECTED.match(text):
                context = _EDITOR_CONTEXT.match(text)
                words.append(text[context.end() :].strip() if context else text)
            elif not facts.cwd and (cwd := re.search(r"(?:<cwd>|working directory: )([^<\n]+)", text)):
                facts.cwd = cwd[1].strip()
        has_image = any(dict_of(part).get("type") == "input_image" for part in list_of(content))
        if text := "\n\n".join(filter(None, words)) or ("[attachment]" if has_image else ""):
            uid = self._next_uid(time)
            yield Said(
                self._session, "user", text, time, uid, origin="delegated" if self.role.parent else "typed"
            )

    def _call(self, item: _Payload, time: str | None) -> Iterator[Event]:
        tool, arguments = text_of(item.name) or "tool", item.input
        if item.type == "function_call":
            arguments = dict_of(json_in(item.arguments)) or item.arguments
        elif item.type != "custom_tool_call":
            tool = "shell" if item.type == "local_shell_call" else "web_search"
            arguments = {key: value for key, value in dict_of(item.action).items() if value and key != "type"}
        if text_of(item.namespace).startswith("mcp"):
            tool = f"{item.namespace.rstrip('_')}__{tool.lstrip('_')}"
        state, uid = self._state, text_of(item.call_id) or text_of(item.id) or self._next_uid(time)
        if tool in ("spawn_agent", "request_user_input"):
            state.waiting[uid] = tool
            for question in map(dict_of, list_of(dict_of(arguments).get("questions"))):
                state.questions[text_of(question.get("id"))] = text_of(question.get("question"))
        cwd = self.sessions[self._session].cwd
        yield Called(self._session, uid, tool, arguments, time, uid, cwd=cwd)
        if item.type == "web_search_call":
            yield Returned(self._session, uid, "", time)  # Its results are never recorded.

    def _output(self, item: _Payload, time: str | None) -> Iterator[Event]:
        state, call = self._state, text_of(item.call_id)
        output, failed = _read_output(item.output)
        details = dict_of(json_in(output)) if state.waiting.pop(call, None) else {}
        agent = id_of(details.get("agent_id"))
        yield Returned(self._session, call, output, time, failed, own_id(agent, self._session) or None)
        answers = [
            f"{state.questions.pop(key, key)}\n→ {', '.join(chosen)}"
            for key, answer in dict_of(details.get("answers")).items()
            if (chosen := _texts(dict_of(answer).get("answers")))
        ]
        if answers:
            yield Said(self._session, "user", "\n\n".join(answers), time, call, origin="answer")


def _texts(content: Any) -> list[str]:
    parts = content if isinstance(content, list) else [content]
    return [text for part in parts if (text := text_of(part) or text_of(dict_of(part).get("text")))]


def _read_output(output: Any) -> tuple[str, bool]:
    """A tool's text without the client's framing, and whether the call failed."""
    if isinstance(output, dict):
        text, failed = _read_output("\n".join(_texts(output.get("content"))))
        return text, failed or output.get("success") is False
    text, code = "\n".join(_texts(output)), None
    if header := _OUTPUT_HEADER.match(text):
        text, code = text[header.end() :], int(header[1] or 0)
    elif text.startswith("{") and '"metadata"' in text[-200:]:
        framed = dict_of(json_in(text))
        if isinstance(framed.get("output"), str):
            text, code = framed["output"], dict_of(framed.get("metadata")).get("exit_code")
    if code:
        return f"Exit code {code}\n{text}", True
    return text, code is None and _FAILURE.match(text) is not None
