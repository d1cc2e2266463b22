"""The reminder after a call has failed."""

import sqlite3

from ..calls.advice import discards_work, has_fleeting_value, is_harmful, without_routine_sudo
from ..calls.purposes import names_destruction
from ..db.ids import RowId
from ..languages.replies import explains_an_error
from ..models.recall import HookEvent
from ..models.work import Fix
from ..query.filters import Scope
from ..query.turns import turns_spanning
from ..query.work.fixes import fixes_for_failure
from ..text.failures import uses_a_stale_number
from .citing import cite, day_of, read_more
from .drafts import SHORT_ROOM, Draft, Quote, fitted, quoted, size
from .recollection import Recollection

_FIRST_ERROR = "SELECT min(message_id) FROM fixes WHERE message_id BETWEEN ? AND ? AND proof_message_id = ?"


def for_failure(recollection: Recollection, scope: Scope) -> Draft | None:
    """How this error was fixed before."""
    found = fixes_for_failure(recollection.db, recollection.event.text, scope, limit=5)
    for fix, commands, is_same_error in found:
        session = recollection.session(fix.session_id)
        proof = RowId.of(session["number"], fix.message_index)
        if recollection.conversation.has(proof):
            return None
        if _does_harm(fix, commands) or _is_of_its_moment(fix, recollection.event):
            continue
        if _may_quote(recollection, session, proof):
            return _fix_draft(session, fix, is_same_error=is_same_error)
    return None


def _may_quote(recollection: Recollection, session: sqlite3.Row, proof: int) -> bool:
    """A fix may take several turns, and any of them may be muted."""
    (error,) = recollection.db.execute(_FIRST_ERROR, (*RowId.range(session["number"]), proof)).fetchone()
    requests = [turn.request_id for turn in turns_spanning(recollection.db, error, proof)]
    return all(recollection.may_quote(session, message) for message in (*requests, proof))


def _does_harm(fix: Fix, commands: list[str]) -> bool:
    """Such a fix can be searched for, but is not volunteered. Steps may be edits, so they count as prose."""
    if any(names_destruction(without_routine_sudo(step)) for step in fix.steps):
        return True
    if any(map(discards_work, commands)):
        return True
    return bool(fix.passed and fix.failed) and is_harmful(without_routine_sudo(fix.passed or ""))


def _is_of_its_moment(fix: Fix, event: HookEvent) -> bool:
    """Whether its commands have a value that this failure does not, such as that day's process or port."""
    now = f"{event.command}\n{event.text}"
    commands = "\n".join(step for step in fix.steps if step.startswith("$ "))
    other_way = (fix.passed or "") if fix.failed else ""
    return (
        uses_a_stale_number(f"{commands}\n{other_way}", earlier=fix.error, now=now)
        or has_fleeting_value(commands, apart_from=now)
        or has_fleeting_value(other_way, apart_from=f"{now}\n{fix.failed}")
    )


def _fix_draft(session: sqlite3.Row, fix: Fix, *, is_same_error: bool) -> Draft:
    which = "this error" if is_same_error else "a similar error"
    lines = [f"{cite(session, fix.timestamp)} fixed {which}: {quoted(fix.error, 110)}"]
    if fix.steps:
        lines += [f"- {quoted(step, max(60, 330 // len(fix.steps)))}" for step in fix.steps]
    elif fix.failed:  # Running another command was the whole fix.
        lines.append(f"This failed: {quoted(fix.failed, 80)}")
    if fix.passed:
        lines.append(f"Then this worked: {quoted(fix.passed, 100 if fix.steps else 250)}")
    ending = read_more(session, fix.message_index)
    lines = fitted(lines, SHORT_ROOM - size([ending]))
    label = "Why: " if explains_an_error(fix.explanation or "") else "The agent said: "
    room = SHORT_ROOM - size([*lines, label, ending])
    if fix.explanation and room >= 60:
        lines.append(label + quoted(fix.explanation, room))
    headline = f"Memex recalled a fix of {day_of(fix.timestamp)}: {quoted(fix.error, 80)}"
    key = f"fix {fix.session_id} {fix.message_index}"
    return Draft(key, headline, [*lines, ending], [Quote(fix.session_id, fix.message_index)])
