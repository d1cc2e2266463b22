"""Rules, announcements and conclusions are all cut into sentences in one way."""

import pytest

from datasette_memex.languages.replies import only_announces
from datasette_memex.languages.statements import sentences_of


@pytest.mark.parametrize(
    "sentences",
    [
        ["All of them return 204.", "Is that right?", "Yes!"],
        ["Use a pool, e.g. pgbouncer.", "It is quicker."],
        ["1. Reverse the order"],
        ["10. Reverse the order"],
        ["### 2. Reverse the order"],
        ["**3. Reverse the order**"],
    ],
)
def test_where_a_sentence_ends(sentences):
    assert sentences_of(" ".join(sentences)) == sentences


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Perfect! Let me run the tests.", True),
        ("Let me try a pool, e.g. pgbouncer.", True),
        ("The pool was too small. Let me raise it.", False),
        ("好的！让我看看日志。", True),
        ("Done.", False),
        ("", False),
    ],
)
def test_an_announcement_says_nothing_else(message, expected):
    assert only_announces(message) is expected


def test_a_huge_run_of_spaces_ends_no_sentence():
    spaced = f"a{' ' * 1_000_000}b"
    assert sentences_of(f"{spaced} \n c") == [spaced, "c"]
