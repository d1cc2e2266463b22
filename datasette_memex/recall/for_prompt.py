"""The reminder at a prompt."""

import sqlite3
from dataclasses import dataclass
from heapq import nlargest

from ..db.ids import RowId
from ..languages.subject import Subject, Term, subject_of
from ..query.filters import Scope
from ..query.turns import Turn, own_words_of, text_of
from ..sources.hook_prompt import read_hook_prompt
from .citing import cite, day_of, read_more, turn_key
from .conclusion import bears_on, conclusion_of
from .drafts import SHORT_ROOM, Draft, Quote, quoted, size
from .recollection import IS_CONVERSATION, Recollection
from .similar import SimilarTurn, similar_sessions

_MOST_TRIED = 3  # turns
_USUAL_ROOM = 450  # characters, for a conclusion
_SECOND_SHARE = 0.5  # of the room
_REMARKS: dict[str | None, str] = {
    "confirmed": " (the person confirmed it)",
    "unfinished": " (with a question left open)",
}


def for_prompt(recollection: Recollection, scope: Scope) -> Draft | None:
    """What an earlier session concluded on this subject."""
    prompt = read_hook_prompt(recollection.event.text)
    subject = subject_of(prompt.typed, prompt.pasted)
    if not subject.terms or _is_new_occasion(subject):
        return None
    query = f"SELECT number, message_count FROM sessions WHERE {scope.where} AND {IS_CONVERSATION}"
    earlier = dict(recollection.db.execute(query, scope.values).fetchall())
    for session in recollection.lineage:
        earlier.pop(session["number"], None)
    sessions = similar_sessions(recollection.db, subject, earlier, recollection.conversation)
    findings = [finding for turns in sessions if (finding := _finding(recollection, turns))]
    return _draft(recollection.db, *findings) if findings else None


def _is_new_occasion(subject: Subject) -> bool:
    """Whether earlier sessions with these words will have been about something else."""
    if subject.looks_back:
        return False
    names_ticket = any(term.is_ticket for term in subject.terms)
    return subject.wants_another or (subject.is_upkeep and not names_ticket and not subject.asks_for_facts)


@dataclass(frozen=True)
class _Finding:
    """What one session has to say."""

    session: sqlite3.Row
    similar: SimilarTurn
    asked: str
    update: Turn | None  # a later turn whose conclusion is on the same subject

    @property
    def quote(self) -> Quote:
        return Quote(self.session["id"], RowId.place(self.similar.turn.request_id))

    @property
    def citation(self) -> str:
        return cite(self.session, self.similar.turn.timestamp)


def _finding(recollection: Recollection, on_subject: list[SimilarTurn]) -> _Finding | None:
    db = recollection.db
    for best in nlargest(_MOST_TRIED, reversed(on_subject), key=lambda similar: similar.held):
        asked = quoted(own_words_of(db, best.turn.request_id), 130)
        # The words may have matched something that was only said along the way.
        if not bears_on(f"{asked} {conclusion_of(db, best.closing, best.terms, _USUAL_ROOM)}", best.terms):
            continue
        updates = [
            similar.closing
            for similar in on_subject
            if similar.closing.timestamp > best.closing.timestamp
            and bears_on(text_of(db, similar.closing.conclusion_id), best.terms)
        ]
        # Leaving out only a muted update would give the stale answer alone.
        if not all(_may_quote(recollection, turn) for turn in (best.turn, best.closing, *updates[-1:])):
            return None
        return _Finding(_session_of(db, best.turn), best, asked, updates[-1] if updates else None)
    return None


def _draft(db: sqlite3.Connection, main: _Finding, other: _Finding | None = None) -> Draft:
    """One conclusion, followed by its session's later word on the subject or else by another session's."""
    turn, terms = main.similar.turn, main.similar.terms
    lines = [f"{main.citation} was on a similar subject.", f"Asked: {main.asked}"]
    if turn.is_overruled:
        objection = quoted(own_words_of(db, turn.replaced_by), 80)
        lines.append(f"The first result was {turn.status}: {objection}")
    ending = read_more(main.session, main.quote.message_index)
    room = SHORT_ROOM - size([*lines, ending])
    second_room = int(room * _SECOND_SHARE)
    quotes, closing, second = [main.quote], main.similar.closing, []
    if other and (line := _other_line(db, main, other, second_room)):
        # There is no room for three, so a conclusion gives way to its update.
        quotes, closing, second = [main.quote, other.quote], main.update or closing, [line]
    elif main.update:
        second = [_said(db, "Later", main.update, terms, second_room)]
    lines += [_said(db, "Concluded", closing, terms, room - size(second)), *second, ending]
    headline = f"Memex recalled {day_of(turn.timestamp)}: {quoted(main.asked, 80)}"
    return Draft(turn_key(main.session, turn.request_id), headline, lines, quotes)


def _other_line(db: sqlite3.Connection, main: _Finding, other: _Finding, room: int) -> str:
    """Empty unless the line, which has no request before it, is plainly on the subject by itself."""
    if main.update and main.update.timestamp > other.similar.turn.timestamp:
        return ""
    line = _said(db, other.citation, other.update or other.similar.closing, other.similar.terms, room)
    return line if bears_on(line, other.similar.terms) else ""


def _said(db: sqlite3.Connection, label: str, turn: Turn, terms: list[Term], room: int) -> str:
    """One line with the turn's conclusion."""
    opening = f"{label}{_REMARKS.get(turn.status, '')}: "
    room -= size([opening])
    return opening + quoted(conclusion_of(db, turn, terms, room), room)


def _session_of(db: sqlite3.Connection, turn: Turn) -> sqlite3.Row:
    query = "SELECT * FROM sessions WHERE number = ?"
    session: sqlite3.Row = db.execute(query, (RowId.session(turn.request_id),)).fetchone()
    return session


def _may_quote(recollection: Recollection, turn: Turn) -> bool:
    return recollection.may_quote(_session_of(recollection.db, turn), turn.request_id)
