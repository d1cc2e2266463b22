"""Replays the writes of a Gemini CLI chat, and turns what is left into events.

Both forms rewrite messages: a `.json` file whole, a `.jsonl` file by appending the message again. So nothing
is yielded until all has been read. A message has the place of its first write and the words of its last.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import Any

from ...text.encoding import decode
from ...text.paths import folder_hash
from ..base import AttachmentReader, FileRole, Parser
from ..endings import ending_of
from ..events import Aside, Called, Event, Origin, Returned, Said, Skipped, TurnEnded, Used, Withdrew
from ..fields import dict_of, list_of, own_id
from ..records import count_of, text_of
from .messages import Call, Message, answers_in, decode_record, gist, is_real, merged, read_message
from .restoring import last_updated
from .results import read_result, text_in

_ACKNOWLEDGEMENTS = ("Got it. Thanks for the context!", "Got it. Thanks for the additional context!")
_NOTICES = ("info", "error", "warning")
_CANCELLED = "Request cancelled."
_API_ERROR = "[API Error"  # Other errors, such as a mistyped command, break off no work.
_LISTED_FOLDER = re.compile(r"(?:^ *- |directory: )((?:/|[A-Za-z]:\\).*)$", re.MULTILINE)
# The start of a path, with what follows it on the line: a folder's name may have spaces.
_MENTIONED_PATH = re.compile(r"(?<![A-Za-z0-9/.~<])(?=((?:/|[A-Za-z]:\\)[^\n\"'`]{1,200}))")
_MOVED_OUTPUT = re.compile(
    r"(?:Output too large|<tool_output_masked>).*?(?:For full output see|Full output available at): "
    r"[^\n]*?[\\/]tool-outputs[\\/]session-([\w-]+)[\\/]([^\n\\/]+?\.txt)",
    re.DOTALL,
)
_LONGEST_STUB = 4000  # how far into a shortened output the path of the whole one is looked for
_MOST_MENTIONS = 20
_PATH_KEYS = ("file_path", "absolute_path", "dir_path", "path")


class GeminiParser(Parser):
    def __init__(self, role: FileRole, read_attachment: AttachmentReader) -> None:
        super().__init__(role, read_attachment)
        self._facts = self.sessions[role.session]
        self._facts.cwd = role.hints.get("cwd", "")
        self._messages: dict[str, Message] = {}
        self._live: dict[str, None] = {}  # the messages that the file being read still counts, in order
        # By a file's first message: when such a file was last updated, and the messages that it then counted.
        self._snapshots: dict[str, tuple[str, list[str]]] = {}
        self._copies: dict[str, str] = {}  # ids that compression gave to known messages, to their first ids
        self._updated = ""

    def parse(self, line: bytes) -> Iterator[Event]:
        for record in decode_record(line):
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
        self._live, self._updated = {}, last_updated(header)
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
        self._updated = max(self._updated, last_updated(fields))
        self._look_for_project(list_of(fields.get("directories")))
        # A batch is what the model now sees. What it leaves out was compressed, not taken back.
        batch = [record for record in map(dict_of, list_of(fields.get("messages"))) if "id" in record]
        listed = {str(record["id"]) for record in batch}
        left_out = (
            {gist(self._messages[key]): key for key in self._live if key not in listed} if batch else {}
        )
        for record in batch:
            key = str(record["id"])
            if key not in self._messages and (original := left_out.get(gist(read_message(record)))):
                self._copies[key] = original
            else:
                self._write(record)

    def _patch(self, patch: dict[str, Any]) -> None:
        for change in map(dict_of, [patch, *list_of(patch.get("updates"))]):
            if known := self._messages.get(text_of(change.get("id"))):
                changed = read_message({**change, "type": known.type})
                if known.type != "user":  # A prompt is patched only to add what the client attached.
                    known.text = changed.text or known.text
                for key, call in changed.calls.items():
                    if key in known.calls and is_real(call.output):
                        known.calls[key].output = call.output

    def _write(self, record: dict[str, Any]) -> None:
        key, message = str(record["id"]), read_message(record)
        if key in self._copies:
            return
        if known := self._messages.get(key):
            message = merged(known, message)
        elif message.type not in ("user", "gemini", *_NOTICES):
            self.count_unknown(message.type or "no type")
        elif message.type == "user" and not message.text:
            self._look_for_project(_LISTED_FOLDER.findall(text_in(record.get("content"))))
        elif not self._facts.cwd:
            self._look_for_project(_paths_in(message.text))
        for call in message.calls.values():
            self._look_for_project(map(dict_of(call.arguments).get, _PATH_KEYS))
            if not self._facts.cwd:
                self._look_for_project(_paths_in(text_of(dict_of(call.arguments).get("command"))))
                self._look_for_project(_paths_in(call.output or ""))
        self._messages[key], self._live[key] = message, None
        self._updated = max(self._updated, message.time or "")

    def _look_for_project(self, paths: Iterable[object]) -> None:
        """A folder at or above a path that the chat mentions may be the one that has the project's hash."""
        if self._facts.cwd:
            return
        for path in map(text_of, paths):
            folders = {path[: end.start()] for end in re.finditer(r"[^\w-]|$", path[:1000])}
            for folder in folders:
                if folder_hash(folder) == self._facts.cwd_hash:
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
        spoken = [(key, message) for key, message in self._messages.items() if message.type not in _NOTICES]
        answered = {key for (key, _), (_, following) in pairwise(spoken) if following.type == "gemini"}
        for key, message in self._messages.items():
            if message.type == "user" and message.text:
                yield self._prompt(key, message, is_answered=key in answered)
            elif message.type == "info" and message.text == _CANCELLED:
                yield TurnEnded(self.role.session, "interrupted")
            elif message.type == "error" and _API_ERROR in message.text:
                yield TurnEnded(self.role.session, ending_of(message.text))
            elif message.type == "gemini" and message.text not in _ACKNOWLEDGEMENTS:
                yield from self._reply(key, message)
        # A reply of calls alone has no words to carry the mark.
        wordless = [key for key, message in spoken if message.withdrawn and not message.text]
        if wordless:
            yield Withdrew(self.role.session, wordless)

    def _prompt(self, key: str, message: Message, *, is_answered: bool) -> Event:
        session, text = self.role.session, message.text
        if text.startswith("<state_snapshot>"):
            return Aside(session, "compaction", text, message.time, key)
        if text.startswith("I ran the following shell command:"):
            return Aside(session, "shell", text, message.time, key)
        origin: Origin = "delegated" if self.role.parent else "typed"
        if origin == "typed" and (command := re.match(r"/[\w:-]+(\s+|$)", text)):
            origin = "command" if command[1] or is_answered else "setting"
        return Said(session, "user", text, message.time, key, origin=origin, withdrawn=message.withdrawn)

    def _reply(self, key: str, message: Message) -> Iterator[Event]:
        session, time, withdrawn = self.role.session, message.time, message.withdrawn
        self._facts.model = message.model or self._facts.model
        if message.thinking:
            yield Aside(session, "thinking", message.thinking, time, key, key)
        if message.text:
            yield Said(session, "assistant", message.text, time, key, key, withdrawn=withdrawn)
        for call_id, call in message.calls.items():
            called_at = call.time or time
            yield Called(session, call_id, call.tool, call.arguments, called_at, key, key, self._facts.cwd)
            if call.output is not None:
                result = read_result(call.tool, self._whole_output(call), call.display, failed=call.failed)
                result.details.has_outcome = not call.is_cancelled
                agent = own_id(call.agent, session) or None
                yield Returned(session, call_id, result.text, called_at, result.failed, agent, result.details)
        for call_id, call in message.calls.items():
            if call.tool == "ask_user" and (answers := answers_in(call)):
                uid = f"{key}/{call_id}"
                yield Said(
                    session, "user", answers, call.time or time, uid, origin="answer", withdrawn=withdrawn
                )
        if message.tokens:
            read, cached, *written = (
                count_of(message.tokens.get(name)) for name in ("input", "cached", "output", "thoughts")
            )
            yield Used(session, key, max(read - cached, 0), sum(written), cached)

    def _whole_output(self, call: Call) -> str:
        """Long output is cut in the chat and kept whole beside it. The path is never opened as written."""
        output = call.output or ""
        moved = _MOVED_OUTPUT.match(output, 0, _LONGEST_STUB)
        if not moved or moved[1] not in (self.role.session, self.role.parent):
            return output
        whole = self.read_attachment(moved[1], f"tool-outputs/{moved[2]}")
        return decode(whole) if whole else output


def _paths_in(text: str) -> list[str]:
    mentions = islice(_MENTIONED_PATH.finditer(text), _MOST_MENTIONS)
    return [mention[1].replace("\\ ", " ") for mention in mentions]
