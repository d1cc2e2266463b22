"""Words a handoff, as fully as its size allows."""

from datetime import datetime

from ...db.ids import RowId
from ...sources.registry import SOURCES
from ...text.prompts import gist
from ...text.shorten import ends, excerpt
from ..citing import short_id
from ..conclusion import as_prose
from ..drafts import Draft, Quote, quoted
from .account import Account, Exchange
from .thread import HANDOFF_OF, as_prompt

HANDOFF_BYTES = 6000

# Every size below is multiplied by the first of these with which the whole fits.
_SCALES = (4, 3, 2.4, 2, 1.7, 1.4, 1.2, 1, 0.85, 0.7, 0.55, 0.4, 0.25)
_TURNS_WITH_OUTCOME = 4
_WHY_IT_STOPPED = {
    "limit": "it hit a usage or context limit before the last request was finished.",
    "error": "an error of the agent or its provider broke the last request off.",
    "interrupted": "the person interrupted the last request, so ask before doing the same again.",
    "question": "the agent asked a question, which the person has not answered.",
    "not_knowing": "the agent did not know how to go on.",
}


def handoff_draft(account: Account) -> Draft:
    session = account.thread[-1]
    headline = f"Memex recalled where you left off: {quoted(account.title, 80) or short_id(session)}"
    quote = Quote(session["id"], _last_place(account))
    for scale in _SCALES:
        draft = Draft("handoff", headline, _Writer(account, scale).lines(), [quote])
        if len(as_prompt(draft.framed(), session["id"]).encode()) <= HANDOFF_BYTES:
            break
    return draft


