"""Stage 1 of a search: the entries that could be hits, with how strongly each holds each term.

A rare term brings all its entries. Of the messages with common terms, BM25 weighs every one and the best are
kept. Tool output is too large for that, so of the calls and asides with common terms the newest are kept.
"""

import heapq
import itertools
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ...languages.words import STOP_WORDS
from ...text.error_lines import error_lines
from ...text.fold import fold
from ...text.tokens import phrase
from ..work.commits import commit_calls
from . import spelling
from .entries import Entries
from .postings import CALL, KIND_MASK, MESSAGE, SESSION_SHIFT, Postings
from .query import Query
from .terms import Term, all_term, run_together_term, word_term
from .weights import HIT

TYPICAL_STRENGTH = 0.45  # of one occurrence in an entry of average length
_STRENGTH_OF_OTHER_SPELLING = 0.2
MOST_ENTRIES = 1000  # of one kind that a term brings
_LEAST_ENTRIES = 200  # however many terms the query has
_ENTRIES_A_QUERY = 4000
_COUNTED = 8  # times a term's share; any commoner and its weight hardly changes
_PLENTY = 5
_FEW = 10
_MANY = 200
_MOST_PARTS = 8
_RUN_TOGETHER_LENGTHS = range(6, 25)
_PUNCTUATION = re.compile(r"[^\w\s]")


@dataclass
class Holders:
    """The entries that hold one term."""

    term: Term
    strengths: dict[int, float] = field(default_factory=dict)
    frequency: int = 0
    common_in: list[int] = field(default_factory=list)  # kinds of entry with too many to take them all

    @classmethod
    def of(cls, term: Term, keys: list[int]) -> "Holders":
        return cls(term, dict.fromkeys(keys, TYPICAL_STRENGTH), len(keys))

    def credit(self, keys: Iterable[int]) -> None:
        self.strengths = dict.fromkeys(keys, TYPICAL_STRENGTH) | self.strengths


@dataclass
class Candidates:
    terms: list[Holders] = field(default_factory=list)
    literal: set[int] = field(default_factory=set)  # may hold the whole query as typed
    complete: set[int] = field(default_factory=set)  # hold every word
    commits: set[int] = field(default_factory=set)  # calls that made a commit that the query names
    absent: list[Term] = field(default_factory=list)  # in no entry, in any form
    partial_words: list[str] = field(default_factory=list)  # found only inside longer ones
    is_unfinished: bool = False  # `literal` holds the query only with a longer last word
    calls_since: str = ""  # calls and asides with every word were left out if they are older than this
    messages_since: str = ""  # of the messages with every word, only the best are kept if they are older

    def best_coverage(self, sums: dict[int, float]) -> float:
        """The greatest share of the terms that one of the leading entries holds."""
        leaders = heapq.nlargest(_FEW, sums, key=sums.__getitem__)
        held = (sum(each.term.weight for each in self.terms if key in each.strengths) for key in leaders)
        return max(held, default=0.0) / (sum(each.term.weight for each in self.terms) or 1.0)

    def are_scattered(self) -> bool:
        """Whether no session has all the words, even in different places."""
        essential = [holders for holders in self.terms if holders.term.essential]
        if self.complete or self.literal or not essential or any(holders.common_in for holders in essential):
            return False
        return not set.intersection(*({key >> SESSION_SHIFT for key in each.strengths} for each in essential))

    def fullest(self) -> set[int]:
        """The entries with every word; failing that, those with the most."""
        counts = Counter(key for holders in self.terms for key in holders.strengths)
        most = max(counts.values(), default=0)
        fullest = self.complete or {key for key, count in counts.items() if count == most}
        for name in self._compound_names():
            fullest = fullest & name.strengths.keys() or fullest
        return fullest

    def names_missing_from(self, keys: set[int]) -> list[str]:
        """The identifiers and paths of the query that none of these entries holds whole."""
        return [name.term.typed for name in self._compound_names() if keys.isdisjoint(name.strengths)]

    def _compound_names(self) -> list[Holders]:
        return [
            each
            for each in self.terms
            if each.term.typed and (each.term.parts or not each.term.essential) and not each.common_in
        ]


