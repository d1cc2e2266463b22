"""What to do about a word that is nowhere: it may be cut short, mistyped, or truly not there.

The full-text index is the history's vocabulary, so a guess is tested by asking the index for it.
"""

import re
import string
from collections.abc import Iterator
from datetime import date

from ...text.fold import fold
from ...text.periods import read_period
from ...text.tokens import identifier_parts, is_unspaced, pairs, phrase, words
from .entries import Entries
from .language import ASKING_WORDS, CHINESE_STOP_WORDS, STOP_WORDS
from .postings import Postings
from .query import Query
from .snippets import whole_occurrences
from .terms import Term, prefix_term, run_together_term

_WORD_LENGTHS = range(3, 41)
_LONGEST_PHRASE = 16
_LINE_AND_COLUMN = re.compile(r"(:\d+)+:?$")
_MOST_FOLDERS = 8
_CORRECTED_LENGTHS = range(5, 61)
_LONG_NAME = 10  # In a shorter word, another first letter makes another word: Sentry, entry.
_MOST_CORRECTIONS = 3
_MOST_TYPED_WORDS = 12  # A longer query was pasted, and its unknown words are ids and paths.
_MOST_KEYWORDS = 8
_MOST_UNMATCHED = 8
_LONGEST_UNMATCHED = 60
_LONGEST_HAN_NAME = 8
_ALPHABETS = (string.ascii_lowercase, "абвгдежзиклмнопрстуфхцчшщъыьэюяіє", "αβγδεζηθικλμνξοπρστυφχψω")
_ORDINARY_ENDING = re.compile(r"(tion|sion|ment|[ae]nce|ive|ity|ness|[ai]ble|ing|ed|ly|ous|ful|ure)s?$")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_TOKEN = re.compile("[a-z0-9]+")
_UNSPACED_NAME = re.compile("[\\u4e00-\\u9fff]{3}|[\\u30a1-\\u30fc]{3,}")  # three Han characters, or katakana
_LONGEST_ENDING = 3
_SHORTEST_ROOT = 6
_PASTED = re.compile(r"[:(){}\[\]=\n]")


def find_cut_text(postings: Postings, text: str, limit: int, *, eagerly: bool) -> list[int]:
    """Entries that hold `text` though its first or last word is only part of one.

    A short text leaves little to look up, which is slow, so it is tried only `eagerly`.
    """
    sequence = words(text)
    if len(sequence) == 1 and text.isascii():
        sequence = [part.lower() for part in identifier_parts(text)]
    if len(sequence) > 3:
        among = phrase(sequence[1:-1][:_LONGEST_PHRASE])
    elif eagerly and len("".join(sequence[1:])) > 1:
        start = prefix_term(" ".join(sequence[1:]))
        among = start.match if start else ""
    else:
        return []
    return postings.containing(text, limit, among=among)


def near_forms(term: Term, *, is_alone: bool) -> Iterator[Term]:
    """Other terms to try for one that is nowhere, the likeliest first."""
    if term.pattern or not term.typed:
        return
    if term.parts and is_alone:
        # The history may know a path only by its ending.
        folders = re.split(r"[\\/]", _LINE_AND_COLUMN.sub("", term.typed))[-_MOST_FOLDERS:]
        for start in range(len(folders)):
            ending = words("/".join(folders[start:]))
            if 1 < len(ending) <= 2 * _LONGEST_PHRASE:
                yield Term(phrase(ending), words=tuple(ending))
    word = "".join(words(term.typed)) if term.typed.isalnum() else ""
    if len(word) not in _WORD_LENGTHS or word.isdigit():
        return
    if len(word) > 5 and not term.parts:
        yield run_together_term(word)


