"""Reads the lines that `rows.py` makes of the editor's chats.

Cursor rewrites a bubble as it streams, so nothing is yielded until all has been read. A bubble has the place
of its first state and the words of its last.
"""

from collections.abc import Iterator
from typing import Any

from ...calls.details import FileTexts
from ...text.times import standard_time
from ..base import AttachmentReader, FileRole, UnknownFormat
from ..conversation import IMAGE, ConversationParser, text_in
from ..events import Event, Skipped
from ..fields import dict_of, id_of, json_in, list_of
from ..records import text_of
from .projects import folder_of, path_of
from .prompts import is_follow_up

_NEWEST_BUBBLE_VERSION = 3
_BUBBLE_FIELDS = """
    type text rawText thinking toolFormerData createdAt timingInfo tokenCount modelInfo images fileTexts
    isSimulatedMsg
    """.split()
_OUTPUT_KEYS = ("output", "contents", "markdown", "result")
_UNFINISHED = ("loading", "pending", "running")


class ChatParser(ConversationParser):
    def __init__(self, role: FileRole, read_attachment: AttachmentReader) -> None:
        super().__init__(role, read_attachment)
        self._chat: dict[str, Any] = {}
        self._last = ""
        self._bubbles: dict[str, tuple[str, dict[str, Any]]] = {}  # by id: the one before, and its fields
        self._tasks: dict[str, dict[str, Any]] = {}
        self._unknown_versions: set[int] = set()

    def read(self, record: dict[str, Any]) -> Iterator[Event]:
        data = dict_of(record.get("data"))
        if record.get("row") == "chat":
            self._chat, self._last = data, text_of(record.get("last"))
            self.facts.cwd = self.facts.cwd or folder_of(data)
        elif "damaged" in data or (record.get("row") == "unknown" and not record.get("version")):
            yield Skipped("skipped.invalid_json")
        elif record.get("row") == "unknown":
            raise UnknownFormat(record["version"])
        else:
            fields = {key: data[key] for key in _BUBBLE_FIELDS if key in data}
            self._bubbles[text_of(record.get("id"))] = (text_of(record.get("after")), fields)
            self.facts.cwd = self.facts.cwd or path_of(next(iter(list_of(data.get("workspaceUris"))), ""))
            version = data.get("_v")
            if (
                isinstance(version, int)
                and version > _NEWEST_BUBBLE_VERSION
                and version not in self._unknown_versions
            ):
                self._unknown_versions.add(version)
                raise UnknownFormat(version)

    def finish(self) -> Iterator[Event]:
        self._describe_session()
        self.time, reply = standard_time(self._chat.get("createdAt")), ""
        for name, (after, bubble) in self._bubbles.items():
            timing = dict_of(bubble.get("timingInfo"))
            time = standard_time(bubble.get("createdAt") or timing.get("clientRpcSendTime")) or self.time
            is_prompt = bubble.get("type") in (1, "user")
            # Thinking, words and each call have a bubble of their own. New words begin a new message.
            follows = self.tree.latest == after
            reply = reply if reply and follows and not (is_prompt or bubble.get("text")) else name
            self.tree.add(name, reply, after=after)
            self.begin(reply, time)
            if is_prompt:
                reply = ""
                yield from self._prompt(bubble)
            elif bubble.get("type") in (2, "ai"):
                yield from self._reply(name, bubble)
            else:
                self.count_unknown(bubble.get("type", "no type"))
        summary = dict_of(dict_of(self._chat.get("latestConversationSummary")).get("summary"))
        yield from self.aside("compaction", summary.get("summary"))
        self.tree.latest = self._last if self._last in self.tree.entries else self.tree.latest
        yield from super().finish()

    def _describe_session(self) -> None:
        chat, facts = self._chat, self.facts
        facts.title = text_of(chat.get("name")).strip()
        facts.parent = (
            facts.parent or id_of(dict_of(chat.get("subagentInfo")).get("parentComposerId")) or None
        )
        facts.model = text_of(dict_of(chat.get("modelConfig")).get("modelName"))
        facts.note_branch(text_of(chat.get("createdOnBranch")))

    def _prompt(self, bubble: dict[str, Any]) -> Iterator[Event]:
        text = text_in(
            [bubble.get("text") or bubble.get("rawText"), *[IMAGE] * len(list_of(bubble.get("images")))]
        )
        if bubble.get("isSimulatedMsg") or is_follow_up(text):
            return self.aside("notice", text)
        return self.prompt(text)

    def _reply(self, name: str, bubble: dict[str, Any]) -> Iterator[Event]:
        self.facts.model = text_of(dict_of(bubble.get("modelInfo")).get("modelName")) or self.facts.model
        yield from self.aside("thinking", text_in(bubble.get("thinking")))
        yield from self.reply(bubble.get("text") or bubble.get("rawText"))
        call = dict_of(bubble.get("toolFormerData"))
        if call.get("name"):
            yield from self._tool(
                text_of(call.get("toolCallId")) or name, call, dict_of(bubble.get("fileTexts"))
            )
        tokens = dict_of(bubble.get("tokenCount"))
        if any(tokens.values()):
            yield self.usage(
                fresh=[tokens.get("inputTokens")], written=[tokens.get("outputTokens")], cached=0
            )

    def _tool(self, call_id: str, call: dict[str, Any], files: dict[str, Any]) -> Iterator[Event]:
        result, extra = dict_of(json_in(call.get("result"))), dict_of(call.get("additionalData"))
        before, after = (
            text if isinstance(text, str) else None for text in map(files.get, ("before", "after"))
        )
        yield self.call(call_id, call["name"], self._arguments(call, result, before, after))
        if call.get("status") in _UNFINISHED:
            return
        error = dict_of(json_in(call.get("error")))
        reason = (
            error.get("modelVisibleErrorMessage")
            or error.get("clientVisibleErrorMessage")
            or call.get("error")
        )
        outputs = (
            reason,
            *map(result.get, _OUTPUT_KEYS),
            "" if "afterContentId" in result else call.get("result"),
        )
        refused = result.get("rejected") is True or call.get("userDecision") == "rejected"
        is_cancelled = refused or call.get("status") == "cancelled"
        yield self.result(
            call_id,
            next(filter(None, map(text_of, outputs)), ""),
            failed=is_cancelled or "error" in (call.get("status"), extra.get("status")),
            has_outcome=not is_cancelled,
            exit_code=result.get("exitCodeV2", result.get("exitCode")),
            subagent=id_of(extra.get("subagentComposerId") or result.get("agentId")),
            file_texts=lambda: FileTexts(before, after),
        )

    def _arguments(
        self, call: dict[str, Any], result: dict[str, Any], before: str | None, after: str | None
    ) -> Any:
        """`rawArgs` is what the model wrote, where it is kept; `params` is what the editor made of it."""
        written, made = json_in(call.get("rawArgs")), dict_of(json_in(call.get("params")))
        if written is None and text_of(call.get("rawArgs")).startswith("*** Begin Patch"):
            return call["rawArgs"]
        fields = dict(dict_of(written) or made)
        fields.pop("parsingResult", None)
        if text_of(call["name"]).startswith("edit_file_v2"):
            path = made.get("relativeWorkspacePath") or fields.get("path") or fields.get("file_path")
            if after is not None:
                return {"file_path": path, **_change(before, after)}
            if not dict_of(written):
                return {"file_path": path, "new_string": text_of(made.get("streamingContent"))}
        if "code_edit" in fields and (edits := _edits_in(dict_of(result.get("diff")))):
            del fields["code_edit"]  # The model's sketch, from which another model made the change.
            fields["edits"] = edits
        if "todo" in text_of(call["name"]):
            fields["todos"] = result.get("finalTodos") or merged_tasks(self._tasks, fields)
        return fields


