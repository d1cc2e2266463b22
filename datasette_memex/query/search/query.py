"""Reads what was typed into the search box. No text is a syntax error."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from ...languages.queries import AMOUNT, COMMAND, ERROR, FUNCTION_WORDS, OWN_WORDS, REASON
from ...languages.statements import ends_as_question
from ...languages.words import CHINESE_STOP_WORDS
from ...text.controls import strip_controls
from ...text.fold import fold
from ...text.tokens import marked_tokens, phrase, words
from .terms import Term, all_term, any_term, names_in, phrase_term, prefix_term, terms_of

T = TypeVar("T")

_CHUNK = re.compile(r'(?<![^\s(])["“]([^"“”]+)["”](?![^\s)?？.,!])|(\S+)')
_PREFIX = re.compile(r"[\w./-]*\w\*")
_PLAIN_WORDS = re.compile(r"[A-Za-z][a-z]*( [A-Za-z][a-z]*){0,2}")
# `NOT` before these is part of an error message or of SQL.
_AFTER_TEXTUAL_NOT = re.compile(
    r"(NULL|EXISTS|IN|LIKE|BETWEEN|FOUND|ALLOWED|IMPLEMENTED|SUPPORTED|VALID|OK)\b"
)
_NOT_ANY = re.compile(r'\bNOT \(((?:[^\s()"]+|"[^"]+")(?: OR (?:[^\s()"]+|"[^"]+"))+)\)')
_LONGEST_HAN_WORD = 4
_MOST_KEYWORDS = 4
_MOST_TERMS = 40
_WORDS_OF_A_SENTENCE = 6  # outside the quotes
_WEIGHT_OF_THE_WHOLE = 0.5
_MOST_TYPED_WORDS = 30  # More than that, or a line break, and it was pasted.
_LITERAL_WORDS = 16


@dataclass
class Query:
    text: str
    terms: list[Term] = field(default_factory=list)
    excluded: list[Term] = field(default_factory=list)
    literal: str = ""  # folded, single-spaced; text that holds it ranks first
    as_typed: str = ""  # the same before folding
    literal_match: str = ""  # an FTS5 expression for the entries that may hold `literal`
    is_plain: bool = False  # a few ordinary words, whose order and form matter less
    has_operators: bool = False
    is_unfinished: bool = False  # the history has it only with a longer last word

    @cached_property
    def is_question(self) -> bool:
        return ends_as_question(self.text)

    @property
    def is_sentence(self) -> bool:
        """Whether it is a sentence rather than keywords, so that the history may well word it otherwise."""
        chunks = (chunk if chunk.isascii() else fold(chunk) for chunk in self.text.split())
        has_grammar = not FUNCTION_WORDS.isdisjoint(chunks) or CHINESE_STOP_WORDS.search(self.literal)
        return self.is_question or bool(has_grammar)

    @property
    def are_keywords(self) -> bool:
        """A few words, each of which is meant."""
        return sum(term.essential for term in self.terms) <= _MOST_KEYWORDS and not self.is_sentence

    @property
    def is_name(self) -> bool:
        """A single word, identifier or path: something to look up, rather than to ask about."""
        return " " not in self.literal and (len(self.terms) <= 1 or len(self.literal) <= _LONGEST_HAN_WORD)

    @cached_property
    def is_error(self) -> bool:
        return ERROR.search(self.literal[:2000]) is not None

    @cached_property
    def asks_for_a_command(self) -> bool:
        return COMMAND.search(self.literal[:500]) is not None

    @cached_property
    def asks_for_a_reason(self) -> bool:
        return REASON.search(self.literal[:500]) is not None

    @cached_property
    def asks_for_an_amount(self) -> bool:
        return AMOUNT.search(self.literal[:500]) is not None

    @cached_property
    def asks_for_own_words(self) -> bool:
        return OWN_WORDS.search(self.literal[:500]) is not None

    @property
    def every_word(self) -> str:
        """An FTS5 expression for the text that holds every word; '' if the query has none."""
        return " AND ".join(term.match for term in self.terms if term.essential)

    @property
    def required(self) -> list[Term]:
        """Phrases and prefixes."""
        return [term for term in self.terms if term.pattern]


def parse_query(text: str, *, operators: bool = True) -> Query:
    """With `operators` off, quotes, `OR`, `NOT` and `*` are text like any other."""
    text = strip_controls(text).strip()
    query = Query(text)
    if operators and "\n" not in text and len(text.split()) <= _MOST_TYPED_WORDS:
        _read_operators(query)
    else:
        query.terms = [
            term for chunk in _sample(text.split(), 4 * _MOST_TERMS) for term in _in_context(chunk)
        ]
    terms = list({term.match: term for term in query.terms}.values())
    query.terms = _sample([term for term in terms if not term.is_stop_word] or terms, _MOST_TERMS)

    quoted = _CHUNK.fullmatch(text) if query.has_operators else None
    literal = " ".join((quoted[1] if quoted and quoted[1] else text).split())
    if sequence := words(literal[:1000]):
        literal = literal.rstrip("?？ ")
        marks = [f'"{token}"' for token in marked_tokens(literal)[:4]]
        query.literal_match = " AND ".join([phrase(sequence[:_LITERAL_WORDS]), *marks])
    query.as_typed, query.literal = literal, fold(literal)
    query.is_plain = _PLAIN_WORDS.fullmatch(literal) is not None and not query.has_operators
    return query


def _sample(items: list[T], most: int) -> list[T]:
    """A pasted error says most at its start and its end."""
    return items if len(items) <= most else items[: most // 2] + items[-(most // 2) :]


def _read_operators(query: Query) -> None:
    chunks = _CHUNK.findall(
        _NOT_ANY.sub(lambda group: "NOT " + group[1].replace(" OR ", " NOT "), query.text)
    )
    groups: list[list[list[Term]]] = []  # alternatives, each a list of terms
    pending = ""
    cites = sum(bare not in ("", "OR", "NOT", "AND") for _, bare in chunks) >= _WORDS_OF_A_SENTENCE
    for place, (quoted, bare) in enumerate(chunks):
        following = chunks[place + 1][1] if place + 1 < len(chunks) else None
        leads = bare == "NOT" and place + 2 < len(chunks) and not (following or "").isupper()
        is_between = (groups or leads) and following is not None and pending != "NOT"
        is_textual = bare == "NOT" and _AFTER_TEXTUAL_NOT.match(following or "")
        if bare in ("OR", "NOT", "AND") and is_between and not is_textual:
            pending, query.has_operators = bare, True
            continue
        if quoted and cites and pending not in ("NOT", "OR") and following != "OR":
            groups.append([_quotation(quoted)])
            continue
        special = phrase_term(quoted) if quoted else prefix_term(bare) if _PREFIX.fullmatch(bare) else None
        query.has_operators |= special is not None
        if not (terms := [special] if special else terms_of(bare)):
            continue
        if not (special or pending in ("NOT", "OR") or following == "OR") and len(chunks) > 1:
            terms = _in_context(bare)
        if pending == "NOT":
            query.excluded.append(_whole(terms))
        elif pending == "OR":
            groups[-1].append(terms)
        else:
            groups.append([terms])
        pending = ""
    for group in groups:
        query.terms += group[0] if len(group) == 1 else [any_term([_whole(terms) for terms in group])]


def _quotation(text: str) -> list[Term]:
    """Quotes inside a sentence cite a title or a message, perhaps loosely: preferred, but not required."""
    whole = phrase_term(text)
    terms = [term for chunk in text.split() for term in _in_context(chunk)]
    return [*([replace(whole, pattern="", essential=False)] if whole and len(terms) > 1 else []), *terms]


def _in_context(chunk: str) -> list[Term]:
    """Among other words, an expression or a path is seldom meant letter for letter, so its names count."""
    terms, names = terms_of(chunk), names_in(chunk)
    if not names or all(name.is_stop_word for name in names):
        return terms
    whole = [replace(term, weight=_WEIGHT_OF_THE_WHOLE, essential=False, parts=()) for term in terms]
    return whole + [replace(name, weight=len(names) ** -0.25) for name in names]


def _whole(terms: list[Term]) -> Term:
    return all_term([term for term in terms if term.essential][:_MOST_TERMS])
