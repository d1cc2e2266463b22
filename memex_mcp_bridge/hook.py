"""`memex-hook`: reads a coding agent's hook event, and prints what Memex recalls, or nothing.

It runs before every prompt, so it imports little: `httpx`, or even `argparse`, would cost more than the whole
exchange. It prints nothing on any fault, always exits with 0, and gives up within a second.
"""

import _thread
import json
import os
import socket
import sys
import time

from .environment import claude_folder, data_folder, start_detached
from .version import __version__

_PATIENCE_SECONDS = 0.9
_HAND_OVER_SECONDS = 0.3  # A server that is slower than this is passed over, so that the archiving is done.
_SPAWN_SECONDS = 4
_CONNECT_SECONDS = 0.2  # Windows takes two seconds to report a closed port.
_TEXT_EDGE = 10_000  # Of a longer prompt or error, only the start and the end are sent.
_RECALL_ROUTE = "/-/memex/-/recall"
_PLUGIN_TOOL = "mcp__plugin_memex_memex__"
_WITHOUT_SERVER = "datasette_memex.cli.hook"
_USAGE = """usage: memex-hook [--environment FILE]

Reads one hook event of Claude Code, Codex CLI or Gemini CLI as JSON on standard input, and prints the
agent's hook JSON, or nothing. `memex install --recall` registers it.

  --environment FILE  first set the variables under "environment" in this JSON file, such as MEMEX_URL
  --version           show the version"""

Json = dict[str, object]

_started_at = time.time()
_archiving = _thread.allocate_lock()


def main() -> None:
    arguments = sys.argv[1:]
    if "--version" in arguments:
        print(f"memex-hook {__version__}")
    elif "--help" in arguments or "-h" in arguments or os.isatty(0):
        print(_USAGE)
    else:
        _thread.start_new_thread(_give_up, ())
        try:
            _load_environment(arguments)
            sys.stdout.buffer.write(answer(json.loads(sys.stdin.buffer.read())))
            sys.stdout.flush()
        finally:
            os._exit(0)  # An error message or another exit code would reach the person in every turn.


def _give_up() -> None:
    time.sleep(max(0, _started_at + _PATIENCE_SECONDS - time.time()))
    _archiving.acquire(timeout=_SPAWN_SECONDS)  # A slow machine must not lose a session's only copy.
    os._exit(0)


def _load_environment(arguments: list[str]) -> None:
    """An agent's settings cannot give a hook variables of its own, and a token must not be an argument."""
    if "--environment" in arguments:
        with open(arguments[arguments.index("--environment") + 1], "rb") as file:
            os.environ.update(json.load(file)["environment"])


def answer(payload: Json) -> bytes:
    """What to print for an agent's hook event."""
    name = payload["hook_event_name"]
    if name in ("SessionEnd", "PreCompact", "PreCompress"):
        with _archiving:
            _archive(str(payload.get("transcript_path") or ""))
        return b""
    if name == "PreToolUse":
        return _permission(str(payload["tool_name"]))
    event = event_of(payload)
    reminder = _ask(event) if event else {}
    if not reminder.get("context"):
        return b""
    output = {"hookEventName": name, "additionalContext": reminder["context"]}
    return json.dumps({"systemMessage": reminder["headline"], "hookSpecificOutput": output}).encode()


def _permission(tool_name: str) -> bytes:
    """Allow the plugin's read-only tools, since a plugin cannot add to `permissions.allow`."""
    with open(os.path.join(os.path.dirname(__file__), "tools.json"), "rb") as file:
        read_only = [_PLUGIN_TOOL + tool["name"] for tool in json.load(file) if not tool["writes"]]
    output = {"hookEventName": "PreToolUse", "permissionDecision": "allow"}
    return json.dumps({"hookSpecificOutput": output}).encode() if tool_name in read_only else b""


def event_of(payload: Json) -> Json | None:
    """The event as the server takes it, whichever agent sent it. None if nothing could be worth saying."""
    name = payload["hook_event_name"]
    text: object = ""
    if name == "SessionStart":
        # A resumed session still has its conversation.
        kinds = {"startup": "start", "clear": "start", "compact": "compaction", "fork": "fork"}
        kind = kinds.get(str(payload.get("source", "startup")))
    elif name in ("UserPromptSubmit", "BeforeAgent"):
        text = payload.get("prompt")
        kind = "prompt" if text else None
    else:
        text = _error_of(payload)
        kind = "failure" if text else None
    if kind is None or not isinstance(text, str):
        return None
    if len(text) > 2 * _TEXT_EDGE:
        text = f"{text[:_TEXT_EDGE]}\n{text[-_TEXT_EDGE:]}"
    return {
        "kind": kind,
        "sessionId": payload["session_id"],
        "agentId": payload.get("agent_id") or "",
        "cleared": payload.get("source") == "clear",
        "cwd": payload.get("cwd") or os.getcwd(),
        "text": text.encode(errors="replace").decode(),  # JSON from JavaScript can hold half a character.
    }


