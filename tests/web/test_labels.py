"""Sessions of prompts only, and forks, say so wherever they are shown."""

import json

import pytest
from servers import run_memex, serving
from transcripts import chat

pytestmark = pytest.mark.slow

LOST = "5b1f0c52-0000-4000-8000-000000000001"


def test_a_lost_transcript_and_a_fork_are_labelled(user_home, history):
    first = history.session(*chat("Name an animal", "A walrus."), id="first")
    copied = [{**json.loads(line), "sessionId": "fork"} for line in first.path.read_text().splitlines()]
    history.session(*copied, *chat("Name another", "A seal."), id="fork")
    prompt = {"display": "Feed the okapi", "timestamp": 1772445600000, "project": "/work/shop"}
    (user_home / ".claude/history.jsonl").write_text(json.dumps({**prompt, "sessionId": LOST}) + "\n")

    assert run_memex(user_home, "recent").stdout.count("prompts only") == 1
    with serving(user_home) as server:
        listed = {session["id"]: session for session in server.json("sessions.json")["sessions"]}
        pages = {name: server.client.get(f"/-/memex/sessions/{name}/").text for name in listed}
    assert [name for name, session in listed.items() if session.get("promptsOnly")] == [LOST]
    assert [name for name, page in pages.items() if "Prompts only:" in page] == [LOST]
    assert listed["fork"]["copiedFrom"] == "first"
    assert [name for name, page in pages.items() if "Repeats 2 messages of" in page] == ["fork"]
