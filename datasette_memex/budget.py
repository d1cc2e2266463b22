"""Cuts a reply down to `maxBytes` of compact JSON, saying what was cut and how to read on."""

from collections.abc import Callable
from typing import Any

import msgspec

Reply = dict[str, Any]

_ANY_LENGTH = 1 << 40


def size_of(reply: Reply) -> int:
    return len(msgspec.json.encode(reply))


def fit(
    build: Callable[[int, int], Reply], items: int, max_bytes: int | None, *, least_characters: int = 0
) -> Reply:
    """Find the fullest `build(items, characters for each text)` that fits.

    Texts shrink to `least_characters` before any item is dropped; a last item shrinks as far as it must.
    """
    if max_bytes is None:
        return build(items, _ANY_LENGTH)
    if size_of(reply := build(items, max_bytes)) <= max_bytes:
        return reply
    items = _greatest(min(items, 1), items, lambda n: size_of(build(n, least_characters)) <= max_bytes)
    reply = build(items, _greatest(0, max_bytes, lambda length: size_of(build(items, length)) <= max_bytes))
    for length in (200, 60, 24):  # Only absurd names or a tiny budget get here.
        if size_of(reply) > max_bytes:
            reply = _squeeze(reply, length)
    return reply


def _greatest(low: int, high: int, fits: Callable[[int], bool]) -> int:
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if fits(middle) else (low, middle - 1)
    return low


def _squeeze(value: Any, length: int, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _squeeze(item, length, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_squeeze(item, length) for item in value[: length // 20]]
    is_prose = isinstance(value, str) and key not in (
        "id",
        "sessionId",
        "parentSessionId",
        "content",
        "output",
    )
    return value[: length - 1] + "…" if is_prose and len(value) > length else value


def with_text(item: Reply, key: str, text: str, length: int, start: int = 0) -> Reply:
    """A copy of `item` that has up to `length` characters of `text` from `start` under `key`."""
    item = {**item, key: text[start : start + length]}
    if start + length < len(text):
        item.update(truncated=True, nextCharOffset=start + length)
    return item


def listing(key: str, items: list[Reply], offset: int, more: bool, notes: list[str]) -> Reply:
    reply: Reply = {key: items}
    if more:
        reply["nextOffset"] = offset + len(items)
    if notes:
        reply["notes"] = notes
    return reply


def fit_listing(
    key: str, items: list[Reply], offset: int, more: bool, notes: list[str], max_bytes: int | None
) -> Reply:
    """For items that have no long text."""
    return fit(
        lambda count, _: listing(key, items[:count], offset, more or count < len(items), notes),
        len(items),
        max_bytes,
    )


def present(**values: Any) -> Reply:
    """The optional keys that say something."""
    return {key: value for key, value in values.items() if value}
