"""Every code in the source has words in both languages, and every wording is in use."""

import ast
import pickle
import re
import tomllib
from pathlib import Path
from string import Formatter

import pytest

import datasette_memex
from datasette_memex import Note, NotFound

PACKAGE = Path(datasette_memex.__file__).parent
CATALOGUE = {
    f"{path.stem}.{name}": wordings
    for path in (PACKAGE / "wording").glob("*.toml")
    for name, wordings in tomllib.loads(path.read_text(encoding="utf-8")).items()
}
NODES = [
    node for path in PACKAGE.rglob("*.py") for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
]
TAKE_A_CODE = {"Note", "MemexError", "BadRequest", "NotFound", "Conflict", "Unavailable", "IndexUnusable"}
CALLS = [
    node
    for node in NODES
    if isinstance(node, ast.Call) and getattr(node.func, "id", None) in TAKE_A_CODE and node.args
    if isinstance(node.args[0], ast.Constant | ast.JoinedStr)
]


def fields(template):
    return {re.split(r"[.\[]", name)[0] for _, name, _, _ in Formatter().parse(template) if name}


def test_every_code_is_worded_in_english_and_chinese():
    assert [code for code, wordings in CATALOGUE.items() if set(wordings) != {"en", "zh"}] == []


def test_every_note_and_error_is_a_code_with_the_values_that_its_wordings_need():
    def is_right(call):
        wordings = CATALOGUE.get(getattr(call.args[0], "value", None))
        given = {keyword.arg for keyword in call.keywords}
        return wordings and (None in given or all(fields(text) <= given for text in wordings.values()))

    assert len(CALLS) > 100
    assert {ast.unparse(call)[:100] for call in CALLS if not is_right(call)} == set()


def test_every_wording_is_in_use():
    literals = {node.value for node in NODES if isinstance(node, ast.Constant)}
    assert CATALOGUE.keys() - literals == set()


@pytest.mark.parametrize(
    ("language", "labels", "expected"),
    [
        ("en", None, "filter (tag and source);"),
        ("en", {"source": "Agent"}, "filter (tag and Agent);"),
        ("zh", {"tag": "标签", "source": "助手"}, "筛选条件（标签、助手）；"),
    ],
)
def test_arguments_are_named_as_the_reader_knows_them(language, labels, expected):
    assert expected in Note("filters.no_session_passes", filters=["tag", "source"]).text(language, labels)


def test_a_note_inside_a_note_is_worded_in_the_same_language_and_survives_storing():
    note = Note("status.index_running", so_far=Note("status.so_far", done=1, total=2))
    assert Note.load(note.dump()) == note
    assert note.text("zh").startswith("索引仍在进行（2 个文件中的 1 个）")


def test_values_are_never_read_as_templates():
    assert "'{0.__class__}'" in str(NotFound("session.unknown", id="{0.__class__}"))


def test_an_error_can_cross_to_another_process():
    error = pickle.loads(pickle.dumps(NotFound("session.unknown", id="3f")))
    assert (type(error), error.note) == (NotFound, Note("session.unknown", id="3f"))
