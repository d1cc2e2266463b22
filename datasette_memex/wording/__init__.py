"""What Memex says, as codes with values, and their words in each language.

The code `search.relaxed` is the table `[relaxed]` of `search.toml` in this folder. The table has one
`str.format` template for each language. A field written `{name:argument}` holds the name of an argument, or a
list of them, which a page replaces with the label on its screen.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any, Literal

LanguageCode = Literal["en", "zh"]

_COMMA = {"en": ", ", "zh": "、"}
_AND = {"en": " and ", "zh": "、"}


class Note:
    """A remark or a complaint. Programs test its `code`; `str()` words it in English.

    A value is a number, anything with a `str()`, another note, or a list of those.
    """

    __slots__ = ("code", "values")

    def __init__(self, code: str, /, **values: object) -> None:
        self.code = code
        self.values = values

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        values = "".join(f", {name}={value!r}" for name, value in self.values.items())
        return f"Note({self.code!r}{values})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Note) and (self.code, self.values) == (other.code, other.values)

    def __hash__(self) -> int:
        return hash(self.code)

    def text(self, language: LanguageCode = "en", labels: Mapping[str, str] | None = None) -> str:
        """The note in words. `labels` maps arguments' names to what the reader knows them as."""
        subject, _, name = self.code.partition(".")
        template = catalogue(subject)[name][language]
        return _Wording(language, labels or {}).vformat(template, (), self.values)

    def dump(self) -> str:
        """As JSON, to store it or to pass it to another process."""
        return json.dumps(self, default=_as_json)

    @staticmethod
    def load(dumped: str) -> "Note":
        note: Note = json.loads(dumped, object_hook=_from_json)
        return note


class _Wording(Formatter):
    def __init__(self, language: LanguageCode, labels: Mapping[str, str]) -> None:
        self._language = language
        self._labels = labels

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, Note):
            return value.text(self._language, self._labels)
        if isinstance(value, list | tuple):
            separators = _AND if format_spec == "argument" else _COMMA
            return separators[self._language].join(self.format_field(item, format_spec) for item in value)
        if format_spec == "argument":
            return self._labels.get(value, str(value))
        return format(value, format_spec)


@cache
def catalogue(subject: str) -> dict[str, dict[str, str]]:
    import tomllib  # Most commands word nothing, and start sooner without it.

    return tomllib.loads(Path(__file__).with_name(f"{subject}.toml").read_text(encoding="utf-8"))


def _as_json(value: object) -> object:
    return {value.code: value.values} if isinstance(value, Note) else str(value)


def _from_json(fields: dict[str, Any]) -> object:
    """A note is an object whose one key is its code. Unlike the name of a value, a code has a dot."""
    for code, values in fields.items():
        if "." in code:
            return Note(code, **values)
    return fields
