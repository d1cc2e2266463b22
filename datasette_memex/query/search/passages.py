"""Stage 5 of a search: gives each block of the texts that were read its chance of holding the answer."""

import heapq
import itertools
import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ...models.record import json_size
from ...text.spans import Span
from .cutting import needs_match, quotable_spans
from .passage_features import Features, block_features, command_features, log_odds, text_features
from .postings import MESSAGE
from .ranking import Ranked
from .rarity import LocalTerms
from .reading import Reading
from .requests import Page
from .snippets import Marks, find_marks
from .texts import Text
from .weights import ANSWER, ATTENTION

KEY_BYTES = 50  # that JSON takes around a block

_SESSIONS_READ = 7
_SESSIONS_READ_OF_MANY = 10
_MANY_HITS = 40  # as `ask_history` brings
_LOOK_UPS_READ = 3  # For a name or a line, the hits themselves are most of the answer.
_MOST_TEXTS_CUT = 100
_MOST_TEXTS_OF_A_LOOK_UP = 6
_LEAST_RELEVANCE = 0.001
_SHORT_MESSAGE = 350  # characters, on average


@dataclass(eq=False)
class Block:
    """A part of a text that can be quoted alone."""

    text: Text
    start: int
    end: int
    features: Features
    log_odds: float = 0.0
    chance: float = 0.0  # that it holds the answer; those of all blocks add up to 1
    size: int = field(init=False)  # as JSON

    def __post_init__(self) -> None:
        self.size = json_size(self.content)

    @property
    def content(self) -> str:
        return self.text.content[self.start : self.end]


class Pool:
    """The blocks of the hits and of their sessions."""

    def __init__(self, db: sqlite3.Connection, page: Page, hits: list[Ranked]) -> None:
        self._found, self.hits = page.found, hits
        self.is_look_up = page.found.is_look_up
        self._read_around = hits[:_LOOK_UPS_READ] if self.is_look_up else hits
        self._marks: dict[int, Marks] = {}
        # Beside a name or a line, the `grep` and `cat` that do not hold it are many and say nothing.
        self.reading = Reading(db, skips_looking=self.is_look_up)
        for hit in hits:
            self.reading.add_hit(hit.entry)
        self._ranks = {hit.entry.key: rank for rank, hit in enumerate(hits)}
        self._ranks_by_session: dict[int, list[int]] = {}
        for rank, hit in enumerate(hits):
            self._ranks_by_session.setdefault(self.text(hit).session, []).append(rank)
        self._read(page)
        self.blocks = self._score() if hits else []

    def text(self, hit: Ranked) -> Text:
        return self.reading.texts[hit.entry.key]

    def rank_of(self, text: Text) -> int | None:
        """Its rank among the hits, from 0, if it is one."""
        return self._ranks.get(text.key)

    def session_rank(self, text: Text) -> int:
        """The rank of the best hit of its session."""
        return self._ranks_by_session[text.session][0]

    def relevance(self, rank: int) -> float:
        """A hit's relevance as a share of the first hit's."""
        share = self.hits[rank].relevance / (self.hits[0].relevance or 1.0)
        return min(max(share, _LEAST_RELEVANCE), 1.0)

    def nearest_hit(self, text: Text, count: int) -> int:
        """The rank of the hit, among the first `count`, that a text is shown with: one of its turn if any."""

        def distance(rank: int) -> tuple[bool, int]:
            own = self.text(self.hits[rank])
            if own.turn and own.turn == text.turn:
                return False, rank
            return True, abs(own.message_id - text.message_id)

        return min((rank for rank in self._ranks_by_session[text.session] if rank < count), key=distance)

    def marks(self, hit: Ranked) -> Marks:
        entry, query = hit.entry, self._found.query
        if entry.key not in self._marks:
            closest = self._found.closest.get(entry.message_id, (0, 0))[0] if entry.kind == MESSAGE else 0
            self._marks[entry.key] = find_marks(query, entry.folded, entry.literals(query), closest)
        return self._marks[entry.key]

    def match(self, hit: Ranked) -> int:
        """Where the match starts in the hit's text."""
        return self.marks(hit).place_in(self.text(hit).content)

    def _read(self, page: Page) -> None:
        for hit in self._read_around:
            self.reading.read_near(hit.entry)
        if page.reads_sessions and not self.is_look_up:
            count = _SESSIONS_READ if len(self.hits) < _MANY_HITS else _SESSIONS_READ_OF_MANY
            for ranks in itertools.islice(self._ranks_by_session.values(), count):
                self.reading.read_far(self.hits[ranks[0]].entry, page.scope)

    def _score(self) -> list[Block]:
        """The most promising blocks for their size first, and no wording twice."""
        texts = self._quotable_texts()
        terms = LocalTerms(self._found.terms, texts)
        described = self._describe(texts, terms)
        odds = {text: log_odds(features) for text, features in described.items()}

        def promise(text: Text) -> float:
            return odds[text] + ANSWER["words"] * math.sqrt(terms.share(terms.of(text)))

        most = _MOST_TEXTS_OF_A_LOOK_UP if self.is_look_up else _MOST_TEXTS_CUT
        promising = dict.fromkeys([self.text(self.hits[0]), *heapq.nlargest(most, texts, key=promise)])
        blocks = _without_repeats(
            Block(text, *span, described[text] | features, odds[text] + log_odds(features))
            for text in promising
            for span, features in self._cut(text, terms)
        )
        _add_best_words(blocks)
        total = sum(math.exp(block.log_odds) for block in blocks)
        for block in blocks:
            block.chance = math.exp(block.log_odds) / total
        return sorted(blocks, key=lambda block: -block.chance / (block.size + KEY_BYTES))

    def _quotable_texts(self) -> list[Text]:
        """In their sessions' order. The later hits of a look-up take one line each, and need no blocks."""
        sessions = {self.text(hit).session for hit in self._read_around}
        texts = [
            text
            for text in self.reading.texts.values()
            if text.session in sessions and (text.key in self._ranks or text.is_worth_quoting)
        ]
        return sorted(texts, key=lambda text: text.order)

    def _describe(self, texts: list[Text], terms: LocalTerms) -> dict[Text, Features]:
        described: dict[Text, Features] = {}
        for session, of_session in itertools.groupby(texts, key=lambda text: text.session):
            ranks = self._ranks_by_session[session]
            hits = [(self.text(self.hits[rank]), self._attention(rank)) for rank in ranks]
            title = self.hits[ranks[0]].entry.session["title"]
            described.update(text_features(self._found.query, terms, list(of_session), hits, title))
        for text, features in command_features(texts):
            described[text] |= features
        return described

    def _attention(self, rank: int) -> float:
        return float(self.relevance(rank) ** ATTENTION.relevance_power / (rank + 1) ** ATTENTION.rank_power)

    def _cut(self, text: Text, terms: LocalTerms) -> Iterator[tuple[Span, Features]]:
        rank, is_look_up = self.rank_of(text), self.is_look_up
        match = None
        if rank is not None and needs_match(text, is_look_up=is_look_up):
            match = self.match(self.hits[rank])
        spans = quotable_spans(text, match, is_look_up=is_look_up)
        return block_features(self._found.query, terms, text, spans, match)


