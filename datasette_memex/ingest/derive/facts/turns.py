"""Divides a session into turns, and notes how each ended and what became of it.

A turn is a request and all that follows until the next one. It goes on through "yes, go ahead", the answers
to the agent's questions and the reports of background tasks.
"""

from collections.abc import Sequence

from ....db.ids import RowId
from ....languages import prompts, replies
from ....models.outcomes import Ending
from ...rows import MessageRow
from .base import Call, Fact, Row, Table
from .turn_state import SUBSTANTIAL_REPLY, TurnState
from .verdicts import judged_by_changes, verdict_of

_SQL = """
CREATE TABLE turns (
    request_id INTEGER PRIMARY KEY REFERENCES messages (id),
    last_id INTEGER NOT NULL REFERENCES messages (id),  -- its last message
    conclusion_id INTEGER REFERENCES messages (id),  -- the reply that closes it, if any does
    replaced_by INTEGER REFERENCES turns (request_id),  -- the turn that refuted or reverted it
    is_work INTEGER NOT NULL,  -- 0 for greetings, thanks, bare slash commands and what was sent again
    status TEXT,  -- 'confirmed', 'refuted', 'reverted' or 'unfinished'; null if nothing shows it
    ending TEXT  -- why it is unfinished: 'interrupted', 'limit', 'error', 'question' or 'not_knowing'
);
"""
# Until an older index has been rebuilt, each prompt is a turn that its last reply concludes.
_BACKFILL = f"""
INSERT INTO turns (request_id, last_id, conclusion_id, is_work)
SELECT id, last_id, (
    SELECT max(reply.id) FROM messages reply
    WHERE reply.id BETWEEN request.id AND last_id AND type = 'assistant' AND content != ''
), 1 FROM (
    SELECT messages.id, coalesce(
        lead(messages.id) OVER (PARTITION BY number ORDER BY messages.id),
        (number << {RowId.PLACE_BITS}) + message_count
    ) - 1 AS last_id
    FROM sessions CROSS JOIN messages ON {RowId.in_session_sql("messages.id", "number")}
    WHERE type = 'user' AND origin NOT IN ('setting', 'answer', 'feedback')
) request
"""

_MOST_RECENT_TURNS = 20  # A turn further back than this keeps its status.
_KEPT_OF_REQUEST = 200
_KEPT_OF_REPLY = 600
_BOOKKEEPING_CALLS = ("tasks",)
_ACTING_CALLS = ("edit", "shell", "agent", "other")


