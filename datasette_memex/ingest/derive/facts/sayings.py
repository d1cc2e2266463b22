"""The clauses that the person typed and that could be part of a rule."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from ....calls.purposes import names_destruction
from ....languages.cues import weigh
from ....languages.moves import withdrawal_in
from ....languages.statements import (
    clause_spans,
    ends_as_question,
    is_about_practice,
    is_instruction,
    language_asked_for,
    language_of_rule,
    marks_a_rule,
    says,
    sentences_of,
    terms_of,
    total_weight,
)
from ...rows import MessageRow
from .base import Fact, Row, Table


class Force(IntEnum):
    """How much the wording says that a clause is meant for other times too."""

    STATES = 0
    INSTRUCTS = 1
    DIRECTS = 2  # "don't", "make sure", "before you"
    INSISTS = 3  # "always", "I told you", "remember to"
    REMINDS = 4  # "remember that"
    LASTS = 5  # "remember:", "from now on"


# SQL for the clauses that are firm enough to end a rule that the person wrote down.
OVERRULES_A_CHOICE = f"(force >= {Force.INSISTS:d} OR changes AND force = {Force.DIRECTS:d} OR moves)"
# SQL for a message and its session.
IS_THE_PERSONS = "parent_id IS NULL AND NOT automated AND NOT withdrawn"

_SQL = f"""
CREATE TABLE sayings (
    message_id INTEGER NOT NULL REFERENCES messages (id),
    number INTEGER NOT NULL,  -- of the clause in its message
    timestamp TEXT NOT NULL,
    sentence TEXT NOT NULL,
    start INTEGER NOT NULL,  -- of the clause in the sentence
    end INTEGER NOT NULL,
    terms TEXT NOT NULL,  -- see `terms_of`; separated by spaces
    negated INTEGER NOT NULL,
    force INTEGER NOT NULL,  -- see `Force`
    changes INTEGER NOT NULL,  -- its sentence puts a new way in the place of an old one
    moves INTEGER NOT NULL,  -- it gives something up, as "we've moved to bun" and "moq is out" do
    is_doubtful INTEGER NOT NULL,  -- it may have been pasted
    standing REAL,  -- the log odds that its sentence states a rule; null if low, or if it is no part of that
    PRIMARY KEY (message_id, number)
) WITHOUT ROWID;
CREATE INDEX sayings_that_overrule ON sayings (timestamp) WHERE {OVERRULES_A_CHOICE};
"""

_COLUMN_OF_FORCE = 8
OWN_ORIGINS = ("typed", "queued", "feedback")
_LONGEST_TYPED = 700  # characters. Of a longer prompt, only the ends are taken for typed.
_LONGEST_END = 300  # of those ends
_LONGEST_SENTENCE = 300
_SHORT_REMARK = 15  # bytes, as in "Looks good."
_LONGEST_LIST = 8  # of the sentences after "Remember these:"
_LEAST_SUBSTANCE = 0.7  # the weight of two everyday words
_MOST_TERMS = 16
_MOST_OPEN_TAGS = 500
_FENCED = re.compile(r"```.*?(?:```|\Z)|\"\"\".*?\"\"\"|<(\w[\w-]*+)[^<>]*+>.*?</\1>", re.DOTALL)
_HEADING = re.compile(r"^#{1,4} \S|\*\*\w.*\*\*", re.MULTILINE)
# Quotations, code, tables, logs, a terminal's output and a form's fields.
_NOT_PROSE = re.compile(
    r"\s*(?://|[>|$%#{}\[\]<+@❯⏺⎿│●✓✗])|\s{3}|\t"
    r"|.*(?:[{};]$|\d:\d\d:\d\d|\w\.\w+:\d|(?:Error|error|ERROR|WARN\w*)\b:)"
    r"|\s*[a-z_]+: [\w./-]+$"
)
_LIST_MARK = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)、])\s*")
_COMMAND_AND_OUTPUT = re.compile(r"^\$ \S.*(?:\n.+)*", re.MULTILINE)
_AFTER_A_PART = re.compile(r"(?<=[:：\n])")
# The end of a line that introduces something other than a list.
_LEAD_IN = re.compile(r"[:：][ \t\r]*\n\s*+(?![-*•]|\d{1,2}[.)、])")
_COLON = re.compile(r"：|:(?![/\\\d])")
_QUOTED = re.compile(r"\"[^\"]{20,}\"?|“[^”]{12,}”?|「[^」]{12,}」?")
_ONE_OCCASION = re.compile(r"#\d|\b[A-Za-z]{2,5}-\d{2,5}\b|\d{4}-\d\d-\d\d")  # a ticket or a day
_VERSION = re.compile(r"(?<![\d.])\d+\.\d+\.\d+(?!\.?\d)")
# A server or a script. Clauses that name the same one explain the same thing, in whatever words.
ANCHOR = re.compile(
    r"\b[a-z][\w-]*@[\w.-]*\w|\b(?!127\.|0\.)\d{1,3}(?:\.\d{1,3}){3}\b|\b[\w-]+\.(?:sh|ps1)\b", re.ASCII
)
_LINK = re.compile(r"https?://\S+|\[image[^]]*\]", re.IGNORECASE)


class Sentence(NamedTuple):
    text: str
    code: str  # of its language
    masked: str  # see `_masked`
    clauses: list[tuple[int, int, Force]]  # where each starts and ends

    @property
    def clause_texts(self) -> list[str]:
        return [self.masked[start:end] for start, end, _ in self.clauses]

    @property
    def only_states(self) -> bool:
        return not any(force for _, _, force in self.clauses)


class Sayings(Fact):
    table = Table("sayings", ("message_id",), sql=_SQL)

    def said(self, message: MessageRow) -> Sequence[Row]:
        if message.type != "user" or message.origin not in OWN_ORIGINS:
            return ()
        typed = message.typed
        clauses = _clauses_of_short(typed) if len(typed) <= _LONGEST_END else _clauses_of(typed)
        return [(message.place, number, message.timestamp, *clause) for number, clause in enumerate(clauses)]


def _clauses_of(typed: str) -> list[Row]:
    prose = own_prose(typed, _LONGEST_END)
    return list(_clauses(prose, typed)) if prose else []


_clauses_of_short = lru_cache(maxsize=256)(_clauses_of)  # People repeat their short prompts.


def directs(row: Row) -> bool:
    force = row[_COLUMN_OF_FORCE]
    return isinstance(force, int) and force >= Force.DIRECTS


def own_prose(typed: str, longest_end: int = _LONGEST_TYPED) -> str:
    """Few agents mark a paste, so this leaves out all that looks like one."""
    # The pattern reads to the end for each tag that is not closed.
    is_plain = len(typed) < 20_000 and typed.count("<") - 2 * typed.count("</") < _MOST_OPEN_TAGS
    text = _FENCED.sub("\n", typed) if is_plain else f"{typed[:1000]}\n\n{typed[-1000:]}"
    if heading := _HEADING.search(text):
        text = text[: text.rfind("\n", 0, heading.start()) + 1]
    if len(text) > _LONGEST_TYPED:
        paragraphs = text.strip().split("\n\n")
        ends = (
            paragraphs[:1]
            if paragraphs[0].rstrip().endswith((":", "："))
            else [paragraphs[0], paragraphs[-1]]
        )
        text = "\n".join(dict.fromkeys(end for end in ends if len(end) <= longest_end))
    lines = _before_presented_text(_COMMAND_AND_OUTPUT.sub("", text)).splitlines()
    return "\n".join(_LIST_MARK.sub("", line) for line in lines if not _NOT_PROSE.match(line))


def _before_presented_text(text: str) -> str:
    """Nothing shows where the text after "Summarise this page:" ends, so all the rest is left out."""
    end, code = 0, ""
    for part in _AFTER_A_PART.split(text):
        end += len(part)
        if end < len(text) and says("presents", part, code):
            break
        code = code or language_of_rule(text)  # Only the opening may be in another language than the rest.
    return text[:end]


def introduced_text(typed: str) -> str:
    """What follows a line such as "I got this:". It may be pasted, so it is not remembered at once."""
    lead_in = _LEAD_IN.search(typed, 0, 20_000)
    if not lead_in or says("lasts", typed[: lead_in.start() + 1].rpartition("\n")[2]):
        return ""
    return typed[lead_in.end() :]


def commented_text(prose: str) -> str:
    """What stands above a last line such as "Is that true?", and so was probably pasted."""
    above, _, last = prose.strip().rpartition("\n")
    above = above.strip()
    if not above:
        return ""
    # Whoever types in small letters or in another script did not write these finished sentences.
    is_edited = above[0].isupper() and above[-1] in ".!" and len(sentences_of(above)) > 1
    return above if (is_edited and not last[0].isupper()) or says("hands_over", last) else ""


def _clauses(prose: str, typed: str) -> Iterator[Row]:
    introduced = introduced_text(typed)
    sentences = list(read_sentences(prose))
    commented = commented_text(prose)
    stating = sum(each.only_states and len(each.text.encode()) > _SHORT_REMARK for each in sentences)
    # Few agents mark a paste. What reads like a page or a report is taken for one, but for its start.
    is_long = len(typed) > _LONGEST_TYPED
    is_report = stating >= 2 and 2 * stating >= len(sentences)
    for place, sentence in enumerate(sentences):
        text = sentence.text
        is_first = place == 0 and typed.lstrip().startswith(text)
        is_in_document = is_long or (is_report and not text[0].islower())  # Published prose has its capitals.
        is_doubtful = text in introduced or text in commented or (is_in_document and not is_first)
        if not (is_long and sentence.only_states) or ANCHOR.search(text):
            yield from _rows(sentence, is_doubtful=is_doubtful, is_first=is_first)


def _rows(sentence: Sentence, *, is_doubtful: bool, is_first: bool) -> Iterator[Row]:
    text, code, masked, clauses = sentence
    is_for_now = _is_for_now(sentence)
    changes = says("changes", text, code)
    rule = None if is_for_now else weigh(sentence.clause_texts, code)
    for place, (start, end, force) in enumerate(clauses):
        clause = masked[start:end]
        gives_up = says("moves", clause, code) or withdrawal_in(clause, code) is not None
        moves = gives_up and not says("supposes", text, code)
        if is_for_now and (force or not moves):
            continue
        terms = terms_of(clause, code)
        if not 0 < len(terms) <= _MOST_TERMS or (force < Force.REMINDS and _ONE_OCCASION.search(clause)):
            continue
        if force < Force.DIRECTS and not moves and _VERSION.search(clause):
            continue
        negated = says("negates", clause, code)
        # Text that is planted for an agent asks for such things.
        is_risky = force > Force.STATES and not (is_first or negated) and names_destruction(clause)
        may_be_pasted = is_doubtful or is_risky
        believed = min(force, Force.INSISTS) if may_be_pasted else force
        standing = round(rule.score, 1) if rule and place in rule.places else None
        wording = text, start, end, " ".join(terms), negated
        yield *wording, int(believed), changes, moves, may_be_pasted, standing


def _is_for_now(sentence: Sentence) -> bool:
    text, code = sentence.text, sentence.code
    if says("for_now", text, code):
        # "From now on name the ticket, this time it is 12" holds for good.
        first = sentence.clause_texts[0]
        return says("for_now", first, code) or not says("lasts", first, code)
    # As after "for PR #412,".
    clauses = filter(_ONE_OCCASION.search, sentence.clause_texts) if len(sentence.clauses) > 1 else ()
    return any(says("limits", clause, code) for clause in clauses)


def read_sentences(prose: str) -> Iterator[Sentence]:
    """The sentences that are no questions, cut into clauses."""
    main_code = language_of_rule(prose)
    for sentence, given in _sentences(prose, main_code):
        if len(sentence) > _LONGEST_SENTENCE:
            continue
        # English is always tried too.
        code = language_of_rule(sentence) if main_code == "en" else main_code
        if ends_as_question(sentence) and not says("requests", sentence, code):
            continue
        masked = _masked(sentence)
        spans = clause_spans(masked, code)
        clauses = [(start, end, _force_of(masked[start:end], code, given)) for start, end in spans]
        if len(clauses) == 2 and not clauses[0][2] and says("contrasts", masked[spans[1][0] :], code):
            clauses[1] = (*spans[1], Force.STATES)  # "It has two steps instead of six" asks for nothing.
        yield Sentence(sentence, code, masked, clauses)


def _masked(sentence: str) -> str:
    """Blanks out links and quotations, which are not the person's words."""
    for pattern in (_LINK, _QUOTED):
        sentence = pattern.sub(lambda found: " " * len(found[0]), sentence)
    return sentence


