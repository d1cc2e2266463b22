"""Loads the rows behind keys."""

import json
import re
import sqlite3
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property

from ...db.ids import RowId
from ...text.fold import FoldedText
from ...text.tokens import call_text
from ..turns import Turn, turn_at
from .postings import CALL, KIND_BITS, KIND_MASK, MESSAGE, TABLES
from .query import Query
from .snippets import Literals, find_literals

# Text this long is a copy wherever it recurs; "yes" or "run the tests" may well be said twice.
_DISTINCTIVE_LENGTH = 120

_ROWS = [
    f"SELECT {table}.*, original_id FROM {table} LEFT JOIN {copies} USING (id) WHERE id = ?"
    for table, copies in zip(TABLES, ("copied_messages", "copied_calls", "copied_asides"), strict=True)
]
_SESSION = """
SELECT sessions.id, label AS name, title, source, parent_id, automated, recall_turns, sessions.machine,
    tool_count
FROM sessions CROSS JOIN projects ON projects.id = project_id WHERE number = ?
"""


@dataclass
class Entry:
    key: int
    kind: int
    row: sqlite3.Row
    message_id: int
    session: sqlite3.Row
    db: sqlite3.Connection
    is_current: bool = False  # from the caller's own session
    current_turn: int | None = None  # the index of the prompt that the caller is answering
    _literals: Literals | None = None

    @cached_property
    def folded(self) -> FoldedText:
        row = self.row
        return FoldedText(
            call_text(row["tool"], row["input"], row["output"]) if self.kind == CALL else row["content"]
        )

    @cached_property
    def turn(self) -> Turn | None:
        return turn_at(self.db, self.message_id)

    def literals(self, query: Query) -> Literals:
        self._literals = self._literals or find_literals(query, self.folded)
        return self._literals

    def holds(self, query: Query) -> bool:
        """Whether the whole query stands in its text, though the lines may break elsewhere."""
        if self.literals(query).spans:
            return True
        pieces, text = query.literal.split(), self.folded.text
        may_be_wrapped = len(pieces) > 1 and all(piece in text for piece in pieces)
        return may_be_wrapped and re.search(r"\s+".join(map(re.escape, pieces)), text) is not None

    @cached_property
    def slots(self) -> list[object]:
        """Keys for finding duplicates: of the entries that share one, only the first is listed."""
        row = self.row
        if self.kind == CALL:
            # The same file read or command run again is a copy even if its description differs.
            is_summed_up = row["summary"] != row["tool"] and "…" not in row["summary"]
            input_matters = row["kind"] == "edit" or not row["output"] or not is_summed_up
            return [(row["summary"], hash(row["input"] if input_matters else ""), hash(row["output"]))]
        text = row["content"]
        if len(text) >= _DISTINCTIVE_LENGTH:
            return [self.message_id, hash(text)]
        return [self.message_id, *([(row["uid"], text)] if self.kind == MESSAGE and row["uid"] else [])]

    @property
    def family(self) -> str:
        """The id of its session, or of the parent if that is a subagent."""
        return str(self.session["parent_id"] or self.session["id"])

    @property
    def is_question_or_failure(self) -> bool:
        return (
            self.row["type"] == "user" if self.kind == MESSAGE else self.kind == CALL and self.row["failed"]
        )

    @property
    def may_hold_an_error(self) -> bool:
        """Whether it is a prompt, or a call that failed, also where its exit status hides that."""
        return self.is_question_or_failure or (self.kind == CALL and self.row["status"] == "failed")

    @property
    def is_in_recall_turn(self) -> bool:
        return self.is_recalling(self.message_id)

    def is_recalling(self, message_id: int) -> bool:
        """Whether a message of its session is in a turn that called Memex, or is calling it now."""
        turns, index = self.session["recall_turns"], RowId.place(message_id)
        if self.current_turn is not None and index >= self.current_turn:
            return True
        return turns != "[]" and any(first <= index <= last for first, last in json.loads(turns))


class Entries:
    def __init__(
        self, db: sqlite3.Connection, current_session: str = "", *, copies_stand_in: bool = False
    ) -> None:
        """With `copies_stand_in`, a copy counts where a filter leaves its original out."""
        self._copies_stand_in = copies_stand_in
        self._db = db
        self._current_session = current_session
        self._sessions: dict[int, sqlite3.Row] = {}
        self._taken: set[object] = set()

    def load_new(self, key: int, candidates: Container[int]) -> Entry | None:
        """None if the entry only repeats one that is taken, or is a fork's copy that does not count."""
        entry = self.load(key)
        if entry is None:
            return None
        original_id = entry.row["original_id"]
        if original_id is not None:
            original = (original_id << KIND_BITS) + entry.kind
            if not self._copies_stand_in or original in candidates:
                return None
        return entry if self._taken.isdisjoint(entry.slots) else None

    def take(self, entry: Entry) -> bool:
        """Record the entry as listed. False if a duplicate of it already is."""
        is_new = self._taken.isdisjoint(entry.slots)
        if is_new:
            self._taken.update(entry.slots)
        return is_new

    def load(self, key: int) -> Entry | None:
        kind, row_id = key & KIND_MASK, key >> KIND_BITS
        row = self._db.execute(_ROWS[kind], (row_id,)).fetchone()
        number = RowId.session(row_id)
        if number not in self._sessions:
            self._sessions[number] = self._db.execute(_SESSION, (number,)).fetchone()
        if not (row and (session := self._sessions[number])):
            return None
        entry = Entry(key, kind, row, row_id if kind == MESSAGE else row["message_id"], session, self._db)
        entry.is_current = self._current_session in (session["id"], session["parent_id"])
        if session["id"] == self._current_session:
            last_turn = turn_at(self._db, RowId.range(number)[1])
            entry.current_turn = RowId.place(last_turn.request_id) if last_turn else None
        return entry
