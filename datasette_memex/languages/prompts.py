"""What the person's words do: agree, greet, confirm, deny, correct, or ask to take work back."""

import re
from functools import cache

from ..text.fold import fold
from ..text.tokens import UNSPACED
from .language import phrase_pattern, word_set

_LONGEST_REMARK = 60  # characters
_OPENING = 200  # A verdict on the last turn comes first. What follows is a new request, or pasted.
_PIECE = re.compile(f"[{UNSPACED}]+|[^\\W{UNSPACED}]+(?:'[a-z]+)?")
_SENTENCE = re.compile(r"\w.*?(?:[.!?]+(?=\s|$)|[。\n]|$)")
# Where pasted text begins.
_QUOTATION = re.compile(r"(?<=:)(?:[ \t]*\n|  )|^[ \t]*(?:[>$│]|```)", re.MULTILINE)
_CLAUSE_END = re.compile(r"[,;:、{(]| - ")


def only_assents(prompt: str) -> bool:
    """Whether it is a remark such as "yes, go ahead", which means nothing without the turn before it."""
    return _is_made_of(prompt, "assent")


def is_small_talk(prompt: str) -> bool:
    """Whether it only agrees, greets, thanks or says goodbye."""
    return _is_made_of(prompt, "assent", "courtesy")


def request_to_go_on(prompt: str) -> str | None:
    """For "continue" or "where were we?", the rest of the prompt, which may name a subject. Else None."""
    if len(prompt) > _OPENING:
        return None
    text = fold(prompt).strip()
    opening = phrase_pattern("goes_on").search(text)
    is_order = opening and _is_made_of(text[: opening.start()], "assent", "courtesy", "filler", "lead_ins")
    if not (is_order or phrase_pattern("left_off").search(text)):
        return None
    rest = phrase_pattern("goes_on").sub(" ", phrase_pattern("left_off").sub(" ", text))
    return "" if _is_made_of(rest, "assent", "courtesy", "filler", "grammar") else rest


def _is_made_of(prompt: str, *lists: str) -> bool:
    if len(prompt) > _LONGEST_REMARK:
        return False
    known, unspaced = _remark_words(*lists)
    return all(piece in known or not unspaced.sub("", piece) for piece in _PIECE.findall(fold(prompt)))


@cache
def _remark_words(*lists: str) -> tuple[frozenset[str], re.Pattern[str]]:
    known = frozenset().union(*map(word_set, lists))
    unspaced = [word for word in known if re.match(f"[{UNSPACED}]", word)]
    return known, re.compile("|".join(sorted(unspaced, key=lambda word: (-len(word), word))))


def confirms(prompt: str) -> bool:
    """Whether it opens by saying that the agent's work had the wanted effect."""
    for sentence in _opening_sentences(prompt)[:2]:
        if phrase_pattern("confirms").search(sentence):
            is_doubted = "?" in sentence or phrase_pattern("doubts").search(sentence)
            return not is_doubted and not denies(prompt)
    return False


def praises(prompt: str) -> bool:
    """Whether it opens by approving of the work, as "Great. Now the footer" does."""
    opening = " ".join(_opening_sentences(prompt)[:2])
    return bool(phrase_pattern("praises").search(opening)) and not phrase_pattern("objects").search(opening)


def denies(prompt: str) -> bool:
    return what_is_denied(prompt) is not None


def what_is_denied(prompt: str) -> str | None:
    """If it opens by saying that the work had no effect or the answer is wrong: the rest of that clause."""
    return _stated("denies", prompt)


def grants_a_part(prompt: str) -> bool:
    """Whether it says that some of the work is right. Nothing softens an opening "still broken"."""
    first_clause = _CLAUSE_END.split("".join(_opening_sentences(prompt)[:1]))[0]
    words = first_clause if denies(first_clause) else fold(prompt[:_OPENING])
    return phrase_pattern("grants_a_part").search(words) is not None


def what_persists(prompt: str) -> str | None:
    """The rest of the clause, if it says that something still happens or does not work. That may be news."""
    return _stated("persists", prompt)


def _stated(phrases: str, prompt: str) -> str | None:
    """The rest of the clause in which one of the first two sentences states such a phrase as a fact."""
    for sentence in _opening_sentences(prompt)[:2]:
        if found := phrase_pattern(phrases).search(sentence):
            rest = _rest_of_clause(found)
            if not rest.endswith("?") and not phrase_pattern("supposes").search(rest):
                return rest
    return None


def _rest_of_clause(found: re.Match[str]) -> str:
    before = _CLAUSE_END.split(found.string[: found.start()])[-1]
    after = _CLAUSE_END.split(found.string[found.end() :])[0]
    return f"{before} {after}".strip()


def corrects(prompt: str) -> bool:
    """Whether it opens with a change of mind, as "No, use tabs" does."""
    return any(map(phrase_pattern("corrects").search, _opening_sentences(prompt)[:1]))


def what_to_undo(prompt: str) -> str | None:
    """If it asks to take work back: the rest of that clause, which may name the work."""
    for sentence in _opening_sentences(prompt):
        found = phrase_pattern("undoes").search(sentence)
        if found is None:
            continue
        before = _CLAUSE_END.split(sentence[: found.start()])[-1]
        if phrase_pattern("forbids").search(before) or phrase_pattern("supposes").search(sentence):
            continue
        return _rest_of_clause(found)
    return None


def lays_down_a_rule(text: str) -> bool:
    return phrase_pattern("rule").search(fold(text)) is not None


def _opening_sentences(prompt: str) -> list[str]:
    own_words = _QUOTATION.split(fold(prompt[:_OPENING]), maxsplit=1)[0]
    return _SENTENCE.findall(own_words)
