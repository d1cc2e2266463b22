"""Keeps a table and its contentless full-text index in step."""

import sqlite3
from collections.abc import Callable, Sequence
from typing import Any

from ..text.tokens import call_tokens, index_tokens

Row = tuple[Any, ...]  # a table's columns in order, from the id to its text, which may be given in UTF-8


class IndexedTable:
    def __init__(self, db: sqlite3.Connection, name: str, tokens_of: Callable[[Row], bytes]) -> None:
        self._db, self._name, self._tokens_of = db, name, tokens_of
        # FTS5 starts a new segment whenever a rowid is lower than the last, so entries wait to be sorted.
        self._additions: dict[int, bytes] = {}
        self._removals: dict[int, bytes] = {}

    def insert(self, rows: Sequence[Row], tokens: Sequence[bytes]) -> None:
        if rows:
            marks = "?, " * (len(rows[0]) - 1)
            self._db.executemany(f"INSERT INTO {self._name} VALUES ({marks}CAST(? AS TEXT))", rows)
            self._additions.update({row[0]: text for row, text in zip(rows, tokens, strict=True) if text})

    def upsert(self, rows: Sequence[Row], tokens: Sequence[bytes]) -> None:
        for row, text in zip(rows, tokens, strict=True):
            old = self._db.execute(f"SELECT * FROM {self._name} WHERE id = ?", row[:1]).fetchone()
            if old != (*row[:-1], row[-1].decode() if isinstance(row[-1], bytes) else row[-1]):
                if old:
                    self._delete(old)
                self.insert([row], [text])

    def delete_between(self, first: int, last: int) -> None:
        query = f"SELECT * FROM {self._name} WHERE id BETWEEN ? AND ? LIMIT 500"
        while rows := self._db.execute(query, (first, last)).fetchall():
            for row in rows:
                self._delete(row)

    def _delete(self, row: Row) -> None:
        self._db.execute(f"DELETE FROM {self._name} WHERE id = ?", row[:1])
        if self._additions.pop(row[0], None) is None and (tokens := self._tokens_of(row)):
            self._removals[row[0]] = tokens

    def flush(self) -> None:
        index = f"{self._name}_fts"
        self._db.executemany(
            f"INSERT INTO {index} ({index}, rowid, tokens) VALUES ('delete', ?, ?)",
            sorted(self._removals.items()),
        )
        self._db.executemany(
            f"INSERT INTO {index} (rowid, tokens) VALUES (?, ?)", sorted(self._additions.items())
        )
        self._additions, self._removals = {}, {}


def _stored_call_tokens(row: Row) -> bytes:
    tool, recalls, arguments, output = row[4], row[8], *row[-2:]
    return b"" if recalls else call_tokens(tool, arguments, (output or "").encode())


class IndexedTables:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.messages = IndexedTable(db, "messages", lambda row: index_tokens(row[-1]))
        self.calls = IndexedTable(db, "tool_calls", _stored_call_tokens)
        self.asides = IndexedTable(db, "asides", lambda row: index_tokens(row[-1]))

    def flush(self) -> None:
        for table in (self.messages, self.calls, self.asides):
            table.flush()
