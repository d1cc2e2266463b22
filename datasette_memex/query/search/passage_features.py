"""The features that tell whether a block holds the answer. `weights.ANSWER` names and weighs them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from ...languages.language import phrase_pattern
from ...languages.prompts import lays_down_a_rule
from ...languages.statements import ends_as_question, says
from ...models.record import json_size
from ...text.blocks import LONGEST_BLOCK
from ...text.fold import fold
from ...text.spans import Span
from .postings import KIND_BITS
from .query import Query
from .rarity import LocalTerms
from .reading import NEAR_AFTER, NEAR_BEFORE
from .texts import Text
from .weights import ANSWER, ATTENTION

Features = dict[str, float]

_TYPICAL_BLOCK = LONGEST_BLOCK // 2
_SHORT_BLOCK = 80  # bytes
_LONGEST_REMARK = 140  # characters
_LONGEST_TYPED = 1500  # A longer prompt is mostly a plan or a log.
_WORDS_OF_A_COMMAND = 3  # `$ gh api`
_NUMBER = re.compile(r"(?<![A-Za-z0-9_.\n])\d")  # not in a name, and not that of an item in a list


def log_odds(features: Features) -> float:
    return sum([ANSWER[name] * value for name, value in features.items()])


def command_features(texts: list[Text]) -> Iterator[tuple[Text, Features]]:
    """A command that is run over and over is routine, and its runs would crowd out the one that differs."""
    openings = {
        text: tuple(text.content.split(maxsplit=_WORDS_OF_A_COMMAND)[:_WORDS_OF_A_COMMAND])
        for text in texts
        if text.role == "command"
    }
    counts = Counter(openings.values())
    return ((text, {"same_command": math.log(counts[opening])}) for text, opening in openings.items())


def text_features(
    query: Query, terms: LocalTerms, texts: list[Text], hits: list[tuple[Text, float]], title: str
) -> Iterator[tuple[Text, Features]]:
    """What all the blocks of a text share. `texts` are one session's, and `hits` have their attention."""
    of_session = {
        "session": math.log(sum(attention for _, attention in hits)),
        "session_size": math.log(sum([1 + len(text.folded) // _TYPICAL_BLOCK for text in texts])),
        "title_words": terms.share(terms.held_by(fold(title))),
    }
    of_turns = _turn_features(terms, [text for text in texts if text.is_message])
    for number, text in enumerate(texts):
        lent = sum([attention * _nearness(hit, text) for hit, attention in hits])
        features = of_session | {
            "near": math.log(ATTENTION.least + lent),
            "later": number / len(texts),
            "text_size": math.log1p(len(text.content)),
        }
        if text.turn:
            features |= of_turns.get(text.turn.request_id, {})
            if text.key == text.turn.request_id << KIND_BITS:
                features["request_words"] = 0.0
        if text.role == "user":
            features["user"] = 1
            features["user_if_asked"] = query.asks_for_own_words and len(text.content) < _LONGEST_TYPED
            features["user_if_error"] = query.is_error
            features["plan"] = text.is_plan
        elif text.role == "command":
            features["failed"] = text.failed or text.call_status == "failed"
            features["only_looks"] = text.only_looks
            features["command_is_hit"] = any(text is hit for hit, _ in hits)
        elif text.role == "shell":  # The person ran it.
            features["user"] = 1
        else:
            features["conclusion"] = text.is_conclusion
            features["thinking"] = text.role == "thinking"
            features["remark"] = text.is_interim and len(text.content) < _LONGEST_REMARK
        yield text, features


def block_features(
    query: Query, terms: LocalTerms, text: Text, spans: list[Span], match: int | None
) -> Iterator[tuple[Span, Features]]:
    """`match` is where the query's words are, if the text is cut only around them."""
    in_text = terms.of(text)
    for number, (start, end) in enumerate(spans):
        content = text.content[start:end]
        is_all = end - start == len(text.content)
        wording = f"{content}\n{text.purpose}" if start == 0 else content
        held = in_text if is_all or not in_text else terms.held_by(fold(wording), in_text)
        words = terms.share(held)
        depth = 0.0 if match is not None and start <= match < end else math.log1p(number)
        size = json_size(content)
        features = {
            "words": math.sqrt(words),
            "all_words": words,
            "depth": depth,
            "depth_words": depth * words,
            "short": max(0.0, math.log(_SHORT_BLOCK / size)),
            "size": math.log(size),
            "line_length": math.log1p(len(content) / (content.count("\n") + 1)),
            "code_spans": math.log1p(content.count("`") // 2),
            "reason_if_asked": query.asks_for_a_reason and says("gives_a_reason", content),
            "number_if_asked": query.asks_for_an_amount and _NUMBER.search(content) is not None,
        }
        if text.role == "user":
            features["question"] = ends_as_question(content)
            features["rule"] = lays_down_a_rule(content)
        elif text.is_interim:
            features["announces"] = phrase_pattern("announces").search(fold(content)) is not None
        elif text.role == "command" and start == 0:  # Later blocks are its output.
            features["command_if_asked"] = query.asks_for_a_command
        yield (start, end), features


def _turn_features(terms: LocalTerms, messages: list[Text]) -> dict[int, Features]:
    """By the id of each turn's request."""
    turns: defaultdict[int, list[Text]] = defaultdict(list)
    for text in messages:
        if text.turn:
            turns[text.turn.request_id].append(text)
    return {
        request_id: {
            "turn_words": terms.share(frozenset().union(*map(terms.of, texts))),
            "request_words": terms.share(terms.of(texts[0])) if texts[0].message_id == request_id else 0.0,
            "first_turn": number == 0,
        }
        for number, (request_id, texts) in enumerate(turns.items())
    }


def _nearness(hit: Text, text: Text) -> float:
    """The share of a hit's attention that goes to a text of its session."""
    if text is hit:
        return 1.0
    share, distance = 0.0, text.message_id - hit.message_id
    if 0 <= distance <= NEAR_AFTER and text.order > hit.order:
        share = ATTENTION.next * ATTENTION.further ** max(distance - 1, 0)
    elif -NEAR_BEFORE <= distance <= 0:
        share = ATTENTION.previous
    if hit.turn and text.is_message:
        if text.message_id == hit.turn.conclusion_id:
            share += ATTENTION.conclusion
        elif text.message_id == hit.turn.request_id:
            share += ATTENTION.request
    return share
