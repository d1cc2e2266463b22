"""Cuts what somebody wrote into clauses, and reduces each to terms by which it is known in other words."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

from ..text.fold import fold
from ..text.tokens import is_unspaced, pairs, words
from .language import CODES, language, language_of, phrase_pattern, word_set

ROUTINE = "~"  # starts a term that is in many requests, such as "update"
LANGUAGE = "@"  # starts the one term of a request to answer in some language
_NOT = "!"  # starts the key of a negated clause

# Not after "e.g.", nor after the number of a list's item or of a heading.
SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b\w\.\w\.)(?<!^\d\.)(?<!^\d\d\.)(?<![# ] \d\.)(?<!\*\d\.)\s+|(?<=[。！？])"
    r"|(?<![^\S\n])[^\S\n]*+\n\s*",  # A run of spaces is tried only from its start.
    re.MULTILINE,
)
_PUNCTUATION = r"[,;]\s|[，；、]|\s[-–—]+>?\s|\s\(|\)(?:\s|$)|[（）]|\.{3}"
_CODE = re.compile(r"`[^`]*`")
_PATH = re.compile(r"\b\w+/[\w/.-]+", re.ASCII)
_ENDING = re.compile(r"(?<=...)(?:ies|ing|ed|es|(?<=....)ly|[aeosy])$")
_STEM_LENGTH = 6
_LAST_CLAUSE = 40  # characters
_HIRAGANA = re.compile("[\u3041-\u3096]+")
_KATAKANA = re.compile("([\u30a1-\u30fc]+)")


class Clause(NamedTuple):
    start: int  # in its sentence
    end: int
    terms: tuple[str, ...]  # in order
    negated: bool


def sentences_of(text: str) -> list[str]:
    return [sentence for sentence in SENTENCE_END.split(text.strip()) if sentence]


def ends_as_question(text: str) -> bool:
    """By a question mark, or by a word such as 吗, after which people often leave the mark out."""
    return text.endswith(("?", "？")) or says("ends_a_question", text[-_LAST_CLAUSE:])


def says(kind: str, text: str, code: str = "") -> bool:
    """Whether the text has one of that kind of `Phrases`, in English or that language, or else in any."""
    return _pattern(kind, code).search(_folded(text)) is not None


@cache
def _pattern(kind: str, code: str) -> re.Pattern[str]:
    return phrase_pattern(kind, *_with_english(code))


@lru_cache(maxsize=8)  # One clause is asked many things in a row.
def _folded(text: str) -> str:
    return fold(text).strip()


def marks_a_rule(clause: str, code: str) -> bool:
    """Never in English, whose words that mark a rule, such as "only", are as common in descriptions."""
    return code != "en" and phrase_pattern("rule", code).search(_folded(clause)) is not None


def is_about_practice(text: str, code: str = "") -> bool:
    """Whether it names a part of the way of working, such as commits, tests or deployment."""
    whole, starts, unspaced = _practice(code)
    if any(word in whole or word.startswith(starts) for word in words(_PATH.sub(" ", text))):
        return True
    return any(map(_folded(text).__contains__, unspaced))


@cache
def _practice(code: str) -> tuple[frozenset[str], tuple[str, ...], tuple[str, ...]]:
    """Whole words, the starts of words, and the words of scripts without spaces."""
    listed = word_set("practice", *_with_english(code))
    starts = tuple(word.removesuffix("*") for word in listed if word.endswith("*"))
    return listed, starts, tuple(filter(is_unspaced, listed))


@lru_cache(maxsize=64)  # A sentence is asked about more than once.
def language_of_rule(text: str) -> str:
    """A short rule may have no function words. Then its "remember" or "no longer" shows the language."""
    if text.isascii() and len(_plainly_english().intersection(text.lower().split())) > 1:
        return "en"
    code = language_of(text)
    if language(code).script:
        return code
    folded = fold(text).strip()
    others = [each for each in CODES if each not in (code, "en")]
    marked = product(("lasts", "changes") if code == "en" else ("lasts",), [code, *others])
    return next((each for kind, each in marked if phrase_pattern(kind, each).search(folded)), code)


@cache
def _plainly_english() -> frozenset[str]:
    return word_set("grammar", "en") - word_set("grammar", *CODES[1:])


def is_instruction(clause: str, code: str) -> bool:
    """Whether it tells the agent to do something, and does not report or describe."""
    if says("instructs", clause, code):
        return True
    lead_ins = _lead_ins(code)
    first = next((word for word in words(clause) if word not in lead_ins), "")
    verbs = word_set("imperatives", code, "en")
    return first in verbs or (is_unspaced(first) and first.startswith(tuple(verbs)))


@cache
def _lead_ins(code: str) -> frozenset[str]:
    return word_set("filler", code, "en") | word_set("lead_ins", code, "en")


def clauses_of(sentence: str, code: str) -> list[Clause]:
    """Those that have terms. "Use uv, not pip" has two, and the second is negated."""
    clauses = []
    for start, end in clause_spans(sentence, code):
        text = sentence[start:end]
        if terms := terms_of(text, code):
            clauses.append(Clause(start, end, terms, says("negates", text, code)))
    return clauses


def clause_spans(sentence: str, code: str) -> list[tuple[int, int]]:
    masked = _CODE.sub(lambda span: "x" * len(span[0]), sentence) if "`" in sentence else sentence
    edges = [edge for cut in _clause_break(code).finditer(masked) for edge in cut.span()]
    return list(zip([0, *edges[1::2]], [*edges[::2], len(sentence)], strict=True))


def with_its_limits(sentence: str, start: int, end: int) -> str:
    """That part of the sentence, with the clauses beside it that say when or where it holds."""
    code = language_of_rule(sentence)
    spans = clause_spans(sentence, code)
    for first, last in reversed([span for span in spans if span[1] <= start]):
        if not says("limits", sentence[first:last], code):
            break
        start = first
    for first, last in [span for span in spans if span[0] >= end]:
        if not says("qualifies", sentence[first:last], code):
            break
        end = last
    return sentence[start:end].strip()


def language_asked_for(text: str, code: str) -> str:
    """Its folded name, if the text asks for answers in it."""
    name = _pattern("language_names", code).search(_folded(text))
    if not name or not says("asks_for_language", text, code) or says("of_the_product", text, code):
        return ""
    return name[0].replace(" ", "")


def terms_of(text: str, code: str) -> tuple[str, ...]:
    if name := language_asked_for(text, code):
        return (LANGUAGE + name,)
    folded = _folded(text)
    for marker in ("reminds", "lasts", "insists", "changes", "rule", "negates"):
        folded = _pattern(marker, code).sub(" ", folded)
    return tuple(dict.fromkeys(term for word in words(folded) for term in _terms_of_word(word, code)))


@lru_cache(maxsize=8192)
def weight_of(term: str) -> float:
    if term.startswith(LANGUAGE):
        return 2
    if term.startswith(ROUTINE):
        return 0.35
    return 0.7 if is_unspaced(term) else 1  # Pairs of characters overlap.


def in_english(term: str) -> str:
    """People who write 提交信息 one day write "commit message" the next."""
    return term if term.isascii() else _english_terms().get(term, term)


@cache
def _english_terms() -> dict[str, str]:
    return {
        terms_of(word, code)[0]: terms_of(english, "en")[0]
        for code in CODES
        for word, english in map(str.split, filter(None, language(code).words.in_english.split(",")))
    }


def clause_key(terms: Iterable[str], negated: bool) -> str:
    """The same for clauses that differ only in order, endings and small words."""
    return " ".join([_NOT, *sorted(terms)] if negated else sorted(terms))


def parts_of_key(key: str) -> tuple[list[str], bool]:
    """Its terms, and whether it is negated."""
    return key.removeprefix(_NOT).split(), key.startswith(_NOT)


def gist_of(text: str) -> list[str]:
    """The keys of a text's clauses."""
    code = language_of_rule(text)
    clauses = (clause for sentence in sentences_of(text) for clause in clauses_of(sentence, code))
    return list(dict.fromkeys(clause_key(clause.terms, clause.negated) for clause in clauses))


