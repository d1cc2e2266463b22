"""Text files as editors and shells save them."""

import codecs

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def wide_encoding(head: bytes) -> str | None:
    """Name the UTF-16 or UTF-32 form that a file starting with `head` is in; None means UTF-8."""
    for mark, name in _MARKS:
        if head.startswith(mark):
            return name
    match [byte == 0 for byte in head[:4]]:
        case [False, True, False, True]:
            return "utf-16-le"
        case [True, False, True, False]:
            return "utf-16-be"
    return None


def decode(data: bytes, errors: str = "replace") -> str:
    return data.decode(wide_encoding(data) or "utf-8-sig", errors)


def printable(text: str) -> str:
    """File names need not be valid Unicode; text that is stored or sent must be."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
