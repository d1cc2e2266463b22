"""Decides whether an earlier session was clearly about a prompt's subject.

A search must always offer its best guess. This must usually offer nothing. Shared words say little, since the
next change to a feature has as many as a prompt that needs an old conclusion. So several signs are weighed.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..languages.subject import Subject, Term, terms_in, weight_of
from .matches import Matches, SimilarSession, SimilarTurn
from .recollection import Conversation


class Signs(NamedTuple):
    """What speaks for a reminder, or against it. Most are between 0 and 1."""

    lead: float  # of the session's score over the next one's
    own_word: float  # One of the prompt's words or names belongs to this session, and to hardly any other.
    own_phrase: float  # So do two neighbouring words.
    summed_up: float  # the share of the prompt that its title and the subjects of its commits hold
    shown: float  # the share that the quote holds
    asks: float  # one each for a question, for one that wants a fact, and for looking back
    adds: float  # 1 for an order to add something, which names old work only as the place for new
    under_way: float  # the logarithm of the conversation's length. Late prompts are about the work in hand.

    def total(self) -> float:
        return sum(weight * sign for weight, sign in zip(WEIGHTS, self, strict=True))


# docs/recall.md says how these were chosen.
WEIGHTS = Signs(
    lead=3.1,
    own_word=1.1,
    own_phrase=3.3,
    summed_up=1.9,
    shown=0.8,
    asks=1.1,
    adds=-3.2,
    under_way=-0.25,
)
_ENOUGH = 3.2

_WHOLE_QUESTION = 2  # in worth: two rare words
_SHARE_OF_A_NEXT_STEP = 3 / 4  # that the quote must hold
_SHORT_PROMPT = 3  # in worth. To hold all of a shorter one shows less.
_LONG_PROMPT = 7  # in worth. The rest is detail, which a few lines cannot hold.
_CHANCE_SCORE = 1  # Added to both scores of a lead, since one stray word may give a session this much.
# The least weight of the shared terms:
_LEAST_FOR_ORDER = 1.7  # two words, or one long name
_LEAST_FOR_QUESTION = 1
_NEARLY_AS_GOOD = 0.9  # Of sessions this close to the best, the newest is chosen: it may overrule the others.
_CHORE = 3  # What this many sessions match equally well is routine, and none of them decided it.
_WORTH_A_MENTION = 0.65  # of the best score. Words often cannot tell the best two sessions apart.
_KNOWN_ALREADY = 0.6  # The conversation is on this subject if one of its turns holds this share of the best.


@dataclass(frozen=True)
class Similarity:
    sessions: list[SimilarSession]  # at most two, the best first
    shortlist: list[SimilarSession]
    subject: Subject
    matches: Matches
    conversation: Conversation

    def is_on_subject(self, quote: str, terms: list[Term]) -> bool:
        """Not if the words matched something that was only said along the way."""
        shown = terms_in(quote, terms)
        return _are_a_subject(shown, self.subject) and any(map(self.matches.stands_out, shown))

    def may_convince(self) -> bool:
        """Whether even the best of quotes would. Mostly not, which saves the time of finding them."""
        for session in self.sessions:
            terms = list({term for turn in session.turns for term in turn.terms})
            if self.is_convincing(session, " ".join(term.text for term in terms), terms):
                return True
        return False

    def is_convincing(self, session: SimilarSession, quote: str, terms: list[Term]) -> bool:
        """Whether this quote of the session is worth sending. `terms` are those that its turn holds."""
        shown = self._share_in(quote, terms)
        # A question that keeps being asked has no session that leads, and needs its answer all the more.
        if self.subject.asks and shown == 1 and self.matches.worth_of(terms) >= _WHOLE_QUESTION:
            return True
        # In mid-conversation, an order that names nothing is mostly the next step of the work in hand.
        names_something = any(term.is_name or term.is_ticket for term in terms)
        is_next_step = self.conversation.has_begun and not (self.subject.asks or names_something)
        if is_next_step and shown < _SHARE_OF_A_NEXT_STEP:
            return False
        return self.signs_of(session, quote, terms).total() >= _ENOUGH

    def signs_of(self, session: SimilarSession, quote: str, terms: list[Term]) -> Signs:
        subject, matches = self.subject, self.matches
        next_score = max((other.score for other in self.shortlist if other is not session), default=0)
        substance = min(1, matches.worth_of(matches.terms) / _SHORT_PROMPT)
        return Signs(
            lead=min(1, math.log((session.score + _CHANCE_SCORE) / (next_score + _CHANCE_SCORE))),
            own_word=matches.own_word(session.number, terms),
            own_phrase=matches.own_phrase(session.number),
            summed_up=substance * self._share_in(matches.summary_of(session.number), matches.terms),
            shown=substance * self._share_in(quote, terms),
            asks=subject.asks
            + subject.asks_for_facts
            + (subject.looks_back and not self.conversation.has_begun),
            adds=subject.adds and not (subject.asks or subject.looks_back),
            under_way=math.log1p(self.conversation.message_count),
        )

    def _share_in(self, text: str, terms: Iterable[Term]) -> float:
        """The share of the prompt's worth that those of these terms have which are in the text."""
        matches = self.matches
        held = matches.terms.intersection(terms_in(text, terms))
        # In Chinese, a pair of characters that overlaps one in the text mostly spans two words.
        missing = [term for term in matches.terms - held if not any(map(term.overlaps, held))]
        worth = matches.worth_of(held)
        return worth and min(1, worth / min(worth + matches.worth_of(missing), _LONG_PROMPT))


def similarity_to(subject: Subject, matches: Matches, conversation: Conversation) -> Similarity | None:
    shortlist = matches.best_sessions()
    similar = [session for session in shortlist if _are_a_subject(session.best.terms, subject)]
    if not similar or matches.held_by_conversation() >= similar[0].best.held * _KNOWN_ALREADY:
        return None
    return Similarity(_worth_quoting(similar, subject), shortlist, subject, matches, conversation)


def _are_a_subject(terms: list[Term], subject: Subject) -> bool:
    if not any(term.is_specific for term in terms):
        return False
    if subject.asks:
        return subject.looks_back or weight_of(terms) >= _LEAST_FOR_QUESTION
    return weight_of(terms) >= _LEAST_FOR_ORDER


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


def _may_add_to(other: SimilarTurn, first: SimilarTurn) -> bool:
    """An older turn with only the same terms has probably been overruled."""
    if not (weight_of(other.terms) >= _LEAST_FOR_ORDER or set(other.terms) >= set(first.terms)):
        return False  # One word of several says too little for a second quote.
    return other.turn.timestamp > first.turn.timestamp or not set(other.terms) <= set(first.terms)
