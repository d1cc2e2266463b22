"""The service speaks English, and the pages translate it by its wording. These keep the two in step."""

import ast
import re
from pathlib import Path

import pytest
from transcripts import chat

import datasette_memex
from datasette_memex.index.sync import sync
from datasette_memex.render.language import chinese

PACKAGE = Path(datasette_memex.__file__).parent
SHOWN_ON_PAGES = (
    "query/search/*.py",
    "query/filters.py",
    "query/lookup.py",
    "query/recent.py",
    "query/status.py",
    "vectors/nearest.py",
)
ONLY_FOR_CALLERS = {
    "Give words to look for.",
    "sessionId is empty. Give a session's id, or its first characters.",
}
HOLE = "§"


def texts_in(node):
    """Each string but docstrings, with HOLE for what an f-string fills in."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else HOLE for part in node.values)
    elif isinstance(node, ast.Constant):
        if isinstance(node.value, str):
            yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from texts_in(child)


def sentences(*patterns):
    paths = [path for pattern in patterns for path in PACKAGE.glob(pattern)]
    texts = {text for path in paths for text in texts_in(ast.parse(path.read_text(encoding="utf-8")))}
    return {text for text in texts if re.fullmatch(r"\S.*( \S+){3}\.", text)}


@pytest.mark.parametrize("pattern", SHOWN_ON_PAGES)
def test_every_note_is_translated(pattern):
    notes = sentences(pattern) - ONLY_FOR_CALLERS
    assert notes
    assert {note for note in notes if chinese().note(note) == note} == set()


def test_every_translation_is_of_something_still_said():
    said = sentences("**/*.py")
    assert [pattern for pattern, _ in chinese().notes if not any(map(pattern.fullmatch, said))] == []


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"query": "cake", "tag": "pie", "type": "user"}, "筛选条件（标签、发言者）之内没有结果"),
        ({"query": "cake", "mode": "hybrid"}, "已改用关键词搜索。语义搜索尚未开启"),
    ],
)
def test_what_a_note_quotes_is_translated_too(home, history, memex, arguments, expected):
    history.session(*chat("Bake me a cake", "Mix flour, eggs and sugar."))
    sync(home)
    (note,) = memex.search(arguments)["notes"]
    assert chinese().note(note).startswith(expected)
