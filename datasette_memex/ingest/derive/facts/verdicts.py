"""Finds the earlier turn that a prompt or an edit confirms, refutes or takes back. When unsure, none."""

from collections.abc import Callable

from msgspec.structs import replace

from ....languages import prompts
from ....models.outcomes import TurnStatus
from .turn_state import TurnState

_DENIAL_REACH = 3  # turns. A commit or a question often comes between a fix and its trial.
_LEAST_SHARED_WEIGHT = 1  # one word that is not common


def verdict_of(prompt: str, recent: list[TurnState]) -> tuple[TurnState, TurnStatus] | None:
    turns = [turn for turn in recent if turn.is_work]
    if not turns:
        return None
    if (undone := prompts.what_to_undo(prompt)) is not None:
        turn = _to_undo(undone, turns)
        return (turn, "reverted") if turn else None
    if (denied := prompts.what_is_denied(prompt)) is not None:
        return _refuted(_denied(denied, turns[-_DENIAL_REACH:]), prompt)
    last = turns[-1]
    if not _claims_something(last):
        return None
    symptom = prompts.what_persists(prompt)
    if symptom and last.changes.files and _named_in(symptom, [last], _claim_of):
        return _refuted(last, prompt)
    # Praise after a question may only be the answer to it.
    if not last.verdict and (prompts.confirms(prompt) or (prompts.praises(prompt) and not last.ending)):
        return last, "confirmed"
    return None


def _refuted(turn: TurnState | None, prompt: str) -> tuple[TurnState, TurnStatus] | None:
    """Not if the person grants a part of the work, since the conclusion may be about that part."""
    return (turn, "refuted") if turn and not prompts.grants_a_part(prompt) else None


def judged_by_changes(recent: list[TurnState]) -> list[TurnState]:
    """The turns, with what the last one's changes show of the others."""
    if not recent:
        return []
    *earlier, last = recent
    undone = _undone_by(last, earlier)

    def judged(turn: TurnState) -> TurnState:
        if turn.request in undone:
            return turn if turn.is_overruled else replace(turn, verdict="reverted", judged_by=last.request)
        # "Revert that" may mean one change of several, and the others stand.
        is_asked_back = turn.verdict == "reverted" and turn.judged_by == last.request
        if is_asked_back and last.changes.leaves_part_of(turn.changes):
            return replace(turn, verdict=None, judged_by=None)
        return turn

    return [*map(judged, earlier), last]


def _undone_by(last: TurnState, earlier: list[TurnState]) -> list[int]:
    """The requests of the latest turn that it undid, and of undone turns that ran on into that one.

    After a turn that was concluded, the person may have committed its work unseen.
    """
    requests: list[int] = []
    for turn in reversed(earlier):
        if requests and (turn.conclusion is not None or turn.ending):
            break
        if last.changes.undoes(turn.changes):
            requests.append(turn.request)
    return requests


def _claims_something(turn: TurnState) -> bool:
    """Work that ends on "Does it start now?" is a claim too."""
    if turn.conclusion is None or turn.is_overruled:
        return False
    return not turn.ending or (turn.ending == "question" and turn.has_acted)


def _to_undo(words: str, turns: list[TurnState]) -> TurnState | None:
    # Talk changes nothing, but some agents' records have no calls at all.
    acted = [turn for turn in turns if turn.has_acted] or turns
    if has_subject(words):
        named = _named_in(words, acted, _all_words_of)
        return named if named and named.verdict != "reverted" else None
    last = acted[-1]
    return last if last in turns[-_DENIAL_REACH:] and last.verdict != "reverted" else None


def _denied(words: str, turns: list[TurnState]) -> TurnState | None:
    last = turns[-1]
    if has_subject(words):
        fixes = [turn for turn in turns if turn.changes.files or turn is last]
        turn = _named_in(words, fixes, _claim_of)
    elif last.changes.files or has_subject(last.asked) or len(turns) == 1:
        turn = last
    else:  # The last was a chore, such as "commit and push", or an earlier "still broken".
        turn = last if turns[-2].is_overruled or not last.has_acted else turns[-2]
    return turn if turn and _claims_something(turn) else None


def has_subject(words: str) -> bool:
    from ....languages.subject import is_specific  # It loads every language, which few syncs need.

    return is_specific(words)


def _all_words_of(turn: TurnState) -> list[str]:
    return [turn.asked, turn.answered, *turn.changes.files]


def _claim_of(turn: TurnState) -> list[str]:
    """A full report says what it claims. Typed words, but for a complaint, may name more in passing."""
    is_complaint = prompts.denies(turn.asked) or prompts.what_persists(turn.asked)
    if turn.has_reported and turn.is_typed and not is_complaint:
        return [turn.answered, *turn.changes.files]
    return _all_words_of(turn)


def _named_in(
    words: str, turns: list[TurnState], words_of: Callable[[TurnState], list[str]]
) -> TurnState | None:
    """The turn that has most of these words, and the latest of equals."""
    from ....languages.subject import subject_of, weight_in

    terms = subject_of(words).terms

    def shared_weight(turn: TurnState) -> float:
        return weight_in(" ".join(words_of(turn)), terms)

    best = max(reversed(turns), key=shared_weight)
    return best if shared_weight(best) >= _LEAST_SHARED_WEIGHT else None
