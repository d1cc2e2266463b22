"""Hashes of the events indexed so far, to drop the copies that a second version of a file brings."""

import xxhash


class Seen:
    def __init__(self, packed: bytes) -> None:
        self._packed = packed
        self._known: set[bytes] = set()
        self._lookups = 0
        self.added: list[bytes] = []

    def add(self, text: str) -> bool:
        """Returns whether it is new."""
        key = xxhash.xxh3_64_digest(text.encode())
        if key in self._known or (self._packed and self._is_packed(key)):
            return False
        self._known.add(key)
        self.added.append(key)
        return True

    def _is_packed(self, key: bytes) -> bool:
        packed = self._packed
        self._lookups += 1
        if self._lookups > 50:  # A scan is quicker for the few events of one append, a set for many.
            self._known.update(packed[start : start + 8] for start in range(0, len(packed), 8))
            self._packed = b""
        return key in packed
