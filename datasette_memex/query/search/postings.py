"""Asks the three full-text indexes which entries in scope hold something.

An entry is a message, a tool call or an aside. Its key is its row id and then two bits for which it is.
Keys come newest session first, so a limit keeps the newest.
"""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from ...index.ids import RowId
from ..filters import Scope

MESSAGE, CALL, ASIDE = range(3)
KIND_BITS = 2
KIND_MASK = 3
SESSION_SHIFT = RowId.PLACE_BITS + KIND_BITS
TABLES = ("messages", "tool_calls", "asides")

_MOST_LISTED_IDS = 2000  # Up to this many are found once, rather than for every look-up.
_LONGEST_SCANNED = 2000  # characters; SQLite refuses a pattern of 50,000 bytes
_SCANNED_ROWS = (200_000, 20_000, 20_000)
_SCANNED_COLUMNS = (("content",), ("input", "output"), ("content",))


@dataclass(frozen=True)
class _Filter:
    index: str
    on_row: str  # conditions on the table's own row, named `entry`
    on_id: str  # conditions on {id}
    values: dict[str, object]


class Postings:
    def __init__(self, db: sqlite3.Connection, scope: Scope, required: str = "", excluded: str = "") -> None:
        """`required` and `excluded` are FTS5 expressions that narrow every look-up."""
        self._db, self._scope = db, scope
        self._required, self._excluded = required, excluded
        numbers = scope.session_numbers(db)
        if scope.tool or scope.type == "tool":
            self.kinds = [CALL]
        else:
            self.kinds = {"user": [MESSAGE], "assistant": [MESSAGE, ASIDE]}.get(scope.type or "", [0, 1, 2])
        if numbers == []:
            self.kinds = []
        self._filters = {kind: self._filter(kind, numbers) for kind in self.kinds}

    def _filter(self, kind: int, numbers: list[int] | None) -> _Filter:
        scope, index = self._scope, f"{TABLES[kind]}_fts"
        values: dict[str, object] = {
            "since": scope.since,
            "until": scope.until,
            "type": scope.type,
            "tool": scope.tool,
        }
        on_row = [
            scope.since and "entry.timestamp >= :since",
            scope.until and "entry.timestamp <= :until",
            scope.type and kind == MESSAGE and "entry.type = :type",
            scope.type and kind == ASIDE and "entry.kind = 'thinking'",
            scope.tool and "entry.tool = :tool COLLATE NOCASE",
        ]
        on_id = []
        for name, match in (("required", self._required), ("excluded", self._excluded)):
            if match:
                condition, values[name] = self._narrowing(index, name, match)
                on_id.append(condition)
        if numbers:
            values |= {
                "first": min(numbers) << RowId.PLACE_BITS,
                "last": (max(numbers) << RowId.PLACE_BITS) + RowId.LAST_PLACE,
            }
            values["numbers"] = json.dumps(numbers)
            in_sessions = f"({{id}} >> {RowId.PLACE_BITS}) IN (SELECT value FROM json_each(:numbers))"
            on_id = ["{id} BETWEEN :first AND :last", in_sessions, *on_id]
        return _Filter(index, _conjunction(on_row), _conjunction(on_id), values)

    def _narrowing(self, index: str, name: str, match: str) -> tuple[str, str]:
        """A condition on {id}, and the value of its parameter `name`."""
        query = f"SELECT rowid FROM {index} WHERE {index} MATCH :{name}"
        # The plus keeps SQLite from running the full-text query once for each value in the list.
        test = "+{id} IN" if name == "required" else "+{id} NOT IN"
        count, first, last, ids = self._db.execute(
            "SELECT count(*), min(rowid), max(rowid), json_group_array(rowid) "
            f"FROM ({query} LIMIT {_MOST_LISTED_IDS})",
            {name: match},
        ).fetchone()
        if count == _MOST_LISTED_IDS:
            return f"{test} ({query})", match
        bounds = f"{{id}} BETWEEN {first or 0} AND {last or 0} AND " if name == "required" else ""
        return f"{bounds}{test} (SELECT value FROM json_each(:{name}))", ids

    def _matching(self, kind: int, columns: str) -> str:
        where = self._filters[kind]
        index = where.index
        join = f" CROSS JOIN {TABLES[kind]} entry ON entry.id = {index}.rowid" if where.on_row else ""
        return (
            f"SELECT ({index}.rowid << {KIND_BITS}) + {kind} AS key{columns} FROM {index}{join} "
            f"WHERE {index} MATCH :match{where.on_id.format(id=f'{index}.rowid')}{where.on_row} LIMIT :limit"
        )

    def _run(self, kind: int, query: str, **values: object) -> sqlite3.Cursor:
        cursor = self._db.cursor()
        cursor.row_factory = None
        return cursor.execute(query, self._filters[kind].values | values)

    def keys(self, kind: int, match: str, limit: int) -> list[int]:
        query = f"SELECT json_group_array(key) FROM ({self._matching(kind, '')})"
        keys: list[int] = msgspec.json.decode(self._run(kind, query, match=match, limit=limit).fetchone()[0])
        return keys

    def all_keys(self, match: str, limit: int) -> list[int]:
        return [key for kind in self.kinds for key in self.keys(kind, match, limit)]

    def count(self, kind: int, match: str, limit: int) -> int:
        query = f"SELECT count(*) FROM ({self._matching(kind, '')})"
        return int(self._run(kind, query, match=match, limit=limit).fetchone()[0])

    def strengths(self, kind: int, match: str, limit: int) -> dict[int, float]:
        """BM25's measure, from 0 to 1, of how often each entry holds it for its length.

        An enormous column weight saturates that measure, so dividing by it takes out FTS5's own IDF,
        which knows neither the scope nor the other two indexes.
        """
        index = self._filters[kind].index
        query = self._matching(kind, f", bm25({index}) / bm25({index}, 1e15)")
        return dict(self._run(kind, query, match=match, limit=limit))

    def containing(self, text: str, limit: int, *, among: str = "") -> list[int]:
        """Scan the newest entries, or the newest that match `among`, for what the tokens do not tell."""
        text = text[:_LONGEST_SCANNED]
        like = "%" + text.replace("\\", "\\\\").replace("%", "\\%").replace("_", "\\_") + "%"
        keys = []
        for kind, where in self._filters.items():
            table = TABLES[kind]
            holds = " OR ".join(f"{column} LIKE :like ESCAPE '\\'" for column in _SCANNED_COLUMNS[kind])
            newest = self._matching(kind, "") if among else (
                f"SELECT (id << {KIND_BITS}) + {kind} AS key FROM {table} entry "
                f"WHERE 1{where.on_id.format(id='id')}{where.on_row} ORDER BY id LIMIT :limit"
            )  # fmt: skip
            query = (
                f"SELECT key FROM ({newest}) CROSS JOIN {table} ON id = key >> {KIND_BITS} "
                f"WHERE ({holds}) {'AND NOT recalls' if kind == CALL else ''} LIMIT :most"
            )
            scanned = _SCANNED_ROWS[kind] // (4 if among else 1)
            keys += [
                key for (key,) in self._run(kind, query, like=like, match=among, limit=scanned, most=limit)
            ]
        return keys

    def admits(self, keys: list[int]) -> list[int]:
        """Those of these message keys that the required and excluded expressions let through."""
        if not (self._required or self._excluded) or MESSAGE not in self._filters:
            return keys
        on_id = self._filters[MESSAGE].on_id.format(id=f"(listed.value >> {KIND_BITS})")
        query = f"SELECT listed.value FROM json_each(:keys) listed WHERE 1{on_id}"
        return [key for (key,) in self._run(MESSAGE, query, keys=json.dumps(keys))]

    def population(self) -> int:
        """How many entries are in scope."""
        query = f"SELECT total(message_count + tool_count) FROM sessions WHERE {self._scope.where}"
        if not self._scope.conditions:
            query = "SELECT total(entry_count) FROM projects"
        return int(self._db.execute(query, self._scope.values).fetchone()[0])


def _conjunction(conditions: Sequence[object]) -> str:
    return "".join(f" AND {condition}" for condition in conditions if condition)
