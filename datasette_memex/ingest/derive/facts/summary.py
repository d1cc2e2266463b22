"""A session's default summary, made from its transcript alone."""

import re

import msgspec
from msgspec import Struct, field

from ....calls.tasks import TaskList
from ....languages.replies import only_announces
from ....text.paths import base_name
from ....text.prompts import gist
from ....text.shorten import shorten
from ...rows import MessageRow
from .base import Call
from .turn_state import TurnState

_MOST_NAMED_FILES = 6
_MOST_NAMED_COMMITS = 2
_COMPACTION_GIST = re.compile(r"Primary Request and Intent\W*(.+)", re.DOTALL)


class Summary(Struct, omit_defaults=True):
    recap: str = ""
    gist: str = ""
    last_message: int = 0  # its place
    recap_covers: int = -1  # the place of the last message before the recap
    edited: list[str] = []
    commits: list[str] = []
    tasks: TaskList = field(default_factory=TaskList)
    whole_list: str = ""  # the input of the last call that set one; only that one is worth decoding

    def said(self, message: MessageRow) -> None:
        self.last_message = message.place

    def returned(self, call: Call) -> None:
        if call.row.failed:
            return
        if call.facts.edits and len(self.edited) <= _MOST_NAMED_FILES:
            self.edited = list(dict.fromkeys([*self.edited, *map(base_name, call.facts.files)]))
        elif call.facts.plans == "tasks":
            self.whole_list = call.row.input
        elif call.facts.plans == "task":
            self.tasks.follow(msgspec.json.decode(call.row.input), (call.row.output or b"").decode())

    def committed(self, subject: str) -> None:
        others = [other for other in self.commits if other != subject]
        self.commits = [*others[-_MOST_NAMED_COMMITS:], subject]

    def aside(self, kind: str, text: str) -> None:
        if kind == "recap":
            self.recap, self.recap_covers = shorten(text, 400), self.last_message
        elif kind == "compaction" and (intent := _COMPACTION_GIST.search(text)):
            self.gist = gist(intent[1], 300)

    def text(self, preview: str, recent: list[TurnState]) -> str:
        """The first and last request, the last outcome, and what was committed, left open and changed."""
        turns = [turn for turn in recent if turn.is_work] or recent
        turns = [turn for turn in turns if turn.last > self.recap_covers]
        concluded = next(filter(_has_an_outcome, reversed(turns)), None)
        outcome = gist(concluded.answered, 240) if concluded else ""
        opening = self.recap or self.gist or (shorten(preview, 100) if concluded else preview)
        parts = [opening]
        for turn in turns:
            is_new = turn.is_typed and turn.is_work and turn.request > self.recap_covers
            request = shorten(turn.asked, 100)
            is_shown = request[:60] == opening[:60] or f" … {request[:40]}" in opening
            if is_new and not is_shown and (turn is concluded or turn is turns[-1]):
                parts[-1:] = [parts[-1].rstrip("…"), "…", request]
            if turn is concluded and not outcome.startswith(opening.rstrip("…")):
                parts.append(f"→ {outcome}")
        if self.commits:
            subjects = [shorten(subject, 72) for subject in reversed(self.commits)]
            parts.append(f"Committed: {_listed(subjects, _MOST_NAMED_COMMITS, '; ')}.")
        if self.whole_list:
            self.tasks.follow(msgspec.json.decode(self.whole_list), "")
        if tasks := [shorten(task, 60) for task in self.tasks.still_open()]:
            parts.append(f"Open: {_listed(tasks, 2, '; ')}.")
        if self.edited:
            parts.append(f"[{_listed(self.edited, _MOST_NAMED_FILES, ', ')}]")
        return " ".join(filter(None, parts))


def _has_an_outcome(turn: TurnState) -> bool:
    """What the agent says between steps, such as "Now let me run the tests", is none."""
    return turn.conclusion is not None and not turn.is_overruled and not only_announces(turn.answered)


def _listed(items: list[str], most: int, separator: str) -> str:
    return separator.join([*items[:most], "…"] if len(items) > most else items)