def merged_tasks(known: dict[str, dict[str, Any]], update: dict[str, Any]) -> list[dict[str, Any]]:
    """Bring `known` up to date and return the whole list: with `merge`, a call names only what changed."""
    if not update.get("merge"):
        known.clear()
    for task in map(dict_of, list_of(update.get("todos"))):
        name = str(task.get("id") or task.get("content"))
        known[name] = {**known.get(name, {}), **task}
    return list(known.values())


def _edits_in(diff: dict[str, Any]) -> list[dict[str, str]]:
    """Each line of a chunk opens with `-`, `+` or a space, and then a space. Empty for a new file."""
    edits = []
    for chunk in map(dict_of, list_of(diff.get("chunks"))):
        lines = text_of(chunk.get("diffString")).split("\n")
        old = "\n".join(line[2:] for line in lines if not line.startswith("+"))
        new = "\n".join(line[2:] for line in lines if not line.startswith("-"))
        if not old:
            return []
        edits.append({"old_string": old, "new_string": new})
    return edits


def _shared_start(old: list[str], new: list[str]) -> int:
    differing = (place for place, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))


def _change(before: str | None, after: str) -> dict[str, str]:
    """The arguments of an edit, given the whole file on both sides of it."""
    if not before:
        return {"content": after}
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    start = _shared_start(old, new)
    shared_end = _shared_start(old[start:][::-1], new[start:][::-1])
    # A line on each side, so that an insertion too has a text to replace.
    first, kept = max(start - 1, 0), max(shared_end - 1, 0)
    return {
        "old_string": "".join(old[first : len(old) - kept]),
        "new_string": "".join(new[first : len(new) - kept]),
    }
