"""Gemini CLI's chats.

Both forms rewrite messages: a `.json` file whole, a `.jsonl` file by appending the message again. So nothing
is yielded until all has been read. A message has the place of its first write and the words of its last.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..encoding import decode
from ..times import standard_time
from .base import AttachmentReader, FileRole, Parser, Source
from .claude.records import subagent_id
from .events import Aside, Called, Event, Origin, Returned, Said, Skipped, Used
from .fields import dict_of, first_records, id_of, json_in, list_of, own_id
from .lines import LONGEST_LINE
from .records import RecordDecoder, count_of, text_of

_INJECTED_BLOCK = re.compile(r"^<(session_context|hook_context)>.*?(?:</\1>|\Z)", re.DOTALL | re.MULTILINE)
_INJECTED_OPENINGS = (
    "This is the Gemini CLI. We are setting up the context",
    "System: Please continue.",
    "System: Potential loop detected",
    "Here is the user's editor context as a JSON object",
    "Here is a summary of changes in the user's editor context",
)
_ACKNOWLEDGEMENTS = ("Got it. Thanks for the context!", "Got it. Thanks for the additional context!")
_REFERENCED_FILES = "--- Content from referenced files ---"
_MASKED = "<tool_output_masked>"
_NOTICES = ("info", "error", "warning")
_FAILED_COMMAND = re.compile(r"^Exit Code: -?[1-9]", re.MULTILINE)
_LISTED_FOLDER = re.compile(r"(?:^ *- |directory: )((?:/|[A-Za-z]:\\).*)$", re.MULTILINE)
_MCP_SERVER = re.compile(r"\((\S+) MCP Server\)$")
_PATH_KEYS = ("file_path", "absolute_path", "dir_path", "path")

_decode = RecordDecoder(dict[str, Any])


class GeminiSource(Source):
    name = "gemini"
    label = "Gemini CLI"

    def roots(self) -> list[Path]:
        return [Path(os.environ.get("GEMINI_CLI_HOME") or "~").expanduser().absolute() / ".gemini" / "tmp"]

    def may_hold(self, name: str) -> bool:
        return name.endswith((".json", ".jsonl"))

    def identify(self, path: Path) -> FileRole | None:
        parts = path.parts
        nested = parts[-3:-2] == ("chats",) and parts[-2] != "chats"
        in_store = len(parts) > 3 and (nested or parts[-2] == "chats")
        if not (self.may_hold(path.name) and (in_store or path.name.startswith("session-"))):
            return None
        header = _header_of(path)
        session, digest = id_of(header.get("sessionId")), text_of(header.get("projectHash"))
        # Claude Code's records have a `sessionId` too.
        if not session or not (digest or "startTime" in header or "messages" in header):
            return None
        parent = (id_of(parts[-2]) or None) if nested else None
        if header.get("kind") == "subagent" and parent in (None, session):
            # Before they had a folder and ids of their own, subagents wrote under their parent's id.
            parent, session = session, subagent_id(session, text_of(header.get("startTime")))
        relative, cwd = f"{id_of(digest) or 'unknown'}/chats/{path.name}", ""
        if in_store:
            folder = path.parents[2 if nested else 1]
            relative, cwd = path.relative_to(folder.parent).as_posix(), _project_of(folder, digest)
        hints = {"cwd": cwd} if cwd else {}
        return FileRole(
            own_id(session, parent), relative, parent, document=path.suffix == ".json", hints=hints
        )

    def parser(self, role: FileRole, read_attachment: AttachmentReader) -> "GeminiParser":
        return GeminiParser(role, read_attachment)

    def supersedes(self, old: bytes, new: bytes) -> bool:
        before, after = (dict_of(json_in(data)).get("messages") for data in (old, new))
        if not (isinstance(before, list) and isinstance(after, list)) or len(before) > len(after):
            return False
        return all(map(_holds, map(dict_of, after), map(dict_of, before)))

    def resume_command(self, session_id: str) -> list[str]:
        return ["gemini", "--resume", session_id]


def _header_of(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        if path.suffix == ".jsonl":
            return next(iter(first_records(file, _decode)), {})
        data = file.read(LONGEST_LINE)
    # A damaged document still names its session at the top, so it can be archived and reported.
    return dict_of(json_in(data)) or dict(re.findall(r'"(\w+)":\s*"([^"\\]*)"', decode(data[:1000])))


def _project_of(folder: Path, digest: str) -> str:
    """The path that a store's folder stands for, from its own marker or the list of projects."""
    if marked := _read_text(folder / ".project_root").strip():
        return marked
    listed = dict_of(dict_of(json_in(_read_text(folder.parent.parent / "projects.json"))).get("projects"))
    named = [path for path, name in listed.items() if name == folder.name]
    return next((path for path in listed if _sha256(path) == digest), named[0] if named else "")