def find_by_start(postings: Postings, term: Term, limit: int, *, is_last: bool) -> list[int]:
    """Entries with a longer word that starts so. A name in mid-query is whole: Consul is not "consult"."""
    word = fold(term.typed)
    if term.pattern or not word.isalnum() or word.isdigit() or len(word) not in _WORD_LENGTHS:
        return []
    start = prefix_term(word) if is_last or (len(word) > 3 and term.typed.islower()) else None
    if start is None:
        return []
    # The index would take "conection" for the start of "conectar", since it knows only stems.
    return (
        postings.containing(word, limit, among=start.match)
        if word.isascii()
        else postings.all_keys(start.match, limit)
    )


def inner_text(term: Term, query: Query) -> str:
    """What to scan for when a lone term is in no token. Empty if that would find only noise."""
    text = query.text.removesuffix("*") if query.text.endswith("*") or not term.pattern else ""
    is_word = len(text) > 3 and not text.isdigit() and not is_unspaced(text)
    return fold(text) if is_word and " " not in text else ""


def corrections(postings: Postings, query: Query, absent: list[Term]) -> dict[str, str]:
    """For words that no entry at all holds: the history's word that is one slip of the fingers away."""
    if len(query.text.split()) > _MOST_TYPED_WORDS:
        return {}
    typed = [
        term
        for term in absent
        if term.essential and len(term.typed) in _CORRECTED_LENGTHS and term.typed.lower() not in ASKING_WORDS
    ]
    unknown = [term for term in typed[:_MOST_CORRECTIONS] if not postings.held([term.match])]
    guesses = {term.typed: _correction(postings, term.typed) for term in unknown}
    return {typed: meant for typed, meant in guesses.items() if meant}


def _correction(postings: Postings, typed: str) -> str:
    # The index has the parts of `PixelRatio` in a row, also where it is inside a longer name.
    spaced = _HUMP.sub(" ", typed)
    if spaced != typed or typed.istitle():
        meant = _corrected_name(postings, fold(spaced), has_humps=True)
        if meant:
            return meant
    return _corrected_name(postings, fold(typed), has_humps=False)


def _corrected_name(postings: Postings, name: str, *, has_humps: bool) -> str:
    tokens = list(re.finditer(r"[^\W_]+", name))
    known = set(postings.held([f'"{token[0]}"' for token in tokens]))
    unknown = [token for token in tokens if f'"{token[0]}"' not in known]
    if len(unknown) > 2:
        return ""
    first, last = (max(unknown[0].start() - 2, 0), unknown[-1].end() + 1) if unknown else (0, len(name))
    for guesses in _slips(name, range(first, min(last, len(name)) + 1), has_humps=has_humps):
        by_match: dict[str, set[str]] = {}
        for guess in guesses - {name}:
            sequence = _TOKEN.findall(guess) if guess.isascii() else words(guess)
            if sequence:
                by_match.setdefault(phrase(sequence), set()).add(guess.replace(" ", ""))
        spelt = [
            _as_spelt(postings, guess, match)
            for match in postings.held(list(by_match))
            for guess in by_match[match]
        ]
        count, meant = max(spelt, default=(0, ""))
        if count:
            return meant
    return ""


def _slips(name: str, places: range, *, has_humps: bool) -> Iterator[set[str]]:
    """The names that differ by two letters swapped, or by one letter more, less or changed.

    Digits stay as they are: TS2768 is no slip for TS2769.
    """
    letters = [*next((each for each in _ALPHABETS if not set(each).isdisjoint(name)), ""), "_"]
    cuts = [(name[:place], name[place:]) for place in places]
    swapped = {a + b[1] + b[0] + b[2:] for a, b in cuts if len(b) > 1 and not b[:2].isdigit()}
    # In a name with humps, a space stands before each capital, and moves with it.
    swapped |= {a + b[1:3] + b[0] + b[3:] for a, b in cuts if b[1:2] == " "}
    yield swapped | {a + b[2] + b[:2] + b[3:] for a, b in cuts if b[:1] == " " and len(b) > 2}
    cuts = [(a, b) for a, b in cuts if a or len(name) >= _LONG_NAME]
    changed = [(a, b[1:]) for a, b in cuts if b and not b[0].isdigit() and len(name) > _CORRECTED_LENGTHS[0]]
    yield {a + b for a, b in changed} | {a + letter + b for a, b in cuts for letter in letters}
    yield {a + letter + b for a, b in changed for letter in letters}
    if has_humps:
        yield {f"{a} {letter}{b}" for a, b in cuts + changed for letter in letters}


