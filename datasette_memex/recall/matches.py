"""Scores earlier sessions by how much of a prompt they hold.

A session scores for coming back to the prompt's words, and for one request and reply that hold them together.
Tool output is left out, since a listing or a fetched page mentions everything and settles nothing.
"""

import json
import math
import sqlite3
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from ..db.ids import RowId
from ..languages.subject import Term
from ..query.turns import Turn, turns_of
from .conclusion import closing_turn
from .recollection import Conversation

Credit = dict[Term, float]  # what each term earns in a text

_SAME_SUBJECT = 0.6  # A turn that holds this share of what the best one does may have changed the answer.
_NEW_TERM_WEIGHT = 0.7  # A word that no earlier session has may be a new subject, or just new wording.
_USUAL_LENGTH = 800  # characters of a message. Longer ones hold more words by chance.
_HALF_CREDIT = 1.5  # A term in this many messages of a usual session earns half its worth.
_MOST_MATCHES = 3000  # A word in more messages than this says nothing of the subject.
# A term is counted as if this many messages of other sessions had it too, since a few mentions may be chance.
_DOUBT_OF_A_WORD = 2
_DOUBT_OF_A_PHRASE = 4
_WEIGHT_OF_CONVERSATION = 3  # What the conversation has said itself is hardly another session's own.
_RARE_ENOUGH = 0.5  # see `_rarity`. A name may be in more messages than a word.
_SHORTLIST = 6  # sessions

_MATCHES = f"""
SELECT json_group_array(rowid)
FROM (SELECT rowid FROM messages_fts WHERE messages_fts MATCH ? LIMIT {_MOST_MATCHES})
"""
_SUMMARY = """
SELECT title FROM sessions WHERE number = ?
UNION ALL SELECT subject FROM git_commits WHERE tool_call_id BETWEEN ? AND ?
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
class SimilarSession:
    number: int
    score: float
    turns: list[SimilarTurn]  # in their order

    @property
    def best(self) -> SimilarTurn:
        return max(reversed(self.turns), key=lambda similar: similar.held)


class Postings:
    """The messages that hold a term. Each is looked up once, though a prompt may be tried in two ways."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._ids: dict[str, list[int]] = {}

    @cached_property
    def message_count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM messages").fetchone()[0])

    def of(self, term: Term) -> list[int]:
        if term.expression not in self._ids:
            (ids,) = self._db.execute(_MATCHES, (term.expression,)).fetchone()
            self._ids[term.expression] = json.loads(ids)
        return self._ids[term.expression]


class Matches:
    """Which messages hold which terms, and what each term is worth.

    `sessions` maps the number of each earlier session to look in to its count of messages.
    """

    def __init__(
        self,
        db: sqlite3.Connection,
        postings: Postings,
        terms: list[Term],
        sessions: Mapping[int, int],
        conversation: Conversation,
    ) -> None:
        self._db = db
        self._sessions = sessions
        message_count = sum(sessions.values())
        self._usual_session = message_count / len(sessions) or 1
        # The terms of each message, by its session's number and its id.
        self._earlier: dict[int, dict[int, list[Term]]] = defaultdict(lambda: defaultdict(list))
        self._current: dict[int, dict[int, list[Term]]] = defaultdict(lambda: defaultdict(list))
        self._worth: dict[Term, float] = {}
        self._mentions: Counter[Term] = Counter()  # in all earlier sessions, and weighted in the conversation
        self._required = {term for term in terms if term.is_required}
        wanted = sessions.keys() | conversation.ranges.keys()
        for term in terms:
            ids = postings.of(term)
            if len(ids) == _MOST_MATCHES:
                continue
            holders = 0
            # In a large history, nearly all are of other projects.
            for message_id in [each for each in ids if each >> RowId.PLACE_BITS in wanted]:
                session = RowId.session(message_id)
                if session in sessions:
                    self._earlier[session][message_id].append(term)
                    holders += 1
                    self._mentions[term] += 1
                elif conversation.has(message_id):
                    self._current[session][message_id].append(term)
                    self._mentions[term] += _WEIGHT_OF_CONVERSATION
            rarity = min(_rarity(holders, message_count), _rarity(len(ids), postings.message_count))
            self._worth[term] = term.weight * rarity * (1 if holders else _NEW_TERM_WEIGHT)
        self.terms = {term for term in self._worth if term.counts_if_absent}

    def best_sessions(self) -> list[SimilarSession]:
        recurrence = {
            number: self._recurrence(number)
            for number, messages in self._earlier.items()
            if any(map(self._has_required, messages.values()))
        }

        def promise(number: int) -> float:
            return recurrence[number] + max(map(self.worth_of, self._earlier[number].values()))

        sessions = []
        for number in sorted(recurrence, key=promise, reverse=True)[:_SHORTLIST]:
            if turns := self._concluded_turns(number):
                held = max(turn.held for turn in turns)
                sessions.append(SimilarSession(number, (recurrence[number] + held) / 2, turns))
        return sorted(sessions, key=lambda session: -session.score)

    def own_word(self, number: int, terms: list[Term]) -> float:
        """The greatest share that the session has of a word's mentions, times that word's weight."""
        counts = self._counts(number)
        words = (term for term in terms if term.counts_if_absent)
        shares = (term.weight * counts[term] / (self._mentions[term] + _DOUBT_OF_A_WORD) for term in words)
        return max(shares, default=0)

    def own_phrase(self, number: int) -> float:
        """The greatest share that the session has of the mentions of two neighbouring words."""
        phrases = ((term, count) for term, count in self._counts(number).items() if not term.counts_if_absent)
        shares = (count / (self._mentions[term] + _DOUBT_OF_A_PHRASE) for term, count in phrases)
        return max(shares, default=0)

    def summary_of(self, number: int) -> str:
        """The session's title and the subjects of its commits, which name what it was for."""
        return "\n".join(text for (text,) in self._db.execute(_SUMMARY, (number, *RowId.range(number))))

    def held_by_conversation(self) -> float:
        turns = [turn for number, messages in self._current.items() for turn in self._turns(number, messages)]
        return max((sum(credit.values()) for _, credit in turns), default=0)

    def _concluded_turns(self, number: int) -> list[SimilarTurn]:
        """The session's turns that hold the most, without those whose matter was left open."""
        turns = [pair for pair in self._turns(number, self._earlier[number]) if self._has_required(pair[1])]
        most = max((sum(credit.values()) for _, credit in turns), default=0)
        return [
            SimilarTurn(turn, closing, sum(credit.values()), list(credit))
            for turn, credit in turns
            if sum(credit.values()) >= most * _SAME_SUBJECT and (closing := closing_turn(self._db, turn))
        ]

    def _has_required(self, terms: Iterable[Term]) -> bool:
        return not self._required or not self._required.isdisjoint(terms)

    def worth_of(self, terms: Iterable[Term]) -> float:
        return math.fsum(self._worth[term] for term in terms)

    def stands_out(self, term: Term) -> bool:
        """Not a word that is everywhere in this project, such as its own name."""
        return term.is_specific and self._worth[term] >= _RARE_ENOUGH * min(1, term.weight)

    def _counts(self, number: int) -> Counter[Term]:
        """How many of the session's messages hold each term."""
        return Counter(term for terms in self._earlier[number].values() for term in terms)

    def _recurrence(self, number: int) -> float:
        """As BM25 scores a document, with messages in the place of words."""
        counts = self._counts(number)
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
