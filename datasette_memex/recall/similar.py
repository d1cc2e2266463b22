"""Finds the earlier session that was about a prompt's subject, if one clearly was.

A search must always offer its best guess. This must usually offer nothing, so it asks two things: whether the
session keeps coming back to the prompt's words, and whether one request and its reply hold them together.
Tool output is left out, since a listing or a fetched page mentions everything and settles nothing.
"""

import json
import math
import sqlite3
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..db.ids import RowId
from ..languages.subject import Subject, Term
from ..query.turns import Turn, turns_of
from .conclusion import closing_turn
from .recollection import Conversation

Credit = dict[Term, float]  # what each term earns in a text


@dataclass(frozen=True)
class _Bar:
    """The score that a session needs."""

    in_young_history: float
    per_tenfold: float  # The best chance match grows with the logarithm of the history.
    least_subject: float  # A prompt whose words are worth less is scored as if they were worth this.


# A question may have been answered before. An order is mostly for new work, whatever words it shares.
_QUESTION_BAR = _Bar(0.5, 0.18, 1.5)
_ORDER_BAR = _Bar(0.55, 0.7, 3)
_MID_CONVERSATION = 1.3  # A later order is usually about the conversation itself.
_SAME_TICKET = 0.6
_LEAST_SHARE = 0.35  # of the prompt's whole worth
_YOUNG_HISTORY = 20  # messages
_LEAST_WEIGHT = 1.7  # of the shared terms: two words, or one long name
_NEARLY_AS_GOOD = 0.9  # Of sessions this close to the best, the newest is chosen: it may overrule the others.
_CHORE = 3  # What this many sessions match equally well is routine, and none of them decided it.
_WORTH_A_MENTION = 0.65  # of the best score. Words often cannot tell the best two sessions apart.
_KNOWN_ALREADY = 0.6  # The conversation is on this subject if one of its turns holds this share of the best.
_SAME_SUBJECT = 0.6  # A turn that holds this share of what the best one does may have changed the answer.
_NEW_TERM_WEIGHT = 0.7  # A word that no earlier session has may be a new subject, or just new wording.
_USUAL_LENGTH = 800  # characters of a message. Longer ones hold more words by chance.
_HALF_CREDIT = 1.5  # A term in this many messages of a usual session earns half its worth.
_MOST_MATCHES = 3000  # A word in more messages than this says nothing of the subject.
_SHORTLIST = 6  # sessions

_MATCHES = f"""
SELECT json_group_array(rowid)
FROM (SELECT rowid FROM messages_fts WHERE messages_fts MATCH ? LIMIT {_MOST_MATCHES})
"""
_LENGTHS = """
SELECT messages.id, length(content) FROM json_each(?) CROSS JOIN messages ON messages.id = value
WHERE NOT withdrawn AND messages.id NOT IN (SELECT id FROM copied_messages)
"""


@dataclass(frozen=True)
class SimilarTurn:
    turn: Turn
    closing: Turn  # the one in which the matter ended
    held: float  # the worth of the prompt's terms in its request and its best reply
    terms: list[Term]


@dataclass(frozen=True)
class _SimilarSession:
    score: float
    turns: list[SimilarTurn]  # in their order

    @property
    def best(self) -> SimilarTurn:
        return max(reversed(self.turns), key=lambda similar: similar.held)


def similar_sessions(
    db: sqlite3.Connection, subject: Subject, sessions: Mapping[int, int], conversation: Conversation
) -> list[list[SimilarTurn]]:
    """At most two sessions, the best first, each as its turns on the subject in their order.

    `sessions` maps the number of each earlier session to look in to its count of messages.
    """
    if not sessions:
        return []
    matches = _Matches(db, subject.terms, sessions, conversation)
    required = {term for term in subject.terms if term.is_required}
    similar = [
        session
        for session in matches.best_sessions()
        if sum(term.weight for term in session.best.terms) >= _LEAST_WEIGHT
        and (not required or not required.isdisjoint(session.best.terms))
    ]
    if not similar:
        return []
    best = max(similar, key=lambda session: session.score)
    if best.score < _least_score(subject, best, matches.whole, sum(sessions.values()), conversation):
        return []
    if matches.held_by_conversation() >= best.best.held * _KNOWN_ALREADY:
        return []
    close = [session for session in similar if session.score >= best.score * _NEARLY_AS_GOOD]
    if len(close) >= _CHORE and not subject.asks:
        return []
    first = max(close, key=lambda session: session.best.turn.timestamp)
    others = [
        session
        for session in similar
        if session.score >= best.score * _WORTH_A_MENTION and _may_add_to(session.best, first.best)
    ]
    return [first.turns, max(others, key=lambda session: session.score).turns] if others else [first.turns]


def _may_add_to(other: SimilarTurn, first: SimilarTurn) -> bool:
    """An older turn with only the same terms has probably been overruled."""
    return other.turn.timestamp > first.turn.timestamp or not set(other.terms) <= set(first.terms)


