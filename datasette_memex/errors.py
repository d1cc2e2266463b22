"""Failures that a user can act on. Each says what is wrong and what to do."""

from .wording import Note


class MemexError(Exception):
    """The root of them all. `note` holds its code and values, and `str()` words it in English."""

    status = 400  # the HTTP status that a route answers with

    def __init__(self, code: str | Note, /, **values: object) -> None:
        self.note = code if isinstance(code, Note) else Note(code, **values)
        super().__init__(self.note)


class BadRequest(MemexError):
    """An argument cannot be used."""


class NotFound(MemexError):
    """The named session, project or file is unknown."""

    status = 404


class Conflict(MemexError):
    """Going on would overwrite something."""

    status = 409


class Unavailable(MemexError):
    """The index, the configuration or a model cannot be used as it stands."""

    status = 503


class IndexUnusable(Unavailable):
    """`memex.db` is missing or damaged; a sync recreates it from the archive."""
