"""What the agent's words do: ask, explain, admit to not knowing, or announce more."""

from ..text.fold import fold
from .language import phrase_pattern
from .statements import ends_as_question, says, sentences_of

_OPENING = 200  # characters
_LONGEST_QUESTION = 300
_LONGEST_ANNOUNCEMENT = 200
_LONGEST_EXCLAMATION = 12  # "Perfect!" before it makes no second sentence.
_ANNOUNCED_WITHIN = 32
_EMPHASIS = "*_ \n"


def asks_for_an_answer(reply: str, *, after_work: bool) -> bool:
    """Whether it ends on a question. An offer of more does not count, but a choice before any work does."""
    text = reply.rstrip(_EMPHASIS)
    if not ends_as_question(text):
        return False
    ending = fold(text[-_LONGEST_QUESTION:])
    has_given_nothing = not after_work and len(text) <= _LONGEST_QUESTION
    if has_given_nothing and phrase_pattern("alternatives").search(ending.rpartition("\n")[2]):
        return True
    return not phrase_pattern("offers").search(ending)


def does_not_know(reply: str) -> bool:
    return phrase_pattern("does_not_know").search(fold(reply[:_OPENING])) is not None


def explains_an_error(text: str) -> bool:
    return says("gives_a_reason", text) or says("names_a_lack", text)


def only_announces(message: str) -> bool:
    """Whether it is short and only says what the agent does next, such as "Let me check the tests."."""
    text = message.strip()
    if len(text) > _LONGEST_ANNOUNCEMENT:
        return False
    sentences = sentences_of(text) or [""]
    if len(sentences[0]) <= _LONGEST_EXCLAMATION:
        sentences[:2] = [" ".join(sentences[:2])]
    return all(map(_announces, sentences))


def _announces(sentence: str) -> bool:
    opening = fold(sentence[:_ANNOUNCED_WITHIN])
    return announces_more(sentence) or phrase_pattern("announces").search(opening) is not None


def announces_more(reply: str) -> bool:
    """Whether it leads up to something, as "Now I will update the tests:" does."""
    return reply.rstrip().endswith((":", "："))
