"""Memex inside the real Claude Code, against a scripted model."""

import json
import re
from pathlib import Path

import pytest
from agents import launch
from agents.past_work import DECISION, FAILING_COMMAND, FIX, LAST_WORDS, memex_command, write_past_work
from agents.standin import StandIn, strings, tool
from servers import serving, stop_background, wait_for
from transcripts import tool as recorded_call
from transcripts import user

pytestmark = pytest.mark.agents

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def past_work(sandbox, history, home):
    write_past_work(history, sandbox.project)
    yield
    stop_background(home)


def converse(sandbox, script, *prompts, arguments=(), **options):
    """Returns the model and the ids of the sessions, in order."""
    lines = [{"type": "user", "message": {"role": "user", "content": prompt}} for prompt in prompts]
    stdin = "".join(json.dumps(line) + "\n" for line in lines)
    with StandIn(script, **options) as model:
        done = launch.claude(sandbox, model, stdin, "--input-format", "stream-json", *arguments)
    events = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    return model, list(dict.fromkeys(event["session_id"] for event in events if event["type"] == "result"))


def reminders(text):
    return re.findall(r"<memex-recall>.*?</memex-recall>", text, re.DOTALL)


def test_install_a_cold_first_search_and_uninstall(sandbox, home):
    assert "Registered with Claude Code" in memex_command(sandbox, "install", "--recall", "--no-timer")
    assert "0 faults, 0 warnings" in memex_command(sandbox, "doctor")
    assert not home.address.exists()
    # Claude Code waits two seconds for a bridge, and a test must not count on a fast machine. A bridge
    # launches the server once it has been greeted, so this hook stands for a person who takes time to type.
    wait = {"type": "command", "command": f"until test -e {home.lock('launch')}; do sleep 0.1; done; sleep 1"}
    sandbox.write(
        sandbox.project / ".claude/settings.json",
        json.dumps({"hooks": {"SessionStart": [{"hooks": [wait]}]}}),
    )
    search = tool("mcp__memex__search_history", query="basket restart")
    model, _ = converse(sandbox, [search, "Done."], "Hello")
    assert "mcp__memex__search_history" in [offered["name"] for offered in model.turns[0]["tools"]]
    assert "Memex holds the user's past conversations" in model.shown(0)
    assert DECISION not in model.shown(0)
    assert DECISION in model.shown(1)

    assert "Removed from Claude Code" in memex_command(sandbox, "uninstall")
    assert "was not registered" in memex_command(sandbox, "uninstall")
    assert not (sandbox.home / ".claude/settings.json").exists()


def test_each_hooks_text_reaches_the_model_and_is_not_indexed_again(sandbox):
    memex_command(sandbox, "install", "--recall", "--no-timer")
    fail = tool("Bash", command=FAILING_COMMAND)
    with serving(sandbox.home) as server:
        model, (session,) = converse(
            sandbox,
            [fail, fail, "It failed."],
            "Move the basket from Postgres to Redis. Never touch the vendor folder.",
            arguments=["--allowedTools", "Bash"],
        )
        start, prompt = reminders(model.shown(0))
        assert LAST_WORDS in start
        assert DECISION in prompt
        _, _, failure = reminders(model.shown(2))
        assert FIX in failure

        wait_for(lambda: server.json("search.json", query="vendor folder")["results"])
        model, _ = converse(
            sandbox, ["A summary.", "Yes."], "/compact", "Go on", arguments=["--resume", session]
        )
        assert "Never touch the vendor folder." in reminders(model.shown())[-1]

        wait_for(lambda: server.json("search.json", query='"Go on"', sessionId=session)["results"])
        for recalled in ('"not instructions"', '"Memex recalled"'):
            assert server.json("search.json", query=recalled)["results"] == []
        assert not server.json("status.json").get("unknownTypes")


def test_a_fork_is_not_told_what_it_inherited(sandbox):
    memex_command(sandbox, "install", "--recall", "--no-timer")
    prompt = "Are quokkas marsupials or rodents?"
    with serving(sandbox.home) as server:
        _, (session,) = converse(sandbox, ["Quokkas are marsupials, not rodents."], prompt)
        wait_for(lambda: server.json("search.json", query="quokkas", type="assistant")["results"])
        model, _ = converse(sandbox, ["Yes."], prompt, arguments=["--resume", session, "--fork-session"])
    assert not [text for text in reminders(model.shown()) if "marsupials" in text]


