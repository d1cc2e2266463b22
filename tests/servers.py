"""Real servers and bridges for tests. Each takes a scratch folder to use as HOME."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from datasette_memex.config import Home
from datasette_memex.web.credentials import load_token, sign_in_link
from memex_mcp_bridge.address import live_address
from memex_mcp_bridge.launcher import stop_any_server

MEMEX = [sys.executable, "-m", "datasette_memex"]


def environment(user_home, **variables):
    """Usable in module fixtures, where the scratch HOME of conftest.py is not yet in force."""
    own = ("MEMEX_", "CLAUDE", "CODEX_", "GEMINI_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    variables = {"HOME": user_home, "USERPROFILE": user_home, **variables}
    return inherited | {name: str(value) for name, value in variables.items()}


def wait_for(condition, seconds=60):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting for {condition}"
        time.sleep(0.05)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def run_memex(user_home, *arguments, input="", **variables):
    return subprocess.run(
        [*MEMEX, *map(str, arguments)],
        env=environment(user_home, **variables),
        input=input,
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )


@dataclass
class Server:
    url: str  # without a closing slash
    token: str
    home: Home
    process: subprocess.Popen
    output: Path
    client: httpx.Client  # sends the token; takes paths such as /-/memex/status.json

    @property
    def sign_in(self):
        return sign_in_link(self.url, self.token)

    def json(self, route, **arguments):
        reply = self.client.get(f"/-/memex/{route}", params=arguments)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def is_synced(self):
        status = self.client.get("/-/memex/status.json").json()
        return status.get("lastSync") and not status.get("progress")


@contextmanager
def serving(user_home, *options, synced=True, **variables):
    """Run `memex serve` on a free port. With `synced`, wait until an index has been completed."""
    home = Home(Path(variables.get("MEMEX_HOME") or user_home / "memex-data"))
    output = user_home / "serve-output.txt"
    with output.open("wb") as file:
        process = subprocess.Popen(
            [*MEMEX, "serve", "--port", "0", *map(str, options)],
            env=environment(user_home, **variables),
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
        )
    try:
        wait_for(lambda: live_address(home.path) or process.poll() is not None)
        assert process.poll() is None, output.read_text(encoding="utf-8")
        url, token = live_address(home.path).url, load_token(home)
        headers = {"authorization": f"Bearer {token}"}
        with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60) as client:
            server = Server(url, token, home, process, output, client)
            if synced:
                wait_for(server.is_synced)
            yield server
    finally:
        end(process)


def end(process):
    process.terminate()
    try:
        process.wait(30)
    finally:
        process.kill()


def stop_background(home):
    stop_any_server(home.path)


class ToolFailed(Exception):
    pass


class Bridge:
    """Speaks JSON-RPC to a real `memex-mcp`, as a coding agent does."""

    def __init__(self, user_home, python=sys.executable, **variables):
        self.process = subprocess.Popen(
            [python, "-m", "memex_mcp_bridge"],
            env=environment(user_home, **variables),
            cwd=user_home,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.greeting = None

    def __enter__(self):
        client = {"name": "tests", "version": "1"}
        self.greeting = self.request(
            "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client
        )
        self._send(method="notifications/initialized")
        return self

    def __exit__(self, *_):
        try:
            self.errors = self.process.communicate(timeout=30)[1].decode()
        finally:
            self.process.kill()

    def request(self, method, **parameters):
        return self.reply(method, **parameters)["result"]

    def reply(self, method, **parameters):
        self._send(id=1, method=method, params=parameters)
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read().decode()
        return json.loads(line)

    def text(self, tool, /, **arguments):
        result = self.request("tools/call", name=tool, arguments=arguments)
        (block,) = result["content"]
        if result.get("isError"):
            raise ToolFailed(block["text"])
        return block["text"]

    def call(self, tool, /, **arguments):
        return json.loads(self.text(tool, **arguments))

    def _send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()
