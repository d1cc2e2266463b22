"""Weighs the query's terms by their rarity within the sessions that were read.

A word that is rare in the whole history may stand in every message of the session about it. There it is the
other words that tell the answer from the rest.
"""

import heapq
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable

from ...languages.words import STOP_WORDS, stem
from ...text.fold import fold
from .terms import Term
from .texts import Text

Held = frozenset[int]  # the numbers of the terms that some text holds

_MOST_TERMS = 24
_SHORT_ROOT = 3  # Such a root is inside many other words, so it counts only at the start of one.


class LocalTerms:
    def __init__(self, weighted: list[tuple[Term, float]], texts: Collection[Text]) -> None:
        heaviest = heapq.nlargest(_MOST_TERMS, weighted, key=lambda pair: pair[1])
        terms = [term for term, _ in heaviest if term.words or term.strings]
        self._roots = [_roots(term) for term in terms]
        self._held = {text: self.held_by(text.folded, range(len(terms))) for text in texts}
        counts = Counter(number for held in self._held.values() for number in held)
        weights = {
            number: terms[number].weight * rarity(count, len(texts)) for number, count in counts.items()
        }
        total = sum(weights.values())
        self._shares = {number: weight / total for number, weight in weights.items()}

    def of(self, text: Text | None) -> Held:
        return self._held.get(text, frozenset()) if text else frozenset()

    def held_by(self, folded: str, among: Iterable[int] | None = None) -> Held:
        """Goes by the roots of words, which is close enough and quick."""
        roots = self._roots
        among = self._shares if among is None else among
        return frozenset(
            number for number in among for root in roots[number] if root in folded and _counts(root, folded)
        )

    def share(self, held: Iterable[int]) -> float:
        """The part of the query's weight that these terms have, from 0 to 1."""
        return sum(map(self._shares.__getitem__, held))


def rarity(frequency: float, population: int) -> float:
    """BM25's inverse document frequency."""
    return math.log(1 + (max(population - frequency, 0) + 0.5) / (frequency + 0.5))


def _counts(root: str, folded: str) -> bool:
    if len(root) > _SHORT_ROOT or not root.isascii():
        return True
    escaped = re.escape(root)
    return re.search(f"{escaped}(?<![a-z]{escaped})", folded) is not None


def _roots(term: Term) -> list[str]:
    if term.parts:
        roots = [fold(term.typed) or term.words[0], "_".join(term.parts), " ".join(term.parts)]
    else:
        roots = [stem(word).removesuffix("i") for word in term.words if word not in STOP_WORDS]
    return [root for root in dict.fromkeys([*term.strings, *roots]) if root]