def find_candidates(postings: Postings, query: Query) -> Candidates:
    if not query.terms:  # Only punctuation, which the index does not hold.
        keys = postings.containing(query.literal, MOST_ENTRIES) if query.literal else []
        return Candidates([Holders.of(Term('""', strings=(query.literal,)), keys)], set(keys), set(keys))
    return _Gatherer(postings, query).gather()


def find_pasted_line(postings: Postings, query: Query) -> Candidates | None:
    """Where a line is found several times over, entries with only some of its words are noise."""
    if len(query.terms) < 2 or query.is_plain or query.excluded or not query.literal_match:
        return None
    if query.has_operators and not error_lines(query.text):  # An error's quotes and stars are its own.
        return None
    if query.is_question:  # A question asked before wants its answers.
        return None
    keys = postings.all_keys(query.literal_match, _MANY)
    if not _PLENTY <= len(keys) < _MANY:
        return None
    entries = Entries(postings.db)
    loaded = (entries.load(key) for key in keys[:_FEW])
    if not any(entry and not entry.is_in_recall_turn and entry.holds(query) for entry in loaded):
        return None
    complete = {*keys, *postings.all_keys(query.every_word, _MANY)}
    return Candidates([Holders.of(Term(query.every_word), list(complete))], set(keys), complete)


def find_inside_words(postings: Postings, query: Query) -> Candidates | None:
    """The last resort for a lone word that is nowhere: scan far more of the history than is quick."""
    [term] = query.terms
    inside = spelling.inner_text(term, query)
    keys = postings.containing(inside, _MANY, deep=True) if inside and postings.is_large() else []
    holders = Holders.of(replace(term, strings=(inside,)), keys)
    return Candidates([holders], set(keys), set(keys), partial_words=[inside]) if keys else None


