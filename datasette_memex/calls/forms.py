"""Ways to write down one step of a command: for a reader, and so that it is known when it is run again."""

import re
from functools import lru_cache
from itertools import filterfalse

from ..text.paths import base_name
from .programs import ASSIGNMENT
from .shell import Step, steps_of
from .verbs import verb_first

_SUBCOMMAND = re.compile(r"[a-z][a-z0-9:_-]*")
_ABSOLUTE = re.compile(r"[/~]|[A-Za-z]:[\\/]")
_NUMBER = re.compile(r"\b[0-9a-f]*\d[0-9a-f]*\b")
_NEEDS_QUOTES = re.compile(r"[\s|&;<>()'\"]")
_SUBSTITUTION = re.compile(r"\$\(.*\)")
_PIECE = re.compile(r"[^\W_]+")
_LONGEST_WORD = 60
_LONGEST_STEP = 110
_MOST_WORDS = 12
_MOST_SUBCOMMANDS = 2


def first_step(command: str) -> Step:
    """An empty one if there is none, as in a comment."""
    return next(iter(steps_of(command)), Step([]))


def program_of(step: Step) -> str:
    """The first word that the shell looks up, which may be a wrapper such as `sudo`."""
    return next(filterfalse(ASSIGNMENT.match, step.words), "")


def launcher_of(step: Step) -> list[str]:
    """The words up to the program itself, as in `uv run pytest`."""
    return step.words[: len(step.words) - len(step.bare) + 1]


def head_of(step: Step) -> list[str]:
    """The program and its subcommands, as in `gh pr diff`."""
    head = step.bare[:1]
    if step.effect == "looks" and head != ["git"]:
        return head  # What follows `cat` or `grep` is no subcommand.
    for word in verb_first(step.bare)[1 : 1 + _MOST_SUBCOMMANDS]:
        if not _SUBCOMMAND.fullmatch(word):
            break
        head.append(word)
    return head


def form_of(step: Step) -> str:
    """The step without what changes from run to run: numbers, folders of absolute paths, and prose."""
    if step.effect == "looks" and step.bare[:1] != ["git"]:
        options = sorted({word.partition("=")[0] for word in step.bare if word.startswith("-")})
        return " ".join([*launcher_of(step), *(option for option in options if not option[1:].isdigit())])
    own_options = len(step.bare) - len(verb_first(step.bare))  # They must not crowd out the verb.
    return " ".join(map(_lasting, step.words[: _MOST_WORDS + own_options]))


def is_absolute(path: str) -> bool:
    return _ABSOLUTE.match(path) is not None


@lru_cache(maxsize=1024)  # Commands differ, but share most of their words.
def _lasting(word: str) -> str:
    if " " in word or "\n" in word or len(word) > 2 * _LONGEST_WORD:
        return "…"
    return _NUMBER.sub("N", base_name(word) if is_absolute(word) else word)


def written(step: Step, *, whole: bool = False) -> str:
    """The step as it could be typed. Unless it must be `whole`, long arguments are left out."""
    if whole:
        return " ".join(_quoted(word, step) for word in step.words)
    shown: list[str] = []
    for word in step.words:
        text = _quoted(word, step) if _is_short(word) else "…"
        if len(shown) > _MOST_SUBCOMMANDS and sum(map(len, shown)) + len(text) > _LONGEST_STEP:
            return " ".join([*shown, "…"])
        shown.append(text)
    return " ".join(shown)


def _is_short(word: str) -> bool:
    if "\n" in word or len(word) > 2 * _LONGEST_WORD:
        return False
    is_path = is_absolute(word.rpartition("=")[2])  # It may have spaces.
    is_prose = " " in _SUBSTITUTION.sub("", word) and not is_path
    return not is_prose or len(word) <= _LONGEST_WORD // 2


def _quoted(word: str, step: Step) -> str:
    if word in step.as_typed:
        return step.as_typed[word]
    if word and word[0] != "#" and not _NEEDS_QUOTES.search(word):
        return word
    name = ASSIGNMENT.match(word)
    start, value = (name[0], word[name.end() :]) if name else ("", word)
    if "'" not in value and '"' in value:
        return f"{start}'{value}'"
    escaped = value.replace('"', '\\"')
    return f'{start}"{escaped}"'


def likeness(form: str, other: str) -> float:
    """The share of their words and parts of words that two forms have in common."""
    mine, theirs = set(_PIECE.findall(form)), set(_PIECE.findall(other))
    return len(mine & theirs) / (len(mine | theirs) or 1)
