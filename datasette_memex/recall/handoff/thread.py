"""Finds the sessions of one piece of work: the last real one, and those that it was begun to continue."""

import re
import sqlite3
from collections.abc import Iterator

from ...db.ids import RowId
from ...languages.prompts import request_to_go_on
from ...languages.subject import subject_of
from ...query.filters import Scope, resolve_scope
from ...query.turns import Turn, text_of, turns_of
from ..quotable import MayQuote
from ..recollection import IS_CONVERSATION

HANDOFF_OF = "Handoff of session"
BROKEN_OFF = {"limit": "by a limit", "error": "by an error", "interrupted": "by the person"}

_MOST_SESSIONS = 12
_LONGEST_THREAD = 5
_FIRST_PROMPT = re.compile(r"Continue from session (\S+)\.(?!\S)")
_MENTION = re.compile(r"(?<!\w)@")
_A_CHANGE = """
SELECT 1 FROM tool_calls WHERE id BETWEEN ? AND ? AND (kind = 'edit' OR effect = 'changes') LIMIT 1
"""
_BEGUN_WITH_PLAN = f"""
SELECT sessions.* FROM sessions CROSS JOIN messages ON messages.id = number << {RowId.PLACE_BITS}
WHERE project_id = ? AND started_at >= ? AND origin = 'plan' AND instr(content, ?) ORDER BY started_at LIMIT 1
"""


def as_prompt(framed: str, session_id: str) -> str:
    """The words after the frame are all that is indexed of it, and tie the two sessions together.

    Agents attach the file that an `@path` in a prompt names, which recorded text must not cause.
    """
    return f"{_MENTION.sub('＠', framed)}\n\nContinue from session {session_id}."


def only_goes_on(request: str) -> bool:
    """Whether it asks to go on, and does not say with what."""
    if _FIRST_PROMPT.fullmatch(request.strip()):
        return True
    rest = request_to_go_on(request)
    return rest is not None and not subject_of(rest).terms


def standing_turns(db: sqlite3.Connection, session: sqlite3.Row) -> list[Turn]:
    """Its work, with what it took over in a resume or a fork."""
    return [turn for turn in turns_of(db, session["number"]) if turn.is_work and not turn.withdrawn]


def real_sessions(db: sqlite3.Connection, scope: Scope, before: str = "9999") -> Iterator[sqlite3.Row]:
    """The person's sessions that did some work, newest first.

    Where the person has none, a program's last session counts if it was broken off.
    """
    query = f"""
        SELECT * FROM sessions WHERE {scope.where} AND {IS_CONVERSATION} AND started_at < ?
        ORDER BY automated, updated_at DESC LIMIT {_MOST_SESSIONS}
    """
    has_own = False
    for session in db.execute(query, [*scope.values, before]).fetchall():
        turns = standing_turns(db, session)
        asked_nothing = all(only_goes_on(text_of(db, turn.request_id)) for turn in turns)
        if asked_nothing and not (turns and db.execute(_A_CHANGE, RowId.range(session["number"])).fetchone()):
            continue
        if session["automated"]:
            if not has_own and turns[-1].ending in BROKEN_OFF:
                yield session
            return
        has_own = True
        yield session


def thread_of(db: sqlite3.Connection, session: sqlite3.Row, may_quote: MayQuote) -> list[sqlite3.Row]:
    """Oldest first. A session that begins with "continue" has its goal in the one before it."""
    thread = [session]
    while len(thread) < _LONGEST_THREAD:
        earlier = _continued_by(db, thread[0])
        if earlier is None or not may_quote(earlier, None) or any(earlier["id"] == s["id"] for s in thread):
            break
        thread.insert(0, earlier)
    return thread


def session_of_plan(db: sqlite3.Connection, session: sqlite3.Row, plan: str) -> sqlite3.Row | None:
    """The later session that was begun to carry out this session's plan."""
    row: sqlite3.Row | None = db.execute(
        _BEGUN_WITH_PLAN, (session["project_id"], session["updated_at"], plan[:200])
    ).fetchone()
    return row


def _continued_by(db: sqlite3.Connection, session: sqlite3.Row) -> sqlite3.Row | None:
    requests = ((turn, text_of(db, turn.request_id)) for turn in turns_of(db, session["number"]))
    opening = next((text for turn, text in requests if turn.is_work or only_goes_on(text)), "")
    if named := _FIRST_PROMPT.search(opening):
        row: sqlite3.Row | None = db.execute("SELECT * FROM sessions WHERE id = ?", (named[1],)).fetchone()
        return row
    if session["parent_id"] or not only_goes_on(opening):
        return None
    scope = resolve_scope(db, {"project": str(session["project_id"])})
    return next(real_sessions(db, scope, before=session["started_at"]), None)
