"""What all records share: their form as JSON."""

from typing import Any

import msgspec

_encode = msgspec.json.Encoder(enc_hook=str).encode


class Record(msgspec.Struct, rename="camel", omit_defaults=True):
    """As JSON, a field has its name in camelCase and is left out while it has its default."""


def as_json(value: object) -> Any:
    """Records as dicts and lists. Notes and paths become text."""
    return msgspec.to_builtins(value, enc_hook=str)


def json_size(value: object) -> int:
    """The bytes of a record, or of its `as_json`, in compact JSON."""
    return len(_encode(value))
