"""What the status says of search by meaning."""

from msgspec import Struct


class Coverage(Struct, frozen=True, kw_only=True):
    """How many of the messages that have text the model has embedded."""

    model: str
    embedded: int
    total: int
