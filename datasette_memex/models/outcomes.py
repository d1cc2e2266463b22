"""The words for what a call was and how a call or a turn ended. Each is decided once, while indexing."""

from typing import Literal

CallKind = Literal["shell", "edit", "read", "search", "web", "agent", "tasks", "plan", "question", "other"]
Effect = Literal["looks", "changes"]
CallStatus = Literal["worked", "failed", "unknown"]
TurnStatus = Literal["confirmed", "refuted", "reverted", "unfinished"]
# Why a turn is unfinished: the person stopped it, a usage limit or an error did, or its last words ask
# something or say that the agent does not know.
Ending = Literal["interrupted", "limit", "error", "question", "not_knowing"]


def was_cancelled(failed: bool, status: CallStatus | None) -> bool:
    """Agents mark a call that was declined or broken off as they mark one that failed."""
    return failed and status != "failed"


def status_text(status: TurnStatus | None, ending: Ending | None) -> str:
    """As plain text shows it, such as `unfinished: limit`."""
    return f"{status}: {ending.replace('_', ' ')}" if ending else status or ""
