"""Whether something that was said later ends a rule."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

from ..text.fold import fold
from .language import CODES, phrase_pattern, word_set
from .statements import (
    LANGUAGE,
    ROUTINE,
    has_term,
    in_english,
    language_of_rule,
    parts_of_key,
    says,
    stem_of,
    terms_of,
    total_weight,
)

# A project has one of each of these, so to ask for one is to give up the others.
_RIVALS = (
    "npm pnpm yarn bun",
    "pip uv poetry pipenv conda pdm",
    "tabs spaces",
    "jest vitest mocha",
    "pytest unittest",
    "docker podman",
    "maven gradle",
    "black ruff",
    "prettier biome",
    "british american",
)
_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_FILE = re.compile(r"[\w-]+\.[a-z]\w*", re.ASCII)


class Choice(NamedTuple):
    """What a clause such as "format dates with dayjs" settles."""

    subject: frozenset[str]  # the terms of "format dates"
    relation: str  # only choices of the same relation compete: "deploy with" is not "deploy to"
    chosen: str  # the term of "dayjs"


def contradicts(gist: Iterable[str], other: Iterable[str]) -> bool:
    """Whether a clause of one says the very opposite of a clause of the other."""
    return any(overrules(mine, theirs) and overrules(theirs, mine) for mine, theirs in product(gist, other))


def overrules(key: str, rule_key: str, *, changes: bool = False) -> bool:
    """Whether a later clause ends a rule's: it denies it or, if it `changes` things, names another way."""
    (own, negated), (rule, rule_is_negated) = parts_of_key(key), parts_of_key(rule_key)
    own, rule = list(map(in_english, own)), list(map(in_english, rule))
    if own[0].startswith(LANGUAGE) and rule[0].startswith(LANGUAGE):
        return own != rule if negated == rule_is_negated else own == rule
    shared, own_weight, rule_weight = total_weight({*own} & {*rule}), total_weight(own), total_weight(rule)
    if negated != rule_is_negated:
        return shared >= min(1, 0.7 * rule_weight) and shared >= 0.6 * own_weight
    if not negated and _names_a_rival(own, rule):
        return True
    is_other_way = min(own_weight, rule_weight) - shared >= 0.7
    return changes and not negated and is_other_way and shared >= max(0.45 * rule_weight, 0.4 * own_weight)


def asks_for(terms: str, rule: str) -> bool:
    """Whether a request has the action that a rule forbids: "remove" is not "don't add"."""
    actions = (term for term in rule.split() if term not in _verbs_without_action())
    return next(actions, "") in terms.split()


@cache
def _verbs_without_action() -> tuple[str, ...]:
    return (*_light_verbs("en"), *terms_of("use", "en"))


def replaces(clause: str, rule: str, beside: Iterable[str] = ()) -> bool:
    """Whether a later clause chooses something else for the rule's subject.

    `beside` are the terms of the rest of its prompt, which may name what is given up.
    """
    old = choice_in(rule)
    new = choice_in(clause) if old else None
    if not old or not new or new.relation != old.relation or old.chosen in (new.chosen, *new.subject):
        return False
    if old.chosen in beside:
        return not (new.subject and old.subject and new.subject.isdisjoint(old.subject))
    # With a subject of its own, it is an exception or another matter.
    return bool(new.subject) and new.subject <= old.subject


def moves_away(report: str, rule: str, said_before: str) -> bool:
    """Whether a clause such as "we moved from pnpm to bun" leaves a rule's clause behind.

    `said_before` is the start of the report's sentence, which may name what was given up.
    """
    before, after, code = _sides_of(report)
    rule_code, folded = language_of_rule(rule), fold(rule)
    old, new, own = _specific(before, code), _specific(after, code), _specific(rule, rule_code)
    if says("negates", rule, rule_code):  # Not "never push to develop" by "I switched to develop".
        return own == new[:1] and not _first_rivals().keys().isdisjoint(own)
    if _names_a_rival(new[:1], own):
        return True
    if numbers_in(after) and {*own}.issuperset(new[:1]):  # Only the version, the port or the address is new.
        is_named = bool(new) or any(has_term(folded, term) for term in terms_of(before, code))
        return is_named and _are_other_numbers(numbers_in(after), numbers_in(rule))
    is_about_rule = {*own}.issuperset(old)
    if is_about_rule and any(name in folded for name in _FILE.findall(before)):
        return True
    choice = choice_in(rule)
    if not choice or choice.relation == "language_names":
        return False
    if choice.chosen in old:
        return is_about_rule
    names_a_tool = choice.relation == "by_means_of" and len(new) == 1 and new[0] not in own
    is_for_subject = not choice.subject.isdisjoint(map(in_english, old))
    return names_a_tool and (is_for_subject or choice.chosen in terms_of(said_before, code))


