"""A session's turns as they are shown: what was asked, what came of it, and whether that still stands."""

import sqlite3
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from ...db.ids import RowId
from ...languages.replies import only_announces
from ...models import work
from ...models.outcomes import TurnStatus
from ...text.prompts import gist
from ...text.shorten import shorten
from ...text.times import format_time
from ..turns import Turn, edit_count, other_session, own_words_of, replacement_of, text_of, turn_at, turns_of

# A session that has been silent for longer in the middle of a turn was probably killed.
_LONGEST_SILENCE = timedelta(minutes=15)
_REQUEST_LENGTH = 200

_COPIES = "SELECT id FROM copied_messages WHERE id BETWEEN ? AND ?"
# The turn's conclusion comes before any other reply.
_LAST_WORDS = """
SELECT id FROM messages
WHERE id BETWEEN ? AND ? AND type = 'assistant' AND content != '' AND NOT withdrawn
    AND timestamp BETWEEN ? AND ? AND id NOT IN (SELECT id FROM copied_messages)
ORDER BY id IS ? DESC, id DESC LIMIT 1
"""


class Period(NamedTuple):
    since: str = ""
    until: str = "9999"


ALL_TIME = Period()


def work_turns(db: sqlite3.Connection, session_number: int, period: Period = ALL_TIME) -> list[Turn]:
    """The turns that were begun, or were still being answered, in the period.

    Copies, withdrawn turns and those that are no work are left out.
    """
    copies = {message for (message,) in db.execute(_COPIES, RowId.range(session_number))}
    chosen = []
    for turn in turns_of(db, session_number):
        if not turn.is_work or turn.withdrawn or turn.timestamp > period.until:
            continue
        began_in_period = turn.timestamp >= period.since and turn.request_id not in copies
        if began_in_period or _last_words(db, turn, period):
            chosen.append(turn)
    return chosen


def outcome_of(db: sqlite3.Connection, turn: Turn, period: Period = ALL_TIME) -> str:
    """Its conclusion or, without one, the agent's last words in it."""
    return text_of(db, _last_words(db, turn, period))


def _last_words(db: sqlite3.Connection, turn: Turn, period: Period) -> int | None:
    row = db.execute(_LAST_WORDS, (turn.request_id, turn.last_id, *period, turn.conclusion_id)).fetchone()
    return row[0] if row else None


class ShownTurn:
    """Reads a turn's texts once, however often it is shortened."""

    def __init__(
        self, db: sqlite3.Connection, turn: Turn, period: Period = ALL_TIME, *, own_words: bool = False
    ) -> None:
        request_of = own_words_of if own_words else text_of
        self._turn = turn
        self._request = request_of(db, turn.request_id)
        self._outcome = outcome_of(db, turn, period)
        self._replacement: work.Replacement | None = None
        if replacement := replacement_of(db, turn):
            objection, later = replacement
            outcome = outcome_of(db, later)
            self._replacement = work.Replacement(
                RowId.place(objection),
                request_of(db, objection),
                "" if only_announces(outcome) else outcome,  # "Now let me commit:" is not what replaced it.
                other_session(db, turn, objection),
            )

    def shortened(self, length: int, outcome_length: int) -> work.Turn:
        later = self._replacement
        if later:
            request, outcome = shorten(later.request, length), gist(later.outcome, length)
            later = work.Replacement(later.message_index, request, outcome, later.session_id)
        return work.Turn(
            message_index=RowId.place(self._turn.request_id),
            timestamp=self._turn.timestamp,
            request=shorten(self._request, length),
            outcome=gist(self._outcome, outcome_length),
            status=self._turn.status,
            ending=self._turn.ending,
            replaced_by=later,
        )


def request_behind(db: sqlite3.Connection, message_id: int) -> tuple[str, TurnStatus | None]:
    """The request of the turn that a message is part of, and its status if it was refuted or reverted."""
    turn = turn_at(db, message_id)
    if turn is None:
        return "", None
    return shorten(text_of(db, turn.request_id), _REQUEST_LENGTH), turn.status if turn.is_overruled else None


def main_turn(db: sqlite3.Connection, turns: list[Turn]) -> Turn | None:
    """Of the finished turns that still stand, the one with the most edits, and then the most messages."""
    standing = [turn for turn in turns if turn.conclusion_id and turn.status in (None, "confirmed")]

    def effort(turn: Turn) -> tuple[int, int]:
        edits = edit_count(db, turn)
        return edits, turn.last_id - turn.request_id

    return max(reversed(standing), key=effort, default=None)


def is_running(db: sqlite3.Connection, session: sqlite3.Row) -> bool:
    """Whether the agent is in the middle of a turn. `session` has `number` and `updated_at`."""
    if session["updated_at"] < format_time(datetime.now(UTC) - _LONGEST_SILENCE):
        return False
    turn = turn_at(db, RowId.range(session["number"])[1])
    return turn is not None and not (turn.conclusion_id or turn.status or turn.withdrawn)
