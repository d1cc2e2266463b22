"""The reminder at a prompt."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import nlargest
from typing import NamedTuple

from ..db.ids import RowId
from ..languages.subject import Subject, Term, first_request, subject_of, terms_in
from ..query.filters import Scope
from ..query.turns import Turn, own_words_of, session_of, text_of
from ..sources.hook_prompt import HookPrompt, read_hook_prompt
from ..text.prompts import plan_title
from .citing import cite, day_of, read_more, turn_key
from .conclusion import bears_on, conclusion_of, opening_turn
from .drafts import SHORT_ROOM, Draft, Quote, quoted, size
from .later import answer_of
from .matches import Matches, Postings, SimilarSession, SimilarTurn
from .quotable import may_tell
from .recollection import IS_CONVERSATION, Recollection
from .similar import Similarity, similarity_to

_MOST_TRIED = 5  # turns
_USUAL_ROOM = 450  # characters, for a conclusion
_REQUEST_LENGTH = 130
_OBJECTION_LENGTH = 80
_SECOND_SHARE = 0.5  # of the room
_IS_PLAN = "SELECT 1 FROM messages WHERE id = ? AND origin = 'plan'"
_REMARKS: dict[str | None, str] = {
    "confirmed": " (the person confirmed it)",
    "unfinished": " (with a question left open)",
}


def for_prompt(recollection: Recollection, scope: Scope) -> Draft | None:
    """What an earlier session concluded on this subject."""
    prompt = read_hook_prompt(recollection.event.text)
    # A plan has been researched already, and is most like the session that wrote it.
    if prompt.is_plan:
        return None
    postings = Postings(recollection.db)
    drafts = (_draft_on(recollection, scope, postings, subject) for subject in _subjects_of(prompt))
    return next(filter(None, drafts), None)


def _subjects_of(prompt: HookPrompt) -> Iterator[Subject]:
    """That of the whole prompt, and then that of its first sentence, since the rest may be another matter."""
    whole = subject_of(prompt.typed, prompt.pasted)
    yield whole
    first = first_request(prompt.typed)
    if first is None:
        return
    # After an order, a ticket or a failing check is likelier to say which occasion is meant.
    if first.asks or not (_is_new_occasion(whole) or any(term.is_required for term in whole.terms)):
        yield first


def _draft_on(recollection: Recollection, scope: Scope, postings: Postings, subject: Subject) -> Draft | None:
    if not subject.terms or _is_new_occasion(subject):
        return None
    query = f"SELECT number, message_count FROM sessions WHERE {scope.where} AND {IS_CONVERSATION}"
    earlier = dict(recollection.db.execute(query, scope.values).fetchall())
    for session in recollection.lineage:
        earlier.pop(session["number"], None)
    if not earlier:
        return None
    matches = Matches(recollection.db, postings, subject.terms, earlier, recollection.conversation)
    similarity = similarity_to(subject, matches, recollection.conversation)
    if similarity is None or not similarity.may_convince():
        return None
    found = (_finding(recollection, similarity, session) for session in similarity.sessions)
    findings = sorted(filter(None, found), key=lambda finding: not finding.is_convincing)
    return _draft(recollection.db, *findings) if findings and findings[0].is_convincing else None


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
    rare_terms: list[Term]  # of those that its turn holds
    asked: str
    answer: Turn
    update: Turn | None  # the later word on that answer
    is_convincing: bool  # Otherwise it may only add to another.

    @property
    def quote(self) -> Quote:
        return Quote(self.session["id"], RowId.place(self.similar.turn.request_id))

    @property
    def citation(self) -> str:
        return cite(self.session, self.similar.turn.timestamp)

    @property
    def was_updated_elsewhere(self) -> bool:
        return self.update is not None and RowId.session(self.update.request_id) != self.session["number"]


def _finding(recollection: Recollection, similarity: Similarity, match: SimilarSession) -> _Finding | None:
    db = recollection.db
    best_turns = nlargest(_MOST_TRIED, reversed(match.turns), key=lambda similar: similar.held)
    excerpts = (_excerpt_of(db, similar) for similar in best_turns)
    on_subject = [each for each in excerpts if similarity.is_on_subject(each.quote, each.similar.terms)]
    if not on_subject:
        return None
    similar, opening, asked, quote = max(on_subject, key=lambda excerpt: excerpt.merit(similarity.matches))
    answer = answer_of(recollection, similar, match.turns, similarity.shortlist)
    if answer is None:
        return None
    # Leaving out only a muted update would give the stale answer alone.
    shown = filter(None, (opening, similar.turn, similar.closing, answer.update))
    if not all(may_tell(db, turn, recollection.may_quote) for turn in shown):
        return None
    session = session_of(db, similar.turn.request_id)
    is_convincing = similarity.is_convincing(match, quote, similar.terms)
    rare_terms = list(filter(similarity.matches.stands_out, similar.terms))
    return _Finding(session, similar, rare_terms, asked, answer.first, answer.update, is_convincing)


class _Excerpt(NamedTuple):
    """What a reminder would show of one turn."""

    similar: SimilarTurn
    opening: Turn
    asked: str
    quote: str  # the request and the conclusion

    def merit(self, matches: Matches) -> float:
        """A turn that was asked about the subject is better than a summary that mentions it."""
        in_quote = matches.worth_of(terms_in(self.quote, self.similar.terms))
        in_request = matches.worth_of(terms_in(self.asked, self.similar.terms))
        return 2 * in_quote + in_request + self.similar.held


def _excerpt_of(db: sqlite3.Connection, similar: SimilarTurn) -> _Excerpt:
    opening = opening_turn(db, similar.turn)
    asked = _request_of(db, opening)
    quote = f"{asked} {conclusion_of(db, similar.closing, similar.terms, _USUAL_ROOM)}"
    return _Excerpt(similar, opening, asked, quote)


def _request_of(db: sqlite3.Connection, turn: Turn) -> str:
    """An approved plan is known by its title."""
    request = own_words_of(db, turn.request_id)
    if db.execute(_IS_PLAN, (turn.request_id,)).fetchone():
        request = plan_title(request, _REQUEST_LENGTH)
    return quoted(request, _REQUEST_LENGTH)


def _draft(db: sqlite3.Connection, main: _Finding, other: _Finding | None = None) -> Draft:
    """One conclusion, followed by the later word on the subject or else by another session's."""
    turn, terms = main.similar.turn, main.similar.terms
    lines = [f"{main.citation} was on a similar subject.", f"Asked: {main.asked}"]
    if turn.is_overruled and not main.was_updated_elsewhere:  # There is no room for both.
        objection = quoted(own_words_of(db, turn.replaced_by), _OBJECTION_LENGTH)
        lines.append(f"The first result was {turn.status}: {objection}")
    ending = read_more(main.session, main.quote.message_index)
    room = SHORT_ROOM - size([*lines, ending])
    quotes, label, answer, second = [main.quote], "Concluded", main.answer, []
    if other and (line := _other_line(db, main, other, int(room * _SECOND_SHARE))):
        # There is no room for three, so a conclusion gives way to its update.
        quotes, answer, second = [main.quote, other.quote], main.update or answer, [line]
    elif main.update:
        label, second = "First answer", _update_lines(db, main, main.update, room)
        if main.was_updated_elsewhere:
            quotes.append(_quote_of(db, main.update))
    lines += [_said(db, label, answer, terms, room - size(second)), *second, ending]
    headline = f"Memex recalled {day_of(turn.timestamp)}: {quoted(main.asked, 80)}"
    return Draft(turn_key(main.session, turn.request_id), headline, lines, quotes)