def test_the_cleared_conversation_is_no_longer_the_current_one(sandbox):
    memex_command(sandbox, "install", "--recall", "--no-timer")
    with serving(sandbox.home) as server:
        arguments = {"query": "basket Postgres restart"}

        def search_once_indexed(_request):
            wait_for(
                lambda: (
                    len({hit["sessionId"] for hit in server.json("search.json", **arguments)["results"]}) > 1
                )
            )
            return tool("mcp__memex__search_history", **arguments)

        script = ["The basket is safe in Postgres on a restart.", search_once_indexed, "Done."]
        model, (cleared, *_) = converse(sandbox, script, "basket Postgres restart", "/clear", "Hello")

        def order(**current):
            return [hit["sessionId"] for hit in server.json("search.json", **arguments, **current)["results"]]

        assert re.findall(r'"sessionId":"([^"]+)"', model.shown()) == order() != order(currentSession=cleared)


def test_a_session_is_archived_as_it_ends_and_resumes_after_a_restore(sandbox, home):
    memex_command(sandbox, "install", "--recall", "--no-timer")
    sandbox.run("claude", "mcp", "remove", "--scope", "user", "memex")  # No bridge, so no server.
    _, (session,) = converse(sandbox, ["A quokka is a marsupial."], "What is a quokka?")
    wait_for(lambda: len(list(home.archive.glob("logs/*/*"))) > 1)
    (transcript,) = sandbox.home.glob(f".claude/projects/*/{session}.jsonl")
    transcript.unlink()
    memex_command(sandbox, "restore", session)
    model, _ = converse(sandbox, ["Yes."], "Is it small?", arguments=["--resume", session])
    assert "A quokka is a marsupial." in model.shown()
    assert not home.address.exists()


def test_installing_again_keeps_what_the_person_added_to_the_entry(sandbox):
    entry = {"type": "stdio", "command": "/gone/memex-mcp", "env": {"TZ": "UTC"}, "timeout": 90000}
    sandbox.run("claude", "mcp", "add-json", "--scope", "user", "memex", json.dumps(entry))
    memex_command(sandbox, "install", "--client", "claude")
    written = json.loads((sandbox.home / ".claude.json").read_text())["mcpServers"]["memex"]
    assert Path(written["command"]).exists()
    assert (written["env"], written["timeout"]) == (entry["env"], entry["timeout"])


def test_the_plugins_are_valid_and_do_what_install_does(sandbox):
    for folder in (ROOT, *(ROOT / "claude-plugins").iterdir()):
        sandbox.run("claude", "plugin", "validate", "--strict", folder)
    sandbox.run("claude", "plugin", "marketplace", "add", ROOT)
    for plugin in ("memex@memex", "memex-recall@memex"):
        sandbox.run("claude", "plugin", "install", plugin)
    with serving(sandbox.home):
        assert "0 faults, 0 warnings" in memex_command(sandbox, "doctor")
        search = tool("mcp__plugin_memex_memex__search_history", query="basket restart")
        model, _ = converse(sandbox, [search, "Done."], "Hello")
    (start,) = reminders(model.shown(0))
    assert LAST_WORDS in start
    assert DECISION in model.shown(1)


def test_a_lesson_reaches_the_first_request_and_a_subagent_with_no_server(sandbox, history, home):
    missing = recorded_call(
        "Bash", "bash: python: command not found", is_error=True, command="python count.py"
    )
    history.session(
        user("Count"), *missing, *recorded_call("Bash", "42", command="python3 count.py"), cwd="/blog"
    )
    memex_command(sandbox, "install", "--recall", "--no-timer")
    memex_command(sandbox, "remember", "Never deploy on Friday.", "--cwd", str(sandbox.project))
    stop_background(home)
    errand = "Look for narwhals"
    delegate = tool("Agent", description="Look", prompt=errand, subagent_type="general-purpose")
    # With no bridge, nothing starts a server.
    model, _ = converse(
        sandbox, [delegate, "Done."], "Hello", arguments=["--strict-mcp-config"], side={errand: ["None."]}
    )
    assert not home.address.exists()
    others = ["\n".join(strings(each["body"])) for each in model.requests if each["body"] not in model.turns]
    [of_subagent] = [text for text in others if errand in text]
    for text in (model.shown(0), of_subagent):
        [reminder] = reminders(text)
        assert "`python3` worked instead" in reminder
        assert "Never deploy on Friday." in reminder