@lru_cache(maxsize=256)
def _sides_of(report: str) -> tuple[str, str, str]:
    """What it says of the old and of the new, and its language."""
    code = next((code for code in CODES if says("moves", report, code)), "en")
    text = phrase_pattern("moves", code, "en").sub(" ", fold(report))
    text = phrase_pattern("looks_back", code, "en").sub(" ", text)
    before, *after = phrase_pattern("moves_to", code, "en").split(text, maxsplit=1)
    return before, "".join(after), code


def _are_other_numbers(new: set[str], old: set[str]) -> bool:
    """A new address does not replace a version."""
    kinds = {number.count(".") == 3 for number in new}
    return new.isdisjoint(old) and any((number.count(".") == 3) in kinds for number in old)


def numbers_in(text: str) -> set[str]:
    """Versions, ports and addresses, which terms leave out."""
    return set(_NUMBER.findall(text))


def _specific(text: str, code: str) -> list[str]:
    return [term for term in terms_of(_NUMBER.sub(" ", text), code) if not term.startswith(ROUTINE)]


def choose_apart(clause: str, other: str) -> bool:
    """Whether they settle one thing differently, or the language of different things."""
    one, two = choice_in(clause), choice_in(other)
    if not one or not two or one.relation != two.relation:
        return False
    if one.relation == "language_names" and one.subject and two.subject:
        return one.chosen != two.chosen or one.subject.isdisjoint(two.subject)
    differ = one.chosen not in (two.chosen, *two.subject) and two.chosen not in one.subject
    return differ and one.relation == "by_means_of"


@lru_cache(maxsize=1024)
def choice_in(clause: str) -> Choice | None:
    code = language_of_rule(clause)
    if says("negates", clause, code):
        return None
    folded = phrase_pattern("lasts", code, "en").sub(" ", fold(clause))
    for kind in ("language_names", "by_means_of", "chooses"):
        found = phrase_pattern(kind, code, "en").search(folded)
        if not found:
            continue
        start = found.start() if kind == "language_names" else found.end()
        chosen = [in_english(term) for term in terms_of(folded[start:], code)[:1]]
        if chosen:
            rest = phrase_pattern("by_means_of", code, "en").sub(" ", folded).replace(found[0], " ")
            subject = frozenset(map(in_english, terms_of(rest, code))).difference(chosen, _light_verbs(code))
            return Choice(subject, found[0] if kind == "chooses" else kind, chosen[0])
    return None


@cache
def _light_verbs(code: str) -> tuple[str, ...]:
    return terms_of(" ".join(word_set("light_verbs", code, "en")), code)


def filing_terms(terms: Iterable[str]) -> Iterator[str]:
    """A clause can end a rule only if they share one of these. Terms that exclude each other are one."""
    for term in map(in_english, terms):
        yield LANGUAGE if term.startswith(LANGUAGE) else _first_rivals().get(term, term)


def _names_a_rival(own: list[str], rule: list[str]) -> bool:
    """Not if it has a subject of its own: "use yarn for the docs" leaves "use pnpm" standing."""
    added, dropped = {*own} - {*rule}, {*rule} - {*own}
    for rivals in _rival_terms():
        if added & rivals and dropped & rivals:
            return total_weight(added - rivals) < 0.7
    return False


@cache
def _rival_terms() -> list[frozenset[str]]:
    return [frozenset(map(stem_of, names.split())) for names in _RIVALS]


@cache
def _first_rivals() -> dict[str, str]:
    return {term: min(rivals) for rivals in _rival_terms() for term in rivals}
