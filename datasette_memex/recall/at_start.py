"""The reminder at the start of a session."""

import sqlite3

from ..db.ids import RowId
from ..models.work import Turn
from ..query.filters import Scope
from ..query.turns import turn_at
from ..query.work import session as work
from ..query.work.turns import is_running, last_turns
from ..text.prompts import plan_title
from .citing import cite, listed, short_id, turn_key, turn_lines
from .drafts import Draft, Quote, quoted, size
from .handoff.thread import BROKEN_OFF
from .recollection import IS_CONVERSATION, Recollection

_SESSIONS_AT_START = 3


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
    is_newest = not draft.quotes
    turns = last_turns(recollection.db, session["number"], 2 if is_newest else 1, 260)
    turns = [turn for turn in turns if _may_quote(recollection, session, turn)]
    if not turns:
        return
    title = quoted(session["title"], 70)
    repeats_request = quoted(turns[0].request, 160).startswith(title.rstrip("…"))
    state = " (still running)" if is_running(recollection.db, session) else ""
    lines = [f"{cite(session, session['updated_at'])}{state}:{'' if repeats_request else f' {title}'}"]
    covered = []
    for turn in turns:
        lines += [
            f"  {line}" for line in _lines_of(recollection.db, session, turn, is_last=turn is turns[-1])
        ]
        if not turn.outcome.endswith("…"):
            covered.append(turn_key(session, RowId.of(session["number"], turn.message_index)))
    lines += listed("  Open tasks", work.open_tasks(recollection.db, session["number"]), 320)
    if is_newest and (cause := BROKEN_OFF.get(turns[-1].ending or "")):
        lines.append(
            f"  It was broken off {cause}. To go on with it, run `memex handoff {short_id(session)}`."
        )
    if size(lines) <= room:
        draft.lines += lines
        draft.quotes.append(Quote(session["id"], turns[-1].message_index))
        draft.also_covers += covered


def _may_quote(recollection: Recollection, session: sqlite3.Row, turn: Turn) -> bool:
    """A turn is told with what replaced it, so neither may be muted."""
    later = turn.replaced_by
    if later and not recollection.may_quote_message(later.session_id or session["id"], later.message_index):
        return False
    return recollection.may_quote_message(session["id"], turn.message_index)


def _lines_of(db: sqlite3.Connection, session: sqlite3.Row, turn: Turn, *, is_last: bool) -> list[str]:
    """What the agent said between steps is not given as an outcome."""
    asked, *outcome = turn_lines(turn)
    stored = turn_at(db, RowId.of(session["number"], turn.message_index))
    if not (stored and stored.was_overtaken):
        return [asked, *outcome]
    if plan := work.proposed_plan(db, stored):
        return [asked, f"Proposed: {quoted(plan_title(plan, 160), 160)}"]
    if not is_last:
        return [asked]  # The next turn's outcome is that of both.
    last_words = f" Its last words: {quoted(turn.outcome, 260)}" if turn.outcome else ""
    return [asked, f"Not concluded.{last_words}"]
