"""Gathers each term's entries, within a budget that does not grow with the history.

A term with more entries than its share keeps the newest. Older entries still get credit for it if they hold
a rarer term of the query, or every term, or the whole query literally.
"""

import itertools
import re
from dataclasses import dataclass, field, replace

from ...text.tokens import phrase, words
from .language import STOP_WORDS
from .postings import MESSAGE, Postings
from .query import Query
from .terms import Term, all_term, prefix_term, run_together_term, word_term

TYPICAL_STRENGTH = 0.45  # of one occurrence in an entry of average length
_ENTRIES_A_QUERY = 4000  # for each of the three indexes
_ENTRIES_A_TERM = (200, 1000)
_COUNTED = 8  # times a term's share; any commoner and its weight hardly changes
_FEW = 10
_MANY = 200
_PUNCTUATION = re.compile(r"[^\w\s]")
_LINE_AND_COLUMN = re.compile(r"(:\d+)+:?$")
_MOST_PARTS = 8
_WEIGHT_OF_A_PAIR = 0.2
_NEAR_WORDS = 2
_WEIGHT_OF_A_PART = 0.5
_PARTIAL_WORD_LENGTHS = range(3, 41)
_RUN_TOGETHER_LENGTHS = range(6, 25)
_FEW_KEYWORDS = 2


@dataclass
class TermMatches:
    term: Term
    strengths: dict[int, float] = field(default_factory=dict)
    frequency: int = 0
    cut_kinds: list[int] = field(default_factory=list)


@dataclass
class Matches:
    terms: list[TermMatches]
    literal: set[int]  # entries that may hold the whole query as typed
    complete: set[int]  # entries that hold every word
    partial_words: list[str]  # words that matched only as part of longer ones

    @property
    def is_cut(self) -> bool:
        """Whether older entries with every word may have been left out."""
        essential = [found for found in self.terms if found.term.essential]
        return len(self.complete) >= _ENTRIES_A_TERM[0] and all(found.cut_kinds for found in essential)


