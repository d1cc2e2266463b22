"""Finds where the person later said otherwise than a rule does."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from ...languages.contradictions import asks_for, choice_in, filing_terms, overrules, replaces
from ...languages.moves import moves_away
from ..derive.facts.sayings import Force
from .rule_evidence import Prompts, is_only_tentative
from .sayings import Saying, may_end_a_rule

_MOST_OBJECTIONS = 200  # the latest with each term. A rarer term of the rule finds the older ones.

_ByTerm = dict[str, list[Saying]]  # oldest first


class Objections:
    def __init__(self, prompts: Prompts) -> None:
        self._prompts = prompts
        self._requests: _ByTerm = defaultdict(list)
        self._orders: _ByTerm = defaultdict(list)  # apart, so that plain requests cannot crowd them out
        self._new_ways: _ByTerm = defaultdict(list)  # by the terms of their whole prompt
        self._moves: list[Saying] = []
        for saying in chain.from_iterable(prompts.values()):
            if saying.moves:
                self._moves.append(saying)
            if saying.force:
                is_order = saying.force >= Force.DIRECTS or saying.changes
                for term in filing_terms(saying.terms.split()):
                    (self._orders if is_order else self._requests)[term].append(saying)
            if (saying.is_firm or saying.surely_stands) and not saying.is_doubtful:
                for term in set(filing_terms([*saying.terms.split(), *self._beside(saying)])):
                    self._new_ways[term].append(saying)

    def against(self, group: list[Saying]) -> Saying | None:
        """The latest saying that ends the rule."""
        denials = (
            each for each in self._denials(group) if may_end_a_rule(each.force, each.sentence[each.start :])
        )
        return max(chain(denials, self._replacements(max(group))), default=None)

    def _denials(self, group: list[Saying]) -> Iterator[Saying]:
        rule, last = group[0], max(group)
        terms = list(filing_terms(rule.terms.split()))
        later = _after(last, terms, self._orders)
        # "Don't push to main", said once, was for that day if the person then asks for just that.
        if rule.negated and is_only_tentative(group):
            later |= _after(last, terms, self._requests)
        if rule.negated:
            later = {
                each for each in later if each.force >= Force.DIRECTS or asks_for(each.terms, rule.terms)
            }
        return (each for each in later if overrules(each.key, rule.key, changes=each.changes))

    def _replacements(self, rule: Saying) -> Iterator[Saying]:
        for move in self._moves[-_MOST_OBJECTIONS:]:
            if move.timestamp > rule.timestamp and moves_away(
                move.clause, rule.clause, move.sentence[: move.start]
            ):
                yield move
        later = _after(rule, list(filing_terms(rule.terms.split())), self._new_ways)
        # A custom, such as "we use spaces here", is no order and denies nothing. It may still name a rival.
        customs = (each for each in later if each.surely_stands and not (each.negated or rule.negated))
        yield from (each for each in customs if overrules(each.key, rule.key))
        if later and choice_in(rule.clause):
            yield from (each for each in later if replaces(each.clause, rule.clause, self._beside(each)))

    def _beside(self, saying: Saying) -> set[str]:
        others = (other for other in self._prompts[saying.message_id] if other is not saying)
        return {term for other in others for term in other.terms.split()}


def _after(rule: Saying, terms: list[str], by_term: _ByTerm) -> set[Saying]:
    latest = (each for term in terms for each in by_term[term][-_MOST_OBJECTIONS:])
    return {each for each in latest if each.timestamp > rule.timestamp}
