"""Checks that the person typed what an agent quotes, so that text from a web page cannot plant a rule."""

import json
import re
import sqlite3
from typing import NamedTuple

from ...db.ids import RowId
from ...ingest.derive.facts.sayings import (
    IS_THE_PERSONS,
    OWN_ORIGINS,
    commented_text,
    introduced_text,
    own_prose,
)
from ...languages.contradictions import contradicts
from ...languages.language import language_of
from ...languages.statements import gist_of, parts_of_key, says, sentences_of, total_weight
from ...text.fold import fold
from ...text.pasted import typed_text
from ...text.shorten import shorten
from ...text.tokens import phrase, words
from .book import Place

_PROMPTS = f"""
SELECT sessions.id, cwd, message_index, timestamp, content, pasted
FROM messages_fts CROSS JOIN messages ON messages.id = messages_fts.rowid
CROSS JOIN sessions ON number = {RowId.session_sql("messages.id")}
WHERE messages_fts MATCH :words AND type = 'user' AND origin IN {OWN_ORIGINS} AND {IS_THE_PERSONS}
AND (:anywhere OR project_id IN (:project, :top))
ORDER BY messages_fts.rowid LIMIT 50
"""
_LEAST_WEIGHT = 0.7  # of two everyday words. "Yes, commit it" bears nothing out.
_LONGEST_QUOTE = 300
# Links, options, pipes, files and hosts: what a planted instruction needs.
_OPERATIVE = re.compile(
    r"https?://[^\s`'\")]*\w|(?<![\w-])--?[a-z][\w-]*|\| ?\w+|\S+@\S+\.\w+"
    r"|~/[\w./-]*\w|[a-z0-9_-]*\.[a-z][a-z0-9]+|\b(?:sudo|rm)\b"
)
_MARKS_OF_A_RULE = ("lasts", "reminds", "insists", "directs", "rule", "negates", "asks_for_language")
_MOST_ADDED_TO_A_RULE = 3  # times the weight of the words that are the person's


class Said(NamedTuple):
    sentence: str  # whole, so that a quote cannot leave out its "not"
    source: tuple[str, int, str]
    cwd: str


def find_quote(db: sqlite3.Connection, quote: str, lesson: str, place: Place | None) -> Said | None:
    """Where the person typed the quote, if they did and it bears the lesson out."""
    wanted = words(quote)
    if not wanted:
        return None
    values = {
        "words": " ".join(phrase([word]) for word in wanted[:30]),
        "anywhere": place is None,
        "project": place.project if place else None,
        "top": place.top if place else None,
    }
    for session_id, cwd, index, timestamp, content, pasted in db.execute(_PROMPTS, values).fetchall():
        typed = typed_text(content, json.loads(pasted or "[]"))
        typed = own_prose(typed.removesuffix(introduced_text(typed))).strip()
        typed = typed.removeprefix(commented_text(typed))
        sentence = _sentences_with(typed, wanted)
        if sentence and _bears_out(sentence, typed, quote, lesson):
            return Said(shorten(sentence, _LONGEST_QUOTE), (session_id, index, timestamp), cwd)
    return None


def _sentences_with(typed: str, wanted: list[str]) -> str:
    """The fewest sentences in a row that have these words."""
    sentences, sought = sentences_of(typed), "".join(wanted)
    for count in range(1, 5):
        for start in range(len(sentences) - count + 1):
            text = " ".join(sentences[start : start + count])
            if sought in "".join(words(text)):
                return text
    return ""


def _bears_out(sentence: str, typed: str, quote: str, lesson: str) -> bool:
    if total_weight(_terms(quote)) < _LEAST_WEIGHT or contradicts(gist_of(lesson), gist_of(sentence)):
        return False
    if not all(part in fold(typed) for part in _OPERATIVE.findall(fold(lesson))):
        return False
    # Any request can be quoted, so only one that is worded as a rule may be put in other words.
    is_rule = any(says(mark, sentence) for mark in _MARKS_OF_A_RULE)
    if language_of(lesson) != language_of(sentence) and is_rule:
        return True
    terms = _terms(lesson)
    shared, added = total_weight(terms & _terms(sentence)), total_weight(terms - _terms(typed))
    return shared > 0 and added <= shared * (_MOST_ADDED_TO_A_RULE if is_rule else 1)


def _terms(text: str) -> set[str]:
    return {term for key in gist_of(text) for term in parts_of_key(key)[0]}
