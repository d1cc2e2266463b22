"""Projects, sessions and what was said and done in them. Times are UTC, as in `2026-03-02T09:00:00.000Z`."""

from typing import Any, Literal

from ..wording import Note
from .outcomes import CallKind, CallStatus, Ending, TurnStatus
from .record import Record

Speaker = Literal["user", "assistant"]
SummaryAuthor = Literal["transcript", "model", "person"]


class Project(Record):
    id: int  # follows from the path
    name: str
    path: str
    session_count: int  # without subagents
    updated_at: str
    label: str = ""  # the name, with as much of the path as tells it from projects of the same name


class ProjectList(Record):
    projects: list[Project]
    next_offset: int | None = None
    notes: list[Note] = []


class Tokens(Record):
    input: int  # not read from a cache
    output: int
    cached: int


class Session(Record):
    id: str
    title: str
    project: Project
    source: str  # the agent
    summary: str
    summary_by: SummaryAuthor
    tags: list[str]
    preview: str  # the start of its first request, or the heading of the plan that it began with
    branch: str | None
    model: str | None
    parent_id: str | None  # set for a subagent
    started_at: str
    updated_at: str
    message_count: int
    tool_count: int
    tokens: Tokens
    automated: bool  # started by a program
    cwd: str  # where to resume it
    path: str  # where its transcript was last seen
    number: int  # the index's own name for it, which a rebuild may change
    copied_from: str | None = None  # the session whose history a resume or a fork took over
    copied_message_count: int = 0  # of `message_count`
    prompts_only: bool = False  # its transcript is lost, and only the person's prompts are known
    machine: str | None = None  # where it ran
    machine_label: str | None = None  # the same, once the history has several machines


class SessionList(Record):
    sessions: list[Session]
    next_offset: int | None = None
    notes: list[Note] = []


class ToolCall(Record):
    """`input` and `output` can be large, so they are None unless the call was asked for in full."""

    index: int  # among its message's calls
    tool: str
    summary: str  # one line, such as `$ npm test`
    timestamp: str
    failed: bool
    recalls: bool  # a call to Memex, whose output is not kept
    subagent_id: str | None  # the session that it started
    matched: bool = False
    input: Any = None  # decoded JSON
    output: str | None = None  # also None if the call never returned
    kind: CallKind = "other"
    status: CallStatus = "unknown"  # `failed` is the agent's own mark, which a pipe can hide


class Aside(Record):
    """Text beside a message, such as the model's thinking."""

    kind: str
    content: str
    timestamp: str
    calls_before: int  # how many of the message's calls precede it; -1 if it precedes the text


class MessageLink(Record):
    message_index: int
    session_id: str | None = None  # set if it is in another session


class Message(Record):
    index: int
    type: Speaker
    content: str
    timestamp: str
    origin: str | None  # how a user message came about: typed, queued, answer and so on
    withdrawn: bool
    matched: bool = False
    calls: list[ToolCall] = []
    asides: list[Aside] = []
    status: TurnStatus | None = None  # of the turn that this message concludes or ends
    replaced_by: MessageLink | None = None  # the request that replaced a refuted or reverted turn
    ending: Ending | None = None  # why that turn is unfinished


class SessionWindow(Record):
    """Consecutive messages of one session."""

    session: Session
    offset: int  # the index of the first message
    messages: list[Message]
    focus: int  # the index of the first match that a search found, else `offset`
    match_indexes: list[int] | None = None  # with a search: every matching message of the session
    tool_call: ToolCall | None = None  # the call that was asked for in full
    next_offset: int | None = None
    notes: list[Note] = []


class Annotation(Record):
    session_id: str
    summary: str
    summary_by: SummaryAuthor
    tags: list[str]


class Export(Record):
    file_name: str
    media_type: str
    text: str
