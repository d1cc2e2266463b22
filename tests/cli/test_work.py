"""`memex file`, `cat` and `activity`."""

import json
import re

import pytest
from click.testing import CliRunner
from transcripts import assistant, user
from working import TAX, edit, run, todos, write

from datasette_memex.cli.main import cli


def memex_says(*words):
    return CliRunner().invoke(cli, words)


@pytest.fixture(autouse=True)
def shop(history):
    history.session(user("add a tax module"), *write("税 = 19\n"))
    history.session(
        user("the rate \x1b[31mrose"),
        *edit("19", "21"),
        *edit("a", "b", "/work/shop/part.py"),
        *run("git commit -am x", "[main 3fa85f6] Raise the rate"),
        *todos(Round="pending"),
        assistant("Raised."),
    )


def test_file():
    text = memex_says("file", "tax.py", "--diff").stdout
    assert re.search(r"(?s)2 versions.*the rate rose\n  v2 .*\+21.*add a tax module\n  v1 ", text)
    assert json.loads(memex_says("file", "tax.py", "--json").stdout)["path"] == TAX
    assert memex_says("file", "nothing.py").exit_code == 1


def test_cat():
    assert memex_says("cat", TAX).stdout_bytes == "税 = 21\n".encode()
    assert memex_says("cat", "tax.py", "--version", "1").stdout == "税 = 19\n"
    part = memex_says("cat", "part.py")
    assert (part.exit_code, part.stdout) == (1, "b")
    assert "missing" in part.stderr


def test_a_relative_path_is_first_tried_from_the_current_folder(history, tmp_path, monkeypatch):
    here = tmp_path.resolve()
    history.session(user("another"), *write("here\n", f"{here}/tax.py"), cwd=str(here))
    assert memex_says("cat", "tax.py").exit_code == 2
    monkeypatch.chdir(here)
    assert memex_says("cat", "tax.py").stdout == "here\n"
    assert list(here.glob("*.py")) == []


def test_activity_names_what_is_open():
    for words in (["activity"], ["activity", "--since", "2026-03-01"]):
        text = memex_says(*words).stdout
        for part in ("the rate rose", "→ Raised.", "Open: Round", "3fa85f6 Raise the rate"):
            assert part in text


def test_a_period_with_nothing_in_it_says_what_there_is():
    quiet = memex_says("activity", "--cwd", "/work/shop", "--since", "2031-01-01")
    assert (quiet.exit_code, quiet.stdout) == (1, "")
    assert "run from 2026-03-0" in quiet.stderr
    assert memex_says("activity", "--since", "2031-01-01", "--json").exit_code == 0
    unknown = memex_says("activity", "--since", "the other day")
    assert unknown.exit_code == 2
    assert "last week" in unknown.stderr


def test_projects_of_one_name_are_told_apart(history):
    history.session(user("another shop"), assistant("Yes."), cwd="/play/shop")
    assert re.findall(r"(?m)^\S+", memex_says("activity").stdout) == ["play/shop", "work/shop"]


def test_a_reverted_change_is_marked_and_says_what_replaced_it(history):
    work = *edit("21", "23"), assistant("It is 23.")
    history.session(user("raise it"), *work, user("undo that"), *edit("23", "21"), assistant("It is 21."))
    assert re.search(r"v3 .* reverted ", memex_says("file", "tax.py").stdout)
    assert "Replaced by: undo that → It is 21." in memex_says("activity").stdout


def test_a_hit_in_a_declined_call_is_marked_as_cancelled(history):
    history.session(user("clean up"), *run("prune-ledger", "The user rejected this tool call.", fails=True))
    assert re.search(r"\(call 0\) .* cancelled\n", memex_says("search", "prune-ledger").stdout)


def test_a_subagents_task_is_not_shown_as_the_persons(history):
    history.subagent(history.session(user("audit it")), "a1", user("read the rates"), assistant("Three."))
    [hit] = json.loads(memex_says("search", "--json", "--type", "user", '"read the rates"').stdout)["results"]
    assert re.search(r"#0 user .* parent agent", memex_says("show", hit["sessionId"]).stdout)
