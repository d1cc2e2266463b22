"""Asks the three full-text indexes which entries in scope hold something.

An entry is a message, a tool call or an aside. Its key is its row id and then two bits for which it is.
Keys come in the order of their sessions' starts, the latest first.
"""

import json
import re
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import msgspec

from ...db.ids import RowId
from ..filters import Scope

MESSAGE, CALL, ASIDE = range(3)
KIND_BITS = 2
KIND_MASK = 3
SESSION_SHIFT = RowId.PLACE_BITS + KIND_BITS
TABLES = ("messages", "tool_calls", "asides")

_MOST_LISTED_IDS = 2000  # Up to this many are found once, rather than for every look-up.
_LONGEST_SCANNED = 2000  # characters; SQLite refuses a pattern of 50,000 bytes
_SCANNED_ROWS = (200_000, 20_000, 20_000)
_CHANGED_IN_STORAGE = re.compile(r'[\s"\\]+')
_DEEP_SCAN = 10  # times as many
_LIKE = "LIKE :like ESCAPE '\\'"
# The names of a call's arguments are not its text.
_CALL_HOLDS = (
    f"output {_LIKE} OR (input {_LIKE} AND EXISTS (SELECT 1 FROM json_tree(input) WHERE atom {_LIKE}))"
)

_HAS_TEXT = "content != ''"
_START = "SELECT started_at FROM sessions WHERE number = ?"
_STILL_GOING = "SELECT number FROM sessions WHERE +number > ? AND updated_at >= ?"


@dataclass(frozen=True)
class _Filter:
    index: str
    on_row: str  # conditions on the table's own row, named `entry`
    on_id: str  # conditions on {id}
    values: dict[str, object]