def _as_spelt(postings: Postings, guess: str, match: str) -> tuple[int, str]:
    """How often the scope holds this very word, since the index knows only its stem, and its spelling."""
    entries = Entries(postings.db)
    keys = postings.containing(guess, 20, among=match) if guess.isascii() else postings.all_keys(match, 20)
    for key in keys[:10]:
        entry = entries.load(key)
        spans = whole_occurrences(guess, entry.folded) if entry else []
        if entry and spans:
            return len(keys), entry.folded.original[slice(*spans[0])]
    return 0, ""


def unmatched_words(query: Query, absent: list[Term]) -> list[str]:
    """The words of the query that are nowhere, as they were typed."""
    names = [term.typed for term in absent if term.essential and not term.is_stop_word]
    missing = {text for term in absent for text in term.strings}
    for run in words(query.text) if missing else ():
        if is_unspaced(run):
            names += [word for word in CHINESE_STOP_WORDS.split(run) if _is_missing(word, missing)]
    return [name for name in dict.fromkeys(names) if 0 < len(name) <= _LONGEST_UNMATCHED][:_MOST_UNMATCHED]


def _is_missing(word: str, missing_pairs: set[str]) -> bool:
    """Words are not marked in such scripts, so one is missing if a character is in no pair that was found."""
    if len(word) <= 2 or len(word) > _LONGEST_HAN_NAME:
        return word in missing_pairs
    found = [pair not in missing_pairs for pair in pairs(word)]
    if "가" <= word[-1] <= "힣" or "ぁ" <= word[-1] <= "ゖ":  # Korean and Japanese add endings.
        return not any(found)
    return not all(before or after for before, after in zip([False, *found], [*found, False], strict=True))


def lacks_key_word(postings: Postings, query: Query, unmatched: list[str]) -> bool:
    """Whether what the query is about is nowhere, as opposed to a word that only phrases the question."""
    chunks = query.text.split()
    if not unmatched or _PASTED.search(query.text) or len(chunks) > _MOST_TYPED_WORDS:
        return False
    are_keywords = len(chunks) <= _MOST_KEYWORDS and not query.text.endswith(("?", "？"))
    are_keywords = are_keywords and sum(chunk.lower() in STOP_WORDS for chunk in chunks) <= 2
    names = [word for word in unmatched if word.lower() not in ASKING_WORDS and not word.isdigit()]
    for word in names:
        if is_unspaced(word):
            # A word of two characters is more often a synonym than a name, and Korean words take endings.
            is_key = are_keywords and word in words(query.text) and _UNSPACED_NAME.fullmatch(word) is not None
        elif not word.isalnum() or read_period(word, date.today()):
            is_key = False
        elif word.islower() and word.isalpha():
            is_key = are_keywords and word.isascii() and not _is_ordinary(postings, word)
        elif word.istitle() and word.isalpha():
            is_key = (are_keywords or not query.text.startswith(word)) and not _has_relatives(postings, word)
        else:
            is_key = True
        if is_key:
            return True
    return False


def _is_ordinary(postings: Postings, word: str) -> bool:
    return bool(
        _ORDINARY_ENDING.search(word) or postings.held([f'"{word}"']) or _has_relatives(postings, word)
    )


def _has_relatives(postings: Postings, word: str) -> bool:
    """Whether the history has it with another ending, in a language that the stemmer does not know."""
    root = fold(word)[:-_LONGEST_ENDING]
    return len(root) >= _SHORTEST_ROOT and bool(postings.held([f'"{root}"*']))
