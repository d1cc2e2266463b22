"""Tells which of many patterns occur in a text, in one pass."""

import re
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

# Hyperscan is many times quicker than `re`, but compiling takes as long as `re` does on this much text.
_WORTH_COMPILING_BYTES = 200_000
_CALL_BYTES = 50  # what a scan of nothing costs `re`


class Scanner:
    """Patterns keep to what `re` and Hyperscan read alike: no anchors, lookarounds, `.` or `\\s`."""

    def __init__(self, patterns: Sequence[bytes]) -> None:
        self._patterns = patterns
        self._scanned = 0
        self._lock = threading.Lock()  # A database has working space for one scan.

    def scan(self, data: bytes) -> list[int]:
        """The place in `patterns` of each that occurs, in no order."""
        self._scanned += len(data) + _CALL_BYTES
        if self._scanned < _WORTH_COMPILING_BYTES or self._database is None:
            return [place for place, pattern in enumerate(self._plain) if pattern.search(data)]
        found: list[int] = []
        with self._lock:
            self._database.scan(data, _note, 0, found)
        return found

    @cached_property
    def _plain(self) -> list[re.Pattern[bytes]]:
        return [re.compile(pattern) for pattern in self._patterns]

    @cached_property
    def _database(self) -> Any:
        """None on a platform or processor that Hyperscan does not support."""
        try:
            import hyperscan
        except ImportError:
            return None
        database, places = hyperscan.Database(), list(range(len(self._patterns)))
        try:
            database.compile(list(self._patterns), places, flags=hyperscan.HS_FLAG_SINGLEMATCH)
        except hyperscan.error:
            return None
        return database


def _note(place: int, start: int, end: int, flags: int, found: list[int]) -> None:
    found.append(place)
