"""What an earlier turn came to, in a few sentences."""

import re
import sqlite3

from ..languages.prompts import corrects, what_is_denied, what_persists
from ..languages.replies import announces_more
from ..languages.statements import SENTENCE_END, says
from ..languages.subject import Term, is_specific, subject_of, weight_in, weight_of
from ..query.turns import Turn, replacement_of, text_of, turn_after, turns_before
from ..text.prompts import gist
from ..text.shorten import shorten

_CODE_BLOCK = re.compile(r"```\w*\n?(.*?)(?:```|\Z)", re.DOTALL)
_TABLE_HEAD = re.compile(r"^\|.*\n[-|: ]+$", re.MULTILINE)
_TABLE_ROW = re.compile(r"^\|(.*)\|[ \t]*$", re.MULTILINE)
_LONGEST_CODE = 120  # A short block is often the answer, such as a command. A long one is a listing.
MOST_TURNS = 4
_LONGEST_INTERVIEW = 40  # turns. An agent that plans may ask one question after another.
_FINDINGS_BEFORE_A_QUESTION = 400  # characters. A shorter reply is only the question.
_BEARING_SHARE = 0.6
LONGEST_ANSWER = 120  # characters. A longer prompt after a question often starts something new.
_SUBSTANTIAL_REPLY = 80  # characters. A shorter last reply is often just "Done."
_SHORTEST_SENTENCE = 12  # bytes, which leaves out "Perfect!" but not a short sentence of Chinese

_REPLIES = """
SELECT substr(content, 1, 6000) FROM messages
WHERE id BETWEEN ? AND ? AND type = 'assistant' AND content != '' AND NOT withdrawn ORDER BY id DESC LIMIT 100
"""


def closing_turn(db: sqlite3.Connection, turn: Turn) -> Turn | None:
    """The turn in which the matter ended: this one, or the one that replaced, corrected or finished it.

    None if it was left open.
    """
    closing = None
    for _ in range(MOST_TURNS):
        if turn.is_overruled:
            replacement = replacement_of(db, turn)
            closing, turn = None, replacement.turn if replacement else turn
        if _has_a_result(db, turn):
            closing = turn
        following = turn_after(db, turn)
        if following is None:
            break
        request = text_of(db, following.request_id)
        if corrects(request):
            if closing is not turn:  # With no result to correct, "never mind" may drop the whole matter.
                return None
            closing = None
        elif closing is turn and _casts_doubt(request, text_of(db, turn.request_id)):
            return None
        elif not _goes_on(turn, request):
            break
        turn = following
    return closing


def opening_turn(db: sqlite3.Connection, turn: Turn) -> Turn:
    """The turn in which the matter began: this one, unless its request is only "option 2" or "commit"."""
    if is_specific(text_of(db, turn.request_id)):
        return turn
    standing = (each for each in reversed(turns_before(db, turn, _LONGEST_INTERVIEW)) if not each.withdrawn)
    return next((each for each in standing if is_specific(text_of(db, each.request_id))), turn)


def _has_a_result(db: sqlite3.Connection, turn: Turn) -> bool:
    if turn.ending == "question":
        return len(text_of(db, turn.conclusion_id)) >= _FINDINGS_BEFORE_A_QUESTION
    return turn.conclusion_id is not None and turn.status in (None, "confirmed")


def _casts_doubt(request: str, asked_before: str) -> bool:
    """Whether it complains of the work before. A status must be sure, but doubt is enough for silence."""
    complaint = what_is_denied(request)
    if complaint is not None and not is_specific(complaint):
        return True
    terms = subject_of(complaint or what_persists(request) or "").terms
    return weight_in(asked_before, terms) >= 1


def _goes_on(turn: Turn, request: str) -> bool:
    """Whether the next request is part of the same matter. After a question, the conclusion answers that."""
    may_go_on = len(request) <= LONGEST_ANSWER if turn.ending == "question" else turn.was_overtaken
    return may_go_on and not subject_of(request).asks


def conclusion_of(db: sqlite3.Connection, turn: Turn, terms: list[Term], length: int) -> str:
    """The turn's conclusion, or as much of it as bears on the terms."""
    last, *before = (text for (text,) in db.execute(_REPLIES, (turn.request_id, turn.conclusion_id)))
    earlier = [reply for reply in reversed(before) if not announces_more(reply)]
    if earlier and len(last) < _SUBSTANTIAL_REPLY:
        last = f"{earlier.pop()}\n{last}"
    conclusion = _condensed(last, terms, length)
    # A short report of success leaves room for the diagnosis, which came before the work.
    room = length - len(conclusion) - len(" … ")
    diagnosis = max(reversed(earlier), key=lambda reply: weight_in(reply, terms), default="")
    if room >= _SUBSTANTIAL_REPLY and weight_in(diagnosis, terms) > weight_in(last, terms):
        return f"{shorten(_condensed(diagnosis, terms, room), room)} … {conclusion}"
    return conclusion


def bears_on(text: str, terms: list[Term]) -> bool:
    """Whether it has most of the words among these terms."""
    words = [term for term in terms if term.counts_if_absent]
    return weight_in(text, words) >= _BEARING_SHARE * weight_of(words)


def _condensed(reply: str, terms: list[Term], length: int) -> str:
    """The first sentences and those with the terms, in their order."""
    parts = [gist(part, length) for part in SENTENCE_END.split(as_prose(reply)) if part.strip()]
    sentences = [part for part in parts if len(part.encode()) >= _SHORTEST_SENTENCE] or parts

    def bearing(place: int) -> float:
        return weight_in(sentences[place], terms) + 2 / (1 + place)  # A reply tends to lead with its result.

    chosen: set[int] = set()
    for place in sorted(range(len(sentences)), key=bearing, reverse=True):
        fits = len(sentences[place]) + 3 <= length or not chosen
        if fits and _says_something(sentences[place], terms):
            chosen.add(place)
            length -= len(sentences[place]) + 3
    return " ".join(
        sentences[place] if place == 0 or place - 1 in chosen else f"… {sentences[place]}"
        for place in sorted(chosen)
    ) or " ".join(sentences)


def _says_something(sentence: str, terms: list[Term]) -> bool:
    """Unlike "Good question." or "Here is a summary:". A "no" may be the whole answer."""
    return bool(weight_in(sentence, terms)) or is_specific(sentence) or says("negates", sentence)


def as_prose(reply: str, *, cut_listings: bool = False) -> str:
    """With tables and short code blocks as running text. A longer block is left out, or else cut."""
    text = _CODE_BLOCK.sub(_start_of_code if cut_listings else _short_code, reply)
    return _TABLE_ROW.sub(_row_as_sentence, _TABLE_HEAD.sub("", text))


def _start_of_code(block: re.Match[str]) -> str:
    return f"`{shorten(block[1], _LONGEST_CODE)}`"


def _row_as_sentence(row: re.Match[str]) -> str:
    return ", ".join(filter(None, map(str.strip, row[1].split("|")))) + ";"


def _short_code(block: re.Match[str]) -> str:
    code = " ".join(block[1].split())
    return f"`{code}`" if len(code) <= _LONGEST_CODE else ""
