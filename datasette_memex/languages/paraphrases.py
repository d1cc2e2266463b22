"""Knows a rule in other words. Every word that carries meaning must agree, so many rewordings are missed."""

import re
from functools import cache, lru_cache

from ..text.fold import fold
from ..text.tokens import is_unspaced, words
from .language import language, phrase_pattern, word_set
from .moves import numbers_in
from .statements import clause_spans, has_term, language_of_rule, says, sentences_of, terms_of

# Not `stem_of`, which is cut so short that "product" is "production".
_ENDINGS = re.compile(r"(?<=...)(?:y?(?:(?<=....)ment|er|ing|ed)|ie|e|y)?s?$")
_DOUBLED = re.compile(r"(.)\1$")  # as "running" is without its ending


@lru_cache(maxsize=2048)
def essence_of(rule: str) -> str:
    """The same for "run the linter before pushing" and "never push without linting". Empty if too vague."""
    code = language_of_rule(rule)
    clauses = (
        sentence[start:end] for sentence in sentences_of(rule) for start, end in clause_spans(sentence, code)
    )
    essences = list(filter(None, (_essence_of_clause(fold(clause).strip(), code) for clause in clauses)))
    return "; ".join(sorted(essences)) if len(" ".join(essences).split()) > 2 else ""


def _essence_of_clause(clause: str, code: str) -> str:
    negations = len(phrase_pattern("negates", code, "en").findall(clause))
    # To forbid one thing without another is to ask for the other first.
    is_precondition = negations == 2 and says("requires_first", clause, code)
    sense = "not" if negations and not is_precondition else "do"
    if says("afterwards", clause, code):
        sense += "-after"
    numbers = numbers_in(clause)
    for marker in ("reminds", "lasts", "insists", "negates", "rule", "afterwards"):
        clause = phrase_pattern(marker, code, "en").sub(" ", clause)
    for word, english in _replacements(code):
        clause = clause.replace(word, f" {english} ")
    roots = [root for word in words(clause) for root in _roots_of(word, code) if root not in _needless(code)]
    if not says("directions", clause, code):
        roots = sorted(set(roots))
    return " ".join([sense, *roots, *sorted(numbers)]) if roots else ""


def _roots_of(word: str, code: str) -> list[str]:
    if is_unspaced(word):
        return [word]
    if word in word_set("grammar", code, "en") or word.isdigit():
        return []
    return [_DOUBLED.sub(r"\1", _ENDINGS.sub("", word, count=1)) if word.isalpha() else word]


@cache
def _replacements(code: str) -> list[tuple[str, str]]:
    """For a script without spaces: its words in English, and its needless ones as nothing. Longest first."""
    pairs = dict(pair.split() for pair in language(code).words.in_english.split(",") if pair)
    needless = word_set("needless", code) | word_set("filler", code) | word_set("grammar", code)
    pairs |= dict.fromkeys(filter(is_unspaced, needless), "")
    return sorted(pairs.items(), key=lambda pair: (-len(pair[0]), pair))


@cache
def _needless(code: str) -> frozenset[str]:
    listed = word_set("needless", code, "en") | word_set("filler", code, "en")
    return frozenset(root for word in listed for root in _roots_of(word, code))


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
    folded = fold(clause)
    condition = phrase_pattern("conditions", "en").search(folded)
    return set(terms_of(folded[condition.end() :], "en")) if condition else set()
