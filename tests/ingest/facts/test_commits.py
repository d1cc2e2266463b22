"""Commits and pull requests, and that every fact follows its session."""

import pytest
from stored import rows
from transcripts import tool, user
from working import edit, run, todos

from datasette_memex import Memex
from datasette_memex.ingest.derive.facts.registry import TABLES
from datasette_memex.ingest.sync import rebuild, sync

WHOLE = "3fa85f64c0ffee" + "0" * 26
URL = "https://github.com/acme/shop/pull/7"
MERGED = "Merge made by the 'ort' strategy."
GRAPH = "*-.   3fa85f6 (HEAD -> main) Merge branch 'tax'\n|\\\n| * 2222222 (tax) Add tax"


@pytest.mark.parametrize(
    ("calls", "commits"),
    [
        (
            run("git commit -m x", "[feat/a 3fa85f6] Add tax\n 1 file changed"),
            [("3fa85f6", "Add tax", "feat/a")],
        ),
        (run("git commit -m x", "[main （根提交） 3fa85f6] 加税"), [("3fa85f6", "加税", "main")]),
        (run("git cherry-pick abc", "[detached HEAD 3fa85f6] Add"), [("3fa85f6", "Add", None)]),
        (
            run("git commit -m x && git push", "[main 3fa85f6] Add\nrejected", fails=True),
            [("3fa85f6", "Add", "main")],
        ),
        (
            run("git commit -m x; git rev-parse HEAD", f"[main 3fa85f6] Add\n{WHOLE}"),
            [(WHOLE, "Add", "main")],
        ),
        (
            run("./release.sh", "[main 3fa85f6] v2\n 1 file changed, 1 insertion(+)"),
            [("3fa85f6", "v2", "main")],
        ),
        (
            run("git commit -qm 'Add tax' && git log --oneline -2", "3fa85f6 Add tax\n1111111 Old"),
            [("3fa85f6", "Add tax", None)],
        ),
        (
            run('git commit -q -m "$(cat <<\'EOF\'\nSay "hi"\n\nIt\'s polite.\nEOF\n)"'),
            [("", 'Say "hi"', None)],
        ),
        (run("git commit -m x | tail -1", "nothing to commit, working tree clean"), []),
        (run("git commit -m x", "hook failed", fails=True), []),
        (run("cat git-commit.log", "[main 3fa85f6] Add\n 1 file changed, 1 insertion(+)"), []),
        (run("git log --oneline", "3fa85f6 Add"), []),
        (run("git pull && git log -1", f"commit {WHOLE}\nDate: x\n\n    [main 1111111] Quoted"), []),
        (run("git commit -m x | tail", "husky - pre-commit script failed (code 1)"), []),
        (run("git commit -qm x", "Command running in background with ID: b1"), []),
        (run("git merge tax", "Updating 1111111..3fa85f6\nFast-forward"), []),
        (run("git merge tax -m 'Add tax'", MERGED), [("", "Add tax", None)]),
        (
            [*run("git merge --no-ff tax", MERGED), *run("git log --graph --oneline", GRAPH)],
            [("3fa85f6", "Merge branch 'tax'", None)],
        ),
        (
            [*run("git commit -qm Add"), *run("ls"), *run("git log", f"commit {WHOLE}\nDate: x\n\n    Add")],
            [(WHOLE, "Add", None)],
        ),
        (
            run("git commit -qm Add && git push", "To github.com\n   1111111..3fa85f6  main -> main"),
            [("3fa85f6", "Add", None)],
        ),
        (
            run("git commit -qm Add && git log --oneline && git push", "3fa85f6 Add\nfatal: no", fails=True),
            [("3fa85f6", "Add", None)],
        ),
        (
            [*run("git commit -m Add", "Running hooks"), *tool("BashOutput", "ok\n[main 3fa85f6] Add")],
            [("3fa85f6", "Add", "main")],
        ),
        (
            [*run("git commit -m Add", "no", fails=True), *run("git commit -m Add", "[main 3fa85f6] Add")],
            [("3fa85f6", "Add", "main")],
        ),
        (
            [
                *run("git commit -m Add", "[tax 1111111] Add"),
                *run("git rebase main", "Successfully rebased and updated refs/heads/tax."),
                *run("git log --oneline", "3fa85f6 Add\n2222222 Theirs"),
            ],
            [("1111111", "Add", "tax"), ("3fa85f6", "Add", None)],
        ),
        (tool("mcp__git__git_commit", f"Committed with hash {WHOLE}", message="Add"), [(WHOLE, "Add", None)]),
    ],
)
def test_the_commits_that_a_call_made(home, history, calls, commits):
    history.session(user("commit"), *calls)
    sync(home)
    assert rows(home, "SELECT hash, subject, branch FROM git_commits") == commits


