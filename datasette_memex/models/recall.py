"""What a coding agent's hooks ask, and what they are told."""

from typing import Literal

from .record import Record

EventKind = Literal["start", "compaction", "prompt", "failure", "fork"]  # A fork is noted and told nothing.


class HookEvent(Record):
    kind: EventKind
    session_id: str
    cwd: str
    text: str = ""  # the prompt, or the error
    agent_id: str = ""  # set inside a subagent, which has a conversation of its own
    cleared: bool = False  # The start follows `/clear`.
    deadline: float | None = None  # when the hook stops waiting, in seconds since 1970


class Reminder(Record):
    context: str  # for the model
    headline: str  # one line for the person
    session_ids: list[str]  # the sessions that it quotes


class Recalled(Record):
    """One session that a reminder quoted."""

    timestamp: str
    event: EventKind
    source_id: str
    source_title: str
    source_message_index: int
    project_name: str
    session_id: str | None = None  # the session that was told, if it is indexed
    session_title: str | None = None