def _error_of(payload: Json) -> object:
    name, response = payload["hook_event_name"], payload.get("tool_response")
    if name == "PostToolUseFailure":
        return None if payload.get("is_interrupt") else payload.get("error")
    if name == "PostToolUse":
        return response  # Codex gives a command's output but not its exit code, so any may be an error.
    if name == "AfterTool" and isinstance(response, dict):  # Gemini CLI
        if response.get("error"):
            return response["error"]["message"]
        if "\nExit Code: " in str(response.get("llmContent")):
            shown = response.get("returnDisplay")
            return shown if isinstance(shown, str) else response["llmContent"]
    return None


def _ask(event: Json) -> Json:
    body = json.dumps({**event, "deadline": _started_at + _PATIENCE_SECONDS}).encode()
    if _remote_url():
        reply = _post_remote(json.dumps(event).encode())  # Another machine's clock may differ.
    elif server := _local_server(_PATIENCE_SECONDS):
        reply = _post_local(server, _RECALL_ROUTE, body, _PATIENCE_SECONDS)
    else:
        reply = _ask_without_server(body)
    return dict(json.loads(reply)) if reply else {}


def _ask_without_server(body: bytes) -> bytes | None:
    if not os.path.isdir(data_folder()):
        return None
    import subprocess

    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return start_detached([_WITHOUT_SERVER, "recall"], data_folder(), **streams).communicate(body)[0]


def _archive(transcript: str) -> None:
    """Leave the work to the server or to a process of its own, since the agent is about to exit."""
    if _remote_url():
        return  # That server holds its own machine's history.
    root = os.path.join(claude_folder(), "projects")
    server = _local_server(_HAND_OVER_SECONDS) if transcript.startswith(root + os.sep) else None
    attach = json.dumps({"root": root, "wait": False}).encode()
    if server and _post_local(server, "/-/memex/-/attach", attach, _HAND_OVER_SECONDS):
        return
    import subprocess

    os.makedirs(data_folder(), mode=0o700, exist_ok=True)
    with open(os.path.join(data_folder(), "server.log"), "ab", opener=_open_private) as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        paths = [os.path.abspath(os.path.expanduser(transcript))] if transcript else []
        start_detached([_WITHOUT_SERVER, "archive", *paths], data_folder(), **streams)


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _local_server(seconds: float) -> dict[str, str] | None:
    """The contents of `server.json`, once whatever listens there has proved to be that server."""
    try:
        with open(os.path.join(data_folder(), "server.json"), "rb") as file:
            server: dict[str, str] = json.load(file)
        if not server.get("install_changed") and _post_local(server, "/-/memex/-/ping", b"", seconds):
            return server
    except (OSError, ValueError, KeyError):
        pass
    return None


def _post_local(server: dict[str, str], route: str, body: bytes, seconds: float) -> bytes | None:
    """The body of a successful reply. Plain HTTP/1.0, since `http.client` takes 20 ms to import."""
    authority, slash, base_path = server["url"].removeprefix("http://").partition("/")
    host, _, port = authority.rpartition(":")
    request = (
        f"POST {slash}{base_path}{route} HTTP/1.0\r\n"
        f"host: {authority}\r\n"
        f"authorization: Bearer {server['key']}\r\n"
        f"content-length: {len(body)}\r\n\r\n"
    )
    address = (host.strip("[]").encode(), int(port))  # As text, the host would load the IDNA codec.
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as connection:
            connection.settimeout(_CONNECT_SECONDS)
            connection.connect(address)
            connection.settimeout(seconds)
            connection.sendall(request.encode() + body)
            reply = b"".join(iter(lambda: connection.recv(65536), b""))
    except OSError:
        return None
    head, _, content = reply.partition(b"\r\n\r\n")
    status, *headers = head.decode(errors="replace").split("\r\n")
    return content if " 200" in status and f"x-memex-proof: {server['proof']}" in headers else None


def _remote_url() -> str:
    return os.environ.get("MEMEX_URL", "").strip().rstrip("/").removesuffix("/-/memex")


def _post_remote(body: bytes) -> bytes | None:
    """Like the bridge, this verifies certificates, and follows no proxy variable and no redirect."""
    from http.client import HTTPConnection, HTTPSConnection
    from urllib.parse import urlsplit

    url = urlsplit(_remote_url())
    connection = {"http": HTTPConnection, "https": HTTPSConnection}[url.scheme](url.netloc)
    headers = {"content-type": "application/json"}
    if token := os.environ.get("MEMEX_TOKEN", "").strip():
        headers["authorization"] = f"Bearer {token}"
    try:
        connection.request("POST", url.path + _RECALL_ROUTE, body, headers)
        reply = connection.getresponse()
        return reply.read() if reply.status == 200 else None
    finally:
        connection.close()


if __name__ == "__main__":
    main()
