"""What is remembered of a recent turn, since later words and edits may still change its status."""

from msgspec import Struct, field

from ....models.outcomes import Ending, TurnStatus
from .base import Row
from .turn_changes import TurnChanges

SUBSTANTIAL_REPLY = 300  # characters


class TurnState(Struct, omit_defaults=True):
    """Its numbers are the places of messages."""

    uid: str
    request: int
    last: int
    asked: str = ""  # the start of the request
    answered: str = ""  # the start of the conclusion or, without one, of the last reply
    is_typed: bool = True  # not a slash command, a plan or another agent's task
    is_work: bool = True
    has_acted: bool = False  # It made a call that does more than look.
    changes: TurnChanges = field(default_factory=TurnChanges)
    conclusion: int | None = None
    ending: Ending | None = None
    verdict: TurnStatus | None = None
    judged_by: int | None = None  # the turn that gave the verdict

    @property
    def is_overruled(self) -> bool:
        return self.verdict in ("refuted", "reverted")

    @property
    def has_reported(self) -> bool:
        return self.conclusion is not None and len(self.answered) >= SUBSTANTIAL_REPLY

    def row(self) -> Row:
        status = self.verdict or ("unfinished" if self.ending and self.is_work else None)
        replaced_by = self.judged_by if self.is_overruled else None
        ending = self.ending if status == "unfinished" else None
        return (self.request, self.last, self.conclusion, replaced_by, self.is_work, status, ending)