@pytest.mark.parametrize(("folder", "subjects"), [("/tmp/trial", []), ("/work/new", [("init",)])])
def test_a_commit_in_a_scratch_repository_is_left_out(home, history, folder, subjects):
    command = f"cd {folder} && git init && git commit -m init"
    history.session(user("Try it"), *run(command, "[main (root-commit) 3fa85f6] init"))
    sync(home)
    assert rows(home, "SELECT subject FROM git_commits") == subjects


def test_a_hash_of_any_length_finds_its_commit(home, history):
    session = history.session(user("commit"), *run("git commit", "[main 3fa85f64] Add"))
    with Memex(home) as memex:
        memex.sync()
        for text in ("3fa85f6", "3FA85F64", WHOLE, "^3fa85f64c"):
            assert [commit.session_id for commit in memex.commits(text)] == [session.id]
        for text in ("3fa85f", "3fa85f65", "3fa85f6%"):
            assert memex.commits(text) == []


def test_pull_requests_are_recorded_once(home, history):
    link = {"type": "pr-link", "prNumber": 7, "prUrl": URL}
    history.session(
        user("open it"),
        *run("gh pr view 3", "https://github.com/acme/shop/pull/3"),
        *run("git push && gh pr create -t 'Add tax' --head tax", URL),
        link,
        *tool("mcp__github__create_pull_request", f'{{"url": "{URL}0"}}', title="Round", head="round"),
        link,
        {**link, "prUrl": f"{URL}1"},
    )
    sync(home)
    assert rows(home, "SELECT url, title, branch FROM pull_requests") == [
        (URL, "Add tax", "tax"),
        (f"{URL}0", "Round", "round"),
        (f"{URL}1", None, None),
    ]


@pytest.mark.parametrize(
    ("calls", "urls"),
    [
        (run("gh pr create -f && gh pr merge", f"{URL}\nnot mergeable", fails=True), [URL]),
        (run("gh -R acme/shop pr create -f; gh pr list", f"{URL}\n3 Old {URL}3"), [URL]),
        (run("gh pr create -H a; gh pr create -H b", f"{URL}\n{URL}0"), [URL, f"{URL}0"]),
        (run("gh pr create -f", f"a pull request already exists:\n{URL}", fails=True), []),
    ],
)
def test_the_pull_requests_that_a_command_opened(home, history, calls, urls):
    history.session(user("open it"), *calls)
    sync(home)
    assert rows(home, "SELECT url FROM pull_requests") == [(url,) for url in urls]


def test_facts_are_the_same_read_in_pieces_or_at_once_and_go_with_their_session(home, history):
    def facts():
        return {name: rows(home, f"SELECT * FROM {name}") for name in TABLES}

    session = history.session(user("Work on the tax rates"))
    for record in (
        *run("jq .", "bash: jq: command not found", fails=True),
        *run("make", "KeyError: 'vat'", fails=True),
        *edit("a", "b", fails=True),
        *edit("vat", "tax", original="vat"),
        *run("make"),
        *todos(Round="pending"),
        *run("cat .env", "DB_PASSWORD=Vx9mQ2rTz8LpW4"),
        *run("git commit -qm Quiet"),
        *run("git log --oneline", "1111111 Quiet"),
        *run("git commit -m x && gh pr create", f"[main 3fa85f6] Add\n{URL}"),
    ):
        session.append(record)
        sync(home)
    in_pieces = facts()
    assert all(in_pieces.values())
    assert rows(home, "PRAGMA integrity_check") == [("ok",)]
    rebuild(home)
    assert facts() == in_pieces
    with Memex(home) as memex:
        memex.forget(memex.plan_forgetting(session=session.id))
    assert not any(facts().values())


def test_thousands_of_commits_in_one_output_keep_their_whole_hashes(home, history):
    hashes = [f"{number:07x}".ljust(40, "a") for number in range(5000)]
    output = "".join(f"[main {whole[:7]}] Add a note\n{whole}\n" for whole in hashes)
    history.session(
        user("commit each"), *run("for f in *; do git commit $f; git rev-parse HEAD; done", output)
    )
    sync(home)
    assert [row[0] for row in rows(home, "SELECT hash FROM git_commits ORDER BY position")] == hashes
