"""The reminder at the start of a session."""

import sqlite3

from ..models.work import Turn as TurnText
from ..query.filters import Scope
from ..query.turns import Turn
from ..query.work import session as work
from ..query.work.turns import ShownTurn, is_running, work_turns
from ..text.prompts import plan_title
from .citing import cite, listed, short_id, turn_key, turn_lines
from .drafts import Draft, Quote, quoted, size
from .handoff.thread import BROKEN_OFF
from .quotable import SessionFacts, may_tell
from .recollection import IS_CONVERSATION, Recollection

_SESSIONS_AT_START = 3
_TEXT_LENGTH = 260  # characters of a request or an outcome


def at_start(recollection: Recollection, scope: Scope, room: int) -> Draft | None:
    """Where things stand: the last sessions' last requests and outcomes, and their open tasks."""
    heading = "Where this project's last sessions stand, newest first:"
    draft = Draft("start", "Memex recalled where this project's last sessions stand", [heading], [])
    ending = "Read one with get_session, or look further with search_history."
    for session in _last_sessions(recollection, scope):
        if len(draft.quotes) < _SESSIONS_AT_START and recollection.may_quote(session):
            _add_last_state(recollection, draft, session, room - size([*draft.lines, ending]))
    if not draft.quotes:
        return None
    draft.lines.append(ending)
    return draft


def _last_sessions(recollection: Recollection, scope: Scope) -> list[sqlite3.Row]:
    """Those that programs started count only where there are no others, or if one was just cleared."""
    query = f"""
        SELECT * FROM sessions WHERE {scope.where} AND {IS_CONVERSATION} AND id != ? AND automated = ?
        ORDER BY updated_at DESC LIMIT {4 * _SESSIONS_AT_START}
    """
    values = [*scope.values, recollection.event.session_id]
    own = recollection.db.execute(query, [*values, False]).fetchall()
    automated = recollection.db.execute(query, [*values, True]).fetchall()
    if own and automated and recollection.event.cleared and automated[0]["updated_at"] > own[0]["updated_at"]:
        return [automated[0], *own]
    return own or automated


def _add_last_state(recollection: Recollection, draft: Draft, session: sqlite3.Row, room: int) -> None:
    db, is_newest = recollection.db, not draft.quotes
    latest = work_turns(db, session["number"])[-2 if is_newest else -1 :]
    turns = [turn for turn in latest if may_tell(db, turn, recollection.may_quote)]
    if not turns:
        return
    texts = [ShownTurn(db, turn, own_words=True).shortened(_TEXT_LENGTH, _TEXT_LENGTH) for turn in turns]
    facts = SessionFacts(db, session, recollection.may_quote)
    title = quoted(facts.title(), 70)
    repeats_request = quoted(texts[0].request, 160).startswith(title.rstrip("…"))
    state = " (still running)" if is_running(db, session) else ""
    lines = [f"{cite(session, session['updated_at'])}{state}:{'' if repeats_request else f' {title}'}"]
    covered = []
    for turn, text in zip(turns, texts, strict=True):
        lines += [f"  {line}" for line in _lines_of(db, turn, text, is_last=turn is turns[-1])]
        if not text.outcome.endswith("…"):
            covered.append(turn_key(session, turn.request_id))
    lines += listed("  Open tasks", facts.open_tasks(), 320)
    if is_newest and (cause := BROKEN_OFF.get(turns[-1].ending or "")):
        lines.append(
            f"  It was broken off {cause}. To go on with it, run `memex handoff {short_id(session)}`."
        )
    if size(lines) <= room:
        draft.lines += lines
        draft.quotes.append(Quote(session["id"], texts[-1].message_index))
        draft.also_covers += covered


def _lines_of(db: sqlite3.Connection, turn: Turn, text: TurnText, *, is_last: bool) -> list[str]:
    """What the agent said between steps is not given as an outcome."""
    asked, *outcome = turn_lines(text)
    if not turn.was_overtaken:
        return [asked, *outcome]
    if plan := work.proposed_plan(db, turn):
        return [asked, f"Proposed: {quoted(plan_title(plan, 160), 160)}"]
    if not is_last:
        return [asked]  # The next turn's outcome is that of both.
    last_words = f" Its last words: {quoted(text.outcome, _TEXT_LENGTH)}" if text.outcome else ""
    return [asked, f"Not concluded.{last_words}"]
