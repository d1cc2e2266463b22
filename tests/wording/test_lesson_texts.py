"""A found lesson's English is read back, to be worded in another language."""

from string import Formatter

import pytest

from datasette_memex.wording import Note, catalogue
from datasette_memex.wording.lesson_texts import note_of


@pytest.mark.parametrize("name", [name for name in catalogue("lessons") if name.startswith("text_")])
def test_every_wording_is_read_back(name):
    fields = [field for _, field, _, _ in Formatter().parse(catalogue("lessons")[name]["en"]) if field]
    values = dict.fromkeys(fields, "db.example (a `b`); {c}.")
    if "then" in values:
        values["then"] = Note("lessons.then_instead", remedy="make (all)")
    note = Note(f"lessons.{name}", **values)
    assert note_of(str(note)) == note


@pytest.mark.parametrize(
    ("english", "chinese"),
    [
        ("Check types: `tsc -b`", "类型检查：`tsc -b`"),
        ("`pip` could not reach pypi.org.", "`pip` 无法连接 pypi.org。"),
        (
            "`Read` failed (Too long); it worked without `pages` and with `limit`.",
            "`Read` 曾失败（Too long）；去掉 `pages`、加上 `limit` 后成功。",
        ),
    ],
)
def test_in_chinese(english, chinese):
    assert note_of(english).text("zh") == chinese


def test_a_reworded_lesson_is_left_alone():
    assert note_of("Use `python3`, since `python` is missing.") is None
