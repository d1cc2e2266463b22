"""Errors and what fixed them."""

import pytest
from transcripts import assistant, user
from working import edit, run

from datasette_memex import Memex

ERROR = "ImportError: libpq.so.5: cannot open shared object file"
TRACE = f'Traceback (most recent call last):\n  File "/work/shop/db.py", line 3\n{ERROR}'
INSTALL = "pip install psycopg-binary"


@pytest.fixture
def fixes(home, history):
    def after(*records, error=ERROR):
        history.session(*records)
        with Memex(home) as memex:
            memex.sync()
            return memex.fixes(error)

    return after


def failure(command="pytest -q"):
    return [user("run it"), *run(command, TRACE, fails=True)]


def test_a_fix_has_the_changes_the_proof_and_the_explanation(fixes):
    [fix] = fixes(
        *failure(),
        *run("ls", "db.py"),
        *run("pip install psycopg9", "ERROR: No matching distribution found", fails=True),
        assistant("The driver is missing."),
        *run(INSTALL),
        *edit("import psycopg2", "import psycopg", "/work/shop/db.py"),
        *run("cd /work/shop && pytest -v 2>&1 | tail -5", "4 passed"),
    )
    assert (fix.error, fix.explanation) == (ERROR, "The driver is missing.")
    assert fix.steps == [f"$ {INSTALL}", "Edit db.py +1 −1: import psycopg"]
    assert fix.passed == "$ cd /work/shop && pytest -v 2>&1 | tail -5"


def test_attempts_after_which_the_error_stayed_are_left_out(fixes):
    [fix] = fixes(*failure(), *run("pip install -U pip"), *failure()[1:], *run(INSTALL), *run("pytest -q"))
    assert fix.steps == [f"$ {INSTALL}"]


def test_the_fix_of_a_later_error_is_left_out(fixes):
    later = run("pytest -q", "KeyError: 'vat'", fails=True)
    [fix] = fixes(*failure(), *run(INSTALL), *later, *edit("vat", "tax"), *run("pytest -q"))
    assert fix.steps == [f"$ {INSTALL}"]


def test_running_it_another_way_can_be_the_fix(fixes):
    [fix] = fixes(*failure("python app.py"), *run("uv run python app.py", "Listening"))
    assert (fix.steps, fix.failed, fix.passed) == ([], "$ python app.py", "$ uv run python app.py")


def test_a_failure_that_a_pipe_hides_counts(fixes):
    assert fixes(user("test"), *run("pytest | tail", TRACE), *run(INSTALL), *run("pytest", "4 passed"))


@pytest.mark.parametrize(
    "sequel",
    [
        [*run(INSTALL)],
        [*run("pytest -q", "4 passed")],
        [*run("git status"), *run("cat db.py"), *run("pytest -q", "4 passed")],
        [*run(INSTALL), *run("pytest tests/test_other.py", "1 passed")],
        [*run(INSTALL), *run("pytest -q | tail -1", "1 failed, 3 passed")],
        [*run(INSTALL), *run("pytest -q || true", TRACE)],
        [*run(INSTALL), *run("pytest -q | grep warning", "")],
        [*run(INSTALL), *run("pytest -q | head -2", "collected 4\n..")],
        [*run(INSTALL), *run("pytest -q 2>&1 | tail -2", "Importing shop\nSystem check")],
        [*edit("a", "b", "/work/shop/README.md"), *run("pytest -q", "4 passed")],
        [*run(INSTALL), *run("pytest --collect-only", "4 tests")],
        [*run(INSTALL), *run("pytest -q", "Command running in background with ID: b1")],
        [*run("git stash"), *run("pytest -q", "4 passed"), *run("git stash pop")],
        [*edit("a", "b"), *run("python3.12 -m pytest -q", "4 passed")],
        [*run(INSTALL), *run("pytest -q", "4 passed"), user(f"I still get\n{ERROR}")],
    ],
)
def test_nothing_is_said_unless_something_shows_a_fix(fixes, sequel):
    assert fixes(*failure(), *sequel) == []


@pytest.mark.parametrize(
    ("sequel", "is_fixed"),
    [
        ([*run("pytest", "4 passed")], True),
        ([assistant("Try again."), user("That worked, thanks")], True),
        ([assistant("再试一次。"), user("可以了，谢谢")], True),
        ([assistant("That should fix it.")], False),
        ([assistant("Try again."), user("are you sure it works?")], False),
        ([assistant("Try again."), user("now add a footer"), *run("pytest", "4 passed")], False),
        ([*run("pytest", "4 passed"), user("还是不行")], False),
        ([*run("git clone https://example.com/shop"), *run("pytest", "4 passed")], False),
        ([*run("git checkout -b test"), *run("echo done")], False),
    ],
)
def test_a_pasted_error_needs_a_check_or_the_persons_word(fixes, sequel, is_fixed):
    found = fixes(user(f"I get this:\n{TRACE}"), *run(INSTALL), *sequel)
    assert [fix.steps for fix in found] == [[f"$ {INSTALL}"]] * is_fixed


