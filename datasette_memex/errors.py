"""Failures that a user can act on. Each message says what is wrong and what to do."""


class MemexError(Exception):
    """The root of them all; `status` is the HTTP status that a route answers with."""

    status = 400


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