def find_matches(postings: Postings, query: Query) -> Matches:
    least, most = _ENTRIES_A_TERM
    share = max(least, min(most, _ENTRIES_A_QUERY // max(len(query.terms), 1)))
    terms: list[TermMatches] = []
    partial_words: list[str] = []
    for term in query.terms:
        # Every holder of a lone name is as good a hit as another; how often it is there says little.
        found = _look_up(postings, term, share, weigh=len(query.terms) > 1 or query.is_plain)
        if not found.strengths and not term.pattern and len(term.words) == 1:
            found = _partial_word(postings, term, share, alone=len(query.terms) == 1)
            partial_words += term.words if found.strengths else []
        elif not found.strengths and term.parts and len(query.terms) == 1:
            found = _inexact_name(postings, query.literal, share) or found
            partial_words += [query.text] if found.strengths else []
        elif not found.strengths and _is_lone_prefix(query):
            found = replace(_scan(postings, term.strings[0], share), term=term)
        elif len(term.words) == 1 and len(query.terms) <= _FEW_KEYWORDS and not query.is_sentence:
            _add_longer_names(postings, found, share)
        terms.append(found)
    if not terms:
        found = _scan(postings, query.literal, share)
        return Matches([found], set(found.strengths), set(found.strengths), [])

    _credit_older_entries(postings, terms, share)
    essential = [found.strengths for found in terms if found.term.essential]
    complete = set(essential[0]).intersection(*essential[1:]) if essential else set()
    literal = _literal_candidates(postings, query, terms, complete, share)
    if len(terms) > 1:
        terms += _close_pairs(postings, terms, share)
        terms += [_look_up(postings, part, share // 2) for part in _parts_of(query.terms)]
    elif len(complete) < _FEW and (loose := _loose_parts(postings, terms[0], share)):
        literal = literal or set(loose[0].strengths)  # The query may start or end inside an identifier.
        terms += loose
    return Matches(terms, literal, complete, partial_words)


def find_exact(postings: Postings, query: Query, least: int, *, as_typed: bool) -> Matches | None:
    """Only the entries that hold the query as a phrase, or else every word; None if under `least` do."""
    share = _ENTRIES_A_TERM[1]
    match = query.literal_match if as_typed else query.every_word
    keys = postings.all_keys(match, share)
    if len(keys) < least or (as_typed and len(keys) > _MANY and _PUNCTUATION.search(query.literal)):
        return None
    found = TermMatches(Term(match), dict.fromkeys(keys, TYPICAL_STRENGTH), len(keys))
    found.cut_kinds = postings.kinds if len(keys) >= share else []
    return Matches([found], set(keys) if as_typed else set(), set(keys), [])


def _look_up(postings: Postings, term: Term, share: int, *, weigh: bool = True) -> TermMatches:
    found = TermMatches(term)
    for kind in postings.kinds:
        keys = postings.keys(kind, term.match, share)
        if len(keys) == share:
            found.cut_kinds.append(kind)
        elif keys and weigh:
            found.strengths |= postings.strengths(kind, term.match, share)
            continue
        # BM25 would first count every match in the index.
        found.strengths |= dict.fromkeys(keys, TYPICAL_STRENGTH)
    found.frequency = len(found.strengths)
    return found


def _partial_word(postings: Postings, term: Term, share: int, *, alone: bool) -> TermMatches:
    [word] = term.words
    if len(word) not in _PARTIAL_WORD_LENGTHS or word.isdigit():
        return TermMatches(term)
    if len(word) > 5 and (found := _look_up(postings, run_together_term(word), share, weigh=False)).strengths:
        return found
    start = prefix_term(word) if alone else Term(f'"{word}"*', strings=(word,))
    if start and (alone or len(word) > 3) and (found := _look_up(postings, start, share)).strengths:
        return found
    return _scan(postings, word, share) if alone and len(word) > 3 else TermMatches(term)


def _is_lone_prefix(query: Query) -> bool:
    """Such as `userprof*`, which may start inside an identifier."""
    strings = query.terms[0].strings if len(query.terms) == 1 and query.text.endswith("*") else ()
    return len(strings) == 1 and len(strings[0]) in _RUN_TOGETHER_LENGTHS


def _add_longer_names(postings: Postings, found: TermMatches, share: int) -> None:
    """`userprofile` is a token of `UserProfile`, but spans two of `getUserProfile`."""
    [word] = found.term.words
    if len(word) not in _RUN_TOGETHER_LENGTHS or not word.isalpha() or found.cut_kinds or found.term.pattern:
        return
    if keys := postings.containing(word, share, among=run_together_term(word).match):
        _credit([found], keys)
        found.term, found.frequency = replace(found.term, strings=(word,)), len(found.strengths)


def _inexact_name(postings: Postings, name: str, share: int) -> TermMatches | None:
    """`18.17.1` in `v18.17.1`, or a path that the history knows by its ending."""
    sequence = words(name)[:_MOST_PARTS]
    inner = sequence[1:] or sequence
    if inner and (keys := postings.containing(name, share, among=phrase(inner).removesuffix("*") + "*")):
        return TermMatches(Term('""', strings=(name,)), dict.fromkeys(keys, TYPICAL_STRENGTH), len(keys))
    folders = re.split(r"[\\/]", _LINE_AND_COLUMN.sub("", name))[-_MOST_PARTS:]
    for start in range(len(folders)):
        if len(ending := words("/".join(folders[start:]))) > 1 and ending != sequence:
            found = _look_up(postings, Term(phrase(ending), words=tuple(ending)), share)
            if found.strengths:
                return found
    return None


def _scan(postings: Postings, text: str, share: int) -> TermMatches:
    keys = postings.containing(text, share) if text else []
    return TermMatches(Term('""', strings=(text,)), dict.fromkeys(keys, TYPICAL_STRENGTH), len(keys))


def _credit_older_entries(postings: Postings, terms: list[TermMatches], share: int) -> None:
    if len(terms) == 1:
        return
    for kind in postings.kinds:
        common = [found for found in terms if kind in found.cut_kinds]
        rare = [found for found in terms if kind not in found.cut_kinds and found.strengths]
        rare = sorted(rare, key=lambda found: found.frequency)[:4]
        any_rare = " OR ".join(found.term.match for found in rare)
        for found in common:
            found.frequency += postings.count(kind, found.term.match, share * _COUNTED) - share
            if rare:
                _credit([found], postings.keys(kind, f"{found.term.match} AND ({any_rare})", 2 * share))
        if common:
            every = " AND ".join(found.term.match for found in terms if found.term.essential)
            _credit([found for found in common if found.term.essential], postings.keys(kind, every, share))


def _credit(terms: list[TermMatches], keys: list[int]) -> None:
    for found in terms:
        found.strengths = dict.fromkeys(keys, TYPICAL_STRENGTH) | found.strengths


def _literal_candidates(
    postings: Postings, query: Query, terms: list[TermMatches], complete: set[int], share: int
) -> set[int]:
    is_one_name = len(terms) == 1 and " " not in query.literal and " AND " not in query.literal_match
    if is_one_name and (query.is_plain or not terms[0].cut_kinds):
        return set(complete)
    if not query.literal_match or not (complete or query.literal_match.count(" ") > 8):
        return set()
    keys = postings.all_keys(query.literal_match, share)
    if len(keys) > _MANY and query.literal.isascii() and _PUNCTUATION.search(query.literal):
        # `.env` is rare among the many that say "env": let SQLite sift them, and more of them.
        longest = max(re.split(r'[\s"\\]', query.literal), key=len)  # JSON escapes the others
        keys = postings.containing(longest, _MANY, among=query.literal_match) + keys[:_FEW]
    _credit([found for found in terms if found.cut_kinds], keys)
    # With the query's first or last word inside an identifier, the phrase fails though the text is there.
    return set(keys) or (set(complete) if len(complete) <= _FEW or is_one_name else set())


def _close_pairs(postings: Postings, terms: list[TermMatches], share: int) -> list[TermMatches]:
    """Words that are neighbours in the query say more when they are near each other in a message too."""
    pairs = []
    for first, second in itertools.pairwise(terms[: _MOST_PARTS + 1] if MESSAGE in postings.kinds else ()):
        are_words = all(found.term.words and not found.term.parts for found in (first, second))
        if are_words and not first.strengths.keys().isdisjoint(second.strengths):
            match = f'NEAR("{first.term.words[0]}" "{second.term.words[0]}", {_NEAR_WORDS})'
            keys = postings.keys(MESSAGE, match, share)
            term = Term(match, weight=_WEIGHT_OF_A_PAIR, essential=False)
            pairs.append(TermMatches(term, dict.fromkeys(keys, TYPICAL_STRENGTH), len(keys)))
    return pairs


def _parts_of(terms: list[Term]) -> list[Term]:
    """The words inside identifiers, which the history may use apart or in another name."""
    whole = {word for term in terms if not term.parts for word in term.words}
    parts = dict.fromkeys(part for term in terms for part in term.parts)
    wanted = [part for part in parts if part not in STOP_WORDS and part not in whole][:_MOST_PARTS]
    return [replace(word_term(part), weight=_WEIGHT_OF_A_PART, essential=False) for part in wanted]


def _loose_parts(postings: Postings, name: TermMatches, share: int) -> list[TermMatches]:
    """For a lone name that is rare or absent: entries with all its parts, or failing that with some."""
    if not (parts := _parts_of([name.term])):
        return []
    together = replace(all_term(parts), weight=_WEIGHT_OF_A_PART, essential=False)
    if (found := _look_up(postings, together, share // 5, weigh=False)).strengths or name.strengths:
        return [found]
    known = [found for part in parts if (found := _look_up(postings, part, share // 2)).strengths]
    # Mostly unknown parts make it another name altogether.
    return known if len(known) > 2 * (len(parts) - len(known)) else []
