"""Reads the table `turns`: where each turn begins and ends, what concluded it, and what became of it."""

import json
import sqlite3
from typing import NamedTuple

from ..db.ids import RowId
from ..models.outcomes import Ending, TurnStatus
from ..text.pasted import typed_text

_MOST_REPLACEMENTS = 20
_MOST_READ_CHARACTERS = 6000
_MOST_OWN_CHARACTERS = 12_000

# The person's verdict may come in a resumed session, on its copy of the turn. A bad one outweighs a good one.
_JUDGED_COPY = """
SELECT copy.request_id FROM fingerprints original
CROSS JOIN fingerprints other ON other.fingerprint = original.fingerprint
    AND other.message_id != original.message_id
CROSS JOIN turns copy ON copy.request_id = other.message_id - (own.conclusion_id - own.request_id)
WHERE original.message_id = own.conclusion_id AND own.replaced_by IS NULL AND copy.status != 'unfinished'
    AND copy.conclusion_id = other.message_id
ORDER BY copy.replaced_by IS NULL, copy.request_id LIMIT 1
"""
_TURNS = f"""
SELECT own.request_id, own.last_id, iif(conclusion.withdrawn, NULL, own.conclusion_id), own.is_work,
    coalesce(judged.status, own.status), iif(judged.status IS NULL, own.ending, NULL),
    coalesce(judged.replaced_by, own.replaced_by), request.timestamp, request.withdrawn
FROM turns own CROSS JOIN messages request ON request.id = own.request_id
LEFT JOIN messages conclusion ON conclusion.id = own.conclusion_id
LEFT JOIN turns judged ON judged.request_id = ({_JUDGED_COPY})
WHERE own.request_id BETWEEN {{first}} AND ?2 ORDER BY own.request_id
"""
_REQUEST_BEFORE = "SELECT coalesce(max(request_id), ?1) FROM turns WHERE request_id BETWEEN ?3 AND ?1"
_EARLIER_REQUEST = """
SELECT min(request_id)
FROM (SELECT request_id FROM turns WHERE request_id BETWEEN ? AND ? ORDER BY request_id DESC LIMIT ?)
"""
_TURNS_BETWEEN = _TURNS.format(first="?1")
_TURNS_SPANNING = _TURNS.format(first=f"({_REQUEST_BEFORE})")
_EDITS = "SELECT count(*) FROM tool_calls WHERE message_id BETWEEN ? AND ? AND kind = 'edit' AND NOT failed"
_TEXT = f"SELECT substr(content, 1, {_MOST_READ_CHARACTERS}) FROM messages WHERE id = ?"


class Turn(NamedTuple):
    """Its ids are those of messages."""

    request_id: int
    last_id: int
    conclusion_id: int | None  # None while it runs, and if it was broken off
    is_work: bool
    status: TurnStatus | None
    ending: Ending | None
    replaced_by: int | None  # the request that refuted or reverted it, which may be in a resumed session
    timestamp: str  # of the request
    withdrawn: bool

    @property
    def is_overruled(self) -> bool:
        return self.status in ("refuted", "reverted")

    @property
    def was_overtaken(self) -> bool:
        """Whether a next request, if there is one, came while the agent was still at work."""
        return self.conclusion_id is None and self.status is None


class Replacement(NamedTuple):
    objection: int  # the request that led to it, and not a remark that came during that work
    turn: Turn


def turns_of(db: sqlite3.Connection, session_number: int) -> list[Turn]:
    """All of a session's turns in order, also those that are withdrawn, copied or no work."""
    return turns_between(db, *RowId.range(session_number))


def turns_between(db: sqlite3.Connection, first_id: int, last_id: int) -> list[Turn]:
    """The turns whose requests are among these messages."""
    return list(map(Turn._make, db.execute(_TURNS_BETWEEN, (first_id, last_id))))


def turns_spanning(db: sqlite3.Connection, first_id: int, last_id: int) -> list[Turn]:
    """The turns that these messages of one session are part of."""
    start, _ = RowId.range(RowId.session(first_id))
    return list(map(Turn._make, db.execute(_TURNS_SPANNING, (first_id, last_id, start))))


def turn_at(db: sqlite3.Connection, message_id: int) -> Turn | None:
    """The turn that a message is part of. None before a session's first request."""
    return next(iter(turns_spanning(db, message_id, message_id)), None)


def turn_after(db: sqlite3.Connection, turn: Turn) -> Turn | None:
    """The next turn, if it is work that still counts."""
    following = turns_between(db, turn.last_id + 1, turn.last_id + 1)
    return next((each for each in following if each.is_work and not each.withdrawn), None)


def edit_count(db: sqlite3.Connection, turn: Turn) -> int:
    return int(db.execute(_EDITS, (turn.request_id, turn.last_id)).fetchone()[0])


def changed_a_file(db: sqlite3.Connection, turn: Turn) -> bool:
    return edit_count(db, turn) > 0


def turns_before(db: sqlite3.Connection, turn: Turn, count: int) -> list[Turn]:
    """The last few turns of its session before this one, in their order."""
    start, _ = RowId.range(RowId.session(turn.request_id))
    (first,) = db.execute(_EARLIER_REQUEST, (start, turn.request_id - 1, count)).fetchone()
    return [] if first is None else turns_between(db, first, turn.request_id - 1)


def replacement_of(db: sqlite3.Connection, turn: Turn) -> Replacement | None:
    """What took the place of a refuted or reverted turn: the last, if several did in a row."""
    successors = successors_of(db, turn)
    objections = [each.replaced_by for each in (turn, *successors) if each.replaced_by]
    return Replacement(objections[-1], successors[-1]) if successors else None


def successors_of(db: sqlite3.Connection, turn: Turn) -> list[Turn]:
    """The turns from the first objection to this one up to its replacement. Empty if it stands."""
    successors: list[Turn] = []
    for _ in range(_MOST_REPLACEMENTS):
        if turn.replaced_by:
            later = turn_at(db, turn.replaced_by)
        else:
            later = turn_after(db, turn) if successors and turn.was_overtaken else None
        if later is None:
            break
        successors.append(later)
        turn = later
    return successors


def session_of(db: sqlite3.Connection, message_id: int) -> sqlite3.Row:
    query = "SELECT * FROM sessions WHERE number = ?"
    session: sqlite3.Row = db.execute(query, (RowId.session(message_id),)).fetchone()
    return session


def other_session(db: sqlite3.Connection, turn: Turn, message_id: int) -> str | None:
    """The id of a message's session, unless that is the turn's own."""
    number = RowId.session(message_id)
    if number == RowId.session(turn.request_id):
        return None
    return str(db.execute("SELECT id FROM sessions WHERE number = ?", (number,)).fetchone()[0])


def text_of(db: sqlite3.Connection, message_id: int | None) -> str:
    """The start of a request or a conclusion, which is empty if the turn has none."""
    row = db.execute(_TEXT, (message_id,)).fetchone()
    return row[0] if row else ""


def own_words_of(db: sqlite3.Connection, message_id: int | None) -> str:
    """The start of a prompt, for quoting as the person's: what they pasted into it is only noted."""
    row = db.execute("SELECT content, pasted FROM messages WHERE id = ?", (message_id,)).fetchone()
    content, pasted = row or ("", None)
    if pasted:
        content = f"{typed_text(content, json.loads(pasted)).strip()} [pasted text]".lstrip()
    return str(content[:_MOST_OWN_CHARACTERS])
