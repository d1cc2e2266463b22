"""Marks what a resume, a fork or a background copy repeats, so that it counts once.

Sessions that share any message are a family. A family is always marked anew as a whole, from what the index
holds, so the outcome does not depend on the order in which files arrive.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable
from itertools import chain, pairwise
from typing import NamedTuple

from ...db.ids import RowId
from ..rows import SessionRows

_TABLES = ("copied_messages", "copied_calls", "copied_asides")

_SHARES_ANY = """
SELECT 1 FROM fingerprints own CROSS JOIN fingerprints other USING (fingerprint)
WHERE own.message_id BETWEEN ?1 AND ?3 AND other.message_id NOT BETWEEN ?2 AND ?3 LIMIT 1
"""
_FINGERPRINTS = "SELECT fingerprint FROM fingerprints WHERE message_id BETWEEN ? AND ?"
_HOLDERS = f"""
SELECT DISTINCT {RowId.session_sql("message_id")} FROM fingerprints
WHERE fingerprint IN (SELECT value FROM json_each(?))
"""
_MESSAGES = """
SELECT id, fingerprint, timestamp, CASE WHEN type = 'user' THEN NULL ELSE content || coalesce(
    (SELECT tool || input FROM tool_calls WHERE message_id = messages.id ORDER BY id LIMIT 1), ''
) END
FROM fingerprints CROSS JOIN messages ON id = fingerprints.message_id
WHERE fingerprints.message_id BETWEEN ? AND ? ORDER BY fingerprints.message_id
"""
_CALLS = """
SELECT id, message_id, tool_index, tool || input, typeof(output) != 'null' FROM tool_calls
WHERE id BETWEEN ? AND ?
"""
_ASIDES = "SELECT id, message_id, kind, content FROM asides WHERE id BETWEEN ? AND ? AND kind != 'label'"
_SET_COUNTS = """
UPDATE sessions SET copied_message_count = ?1, copied_tool_count = ?2,
    is_copy = (?1 = message_count AND ?2 = tool_count),
    copied_from = (SELECT id FROM sessions WHERE number = ?3)
