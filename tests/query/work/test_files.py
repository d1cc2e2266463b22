"""A file's history, and its text at each version."""

import shutil
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transcripts import START, assistant, tool, tool_use, user
from working import TAX, edit, patch, read, run, write

from datasette_memex.calls.edits import Edit
from datasette_memex.errors import BadRequest, NotFound
from datasette_memex.query.work.replay import apply_edit
from datasette_memex.text.line_diff import diff_of

TEXT = "RATE = 0.19\n\ndef tax(net):\n    return net * RATE\n"
RAISED = TEXT.replace("0.19", "0.21")


def codes(result):
    return [note.code for note in result.notes]


def test_changes_come_newest_first_with_their_requests(history, synced):
    first = history.session(user("add a tax module"), *write(TEXT))
    second = history.session(
        user("the rate rose"),
        assistant("Shall I edit it?"),
        user("yes, go ahead"),
        *read(TEXT),
        *edit("missing", "x", fails=True),
        *edit("0.19", "0.21"),
        assistant(tool_use("Edit", "unanswered", file_path=TAX, old_string="a", new_string="b")),
    )
    found = synced().file_history("tax.py", diffs=True)
    assert (found.path, found.versions) == (TAX, 2)
    assert [(c.version, c.session_id, c.request, c.summary) for c in found.changes] == [
        (2, second.id, "the rate rose", "Edit src/tax.py +1 −1"),
        (1, first.id, "add a tax module", "Write src/tax.py +4"),
    ]
    assert found.changes[0].diff == "-0.19\n+0.21"


def test_filters_and_pages_keep_the_numbers_of_versions(history, synced):
    for day in range(3):
        history.session(user("write"), *write(f"{day}\n"), start=START + timedelta(days=day))
    memex = synced()
    page = memex.file_history(TAX, limit=1, offset=1)
    assert ([change.version for change in page.changes], page.next_offset) == ([2], 2)
    assert [change.version for change in memex.file_history(TAX, since="2026-03-03T00:00Z").changes] == [3, 2]
    assert memex.file_version(TAX, until="2026-03-03T23:00Z").content == "1\n"
    assert [memex.file_version(TAX, version).content for version in (None, 1, -2)] == ["2\n", "0\n", "1\n"]
    assert codes(memex.file_history(TAX, since="2027-01-01")) == ["work.no_change_passes"]


def test_one_file_in_several_worktrees_and_subagents(history, synced):
    tree = "/work/shop/.claude/worktrees/vat"
    parent = history.session(user("add it"), *write(TEXT))
    history.subagent(parent, "a1", user("round it"), *edit("net * RATE", "round(net * RATE)"))
    history.session(user("raise it"), *edit("0.19", "0.21", f"{tree}/src/tax.py", original=TEXT), cwd=tree)
    memex = synced()
    for path in ("src/tax.py", f"{tree}/src/tax.py"):
        assert [(c.parent_session_id, c.worktree_path) for c in memex.file_history(path).changes] == [
            (None, f"{tree}/src/tax.py"),
            (parent.id, None),
            (None, None),
        ]
    assert memex.file_version(TAX).content == RAISED


def test_a_copied_call_counts_once(history, synced):
    records = [user("add a tax module"), *write(TEXT)]
    original = history.session(*records)
    fork = history.session(*records, user("raise it"), *edit("0.19", "0.21"))
    assert [change.session_id for change in synced().file_history(TAX).changes] == [fork.id, original.id]


def test_the_end_of_a_path_is_enough_unless_it_is_ambiguous(history, synced):
    history.session(user("a"), *write("a", "/work/shop/a/util.py"), *write("b", "/work/shop/b/util.py"))
    history.session(user("b"), *write("c", "C:\\Code\\Blog\\Util.py"), cwd="C:\\Code\\Blog")
    memex = synced()
    with pytest.raises(BadRequest, match=r"a/util\.py") as error:
        memex.file_history("util.py")
    assert len(error.value.note.values["paths"]) == 3
    assert memex.file_version("./b/util.py").content == "b"
    assert memex.file_version("util.py", cwd="c:/code/blog").content == "c"
    assert memex.file_version("blog\\util.py").content == "c"


