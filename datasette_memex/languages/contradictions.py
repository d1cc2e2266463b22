"""Whether something that was said later ends a rule."""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

from ..text.fold import fold
from .language import phrase_pattern, word_set
from .statements import (
    LANGUAGE,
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
    if not negated and names_a_rival(own, rule):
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


def has_rivals(term: str) -> bool:
    return term in _first_rivals()


def names_a_rival(own: list[str], rule: list[str]) -> bool:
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
