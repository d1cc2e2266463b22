"""Reads what a call gave: from the output that the model saw, or from Codex's own record of the call."""

import re
import shlex
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from ..fields import dict_of, id_of, json_in, list_of
from ..records import text_of
from .records import texts_in

ENDING_EVENTS = {
    "exec_command_end": "CommandExecution",
    "patch_apply_end": "FileChange",
    "mcp_tool_call_end": "McpToolCall",
    "web_search_end": "WebSearch",
}

_RESULT_START = '{"chunk_id"'
_OUTPUT_HEADER = re.compile(
    r"(?:(?:Chunk ID:|Wall time:|Original token count:|Total output lines:|Process running with) .*\n"
    r"|(?:Exit code:|Process exited with code) (-?\d{1,10})\n)+Output:\n?"
)
_FAILURE = re.compile(
    r"apply_patch verification failed|failed to parse function arguments|execution error"
    r"|(?:Wall time: .*\n)?aborted by user"
    r"|(?:exec_command|write_stdin) failed|(?:exec command|patch) rejected|unsupported call|failed in sandbox"
)
_SCRIPT_FLAGS = ("-c", "-lc", "-Command", "/c")


class Outcome(Struct):
    text: str
    failed: bool = False
    exit_code: int | None = None
    subagent: str = ""
    is_declined: bool = False


class RecordedCall(Struct):
    tool: str
    arguments: Any
    outcome: Outcome


def read_output(output: Any) -> Outcome:
    """A tool's text without the client's framing."""
    if isinstance(output, dict):
        outcome = read_output("\n".join(texts_in(output.get("content"))))
        outcome.failed |= output.get("success") is False
        return outcome
    text = "\n".join(texts_in(output))
    if header := _OUTPUT_HEADER.match(text):
        return _exited(text[header.end() :], int(header[1]) if header[1] else None)
    if text.startswith(_RESULT_START) or (text.startswith("{") and '"metadata"' in text[-200:]):
        framed = dict_of(json_in(text))
        if isinstance(framed.get("output"), str):
            return _exited(framed["output"], (dict_of(framed.get("metadata")) or framed).get("exit_code"))
    return Outcome(text, failed=_FAILURE.match(text) is not None)


def printed_results(output: str) -> list[Outcome]:
    """The results of commands that a script printed whole."""
    return [read_output(line) for line in output.split("\n") if line.startswith(_RESULT_START)]


def read_script_output(output: str) -> Outcome:
    """It counts as failed if a result that it printed says so."""
    lines = output.split("\n")
    parts = [read_output(line) if line.startswith(_RESULT_START) else Outcome(line) for line in lines]
    if len(parts) == 1 or _RESULT_START not in output:
        return read_output(output)
    return Outcome("\n".join(part.text for part in parts), any(part.failed for part in parts))


def as_item(event: dict[str, Any]) -> dict[str, Any]:
    """A thread in the `legacy` history mode records the end of a call as an event, with the same fields."""
    result = dict_of(event.get("result"))
    item = {
        **event,
        **dict_of(event.get("invocation")),
        "id": event.get("call_id"),
        "result": result.get("Ok"),
    }
    item["type"] = ENDING_EVENTS.get(text_of(event.get("type")))
    if event.get("success") is False or "Err" in result:
        item["status"], item["error"] = "failed", {"message": result.get("Err")}
    return item


def recorded_call(item: dict[str, Any], cwd: str) -> RecordedCall | None:
    """The call that a completed item stands for, as if the model had made it directly."""
    kind, failed = item.get("type"), item.get("status") in ("failed", "declined")
    if kind == "CommandExecution" and item.get("source") != "user_shell":
        arguments = {"cmd": _command_line(item.get("command"))}
        folder = _path_of(text_of(item.get("cwd")))
        if folder and folder != cwd:
            arguments["workdir"] = folder
        call = RecordedCall(
            "exec_command", arguments, _exited(text_of(item.get("aggregated_output")), item.get("exit_code"))
        )
    elif kind == "FileChange":
        output = text_of(item.get("stdout")) + text_of(item.get("stderr"))
        call = RecordedCall("apply_patch", _patch_of(dict_of(item.get("changes"))), Outcome(output))
    elif kind == "McpToolCall":
        tool = f"mcp__{text_of(item.get('server'))}__{text_of(item.get('tool'))}"
        call = RecordedCall(tool, item.get("arguments"), _mcp_outcome(item))
    elif kind == "CollabAgentToolCall":
        call = _agent_call(item)
    elif kind == "SubAgentActivity" and item.get("kind") == "started":
        outcome = Outcome("", subagent=id_of(item.get("agent_thread_id")))
        call = RecordedCall("spawn_agent", {"task_name": item.get("agent_path")}, outcome)
    elif kind == "WebSearch":
        call = RecordedCall("web_search", {"query": item.get("query")}, Outcome(""))
    else:
        return None
    call.outcome.failed |= failed
    call.outcome.is_declined = item.get("status") == "declined"
    return call


def _exited(text: str, code: object) -> Outcome:
    if not isinstance(code, int):
        return Outcome(text)
    return Outcome(f"Exit code {code}\n{text}" if code else text, code != 0, code)


def _command_line(command: Any) -> str:
    words = texts_in(command)
    is_script = isinstance(command, str) or (len(words) > 2 and words[-2] in _SCRIPT_FLAGS)
    return words[-1] if words and is_script else shlex.join(words)


def _path_of(uri: str) -> str:
    """The rollout may come from another system than this one, so the URI is read as text."""
    if not uri.startswith("file://"):
        return uri
    path = unquote(uri.removeprefix("file://"))
    if re.match(r"/[A-Za-z]:", path):
        return path[1:].replace("/", "\\")
    return path if path.startswith("/") else "\\\\" + path.replace("/", "\\")


def _patch_of(changes: dict[str, Any]) -> str:
    lines = ["*** Begin Patch"]
    for path, change in sorted((path, dict_of(change)) for path, change in changes.items()):
        if change.get("type") == "add":
            content = text_of(change.get("content"))
            lines.append(f"*** Add File: {path}")
            lines += [f"+{line}" for line in content.removesuffix("\n").split("\n") if content]
        elif change.get("type") == "delete":
            lines.append(f"*** Delete File: {path}")
        else:
            lines.append(f"*** Update File: {path}")
            if text_of(change.get("move_path")):
                lines.append(f"*** Move to: {change['move_path']}")
            if text_of(change.get("unified_diff")):
                lines.append(change["unified_diff"].removesuffix("\n"))
    return "\n".join([*lines, "*** End Patch"])


def _mcp_outcome(item: dict[str, Any]) -> Outcome:
    result = dict_of(item.get("result"))
    texts = [*texts_in(result.get("content")), *texts_in(dict_of(item.get("error")).get("message"))]
    if not texts and result.get("structuredContent"):
        texts = [msgspec.json.encode(result["structuredContent"]).decode()]
    return Outcome("\n".join(texts), failed=result.get("isError") is True)


def _agent_call(item: dict[str, Any]) -> RecordedCall:
    tool = text_of(item.get("tool")) or "agent"
    agents = [id_of(agent) for agent in list_of(item.get("receiver_thread_ids"))]
    states = dict_of(item.get("agents_states")).values()
    reports = [text for state in states for text in texts_in(list(dict_of(state).values()))]
    outcome = Outcome("\n".join(reports), subagent=agents[0] if agents and tool == "spawn_agent" else "")
    return RecordedCall(tool, {"message": item.get("prompt"), "targets": agents}, outcome)