class Postings:
    def __init__(
        self,
        db: sqlite3.Connection,
        scope: Scope,
        *,
        failed: bool | None = None,
        required: str = "",
        excluded: str = "",
    ) -> None:
        """`required` and `excluded` are FTS5 expressions that narrow every look-up."""
        self.db, self.scope, self._failed = db, scope, failed
        self._required, self._excluded = required, excluded
        numbers = scope.session_numbers(db)
        if scope.tool or scope.type == "tool" or failed:
            self.kinds = [CALL]
        else:
            self.kinds = {"user": [MESSAGE], "assistant": [MESSAGE, ASIDE]}.get(scope.type or "", [0, 1, 2])
        if numbers == []:
            self.kinds = []
        self._filters = {kind: self._filter(kind, numbers) for kind in self.kinds}

    def _filter(self, kind: int, numbers: list[int] | None) -> _Filter:
        scope, index = self.scope, f"{TABLES[kind]}_fts"
        values: dict[str, object] = {
            "since": scope.since,
            "until": scope.until,
            "type": scope.type,
            "tools": json.dumps([name.strip().lower() for name in (scope.tool or "").split(",")]),
            "failed": self._failed,
        }
        on_row = [
            scope.since and "entry.timestamp >= :since",
            scope.until and "entry.timestamp <= :until",
            scope.type and kind == MESSAGE and "entry.type = :type",
            scope.type and kind == ASIDE and "entry.kind = 'thinking'",
            scope.tool and "lower(entry.tool) IN (SELECT value FROM json_each(:tools))",
            self._failed is not None and kind == CALL and "entry.failed = :failed",
        ]
        on_id = []
        for name, match in (("required", self._required), ("excluded", self._excluded)):
            if match:
                condition, values[name] = self._narrowing(index, name, match)
                on_id.append(condition)
        if numbers:
            values["first"], values["last"] = RowId.range(min(numbers))[0], RowId.range(max(numbers))[1]
            values["numbers"] = json.dumps(numbers)
            in_sessions = f"{RowId.session_sql('{id}')} IN (SELECT value FROM json_each(:numbers))"
            on_id = ["{id} BETWEEN :first AND :last", in_sessions, *on_id]
        return _Filter(index, _conjunction(on_row), _conjunction(on_id), values)

    def _narrowing(self, index: str, name: str, match: str) -> tuple[str, str]:
        """A condition on {id}, and the value of its parameter `name`."""
        query = f"SELECT rowid FROM {index} WHERE {index} MATCH :{name}"
        # The plus keeps SQLite from running the full-text query once for each value in the list.
        test = "+{id} IN" if name == "required" else "+{id} NOT IN"
        count, first, last, ids = self.db.execute(
            "SELECT count(*), min(rowid), max(rowid), json_group_array(rowid) "
            f"FROM ({query} LIMIT {_MOST_LISTED_IDS})",
            {name: match},
        ).fetchone()
        if count == _MOST_LISTED_IDS:
            return f"{test} ({query})", match
        bounds = f"{{id}} BETWEEN {first or 0} AND {last or 0} AND " if name == "required" else ""
        return f"{bounds}{test} (SELECT value FROM json_each(:{name}))", ids

    def _select(self, kind: int, match: str, columns: str = "", *, also: str = "", order: str = "") -> str:
        """SQL for the keys that pass the filter and hold `:match`; with no `match`, for all that pass.

        `columns`, `also` and `order` may use the table's row, as `entry`, and `also` may use {id}.
        """
        where, table = self._filters[kind], f"{TABLES[kind]} entry"
        if match:
            row_id = f"{where.index}.rowid"
            needs_row = where.on_row or "entry." in columns + also + order
            join = f" CROSS JOIN {table} ON entry.id = {row_id}" if needs_row else ""
            source = f"{where.index}{join} WHERE {where.index} MATCH :match"
        else:
            row_id = "entry.id"
            source = f"{table} WHERE {'NOT recalls' if kind == CALL else _HAS_TEXT}"
            order = order or row_id
        conditions = (where.on_id + also).format(id=row_id) + where.on_row
        order = order and f" ORDER BY {order}"
        key = f"({row_id} << {KIND_BITS}) + {kind}"
        return f"SELECT {key} AS key{columns} FROM {source}{conditions}{order} LIMIT :limit"

    def _run(self, kind: int, query: str, **values: object) -> sqlite3.Cursor:
        cursor = self.db.cursor()
        cursor.row_factory = None
        return cursor.execute(query, self._filters[kind].values | values)

    def keys(self, kind: int, match: str, limit: int) -> list[int]:
        query = f"SELECT json_group_array(key) FROM ({self._select(kind, match)})"
        keys: list[int] = msgspec.json.decode(self._run(kind, query, match=match, limit=limit).fetchone()[0])
        return keys

    def all_keys(self, match: str, limit: int) -> list[int]:
        return [key for kind in self.kinds for key in self.keys(kind, match, limit)]

    def count(self, kind: int, match: str, limit: int) -> int:
        query = f"SELECT count(*) FROM ({self._select(kind, match)})"
        return int(self._run(kind, query, match=match, limit=limit).fetchone()[0])

    def newest(self, kind: int, match: str, limit: int) -> tuple[list[int], str]:
        """About the `limit` newest keys, and the time from which they are complete: '' if all are there."""
        keys = self.keys(kind, match, limit)
        if len(keys) < limit:
            return keys, ""
        # Sessions that began earlier than those reached so far may have gone on for longer.
        last = keys[-1] >> SESSION_SHIFT
        (since,) = self.db.execute(_START, (last,)).fetchone()
        numbers = [last, *(number for (number,) in self.db.execute(_STILL_GOING, (last, since)))]
        also = (
            f" AND {{id}} BETWEEN {RowId.of(last, 0)} AND {RowId.range(max(numbers))[1]}"
            f" AND {RowId.session_sql('{id}')} IN (SELECT value FROM json_each(:late))"
            " AND entry.timestamp >= :start"
        )
        query = self._select(kind, match, ", entry.timestamp", also=also, order="entry.timestamp DESC")
        late = self._run(
            kind, query, match=match, limit=limit, late=json.dumps(numbers), start=since
        ).fetchall()
        keys = [key for key in keys if key >> SESSION_SHIFT != last] + [key for key, _ in late]
        return keys, late[-1][1] if len(late) == limit else since

    def best(self, kind: int, match: str, limit: int) -> list[int]:
        """The keys that BM25 puts first, of all that match."""
        query = self._select(kind, match, order=f"bm25({self._filters[kind].index})")
        return [key for (key,) in self._run(kind, query, match=match, limit=limit)]

    def strengths(self, kind: int, match: str, among: Iterable[int] | None = None) -> dict[int, float]:
        """BM25's measure, from 0 to 1, of how often each entry holds it for its length.

        An enormous column weight saturates that measure, so dividing by it takes out FTS5's own IDF,
        which knows neither the scope nor the other two indexes.
        """
        index = self._filters[kind].index
        also = "" if among is None else " AND +{id} IN (SELECT value FROM json_each(:among))"
        query = self._select(kind, match, f", bm25({index}) / bm25({index}, 1e15)", also=also)
        ids = json.dumps([key >> KIND_BITS for key in among or ()])
        return dict(self._run(kind, query, match=match, among=ids, limit=-1))

    def containing(self, text: str, limit: int, *, among: str = "", deep: bool = False) -> list[int]:
        """Scan the newest entries, or the newest that match `among`, for text that tokens cannot find."""
        keys = []
        for kind in self.kinds:
            query = f"{_sifted(kind, self._select(kind, among))} LIMIT :most"
            scanned = _SCANNED_ROWS[kind] * (_DEEP_SCAN if deep else 1) // (4 if among else 1)
            rows = self._run(kind, query, like=_like(text), match=among, limit=scanned, most=limit)
            keys += [key for (key,) in rows]
        return keys

    def sift(self, keys: Collection[int], text: str) -> set[int]:
        """Those of the keys whose entries may hold the text. Quicker than reading their rows."""
        kept: set[int] = set()
        for kind, own in _by_kind(keys):
            query = _sifted(kind, "SELECT value AS key FROM json_each(:keys)")
            query += f" OR tool {_LIKE}" if kind == CALL else ""  # A name such as `WebFetch` is searched too.
            kept.update(key for (key,) in self._run(kind, query, like=_like(text), keys=own))
        return kept

    def passing(self, kind: int, row_ids: list[int]) -> list[int]:
        """The keys of those rows that pass the filter."""
        if not row_ids or kind not in self.kinds:
            return []
        query = self._select(kind, "", also=" AND {id} IN (SELECT value FROM json_each(:ids))")
        return [key for (key,) in self._run(kind, query, ids=json.dumps(row_ids), limit=-1)]

    def is_large(self) -> bool:
        """Whether a scan that is not `deep` may leave entries out."""
        return self.population() > min(_SCANNED_ROWS)

    def held(self, matches: list[str]) -> list[str]:
        """The expressions that at least one entry matches, whatever the filters."""
        tests = " OR ".join(
            f"EXISTS (SELECT 1 FROM {table}_fts WHERE {table}_fts MATCH value)" for table in TABLES
        )
        rows = self.db.execute(f"SELECT value FROM json_each(?) WHERE {tests}", (json.dumps(matches),))
        return [match for (match,) in rows]

    def times(self, keys: Collection[int]) -> dict[int, str]:
        times: dict[int, str] = {}
        for kind, own in _by_kind(keys):
            query = (
                "SELECT value, timestamp FROM json_each(:keys) "
                f"CROSS JOIN {TABLES[kind]} entry ON entry.id = value >> {KIND_BITS}"
            )
            times.update(self._run(kind, query, keys=own))
        return times

    def session_lengths(self, keys: Iterable[int]) -> dict[int, int]:
        """How many messages the sessions of these entries have, by number."""
        numbers = json.dumps(list({key >> SESSION_SHIFT for key in keys}))
        query = "SELECT number, message_count FROM json_each(?) CROSS JOIN sessions ON number = value"
        return dict(self.db.execute(query, (numbers,)).fetchall())

    def population(self) -> int:
        """How many entries are in scope."""
        query = f"SELECT total(message_count + tool_count) FROM sessions WHERE {self.scope.where}"
        if not self.scope.conditions:
            query = "SELECT total(entry_count) FROM projects"
        return int(self.db.execute(query, self.scope.values).fetchone()[0])


