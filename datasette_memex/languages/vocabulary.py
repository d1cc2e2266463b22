"""How much a word says of a subject.

In a young history a routine word is as rare as any other, so counting alone cannot tell them apart.
"""

import re
from functools import cache, cached_property

from ..text.fold import fold
from ..text.tokens import is_unspaced
from .language import language, language_of, phrase_pattern, word_set
from .words import STOP_WORDS, stem, word_forms

COMMON_WEIGHT = 0.5
_VERB_ENDING = re.compile("(?:ed|ing)$")


class _WordList:
    def __init__(self, listed: frozenset[str], english: frozenset[str]) -> None:
        self.whole = frozenset(entry for entry in listed if not entry.endswith("*"))
        self._starts = tuple(entry.removesuffix("*") for entry in listed if entry.endswith("*"))
        self._stems = frozenset(map(stem, english))
        self._english = english

    def __contains__(self, word: str) -> bool:
        if word in self.whole or word.startswith(self._starts) or stem(word) in self._stems:
            return True
        # The stemmer misses "shown", and makes "ad" of "added".
        return not self._english.isdisjoint((*word_forms(word), _VERB_ENDING.sub("", word)))


class Vocabulary:
    """One language together with English, which programmers mix into any."""

    def __init__(self, code: str) -> None:
        self.is_inflected = language(code).inflected
        self.code = code
        self._grammar = word_set("grammar", code)
        self.subjects = word_set("subjects", "en")
        routine = self._grammar | word_set("routine", code)
        self._routine = _WordList(routine, word_set("routine", "en"))
        self._common = _WordList(word_set("common", code), word_set("common", "en"))

    def weight(self, word: str) -> float:
        """How much a folded word says of a subject, from 0 to 1, before its rarity is known."""
        if word in self.subjects:
            return 1
        if self.is_grammar(word) or word in self._routine:
            return 0
        return COMMON_WEIGHT if word in self._common else 1

    def is_grammar(self, word: str) -> bool:
        return len(word) < 2 or word.isdigit() or word in STOP_WORDS or word in self._grammar

    def stretches(self, run: str) -> list[str]:
        """Cuts a run of Han characters at the listed words. Common ones stay, each as a stretch."""
        return [part for part in self._listed.split(run) if part and part not in self._routine.whole]

    @cached_property
    def _listed(self) -> re.Pattern[str]:
        """The longest word wins, so that 请求 is not cut at 请."""
        listed = filter(is_unspaced, self._routine.whole | self._common.whole)
        return re.compile(f"({'|'.join(map(re.escape, sorted(listed, key=_longest_first))) or '(?!)'})")

    def looks_back(self, text: str) -> bool:
        return phrase_pattern("looks_back", self.code, "en").search(fold(text)) is not None


def vocabulary_of(text: str) -> Vocabulary:
    return _vocabulary(language_of(text))


def is_everyday_word(word: str, code: str) -> bool:
    """Whether a folded word is a form of one that is too general to be the name of something."""
    return _vocabulary(code).weight(word) < 1 or word in _verbs_and_troubles(code)


@cache
def _verbs_and_troubles(code: str) -> _WordList:
    english = word_set("imperatives", "en") | word_set("asking", "en")
    return _WordList(word_set("imperatives", code), english)


@cache
def _vocabulary(code: str) -> Vocabulary:
    return Vocabulary(code)


def _longest_first(word: str) -> tuple[int, str]:
    return -len(word), word
