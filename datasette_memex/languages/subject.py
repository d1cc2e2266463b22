"""The terms that say what a prompt is about."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from ..text.fold import fold
from ..text.tokens import UNSPACED, identifier_parts, is_unspaced, pairs, phrase, words
from .language import language_of, phrase_pattern
from .statements import SENTENCE_END, ends_as_question, is_instruction, says
from .vocabulary import COMMON_WEIGHT, Vocabulary, vocabulary_of
from .words import korean_root, stem

_MOST_TERMS = 32
_MOST_PASTED_NAMES = 8
_OPENING_TERMS = 16  # A prompt names its subject first, and then gives detail.
_OPENING = 400  # characters
_SHORT_QUESTION = 200
_LATE_WEIGHT = 0.6
_PASTED_WEIGHT = 0.5
_LONGEST_PROMPT = 4000  # What follows is pasted material.
_NAME_WEIGHT = 1.5  # of a file or an identifier
_LONG_NAME_WEIGHT = 2  # one of three parts or more
_TICKET_WEIGHT = 2.5
_NEIGHBOURS_WEIGHT = 0.5
_PAIR_WEIGHT = 0.6  # Of the pairs in a stretch of Chinese, about every second one is a word.
_SHORTEST_ROOT = 5
_LONGEST_ENDING = 3

# What clients and hooks put around a prompt. All such tags have a hyphen or an underscore.
_WRAPPER = re.compile(r"<([a-z]+[-_][a-z_-]+)[ >].*?(?:</\1>|$)", re.DOTALL)
_PLACEHOLDER = re.compile(
    r"^\s*/[\w:-]+(?=\s|$)|\[(?:[Ii]mage|Pasted text|REDACTED)[^\]\n]{0,40}\]|<!--[^>]{0,500}>|https?://[^/\s]+"
)
_NOT_PROSE = re.compile(
    r"^(?:\s\s|\t|[#>$@+<|{}\[]|\d[\d/-]{7}|\*\*[^*]+\*\*:?\s*$|Traceback|import |from \S+ import)|[={};]"
)
# A question mark in the middle is mostly an aside, as in "does that make sense?".
_QUESTION = re.compile(r"\A(?:(?![.!] |。).)*(?:\?(?!\w)|？)|[?？]\W*\Z")
_PIECE = re.compile(
    f"--[a-z0-9]+(?:-[a-z0-9]+)+|[{UNSPACED}]+|[^\\W{UNSPACED}]+(?:[-./\\\\][A-Za-z0-9_]+)*|[^\\w\\s]"
)
_IDENTIFIER = re.compile(r"^--|[a-z][A-Z]|[A-Za-z][_.][A-Za-z]{2}|[A-Za-z][0-9]{2}")
_TICKET = re.compile(r"[A-Za-z]{2,10}-\d{2,6}")  # such as ENT-109
_ISSUE_NUMBER = re.compile(r"(?:#|\bPR |/pull/|/issues/)([1-9]\d{1,4})(?![0-9A-Za-z])")
# Hiragana, which is Japanese grammar, is left out.
_SCRIPT_RUN = re.compile(
    "(?P<katakana>[\u30a1-\u30ff]+)|(?P<hangul>[\uac00-\ud7a3]+)|[^\u3041-\u30ff\uac00-\ud7a3]+"
)


@dataclass(frozen=True)
class Term:
    expression: str  # for FTS5
    text: str  # folded, and only the stem of a word
    weight: float  # before its rarity is known
    counts_if_absent: bool = True  # Neighbouring words or characters often form no unit.
    is_name: bool = False  # of a file or in code, which the person typed
    is_ticket: bool = False
    is_required: bool = False  # Work on another ticket or phase may read just the same.
    spellings: tuple[str, ...] = ()  # of the word, which may not hold its stem

    @property
    def is_specific(self) -> bool:
        return self.weight > COMMON_WEIGHT

    def is_in(self, folded: str) -> bool:
        return any(form in folded for form in (self.text, *self.spellings))

    def overlaps(self, other: "Term") -> bool:
        """Whether both are pairs of characters, and one begins with the end of the other."""
        first, second = self.text, other.text
        are_pairs = len(first) == len(second) == 2 and is_unspaced(first)
        return are_pairs and (first[1] == second[0] or second[1] == first[0])


@dataclass(frozen=True)
class Subject:
    terms: list[Term]  # none for a prompt such as "commit this"
    looks_back: bool  # the prompt itself says that this has come up before
    wants_another: bool  # as in "migrate the next table", where the last one is no answer
    adds: bool  # as in "add a column to the orders", which names old work only as the place for new
    is_upkeep: bool  # as in "address the review comments", which is worded alike for different work
    asks: bool  # it is a question, and no order or report of a failure in the form of one
    asks_for_facts: bool  # that question is a short one for how, why or where, and not for a yes or a no


def weight_of(terms: Iterable[Term]) -> float:
    return sum(term.weight for term in terms)


def terms_in(text: str, terms: Iterable[Term]) -> list[Term]:
    """Those that the text holds."""
    folded = fold(text)
    return [term for term in terms if term.is_in(folded)]


def weight_in(text: str, terms: Iterable[Term]) -> float:
    return weight_of(terms_in(text, terms))


def is_specific(text: str) -> bool:
    """Whether it says more than "commit this" or "all tests pass", which fit any work."""
    return any(term.is_specific for term in subject_of(text).terms)


def first_request(prompt: str) -> Subject | None:
    """The subject of the first of several sentences, if that is a request by itself.

    One such as "I am back on the search" only sets the scene for the next.
    """
    sentence, *rest = SENTENCE_END.split(_own_text(prompt), maxsplit=1)
    if not any(rest):
        return None
    subject = subject_of(sentence)
    reports_failure = phrase_pattern("error").search(fold(sentence))
    if (
        subject.asks
        or subject.looks_back
        or reports_failure
        or is_instruction(sentence, language_of(sentence))
    ):
        return subject
    return None


def subject_of(prompt: str, marked_as_pasted: str = "") -> Subject:
    text = _own_text(prompt)
    typed, pasted = _typed_and_pasted(text)
    vocabulary = vocabulary_of(typed)
    pasted = f"{pasted} . {marked_as_pasted[:_LONGEST_PROMPT]}"
    numbers = _ISSUE_NUMBER.findall(typed[:_OPENING])[:_MOST_PASTED_NAMES]
    terms = {number: _issue_term(number) for number in numbers}
    for key, term in _terms(typed, vocabulary):
        if len(terms) == _MOST_TERMS:
            break
        is_late = len(terms) >= _OPENING_TERMS
        terms.setdefault(key, replace(term, weight=term.weight * _LATE_WEIGHT) if is_late else term)
    names = {
        key: term
        for key, term in _terms(pasted, vocabulary)
        if term.weight >= _NAME_WEIGHT and key not in terms
    }
    for key, term in islice(names.items(), _MOST_PASTED_NAMES):
        terms[key] = replace(term, weight=term.weight * _PASTED_WEIGHT, is_name=False)
    opening = fold(typed[:_OPENING])
    for item in islice(phrase_pattern("numbered_item").finditer(opening), _MOST_PASTED_NAMES):
        terms[item[0]] = Term(phrase(words(item[0])), item[0], _NAME_WEIGHT, is_required=True)
    is_open_question = bool(phrase_pattern("asks").search(opening))
    is_order = phrase_pattern("asks_for_action").search(opening) or phrase_pattern("error").search(opening)
    is_question = _QUESTION.search(opening) or says("opens_a_question", opening) or ends_as_question(opening)
    asks = bool(is_open_question or is_question) and not is_order
    return Subject(
        list(terms.values()),
        looks_back=vocabulary.looks_back(opening),
        wants_another=bool(phrase_pattern("another").search(opening)),
        adds=says("adds", opening, vocabulary.code),
        is_upkeep=bool(phrase_pattern("upkeep").search(opening)),
        asks=asks,
        asks_for_facts=asks and is_open_question and len(text) <= _SHORT_QUESTION,
    )


def _own_text(prompt: str) -> str:
    return _PLACEHOLDER.sub(" ", _WRAPPER.sub(" ", prompt)).strip()[:_LONGEST_PROMPT]


def _issue_term(number: str) -> Term:
    """The index drops the `#`, and the number alone is as often that of a line."""
    expression = " OR ".join(f'"{word} {number}"' for word in ("pr", "pull", "issue"))
    return Term(expression, number, _TICKET_WEIGHT, is_ticket=True, is_required=True)


def _typed_and_pasted(text: str) -> tuple[str, str]:
    """Any two listings, tracebacks or filled-in forms share many words, so only their names count."""
    first, *lines = text.split("\n")
    typed, pasted = [first], []
    is_fenced = first.startswith("```")
    for line in lines:
        if line.lstrip().startswith("```"):
            is_fenced = not is_fenced
        elif is_fenced or _NOT_PROSE.search(line):
            pasted.append(line)
        else:
            typed.append(line)
    return " . ".join(typed), " . ".join(pasted)


def _terms(text: str, vocabulary: Vocabulary) -> Iterator[tuple[str, Term]]:
    """In the text's order, each with a key that its other forms share."""
    previous = ""  # the word just before, unless it is grammar
    for piece in _PIECE.findall(text):
        *folders, name = re.split(r"[/\\]", piece)  # A path is known by its last part.
        if _TICKET.fullmatch(name):
            yield (
                name.lower(),
                Term(phrase(words(name)), name.lower(), _TICKET_WEIGHT, is_ticket=True, is_required=True),
            )
            previous = ""
            continue
        if _IDENTIFIER.search(name):
            weight = _LONG_NAME_WEIGHT if len(identifier_parts(name)) >= 3 else _NAME_WEIGHT
            yield name.lower(), Term(phrase(words(name)), name.lower(), weight, is_name=True)
            previous = ""
            continue
        for word in words(name if len(folders) > 1 else piece) or [""]:
            if is_unspaced(word):
                yield from ((term.text, term) for term in _unspaced_terms(word, vocabulary))
                previous = ""
            elif vocabulary.is_grammar(word):
                previous = ""
            else:
                if vocabulary.weight(word):
                    term = _word_term(word, vocabulary)
                    yield term.text, term
                # A routine word may be part of a name, as in "integration tests".
                if previous and (vocabulary.weight(previous) or vocabulary.weight(word)):
                    both = f"{previous} {word}"
                    yield both, Term(f'"{both}"', both, _NEIGHBOURS_WEIGHT, counts_if_absent=False)
                previous = word


