"""Reads the contract's arguments, whether they come from a URL, a tool call or the command line."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import BadRequest

Arguments = Mapping[str, Any]

LARGEST_LIMIT = 200
LONGEST_QUERY = 20_000
LONGEST_VALUE = 4096
SMALLEST_BUDGET = 1000
_LARGEST_NUMBER = 2**31 - 1
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def text(arguments: Arguments, name: str, *, longest: int = LONGEST_VALUE) -> str:
    """'' if absent."""
    value = arguments.get(name)
    if value is None or value == "":
        return ""
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise BadRequest(f"{name} must be text.")
    if len(value := str(value)) > longest:
        raise BadRequest(f"{name} has {len(value):,} characters; the most is {longest:,}. Shorten it.")
    return _UNSTORABLE.sub(" ", value).strip()


def required_text(arguments: Arguments, name: str, advice: str, *, longest: int = LONGEST_VALUE) -> str:
    if value := text(arguments, name, longest=longest):
        return value
    raise BadRequest(f"{name} is empty. {advice}")


def number(arguments: Arguments, name: str, *, least: int = 0, most: int = _LARGEST_NUMBER) -> int | None:
    value = arguments.get(name)
    if value is None or not (spelling := str(value).strip()):
        return None
    if not (re.fullmatch(r"-?[0-9]{1,18}(\.0)?", spelling) and least <= int(float(spelling)) <= most):
        raise BadRequest(f"{name} must be a whole number from {least} to {most:,}, not {spelling[:30]!r}.")
    return int(float(spelling))


def choice(arguments: Arguments, name: str, choices: Sequence[str]) -> str:
    value = text(arguments, name).lower()
    if value and value not in choices:
        raise BadRequest(f"{name} must be one of {', '.join(choices)}, not {value[:30]!r}.")
    return value


def flag(arguments: Arguments, name: str) -> bool:
    return str(arguments.get(name) or "").lower() not in ("", "0", "false")


def window(arguments: Arguments, default_limit: int) -> tuple[int, int]:
    """(offset, limit)"""
    limit = number(arguments, "limit", least=1, most=LARGEST_LIMIT)
    return number(arguments, "offset") or 0, limit or default_limit


def max_bytes(arguments: Arguments) -> int | None:
    return number(arguments, "maxBytes", least=SMALLEST_BUDGET)
