"""Reads what the person said, and groups the clauses that mean the same."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ...db.ids import RowId
from ...languages.contradictions import choose_apart
from ...languages.cues import Odds
from ...languages.orders import may_be_a_report, may_be_a_reproach
from ...languages.reach import are_for_other_sides, have_other_occasions
from ...languages.statements import (
    LANGUAGE,
    ROUTINE,
    clause_key,
    ends_as_question,
    in_english,
    is_about_practice,
    total_weight,
)
from ..derive.facts.sayings import ANCHOR, IS_THE_PERSONS, OVERRULES_A_CHOICE, Force

_MOST_SAYINGS = 6000  # the latest. What the person insisted on, and what may end it, is read however old.
LONG_TALK = 8  # messages. A session of this length without one call is a chat, and no work.
_SAYINGS = f"""
SELECT sayings.timestamp, message_id, sayings.number, sentence, start, end, terms, negated, force, changes,
    moves, is_doubtful, standing, length(content),
    iif(length(content) < 300 AND pasted IS NULL, trim(replace(content, sentence, '')), ''),
    tool_count = 0 AND message_count >= {LONG_TALK} AND NOT prompts_only
FROM sessions CROSS JOIN sayings ON {RowId.in_session_sql("message_id", "sessions.number")}
CROSS JOIN messages ON messages.id = message_id
WHERE {{}} AND force >= :force AND {IS_THE_PERSONS}
AND message_id NOT IN (SELECT id FROM copied_messages)
ORDER BY {OVERRULES_A_CHOICE} OR (negated AND force = {Force.DIRECTS:d}) DESC, sayings.timestamp DESC
LIMIT {_MOST_SAYINGS}
"""
_MOST_ALIKE = 60  # Two words that stand together in more wordings than this are a subject, not a rule.


class Saying(NamedTuple):
    timestamp: str
    message_id: int
    number: int
    sentence: str
    start: int
    end: int
    terms: str
    negated: bool
    force: int
    changes: bool
    moves: bool
    is_doubtful: bool
    standing: float | None
    prompt_length: int
    rest: str  # of a short prompt. Its questions and tickets give no sayings, but tell the task
    is_in_chat: bool

    @property
    def clause(self) -> str:
        return self.sentence[self.start : self.end].strip()

    @property
    def is_question(self) -> bool:
        return ends_as_question(self.sentence)

    @property
    def may_be_a_report(self) -> bool:
        """Whether it has only the words of a rule, as "every time I push the build fails" does."""
        return Force.DIRECTS <= self.force <= Force.INSISTS and may_be_a_report(self.sentence[self.start :])

    @property
    def is_firm(self) -> bool:
        """As `OVERRULES_A_CHOICE`, without the reports of a move."""
        return self.force >= Force.INSISTS or (self.changes and self.force == Force.DIRECTS)

    @property
    def surely_stands(self) -> bool:
        return self.standing is not None and self.standing >= Odds.SURE and not self.is_doubtful

    @property
    def anchors(self) -> frozenset[str]:
        return frozenset(ANCHOR.findall(self.sentence, self.start, self.end))

    @property
    def key(self) -> str:
        return clause_key(self.terms.split(), self.negated)


def may_end_a_rule(force: int, text: str) -> bool:
    """Of a saying that denies one. `text` runs from its clause to the end of the sentence."""
    return force == Force.LASTS or not may_be_a_reproach(text)


def read_sayings(db: sqlite3.Connection, project: int | None, least: Force) -> list[Saying]:
    """Of one project or of all, oldest first."""
    # Two queries, since SQLite uses no index for a condition that may be switched off.
    query = _SAYINGS.format("true" if project is None else "project_id = :project")
    sayings = map(Saying._make, db.execute(query, {"project": project, "force": int(least)}))
    return sorted(filter(_may_be_a_rule, sayings))


def _may_be_a_rule(saying: Saying) -> bool:
    """Greetings and cheers recur as rules do, and friends too say "remember" and "never"."""
    if not saying.force and saying.sentence.endswith(("!", "！")):
        return False
    if not saying.is_in_chat or saying.terms.startswith(LANGUAGE):
        return True
    return saying.force >= Force.DIRECTS and is_about_practice(saying.clause)


class _Wording:
    """The sayings that have the same terms."""

    def __init__(self, sayings: list[Saying]) -> None:
        order = list(map(in_english, sayings[0].terms.split()))
        self.sayings = sayings
        self.terms = frozenset(order)
        self.weight = total_weight(self.terms)
        self.negated = sayings[0].negated
        self.force = max(saying.force for saying in sayings)
        # Wordings are compared only if they share one of these.
        self.links = [tuple(sorted(pair)) for pair in pairwise(order)] or [tuple(order)]
        self.anchors = frozenset() if sayings[0].is_doubtful and not self.force else sayings[0].anchors
        self.links += [(anchor,) for anchor in sorted(self.anchors)]
        # Requests about the way of working are few, so one word of their own is reason to compare them.
        self.is_practice = (
            self.force >= Force.INSTRUCTS
            and not sayings[0].is_question
            and is_about_practice(sayings[0].clause)
        )
        if self.is_practice:
            self.links += [("", term) for term in order if not term.startswith(ROUTINE)]

    def is_like(self, other: "_Wording") -> bool:
        if self.negated != other.negated or not self._shares_enough(other):
            return False
        are_orders = min(self.force, other.force) >= Force.DIRECTS and not self.anchors & other.anchors
        clauses = self.sayings[0].clause, other.sayings[0].clause
        if are_for_other_sides(*clauses):
            return False
        return not (are_orders and (choose_apart(*clauses) or have_other_occasions(*clauses)))

    def _shares_enough(self, other: "_Wording") -> bool:
        if self.anchors & other.anchors:
            return True
        shared = total_weight(self.terms & other.terms)
        likeness = 2 * shared / (self.weight + other.weight)
        if Force.STATES in (self.force, other.force):
            return likeness >= 0.8  # Reports on one subject share many words.
        shorter = min(self, other, key=lambda wording: wording.weight)
        if shared >= 1.3 and shorter.terms <= self.terms & other.terms:
            return likeness >= 0.45 or shorter.force >= Force.DIRECTS
        if self.is_practice and other.is_practice and shared >= 1.3:
            return likeness >= 0.5
        return likeness >= 0.65


def groups_of(sayings: list[Saying]) -> Iterator[list[Saying]]:
    """The first of each group has the wording that most others are like."""
    by_key = defaultdict(list)
    for saying in sayings:
        by_key[saying.key].append(saying)
    wordings = [_Wording(same) for same in by_key.values()]
    linked = defaultdict(list)
    for wording in wordings:
        for link in wording.links:
            linked[link].append(wording)
    alike = {}
    for wording in wordings:
        near = (other for link in wording.links if len(linked[link]) <= _MOST_ALIKE for other in linked[link])
        alike[wording] = [
            other for other in dict.fromkeys(near) if other is not wording and wording.is_like(other)
        ]
    taken: set[_Wording] = set()
    for centre in sorted(alike, key=lambda each: -sum(len(other.sayings) for other in [each, *alike[each]])):
        if centre not in taken:
            members = [centre, *(other for other in alike[centre] if other not in taken)]
            taken.update(members)
            yield [saying for wording in members for saying in wording.sayings]