def test_an_unknown_path_or_version_says_what_exists(history, synced):
    history.session(user("add it"), *write(TEXT), *read("x", "/work/shop/notes.md"))
    memex = synced()
    for path in ("ax.py", "lib/tax.py", "tax.js"):
        with pytest.raises(NotFound, match=TAX):
            memex.file_history(path)
    with pytest.raises(NotFound, match="none changed it"):
        memex.file_history("notes.md")
    for version in (0, 2, -2):
        with pytest.raises((NotFound, BadRequest), match="version"):
            memex.file_version(TAX, version)


@pytest.mark.parametrize(
    ("calls", "text"),
    [
        ([*write(TEXT), *edit("0.19", "0.21")], RAISED),
        ([*read(TEXT), *edit("0.19", "0.21")], RAISED),
        ([*edit("0.19", "0.21", original=TEXT)], RAISED),
        ([*edit("0.19", "0.21"), *read(RAISED)], RAISED),
        ([*write("stale 0.19"), *edit("0.19", "0.21", original=TEXT)], RAISED),
        ([*edit("a", "b", original="a\r\n中文\r\n")], "b\r\n中文\r\n"),
        ([*write("a\r\nb\r\n"), *edit("a\nb", "a\nc\nd")], "a\r\nc\r\nd\r\n"),
        ([*write("a\n"), *run("echo 'b = {}' >> src/tax.py; printf 'c\\n' >> src/tax.py")], "a\nb = {}\nc\n"),
        ([*run("cd src && cat > tax.py <<'E'\na\nE\npython tax.py", "NameError", fails=True)], "a\n"),
        ([*write("a\n"), *run("sed -i s/a/b/ src/tax.py"), *read("b\n")], "b\n"),
        ([*write("a", "/work/shop/old.py"), *run("git mv old.py src/tax.py"), *edit("a", "b")], "b"),
        (
            [*write("a"), *run("cp src/tax.py /tmp/"), *edit("a", "b"), *run("cp /tmp/tax.py src/tax.py")],
            "a",
        ),
        ([*write("a\nb\n"), *read("a", limit=1), *run("git checkout -b vat"), *edit("b", "c")], "a\nc\n"),
        ([*write("a\n"), *run("rm -rf dist/*"), *edit("a", "b")], "b\n"),
        ([*write("a\n"), *run("git checkout main -- README.md"), *edit("a", "b")], "b\n"),
        ([*write("a"), *edit("a", "b", "/work/shop/lib/../src/tax.py"), *edit("b", "c")], "c"),
        ([*write("a a\n"), *edit("a", "b", replace_all=True)], "b b\n"),
        ([*write("a\nb\nc\n"), *edit("b", "")], "a\nc\n"),
        ([*write(TEXT), *run("git add src/tax.py && pytest"), *edit("0.19", "0.21")], RAISED),
        ([*run(f"cd src && cat > tax.py <<'EOF'\n{TEXT}EOF\npython tax.py", fails=False)], TEXT),
        ([*write("a\n"), *run("cat >> src/tax.py <<EOF\nb\nEOF")], "a\nb\n"),
        (
            [
                *patch("*** Add File: src/tax.py\n+a\n+b"),
                *patch("*** Update File: src/tax.py\n@@\n a\n-b\n+c"),
            ],
            "a\nc\n",
        ),
        (
            [
                *write("a\n", "/work/shop/old.py"),
                *patch("*** Update File: old.py\n*** Move to: src/tax.py\n-a\n+b"),
            ],
            "b\n",
        ),
        (
            [
                *write("a\n"),
                *tool(
                    "MultiEdit",
                    "ok",
                    file_path=TAX,
                    edits=[{"old_string": "a", "new_string": "b"}, {"old_string": "b", "new_string": "c"}],
                ),
            ],
            "c\n",
        ),
    ],
)
def test_the_text_comes_back(history, synced, calls, text):
    history.session(user("work"), *calls)
    found = synced().file_version(TAX)
    assert (found.content, found.complete) == (text, True)


