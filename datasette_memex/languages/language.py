"""Loads the file of each language. To add a language, add its file and its code to `CODES`."""

import re
import tomllib
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from ..text.fold import fold
from ..text.tokens import words

# Japanese comes before Chinese, since it is told by its kana and also uses Han characters.
CODES = ("en", "ja", "ko", "zh", "ru", "es", "pt", "fr", "de", "it")

_OPENING = 400  # characters, which are enough to tell a language
_ESCAPE_OR_TEXT = re.compile(r"(\\.)|[^\\]+")


class Words(Struct, frozen=True, forbid_unknown_fields=True):
    """Lists of words, separated by spaces."""

    grammar: str = ""  # function words, which also tell the languages of the Latin script apart
    questions: str = ""  # the function words of questions that are neither English nor common in code
    routine: str = ""  # ask for work, judge it or point back at it. A closing * stands for any ending
    common: str = ""  # occur in talk about any software. A closing * stands for any ending
    subjects: str = ""  # name a subject, though their stem is that of a word in those two lists
    asking: str = ""  # say what kind of answer a query wants, or what kind of trouble it is about
    assent: str = ""  # make up "yes, go ahead"
    courtesy: str = ""  # make up greetings, thanks and goodbyes, together with those of `assent`
    irregular: str = ""  # the forms that the stemmer misses, with a comma between families
    suffixes: str = ""  # those that the stemmer removes
    filler: str = ""  # add nothing to a request, as "please" does
    lead_ins: str = ""  # may stand before an instruction's verb
    imperatives: str = ""  # verbs that an instruction may begin with
    states_of_mind: str = ""  # verbs that tell of the speaker after "don't" or "never"
    before_no_order: str = ""  # make the next word a noun, or a verb that has a subject
    starts_an_object: str = ""  # show that the word before is a verb
    starts_a_statement: str = ""  # show that the word before is none: subjects and auxiliary verbs
    light_verbs: str = ""  # say nothing of a rule's subject, as in "write comments in English"
    practice: str = ""  # name the way of working, not the product. A closing * stands for any ending
    in_english: str = ""  # a word and the English one that people write as often, with a comma between pairs
    sides: str = ""  # parts of a product, which may each have their own rules
    chores: str = ""  # name everyday work, so that a request in these and `routine` words is no rule


