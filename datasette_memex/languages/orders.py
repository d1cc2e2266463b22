"""Tells an order from a report that has the same opening, such as "every time" or "never".

Reports can say anything, so they are not listed. After such an opening, the order has to be shown.
"""

import re
from functools import cache, lru_cache

from ..text.fold import fold
from .language import language, phrase_pattern, word_set
from .statements import language_of_rule, says

_WORD_OR_COMMA = re.compile(r"\w[\w'./-]*(?<!\.)|[,;:]")
_INFLECTED = re.compile(r".{2,}[^e]ed|.{3,}ing|.+[^sua]s")
_NEGATIONS = frozenset(("not", "don't", "dont", "never"))
_BEFORE_THE_VERB = _NEGATIONS.union("to always ever really even just also first be you should must ,".split())


@lru_cache(maxsize=1024)
def may_be_a_report(text: str) -> bool:
    """Whether it opens as rules and reports both do, and no order follows.

    `text` runs from a clause to the end of its sentence, since the order may come after a comma.
    """
    code, folded = language_of_rule(text), fold(text).strip().replace("’", "'")
    if phrase_pattern("stays_doubtful", code).match(folded):
        return True
    if phrase_pattern("orders", code).search(folded):
        return False
    if code != "en":
        return phrase_pattern("may_report", code).search(folded) is not None
    return _may_be_an_english_report(folded)


def may_be_a_reproach(text: str) -> bool:
    """Whether a denial may only say that a rule was broken, as "you never run the tests" does."""
    return may_be_a_report(text) and not says("releases", text)


def _may_be_an_english_report(text: str) -> bool:
    if condition := phrase_pattern("conditions", "en").match(text):
        return not _has_main_order(_WORD_OR_COMMA.findall(text, condition.end()))
    if opening := phrase_pattern("may_report", "en").match(text):
        rest = text[opening.end() :].lstrip(" ,:")
        if phrase_pattern("conditions", "en").match(rest):
            return _may_be_an_english_report(rest)
        words = _WORD_OR_COMMA.findall(rest)
        return bool(words) and not _starts_with_order(words)
    return False


def _starts_with_order(words: list[str]) -> bool:
    """Any word may be the verb, unless it has an ending or is known to be something else."""
    verb = next((word for word in words if word not in _BEFORE_THE_VERB), "")
    if verb in word_set("imperatives", "en"):
        return True
    return not (_INFLECTED.fullmatch(verb) or verb in _no_orders())


@cache
def _no_orders() -> frozenset[str]:
    families = map(str.split, language("en").words.irregular.split(","))
    past = {form for _, *forms in families for form in forms}
    return word_set("grammar", "en") | word_set("states_of_mind", "en") | past


def _has_main_order(words: list[str]) -> bool:
    """People leave out the comma, so any known verb after the condition's own may start the order."""
    first = 1 if words and words[0].endswith("ing") else 2
    return any(_is_order_at(words, place) for place in range(first, len(words)))


def _is_order_at(words: list[str], place: int) -> bool:
    before, word, rest = words[place - 1], words[place], words[place + 1 :]
    if before in word_set("before_no_order", "en"):
        return False
    if word in _NEGATIONS - {"not"} or word == "always":
        return bool(rest) and _starts_with_order(rest) and not _INFLECTED.fullmatch(before)
    if before in (",", ";", ":", "then") and rest:
        return word in word_set("imperatives", "en") or (_starts_with_order([word]) and _is_object(rest[0]))
    if word not in word_set("imperatives", "en") or not rest:
        return False
    if _is_object(rest[0]):
        return True
    # Otherwise it may be the verb of "the hooks run twice", or the noun of "the docs build fails".
    is_noun = _INFLECTED.fullmatch(rest[0]) and len(rest) > 1 and rest[1] not in ("first", "too", "and", ",")
    has_subject = place > 1 and _INFLECTED.fullmatch(before)
    return not (has_subject or is_noun or rest[0] in word_set("starts_a_statement", "en"))


def _is_object(word: str) -> bool:
    return word in word_set("starts_an_object", "en")
