"""The texts that passages are cut from: messages, commands, edits, reports and asides."""

import sqlite3
from dataclasses import dataclass
from functools import cached_property

import msgspec

from ...calls.edits import Edit, command_of, edits_of, first_text
from ...db.ids import RowId
from ...languages.prompts import is_small_talk
from ...languages.replies import only_announces
from ...models.outcomes import CallStatus, TurnStatus
from ...text.blocks import is_heading
from ...text.fold import fold
from ..turns import Turn
from .entries import Entry
from .postings import CALL, KIND_BITS, MESSAGE

REPORTING_KINDS = ("agent", "plan")
LONGEST_READ = 16_000  # characters; of a longer text, only the ends and the match are read
_LONGEST_COMMAND = 600


@dataclass(eq=False)
class Text:
    key: int
    message_id: int
    role: str  # `user`, `assistant`, `command`, `edit`, `report`, `output`, or the kind of aside
    content: str
    timestamp: str
    tool: str | None = None
    tool_index: int | None = None
    call_status: CallStatus | None = None
    failed: bool = False  # the agent's own mark, which a cancelled call has too
    only_looks: bool = False  # a call that changes nothing
    withdrawn: bool = False
    is_plan: bool = False  # one that the person approved, which the client sends as a prompt
    command_length: int = 0  # A command's output follows it in `content`.
    purpose: str = ""  # what the agent said that a command was for
    turn: Turn | None = None

    @property
    def session(self) -> int:
        return RowId.session(self.message_id)

    @property
    def is_message(self) -> bool:
        return self.role in ("user", "assistant")

    @property
    def is_conclusion(self) -> bool:
        return self.is_message and self.turn is not None and self.turn.conclusion_id == self.message_id

    @property
    def is_interim(self) -> bool:
        """Whether the agent said it between steps."""
        return self.role == "assistant" and not self.is_conclusion

    @property
    def is_overruled(self) -> bool:
        return self.turn is not None and self.turn.is_overruled

    @property
    def status(self) -> CallStatus | TurnStatus | None:
        """A call's own status, and for any other text that of its turn."""
        if self.call_status:
            return self.call_status
        return self.turn.status if self.turn else None

    @property
    def overruled_turn_status(self) -> TurnStatus | None:
        """For a call, which may have worked in a turn that was then refuted or reverted."""
        return self.turn.status if self.tool and self.turn and self.is_overruled else None

    @cached_property
    def is_worth_quoting(self) -> bool:
        if self.withdrawn or not self.content:
            return False
        if self.role == "user":
            return not is_small_talk(self.content)
        if self.role not in ("assistant", "thinking"):
            return True
        # A bold line is a heading only between steps: as a conclusion it is the answer.
        is_step = is_heading(self.content) and not self.is_conclusion
        return not is_step and not only_announces(self.content)

    @property
    def order(self) -> tuple[int, int]:
        """Sorts texts as the session has them: a message's asides, then its text, then its calls."""
        if self.tool_index is not None:
            return self.message_id, 1 + self.tool_index
        return self.message_id, 0 if self.is_message else -1

    @cached_property
    def folded(self) -> str:
        if len(self.content) <= LONGEST_READ:
            return fold(f"{self.content}\n{self.purpose}" if self.purpose else self.content)
        return fold(f"{self.content[: LONGEST_READ // 2]}\n{self.content[-LONGEST_READ // 2 :]}")


def message_text(row: sqlite3.Row) -> Text:
    text = Text(row["id"] << KIND_BITS, row["id"], row["type"], row["content"], row["timestamp"])
    text.withdrawn, text.is_plan = bool(row["withdrawn"]), row["origin"] == "plan"
    return text


def entry_text(entry: Entry) -> Text:
    row = entry.row
    if entry.kind == MESSAGE:
        return message_text(row)
    if entry.kind == CALL:
        return call_text(row, whole=entry.folded.original)
    return Text(entry.key, entry.message_id, row["kind"], row["content"], row["timestamp"])


def call_text(row: sqlite3.Row, whole: str = "") -> Text:
    """`whole` is all the text of a call that is a hit. Of any other, only what it ran or wrote is kept."""
    key = (row["id"] << KIND_BITS) + CALL
    text = Text(key, row["message_id"], "output", whole, row["timestamp"], row["tool"], row["tool_index"])
    text.call_status, text.only_looks = row["status"], row["effect"] == "looks"
    text.failed = bool(row["failed"])
    arguments = msgspec.json.decode(row["input"])
    fields = arguments if isinstance(arguments, dict) else {}
    edits = edits_of(row["tool"], arguments) if row["kind"] == "edit" else []
    added = [line for edit in edits for line in _added_lines(edit)]
    command = command_of(fields) if row["kind"] == "shell" else ""
    if added:
        text.role, text.content = "edit", "\n".join([row["summary"], *added])
    elif command:
        text.role, text.command_length = "command", len(f"$ {command}")
        text.purpose = first_text(fields, ("description",))
        if whole:
            text.content = f"$ {command}\n{row['output'] or ''}"
        elif len(command) <= _LONGEST_COMMAND:
            text.content = f"$ {command}"
    elif row["kind"] in REPORTING_KINDS:
        plan = fields.get("plan")
        text.role, text.content = "report", whole or (plan if isinstance(plan, str) else row["output"]) or ""
    return text


def _added_lines(edit: Edit) -> list[str]:
    lines = []
    if edit.kind == "patch":
        lines = [line[1:] for line in edit.text.splitlines() if line.startswith("+")]
    for replacement in edit.replacements:
        before = set(replacement.old.splitlines())
        lines += [line for line in replacement.new.splitlines() if line not in before]
    return [line.strip() for line in lines if line.strip()]
