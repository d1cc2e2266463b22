"""Who wrote a message, and the order of its parts."""

from ..models.outcomes import status_text
from ..models.sessions import Aside, Message, Session, ToolCall


def steps_after_text(message: Message, first: int = 0, end: int | None = None) -> list[ToolCall | Aside]:
    """The calls from `first` to `end`, and the asides among them, in the order they happened."""
    calls = message.calls[first:end]
    is_last = first + len(calls) >= len(message.calls)
    asides = [
        aside
        for aside in message.asides
        if first <= aside.calls_before and (is_last or aside.calls_before < first + len(calls))
    ]
    steps: list[ToolCall | Aside] = [*asides, *calls]
    return sorted(steps, key=lambda step: step.index if isinstance(step, ToolCall) else step.calls_before)


def asides_before_text(message: Message) -> list[Aside]:
    return [aside for aside in message.asides if aside.calls_before < 0]


def is_typed(message: Message) -> bool:
    """Whether it is shown as it was typed. An approved plan is a model's Markdown."""
    return message.type == "user" and message.origin != "plan"


def prompter(message: Message, session: Session) -> str | None:
    """What to call the writer of a prompt that the person did not write."""
    if message.origin == "delegated" or (session.parent_id and message.origin in (None, "typed")):
        return "Parent agent"
    return "Program" if session.automated else None


def status_remark(message: Message) -> str:
    """What became of the turn that the message ends, in plain text. Empty if that is not known."""
    later = message.replaced_by
    if later is None:
        return status_text(message.status, message.ending)
    elsewhere = f" of session {later.session_id}" if later.session_id else ""
    return f"{message.status}, see message {later.message_index}{elsewhere}"
