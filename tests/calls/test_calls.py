"""What a call did, read from its input."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from datasette_memex.calls.describe import describe_call
from datasette_memex.calls.edits import edits_of, patch_of
from datasette_memex.calls.forms import written
from datasette_memex.calls.shell import is_change, steps_of, steps_with_scripts
from datasette_memex.calls.shell_edits import shell_edits
from datasette_memex.calls.status import call_status

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y\n*** End Patch"


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [("a\nb\nc", "c\na\nb", "+1 −1"), ("a\nb", "a\nx\nb", "+1"), ("\n" * 5000, "\n" * 5001, "+1")],
)
def test_lines_are_counted_as_a_diff_would(old, new, counts):
    arguments = {"file_path": "a.py", "old_string": old, "new_string": new}
    assert describe_call("Edit", arguments).summary == f"Edit a.py {counts}"


@pytest.mark.parametrize(
    ("arguments", "is_patch"),
    [
        (PATCH, True),
        ({"command": ["apply_patch", PATCH]}, True),
        ({"cmd": f"apply_patch <<'EOF'\n{PATCH}\nEOF"}, True),
        ({"command": "grep -rn '*** Begin Patch' src"}, False),
        ({"command": f"cat > example.txt <<'EOF'\n{PATCH}\nEOF"}, False),
    ],
)
def test_only_a_patch_that_is_applied_is_one(arguments, is_patch):
    assert patch_of(arguments) == PATCH * is_patch
    assert describe_call("tool", arguments, "/w").files == ("/w/a.py",) * is_patch


@pytest.mark.parametrize(
    ("tool", "arguments", "kinds"),
    [
        ("create", {"path": "a", "file_text": "x"}, ["write"]),
        ("edit", {"path": "a", "old_str": "x", "new_str": "y"}, ["replace"]),
        ("replace", {"file_path": "a", "old_string": "", "new_string": "y"}, ["write"]),
        ("insert", {"file_path": "a", "new_string": "y"}, ["unknown"]),
        ("NotebookEdit", {"notebook_path": "a", "new_source": "y"}, ["unknown"]),
        ("delete_file", {"file_path": "a", "delete": True}, ["delete"]),
        ("view", {"path": "a"}, []),
        ("mcp__wiki__save", {"path": "a", "content": "x"}, []),
    ],
)
def test_edits_are_known_by_their_arguments(tool, arguments, kinds):
    assert [edit.kind for edit in edits_of(tool, arguments)] == kinds


@pytest.mark.parametrize(
    ("command", "changes"),
    [
        ("sudo apt-get install -y libpq5", True),
        ("cd app && npm run db:migrate", True),
        ("export DEBUG=1", True),
        ("echo a > .env", True),
        ("sed -i s/a/b/ x", True),
        ("git -C app pull --rebase", True),
        ("source .venv/bin/activate && pytest", False),
        ("pytest > log.txt 2>&1", False),
        ("grep install README.md 2>/dev/null", False),
        ("echo 'a > b; rm c'", False),
        ("git stash list", False),
        ('echo "$(rm -v a | wc -l)"', True),
        ("echo '$(rm a)'", False),
        ("cat <<EOF\nrm x\nEOF", False),
    ],
)
def test_which_commands_change_something(command, changes):
    assert is_change(steps_of(command)) is changes


@pytest.mark.parametrize(
    ("word", "inner"),
    [
        ("-j$(nproc | tr -d ' ')", ["nproc", "tr"]),
        ('"$(dirname "$(which "a b)")")/lib"', ["dirname", "which"]),
        ("$( (cd a; pwd) && echo ')' )", ["cd", "pwd", "echo"]),
        ("`ls | head -1`", ["ls", "head"]),
        ("<(sort a; sort b)", ["sort", "sort"]),
        ("$((1 << (2 + 1)))", []),
        ("'$(date) and $1'", []),
        ('"a`n"', []),  # PowerShell's line break
    ],
)
def test_a_substitution_is_part_of_its_word(word, inner):
    command = f'make {word} "b`n" && true'
    make, _ = steps_of(command)
    assert written(make, whole=True) == f'make {word} "b`n"'
    assert [step.bare[0] for step in steps_with_scripts(command)] == ["make", *inner, "true"]


@pytest.mark.parametrize("end", ["EOF\n)", "EOF)", "  EOF\n  )"])
def test_a_document_in_a_substitution_is_its_text(end):
    text = 'Say "hi" :)\n\nIt\'s `polite`; $(really).'
    steps = steps_with_scripts(f"gh pr create --body=\"$(cat <<'EOF'\n{text}\n{end}\" && ls")
    assert [step.words for step in steps] == [["gh", "pr", "create", f"--body={text}"], ["ls"]]


def test_a_command_whose_output_is_only_kept_is_a_step():
    steps = steps_of('url="$(gh pr create | tail -1)" && echo $url')
    assert [step.bare[:1] for step in steps] == [[], ["gh"], ["tail"], ["echo"]]


def test_all_output_may_go_to_a_substitution():
    assert [step.bare[0] for step in steps_with_scripts("make &>(tee log)")][::2] == ["make", "tee"]


@pytest.mark.parametrize(
    ("start", "piece"), [("", "$(a)"), ("'", "$("), ("$(cat <<''\n", " \n")], ids=["many", "open", "blank"]
)
def test_a_huge_word_is_read_and_left_out(start, piece):
    (step,) = steps_of(f"echo a{start}{piece * 200_000}")
    assert written(step) == "echo …"


def test_substitutions_may_be_nested_without_end():
    assert len(steps_of('echo "$(' * 5000)) == 1


@given(st.lists(st.sampled_from([*"'\"\\$`()<>|&;#\n -", "<<", "cat", "EOF", "tee", "cd", "git", "a"])))
def test_any_command_can_be_read(pieces):
    command = "".join(pieces)
    steps = steps_of(command)
    assert all(step.words or step.target for step in steps)
    assert is_change(steps) or not shell_edits(command, "/w") or "tee" in command


@pytest.mark.parametrize(
    ("command", "output", "status"),
    [
        ("make 2>&1 | tee log", "cc a.c\nmake: *** [all] Error 2", "failed"),
        (
            "pnpm biome check | tail",
            ' ERR_PNPM_RECURSIVE_EXEC_FIRST_FAIL  Command "biome" not found',
            "failed",
        ),
        ("mise run lint | tail", "Finished in 2.18s\n[lint:go] ERROR task failed", "failed"),
        ("bun run lint | tail", 'error: script "lint" exited with code 1', "failed"),
        ("mvn test | tail", "[INFO] BUILD FAILURE", "failed"),
        ("docker compose logs api | tail", "ValueError: no such order", "worked"),
    ],
)
def test_a_failed_build_counts_behind_a_pipe_and_an_error_in_a_log_does_not(command, output, status):
    assert call_status(command, output) == status
