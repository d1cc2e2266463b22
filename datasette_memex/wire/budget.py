"""Cuts a reply down to `maxBytes` of compact JSON, saying what was cut and how to read on."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ..models.record import json_size

Reply = dict[str, Any]
Builder = Callable[[int, int], Reply]

_ANY_LENGTH = 1 << 40
_LABEL_BYTES = (400, 120, 48, 24)  # The last still holds a timestamp.
_NEVER_SHORTENED = ("id", "sessionId", "parentSessionId", "subagentSessionId", "content", "input", "output")
_DISPENSABLE_LISTS = ("tags", "snippetParts")


def fit(build: Builder, items: int, max_bytes: int | None, *, least_characters: int = 0) -> Reply:
    """Find the fullest `build(items, characters for each text)` that fits.

    Texts shrink to `least_characters` before any item is dropped; a last item shrinks as far as it must.
    """
    if max_bytes is None:
        return build(items, _ANY_LENGTH)
    if json_size(reply := build(items, max_bytes)) <= max_bytes:
        return reply
    fewest = min(items, 1)
    build = _with_room_for_text(build, fewest, max_bytes)
    items = _greatest(fewest, items, lambda n: json_size(build(n, least_characters)) <= max_bytes)
    return build(items, _greatest(1, max_bytes, lambda length: json_size(build(items, length)) <= max_bytes))


def _with_room_for_text(build: Builder, items: int, max_bytes: int) -> Builder:
    """Shorten titles, paths and the like if they leave so little room that reading on would get nowhere."""
    roomy = build
    for label_bytes in _LABEL_BYTES:
        if json_size(roomy(items, max_bytes // 20)) <= max_bytes:
            break
        roomy = partial(_with_short_labels, build, label_bytes)
    return roomy


def _with_short_labels(build: Builder, label_bytes: int, items: int, length: int) -> Reply:
    return {key: _shorten(key, value, label_bytes) for key, value in build(items, length).items()}


def _greatest(low: int, high: int, fits: Callable[[int], bool]) -> int:
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if fits(middle) else (low, middle - 1)
    return low


def _shorten(key: str, value: Any, size: int) -> Any:
    if key in _NEVER_SHORTENED:
        return value
    if isinstance(value, dict):
        return {name: _shorten(name, item, size) for name, item in value.items()}
    if isinstance(value, list):
        return [
            _shorten("", item, size) for item in value[: size // 20 if key in _DISPENSABLE_LISTS else None]
        ]
    if isinstance(value, str) and len(encoded := value.encode()) > size:
        return encoded[: size - len("…".encode())].decode(errors="ignore") + "…"
    return value


def with_text(item: Reply, key: str, text: str, length: int, start: int = 0) -> Reply:
    """A copy of `item` that has up to `length` characters of `text` from `start` under `key`."""
    item = {**item, key: text[start : start + length]}
    if start + length < len(text):
        item.update(truncated=True, nextCharOffset=start + length)
    return item


def fit_listing(
    reply: Reply,
    key: str,
    offset: int,
    max_bytes: int | None,
    *,
    cut: Callable[[Reply, int], Reply] = lambda item, length: item,
    least_characters: int = 0,
) -> Reply:
    """Fit a reply whose list under `key` starts at `offset`. `cut` shortens an item's text to a length."""
    if max_bytes is None:
        return reply
    items = reply[key]

    def build(count: int, length: int) -> Reply:
        shown = {**reply, key: [cut(item, length) for item in items[:count]]}
        return {**shown, "nextOffset": offset + count} if count < len(items) else shown

    return fit(build, len(items), max_bytes, least_characters=least_characters)


def present(**values: Any) -> Reply:
    """The optional keys that say something."""
    return {key: value for key, value in values.items() if value}
