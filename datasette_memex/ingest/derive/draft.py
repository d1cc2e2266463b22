"""All that is remembered of a session between reads. Reading in pieces must give the same rows as at once."""

from msgspec import Struct, field

from ..rows import AsideRow, CallRow, MessageRow
from .facts.registry import FactState


class Turn(Struct, array_like=True):
    """What it takes to withdraw a turn later."""

    prompt_uid: str
    place: int
    version: int  # of the file
    last_reply_uid: str = ""


class Draft(Struct, omit_defaults=True):
    message_count: int = 0
    tool_count: int = 0
    aside_count: int = 0
    started_at: str = ""
    updated_at: str = ""
    clock: str = ""  # stands in for a missing time
    host: MessageRow | None = None  # the assistant message that calls attach to, while its turn lasts
    host_reply: str = ""
    host_calls: int = 0
    reply_texts: list[int] = []  # hashes of the texts of `host_reply`, which may repeat one
    turns: list[Turn] = []
    withdrawn_ranges: list[tuple[int, int]] = []
    open_calls: dict[str, CallRow] = {}
    early_asides: list[AsideRow] = []  # wait for a first message
    is_repeating: bool = False  # the latest prompt was a copy of an earlier one
    turn_start: int = 0
    recalling: bool = False
    recall_turns: list[tuple[int, int]] = []
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    recent_usage: dict[str, tuple[int, int, int]] = {}
    preview: str = ""
    preview_rank: int = -1
    preview_place: int = 0
    withdrawn_uids: list[str] = []
    shell_files: tuple[str, ...] = ()  # that the person's last shell command named; its output may follow
    facts: FactState = field(default_factory=FactState)

    def summary(self) -> str:
        return self.facts.summary.text(self.preview, self.facts.facts.turns.recent)
