"""Stage 4 of a search: reads the sessions that the hits are in.

A query tends to match the question or the error. The answer comes a little later, at the end of the turn or
in a command that then worked, and may be revised later still. So the best few sessions are read through,
and the others only near their hits.
"""

import sqlite3
from bisect import bisect_right
from collections.abc import Callable, Iterable

from ...db.ids import RowId
from ...models.work import Replacement
from ..filters import Scope
from ..turns import Turn, turn_at, turns_spanning
from ..work.turns import ShownTurn
from .entries import Entry
from .postings import KIND_BITS
from .texts import REPORTING_KINDS, Text, call_text, entry_text, message_text

# How many messages are read, counted from a hit.
NEAR_BEFORE = 1
NEAR_AFTER = 6
_FAR = 150
_FOLLOW_UP_WITHIN = 4
_MOST_CALLS = 300
_REPLACEMENT_LENGTH = 200

_MESSAGES = "SELECT id, type, origin, timestamp, withdrawn, content FROM messages WHERE id BETWEEN ? AND ?"
_CALLS = f"""
SELECT id, message_id, tool_index, tool, timestamp, summary, input, kind, effect, status, failed,
    iif(kind IN {REPORTING_KINDS} AND NOT failed, output, NULL) AS output
FROM tool_calls WHERE message_id BETWEEN ?1 AND ?2 AND NOT recalls
    AND (kind IN {REPORTING_KINDS} OR (
        kind = 'shell' AND NOT failed AND status != 'failed' AND NOT (?3 AND effect IS 'looks')
        AND length(input) < 4000
    ))
ORDER BY message_id, id LIMIT {_MOST_CALLS}
"""


class Reading:
    """The texts that have been read, each with its turn."""

    def __init__(self, db: sqlite3.Connection, *, skips_looking: bool = False) -> None:
        """With `skips_looking`, a command that changes nothing is read only if it is a hit."""
        self._db, self._skips_looking = db, skips_looking
        self.texts: dict[int, Text] = {}  # by key
        self._replacements: dict[int, Replacement | None] = {}  # by the turn's request
        self._read_ids: set[int] = set()  # of messages, with their calls

    def add_hit(self, entry: Entry) -> None:
        """Read a hit's own text and its message. Call this for every hit before reading around any."""
        text = self.texts.setdefault(entry.key, entry_text(entry))
        text.turn = self.message(entry.message_id).turn = entry.turn

    def read_near(self, entry: Entry) -> None:
        """Read the messages beside a hit, and the request and conclusion of its turn."""
        self._read(entry.message_id, NEAR_BEFORE, NEAR_AFTER)
        if turn := self.texts[entry.key].turn:
            for message_id in filter(None, (turn.request_id, turn.conclusion_id)):
                self.message(message_id).turn = turn

    def read_far(self, entry: Entry, scope: Scope) -> None:
        """Read a hit's session: all of it within the scope's time, unless it is very long."""

        def is_wanted(text: Text) -> bool:
            is_in_time = (scope.since or "") <= text.timestamp <= (scope.until or "9")
            return is_in_time and not entry.is_recalling(text.message_id)

        self._read(entry.message_id, _FAR, _FAR, is_wanted)

    def replacement(self, turn: Turn) -> Replacement | None:
        """What took the place of a refuted or reverted turn."""
        if turn.request_id not in self._replacements:
            shown = ShownTurn(self._db, turn).shortened(_REPLACEMENT_LENGTH, _REPLACEMENT_LENGTH)
            self._replacements[turn.request_id] = shown.replaced_by
        return self._replacements[turn.request_id]

    def message(self, message_id: int) -> Text:
        key = message_id << KIND_BITS
        if key not in self.texts:
            self.texts[key] = message_text(self._db.execute(_MESSAGES, (message_id, message_id)).fetchone())
        return self.texts[key]

    def follow_up(self, entry: Entry) -> Text | None:
        """The assistant's next message that says something, if it comes soon."""
        last = RowId.range(RowId.session(entry.message_id))[1]
        bounds = entry.message_id + 1, min(entry.message_id + _FOLLOW_UP_WITHIN, last)
        for row in self._db.execute(_MESSAGES, bounds).fetchall():
            text = self.texts.get(row["id"] << KIND_BITS) or message_text(row)
            if text.role == "assistant" and text.is_worth_quoting:
                text.turn = text.turn or turn_at(self._db, text.message_id)
                return text
        return None

    def _read(
        self, message_id: int, before: int, after: int, is_wanted: Callable[[Text], bool] = bool
    ) -> None:
        lowest, highest = RowId.range(RowId.session(message_id))
        wanted = range(max(message_id - before, lowest), min(message_id + after, highest) + 1)
        unread = [each for each in wanted if each not in self._read_ids]
        if not unread:
            return
        self._read_ids.update(unread)
        bounds = unread[0], unread[-1]
        texts = [message_text(row) for row in self._db.execute(_MESSAGES, bounds)]
        if texts:
            texts += [call_text(row) for row in self._db.execute(_CALLS, (*bounds, self._skips_looking))]
            self._add(filter(is_wanted, texts), turns_spanning(self._db, *bounds))

    def _add(self, texts: Iterable[Text], turns: list[Turn]) -> None:
        starts = [turn.request_id for turn in turns]
        for text in texts:
            if text.content and text.key not in self.texts:
                number = bisect_right(starts, text.message_id)
                text.turn = turns[number - 1] if number else None
                self.texts[text.key] = text
