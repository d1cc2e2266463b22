"""Files, commits, fixes and tasks from the agents other than Claude Code."""

import other_agents as agents
import pytest

from datasette_memex import Memex

TAX = "/work/shop/tax.py"
ERROR = "ModuleNotFoundError: No module named 'vat'"
COMMANDS = [
    ("pytest", ERROR, 1),
    ("pip install vat", "Installed", 0),
    ("pytest", "4 passed", 0),
    ("git commit -am x", "[main 3fa85f6] Raise the rate", 0),
]


def codex(folder):
    def run(command, output, code=0):
        framed = f"Process exited with code {code}\nOutput:\n{output}"
        return agents.function_call("exec_command", framed, cmd=command)

    patch = "*** Begin Patch\n*** Update File: tax.py\n@@\n-RATE = 19\n+RATE = 21\n*** End Patch"
    agents.CodexHome(folder / ".codex").session(
        agents.says("user", "raise the rate"),
        *run("sed -n '1,200p' tax.py", "# Tax\nRATE = 19\n"),
        *agents.function_call("apply_patch", "Success", input=patch),
        *(record for command in COMMANDS for record in run(*command)),
        *agents.function_call("update_plan", "ok", plan=[{"step": "Round", "status": "pending"}]),
    )


def gemini(folder):
    call = agents.tool_call
    edit = call("replace", "Modified", file_path=TAX, old_string="19", new_string="21")
    edit["resultDisplay"] = {"originalContent": "# Tax\nRATE = 19\n", "newContent": "# Tax\nRATE = 21\n"}
    calls = [
        edit,
        *(
            call("run_shell_command", f"Output: {out}\nExit Code: {code}", command=cmd)
            for cmd, out, code in COMMANDS
        ),
        call("write_todos", "ok", todos=[{"description": "Round", "status": "pending"}]),
    ]
    agents.GeminiHome(folder / ".gemini").session(
        agents.message("user", "raise the rate"), agents.message("gemini", "", toolCalls=calls)
    )


@pytest.mark.parametrize("agent", [codex, gemini])
def test_the_record_of_the_work(home, user_home, agent):
    agent(user_home)
    with Memex(home) as memex:
        memex.sync()
        version = memex.file_version("tax.py")
        assert (version.content, version.complete) == ("# Tax\nRATE = 21\n", True)
        assert (version.path, version.change.request) == (TAX, "raise the rate")
        assert [commit.subject for commit in memex.commits("3fa85f6")] == ["Raise the rate"]
        assert [fix.steps for fix in memex.fixes(ERROR)] == [["$ pip install vat"]]
        assert memex.activity().projects[0].sessions[0].open_tasks == ["Round"]


@pytest.mark.parametrize(
    ("ending", "is_fixed"), [((0, "4 passed"), True), ((1, ERROR), False), (None, False)]
)
def test_a_slow_command_of_codex_counts_when_it_ends(home, user_home, ending, is_fixed):
    def ended(tool, code, output, **arguments):
        return agents.function_call(tool, f"Process exited with code {code}\nOutput:\n{output}", **arguments)

    agents.CodexHome(user_home / ".codex").session(
        agents.says("user", "run the tests"),
        *ended("exec_command", 1, ERROR, cmd="pytest"),
        *ended("exec_command", 0, "Installed", cmd="pip install vat"),
        *agents.function_call("exec_command", "Process running with session ID 7\nOutput:\n..", cmd="pytest"),
        *(ended("write_stdin", *ending, session_id=7, chars="") if ending else ()),
    )
    with Memex(home) as memex:
        memex.sync()
        assert [fix.steps for fix in memex.fixes(ERROR)] == [["$ pip install vat"]] * is_fixed