@pytest.mark.parametrize(
    ("calls", "code"),
    [
        ([*edit("0.19", "0.21")], "work.never_whole"),
        ([*read(TEXT, limit=5), *edit("0.19", "0.21")], "work.never_whole"),
        ([*read(TEXT, offset=40), *edit("0.19", "0.21")], "work.never_whole"),
        ([*write("other\n"), *edit("0.19", "0.21")], "work.changed_elsewhere"),
        (
            [*write(TEXT), *run("sed -i s/net/gross/ src/tax.py"), *edit("0.19", "0.21")],
            "work.changed_by_command",
        ),
        ([*write(TEXT), *run("perl -pi -e s/net/gross/ src/tax.py")], "work.changed_by_command"),
        ([*write(TEXT), *run("git reset --hard"), *edit("0.19", "0.21")], "work.changed_by_command"),
        ([*write(TEXT), *run("git -C . pull"), *edit("0.19", "0.21")], "work.changed_by_command"),
        ([*write(TEXT), *run("sed -i s/a/b/ src/*.py"), *edit("0.19", "0.21")], "work.changed_by_command"),
        ([*write(TEXT), *run("date | tee src/tax.py"), *edit("0.19", "0.21")], "work.changed_by_command"),
        ([*write(TEXT), *read("import os", limit=1), *edit("0.19", "0.21")], "work.changed_elsewhere"),
        ([*write(TEXT), *run("cp /tmp/other.py src/tax.py")], "work.never_whole"),
        ([*read(f"{'x' * 99}\n" * 600 + TEXT), *edit("0.19", "0.21")], "work.never_whole"),
        ([*run("echo $RATE > src/tax.py")], "work.result_not_recorded"),
        ([*write(TEXT), *run("ruff format ."), *edit("0.19", "0.21")], "work.changed_by_command"),
        ([*run("cat > src/tax.py <<EOF\nRATE = $RATE\nEOF")], "work.result_not_recorded"),
    ],
)
def test_a_text_that_cannot_be_known_is_not_guessed(history, synced, calls, code):
    history.session(user("work"), *calls)
    found = synced().file_version(TAX)
    assert (found.complete, codes(found)) == (False, [code])


def test_a_deleted_file_comes_back_by_its_earlier_version(history, synced):
    history.session(user("work"), *write(TEXT), *patch("*** Delete File: src/tax.py"))
    history.session(user("more"), *write("x\n", "/work/shop/once.sh"), *run("rm once.sh"))
    memex = synced()
    for version, text in ((None, TEXT), (2, "")):
        found = memex.file_version(TAX, version)
        assert (found.content, codes(found)) == (text, ["work.deleted"])
    removed = memex.file_version("once.sh")
    assert (removed.content, removed.complete, codes(removed)) == ("x\n", True, ["work.changed_later"])


def test_a_command_is_listed_as_a_change_and_a_removal_is_noted(history, synced):
    command = "sed -i '' -e s/19/21/ src/tax.py"
    history.session(user("add it"), *write(TEXT), user("raise it"), *run(command), *run("rm src/*.py"))
    found = synced().file_history(TAX)
    assert [(change.request, change.summary) for change in found.changes] == [
        ("raise it", f"$ {command}"),
        ("add it", "Write src/tax.py +4"),
    ]
    assert codes(found) == ["work.changed_later"]


def test_windows_paths_and_a_shell_that_stays_in_its_folder(history, synced):
    path = "C:\\Code\\shop\\src\\old.py"
    moved, result = run("mv old.py tax.py")
    went, arrival = run("cd src")
    arrival["cwd"] = "C:\\Code\\shop\\src"
    calls = [*write("a\n", path), *edit("a", "b", path.lower()), went, arrival, moved, result]
    history.session(user("work"), *calls, cwd="C:\\Code\\shop")
    found = synced().file_version("src\\tax.py")
    assert (found.content, found.complete) == ("b\n", True)


def test_a_text_comes_back_from_the_index_alone(home, history, synced):
    history.session(user("work"), *write(TEXT), *edit("0.19", "0.21"))
    memex = synced()
    shutil.rmtree(home.archive)
    assert memex.file_version(TAX).content == RAISED


