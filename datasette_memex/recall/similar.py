"""Decides whether an earlier session was clearly about a prompt's subject.

A search must always offer its best guess. This must usually offer nothing, so a session has to reach a score,
and what would be quoted of it has to hold enough of the prompt by itself.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from ..languages.subject import LONG_NAME_WEIGHT, Subject, Term
from ..text.fold import fold
from .matches import Matches, SimilarSession, SimilarTurn
from .recollection import Conversation

# The share of the prompt's worth that the quote must hold:
_USUAL_SHARE = 3 / 4
_SHARE_WITH_A_LEAD = 1 / 2
_SHARE_WITH_A_NAME = 1 / 3
_LONG_PROMPT = 7  # in worth. The rest is detail, which a few lines cannot hold.
# The score that a session needs:
_IN_YOUNG_HISTORY = 0.5
_PER_TENFOLD = 0.18  # The best chance match grows with the logarithm of the history.
_YOUNG_HISTORY = 20  # messages
_SAME_TICKET = 0.6  # times that
# A prompt whose words are worth less is scored as if they were worth this:
_LEAST_QUESTION = 1.5
_LEAST_ORDER = 3  # It is mostly for new work, whatever words it shares.

_LEAST_WEIGHT = 1.7  # of the shared terms: two words, or one long name
_CLEAR_LEAD = 1.5  # times the next session's score
_NEARLY_AS_GOOD = 0.9  # Of sessions this close to the best, the newest is chosen: it may overrule the others.
_CHORE = 3  # What this many sessions match equally well is routine, and none of them decided it.
_WORTH_A_MENTION = 0.65  # of the best score. Words often cannot tell the best two sessions apart.
_KNOWN_ALREADY = 0.6  # The conversation is on this subject if one of its turns holds this share of the best.


@dataclass(frozen=True)
class Similarity:
    sessions: list[list[SimilarTurn]]  # at most two, the best first, each as its turns on the subject
    matches: Matches
    least_share: float
    keys: list[Term]  # the tickets or names that lowered that share

    def is_shown_by(self, quote: str, terms: Iterable[Term]) -> bool:
        """Whether a reader would see why it is quoted. `terms` are those that its turn holds."""
        folded = fold(quote)
        shown = {term for term in self.matches.terms.intersection(terms) if term.is_in(folded)}
        if self.keys and shown.isdisjoint(self.keys):
            return False
        # In Chinese, a pair of characters that overlaps a shown one mostly spans two words.
        missing = [term for term in self.matches.terms - shown if not any(map(term.overlaps, shown))]
        worth = self.matches.worth_of(shown)
        return worth >= min(worth + self.matches.worth_of(missing), _LONG_PROMPT) * self.least_share


def similarity_to(subject: Subject, matches: Matches, conversation: Conversation) -> Similarity | None:
    shortlist = matches.best_sessions()
    similar = [session for session in shortlist if _are_a_subject(session.best.terms)]
    if not similar:
        return None
    best = similar[0]
    leads = all(best.score >= other.score * _CLEAR_LEAD for other in shortlist if other is not best)
    tickets = [term for term in best.best.terms if term.is_ticket and matches.is_rare(term)]
    keys = tickets or _rare_names(best, matches, leads=leads)
    # Once a conversation is under way, most prompts are about the work in hand, even with "again" in them.
    is_next_step = conversation.has_begun and not (subject.asks_for_facts or keys)
    is_order = not (subject.asks or subject.looks_back or keys)
    if is_next_step and not leads:
        return None
    if best.score < _least_score(matches, is_order=is_order) * (_SAME_TICKET if tickets else 1):
        return None
    if matches.held_by_conversation() >= best.best.held * _KNOWN_ALREADY:
        return None
    sessions = _worth_quoting(similar, subject)
    if keys:
        share = 0 if tickets else _SHARE_WITH_A_NAME
    else:
        # The one session on a feature leads for any addition to it, so there a lead shows nothing.
        is_new_work = is_next_step or (is_order and subject.adds)
        share = _SHARE_WITH_A_LEAD if leads and not is_new_work else _USUAL_SHARE
    return Similarity([session.turns for session in sessions], matches, share, keys)


def _are_a_subject(terms: list[Term]) -> bool:
    return sum(term.weight for term in terms) >= _LEAST_WEIGHT and any(term.is_specific for term in terms)


def _worth_quoting(similar: list[SimilarSession], subject: Subject) -> list[SimilarSession]:
    best = similar[0].score
    close = [session for session in similar if session.score >= best * _NEARLY_AS_GOOD]
    if len(close) >= _CHORE and not subject.asks:
        return []
    first = max(close, key=lambda session: session.best.turn.timestamp)
    others = [
        session
        for session in similar
        if session.score >= best * _WORTH_A_MENTION and _may_add_to(session.best, first.best)
    ]
    return [first, *others[:1]]


def _rare_names(best: SimilarSession, matches: Matches, *, leads: bool) -> list[Term]:
    """A name that hardly any session has points at the one that made the thing, or worked on it.

    A short one such as `README.md` fits every change to that file, so it needs a lead and a further word.
    """
    terms = [term for term in best.best.terms if term.is_specific]
    names = [term for term in terms if term.is_name and matches.is_rare(term)]
    return names if leads and len(terms) > 1 else [name for name in names if name.weight >= LONG_NAME_WEIGHT]


def _least_score(matches: Matches, *, is_order: bool) -> float:
    tenfolds = math.log10(max(1, matches.message_count / _YOUNG_HISTORY))
    # A long prompt needs more in common than a short one, though a smaller share of itself.
    length = math.sqrt(max(matches.whole, _LEAST_ORDER if is_order else _LEAST_QUESTION))
    return (_IN_YOUNG_HISTORY + _PER_TENFOLD * tenfolds) * length


def _may_add_to(other: SimilarTurn, first: SimilarTurn) -> bool:
    """An older turn with only the same terms has probably been overruled."""
    return other.turn.timestamp > first.turn.timestamp or not set(other.terms) <= set(first.terms)
