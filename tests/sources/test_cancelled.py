"""A call that was declined or broken off neither worked nor failed, whichever agent recorded it."""

import pytest
from agent_stores import Cursor, OpenCode, cline_task, opencode_tool
from other_agents import (
    CodexHome,
    GeminiHome,
    QwenHome,
    completed,
    exchange,
    function_call,
    message,
    qwen_call,
    qwen_turn,
    script,
    tool_call,
    turn,
)
from stored import column, rows
from transcripts import assistant, tool, user
from working import TAX, edit

from datasette_memex.calls.status import call_status
from datasette_memex.ingest.sync import sync

DECLINED = "The user doesn't want to proceed with this tool use. The tool use was rejected."


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (DECLINED, "unknown"),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", "unknown"),
        ("Exit code 137\n[Request interrupted by user for tool use]\n=== RUN TestTax", "unknown"),
        ("The tool call is rejected by the user. Stop.", "unknown"),
        ("The user rejected this tool call.", "unknown"),
        ("Skipped due to queued user message.", "unknown"),
        ("Exit code 1\nError: context canceled", "failed"),
        ("Exit code 1\nOperation aborted: the disk is full", "failed"),
        (f"Exit code 1\nAssertionError: {DECLINED}", "failed"),
    ],
)
def test_only_the_clients_own_wording_counts(error, status):
    assert call_status("make", error, failed=True) == status


def test_each_agents_record_of_it_is_read(home, user_home):
    declined = completed("CommandExecution", command=["make"], status="declined")
    aborted = function_call("exec_command", "Wall time: 3.1 seconds\naborted by user", cmd="make")
    CodexHome(user_home / ".codex").session(*exchange("Build", "Yes"), *script("x", declined), *aborted)
    calls = [tool_call("run_shell_command", "No", "cancelled", command="make")]
    GeminiHome(user_home / ".gemini").session(*turn("Build", "Yes"), message("gemini", "", toolCalls=calls))
    call, result = qwen_call("run_shell_command", "No", key="error", command="make")
    result["toolCallResult"]["status"] = "cancelled"
    QwenHome(user_home / ".qwen").session(*qwen_turn("Build", "Yes"), call, result)
    cline_task(
        "<task>\nBuild\n</task>",
        "<execute_command>\n<command>make</command>\n</execute_command>",
        "[execute_command for 'make'] Result:\nThe user denied this operation.",
    )
    cursor = Cursor()
    stopped = cursor.tool("c1", "run_terminal_cmd", "cancelled", rawArgs={"command": "make"})
    cursor.chat("c1", [cursor.bubble("c1", 1, "Build"), stopped])
    opencode = OpenCode(user_home)
    opencode.session("ses_1")
    stopped = opencode_tool("bash", {"command": "make"}, "error", error="Tool execution aborted")
    opencode.message("ses_1", "assistant", stopped)
    cursor.db.close()
    opencode.db.close()
    sync(home)
    assert (
        rows(home, "SELECT summary, failed, status FROM tool_calls")
        == [("$ make (cancelled)", 1, "unknown")] * 7
    )


def test_a_declined_edit_changes_nothing(home, history, memex):
    declined = tool("Edit", DECLINED, True, file_path=TAX, old_string="round(tax)", new_string="tax")
    session = history.session(
        user("Round the tax"),
        *edit("tax", "round(tax)"),
        assistant("Rounded."),
        user("Cents go missing"),
        *declined,
    )
    sync(home)
    assert column(home, "SELECT status FROM turns") == [None, None]
    assert memex.file_history(TAX).versions == 1
    assert "- Edit src/tax.py +1 −1 (cancelled)" in memex.handoff(session.id).text


def test_a_hit_keeps_the_agents_own_mark(history, memex):
    history.session(user("Clean up"), *tool("Bash", DECLINED, True, command="prune-ledger --all"))
    memex.sync()
    (hit,) = memex.search("prune-ledger", failed=True).results
    assert (hit.failed, hit.status) == (True, "unknown")


def test_a_failure_behind_a_pipe_has_a_status_but_no_mark(history, memex):
    history.session(user("Clean up"), *tool("Bash", "2 failed", command="prune-ledger --all | tail"))
    memex.sync()
    (hit,) = memex.search("prune-ledger", failed=False).results
    assert (hit.failed, hit.status) == (False, "failed")