class _Gatherer:
    def __init__(self, postings: Postings, query: Query) -> None:
        self._postings, self._query = postings, query
        self._share = max(_LEAST_ENTRIES, min(MOST_ENTRIES, _ENTRIES_A_QUERY // len(query.terms)))
        if self._is_known_error():  # Entries with only some of its words matter little.
            self._share = _LEAST_ENTRIES
        self._found = Candidates()

    def _is_known_error(self) -> bool:
        query = self._query
        is_pasted = len(query.terms) > 2 and not query.is_plain and bool(error_lines(query.text))
        return is_pasted and bool(self._postings.all_keys(query.literal_match, 1))

    def gather(self) -> Candidates:
        query, found = self._query, self._found
        # Every holder of a lone name is as good a hit as another; how often it is there says little.
        weigh = len(query.terms) > 1 or query.is_plain
        found.terms = [self._look_up(term, weigh=weigh) for term in query.terms]
        for holders in found.terms:
            self._add_commits(holders)
        found.literal = set(self._literal_keys())
        found.terms = [self._with_near_forms(holders) for holders in found.terms]
        if query.are_keywords:
            for first, second in itertools.pairwise(found.terms):
                self._add_written_together(first, second)
        for kind in self._postings.kinds:
            self._add_common_terms(kind)
        essential = [holders.strengths for holders in found.terms if holders.term.essential]
        found.complete = set(essential[0]).intersection(*essential[1:]) if essential else set()
        if len(query.terms) > 1:
            found.terms += self._close_pairs()
            found.terms += [self._look_up_part(part) for part in _parts_of(query.terms)]
        else:
            self._add_to_lone_term()
        return found

    def _look_up(self, term: Term, *, weigh: bool = True) -> Holders:
        holders = Holders(term)
        for kind in self._postings.kinds:
            keys = self._postings.keys(kind, term.match, self._share)
            holders.frequency += len(keys)
            if len(keys) == self._share:
                holders.common_in.append(kind)
            elif keys and weigh:
                holders.strengths |= self._postings.strengths(kind, term.match)
            else:
                holders.credit(keys)
        return holders

    def _add_commits(self, holders: Holders) -> None:
        """The call may have printed fewer digits of the hash than the query has, or more."""
        typed = holders.term.typed.lower()
        keys = self._postings.passing(CALL, commit_calls(self._postings.db, typed))
        if keys:
            self._found.commits.update(keys)
            holders.credit(keys)
            holders.frequency += len(keys)
            holders.term = replace(holders.term, strings=(typed, typed.lstrip("^")[:7]))

    def _look_up_part(self, part: Term) -> Holders:
        """Look up a part of an identifier. It is weak evidence, so a common one brings no entries."""
        holders = self._look_up(part)
        holders.frequency += self._share * len(holders.common_in)
        return holders

    def _literal_keys(self) -> list[int]:
        """Entries that may hold the query as typed, though it start or end inside a word."""
        postings, query, terms = self._postings, self._query, self._found.terms
        if not query.literal_match:
            return []
        is_one_name = len(terms) == 1 and " " not in query.literal and " AND " not in query.literal_match
        if is_one_name and terms[0].frequency and (query.is_plain or not terms[0].common_in):
            return []  # Its holders are those entries.
        keys = postings.all_keys(query.literal_match, self._share)
        if len(keys) > _MANY and query.literal.isascii() and _PUNCTUATION.search(query.literal):
            # `.env` is rare among the many that say "env": let SQLite sift them, and more of them.
            sifted = postings.containing(query.literal, _MANY, among=query.literal_match)
            return sifted + keys[:_FEW]
        if keys or query.has_operators:
            return keys
        has_absent_end = not (terms[0].frequency and terms[-1].frequency)
        keys = spelling.find_cut_text(postings, query.as_typed, self._share, eagerly=has_absent_end)
        if keys or has_absent_end:
            return keys
        # The last piece is a word somewhere, but here it may be only the start of one.
        keys = spelling.find_unfinished_text(postings, query.as_typed, self._share)
        terms[-1].credit(keys)
        self._found.is_unfinished = bool(keys)
        return keys

    def _with_near_forms(self, holders: Holders) -> Holders:
        """Give a term that is nowhere the entries of the text that was probably meant."""
        query, term = self._query, holders.term
        if holders.frequency:
            if len(query.terms) <= 2 and not query.is_sentence:
                self._add_longer_names(holders)
            if query.are_keywords:
                self._add_written_apart(holders)
            return holders
        inflected = None if query.is_name else spelling.other_endings(term)
        if inflected and not self._found.literal:
            holders_of_root = self._look_up(inflected)
            if holders_of_root.frequency:
                return holders_of_root
        if self._found.literal:
            near: Holders | None = Holders.of(replace(term, strings=term.words), list(self._found.literal))
        else:
            near = self._near_form(term)
        if near is None:
            self._found.absent.append(term)
        elif term.typed and not term.pattern:
            self._found.partial_words.append(term.typed)
        return near or holders

    def _near_form(self, term: Term) -> Holders | None:
        is_alone = len(self._query.terms) == 1
        for form in spelling.near_forms(term, is_alone=is_alone):
            holders = self._look_up(form)
            if holders.frequency:
                return holders
        inside = fold(term.typed)
        keys = spelling.find_by_start(
            self._postings, term, self._share, is_last=term is self._query.terms[-1]
        )
        if not keys and is_alone:
            inside = spelling.inner_text(term, self._query)
            keys = self._postings.containing(inside, self._share) if inside else []
        return Holders.of(replace(term, strings=(inside,)), keys) if keys else None

    def _add_longer_names(self, holders: Holders) -> None:
        """`userprofile` is a token of `UserProfile`, but spans two of `getUserProfile`."""
        word = holders.term.words[0] if len(holders.term.words) == 1 else ""
        if len(word) not in _RUN_TOGETHER_LENGTHS or not (word.isascii() and word.isalpha()):
            return
        if holders.common_in or holders.term.pattern:
            return
        keys = self._postings.containing(word, self._share, among=run_together_term(word).match)
        if keys:
            holders.credit(keys)
            holders.term, holders.frequency = replace(holders.term, strings=(word,)), len(holders.strengths)

    def _add_written_apart(self, holders: Holders) -> None:
        """`worktree` also finds "work tree"."""
        for halves in spelling.halves_of(self._postings, holders.term):
            self._add_other_spelling(holders, halves)

    def _add_written_together(self, first: Holders, second: Holders) -> None:
        """`work tree` also finds "worktree"."""
        if spelling.is_plain_word(first.term) and spelling.is_plain_word(second.term):
            for holders in (first, second):
                self._add_other_spelling(holders, [(first.term.typed + second.term.typed).lower()])

    def _add_other_spelling(self, holders: Holders, sequence: list[str]) -> None:
        keys = self._postings.all_keys(phrase(sequence), _MANY)
        if keys:
            holders.strengths = dict.fromkeys(keys, _STRENGTH_OF_OTHER_SPELLING) | holders.strengths
            holders.frequency = max(holders.frequency, len(holders.strengths))
            holders.term = replace(holders.term, strings=(*holders.term.strings, " ".join(sequence)))
            self._found.absent = [term for term in self._found.absent if term.match != holders.term.match]

    def _add_common_terms(self, kind: int) -> None:
        postings, found, share = self._postings, self._found, self._share
        common = [holders for holders in found.terms if kind in holders.common_in]
        if not common:
            return
        rare = [holders for holders in found.terms if holders.strengths and kind not in holders.common_in]
        essential = [holders for holders in found.terms if holders.term.essential]
        every_word = " AND ".join(holders.term.match for holders in essential)
        literal = {key for key in found.literal if key & KIND_MASK == kind}
        if len(found.terms) > 1:
            for holders in common:
                holders.frequency += postings.count(kind, holders.term.match, share * _COUNTED) - share
        if kind == MESSAGE:
            complete, since = postings.newest(kind, every_word, share)
            found.messages_since = since
            keys = {*literal, *complete, *postings.best(kind, every_word if since else _any(common), share)}
            keys.update(key for holders in rare for key in holders.strengths if key & KIND_MASK == kind)
            for holders in common:
                holders.strengths |= postings.strengths(kind, holders.term.match, among=keys)
            return
        complete, since = postings.newest(kind, every_word, share)
        found.calls_since = max(found.calls_since, since)
        rarest = sorted(rare, key=lambda holders: holders.frequency)[:4]
        for holders in common:
            holders.credit([*literal, *(complete if holders.term.essential else ())])
            if rarest:
                holders.credit(postings.keys(kind, f"{holders.term.match} AND ({_any(rarest)})", 2 * share))
            elif len(complete) < _FEW:
                holders.credit(postings.newest(kind, holders.term.match, share)[0])

    def _close_pairs(self) -> list[Holders]:
        """Words that are neighbours in the query say more when they are near each other in a message too."""
        pairs = []
        terms = self._found.terms[: _MOST_PARTS + 1] if MESSAGE in self._postings.kinds else []
        for first, second in itertools.pairwise(terms):
            are_words = all(holders.term.words and not holders.term.parts for holders in (first, second))
            if are_words and not first.strengths.keys().isdisjoint(second.strengths):
                match = f'NEAR("{first.term.words[0]}" "{second.term.words[0]}", 2)'
                term = Term(match, weight=HIT.close_pair, essential=False)
                keys = self._postings.keys(MESSAGE, match, self._share)
                if len(keys) < self._share:  # Part of a commoner pair's entries would favour the newest.
                    pairs.append(Holders.of(term, keys))
        return pairs

    def _add_to_lone_term(self) -> None:
        """For a name that is rare or absent: entries with all its parts, or failing that with some."""
        found = self._found
        [name] = found.terms
        if " AND " not in self._query.literal_match:
            found.literal = found.literal or set(found.complete)
        parts = _parts_of([name.term])
        if not parts or len(found.complete) >= _FEW:
            return
        together = replace(all_term(parts), weight=HIT.name_part, essential=False)
        keys = self._postings.all_keys(together.match, _MANY)
        if keys or name.strengths:
            found.terms.append(Holders.of(together, keys))
            found.literal = found.literal or set(keys)
            return
        known = [holders for holders in map(self._look_up_part, parts) if holders.frequency]
        if len(known) > 2 * (len(parts) - len(known)):  # Mostly unknown parts make it another name.
            found.terms += known


def _parts_of(terms: list[Term]) -> list[Term]:
    """The words inside identifiers, which the history may use apart or in another name."""
    whole = {word for term in terms if not term.parts for word in term.words}
    parts = dict.fromkeys(part for term in terms for part in term.parts)
    wanted = [part for part in parts if part not in STOP_WORDS and part not in whole][:_MOST_PARTS]
    return [replace(word_term(part), weight=HIT.name_part, essential=False) for part in wanted]


def _any(terms: list[Holders]) -> str:
    return " OR ".join(holders.term.match for holders in terms)