class Turns(Fact):
    table = Table(
        "turns", ("request_id", "last_id", "conclusion_id", "replaced_by"), _SQL, backfill=_BACKFILL
    )

    recent: list[TurnState] = []  # The last is still open. Older turns have given their final rows.
    awaits_plan_approval: bool = False

    def said(self, message: MessageRow) -> Sequence[Row]:
        if message.type == "user":
            return self._prompted(message)
        if self.recent and not message.withdrawn:
            self._replied(self.recent[-1], message)
        return ()

    def called(self, call: Call) -> Sequence[Row]:
        if not self.recent:
            return ()
        turn, row = self.recent[-1], call.row
        turn.last = row.message
        self.awaits_plan_approval = row.kind == "plan"
        if row.kind in _BOOKKEEPING_CALLS:
            return ()
        turn.conclusion, turn.ending = None, None
        if row.kind in _ACTING_CALLS and row.effect != "looks":
            turn.has_acted = True
        # A slash command such as /review sets the agent to work, and "thanks" may lead to a commit.
        if row.effect == "changes" or not turn.is_typed:
            turn.is_work = True
        return ()

    def returned(self, call: Call) -> Sequence[Row]:
        if not self.recent or call.row.failed or call.row.status == "failed":
            return ()
        changes = self.recent[-1].changes
        if call.facts.edits:
            changes.edited(call)
        elif call.row.effect != "looks" and "git " in call.facts.command:
            has_committed = changes.ran_git(call.facts.command)
            if has_committed:
                for turn in self.recent:
                    if turn.changes is changes or not changes.undoes(turn.changes):
                        turn.changes.is_committed = True
        return ()

    def ended(self, ending: Ending) -> Sequence[Row]:
        # Claude Code records an interruption when a plan is accepted and carried out in a new session.
        if not self.recent or self.awaits_plan_approval:
            return ()
        turn = self.recent[-1]
        # What is stopped after a full report is most often a hook.
        if not (turn.has_reported and ending == "interrupted"):
            turn.conclusion, turn.ending = None, ending
        return ()

    def withdrew(self, uids: list[str]) -> Sequence[Row]:
        gone = [turn for turn in self.recent if turn.uid and turn.uid in uids]
        if not gone:
            return ()
        self.recent = [turn for turn in self.recent if turn not in gone]
        requests = {turn.request for turn in gone}
        for turn in self.recent:
            if turn.judged_by in requests:
                turn.verdict, turn.judged_by = None, None
        return [turn.row() for turn in gone]

    def pending(self) -> Sequence[Row]:
        # The open turn may yet redo what it has undone, so what its changes show is not remembered.
        return [turn.row() for turn in judged_by_changes(self.recent)]

    def _replied(self, turn: TurnState, reply: MessageRow) -> None:
        turn.last, text = reply.place, reply.content
        self.awaits_plan_approval = False
        # An afterthought, such as "You're welcome", leaves the conclusion standing.
        has_concluded = turn.conclusion not in (None, reply.place) and not turn.ending
        if has_concluded and len(text) < min(len(turn.answered), SUBSTANTIAL_REPLY):
            return
        turn.answered = text[:_KEPT_OF_REPLY]
        if replies.announces_more(text):
            turn.conclusion, turn.ending = None, None
        else:
            turn.conclusion, turn.ending = reply.place, _ending_of(text, after_work=turn.has_acted)

    def _prompted(self, message: MessageRow) -> Sequence[Row]:
        if message.origin == "setting":
            return ()
        typed = message.typed
        is_answer = message.origin in ("answer", "feedback")
        if self.recent and (is_answer or self._only_lets_it_go_on(typed)):
            self.recent[-1].last = message.place
            self.awaits_plan_approval = False
            return ()
        turn = TurnState(
            message.uid,
            request=message.place,
            last=message.place,
            asked=message.content[:_KEPT_OF_REQUEST],
            is_typed=message.origin in ("typed", "queued"),
            is_work=_asks_for_work(message),
        )
        if message.withdrawn:
            return [turn.row()]
        self.recent = judged_by_changes(self.recent)
        if self.recent and _is_sent_again(self.recent[-1], message):
            self.recent[-1].is_work = False
        if turn.is_typed and (verdict := verdict_of(typed, self.recent)):
            judged, status = verdict
            judged.verdict, judged.judged_by = status, turn.request
        self.recent.append(turn)
        self.awaits_plan_approval = False
        if len(self.recent) > _MOST_RECENT_TURNS:
            return [self.recent.pop(0).row()]
        return ()

    def _only_lets_it_go_on(self, typed: str) -> bool:
        """After finished work, words of assent may say that it works, as `可以了` does."""
        if not (typed and prompts.only_assents(typed)):
            return False
        last = self.recent[-1]
        return last.conclusion is None or bool(last.ending) or not prompts.confirms(typed)


def _asks_for_work(message: MessageRow) -> bool:
    if message.origin == "command":
        return " " in message.content
    return not prompts.is_small_talk(message.content)


def _is_sent_again(turn: TurnState, message: MessageRow) -> bool:
    """People stop a request before any answer, and send it again with a little more."""
    return turn.last == turn.request and message.content.startswith(turn.asked)


def _ending_of(conclusion: str, *, after_work: bool) -> Ending | None:
    if replies.does_not_know(conclusion):
        return "not_knowing"
    return "question" if replies.asks_for_an_answer(conclusion, after_work=after_work) else None