WHERE number = ?4 RETURNING project_id
"""
# A message cost what the totals grew by until the next one, or until the session's end.
_SET_TOKENS = """
UPDATE sessions SET (copied_input_tokens, copied_output_tokens, copied_cached_tokens) = (
    SELECT total(coalesce(next.input_before, input_tokens) - own.input_before),
           total(coalesce(next.output_before, output_tokens) - own.output_before),
           total(coalesce(next.cached_before, cached_tokens) - own.cached_before)
    FROM copied_messages copy CROSS JOIN fingerprints own ON own.message_id = copy.id
    LEFT JOIN fingerprints next ON next.message_id = copy.id + 1
    WHERE copy.id BETWEEN ?2 AND ?3
) WHERE number = ?1
"""


class _Message(NamedTuple):
    id: int
    fingerprint: int
    timestamp: str
    reply: str | None  # the assistant's words and first call; None for a prompt


class Copies:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._written: dict[int, int] = {}  # session number, to its first message that changed
        self._to_mark: set[int] = set()

    def write(self, number: int, rows: SessionRows) -> None:
        fingerprints = [(RowId.of(number, m.place), m.fingerprint, *m.used_before) for m in rows.messages]
        self._db.executemany("INSERT OR REPLACE INTO fingerprints VALUES (?, ?, ?, ?, ?)", fingerprints)
        places = [rows.message_count, *(message.place for message in rows.messages[:1])]
        places += [call.message for call in rows.calls] + [aside.message for aside in rows.asides]
        self._written[number] = min(self._written.get(number, rows.message_count), *places)

    def release(self, number: int) -> None:
        """Call before a session's messages are rewritten or dropped: others may be marked as its copies."""
        if self._shares_any(number, 0):
            self._to_mark |= self._family_of(number)

    def truncate(self, number: int, message_count: int) -> None:
        first, last = RowId.range(number)
        query = "DELETE FROM fingerprints WHERE message_id BETWEEN ? AND ?"
        self._db.execute(query, (first + message_count, last))

    def settle(self) -> set[int]:
        """Mark the families that changed, and return the ids of their projects."""
        # The message before a new one counts too: a session's first words of its own can change its rank.
        for number, place in self._written.items():
            before = max(place - 1, 0)
            if self._shares_any(number, before) or self._is_paired(RowId.of(number, before)):
                self._to_mark.add(number)
        projects: set[int] = set()
        while self._to_mark:
            family = self._family_of(self._to_mark.pop())
            self._to_mark -= family
            projects.update(self._mark(family))
        self._written = {}
        return projects

    def _shares_any(self, number: int, from_place: int) -> bool:
        first, last = RowId.range(number)
        return self._db.execute(_SHARES_ANY, (first + from_place, first, last)).fetchone() is not None

    def _is_paired(self, message_id: int) -> bool:
        """Whether it is marked as a copy, which a renamed reply is without sharing a fingerprint."""
        query = "SELECT 1 FROM copied_messages WHERE id = ?"
        return self._db.execute(query, (message_id,)).fetchone() is not None

    def _family_of(self, number: int) -> set[int]:
        family, waiting = {number}, [number]
        known: set[int] = set()
        while waiting:
            new = {row[0] for row in self._db.execute(_FINGERPRINTS, RowId.range(waiting.pop()))} - known
            known |= new
            holders = {row[0] for row in self._db.execute(_HOLDERS, (json.dumps(list(new)),))} - family
            family |= holders
            waiting += holders
        return family

    def _mark(self, family: set[int]) -> list[int]:
        shared = self._shared_messages(family)
        copies = (
            _repeats((message.id, message.fingerprint) for message in shared),
            self._copied_calls(family, shared),
            _repeats((row[0], row[1:]) for row in self._rows_of(_ASIDES, family, shared)),
        )
        for table, originals in zip(_TABLES, copies, strict=True):
            self._db.executemany(f"DELETE FROM {table} WHERE id BETWEEN ? AND ?", map(RowId.range, family))
            self._db.executemany(f"INSERT INTO {table} VALUES (?, ?)", originals.items())
        self._db.executemany(_SET_TOKENS, [(number, *RowId.range(number)) for number in family])
        messages, calls = (Counter(map(RowId.session, originals)) for originals in copies[:2])
        # The last copied message names the nearest forebear, since a later entry replaces an earlier one.
        sources = {
            RowId.session(copy): RowId.session(original) for copy, original in sorted(copies[0].items())
        }
        return [
            row[0]
            for number in family
            for row in self._db.execute(
                _SET_COUNTS, (messages[number], calls[number], sources.get(number), number)
            ).fetchall()
        ]

    def _shared_messages(self, family: set[int]) -> list[_Message]:
        """The messages that several sessions hold, each original before its copies."""
        held = {n: [_Message(*row) for row in self._db.execute(_MESSAGES, RowId.range(n))] for n in family}
        held = _with_renamed_replies_matched(held)
        holders = Counter(each for messages in held.values() for each in {m.fingerprint for m in messages})
        earliest: dict[int, str] = {}
        for message in chain.from_iterable(held.values()):
            earliest[message.fingerprint] = min(message.timestamp, earliest.get(message.fingerprint, "~"))
        # A copy often keeps the times. The original is then the session that does not call itself a copy,
        # whose reply has not been given a later time, or else the one that went its own way first.
        ranked = []
        query = "SELECT forked OR parent_id IS NOT NULL, id FROM sessions WHERE number = ?"
        for number, messages in held.items():
            parted_at = next((m.timestamp for m in messages if holders[m.fingerprint] == 1), "")
            restamped = {m.id for m in messages if m.timestamp > earliest[m.fingerprint]}
            for is_forked, session_id in self._db.execute(query, (number,)):
                ranked += [
                    ((m.timestamp, m.id + 1 in restamped, is_forked, parted_at, session_id), m)
                    for m in messages
                    if holders[m.fingerprint] > 1
                ]
        return [message for _, message in sorted(ranked)]

    def _rows_of(self, query: str, family: set[int], shared: list[_Message]) -> list[tuple[int, ...]]:
        """The calls or asides of the shared messages in order, each with its message's fingerprint."""
        order = {message.id: place for place, message in enumerate(shared)}
        rows = [row for n in family for row in self._db.execute(query, RowId.range(n)) if row[1] in order]
        rows.sort(key=lambda row: (order[row[1]], row[0]))
        return [(row[0], shared[order[row[1]]].fingerprint, *row[2:]) for row in rows]

    def _copied_calls(self, family: set[int], shared: list[_Message]) -> dict[int, int]:
        """A call that was cut off in one session and finished in its copy counts where it finished."""
        calls = sorted(self._rows_of(_CALLS, family, shared), key=lambda call: not call[-1])
        return _repeats((call[0], call[1:-1]) for call in calls)


def _with_renamed_replies_matched(held: dict[int, list[_Message]]) -> dict[int, list[_Message]]:
    """A resume may give a reply a new id. The same reply to the same message is a copy all the same."""
    firsts: dict[tuple[int, str], int] = {}  # by the fingerprint of the message before, and the reply
    renamed: dict[int, int] = {}
    for number in sorted(held):
        for before, message in pairwise(held[number]):
            if message.reply:
                key = (renamed.get(before.fingerprint, before.fingerprint), message.reply)
                own = renamed.get(message.fingerprint, message.fingerprint)
                renamed[message.fingerprint] = firsts.setdefault(key, own)
    return {
        number: [m._replace(fingerprint=renamed.get(m.fingerprint, m.fingerprint)) for m in messages]
        for number, messages in held.items()
    }


def _repeats(rows: Iterable[tuple[int, object]]) -> dict[int, int]:
    """Given ids with what makes rows equal: each id that repeats another session's, to the first one."""
    firsts: dict[object, int] = {}
    originals = {row_id: firsts.setdefault(key, row_id) for row_id, key in rows}
    return {copy: first for copy, first in originals.items() if RowId.session(copy) != RowId.session(first)}
