"""What reaches a real terminal."""

import os
import re
import select
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from servers import MEMEX, environment
from transcripts import assistant, chat, tool, user

from datasette_memex.cli.output import display_width

pty = pytest.importorskip("pty", reason="there are no pseudo-terminals on this system")
pytestmark = pytest.mark.slow

COLOUR = re.compile(r"\x1b\[[\d;]*m")
HOSTILE = "\x1b]0;title\x07 \x1b[2J \x1b[8m \x9b2J \x1bc \x08 \r \u202e "
HOSTILE += "[blink]x[/blink] &#27;[2J [a](http://b) \x1b"


@pytest.fixture
def on_terminal(user_home):
    def run(*arguments, interrupt_at=None, program=MEMEX, **variables):
        ours, theirs = pty.openpty()
        settings = {
            "TERM": "xterm",
            "NO_COLOR": "",
            "COLUMNS": 60,
            "LINES": 500,
            "PYTHONUTF8": 1,
            **variables,
        }
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        with subprocess.Popen(
            [*program, *arguments],
            env=environment(user_home, **settings),
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job ignores it.
            **streams,
        ) as process:
            os.close(theirs)
            output = b""
            with suppress(OSError):  # Linux reports the end of output as an error.
                while chunk := os.read(ours, 65536):
                    output += chunk
                    # Python misses a signal that comes between printing a prompt and reading the answer.
                    while (
                        interrupt_at
                        and interrupt_at in output
                        and b"Interrupted" not in output
                        and not select.select([ours], [], [], 0.5)[0]
                    ):
                        process.send_signal(signal.SIGINT)
        os.close(ours)
        return process.returncode, output.decode().replace("\r\n", "\n")

    return run


def test_matches_are_highlighted_and_lines_fit(history, on_terminal):
    session = history.session(
        *chat("Hello " * 20, "一些很长的中文句子" * 5 + " the migration failed " + "again and " * 9)
    )
    _, output = on_terminal("search", "migration", "--type", "assistant")
    assert "\x1b[1;31mmigration\x1b[0m" in output
    snippet = [line for line in output.splitlines() if line.startswith("    ")]
    assert len(snippet) > 1
    assert max(map(display_width, output.splitlines())) <= 60
    assert "\x1b[31m\x1b[1mmigration\x1b[0m" in on_terminal("show", session.id, "--search", "migration")[1]
    _, plain = on_terminal("search", "migration", NO_COLOR=1)
    assert "[migration]" in plain
    assert "\x1b" not in plain


def test_markdown_is_coloured_and_otherwise_untouched(history, on_terminal):
    text = "# Plan\nUse `<div>` **now**\n```python\n\ndef f():\n\treturn 1\n\n```"
    text += "\n```nonsense\nx\n```\n```js\nunclosed"
    _, output = on_terminal("show", history.session(*chat("Hello", text)).id)
    assert text in COLOUR.sub("", output)
    assert re.search(r"\x1b\[\d+mdef", output)


def test_only_long_output_is_paged(history, on_terminal, tmp_path):
    session = history.session(*chat(*["words"] * 30))
    pager = tmp_path / "pager"
    pager.write_text("#!/bin/sh\necho PAGED\ncat\n")
    pager.chmod(0o700)
    _, long = on_terminal("show", session.id, PAGER=pager, LINES=24)
    assert long.startswith("PAGED")
    assert "#29" in long
    assert "PAGED" not in on_terminal("show", session.id, "--limit", "2", PAGER=pager, LINES=24)[1]


def test_nothing_from_a_transcript_drives_the_terminal(history, on_terminal):
    session = history.session(
        user(f"needle {HOSTILE}"),
        assistant(f"needle {HOSTILE}"),
        *tool(f"Tool{HOSTILE}", f"needle {HOSTILE}", **{f"key{HOSTILE}": HOSTILE}),
        {"type": "custom-title", "customTitle": HOSTILE},
        {"type": HOSTILE},
        cwd=f"/work/{HOSTILE.replace('/', '')}",
        branch=HOSTILE,
    )
    history.session(b"{broken\n", file="\x1b[2J\x9b.jsonl")
    commands = [
        ["index"],
        ["search", "needle"],
        ["search", "needle", "--json"],
        ["recent"],
        ["projects"],
        ["status"],
    ]
    commands += [
        ["show", session.id],
        ["show", session.id, "--offset", "1", "--tool-index", "0"],
        ["show", HOSTILE],
    ]
    commands += [
        ["index", HOSTILE],
        ["search", "a", "--project", HOSTILE],
        ["tag", session.id, "--summary", HOSTILE],
    ]
    commands += [["doctor"], ["restore", session.id], ["forget", session.id, "--yes"]]
    without_bar = "from datasette_memex.cli import main, output; output._QUIET_SECONDS = 1e9; main.main()"
    for command in commands:
        _, output = on_terminal(*command, program=[sys.executable, "-c", without_bar])
        assert "Traceback" not in output
        assert "\x1b[8m" not in output
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", COLOUR.sub("", output)), command
        if command == ["show", session.id]:
            assert "[blink]x[/blink] &#27;[2J [a](http://b)" in output


def test_slow_work_shows_a_progress_bar(history, on_terminal):
    for _ in range(3):
        history.session(*chat("a", "b"))
    at_once = "from datasette_memex.cli import main, output; output._QUIET_SECONDS = 0; main.main()"
    code, output = on_terminal("index", program=[sys.executable, "-c", at_once])
    assert (code, "Indexing" in output, "3 sessions" in output) == (0, True, True)


def test_ctrl_c_at_the_question_forgets_nothing(history, on_terminal):
    session = history.session(*chat("a", "b"))
    code, output = on_terminal("forget", session.id, interrupt_at=b"[y/N]")
    assert (code, "Traceback" in output) == (130, False)
    assert on_terminal("show", session.id)[0] == 0
