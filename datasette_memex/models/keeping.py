"""What syncing, restoring and forgetting return."""

from pathlib import Path

from msgspec import Struct

from ..wording import Note


class SkippedInput(Struct, frozen=True, rename="camel"):
    path: str
    line: int  # 0 for the whole file
    reason: Note
    lines: int = 1  # how many lines it stands for


class SyncReport(Struct, frozen=True, rename="camel"):
    """The counts are of the whole index, apart from `files_read`."""

    sessions: int
    messages: int
    tool_calls: int
    files_read: int
    skipped_lines: int
    skipped_files: int
    problems: list[SkippedInput]  # the first hundred
    roots: list[Path]


class RestoredFile(Struct, frozen=True, rename="camel"):
    path: Path
    written: bool  # False if it was there already
    notes: list[Note] = []  # which version was chosen, and what else the person should know


class SessionToForget(Struct, frozen=True, rename="camel"):
    id: str
    title: str
    project: str
    message_count: int
    updated_at: str
    parent_id: str | None


class ForgetPlan(Struct, frozen=True, rename="camel"):
    sessions: list[SessionToForget]
    copies: list[Note]  # what holds them too, is not Memex's, and will stay