class Phrases(Struct, frozen=True, forbid_unknown_fields=True):
    """Lists of regular expressions, which are folded and then matched against folded text."""

    # In a prompt:
    looks_back: tuple[str, ...] = ()  # the subject has come up before
    upkeep: tuple[str, ...] = ()  # is about review comments, a failing check or a merge conflict
    goes_on: tuple[str, ...] = ()  # opens a request to go on with earlier work
    left_off: tuple[str, ...] = ()  # asks where the work stopped, anywhere in the prompt
    asks: tuple[str, ...] = ()  # asks how, why, where and so on, even without a question mark
    opens_a_question: tuple[str, ...] = ()  # asks for a yes or a no, even without a question mark
    ends_a_question: tuple[str, ...] = ()  # at a sentence's end, stands for a question mark
    asks_for_action: tuple[str, ...] = ()  # is an order in the form of a question
    numbered_item: tuple[str, ...] = ()  # one of a series, with its number
    another: tuple[str, ...] = ()  # asks for a further one of a series
    adds: tuple[str, ...] = ()  # asks for something that is not there yet
    rule: tuple[str, ...] = ()  # lays down a rule
    confirms: tuple[str, ...] = ()  # the agent's work had the wanted effect
    denies: tuple[str, ...] = ()  # it did not, or the agent's answer is wrong
    persists: tuple[str, ...] = ()  # something still happens or fails: a denial only if the work was about it
    grants_a_part: tuple[str, ...] = ()  # beside a denial, says that the rest of the work is right
    supposes: tuple[str, ...] = ()  # the sentence is a guess or a condition, and so no verdict
    praises: tuple[str, ...] = ()  # approves of the work, without saying that it was tried
    objects: tuple[str, ...] = ()  # takes praise back
    doubts: tuple[str, ...] = ()  # turns a confirmation into a wish, a question or its opposite
    corrects: tuple[str, ...] = ()  # opens a change of mind
    undoes: tuple[str, ...] = ()  # asks to take work back
    forbids: tuple[str, ...] = ()  # before one of `undoes`, shows that it is no such request
    presents: tuple[str, ...] = ()  # somebody else's text follows, after the next colon or line end
    hands_over: tuple[str, ...] = ()  # in a last line, shows that the text before it is somebody else's
    # In a clause that may be a rule:
    joins: tuple[str, ...] = ()  # stands between two clauses. Unlike the others, it is not folded
    contrasts: tuple[str, ...] = ()  # starts a clause that names the wrong way. Not folded either
    asides: tuple[str, ...] = ()  # opens a sentence and is no part of its first clause. Not folded either
    negates: tuple[str, ...] = ()
    instructs: tuple[str, ...] = ()  # makes it an instruction, as a first word of `imperatives` does
    directs: tuple[str, ...] = ()  # says how or when to do something, as those of `rule` do
    reports: tuple[str, ...] = ()  # has the grammar of a statement, and so gives no rule even in such words
    conditions: tuple[str, ...] = ()  # opens a clause that says when, before an order or a report
    may_report: tuple[str, ...] = ()  # other words of a rule that reports have too
    orders: tuple[str, ...] = ()  # shows that a sentence with one of those two is an order
    stays_doubtful: tuple[str, ...] = ()  # opens a rule, a reproach or a requirement, whatever follows
    releases: tuple[str, ...] = ()  # says that something need not or cannot be done, which is no reproach
    stands: tuple[str, ...] = ()  # forbids, prefers or sets a condition, which may well hold next time too
    is_policy: tuple[str, ...] = ()  # ties the agent's own step to a condition, or explains how to deploy
    waives: tuple[str, ...] = ()  # lets the agent off a check, such as the tests or asking first
    of_the_product: tuple[str, ...] = ()  # names what the product's users see or do
    sets_a_task: tuple[str, ...] = ()  # asks to mend or look into something, which is done with afterwards
    says_how: tuple[str, ...] = ()  # a request gives the manner of the work, or a step that belongs to it
    insists: tuple[str, ...] = ()  # says that it holds every time, or has been said before
    reminds: tuple[str, ...] = ()  # asks not to forget, perhaps only in this task
    lasts: tuple[str, ...] = ()  # asks to have it remembered
    describes: tuple[str, ...] = ()  # one of `lasts` that may be meant for the product and not the agent
    points: tuple[str, ...] = ()  # refers to something at hand, which a later session cannot know
    opens_with_pronoun: tuple[str, ...] = ()  # so what it is about stands in the sentence before
    limits: tuple[str, ...] = ()  # its clause says when or where the next one holds
    qualifies: tuple[str, ...] = ()  # opens an exception to what was just said, or takes that back
    names_a_password: tuple[str, ...] = ()
    everywhere: tuple[str, ...] = ()  # in all projects
    for_now: tuple[str, ...] = ()  # limits it to this occasion
    requests: tuple[str, ...] = ()  # makes a request of a question
    changes: tuple[str, ...] = ()  # puts a new way in the place of an old one
    moves: tuple[str, ...] = ()  # reports that the project has given something up, or gone over to another
    withdraws: tuple[str, ...] = ()  # takes back a rule on whatever else its clause names
    abandons: tuple[str, ...] = ()  # does so only for a rule that asks for it
    allows: tuple[str, ...] = ()  # and this only for one that forbids it
    moves_to: tuple[str, ...] = ()  # in such a report, stands between the old and the new
    by_means_of: tuple[str, ...] = ()  # stands before the tool that is to be used
    chooses: tuple[str, ...] = ()  # stands before another thing of which there is one, such as a place
    asks_for_language: tuple[str, ...] = ()  # asks for answers in one of `language_names`
    language_names: tuple[str, ...] = ()
    # In a reply:
    blames_something_else: tuple[str, ...] = ()  # a failure has nothing to do with the work at hand
    gives_a_reason: tuple[str, ...] = ()  # names a cause, or what a choice was for
    names_a_lack: tuple[str, ...] = ()  # says that something is missing, which is a cause of an error too
    announces: tuple[str, ...] = ()  # opens a sentence that only says what the agent will do next
    does_not_know: tuple[str, ...] = ()
    offers: tuple[str, ...] = ()  # a question that offers more work, and needs no answer
    alternatives: tuple[str, ...] = ()  # makes such a question a choice
    # In a query:
    own_words: tuple[str, ...] = ()  # asks what the person said
    command: tuple[str, ...] = ()  # asks for a command
    reason: tuple[str, ...] = ()  # asks why
    amount: tuple[str, ...] = ()  # asks for a number
    error: tuple[str, ...] = ()  # is about an error
    any_work: tuple[str, ...] = ()  # asks what was done, on no subject in particular


class Language(Struct, frozen=True, forbid_unknown_fields=True):
    words: Words
    phrases: Phrases
    script: str = ""  # a pattern for characters that give the language away
    spaced: bool = True  # whether a phrase must begin and end at the edge of a word
    inflected: bool = False  # whether words match without their last letters. The index stems only English
    ending: str = ""  # a pattern for the ending of a folded word. Not -a or -er, in which many names end
    ordinary_ending: str = ""  # a pattern for how its own words end, as opposed to the names of products


@cache
def language(code: str) -> Language:
    text = Path(__file__).with_name(f"{code}.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), Language)


def language_of(text: str) -> str:
    """The code of a text's language: by its script, else by its function words, else English."""
    opening = text[:_OPENING]
    for code in CODES:
        script = language(code).script
        if script and re.search(script, opening):
            return code
    found = set(words(opening))
    return max(CODES, key=lambda code: len(found & word_set("grammar", code)))


@cache
def word_set(name: str, *codes: str) -> frozenset[str]:
    """The folded words of one of the lists of `Words`, in these languages or else in all."""
    lists = [getattr(language(code).words, name) for code in codes or CODES]
    return frozenset(fold(" ".join(lists)).split())


@cache
def phrase_pattern(name: str, *codes: str) -> re.Pattern[str]:
    """Finds any of one of the lists of `Phrases` in folded text, in these languages or else in all."""
    spaced: list[str] = []
    unspaced: list[str] = []
    for each in map(language, codes or CODES):
        phrases = map(_fold_pattern, getattr(each.phrases, name))
        (spaced if each.spaced else unspaced).extend(phrases)
    if spaced:
        # Not \b, since Chinese puts no space around an English word.
        unspaced.append(rf"(?<![a-z0-9_а-я])(?:{'|'.join(spaced)})(?![a-z0-9_а-я])")
    return re.compile("|".join(unspaced) or "(?!)")


def _fold_pattern(pattern: str) -> str:
    """Leaves escapes alone: folding would turn `\\W` into `\\w`."""
    return _ESCAPE_OR_TEXT.sub(lambda piece: piece[1] or fold(piece[0]), pattern)
