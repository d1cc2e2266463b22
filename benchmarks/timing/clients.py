"""Servers, and the clients that time them. The clients are bare, so as to add little time of their own."""

import http.client
import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import quote

from .processes import Failed, started, wait_until_quiet
from .programs import MEMEX

_PATIENCE_SECONDS = 300


@dataclass
class Reply:
    ms: float
    ok: bool
    body: bytes

    @property
    def has_results(self):
        return self.ok and bool(json.loads(self.body).get("results"))


class Server:
    """One connection, kept alive for as long as the server allows."""

    def __init__(self, home, process, port, headers):
        self.home, self.process, self._headers = home, process, headers
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)

    def get(self, path):
        try:
            return self._get(path)
        except ConnectionError:  # The server closed an idle connection.
            self._connection.close()
            return self._get(path)

    def _get(self, path):
        start = time.perf_counter()
        self._connection.request("GET", path, headers=self._headers)
        response = self._connection.getresponse()
        body = response.read()
        return Reply((time.perf_counter() - start) * 1000, response.status == 200, body)

    def search(self, query, extra=""):
        return self.get(self.home.program.search.format(query=quote(query, safe="")) + extra)

    def is_listening(self):
        try:
            self._connection.connect()
        except ConnectionError:
            return False
        return True

    def is_synced(self):
        status = json.loads(self.get("/-/memex/status.json").body)
        return bool(status.get("lastSync")) and not status.get("progress")

    def wait_for(self, condition):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise Failed(f"{self.home.program.name} did not become ready; see {self.home.log}")
            time.sleep(0.05)

    def settle(self):
        if not wait_until_quiet(self.process.pid):
            raise Failed(f"{self.home.program.name} is still busy a minute after starting.")


@contextmanager
def serving(home, *, settled=True):
    headers = {}
    if home.program is MEMEX:
        with started([*home.command, "token"], home, stdout=subprocess.PIPE) as process:
            headers["Authorization"] = f"Bearer {process.communicate()[0].decode().strip()}"
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with started([*home.command, *home.program.serve.format(port=port).split()], home) as process:
        server = Server(home, process, port, headers)
        server.wait_for(server.is_listening)
        if settled:
            server.settle()
        yield server


class Conversation:
    """A process that answers each line with a line."""

    def __init__(self, process, home):
        self._process, self._home = process, home

    def tell(self, message):
        self._process.stdin.write(json.dumps(message).encode() + b"\n")
        self._process.stdin.flush()

    def ask(self, message):
        self.tell(message)
        if not (line := self._process.stdout.readline()):
            raise Failed(f"{self._process.args[-1]} ended early; see {self._home.log}")
        return line


@contextmanager
def conversing(home, *arguments):
    with started(
        [sys.executable, *arguments], home, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        yield Conversation(process, home)


class Bridge:
    """Speaks JSON-RPC to the MCP bridge, as a coding agent does."""

    def __init__(self, conversation):
        self._conversation, self._requests = conversation, 0
        client = {"name": "speed", "version": "1"}
        self._request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        conversation.tell({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def search(self, query):
        start = time.perf_counter()
        line = self._request("tools/call", name="search_history", arguments={"query": query, "limit": 10})
        ms, result = (time.perf_counter() - start) * 1000, json.loads(line).get("result")
        if not result or result.get("isError"):
            return Reply(ms, False, line)
        return Reply(ms, True, result["content"][0]["text"].encode())

    def _request(self, method, **parameters):
        self._requests += 1
        message = {"jsonrpc": "2.0", "id": self._requests, "method": method, "params": parameters}
        return self._conversation.ask(message)