def _read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes()) if path.is_file() else ""
    except OSError:
        return ""


def _sha256(path: str) -> str:
    import hashlib

    return hashlib.sha256(path.encode(errors="replace")).hexdigest()


def _holds(new: dict[str, Any], old: dict[str, Any]) -> bool:
    """Whether a rewritten message only gained something."""
    if new == old:
        return True
    if new.get("id") != old.get("id"):
        return False
    was, now = _read_message(old), _read_message(new)
    return (
        now.text.startswith(was.text)
        and now.thinking.startswith(was.thinking)
        and list(now.calls)[: len(was.calls)] == list(was.calls)
        and all(call.output in (None, now.calls[key].output) for key, call in was.calls.items())
    )


class _Call(Struct):
    tool: str
    arguments: Any
    time: str | None
    output: str | None
    failed: bool
    agent: str


class _Message(Struct):
    type: str
    time: str | None
    text: str
    thinking: str
    calls: dict[str, _Call]
    model: str
    tokens: dict[str, Any]
    withdrawn: bool = False


class GeminiParser(Parser):
    def __init__(self, role: FileRole, read_attachment: AttachmentReader) -> None:
        super().__init__(role, read_attachment)
        self._facts = self.sessions[role.session]
        self._facts.cwd = role.hints.get("cwd", "")
        self._messages: dict[str, _Message] = {}
        self._live: dict[str, None] = {}  # the messages that the file being read still counts, in order
        self._snapshots: dict[
            str, tuple[str, list[str]]
        ] = {}  # first message, to the latest (time, messages)
        self._copies: dict[str, str] = {}  # ids that compression gave to known messages, to their first ids
        self._tried_folders: set[str] = set()
        self._updated = ""

    def parse(self, line: bytes) -> Iterator[Event]:
        for record in _decode(line):
            if isinstance(record, Skipped):
                yield record
            elif "$rewindTo" in record:
                self._rewind(text_of(record["$rewindTo"]))
            elif "$set" in record:
                self._update(dict_of(record["$set"]))
            elif "$patch" in record:
                self._patch(dict_of(record["$patch"]))
            elif "id" in record:
                self._write(record)
            elif "sessionId" in record:
                self._start_file(record)
            else:
                self.count_unknown(text_of(record.get("type")) or next(iter(record), "no type"))

    def _start_file(self, header: dict[str, Any]) -> None:
        if self._live:
            first = next(iter(self._live))
            latest = self._snapshots.get(first, ("", []))
            self._snapshots[first] = max(latest, (self._updated, list(self._live)), key=lambda seen: seen[0])
        self._live, self._updated = {}, standard_time(header.get("lastUpdated")) or ""
        self._facts.cwd_hash = self._facts.cwd_hash or text_of(header.get("projectHash"))
        self._update({**header, "messages": None})
        records = [record for record in map(dict_of, list_of(header.get("messages"))) if "id" in record]
        updated, before = self._snapshots.get(str(records[0]["id"]) if records else "", ("", []))
        # A resumed `.json` stays beside the `.jsonl` that replaced it, and may be read after it.
        is_stale = "" < self._updated < updated
        for record in records:
            if not (is_stale and str(record["id"]) in self._messages):
                self._write(record)
        if not is_stale:
            self._withdraw([key for key in before if key not in self._live])

    def _update(self, fields: dict[str, Any]) -> None:
        self._facts.title = text_of(fields.get("summary")).strip() or self._facts.title
        self._updated = max(self._updated, standard_time(fields.get("lastUpdated")) or "")
        self._look_for_project(list_of(fields.get("directories")))
        # A batch is what the model now sees. What it leaves out was compressed, not taken back.
        batch = [record for record in map(dict_of, list_of(fields.get("messages"))) if "id" in record]
        listed = {str(record["id"]) for record in batch}
        left_out = (
            {_gist(self._messages[key]): key for key in self._live if key not in listed} if batch else {}
        )
        for record in batch:
            key = str(record["id"])
            if key not in self._messages and (original := left_out.get(_gist(_read_message(record)))):
                self._copies[key] = original
            else:
                self._write(record)

    def _patch(self, patch: dict[str, Any]) -> None:
        for change in map(dict_of, [patch, *list_of(patch.get("updates"))]):
            if known := self._messages.get(text_of(change.get("id"))):
                changed = _read_message({**change, "type": known.type})
                if known.type != "user":  # A prompt is patched only to add what the client attached.
                    known.text = changed.text or known.text
                for key, call in changed.calls.items():
                    if key in known.calls and _is_real(call.output):
                        known.calls[key].output = call.output

    def _write(self, record: dict[str, Any]) -> None:
        key, message = str(record["id"]), _read_message(record)
        if key in self._copies:
            return
        if known := self._messages.get(key):
            message = _merged(known, message)
        elif message.type not in ("user", "gemini", *_NOTICES):
            self.count_unknown(message.type or "no type")
        elif message.type == "user" and not message.text:
            self._look_for_project(_LISTED_FOLDER.findall(_text_in(record.get("content"))))
        for call in message.calls.values():
            self._look_for_project(map(dict_of(call.arguments).get, _PATH_KEYS))
        self._messages[key], self._live[key] = message, None
        self._updated = max(self._updated, message.time or "")

    def _look_for_project(self, paths: Iterable[object]) -> None:
        """A folder at or above a path that the chat mentions may be the one that has the project's hash."""
        for path in () if self._facts.cwd else map(text_of, paths):
            folders = {path[: end.start()] for end in re.finditer(r"[\\/]|$", path[:1000])}
            for folder in folders - self._tried_folders:
                self._tried_folders.add(folder)
                if _sha256(folder) == self._facts.cwd_hash:
                    self._facts.cwd = folder

    def _rewind(self, target: str) -> None:
        target = self._copies.get(target, target)
        order = list(self._messages if target in self._messages and target not in self._live else self._live)
        # Gemini CLI takes an unknown target to mean the start.
        self._withdraw(order[order.index(target) if target in self._messages else 0 :])

    def _withdraw(self, keys: list[str]) -> None:
        for key in keys:
            self._messages[key].withdrawn = True
            self._live.pop(key, None)

    def finish(self) -> Iterator[Event]:
        for key, message in self._messages.items():
            if message.type == "user" and message.text:
                yield self._prompt(key, message)
            elif message.type == "gemini" and message.text not in _ACKNOWLEDGEMENTS:
                yield from self._reply(key, message)

    def _prompt(self, key: str, message: _Message) -> Event:
        session, text = self.role.session, message.text
        if text.startswith("<state_snapshot>"):
            return Aside(session, "compaction", text, message.time, key)
        if text.startswith("I ran the following shell command:"):
            return Aside(session, "shell", text, message.time, key)
        origin: Origin = "delegated" if self.role.parent else "typed"
        if origin == "typed" and (command := re.match(r"/[\w:-]+(\s+|$)", text)):
            origin = "command" if command[1] else "setting"
        return Said(session, "user", text, message.time, key, origin=origin, withdrawn=message.withdrawn)

    def _reply(self, key: str, message: _Message) -> Iterator[Event]:
        session, time, withdrawn = self.role.session, message.time, message.withdrawn
        self._facts.model = message.model or self._facts.model
        if message.thinking:
            yield Aside(session, "thinking", message.thinking, time, key, key)
        if message.text:
            yield Said(session, "assistant", message.text, time, key, key, withdrawn=withdrawn)
        for call_id, call in message.calls.items():
            unique = f"{key}/{call_id}"
            yield Called(
                session, unique, call.tool, call.arguments, call.time or time, key, key, self._facts.cwd
            )
            if call.output is not None:
                agent = own_id(call.agent, session) or None
                yield Returned(session, unique, call.output, call.time or time, call.failed, agent)
        for call_id, call in message.calls.items():
            if call.tool == "ask_user" and (answers := _answers(call)):
                uid = f"{key}/{call_id}"
                yield Said(
                    session, "user", answers, call.time or time, uid, origin="answer", withdrawn=withdrawn
                )
        if message.tokens:
            read, cached, *written = (
                count_of(message.tokens.get(name)) for name in ("input", "cached", "output", "thoughts")
            )
            yield Used(session, key, max(read - cached, 0), sum(written), cached)


