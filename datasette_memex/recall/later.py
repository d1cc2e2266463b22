"""The later word on a conclusion, without which it would mislead.

A status needs words or edits that leave no doubt, and stays within a session. These looser signs only decide
what is quoted beside the conclusion, so they work in any language and may be wrong at little cost.
"""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from ..db.ids import RowId
from ..languages.language import language_of
from ..languages.prompts import what_to_undo
from ..languages.statements import is_instruction, sentences_of
from ..languages.subject import is_specific, subject_of, weight_in, weight_of
from ..query.turns import Turn, changed_a_file, session_of, text_of, turn_after, turn_at
from ..text.fold import fold
from .conclusion import LONGEST_ANSWER, MOST_TURNS, bears_on, closing_turn
from .matches import SimilarSession, SimilarTurn
from .recollection import Recollection

_SHARED_BY_MORE_TALK = 2  # in weight: two words that are not common
_SHARED_BY_A_RETRY = 1

_COMMITS = """
SELECT tool_call_id, message_id, subject, tool_calls.timestamp, project_id FROM git_commits
CROSS JOIN tool_calls ON tool_calls.id = tool_call_id CROSS JOIN sessions ON sessions.id = session_id
"""
# A turn's commits are those before the next edit. Git puts a commit's subject in quotes after "Revert" or
# "Reapply", and so means the latest that has it. The last of those says where the work stands.
_LAST_REVERT = f"""
WITH made AS MATERIALIZED (
    {_COMMITS} WHERE tool_call_id BETWEEN :first AND :last AND message_id >= :request AND NOT EXISTS (
        SELECT 1 FROM tool_calls edit WHERE edit.id BETWEEN :first AND tool_call_id
        AND edit.message_id > :end AND edit.kind = 'edit' AND NOT edit.failed
    )
), commits AS NOT MATERIALIZED ({_COMMITS})
SELECT revert.message_id FROM made CROSS JOIN commits revert USING (project_id)
WHERE revert.subject GLOB 'Re[va]*' AND instr(revert.subject, '"' || made.subject || '"')
    AND revert.timestamp > made.timestamp AND NOT EXISTS (
        SELECT 1 FROM commits other WHERE (other.subject, other.project_id) = (made.subject, made.project_id)
        AND other.timestamp > made.timestamp AND other.timestamp < revert.timestamp
    )
ORDER BY revert.timestamp DESC LIMIT 1
"""


class Answer(NamedTuple):
    first: Turn
    update: Turn | None  # the later word on it


def answer_of(
    recollection: Recollection,
    similar: SimilarTurn,
    on_subject: list[SimilarTurn],
    sessions: list[SimilarSession],
) -> Answer | None:
    """None if the conclusion no longer stands, and what became of it cannot be told."""
    db = recollection.db
    if undoing := _undoing_of(db, similar, sessions):
        is_news = not recollection.conversation.has(undoing.request_id)
        return Answer(similar.closing, undoing) if is_news and _stands_by_itself(db, undoing) else None
    if update := _update_of(db, similar, on_subject):
        return Answer(similar.closing, update) if closing_turn(db, update) else None
    if _was_corrected_in_passing(db, similar):
        return Answer(similar.turn, similar.closing)
    return Answer(similar.closing, None)


def _was_corrected_in_passing(db: sqlite3.Connection, similar: SimilarTurn) -> bool:
    """After "no stubs, please" the reply may be only about the stubs, and the answer is the one before."""
    turn = similar.turn
    if turn == similar.closing or turn.status is not None or not text_of(db, turn.conclusion_id):
        return False
    last_reply = text_of(db, similar.closing.conclusion_id)
    return changed_a_file(db, turn) and not weight_in(last_reply, similar.terms)


def _undoing_of(db: sqlite3.Connection, similar: SimilarTurn, sessions: list[SimilarSession]) -> Turn | None:
    """The turn, in any session, that reverted its commit or was asked to take its work back."""
    closing = similar.closing
    if not (changed_a_file(db, similar.turn) or changed_a_file(db, closing)):
        return None
    first, last = RowId.range(RowId.session(closing.request_id))
    values = {"first": first, "last": last, "request": closing.request_id, "end": closing.last_id}
    if revert := db.execute(_LAST_REVERT, values).fetchone():
        return turn_at(db, revert[0])
    work = f"{text_of(db, similar.turn.request_id)}\n{text_of(db, closing.conclusion_id)}"
    for later in _after(closing, (each for session in sessions for each in session.turns)):
        undone = what_to_undo(text_of(db, later.turn.request_id)) or ""
        if is_specific(undone) and bears_on(work, subject_of(undone).terms):
            return later.turn
    return None


def _stands_by_itself(db: sqlite3.Connection, undoing: Turn) -> bool:
    """Whether it has the person's own request, and a conclusion that nothing has replaced."""
    session = session_of(db, undoing.request_id)
    return not (session["parent_id"] or session["automated"]) and closing_turn(db, undoing) == undoing


def _update_of(db: sqlite3.Connection, similar: SimilarTurn, on_subject: list[SimilarTurn]) -> Turn | None:
    """The later turn of its own session that is on the same subject, carried it out, or tried again.

    That work may have been left open.
    """
    for later in _after(similar.closing, on_subject):
        if bears_on(text_of(db, later.closing.conclusion_id), similar.terms):
            return later.closing
    return _sequel_of(db, similar.closing)


def _after(turn: Turn, others: Iterable[SimilarTurn]) -> list[SimilarTurn]:
    """The latest first."""
    later = (each for each in others if each.closing.timestamp > turn.timestamp)
    return sorted(later, key=lambda each: each.closing.timestamp, reverse=True)


def _sequel_of(db: sqlite3.Connection, turn: Turn) -> Turn | None:
    """What the next short prompts made of a turn. The person may have refused a proposal or a result."""
    sequel, edited = None, changed_a_file(db, turn)
    said = fold(f"{text_of(db, turn.request_id)}\n{text_of(db, turn.conclusion_id)}")
    for _ in range(MOST_TURNS):
        following = turn_after(db, turn)
        request = text_of(db, following.request_id) if following else ""
        if following is None or len(request) > LONGEST_ANSWER:
            break
        closing = closing_turn(db, following)
        if closing is None and not changed_a_file(db, following):
            break
        closing = closing or following
        reply = text_of(db, closing.conclusion_id)
        shared = [term for term in subject_of(f"{request}\n{reply}").terms if term.is_in(said)]
        weight = weight_of(term for term in shared if term.is_specific)
        edits = changed_a_file(db, closing)
        is_retry = edits and weight >= _SHARED_BY_A_RETRY and _is_a_remark(request)
        if not (is_retry if edited else weight):
            break
        if edits or weight_of(shared) >= _SHARED_BY_MORE_TALK:
            sequel = closing
        turn, edited, said = closing, edits, f"{said}\n{fold(reply)}"
    return sequel


def _is_a_remark(request: str) -> bool:
    """If work is changed again without an order or a question, the person had found fault with it."""
    code = language_of(request)
    return not (any(is_instruction(each, code) for each in sentences_of(request)) or subject_of(request).asks)
