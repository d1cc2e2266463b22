"""Decodes one line of JSON, saving what can be saved from a damaged one."""

import json
import re
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import msgspec

from .events import Skipped

Record = TypeVar("Record")

_SURROGATE = re.compile("[\ud800-\udfff]")
_LENIENT = json.JSONDecoder(strict=False)
_RECORD_START = re.compile(r'\{\s*"(?:parentUuid|type|timestamp|id|uuid|sessionId|\$set)"\s*:')
_GAP = re.compile("[\ufeff \t\r]+")
_MOST_FAILURES = 200  # Each may read to the end of the line.


def without_surrogates(value: Any) -> Any:
    """Lone surrogates pass `json.loads`, then fail in SQLite and in any UTF-8 output."""
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if isinstance(value, list):
        return [without_surrogates(item) for item in value]
    if isinstance(value, dict):
        return {without_surrogates(key): without_surrogates(item) for key, item in value.items()}
    return value


class RecordDecoder(Generic[Record]):
    """Turns lines into `shape`, a msgspec type. Fields that it does not name are never built."""

    def __init__(self, shape: type[Record]) -> None:
        self._decode = msgspec.json.Decoder(shape).decode

    def __call__(self, line: bytes) -> list[Record | Skipped]:
        try:
            return [self._decode(line)]
        except (ValueError, msgspec.DecodeError):
            pass
        except RecursionError:
            return [Skipped("skipped.too_deep")]
        try:
            return list(self._salvage(line))
        except RecursionError:
            return [Skipped("skipped.too_deep")]

    def _salvage(self, line: bytes) -> Iterator[Record | Skipped]:
        text = line.decode(errors="replace").replace("\0", "").strip("\ufeff \t\r\n")
        if text.startswith("//"):
            return
        values, damaged = _whole_values(text)
        if damaged or not values:
            yield Skipped("skipped.invalid_json")
        for value in values:
            try:
                yield self._decode(msgspec.json.encode(without_surrogates(value)))
            except (ValueError, msgspec.DecodeError):
                yield Skipped("skipped.unexpected_record")


def _whole_values(text: str) -> tuple[list[Any], bool]:
    """Find the records in a line where a torn write ran into the next one."""
    values: list[Any] = []
    position = failures = 0
    while position < len(text) and failures < _MOST_FAILURES:
        try:
            value, end = _LENIENT.raw_decode(text, position)
            rest = gap.end() if (gap := _GAP.match(text, end)) else end
            # Anything else that follows shows the value to be an inner part of the torn record.
            if (rest == len(text) or text[rest] == "{") and (not failures or _is_record(value)):
                values.append(value)
                position = rest
                continue
        except ValueError:
            pass
        failures += 1
        start = _RECORD_START.search(text, position + 1)
        position = start.start() if start else len(text)
    return values, failures > 0


def _is_record(value: Any) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint(("timestamp", "uuid", "sessionId", "$set"))


def text_of(value: object) -> str:
    """A field that should be a string; anything else counts as absent."""
    return value if isinstance(value, str) else ""


def count_of(value: object) -> int:
    """A field that should be a count."""
    return value if isinstance(value, int) and 0 <= value < 2**40 else 0
