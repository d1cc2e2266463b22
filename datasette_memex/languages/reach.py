"""Tells apart rules that share most words, but hold at other times or in other parts of a product."""

from ..text.fold import fold
from .language import phrase_pattern, word_set
from .statements import has_term, is_about_practice, terms_of


def have_other_occasions(clause: str, other: str) -> bool:
    """As "test before you commit" and "test before you deploy" have."""
    one, two = _occasion_of(clause), _occasion_of(other)
    return bool(one and two) and one.isdisjoint(two)


def are_for_other_sides(clause: str, other: str) -> bool:
    """As "use pnpm in the frontend" and "use pnpm in the backend" are."""
    one, two = _sides_of(clause), _sides_of(other)
    return bool(one and two) and one.isdisjoint(two)


def _sides_of(clause: str) -> set[str]:
    folded = fold(clause)
    return {side for side in word_set("sides") if has_term(folded, side)}


def _occasion_of(clause: str) -> set[str]:
    """Only a step of the work counts, since "when you finish" and "before you say done" are the same time."""
    folded = fold(clause)
    condition = phrase_pattern("conditions", "en").search(folded)
    occasion = folded[condition.end() :] if condition else ""
    return set(terms_of(occasion, "en")) if is_about_practice(occasion, "en") else set()