def _least_score(
    subject: Subject, best: _SimilarSession, whole: float, message_count: int, conversation: Conversation
) -> float:
    shares_ticket = any(term.is_ticket for term in best.best.terms)
    # Once a conversation is under way, most questions are about the work in hand.
    is_question = subject.asks_for_facts if conversation.has_begun else subject.asks
    is_order = not (is_question or subject.looks_back or shares_ticket)
    bar = _ORDER_BAR if is_order else _QUESTION_BAR
    least = bar.in_young_history + bar.per_tenfold * math.log10(max(1, message_count / _YOUNG_HISTORY))
    if is_order and conversation.has_begun:
        least *= _MID_CONVERSATION
    # A long prompt needs more in common than a short one, though a smaller share of itself.
    least *= math.sqrt(max(whole, bar.least_subject))
    return least * _SAME_TICKET if shares_ticket else max(least, whole * _LEAST_SHARE)


class _Matches:
    """Which messages hold which terms, and what each term is worth."""

    def __init__(
        self,
        db: sqlite3.Connection,
        terms: list[Term],
        sessions: Mapping[int, int],
        conversation: Conversation,
    ) -> None:
        self._db = db
        self._sessions = sessions
        self._usual_session = sum(sessions.values()) / len(sessions) or 1
        # The terms of each message, by its session's number and its id.
        self._earlier: dict[int, dict[int, list[Term]]] = defaultdict(lambda: defaultdict(list))
        self._current: dict[int, dict[int, list[Term]]] = defaultdict(lambda: defaultdict(list))
        self._worth: dict[Term, float] = {}
        in_project = sum(sessions.values())
        (in_history,) = db.execute("SELECT count(*) FROM messages").fetchone()
        wanted = sessions.keys() | conversation.ranges.keys()
        for term in terms:
            ids = json.loads(db.execute(_MATCHES, (term.expression,)).fetchone()[0])
            if len(ids) == _MOST_MATCHES:
                continue
            holders = 0
            # In a large history, nearly all are of other projects.
            for message_id in [each for each in ids if each >> RowId.PLACE_BITS in wanted]:
                session = RowId.session(message_id)
                if session in sessions:
                    self._earlier[session][message_id].append(term)
                    holders += 1
                elif conversation.has(message_id):
                    self._current[session][message_id].append(term)
            rarity = min(_rarity(holders, in_project), _rarity(len(ids), in_history))
            self._worth[term] = term.weight * rarity * (1 if holders else _NEW_TERM_WEIGHT)
        self.whole = sum(worth for term, worth in self._worth.items() if term.counts_if_absent)

    def best_sessions(self) -> list[_SimilarSession]:
        recurrence = {number: self._recurrence(number) for number in self._earlier}

        def promise(number: int) -> float:
            return recurrence[number] + max(map(self._worth_of, self._earlier[number].values()))

        sessions = []
        for number in sorted(recurrence, key=promise, reverse=True)[:_SHORTLIST]:
            if turns := self._concluded_turns(number):
                held = max(turn.held for turn in turns)
                sessions.append(_SimilarSession((recurrence[number] + held) / 2, turns))
        return sessions

    def held_by_conversation(self) -> float:
        turns = [turn for number, messages in self._current.items() for turn in self._turns(number, messages)]
        return max((sum(credit.values()) for _, credit in turns), default=0)

    def _concluded_turns(self, number: int) -> list[SimilarTurn]:
        """The session's turns that hold the most, without those whose matter was left open."""
        turns = self._turns(number, self._earlier[number])
        most = max((sum(credit.values()) for _, credit in turns), default=0)
        return [
            SimilarTurn(turn, closing, sum(credit.values()), list(credit))
            for turn, credit in turns
            if sum(credit.values()) >= most * _SAME_SUBJECT and (closing := closing_turn(self._db, turn))
        ]

    def _worth_of(self, terms: Iterable[Term]) -> float:
        return sum(self._worth[term] for term in terms)

    def _recurrence(self, number: int) -> float:
        """As BM25 scores a document, with messages in the place of words."""
        counts = Counter(term for terms in self._earlier[number].values() for term in terms)
        half = _HALF_CREDIT * (1 + self._sessions[number] / self._usual_session) / 2
        return sum(self._worth[term] * count / (count + half) for term, count in counts.items())

    def _turns(self, number: int, messages: dict[int, list[Term]]) -> list[tuple[Turn, Credit]]:
        """The answered turns that have any of these messages, with what a request and one reply earn."""
        turns = turns_of(self._db, number)
        requests = [turn.request_id for turn in turns]
        credits: dict[int, dict[int, Credit]] = defaultdict(dict)  # by turn and message
        for message_id, length in self._db.execute(_LENGTHS, (json.dumps(list(messages)),)):
            share = min(1, _USUAL_LENGTH / max(length, 1)) ** 0.3
            position = bisect_right(requests, message_id) - 1
            credits[position][message_id] = {term: self._worth[term] * share for term in messages[message_id]}
        credits.pop(-1, None)
        similar = []
        for position, of_message in sorted(credits.items()):
            turn = turns[position]
            if turn.last_id == turn.request_id or turn.withdrawn:
                continue
            request = of_message.get(turn.request_id, {})
            pairs = (_merged(request, reply) for reply in of_message.values())
            similar.append((turn, max(pairs, key=lambda pair: sum(pair.values()))))
        return similar


def _merged(first: Credit, second: Credit) -> Credit:
    return first | {term: credit for term, credit in second.items() if credit > first.get(term, -1)}


def _rarity(count: int, out_of: float) -> float:
    """1 for what is in five messages or fewer, falling to 0 for what is everywhere.

    `out_of` is padded, so that a history of two sessions does not make a common word of its subject.
    """
    rare, padded = 5, out_of + 200
    return max(0, math.log(padded / max(count, rare)) / math.log(padded / rare))
