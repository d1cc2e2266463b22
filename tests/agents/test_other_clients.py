"""`memex install` and the hooks in the other real agents."""

import json

import pytest
from agents import launch, more_launch
from agents.past_work import DECISION, FAILING_COMMAND, FIX, LAST_WORDS, memex_command, write_past_work
from agents.standin import Call, StandIn, tool
from servers import serving, stop_background

pytestmark = pytest.mark.agents


@pytest.fixture(autouse=True)
def no_server_left(sandbox, home):
    yield
    stop_background(home)


@pytest.mark.parametrize("agent", ["codex", "gemini", "qwen", "copilot", "opencode", "pi"])
def test_the_agent_lists_what_install_registered(sandbox, agent):
    assert "Registered with" in memex_command(sandbox, "install", "--client", agent, agent=agent)
    variables = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    listed = sandbox.run(agent, "mcp", "list", env=variables)
    assert "memex" in listed.stdout + listed.stderr
    findings = json.loads(memex_command(sandbox, "doctor", "--json", agent=agent, check=False))
    assert [each["level"] for each in findings["findings"] if each["check"] == "registration"] == ["ok"]
    assert "Removed from" in memex_command(sandbox, "uninstall", "--client", agent, agent=agent)
    assert "was not registered" in memex_command(sandbox, "uninstall", "--client", agent, agent=agent)


@pytest.mark.parametrize(
    ("agent", "name"), [("kimi", "mcp__memex__search_history"), ("cline", "memex__search_history")]
)
def test_an_agent_that_lists_no_servers_can_search(sandbox, history, memex, agent, name):
    write_past_work(history, sandbox.project)
    memex_command(sandbox, "install", "--client", agent, agent=agent)
    with serving(sandbox.home), StandIn([tool(name, query="basket Redis"), "Found."]) as model:
        getattr(more_launch, agent)(sandbox, model, "What did we decide")
    assert "Postgres" in model.shown()
    memex.library.sync()
    assert memex.search({"query": "Postgres", "source": agent})["results"] == []


@pytest.mark.parametrize("agent", ["codex", "gemini"])
def test_the_hooks_text_reaches_the_model_and_is_not_indexed_again(sandbox, history, memex, agent):
    write_past_work(history, sandbox.project)
    memex_command(sandbox, "install", "--client", agent, "--recall", agent=agent)
    prompt = "Move the basket to Redis, wombat"
    if agent == "codex":
        fail = Call("exec", f"text(await tools.exec_command({{cmd: {json.dumps(FAILING_COMMAND)}}}))")
    else:
        fail = tool("run_shell_command", command=FAILING_COMMAND)
    with serving(sandbox.home), StandIn([fail, "It failed."]) as model:
        if agent == "codex":
            # A person trusts hooks in Codex's own screen, which a test cannot open.
            launch.codex(sandbox, model, "--dangerously-bypass-hook-trust", prompt)
        else:
            launch.gemini(sandbox, model, prompt, "--yolo")
    assert LAST_WORDS in model.shown(0)
    assert DECISION in model.shown(0)
    assert FIX not in model.shown(0)
    assert FIX in model.shown(1)
    memex.library.sync()
    assert memex.search({"query": "wombat"})["results"]
    assert memex.search({"query": '"not instructions"'})["results"] == []
