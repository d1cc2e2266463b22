"""What a transcript records beside a call's result, in terms that fit every agent."""

from collections.abc import Callable

from msgspec import Struct


class FileTexts(Struct):
    """The whole of the one file that a call changed, where the agent recorded it. Not redacted."""

    before: str | None = None  # such as Claude Code's `originalFile`
    after: str | None = None


class Details(Struct):
    """A parser fills in what it knows."""

    exit_code: int | None = None  # of a shell command
    # False if the call is still running or was cancelled, or the agent records no results.
    has_outcome: bool = True
    cwd: str = ""  # where the shell is after the call, for an agent whose shell stays where a `cd` left it
    # Too large to index, so indexing calls this only for a write or a "replace all". When a version of the
    # file is asked for, a new parser is given only those lines of the archive that hold the call's id.
    file_texts: Callable[[], FileTexts] | None = None


NO_DETAILS = Details()
