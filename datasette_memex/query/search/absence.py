"""Which words of a query are nowhere, and whether the query is about one of them."""

import re
from datetime import date
from itertools import pairwise

from ...languages.language import language_of
from ...languages.queries import ASKING_WORDS, FUNCTION_WORDS
from ...languages.vocabulary import is_everyday_word
from ...languages.words import has_ordinary_ending, segments
from ...text.fold import fold
from ...text.periods import read_period
from ...text.tokens import is_unspaced, pairs, words
from ..filters import Scope
from .postings import MESSAGE, SESSION_SHIFT, Postings
from .query import Query
from .spelling import MOST_TYPED_WORDS
from .terms import Term

_MOST_KEYWORDS = 8
_MOST_UNMATCHED = 8
_LONGEST_UNMATCHED = 60
_LONGEST_HAN_NAME = 8
_NEGATED = re.compile("[不没沒未]")  # as in 找不到 or 不滚动, which are phrases and no names
_UNSPACED_NAME = re.compile("[\\u4e00-\\u9fff]{3,}|[\\u30a1-\\u30fc]{3,}|[\\uac00-\\ud7a3]{3,}")
_OTHER_SCRIPT = re.compile(r"[^\W\x00-\u024f]")
_PASTED = re.compile(r"[:(){}\[\]=\n]")
_SESSIONS_OF_AN_ORDINARY_WORD = 3
_MESSAGES_LOOKED_AT = 100


def unmatched_words(query: Query, absent: list[Term]) -> list[str]:
    """The words of the query that are nowhere, as they were typed."""
    names = [term.typed for term in absent if term.essential and not term.is_stop_word]
    missing = {text for term in absent for text in term.strings}
    for run in words(query.text) if missing else ():
        if is_unspaced(run):
            stretches = segments(run)
            is_keyword = stretches == [run] and not query.is_question
            names += [word for word in stretches if _is_missing(word, missing, is_keyword=is_keyword)]
    return [name for name in dict.fromkeys(names) if 0 < len(name) <= _LONGEST_UNMATCHED][:_MOST_UNMATCHED]


def _is_missing(word: str, missing_pairs: set[str], *, is_keyword: bool) -> bool:
    """In a script without spaces, a keyword is missing if one of its characters is in no pair that was found.

    A stretch of a sentence may be several words, so it is missing only if all of it is.
    """
    if len(word) <= 2 or len(word) > _LONGEST_HAN_NAME:
        return word in missing_pairs and (len(word) > 1 or is_keyword)
    found = [pair not in missing_pairs for pair in pairs(word)]
    has_ending = "가" <= word[-1] <= "힣" or "ぁ" <= word[-1] <= "ゖ" or has_ordinary_ending(word, "zh")
    if has_ending or not is_keyword:
        return not any(found)
    return _uncovered(found) > 0


def lacks_key_word(postings: Postings, query: Query, unmatched: list[str], sample: str) -> bool:
    """Whether a missing word is the query's subject, rather than an ordinary word that only phrases it.

    `sample` is the best hit's text. It tells the language, which a few keywords seldom do.
    """
    if _PASTED.search(query.text) or len(query.text.split()) > MOST_TYPED_WORDS:
        return False
    languages = {"en", language_of(query.text), language_of(sample)}
    return any(_is_key_word(postings, query, word, languages) for word in unmatched)


def _is_key_word(postings: Postings, query: Query, word: str, languages: set[str]) -> bool:
    if fold(word) in ASKING_WORDS or word.isdigit() or not word.isalnum() or read_period(word, date.today()):
        return False
    chunks = query.text.split()
    stop_words = sum(fold(chunk) in FUNCTION_WORDS for chunk in chunks)
    is_listed = len(chunks) <= _MOST_KEYWORDS and stop_words <= 2 and not query.is_question
    if is_unspaced(word):
        # A word of two characters, alone or in a phrase, is more often a synonym than a name.
        is_name = _UNSPACED_NAME.fullmatch(word) is not None and not _NEGATED.search(word)
        return is_listed and is_name and word in words(query.text) and _unknown_length(postings, word) != 2
    if word.isascii() and _OTHER_SCRIPT.search(query.text):  # In Russian or Chinese, it is a name.
        return True
    if word.isalpha() and word.islower():
        is_ordinary = not word.isascii() or any(has_ordinary_ending(word, code) for code in languages)
        is_ordinary |= any(is_everyday_word(word, code) for code in languages)
        return is_listed and not is_ordinary and not _is_in_common_use(postings, word)
    if word.isalpha() and word.istitle():  # A sentence's first word has a capital whatever it is.
        return is_listed or not query.text.startswith(word)
    return True


def _unknown_length(postings: Postings, word: str) -> int:
    """How many of its characters are in no pair that the history has."""
    found = [bool(postings.all_keys(f'"{pair}"', 1)) for pair in pairs(word)]
    return _uncovered(found)


def _uncovered(found_pairs: list[bool]) -> int:
    return sum(not (before or after) for before, after in pairwise([False, *found_pairs, False]))


def _is_in_common_use(postings: Postings, word: str) -> bool:
    """Whether several sessions outside the filters use the word. Tool output does not count: it has names."""
    keys = Postings(postings.db, Scope()).keys(MESSAGE, f'"{word}"', _MESSAGES_LOOKED_AT)
    return len({key >> SESSION_SHIFT for key in keys}) >= _SESSIONS_OF_AN_ORDINARY_WORD