def _quote_of(db: sqlite3.Connection, turn: Turn) -> Quote:
    return Quote(session_of(db, turn.request_id)["id"], RowId.place(turn.request_id))


def _update_lines(db: sqlite3.Connection, main: _Finding, update: Turn, room: int) -> list[str]:
    """With the person's words, which often say why the first answer did not stand."""
    words = quoted(own_words_of(db, update.request_id), _OBJECTION_LENGTH)
    request = f"Then asked: {words}"
    if main.was_updated_elsewhere:
        request = f"Then asked ({cite(session_of(db, update.request_id), update.timestamp)}): {words}"
    room = int((room - size([request])) * _SECOND_SHARE)
    return [request, _said(db, "Later", update, main.similar.terms, room)]


def _other_line(db: sqlite3.Connection, main: _Finding, other: _Finding, room: int) -> str:
    """Empty unless the line, which has no request before it, is plainly on the subject by itself."""
    if main.update and main.update.timestamp > other.similar.turn.timestamp:
        return ""
    if main.was_updated_elsewhere or other.was_updated_elsewhere:
        return ""
    if main.update and not bears_on(text_of(db, main.update.conclusion_id), main.similar.terms):
        return ""  # That update cannot take the place of the answer.
    line = _said(db, other.citation, other.update or other.answer, other.similar.terms, room)
    return line if bears_on(line, other.similar.terms) and terms_in(line, other.rare_terms) else ""


def _said(db: sqlite3.Connection, label: str, turn: Turn, terms: list[Term], room: int) -> str:
    """One line with the turn's conclusion."""
    opening = f"{label}{_REMARKS.get(turn.status, '')}: "
    room -= size([opening])
    return opening + quoted(conclusion_of(db, turn, terms, room), room)
