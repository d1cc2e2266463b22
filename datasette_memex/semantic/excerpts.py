"""Shortens text to a number of UTF-8 bytes, which is what budgets and models count."""

CUT = "…"


def excerpt(text: str, size: int, *, around: int = 0) -> str:
    """About `size` bytes of the text, starting a little before the character `around`. Cuts are marked."""
    if len(text) <= size and len(text.encode()) <= size:
        return text
    after = _head(text[around : around + size], size)
    before = _tail(text[max(0, around - size) : around], max(size // 4, size - len(after.encode())))
    after = _head(after, size - len(before.encode()))
    return CUT * (len(before) < around) + before + after + CUT * (around + len(after) < len(text))


def ends(text: str, size: int) -> str:
    """The start and the end of a long text: the request and the conclusion."""
    if len(text) <= size and len(text.encode()) <= size:
        return text
    return f"{_head(text[:size], size * 2 // 3)} {CUT} {_tail(text[-size:], size // 3)}"


def _head(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")


def _tail(text: str, size: int) -> str:
    return text.encode()[-size:].decode(errors="ignore") if size else ""
