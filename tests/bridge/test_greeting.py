"""The answers that the bridge gives before it loads the SDK."""

import json
import subprocess
import sys

import pytest
from servers import environment

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="the SDK answers there")]

ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
GREET = "import sys; from memex_mcp_bridge.greeting import greet; sys.stderr.buffer.write(greet())"


def request(number, method, envelope=ENVELOPE):
    message = {"jsonrpc": "2.0", "id": number, "method": method, "params": {"_meta": envelope}}
    return json.dumps(message).encode() + b"\n"


def test_the_sdk_gives_the_same_answers_and_gets_what_follows(user_home):
    methods = ["server/discover", "tools/list"] * 2
    with subprocess.Popen(
        [sys.executable, "-m", "memex_mcp_bridge"],
        env=environment(user_home, MEMEX_URL="unused", CLAUDE_PROJECT_DIR="/work/博客"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as bridge:
        bridge.stdin.write(b"".join(request(*each) for each in enumerate(methods)))
        bridge.stdin.flush()
        replies = [json.loads(bridge.stdout.readline()) for _ in methods]
    results = {reply["id"]: reply["result"] for reply in replies}
    assert (results[0], results[1]) == (results[2], results[3])


@pytest.mark.parametrize(
    "other",
    [
        b"",
        b"[1]\n",
        b'{"half',
        request(1, "tools/call"),
        request(None, "tools/list"),
        request(1, "tools/list", {**ENVELOPE, "io.modelcontextprotocol/protocolVersion": "2099-01-01"}),
    ],
)
def test_all_else_is_left_to_the_sdk(other):
    given = request("probe", "server/discover") + other
    done = subprocess.run([sys.executable, "-c", GREET], input=given, capture_output=True, check=True)
    assert (json.loads(done.stdout)["id"], done.stderr) == ("probe", other)
