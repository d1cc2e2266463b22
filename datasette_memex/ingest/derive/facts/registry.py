"""The list of facts, how they are shown a session, and how their rows are stored."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from functools import cache
from itertools import groupby

from msgspec import Struct, field, json, structs

from ....calls.describe import CallFacts, resized
from ....calls.details import NO_DETAILS, Details
from ....calls.edits import edits_of
from ....calls.status import CANCELLED_MARK, call_status
from ....db.ids import RowId
from ....models.outcomes import Ending, was_cancelled
from ...rows import CallRow, FactRows, MessageRow
from .base import Call, Fact, Row, Table
from .commits import Commits
from .fixes import Fixes
from .plans import Plans
from .pull_requests import PullRequests
from .runs import Runs
from .sayings import Sayings
from .secrets import SecretSightings
from .stumbles import Stumbles
from .summary import Summary
from .touched_files import TouchedFiles
from .turns import Turns


class Facts(Struct):
    """A new fact is one line here."""

    touched_files: TouchedFiles = field(default_factory=TouchedFiles)
    commits: Commits = field(default_factory=Commits)
    pull_requests: PullRequests = field(default_factory=PullRequests)
    plans: Plans = field(default_factory=Plans)
    fixes: Fixes = field(default_factory=Fixes)
    turns: Turns = field(default_factory=Turns)
    secret_sightings: SecretSightings = field(default_factory=SecretSightings)
    stumbles: Stumbles = field(default_factory=Stumbles)
    runs: Runs = field(default_factory=Runs)
    sayings: Sayings = field(default_factory=Sayings)


TABLES: dict[str, Table] = {fact.table.name: fact.table for fact in structs.astuple(Facts())}

_STATEMENTS_OF_TABLE = "SELECT sql FROM sqlite_master WHERE tbl_name = ? AND sql IS NOT NULL ORDER BY rowid"
_MOST_OPEN_CALLS = 100
_UNRECORDED_CALL = CallFacts("")


class FactState(Struct, omit_defaults=True):
    """What must be remembered of a session between reads."""

    facts: Facts = field(default_factory=Facts)
    summary: Summary = field(default_factory=Summary)
    open_calls: dict[int, CallFacts] = {}  # by place
    has_given_rows: bool = False


class Extractor:
    """Shows one session's events to every fact, and gathers the rows."""

    def __init__(self, state: FactState) -> None:
        self._state = state
        facts: tuple[Fact, ...] = structs.astuple(state.facts)
        self._facts = facts
        # These events are many, and each concerns only some of the facts.
        self._watching_messages = [fact for fact in facts if type(fact).said is not Fact.said]
        self._watching_calls = [fact for fact in facts if type(fact).called is not Fact.called]
        self._watching_results = [fact for fact in facts if type(fact).returned is not Fact.returned]
        self._rows: dict[str, list[Row]] = {}

    def said(self, message: MessageRow) -> None:
        self._state.summary.said(message)
        for fact in self._watching_messages:
            self._keep(fact, fact.said(message))

    def called(self, call_id: str, row: CallRow, facts: CallFacts) -> None:
        open_calls = self._state.open_calls
        open_calls[row.place] = facts
        if len(open_calls) > _MOST_OPEN_CALLS:
            del open_calls[next(iter(open_calls))]
        call = Call(call_id, row, facts, NO_DETAILS)
        for fact in self._watching_calls:
            self._keep(fact, fact.called(call))

    def returned(self, call_id: str, row: CallRow, details: Details | None, output: str) -> None:
        facts = self._state.open_calls.pop(row.place, _UNRECORDED_CALL)
        call = Call(call_id, row, facts, details or NO_DETAILS)
        if call.details.has_outcome:
            row.status = call_status(facts.command, output, failed=row.failed)
        row.summary = _final_summary(call)
        self._state.summary.returned(call)
        for fact in self._watching_results:
            rows = fact.returned(call)
            if not rows:
                continue
            self._keep(fact, rows)
            if isinstance(fact, Commits):
                for place, *_, subject, _ in rows:
                    if place == row.place:  # The others only add a hash to an earlier commit.
                        self._state.summary.committed(subject)

    def linked(self, url: str, last_call: int) -> None:
        for fact in self._facts:
            self._keep(fact, fact.linked(url, last_call))

    def aside(self, kind: str, text: str) -> None:
        self._state.summary.aside(kind, text)

    def withdrew(self, uids: list[str]) -> None:
        for fact in self._facts:
            self._keep(fact, fact.withdrew(uids))

    def ended(self, ending: Ending) -> None:
        for fact in self._facts:
            self._keep(fact, fact.ended(ending))

    def take_rows(self) -> FactRows:
        """The rows found since the last call."""
        for fact in self._facts:
            self._keep(fact, fact.pending())
        rows = FactRows(self._rows, from_start=not self._state.has_given_rows)
        self._rows, self._state.has_given_rows = {}, True
        return rows

    def _keep(self, fact: Fact, rows: Sequence[Row]) -> None:
        if rows:
            self._rows.setdefault(fact.table.name, []).extend(rows)


def _final_summary(call: Call) -> str:
    """With what only the result shows."""
    row, file_texts = call.row, call.details.file_texts
    if row.failed:
        return row.summary + CANCELLED_MARK if was_cancelled(row.failed, row.status) else row.summary
    if call.facts.size_is_open and file_texts and (before := file_texts().before):
        return resized(row.summary, edits_of(row.tool, json.decode(row.input))[0], before)
    return row.summary


def make_tables(db: sqlite3.Connection) -> None:
    """Create each fact's table, and replace one whose columns have changed.

    Facts need no migrations: the parser version that brings a new table also rebuilds the index.
    """
    with closing(sqlite3.connect(":memory:")) as wanted:
        for name, table in TABLES.items():
            wanted.executescript(table.sql)
            if _columns(db, name) == _columns(wanted, name):
                continue
            db.execute(f"DROP TABLE IF EXISTS {name}")
            for (statement,) in wanted.execute(_STATEMENTS_OF_TABLE, (name,)):
                db.execute(statement)
            if table.backfill:
                db.execute(table.backfill)


def _columns(db: sqlite3.Connection, table: str) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))]


def write_facts(db: sqlite3.Connection, session_number: int, rows: FactRows, *, is_new: bool) -> None:
    if rows.from_start and not is_new:
        delete_facts(db, session_number)
    first = RowId.of(session_number, 0)
    for name, values in rows.tables.items():
        for width, run in groupby(values, key=len):
            db.executemany(_statement(name, width), [(first, *row) for row in run])


@cache
def _statement(name: str, width: int) -> str:
    """Its first parameter is the session's first id, which turns places into ids."""
    table = TABLES[name]
    ids = len(table.id_columns)
    marks = ", ".join(f"?1 + ?{column + 2}" if column < ids else f"?{column + 2}" for column in range(width))
    if width == len(table.key):
        return f"DELETE FROM {name} WHERE ({', '.join(table.key)}) = ({marks})"
    return f"INSERT OR REPLACE INTO {name} VALUES ({marks})"


def delete_facts(db: sqlite3.Connection, session_number: int) -> None:
    for table in TABLES.values():
        query = f"DELETE FROM {table.name} WHERE {table.id_columns[0]} BETWEEN ? AND ?"
        db.execute(query, RowId.range(session_number))