def total_weight(terms: Iterable[str]) -> float:
    return sum(map(weight_of, terms))


def has_term(folded: str, term: str) -> bool:
    """Needs no language's lists, since a term is the start of its word."""
    start = term.lstrip(ROUTINE + LANGUAGE)
    if start not in folded:
        return False
    return not start.isascii() or re.search(rf"(?<![a-z0-9]){re.escape(start)}", folded) is not None


@lru_cache(maxsize=256)
def holds_gist(paragraphs: tuple[str, ...], gist: tuple[str, ...]) -> bool:
    """Whether folded paragraphs say what each of these clauses says, and not its opposite."""
    return all(any(_holds_clause(paragraph, key) for paragraph in paragraphs) for key in gist)


def _holds_clause(paragraph: str, key: str) -> bool:
    terms, negated = parts_of_key(key)

    def is_in(text: str) -> bool:
        held = total_weight(term for term in terms if has_term(text, term))
        return held >= 0.8 * total_weight(terms)

    for sentence in filter(is_in, sentences_of(paragraph) if is_in(paragraph) else ()):
        clauses = clauses_of(sentence, language_of(sentence))
        nearest = max(clauses, key=lambda clause: len(set(terms) & set(clause.terms)), default=None)
        if nearest and nearest.negated == negated:
            return True
    return False


