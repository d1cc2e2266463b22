"""A session's default summary, made from its transcript alone."""

import re

from msgspec import Struct

from ...text.paths import base_name
from ...text.shorten import shorten
from ..rows import MessageRow
from .base import Call

_MOST_NAMED_FILES = 6
_MOST_EARLIER_OUTCOMES = 8
_COMPACTION_GIST = re.compile(r"Primary Request and Intent\W*(.+)", re.DOTALL)
_MARKUP = re.compile(
    r"```.*?(```|\Z)|^\s*(#+|[-*]|\d+\.)\s|\*\*|\[(?=[^]\n]*\]\()|\]\([^)\s]*\)", re.DOTALL | re.MULTILINE
)


class Summary(Struct, omit_defaults=True):
    recap: str = ""
    gist: str = ""
    outcome: str = ""
    outcome_uid: str = ""
    earlier_outcomes: list[tuple[str, str]] = []  # with their uids, in case the later turns are withdrawn
    edited: list[str] = []

    def said(self, message: MessageRow) -> None:
        if message.type == "assistant":
            if not message.withdrawn:
                self.outcome, self.outcome_uid = message.content[:1000], message.uid
        elif message.origin not in ("answer", "feedback"):
            self.earlier_outcomes.append((self.outcome_uid, self.outcome))
            del self.earlier_outcomes[:-_MOST_EARLIER_OUTCOMES]

    def returned(self, call: Call) -> None:
        if call.facts.edits and not call.row.failed and len(self.edited) <= _MOST_NAMED_FILES:
            self.edited = list(dict.fromkeys([*self.edited, *map(base_name, call.facts.files)]))

    def aside(self, kind: str, text: str) -> None:
        if kind == "recap":
            self.recap, self.outcome = shorten(text, 400), ""
        elif kind == "compaction" and (gist := _COMPACTION_GIST.search(text)):
            self.gist = shorten(_MARKUP.sub("", gist[1][:2000]), 300)

    def withdrew(self, uids: list[str]) -> None:
        while self.outcome_uid and self.outcome_uid in uids:
            self.outcome_uid, self.outcome = (self.earlier_outcomes or [("", "")]).pop()

    def text(self, preview: str) -> str:
        """The session's own recap if nothing followed it, else its request, outcome and changed files."""
        opening = self.recap or self.gist or preview
        outcome = shorten(_MARKUP.sub("", self.outcome), 240)
        names = ", ".join(self.edited[:_MOST_NAMED_FILES]) + (", …" * (len(self.edited) > _MOST_NAMED_FILES))
        parts = [
            opening,
            f"→ {outcome}" if outcome and outcome != opening else "",
            f"[{names}]" if names else "",
        ]
        return " ".join(filter(None, parts))
