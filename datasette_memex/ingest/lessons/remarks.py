"""Sentences that state a rule in passing, as "deps go through uv here" does, and how far to believe them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...calls.purposes import names_destruction
from ...languages.orders import may_be_a_report
from ...languages.statements import language_of_rule, says, total_weight
from ...models.lessons import LessonStatus
from ..derive.facts.sayings import Force
from .rule_evidence import Prompts, is_about_work_in_hand
from .sayings import SURE, Saying

# In log odds. Less is needed if a clause also has the grammar of an order, which is a second witness.
_LIKELY_ORDER = 1
_LIKELY_POINTING_ORDER = 2  # one with a "this" or a name from the code
_POSSIBLE_ORDER = 0
_POSSIBLE_STATEMENT = 2
_LONGEST = 200  # characters. A longer sentence explains the work in hand.
_LONGEST_PROMPT = 300  # of a statement, since longer ones are full of statements on the product
_LEAST_SUBSTANCE = 1  # the weight of three everyday words, or of one other
# Links, hosts and pipes, which text needs that is planted for an agent.
_REACHES_OUT = re.compile(r"://|\||\w\.(?:com|net|org|io|cn)\b")


class Remark(NamedTuple):
    clauses: list[Saying]
    score: float

    @property
    def text(self) -> str:
        first, last = self.clauses[0], self.clauses[-1]
        text = first.sentence[first.start : last.end].strip()
        return first.sentence if text.count("(") != text.count(")") else text

    @property
    def orders(self) -> list[Saying]:
        return [clause for clause in self.clauses if clause.force >= Force.DIRECTS]

    @property
    def main_clause(self) -> Saying:
        return max(self.orders or self.clauses, key=_substance_of)

    @property
    def is_sure(self) -> bool:
        return self.score >= SURE

    @property
    def status(self) -> LessonStatus | None:
        """None for what is no rule."""
        text, first = self.text, self.clauses[0]
        if self.score < (_POSSIBLE_ORDER if self.orders else _POSSIBLE_STATEMENT):
            return None
        if len(text) > _LONGEST or _substance_of(*self.clauses) < _LEAST_SUBSTANCE:
            return None
        if first.is_question or says("asks", text) or any(clause.is_doubtful for clause in self.clauses):
            return None
        code = language_of_rule(first.sentence)
        return "active" if self._is_likely(code) and not self._could_do_harm(code) else "proposed"

    def _is_likely(self, code: str) -> bool:
        if says("of_the_product", self.text, code):
            return False
        if not self.orders:
            is_brief = self.clauses[0].prompt_length <= _LONGEST_PROMPT
            return self.is_sure and is_brief and not may_be_a_report(self.text)
        if all(order.may_be_a_report for order in self.orders):
            return False
        points = all(is_about_work_in_hand(order.clause, code) for order in self.orders)
        return self.score >= (_LIKELY_POINTING_ORDER if points else _LIKELY_ORDER)

    def _could_do_harm(self, code: str) -> bool:
        """If it was only meant for that day, or was pasted."""
        return bool(_REACHES_OUT.search(self.text)) or any(
            says("waives", each.clause, code) or (not each.negated and names_destruction(each.clause))
            for each in self.clauses
        )


def remarks_in(prompts: Prompts) -> Iterator[Remark]:
    for sayings in prompts.values():
        sentences = defaultdict(list)
        for saying in sayings:
            sentences[saying.sentence].append(saying)
        for clauses in sentences.values():
            scores = {place: each.standing for place, each in enumerate(clauses) if each.standing is not None}
            if not scores:
                continue
            first, last = min(scores), max(scores)
            # "I don't want it on my commits" needs the clause before it.
            if _substance_of(*clauses[first : last + 1]) < _LEAST_SUBSTANCE:
                first = 0
            yield Remark(clauses[first : last + 1], scores[last])


def _substance_of(*clauses: Saying) -> float:
    return total_weight(term for clause in clauses for term in clause.terms.split())