def test_an_unchanged_line_with_a_secret_is_not_counted(history, synced):
    secret = f'TOKEN = "ghp_{"a1B2c3D4e5F6" * 3}"\n'
    overwrite, result = write(f"{secret}lynx\n")
    result["toolUseResult"] = {"type": "update", "originalFile": f"{secret}puma\n"}
    session = history.session(user("work"), overwrite, result)
    with synced().reading() as db:
        stored = db.execute(
            "SELECT summary, input FROM tool_calls WHERE session_id = ?", (session.id,)
        ).fetchone()
    assert stored[0] == "Write src/tax.py +1 −1" and "[REDACTED:" in stored[1]


def test_an_overwrite_is_compared_with_the_text_before_it(history, synced):
    overwrite, result = write("keep\nlynx\n")
    result["toolUseResult"] = {"type": "update", "content": "keep\nlynx\n", "originalFile": "keep\nmine\n"}
    calls = [*write("keep\nwalrus\n"), *edit("walrus", "ocelot"), *write("keep\npuma\n"), overwrite, result]
    history.session(user("work"), *calls, *run("cat > src/tax.py <<E\nlynx\nE"))
    assert [
        (change.summary, change.diff) for change in synced().file_history(TAX, diffs=True).changes[:3]
    ] == [
        ("$ cat > src/tax.py +0 −1", "-keep\n lynx"),
        ("Write src/tax.py +1 −1", " keep\n-mine\n+lynx"),
        ("Write src/tax.py +1 −1", " keep\n-ocelot\n+puma"),
    ]


def test_a_replacement_of_all_shows_every_place(history, synced):
    everywhere = edit("net", "base", replace_all=True)
    history.session(user("work"), *write("a = net\nkeep\nb = net\n"), *everywhere)
    change = synced().file_history(TAX, diffs=True).changes[0]
    assert change.summary == "Edit src/tax.py +2 −2"
    assert change.diff == "-a = net\n+a = base\n keep\n-b = net\n+b = base"


def test_a_short_diff_starts_at_the_wanted_text(history, synced):
    history.session(user("work"), *write("".join(f"line {number}\n" for number in range(50))))
    memex = synced()
    assert memex.file_history(TAX).changes[0].diff == "+line 0\n+line 1\n+line 2\n@@ …"
    assert memex.file_history(TAX, text="line 48").changes[0].diff == "+line 48\n+line 49\n@@ …"


def test_a_history_follows_moves_and_not_copies(history, synced):
    first, second = "/work/shop/a.py", "/work/shop/b.py"
    history.session(
        user("work"),
        *write("a\n", first),
        *run("git mv a.py b.py"),
        *write("a new file\n", first),
        *patch("*** Update File: b.py\n*** Move to: src/tax.py\n-a\n+b"),
        *run("cp src/tax.py c.py"),
    )
    memex = synced()
    assert [change.former_path for change in memex.file_history(TAX).changes] == [None, second, first]
    assert [memex.file_version(TAX, version).content for version in (1, 2, 3)] == ["a\n", "a\n", "b\n"]
    assert memex.file_history("c.py").versions == 1


def test_an_original_from_the_archive_is_redacted(history, synced):
    key = "gh" + "p_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hJ3kL6"
    history.session(user("work"), *edit("0.19", "0.21", original=f"TOKEN = '{key}'\n{TEXT}"))
    found = synced().file_version(TAX)
    assert key not in found.content
    assert found.content.endswith(RAISED)
    assert codes(found) == ["work.redacted"]


def test_numbered_hunks_are_applied_where_they_say():
    hunk = Edit("f", "patch", "@@ -3,2 +3,2 @@\n x\n-y\n+z\n")
    assert apply_edit("x\ny\nx\ny\n", hunk, "codex") == "x\ny\nx\nz\n"


lines = st.lists(st.integers(0, 500), min_size=1, max_size=20, unique=True)


@given(lines, lines)
def test_a_diff_applied_as_a_patch_gives_the_new_text(before, after):
    old, new = ("".join(f"line {number}\n" for number in numbers) for numbers in (before, after))
    assert apply_edit(old, Edit("f", "patch", diff_of(old, new)), "codex") == new