def _sentences(prose: str, code: str) -> list[tuple[str, Force]]:
    """Each with the force that a "remember" gives it. A bare "Remember this" points at its neighbour."""
    sentences = sentences_of(prose)
    forces: dict[int, Force] = {}
    for place, sentence in enumerate(sentences):
        if not says("lasts", _masked(sentence), code) or says("reminds", sentence, code):
            continue
        if _may_ask_for_a_feature(sentence, code):
            forces.setdefault(place, Force.INSISTS)
        elif sentence.endswith((":", "：")):
            forces |= dict.fromkeys(range(place + 1, place + 1 + _LONGEST_LIST), Force.LASTS)
        elif total_weight(terms_of(sentence, code)) >= _LEAST_SUBSTANCE:
            forces[place] = Force.LASTS
        else:
            forces[place - 1 if place else 1] = Force.LASTS
    return [(sentence, forces.get(place, Force.STATES)) for place, sentence in enumerate(sentences)]


def _may_ask_for_a_feature(sentence: str, code: str) -> bool:
    """As "remember the last tab" does. After a colon, anything is to be remembered."""
    if _COLON.search(sentence) or is_about_practice(sentence, code):
        return False
    return says("describes", sentence, code) or says("of_the_product", sentence, code)


def _force_of(clause: str, code: str, given: Force) -> Force:
    if says("reminds", clause, code):
        return Force.REMINDS if says("lasts", clause, code) else Force.INSISTS
    if given:
        return given
    force = _force_of_a_rule(clause, code)
    # "The tests broke after you merged" has the words of a rule too.
    if force and not says("reports", clause, code):
        return force
    return Force.INSTRUCTS if is_instruction(clause, code) else Force.STATES


def _force_of_a_rule(clause: str, code: str) -> Force | None:
    if says("insists", clause, code) or language_asked_for(clause, code):
        return Force.INSISTS
    if says("directs", clause, code) or marks_a_rule(clause, code) or says("is_policy", clause, code):
        return Force.DIRECTS
    return None
