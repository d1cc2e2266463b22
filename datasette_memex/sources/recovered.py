"""Memex's own format, for messages that a damaged archive lost and the index still had.

They are written back to the session's log as a version of their own, one JSON object a line. Like the rest of
the archive, the format may only gain fields.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from .events import Aside, Called, Event, Returned, Said, SessionFacts, TurnEnded


class RecoveredCall(Struct):
    tool: str
    input: Any
    output: str | None
    timestamp: str
    failed: bool
    subagent: str | None


class RecoveredMessage(Struct, tag="message"):
    session: str
    role: str
    content: str
    timestamp: str
    uid: str
    origin: str | None
    withdrawn: bool
    calls: list[RecoveredCall]
    asides: list[tuple[str, str, str, int]]  # kind, content, time, and calls before it (-1: before the text)


class RecoveredSession(Struct, tag="session"):
    session: str
    source: str
    cwd: str
    parent: str | None
    title: str
    branches: list[str]
    model: str
    automated: bool


_decode = msgspec.json.Decoder(RecoveredSession | RecoveredMessage).decode


def read_recovered(line: bytes, sessions: dict[str, SessionFacts]) -> Iterator[Event]:
    """What is left of the transcript says more about a session than these lines do."""
    record = _decode(line)
    if isinstance(record, RecoveredMessage):
        yield from _events(record)
        return
    facts = sessions.setdefault(record.session, SessionFacts())
    for name in ("source", "cwd", "parent", "title", "branches", "model", "automated"):
        setattr(facts, name, getattr(facts, name) or getattr(record, name))


def _events(message: Any) -> Iterator[Event]:
    session, uid = message.session, message.uid
    origin: Any = message.origin or "typed"
    asides = [(place, Aside(session, kind, text, time, uid)) for kind, text, time, place in message.asides]
    if message.content:
        yield TurnEnded(session)
    yield from (aside for place, aside in asides if place < 0)
    time, withdrawn = message.timestamp, message.withdrawn
    yield Said(session, message.role, message.content, time, uid, origin=origin, withdrawn=withdrawn)
    for number, call in enumerate(message.calls):
        yield from (aside for place, aside in asides if place == number)
        call_id = f"recovered/{uid}/{call.timestamp}/{number}"
        yield Called(session, call_id, call.tool, call.input, call.timestamp, uid)
        if call.output is not None:
            yield Returned(session, call_id, call.output, call.timestamp, call.failed, call.subagent)
    yield from (aside for place, aside in asides if place >= len(message.calls))