def _by_kind(keys: Collection[int]) -> Iterator[tuple[int, str]]:
    """Each kind of entry that there is, with its keys as JSON."""
    for kind in (MESSAGE, CALL, ASIDE):
        if own := [key for key in keys if key & KIND_MASK == kind]:
            yield kind, msgspec.json.encode(own).decode()


def _sifted(kind: int, select_keys: str) -> str:
    """SQL for those of the selected keys whose entries match `:like`."""
    holds = _CALL_HOLDS if kind == CALL else f"content {_LIKE}"
    entries = f"({select_keys}) CROSS JOIN {TABLES[kind]} ON id = key >> {KIND_BITS}"
    return f"SELECT key FROM {entries} WHERE {holds}"


def _like(text: str) -> str:
    """Spaces, quotes and backslashes stand for any text, since JSON and line breaks change them."""
    pieces = [piece for piece in _CHANGED_IN_STORAGE.split(text[:_LONGEST_SCANNED]) if piece]
    escaped = [piece.replace("%", "\\%").replace("_", "\\_") for piece in pieces]
    return "%" + "%".join(escaped or [text.replace("\\", "\\\\")[:_LONGEST_SCANNED]]) + "%"


def _conjunction(conditions: Sequence[object]) -> str:
    return "".join(f" AND {condition}" for condition in conditions if condition)
