"""The picker and `memex resume`, in a real terminal."""

import os
import select
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from servers import MEMEX, environment
from transcripts import assistant, chat, tool, user

pty = pytest.importorskip("pty", reason="there are no pseudo-terminals on this system")
pyte = pytest.importorskip("pyte")
pytestmark = pytest.mark.slow

DOWN, ENTER, ESCAPE, CTRL_O, CTRL_R = "\x1b[B", "\r", "\x1b", "\x0f", "\x12"


class Terminal:
    def __init__(self, arguments, variables, folder):
        import termios

        self.screen = pyte.Screen(100, 30)
        self.raw = b""
        self._stream = pyte.ByteStream(self.screen)
        self._ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (30, 100))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self.process = subprocess.Popen([*MEMEX, *arguments], env=variables, cwd=folder, **streams)
        os.close(theirs)

    @property
    def text(self):
        return "\n".join(self.screen.display)

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def wait_for(self, wanted, *, gone=False):
        deadline = time.monotonic() + 60
        while (wanted in self.text) == gone:
            assert time.monotonic() < deadline, self.text
            if select.select([self._ours], [], [], 0.1)[0]:
                with suppress(OSError):  # Linux reports the end of output as an error.
                    data = os.read(self._ours, 65536)
                    self.raw += data
                    self._stream.feed(data)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)


@pytest.fixture
def shop(history, tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    history.session(*chat("Tune the 缓存 layer", "Raised the limit."), cwd="/work/blog")
    return history.session(
        user("Why does the walrus test fail? \x1b]0;owned\x07\x9b2J"),
        *tool("Bash", "1 failed", command="pytest -k walrus"),
        assistant("The tusk fixture was stale."),
        cwd=str(folder),
    )


@pytest.fixture
def terminal(user_home, tmp_path, shop):
    """Starts `memex` with a stand-in for Claude Code and for a browser, each of which says how it was run."""
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in ("claude", "browser"):
        (programs / name).write_text(f'#!/bin/sh\necho "{name} in ${{PWD##*/}}: $*"\nexit 0\n')
        (programs / name).chmod(0o700)
    (user_home / "memex-data").mkdir()
    (user_home / "memex-data" / "config.toml").write_text("[server]\nport = 0\n")
    settings = {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": 1, "PYTHONUTF8": 1, "COLUMNS": 100, "LINES": 30}
    variables = environment(user_home, PATH=programs, BROWSER=programs / "browser", **settings)
    started = []

    def start(*arguments, folder=tmp_path):
        started.append(Terminal(arguments, variables, folder))
        return started[-1]

    yield start
    for each in started:
        each.close()
    subprocess.run([*MEMEX, "stop"], env=variables, capture_output=True)


def test_results_follow_the_typing_and_enter_reads_the_hit(terminal):
    picker = terminal()
    picker.wait_for("Tune the")
    picker.type("tusk fix")
    picker.wait_for("Tune the", gone=True)
    picker.wait_for("#2 assistant")
    picker.type(ENTER)
    picker.wait_for("3 messages")
    assert picker.process.wait(30) == 0
    assert b"owned" not in picker.raw


def test_a_row_shows_its_longest_match_and_the_preview_keeps_words_whole(terminal, history):
    history.session(
        *chat("Go", f"One ox {'and then more ' * 6}was a hippopotamus. {'Unbroken words. ' * 12}")
    )
    picker = terminal()
    picker.wait_for("Latest sessions")
    picker.type("ox hippopotamus")
    picker.wait_for("Tune the", gone=True)
    picker.wait_for("#1 assistant")
    assert "hippopotamus" in picker.screen.display[2]
    assert picker.text.split("#1 assistant")[1].count("Unbroken") == 12


def test_keys_pressed_at_once_act_on_what_was_typed(terminal, shop, tmp_path):
    picker = terminal()
    picker.wait_for("Latest sessions")
    shop.path.unlink()
    picker.type(f"缓存\x15walrus{DOWN}{CTRL_R}")
    picker.wait_for(f"claude in shop: --resume {shop.id}")
    assert shop.path.exists()


def test_a_hit_opens_in_the_browser_at_its_message(terminal, shop):
    picker = terminal()
    picker.wait_for("Latest sessions")
    picker.type(f"tusk{CTRL_O}")
    picker.wait_for("browser in")
    assert f"/sessions/{shop.id}?token=".encode() in picker.raw
    assert b"&at=2#m2" in picker.raw


def test_tab_keeps_to_this_project_and_escape_leaves(terminal, tmp_path):
    picker = terminal(folder=tmp_path / "shop")
    picker.wait_for("Tune the")
    picker.type("\t")
    picker.wait_for("Tune the", gone=True)
    picker.type("qqqqzz")
    picker.wait_for("walrus", gone=True)
    picker.type(ENTER + ESCAPE)
    assert picker.process.wait(30) == 0


def test_resume_without_an_id_takes_this_folders_latest_session(terminal, shop, tmp_path):
    terminal("resume", folder=tmp_path / "shop").wait_for(f"claude in shop: --resume {shop.id}")
    terminal("resume").wait_for("No session was begun in")


def test_in_a_pipe_memex_alone_prints_help_and_loads_no_picker(user_home):
    code = "import sys; from datasette_memex.cli.main import main\ntry: main()\nfinally: print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment(user_home), capture_output=True, text=True
    )
    assert "Usage: memex" in done.stderr
    assert "prompt_toolkit" not in done.stdout.split()