def _without_repeats(blocks: Iterable[Block]) -> list[Block]:
    """The likeliest block of each wording, the likeliest first."""
    by_wording: dict[str, Block] = {}
    for block in sorted(blocks, key=lambda block: -block.log_odds):
        by_wording.setdefault(" ".join(block.content.split()), block)
    by_wording.pop("", None)
    return list(by_wording.values())


def _add_best_words(blocks: list[Block]) -> None:
    """Where a session has the query's words close together, all its blocks are likelier."""
    best: defaultdict[int, float] = defaultdict(float)  # by session
    for block in blocks:
        best[block.text.session] = max(best[block.text.session], block.features["words"] ** 2)
    for block in blocks:
        block.features["best_words"] = best[block.text.session]
        block.log_odds += ANSWER["best_words"] * block.features["best_words"]


def are_short_messages(texts: list[Text]) -> bool:
    """Such hits are their own passages, and an answer may be spread over several."""
    are_short = sum(len(text.content) for text in texts) <= _SHORT_MESSAGE * len(texts)
    return are_short and all(text.is_message for text in texts)


def joined_spans(blocks: list[Block]) -> dict[Text, list[Span]]:
    """What is quoted of each text, in the sessions' order. Blocks that touch are joined."""
    spans: dict[Text, list[Span]] = {}
    for block in sorted(blocks, key=lambda block: (block.text.order, block.text.key, block.start)):
        runs = spans.setdefault(block.text, [])
        if runs and not block.text.content[runs[-1][1] : block.start].strip():
            runs[-1] = runs[-1][0], max(runs[-1][1], block.end)
        else:
            runs.append((block.start, block.end))
    return spans