def _read_message(record: dict[str, Any]) -> _Message:
    kind, time = text_of(record.get("type")), standard_time(record.get("timestamp"))
    content = record.get("content")
    text = _typed(record.get("displayContent")) or _typed(content) if kind == "user" else _text_in(content)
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
    return _Message(kind, time, text.strip(), "\n\n".join(thoughts).strip(), calls, model, tokens)


def _merged(old: _Message, new: _Message) -> _Message:
    """The last write wins, except where it only reflects what was trimmed from the model's context."""
    calls = dict(old.calls)
    for key, call in new.calls.items():
        keeps_output = key in calls and calls[key].output is not None and not _is_real(call.output)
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


def _is_real(output: str | None) -> bool:
    return output is not None and _MASKED not in output[:200]


def _gist(message: _Message) -> tuple[str, ...]:
    return message.type, message.text, *message.calls


def _parts(content: Any) -> list[dict[str, Any]]:
    parts = content if isinstance(content, list) else [content]
    return [{"text": part} if isinstance(part, str) else dict_of(part) for part in parts]


def _text_in(content: Any) -> str:
    return "".join(text_of(part.get("text")) for part in _parts(content) if not part.get("thought"))


def _typed(content: Any) -> str:
    """What the person wrote, without what the client put around it."""
    parts = _parts(content)
    if any("functionResponse" in part for part in parts):
        return ""
    texts = [text_of(part.get("text")) for part in parts]
    own = (
        _INJECTED_BLOCK.sub("", text) for text in texts if not text.lstrip().startswith(_INJECTED_OPENINGS)
    )
    text = "".join(own).partition(_REFERENCED_FILES)[0]
    has_file = any("inlineData" in part or "fileData" in part for part in parts)
    return text.strip() or ("[attachment]" if has_file else "")


