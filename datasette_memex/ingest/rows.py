"""What ingest hands to the writer. A `place` counts within its session; the writer adds the number."""

from typing import Any

from msgspec import Struct, field

from ..models.outcomes import CallKind, CallStatus, Effect
from ..text.pasted import typed_text
from ..text.spans import Span


class MessageRow(Struct, array_like=True, gc=False):
    place: int
    type: str
    timestamp: str
    origin: str | None
    withdrawn: bool
    uid: str
    content: str
    tokens: bytes = b""
    fingerprint: int = 0  # the same for its copies in other sessions
    used_before: tuple[int, int, int] = (0, 0, 0)  # the session's input, output and cached tokens so far
    pasted: tuple[Span, ...] = ()

    @property
    def typed(self) -> str:
        return typed_text(self.content, self.pasted)


class CallRow(Struct, array_like=True, gc=False):
    place: int
    message: int
    tool_index: int
    tool: str
    summary: str
    timestamp: str
    recalls: bool
    input: str
    failed: bool = False
    subagent_id: str | None = None
    output: bytes | None = None  # UTF-8, so that the bulk of the text is encoded only once
    tokens: bytes = b""
    kind: CallKind = "other"
    effect: Effect | None = None
    status: CallStatus = "unknown"
    archive_id: str | None = None  # the agent's id of the call, if `input` or `output` is not as recorded


class AsideRow(Struct, array_like=True, gc=False):
    place: int
    message: int
    kind: str
    calls_before: int
    timestamp: str
    content: str
    tokens: bytes = b""


class Sighting(Struct, array_like=True, gc=False):
    """A secret in a message or in one of its calls. Neither `digest` nor `value` may reach the index."""

    message: int
    tool_index: int
    digest: str
    value: str  # set if it is to be redacted everywhere
    kind: str
    label: str
    is_clear: bool
    file: str


class FactRows(Struct, array_like=True, gc=False):
    tables: dict[str, list[tuple[Any, ...]]] = {}  # new rows, by the name of their table
    from_start: bool = False  # they are the session's first, and replace all that it had


class SessionRows(Struct, gc=False):
    """A session as it stands, with its new and changed rows."""

    id: str
    source: str
    parent_id: str | None
    cwd: str
    cwd_hash: str | None
    path: str
    own_title: str
    own_summary: str
    preview: str
    started_at: str
    updated_at: str
    message_count: int
    tool_count: int
    aside_count: int
    branches: list[str]
    model: str | None
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    automated: bool
    recall_turns: list[tuple[int, int]]
    messages: list[MessageRow]
    calls: list[CallRow]
    asides: list[AsideRow]
    withdrawn_uids: list[str]
    weight: int  # roughly the bytes of text in the rows
    withdrawn_ranges: list[tuple[int, int]] = []  # the first and last place of each rewind
    forked: bool = False
    prompts_only: bool = False
    repository: str | None = None
    filed_under: str | None = None
    machine: str | None = None
    checkout: str | None = None
    checkout_id: str | None = None
    remote: str | None = None
    first_commit: str | None = None
    facts: FactRows = field(default_factory=FactRows)
    sightings: list[Sighting] = []


class Problem(Struct, frozen=True):
    path: str
    line: int  # 0 for the whole file
    reason: str  # a code of `wording/skipped.toml`, or a dumped note if it has values
    lines: int = 1


class SeenFile(Struct, array_like=True):
    path: str
    signature: str
    kept: bool = True  # False if it is forgotten or excluded, or is part of a store


class LogState(Struct):
    """How far a log has been indexed."""

    stored_bytes: int
    source: str
    session_id: str
    parent_id: str | None
    attachment: str
    excluded_project: str | None = None
    unknown_types: dict[str, int] = {}
    checkpoint: bytes | None = None
    attachment_reads: dict[str, int] = {}
    event_hashes: bytes = b""  # added to those stored
    record_hashes: bytes = b""
    record_titles: list[tuple[int, str]] = []
    problems: list[Problem] = []


class Batch(Struct):
    """Part of the work on one log. The last part has `done` set."""

    log: str
    sessions: list[SessionRows] = []
    fallback: str = ""  # the source's name, if its sessions give way to transcripts
    done: bool = False
    from_start: bool = False  # the whole log was read, so whatever it no longer gives is dropped
    state: LogState | None = None
    log_changed: bool = False
    files: list[SeenFile] = []
    unreadable: list[Problem] = []

    def weight(self) -> int:
        """Roughly the bytes of text in it."""
        return 500 + sum(session.weight for session in self.sessions)