class _Writer:
    def __init__(self, account: Account, scale: float) -> None:
        self._account = account
        self._scale = scale

    def lines(self) -> list[str]:
        account = self._account
        goal, last = self._goal(), self._last_turn()
        done, dropped = self._done(), self._dropped()
        shown = "\n".join([*goal, *done, *dropped, *last])
        instructions = [text for text in account.instructions if quoted(text, len(text)) not in shown]
        return [
            *self._heading(),
            *goal,
            *self._list("The person's instructions and answers, oldest first", instructions, 220, 800),
            *self._plan(),
            *done,
            *dropped,
            *last,
            *self._row("Files changed", account.files, 450),
            *self._row("Commits, newest first", account.commits[::-1], 250),
            *self._row("Commands that worked", account.commands, 250),
            *self._failure(),
            *self._row("Open tasks", account.tasks, 600),
            f"Why it stopped: {_why_it_stopped(account)}",
            _how_to_read_more(account),
        ]

    def _heading(self) -> list[str]:
        *earlier, session = self._account.thread
        source = SOURCES.get(session["source"])
        ended = datetime.fromisoformat(session["updated_at"]).astimezone()
        facts = [source.label if source else session["source"], f"until {ended:%Y-%m-%d %H:%M}"]
        if session["cwd"]:
            facts.append(f"in {_cut(session['cwd'], 200)}")
        if session["branch"]:
            facts.append(f"branch {_cut(session['branch'], 80)}")
        lines = [f"{HANDOFF_OF} {short_id(session)} ({', '.join(facts)})."]
        if earlier:
            lines.append(f"It went on from {', '.join(map(short_id, earlier))}, whose work is included.")
        return lines

    def _goal(self) -> list[str]:
        goal = self._account.goal
        if goal is None:
            return []
        # A plan ends with the client's own note on it.
        shorten = self._start if self._is_plan_the_goal() else self._both_ends
        return [f"Goal, as first asked: {shorten(goal.request, 700)}"]

    def _is_plan_the_goal(self) -> bool:
        plan, goal = self._account.plan, self._account.goal
        return bool(plan and goal and plan[:200] in goal.request)

    def _plan(self) -> list[str]:
        plan, proposed = self._account.plan, self._account.proposed_plan
        if proposed:
            return [f"Plan proposed for the last request: {self._gist(proposed, 450)}"]
        if not plan or self._is_plan_the_goal():
            return []
        return [f"Latest plan: {self._gist(plan, 450)}"]

    def _done(self) -> list[str]:
        """The older a turn, the less room it gets. The person's words are the last to go."""
        standing = [each for each in self._account.earlier if not each.turn.is_overruled]
        lines = []
        for age, each in enumerate(reversed(standing)):
            size = 260 if age < 2 else 130
            parts = ["-", self._request(each, max(size * 2 // 3, 110)), _mark(each)]
            if age < _TURNS_WITH_OUTCOME * self._scale or each == self._account.goal:
                parts += ["→", self._gist(each.outcome, size) or "no reply"]
            lines.append(" ".join(filter(None, parts)))
        kept = _first_within(lines, self._size(1700))
        omitted = self._account.omitted + len(lines) - len(kept)
        note = f" (after {omitted} earlier requests)" if omitted else ""
        return [f"Done: requests → the agent's reports, oldest first{note}:", *reversed(kept)] if kept else []

    def _dropped(self) -> list[str]:
        lines = [
            f"- {self._request(each, 100)} → {self._gist(each.outcome, 150)}"
            f" ({each.turn.status}: {self._start(each.objection, 110) or 'reason left out'})"
            for each in reversed(self._account.earlier)
            if each.turn.is_overruled
        ]
        kept = _first_within(lines, self._size(800))
        return ["Tried, and then dropped or found wrong:", *reversed(kept)] if kept else []

    def _last_turn(self) -> list[str]:
        account, last = self._account, self._account.last
        if last is None:
            return []
        lines = []
        if last != account.goal:
            lines.append(f"Last request: {self._both_ends(last.request, 550)}")
        if last.turn.conclusion_id:
            label = f"Last answer {_mark(last)}".rstrip()
            return [*lines, f"{label}: {self._both_ends(last.outcome.replace('**', ''), 900)}"]
        return [
            *lines,
            *self._list("The agent's last words", account.last_replies, 300, 650),
            *self._list("Its last steps", account.last_steps, 110, 450),
        ]

    def _failure(self) -> list[str]:
        failure = self._account.failure
        if failure is None:
            return []
        edited = ", but files were edited" if failure.later_edits else ""
        return [
            f"Last failure (not seen to work since{edited}): {self._start(failure.command, 160)}"
            f" → {self._start(failure.error, 320)}"
        ]

    def _request(self, exchange: Exchange, size: int) -> str:
        return "(the goal)" if exchange == self._account.goal else self._start(exchange.request, size)

    def _list(self, label: str, items: list[str], each: int, size: int) -> list[str]:
        """A line for each of the last items."""
        lines = (f"- {self._both_ends(item, each)}" for item in reversed(items[-100:]))
        kept = _first_within(list(lines), self._size(size))
        note = f" (the last {len(kept)} of {len(items)})" if len(kept) < len(items) else ""
        return [f"{label}{note}:", *reversed(kept)] if kept else []

    def _row(self, label: str, items: list[str], size: int) -> list[str]:
        """The first items, on one line."""
        kept = _first_within([_cut(item, 160) for item in items[:60]], self._size(size))
        more = f"; and {len(items) - len(kept)} more" if len(kept) < len(items) else ""
        return [f"{label}: {'; '.join(kept)}{more}"] if kept else []

    def _start(self, text: str, size: int) -> str:
        return _cut(text, self._size(size))

    def _gist(self, reply: str, size: int) -> str:
        return self._start(gist(as_prose(reply, cut_listings=True), self._size(size)), size)

    def _both_ends(self, text: str, size: int) -> str:
        """What is wanted, or is to be done next, often comes last."""
        size = self._size(size)
        return quoted(ends(" ".join(text.split()), size), size + len(" … "))

    def _size(self, size: int) -> int:
        return int(size * self._scale)


def _mark(exchange: Exchange) -> str:
    turn = exchange.turn
    if turn.ending == "question":
        return ""  # The next request answers it, or else the handoff's last lines say so.
    if turn.status:
        return f"({turn.status})"
    return "(still at work when the next came)" if turn.was_overtaken else ""


def _why_it_stopped(account: Account) -> str:
    if account.last is None:
        return "nothing was asked of the agent."
    turn = account.last.turn
    if turn.ending:
        return _WHY_IT_STOPPED[turn.ending]
    if turn.conclusion_id:
        return "the last request was answered."
    if account.successor:
        return f"its plan was taken up in session {short_id(account.successor)}, so read on there."
    if account.proposed_plan:
        return "the agent proposed a plan, and this session does not show it carried out."
    if account.is_running:
        return "it is in the middle of the last request, and may still be running."
    return "the transcript ends before the last request was answered."


def _last_place(account: Account) -> int:
    """The index of the last request, if that is in the session itself."""
    request_id = account.last.turn.request_id if account.last else 0
    return RowId.place(request_id) if RowId.session(request_id) == account.thread[-1]["number"] else 0


def _how_to_read_more(account: Account) -> str:
    name, place = short_id(account.thread[-1]), _last_place(account)
    return f'More: get_session(sessionId="{name}", offset={place}), or run `memex show {name}:{place}`.'


def _cut(text: str, size: int) -> str:
    """Quoted, in `size` bytes rather than characters."""
    return excerpt(quoted(text, size), size)


def _first_within(lines: list[str], size: int) -> list[str]:
    """As many of the first lines as fit, and at least one."""
    kept = lines[:1]
    for line in lines[1:]:
        if _bytes([*kept, line]) > size:
            break
        kept.append(line)
    return kept


def _bytes(lines: list[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)
