"""Weighs the words of a sentence for whether it states a standing rule.

Most rules have no word that gives them away, as in "deps go through uv here". So each word and each pair of
neighbours has a small weight, which benchmarks/fit_cues.py has fitted to sentences with and without a rule.
"""

import math
import re
from collections.abc import Container, Iterable, Mapping
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ..text.fold import fold

LANGUAGES = ("en", "zh")
WEIGHTS_FILE = Path(__file__).with_name("cues.txt")
BIAS = "(any)"  # the cue that every text has
UNIT = 100  # The file has whole hundredths.

_TOKEN = re.compile(r"`[^`]*`|[\u4e00-\u9fff]|[\w@%~./-]*[a-z0-9/](?:'[a-z]+)?|[?!:]", re.ASCII)
_CODE = re.compile(r"[`_@%~./]|^-")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|ly|s)$")
_UNKNOWN = "*"
_DAMPING = 0.4  # A sum is divided by this power of the count of its cues, so that length alone earns little.


class Odds:
    """The least scores of a sentence, in log odds."""

    POSSIBLE_ORDER = 0
    LIKELY_ORDER = 1
    LIKELY_POINTING_ORDER = 2  # one with a "this" or a name from the code
    POSSIBLE_STATEMENT = 2
    LASTING = 2  # It needs no trial.
    SURE = 3
    BEYOND_DOUBT = 4  # It may also have words of the product, or open as a report does.


class Weights(NamedTuple):
    of_sentence: Mapping[str, float]  # for stating a rule
    of_clause: Mapping[str, float]  # for being part of that rule, and not of the task beside it


@cache
def weights() -> Weights:
    lines = WEIGHTS_FILE.read_text(encoding="utf-8").splitlines()
    rows = [line.split("\t") for line in lines[1:]]
    return Weights(*({row[0]: int(row[column]) / UNIT for row in rows} for column in (1, 2)))


def tokens_of(clause: str) -> list[str]:
    """Words and Han characters. All numbers are one token, and so are all names of files and options."""
    found = (token.replace("'", "") for token in _TOKEN.findall(fold(clause)))
    return ["#" if token[0].isdigit() else "`" if _CODE.search(token) else token for token in found]


def cues_of(clause: str, code: str, known: Container[str]) -> set[str]:
    """`known` are the words that have a weight of their own."""
    tokens = tokens_of(clause)
    endings = {f"-{ending[0]}" for ending in map(_ENDING.search, tokens) if ending}
    if code == "zh":  # An English word there is a name, and says nothing of the sentence's grammar.
        tokens = [_UNKNOWN if token.isascii() and token[0].isalpha() else token for token in tokens]
        endings = set()
    tokens = [token if token in known or not token.isascii() else _UNKNOWN for token in tokens]
    cues = {*tokens, *endings, *map(" ".join, pairwise(["^", *tokens, "$"]))}
    return {f"zh {cue}" if code == "zh" and cue.isascii() else cue for cue in cues}


def damping_of(count: int) -> float:
    return float(max(count, 1) ** -_DAMPING)


def score_of(cues: Iterable[str], weight_of: Mapping[str, float]) -> float:
    """In log odds."""
    found = [weight_of.get(cue, 0) for cue in cues]
    return weight_of[BIAS] + math.fsum(found) * damping_of(len(found))


class Weighing(NamedTuple):
    score: float  # of the whole sentence
    places: range  # of the clauses that state the rule


def weigh(clauses: list[str], code: str) -> Weighing | None:
    """None if their sentence states no rule, or is in a language that has no weights."""
    if code not in LANGUAGES:
        return None
    of_sentence, of_clause = weights()
    cues = [cues_of(clause, code, of_sentence) for clause in clauses]
    score = score_of(set().union(*cues), of_sentence)
    if score < Odds.POSSIBLE_ORDER:
        return None
    places = [place for place, each in enumerate(cues) if score_of(each, of_clause) > 0]
    return Weighing(score, range(places[0], places[-1] + 1)) if places else None
