"""What every reminder needs to know: the conversation that asks, and what may be quoted to it."""

import sqlite3
from dataclasses import dataclass
from functools import cached_property

from ..archive.folder import Archive
from ..archive.lessons import read_mutes
from ..config import Config, Home
from ..db.ids import RowId
from ..ingest.context import Context
from ..models.recall import HookEvent
from ..query.turns import turn_at

IS_CONVERSATION = "parent_id IS NULL AND NOT is_copy AND NOT prompts_only"
_SESSION = "SELECT * FROM sessions WHERE id = ?"
_A_REPLY = "SELECT 1 FROM messages WHERE id BETWEEN ? AND ? AND type = 'assistant' LIMIT 1"
_ORIGINAL = """
SELECT session_id, message_index FROM copied_messages JOIN messages ON messages.id = original_id
WHERE copied_messages.id = ?
"""
_LAST_MESSAGE_BEFORE = "SELECT max(id) FROM messages WHERE id BETWEEN ? AND ? AND timestamp <= ?"
_LAST_COMPACTION = "SELECT max(message_id) FROM asides WHERE id BETWEEN ? AND ? AND kind = 'compaction'"


@dataclass(frozen=True)
class Conversation:
    """The messages that the model has: a range of ids in each session."""

    ranges: dict[int, tuple[int, int]]
    has_begun: bool
    message_count: int  # also those before a compaction

    def has(self, message_id: int) -> bool:
        first, last = self.ranges.get(RowId.session(message_id), (0, -1))
        return first <= message_id <= last


class Recollection:
    def __init__(self, db: sqlite3.Connection, home: Home, config: Config, event: HookEvent) -> None:
        self.db = db
        self.home = home
        self.config = config
        self.event = event
        self._is_allowed: dict[str, bool] = {}  # by a session's id

    def session(self, session_id: str) -> sqlite3.Row:
        row: sqlite3.Row = self.db.execute(_SESSION, (session_id,)).fetchone()
        return row

    @property
    def project_folder(self) -> str:
        """Where the session began. The event's own folder follows every `cd`."""
        if self.event.project_dir:
            return self.event.project_dir
        if self.own_session is not None and self.own_session["cwd"]:
            return str(self.own_session["cwd"])
        return self.event.cwd

    @property
    def is_indexed(self) -> bool:
        return self.own_session is not None

    @cached_property
    def own_session(self) -> sqlite3.Row | None:
        agent = self.event.agent_id
        ids = (agent, f"agent-{agent}") if agent else (self.event.session_id,) * 2
        query = "SELECT * FROM sessions WHERE id IN (?, ?)"
        row: sqlite3.Row | None = self.db.execute(query, ids).fetchone()
        return row

    @cached_property
    def lineage(self) -> list[sqlite3.Row]:
        """This session, and those that it was forked or resumed from."""
        lineage: dict[str, sqlite3.Row] = {}
        session = self.own_session
        while session is not None and session["id"] not in lineage:
            lineage[session["id"]] = session
            session = self.db.execute(_SESSION, (session["copied_from"],)).fetchone()
        return list(lineage.values())

    @cached_property
    def conversation(self) -> Conversation:
        """What the model still has: its lineage, as far back as the last compaction."""
        ranges = {}
        for session in self.lineage:
            first, last = RowId.range(session["number"])
            (compacted_at,) = self.db.execute(_LAST_COMPACTION, (first, last)).fetchone()
            ranges[session["number"]] = (first if compacted_at is None else compacted_at + 1, last)
            if compacted_at is not None:
                break
        has_begun = any(self.db.execute(_A_REPLY, RowId.range(number)).fetchone() for number in ranges)
        return Conversation(ranges, has_begun, self.own_session["message_count"] if self.own_session else 0)

    @cached_property
    def context(self) -> Context:
        return Context(Archive(self.home.archive), self.config)

    @cached_property
    def _mutes(self) -> dict[str, set[int | None]]:
        """A resumed session has copies of earlier turns. To mute one is to mute its original."""
        mutes = read_mutes(self.context.archive)
        turns = [
            (session_id, index) for session_id in mutes for index in mutes[session_id] if index is not None
        ]
        for session_id, index in turns:
            if (session := self.session(session_id)) and (original := self._original_of(session, index)):
                mutes.setdefault(original["session_id"], set()).add(original["message_index"])
        return mutes

    def _original_of(self, session: sqlite3.Row, index: int) -> sqlite3.Row | None:
        row: sqlite3.Row | None = self.db.execute(_ORIGINAL, (RowId.of(session["number"], index),)).fetchone()
        return row

    def may_quote(self, session: sqlite3.Row, message_id: int | None = None) -> bool:
        """Whether the session may be volunteered, and also the turn with that message.

        A resumed session has copies of earlier turns, which are muted with their originals.
        """
        if session["id"] not in self._is_allowed:
            self._is_allowed[session["id"]] = self._may_volunteer(session)
        if not self._is_allowed[session["id"]]:
            return False
        if message_id is None or not any(self._mutes.values()):
            return True
        index = request_index(self.db, session, RowId.place(message_id))
        if index in self._mutes.get(session["id"], ()):
            return False
        copied = self._original_of(session, index)
        if copied is None:
            return True
        muted = self._mutes.get(copied["session_id"], set())
        return muted.isdisjoint({None, copied["message_index"]})

    def _may_volunteer(self, session: sqlite3.Row) -> bool:
        """The index lags behind a new `exclude` or an interrupted `forget`, so both are checked here too."""
        if self.context.is_excluded(session["cwd"]) or self.context.is_excluded(self.event.cwd):
            return False
        if self.context.is_forgotten(session["id"], session["parent_id"]):
            return False
        if any(None in self._mutes.get(each, ()) for each in (session["id"], session["parent_id"])):
            return False
        return not (session["parent_id"] and self._was_started_by_a_muted_turn(session))

    def _was_started_by_a_muted_turn(self, subagent: sqlite3.Row) -> bool:
        parent = self.session(subagent["parent_id"])
        if parent is None or not self._mutes.get(parent["id"]):
            return False
        values = (*RowId.range(parent["number"]), subagent["started_at"])
        (before,) = self.db.execute(_LAST_MESSAGE_BEFORE, values).fetchone()
        return not self.may_quote(parent, before or RowId.of(parent["number"], 0))

    def may_quote_message(self, session_id: str, message_index: int) -> bool:
        session = self.session(session_id)
        return session is not None and self.may_quote(session, RowId.of(session["number"], message_index))


def request_index(db: sqlite3.Connection, session: sqlite3.Row, message_index: int) -> int:
    """The index of the request that began this message's turn."""
    turn = turn_at(db, RowId.of(session["number"], message_index))
    return RowId.place(turn.request_id) if turn else message_index