@lru_cache(maxsize=8192)
def _terms_of_word(word: str, code: str) -> tuple[str, ...]:
    if word in _ignored(code) or word.isdigit():
        return ()
    if is_unspaced(word) and not "가" <= word[0] <= "힣":
        return _terms_of_run(word, code)
    stem = stem_of(word)
    whole, starts = _routine(code)
    is_routine = stem in whole or word.startswith(starts)
    return (ROUTINE + stem if is_routine else stem,) if len(word) > 1 else ()


def _terms_of_run(run: str, code: str) -> tuple[str, ...]:
    """Chinese and Japanese have no spaces: listed words are cut out, and the rest becomes pairs."""
    terms: list[str] = []
    for place, piece in enumerate(_listed_words(code).split(run)):
        if place % 2:
            terms += [ROUTINE + piece] if len(piece) > 1 and piece not in _ignored(code) else []
            continue
        for part in _KATAKANA.split(_HIRAGANA.sub(" ", piece)):
            terms += (
                [part] if _KATAKANA.match(part) else [pair for each in part.split() for pair in pairs(each)]
            )
    return tuple(terms)


def stem_of(word: str) -> str:
    """Crude, but the same in every language, so that a short clause needs no right guess at its own."""
    if is_unspaced(word):
        return word[:2]  # Korean adds its grammar to the end.
    if not word.isascii():
        return word[: max(3, min(len(word) - 2, _STEM_LENGTH - 1))]
    return _ENDING.sub("", word)[:_STEM_LENGTH]


def _with_english(code: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys((code, "en"))) if code else CODES


@cache
def _ignored(code: str) -> frozenset[str]:
    return word_set("grammar", code, "en") | word_set("filler", code, "en")


@cache
def _routine(code: str) -> tuple[frozenset[str], tuple[str, ...]]:
    """Stems, and the starts of words."""
    listed = word_set("routine", code, "en") | word_set("chores", code, "en")
    starts = tuple(word.removesuffix("*") for word in listed if word.endswith("*"))
    return frozenset(map(stem_of, listed)), starts


@cache
def _listed_words(code: str) -> re.Pattern[str]:
    listed = list(filter(is_unspaced, _ignored(code) | word_set("routine", code) | word_set("chores", code)))
    return re.compile(f"({'|'.join(sorted(listed, key=lambda word: (-len(word), word))) or '(?!)'})")


@cache
def _clause_break(code: str) -> re.Pattern[str]:
    """A joining word is dropped. One that turns against what follows stays, since it negates that."""
    breaks = [_PUNCTUATION]
    for each in map(language, _with_english(code)):
        edge = r"\s" if each.spaced else ""
        breaks += [f"{edge}{phrase}{edge}" for phrase in each.phrases.joins]
        breaks += [f"{edge}(?={phrase}{edge})" for phrase in each.phrases.contrasts]
        breaks += [rf"^{phrase}[,:，：]?\s" for phrase in each.phrases.asides]
    return re.compile("|".join(breaks), re.IGNORECASE)
