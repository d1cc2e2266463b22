"""The handoff for a conversation that opens with "continue" or "where were we?"."""

from itertools import islice

from ...languages.prompts import is_small_talk, request_to_go_on
from ...languages.subject import subject_of
from ...query.filters import Scope
from ...query.turns import text_of
from ...sources.hook_prompt import read_hook_prompt
from ..conclusion import bears_on
from ..drafts import Draft
from ..recollection import Recollection
from ..told import Told
from .thread import HANDOFF_OF, real_sessions, standing_turns

_MOST_TRIED = 3  # sessions, for a prompt that names its subject


def handoff_for_prompt(recollection: Recollection, told: Told, scope: Scope) -> Draft | None:
    """None once the conversation has work of its own, since that is then what the person means."""
    event = recollection.event
    typed = read_hook_prompt(event.text).typed
    rest = request_to_go_on(typed)
    if rest is None or is_handed_over(event.text):
        # The index may lag behind the conversation, so its first work is noted here.
        if typed and not is_small_talk(typed) and not recollection.conversation.has_begun:
            told.note_work()
        return None
    if event.agent_id or told.has_work() or _has_work(recollection, typed):
        return None

    from .account import account_of  # Most prompts never need these.
    from .writing import handoff_draft

    terms = subject_of(rest).terms
    sessions = (
        session
        for session in real_sessions(recollection.db, scope)
        if session["id"] != event.session_id and recollection.may_quote(session)
    )
    for session in islice(sessions, _MOST_TRIED):
        account = account_of(recollection.db, session, recollection.may_quote)
        draft = handoff_draft(account)
        if account.last and bears_on(" ".join([account.title, *draft.lines[1:-2]]), terms):
            return draft
    return None


def is_handed_over(prompt: str) -> bool:
    """Whether `memex resume` has put a handoff into it."""
    return f"\n{HANDOFF_OF} " in prompt


def _has_work(recollection: Recollection, typed: str) -> bool:
    """The index may already have the prompt at hand."""
    db = recollection.db
    turns = (turn for session in recollection.lineage for turn in standing_turns(db, session))
    return any(turn.last_id > turn.request_id or text_of(db, turn.request_id) != typed for turn in turns)