def test_a_failed_installation_is_not_its_own_fix(fixes):
    assert fixes(user("go"), *run(f"{INSTALL} | tail", TRACE), *run(f"{INSTALL} | tail", "Done")) == []


def test_an_error_that_passes_by_itself_has_no_fix(fixes):
    error = "Error: Request to /vat failed with status code 503"
    assert (
        fixes(user("go"), *run("make", error, fails=True), *edit("a", "b"), *run("make"), error=error) == []
    )


def test_the_fix_of_a_vague_error_is_not_offered_for_another(fixes):
    error = "SyntaxError: invalid syntax"
    assert fixes(user("go"), *run("make", error, fails=True), *edit("(", ""), *run("make"), error=error) == []


def test_a_fix_is_found_when_the_session_grows_call_by_call(home, history):
    session = history.session()
    with Memex(home) as memex:
        for record in (*failure(), *run(INSTALL), *run("pytest -q")):
            assert not home.path.exists() or memex.fixes(ERROR) == []
            session.append(record)
            memex.sync()
        assert [fix.steps for fix in memex.fixes(ERROR)] == [[f"$ {INSTALL}"]]


UNCHECKED = "{}:12:3: Error return value is not checked (errcheck)"
IN_A_TEST = "fatal: Could not read from remote repository.\n--- FAIL: {} (0.10s)\nFAIL"
IN_A_FRAME = "Traceback (most recent call last):\n  File \"/work/shop/{}\", line 3\nKeyError: 'vat'"


@pytest.mark.parametrize(
    ("output", "same", "other"),
    [(UNCHECKED, "tax.go", "cart.go"), (IN_A_TEST, "TestTax", "TestCart"), (IN_A_FRAME, "tax.py", "cart.py")],
)
def test_an_edit_is_no_fix_for_another_file_or_test(history, memex, output, same, other):
    failed = run("make check", output.format(same), fails=True)
    history.session(user("check"), *failed, *edit("vat", "tax"), *run("make check", "ok"))
    memex.sync()
    assert memex.fixes(output.format(same))
    assert not memex.fixes(output.format(other))


@pytest.mark.parametrize("more", [[], edit("import psycopg2", "import psycopg")])
def test_an_installation_is_a_fix_for_any_file(fixes, more):
    elsewhere = TRACE.replace("db.py", "orders.py")
    assert fixes(*failure(), *run(INSTALL), *more, *run("pytest -q", "4 passed"), error=elsewhere)


@pytest.mark.parametrize(("command", "is_fixed"), [("pytest -s", False), ("cat old.log", True)])
def test_a_line_that_passing_runs_print_too_has_no_fix(fixes, history, command, is_fixed):
    history.session(user("look"), *run(command, f"{ERROR}\n4 passed"))
    assert bool(fixes(*failure(), *run(INSTALL), *run("pytest -q", "4 passed"))) == is_fixed


@pytest.mark.parametrize(
    ("between", "is_fixed"),
    [("npm run lint:fix", False), ("npm run fix:ci", False), ("npm ci", True), ("uv sync", True)],
)
def test_beside_a_new_launcher_only_an_installation_counts(fixes, between, is_fixed):
    assert bool(fixes(*failure(), *run(between), *run("uv run pytest -q", "4 passed"))) == is_fixed


@pytest.mark.parametrize(
    "error",
    [
        'error: script "lint" exited with code 1',
        "error: expect(received).toBe(expected)",
        "./tax.go:52:13: too many errors",
        "panic: runtime error: invalid memory address or nil pointer dereference [recovered]",
    ],
)
def test_a_line_that_only_says_that_something_failed_has_many_causes(fixes, error):
    records = *run("make check", error, fails=True), *run("make fmt"), *run("make check", "ok")
    assert not fixes(user("check"), *records, error=error)


def test_running_the_same_command_again_is_no_fix(fixes):
    command, error = "git checkout main && git pull", "fatal: Unable to create 'index.lock': File exists."
    assert not fixes(user("update"), *run(command, error, fails=True), *run(command, "Done"), error=error)


def test_a_refused_command_is_fixed_by_its_launcher_whatever_else_changed(fixes):
    error = "error: unrecognized subcommand 'bun'"
    failed = run("rtk bun test", error, fails=True)
    [fix] = fixes(user("test"), *failed, *edit("vat", "tax"), *run("bun test", "4 pass"), error=error)
    assert (fix.steps, fix.failed, fix.passed) == ([], "$ rtk bun test", "$ bun test")
