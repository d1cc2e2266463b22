"""Reads fields whose form no agent promises. A value of the wrong form counts as absent."""

import json
import re
import uuid
from itertools import islice
from typing import IO, Any, TypeVar

from ..text.encoding import decode
from .events import Skipped
from .lines import lines_by_chunk
from .records import Record, RecordDecoder, without_surrogates

Value = TypeVar("Value")

_ID = re.compile(r"[^\s\x00-\x1f\x7f-\x9f/\\-][^\s\x00-\x1f\x7f-\x9f/\\]{0,199}")
_SUBAGENTS = uuid.UUID("6d656d65-7800-4000-8000-000000000000")
_LENIENT = json.JSONDecoder(strict=False, parse_constant=str)
_MOST_REMEMBERED = 200
_CHUNK_BYTES = 32 * 1024
_HEAD_BYTES = 4 * 1024 * 1024


def dict_of(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def list_of(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def id_of(value: object) -> str:
    """A session id, which has to fit in a URL's path and on a command line."""
    return value if isinstance(value, str) and _ID.fullmatch(value) else ""


def subagent_id(parent: str, agent: str) -> str:
    """Differs from its parent's id from the first character, so that no prefix of that is ambiguous."""
    derived = str(uuid.uuid5(_SUBAGENTS, f"{parent}/{agent}"))
    if derived[0] != parent[:1].lower():
        return derived
    return f"{int(derived[0], 16) ^ 1:x}{derived[1:]}"


def own_id(session: str, parent: str | None) -> str:
    """A subagent keeps the id that its agent gave it, unless that would pass for its parent's."""
    return subagent_id(parent, session) if parent and session.lower().startswith(parent.lower()) else session


def json_in(value: object) -> Any:
    """Decode JSON that is held in a string or bytes; None if it is not JSON. Other values pass through."""
    if not isinstance(value, str | bytes):
        return value
    try:
        text = value if isinstance(value, str) else decode(value)
        decoded = _LENIENT.decode(text)
        return without_surrogates(decoded) if "\\ud" in text or "\\uD" in text else decoded
    except (ValueError, RecursionError):
        return None


def first_records(file: IO[bytes], decoder: RecordDecoder[Record]) -> list[Record]:
    """The records on the first line that has any. Empty while that line is half written."""
    for lines in islice(lines_by_chunk(file, _CHUNK_BYTES), _HEAD_BYTES // _CHUNK_BYTES):
        for line in lines:
            if records := [found for found in decoder(line) if not isinstance(found, Skipped)]:
                return records
    return []


def remember(recent: dict[str, Value], key: str, value: Value) -> None:
    """A parser's state is saved after every append, so it keeps only the latest entries."""
    recent[key] = value
    if len(recent) > _MOST_REMEMBERED:
        del recent[next(iter(recent))]
