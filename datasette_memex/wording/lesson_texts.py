"""Reads the English text of a found lesson back into a note, so that a page can word it in its language.

Only the text is stored, since agents, exports and the person's rewording all need just that.
"""

import re
from functools import cache
from string import Formatter

from . import Note, catalogue

# These fields hold another note, whose name starts with that group's.
_NESTED = {"then": "then", "change": "change", "first": "argument", "second": "argument"}


def note_of(text: str, group: str = "text") -> Note | None:
    """The note whose English is exactly this text. None for somebody's own words."""
    for name, template in _templates(group).items():
        if found := re.fullmatch(_pattern(template, captures=True), text, re.DOTALL):
            values = {
                field: note_of(value, _NESTED[field]) if field in _NESTED else value
                for field, value in found.groupdict().items()
            }
            code = f"lessons.{name}"
            return Note(code, **values)
    return None


@cache
def _templates(group: str) -> dict[str, str]:
    return {name: each["en"] for name, each in catalogue("lessons").items() if name.startswith(f"{group}_")}


@cache
def _pattern(template: str, *, captures: bool = False) -> str:
    pattern = ""
    for literal, field, _, _ in Formatter().parse(template):
        pattern += re.escape(literal)
        if field:
            value = (
                "|".join(map(_pattern, _templates(_NESTED[field]).values())) if field in _NESTED else ".*?"
            )
            pattern += f"(?P<{field}>{value})" if captures else f"(?:{value})"
    return pattern