def _word_term(word: str, vocabulary: Vocabulary) -> Term:
    weight = vocabulary.weight(word)
    if vocabulary.is_inflected and len(word) > _SHORTEST_ROOT:
        root = word[: max(_SHORTEST_ROOT, len(word) - _LONGEST_ENDING)]
        return Term(f'"{word}" OR "{root}"*', root, weight)
    if word in vocabulary.subjects:  # The stem of "settings" would be found in "setup".
        return Term(f'"{word}"', re.sub("(?:ies|[sy])$", "", word), weight)
    root = stem(word)
    # A stem is not always the start of its word: that of "expiry" and "expiries" is "expiri".
    spellings = (word, re.sub("i$", "y", root)) if word.endswith(("y", "ies", "ied")) else (word,)
    return Term(f'"{word}"', root, weight, spellings=spellings)


def _unspaced_terms(run: str, vocabulary: Vocabulary) -> Iterator[Term]:
    """Whole words where the script shows their ends, and otherwise pairs of characters."""
    for found in _SCRIPT_RUN.finditer(run):
        if found["katakana"]:
            parts = [found[0]]
        elif found["hangul"]:
            parts = [korean_root(found[0])]
        else:
            parts = vocabulary.stretches(found[0])
        for part in parts:
            if not found.lastgroup and len(part) > 2:
                yield from (Term(f'"{pair}"', pair, _PAIR_WEIGHT) for pair in pairs(part))
            elif weight := vocabulary.weight(part):
                yield Term(phrase([part]), part, weight)
