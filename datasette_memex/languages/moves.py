"""Whether a report such as "we moved from pnpm to bun" leaves a rule behind. In doubt, it does."""

import re
from functools import lru_cache
from typing import NamedTuple

from ..text.fold import fold
from .contradictions import Choice, choice_in, has_rivals, names_a_rival
from .language import CODES, phrase_pattern
from .statements import (
    ROUTINE,
    has_term,
    in_english,
    is_about_practice,
    language_of_rule,
    says,
    terms_of,
    total_weight,
)

_LEAST_NAMED = 0.7  # the weight of two everyday words
_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_FILE = re.compile(r"[\w-]+\.[a-z]\w*", re.ASCII)


class _Text(NamedTuple):
    """A rule, or one side of a report."""

    folded: str
    terms: tuple[str, ...]
    specific: list[str]  # its terms, without the routine ones
    numbers: set[str]
    negated: bool


def moves_away(report: str, rule: str, said_before: str) -> bool:
    """Both are clauses. `said_before` is the start of the report's sentence, which may name the old way."""
    own = _read(rule, "")
    if kind := withdrawal_in(report):
        forbids = own.negated or says("releases", rule)
        return kind in ("withdraws", "allows" if forbids else "abandons") and _is_named(own, report, kind)
    earlier, old, new = _read_report(report, said_before)
    named = new.specific[:1]
    if own.negated:  # "I switched to develop" does not end "never push to develop".
        return own.specific == named and any(map(has_rivals, named))
    if any(map(has_rivals, named)) and names_a_rival(named, own.specific):
        return True
    if new.numbers and _has_all(own, named):  # Only the version, the port or the address is new.
        is_meant = bool(named) or any(has_term(own.folded, term) for term in old.terms)
        return is_meant and _are_replaced(own.numbers, new.numbers)
    if _has_all(own, old.specific) and any(name in own.folded for name in _FILE.findall(old.folded)):
        return True
    choice = choice_in(rule)
    return choice is not None and _gives_up(choice, own, earlier, old, new)


def withdrawal_in(clause: str, code: str = "") -> str | None:
    """The kind of `Phrases` with which it takes a rule back, if it does."""
    return next((kind for kind in ("withdraws", "abandons", "allows") if says(kind, clause, code)), None)


def numbers_in(text: str) -> set[str]:
    """Versions, ports and addresses, which terms leave out."""
    return set(_NUMBER.findall(text))


def _is_named(rule: _Text, report: str, kind: str) -> bool:
    """Whether the rule has most of what the report names besides its phrase of that kind."""
    named = _read(phrase_pattern(kind).sub(" ", fold(report)), "").terms
    shared = total_weight(term for term in named if term in rule.terms)
    return shared >= max(_LEAST_NAMED, total_weight(named) / 2)


def _gives_up(choice: Choice, rule: _Text, earlier: _Text, old: _Text, new: _Text) -> bool:
    if choice.chosen in old.specific:
        return _has_all(rule, old.specific)
    # A tool's name is one word. More are a place, as in "we moved the validation to the service layer".
    if choice.relation != "by_means_of" or len(new.specific) > 1:
        return False
    if not new.specific:
        return bool(old.specific) and _has_all(rule, old.specific) and not is_about_practice(old.folded)
    if _has_all(rule, new.specific):
        return False
    shared = choice.subject.intersection(map(in_english, old.specific))
    return choice.chosen in earlier.terms or 2 * len(shared) >= max(len(old.specific), 1)


def _has_all(text: _Text, terms: list[str]) -> bool:
    return all(term in text.specific for term in terms)


def _are_replaced(old: set[str], new: set[str]) -> bool:
    """An address does not replace a version."""
    kinds = set(map(_is_address, new))
    return old.isdisjoint(new) and not kinds.isdisjoint(map(_is_address, old))


def _is_address(number: str) -> bool:
    return number.count(".") == 3


@lru_cache(maxsize=256)  # Each report is held against each rule.
def _read_report(report: str, said_before: str) -> tuple[_Text, _Text, _Text]:
    """What was said before it, what it says of the old way, and what of the new."""
    code = next((code for code in CODES if says("moves", report, code)), "en")
    text = phrase_pattern("moves", code, "en").sub(" ", fold(report))
    text = phrase_pattern("looks_back", code, "en").sub(" ", text)
    old, *new = phrase_pattern("moves_to", code, "en").split(text, maxsplit=1)
    return _read(said_before, code), _read(old, code), _read("".join(new), code)


@lru_cache(maxsize=64)
def _read(text: str, code: str) -> _Text:
    code = code or language_of_rule(text)
    terms = terms_of(_NUMBER.sub(" ", text), code)
    specific = [term for term in terms if not term.startswith(ROUTINE)]
    return _Text(fold(text), terms, specific, numbers_in(text), says("negates", text, code))