def _read_call(call: dict[str, Any]) -> _Call:
    tool = text_of(call.get("name")) or "tool"
    # Older versions name an MCP tool's server only for display.
    if (server := _MCP_SERVER.search(text_of(call.get("displayName")))) and server[1] not in tool:
        tool = f"mcp_{server[1]}_{tool}"
    found = [
        dict_of(part["functionResponse"]) for part in _parts(call.get("result")) if "functionResponse" in part
    ]
    # A result can hold the responses of all the calls that ran together.
    own = [item for item in found if item.get("id") == call.get("id")] or found
    responses = [dict_of(item.get("response")) for item in own]
    texts = [_text_in(response.get(key)) for response in responses for key in ("output", "content", "error")]
    output = "\n".join(filter(None, [*texts, _text_in(call.get("result"))])) or text_of(
        call.get("resultDisplay")
    )
    failed = call.get("status") in ("error", "cancelled") or any(
        "error" in response for response in responses
    )
    failed |= tool == "run_shell_command" and _FAILED_COMMAND.search(output[-400:]) is not None
    returned = output or responses or failed or call.get("status") == "success"
    time, agent = standard_time(call.get("timestamp")), id_of(call.get("agentId"))
    return _Call(tool, call.get("args"), time, output if returned else None, failed, agent)


def _answers(call: _Call) -> str:
    questions = enumerate(map(dict_of, list_of(dict_of(call.arguments).get("questions"))))
    answers = dict_of(dict_of(json_in(call.output)).get("answers"))
    return "\n\n".join(
        f"{text_of(question.get('question'))}\n→ {answer}"
        for place, question in questions
        if (answer := text_of(answers.get(str(place))))
    )
