"""The one-line accounts that indexing writes: a session's title and summary, and an edit's size."""

import pytest
from stored import column
from transcripts import assistant, chat, tool, user
from working import TAX, edit, run

from datasette_memex.ingest.sync import sync
from datasette_memex.text.prompts import gist

REVIEW = "<command-message>review</command-message><command-name>/review</command-name>"
PLAN = "Implement the following plan:\n\n# Shard the ledger\n\n## Context\n\nIt is slow."


@pytest.mark.parametrize(
    ("prompts", "title"),
    [
        ([PLAN, "commit this"], "Shard the ledger"),
        ([PLAN, REVIEW], "Shard the ledger"),
        ([REVIEW, "181", "commit this"], "/review"),
        ([REVIEW, "181", "fix the parallel tests", "now the footer"], "/review … fix the parallel tests"),
        ([f"{REVIEW}<command-args>181</command-args>", "fix the parallel tests"], "/review 181"),
    ],
)
def test_a_title_names_the_subject(home, history, prompts, title):
    history.session(*(record for prompt in prompts for record in chat(prompt, "Done.")))
    sync(home)
    assert column(home, "SELECT title FROM sessions") == [title]


@pytest.mark.parametrize(
    "unconcluded", [[assistant("It builds. Now the tests."), *run("make")], [assistant("Now let me look.")]]
)
def test_words_between_steps_are_no_outcome(home, history, unconcluded):
    history.session(*chat("port the importer", "It is ported."), user("now the exporter"), *unconcluded)
    sync(home)
    assert column(home, "SELECT summary FROM sessions") == [
        "port the importer → It is ported. … now the exporter"
    ]


@pytest.mark.parametrize("rule", ["---", "***", "_ _ _", "====="])
def test_a_gist_leaves_out_rules(rule):
    assert gist(f"It is ported\n\n{rule}\n\n--- FAIL: TestTax", 100) == "It is ported; --- FAIL: TestTax"


def test_a_call_counts_the_lines_that_file_history_does(home, history, memex):
    call, result = tool("Write", "Updated", file_path=TAX, content="a\nb\na\nd\n")
    result["toolUseResult"] = {"type": "update", "originalFile": "a\nb\nc\n", "content": "a\nb\na\nd\n"}
    history.session(
        user("Rename it"), call, result, *edit("a", "z", original="a\nb\na\nd\n", replace_all=True)
    )
    sync(home)
    lines = ["Write src/tax.py +2 −1", "Edit src/tax.py +2 −2"]
    assert column(home, "SELECT summary FROM tool_calls ORDER BY id") == lines
    assert [change.summary for change in reversed(memex.file_history(TAX).changes)] == lines
