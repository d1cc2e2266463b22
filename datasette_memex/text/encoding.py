"""Text files as editors and shells save them."""

import json


def encoding_of(head: bytes) -> str:
    """UTF-8, -16 or -32, with or without a byte-order mark. Leading zeros are a crash's, not UTF-32's."""
    return json.detect_encoding(head) if any(head[:4]) else "utf-8"


def decode(data: bytes, errors: str = "replace") -> str:
    return data.decode(encoding_of(data), errors)


def printable(text: str) -> str:
    """File names need not be valid Unicode; text that is stored or sent must be."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
