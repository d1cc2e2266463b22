"""What a reminder may say of a session when some turns are muted.

A turn's words also reach a reminder as the outcome of an earlier turn, and in what sums up its session.
Reminders get both from here, so that each does not need a check of its own.
"""

import sqlite3
from collections.abc import Callable

from ..db.ids import RowId
from ..models.work import Commit
from ..query.turns import Turn, session_of, successors_of
from ..query.work import session as work

MayQuote = Callable[[sqlite3.Row, int | None], bool]  # takes a session, and perhaps a message's id

_REQUESTS = "SELECT request_id FROM turns WHERE request_id BETWEEN ? AND ?"
_RECIPES = """
SELECT command, max(message_id) FROM runs
WHERE first_id = ? AND worked AND command IS NOT NULL AND NOT EXISTS (
    SELECT 1 FROM runs later
    WHERE (later.first_id, later.form) = (runs.first_id, runs.form) AND later.tool_call_id > runs.tool_call_id
) GROUP BY command ORDER BY max(tool_call_id) DESC
"""


def may_tell(db: sqlite3.Connection, turn: Turn, may_quote: MayQuote) -> bool:
    """A turn is told with what replaced it, so none of those turns may be muted.

    They may stand in a session that resumed this one, which has mutes of its own.
    """
    requests = (each.request_id for each in (turn, *successors_of(db, turn)))
    return all(may_quote(session_of(db, request), request) for request in requests)


class SessionFacts:
    """What sums up a session. A fact that cannot be traced to one turn is withheld if any turn is muted."""

    def __init__(self, db: sqlite3.Connection, session: sqlite3.Row, may_quote: MayQuote) -> None:
        self._db = db
        self._session = session
        self._number: int = session["number"]
        self._may_quote = may_quote
        requests = db.execute(_REQUESTS, RowId.range(self._number)).fetchall()
        self._is_withheld = not all(may_quote(session, request) for (request,) in requests)

    def title(self) -> str:
        return "" if self._is_withheld else self._session["title"]

    def plan(self) -> str:
        return "" if self._is_withheld else work.latest_plan(self._db, self._number) or ""

    def open_tasks(self) -> list[str]:
        return [] if self._is_withheld else work.open_tasks(self._db, self._number)

    def changed_files(self) -> list[str]:
        return [] if self._is_withheld else work.changed_files(self._db, self._number)

    def commits(self) -> list[Commit]:
        return [] if self._is_withheld else work.session_commits(self._db, self._number)

    def working_commands(self) -> list[str]:
        """Those worth running again whose last run worked, the latest first."""
        rows = self._db.execute(_RECIPES, (RowId.of(self._number, 0),)).fetchall()
        return [command for command, message_id in rows if self._may_quote(self._session, message_id)]
