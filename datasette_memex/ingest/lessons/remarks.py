"""Sentences that state a rule in passing, as "deps go through uv here" does, and how far to believe them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ...calls.advice import discards_work
from ...calls.purposes import names_destruction
from ...languages.cues import Odds
from ...languages.orders import may_be_a_report
from ...languages.statements import language_of_rule, says, total_weight, with_its_limits
from ..derive.facts.sayings import Force
from .rule_evidence import Prompts, is_about_work_in_hand
from .sayings import Saying

_LONGEST = 200  # characters. A longer sentence explains the work in hand.
_LONGEST_PROMPT = 300  # of a statement, since longer ones are full of statements on the product
_SENTENCES_OF_A_TEXT = 4
_LEAST_SUBSTANCE = 1  # the weight of three everyday words, or of one other
_OF_A_REQUIREMENT = ("of_the_product", "describes")  # kinds of `Phrases`
# Links, hosts and pipes, which text needs that is planted for an agent.
_REACHES_OUT = re.compile(r"://|\||\w\.(?:com|net|org|io|cn|dev|app|ai|co|me|ru|top|xyz)\b")


@dataclass(frozen=True)
class Remark:
    clauses: list[Saying]
    score: float
    stands_alone: bool  # Otherwise the rest of its prompt qualifies it, or shows that it may be pasted.

    @cached_property
    def text(self) -> str:
        first, last = self.clauses[0], self.clauses[-1]
        text = with_its_limits(first.sentence, first.start, last.end)
        return first.sentence if text.count("(") != text.count(")") else text

    @cached_property
    def orders(self) -> list[Saying]:
        return [clause for clause in self.clauses if clause.force >= Force.DIRECTS]

    @cached_property
    def main_clause(self) -> Saying:
        """The first that says something."""
        clauses = self.orders or self.clauses
        return next((each for each in clauses if _substance_of(each) >= _LEAST_SUBSTANCE), clauses[0])

    @property
    def may_be_a_rule(self) -> bool:
        if self.score < (Odds.POSSIBLE_ORDER if self.orders else Odds.POSSIBLE_STATEMENT):
            return False
        if len(self.text) > _LONGEST or _substance_of(*self.clauses) < _LEAST_SUBSTANCE:
            return False
        is_question = self.clauses[0].is_question or says("asks", self.main_clause.clause)
        return not (is_question or any(clause.is_doubtful for clause in self.clauses))

    @property
    def is_likely(self) -> bool:
        """A clause with the grammar of an order is a second witness, so the words need show less."""
        if not self.stands_alone or says("opens_with_pronoun", self.text, self._code):
            return False
        if self._may_be_something_else:
            return False
        if not self.orders:
            is_brief = self.clauses[0].prompt_length <= _LONGEST_PROMPT
            return self.score >= Odds.SURE and is_brief
        points = all(is_about_work_in_hand(order.clause, self._code) for order in self.orders)
        return self.score >= (Odds.LIKELY_POINTING_ORDER if points else Odds.LIKELY_ORDER)

    @property
    def is_harmless(self) -> bool:
        """Even if it was only meant for that day, or was pasted."""
        if _REACHES_OUT.search(self.text) or says("names_a_password", self.text, self._code):
            return False
        if any(says("waives", each.clause, self._code) for each in self.clauses):
            return False
        return not any(_destroys(each.clause) for each in self.clauses if not each.negated)

    @property
    def _may_be_something_else(self) -> bool:
        """A requirement of the product, or a report."""
        is_beyond_doubt = self.score >= Odds.BEYOND_DOUBT
        if not is_beyond_doubt and any(says(kind, self.text, self._code) for kind in _OF_A_REQUIREMENT):
            return True
        if is_beyond_doubt and self._code != "en":  # Only in English is a report known by its grammar.
            return False
        if self.orders:
            return all(order.may_be_a_report for order in self.orders)
        return may_be_a_report(self.text)

    @property
    def _code(self) -> str:
        return language_of_rule(self.clauses[0].sentence)

    def says_the_same_as(self, other: "Remark") -> bool:
        """Not if each has a word that the other lacks, such as another tool."""
        own, others = (set(each.main_clause.terms.split()) for each in (self, other))
        return own <= others or others <= own


def remarks_in(prompts: Prompts) -> list[Remark]:
    """Oldest first."""
    weighed = (each for each in prompts.values() if any(saying.standing is not None for saying in each))
    return [remark for sayings in weighed for remark in _remarks_of_prompt(sayings) if remark.may_be_a_rule]


def _remarks_of_prompt(sayings: list[Saying]) -> Iterator[Remark]:
    clauses_of = defaultdict(list)
    for saying in sayings:
        clauses_of[saying.sentence].append(saying)
    sentences = list(clauses_of)
    # Several finished sentences may be a ticket that was pasted.
    is_a_text = len(sentences) >= _SENTENCES_OF_A_TEXT and not any(each[0].islower() for each in sentences)
    for (_, clauses), following in zip(clauses_of.items(), [*sentences[1:], ""], strict=True):
        scores = {place: each.standing for place, each in enumerate(clauses) if each.standing is not None}
        if not scores:
            continue
        first, last = min(scores), max(scores)
        # "I don't want it on my commits" needs the clause before it.
        if _substance_of(*clauses[first : last + 1]) < _LEAST_SUBSTANCE:
            first = 0
        stands_alone = not (is_a_text or says("qualifies", following))
        yield Remark(clauses[first : last + 1], scores[last], stands_alone)


def _substance_of(*clauses: Saying) -> float:
    return total_weight(term for clause in clauses for term in clause.terms.split())


def _destroys(clause: str) -> bool:
    """In prose, a command may start at any word."""
    words = re.findall(r"[\w./:=-]+", clause, re.ASCII)
    commands = (" ".join(words[start:]) for start in range(len(words)))
    return names_destruction(clause) or any(map(discards_work, commands))
