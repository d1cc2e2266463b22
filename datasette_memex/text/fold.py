"""Makes text comparable: letter case, accents, full-width forms and Traditional characters fall away."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path

_ASCII = bytes(range(128))
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
# Accents and invisible characters drop out; kana voicing marks and Hangul jamo join what precedes them.
_DROPPED = (
    "\u0300-\u036f\u00ad\u200b-\u200d\u2060\ufe00-\ufe0f"
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"  # Hebrew points
    "\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06dc\u06df-\u06e8\u06ea-\u06ed"  # Arabic marks, tatweel
)
_SHRINKS = re.compile(f"[{_DROPPED}]+|[^{_DROPPED}][\u3099\u309a\uff9e\uff9f\u1160-\u11ff]+")
_CAN_SHRINK = re.compile(f"[{_DROPPED}\u3099\u309a\uff9e\uff9f\u1160-\u11ff]")
_PIECE = re.compile(f"{_SHRINKS.pattern}|.")
_DROP = re.compile(f"[{_DROPPED}]")
_LOOKALIKES = dict(zip("øłđıħ‘’“”\u00a0", "oldih''\"\" ", strict=True)) | {
    "æ": "ae",
    "œ": "oe",
    "\u0671": "\u0627",
}


class CharacterTable(dict[int, str]):
    """A table for `str.translate` that works each character out on first sight."""

    def __init__(self, convert: Callable[[str], str]) -> None:
        self._convert = convert

    def __missing__(self, code: int) -> str:
        self[code] = self._convert(chr(code))
        return self[code]


@cache
def _simplified() -> dict[str, str]:
    lines = Path(__file__).with_name("han_variants.txt").read_text(encoding="utf-8").splitlines()
    return {pair[0]: pair[1] for line in lines if line[0] != "#" for pair in line.split()}


def _fold_character(character: str) -> str:
    """Never returns '', which lets `FoldedText` tell from lengths alone that nothing has moved."""
    if "\u4e00" <= character <= "\u9fff":  # The common Han characters, which normalising leaves alone.
        return _simplified().get(character, character)
    if unicodedata.category(character)[0] not in "LN" and character < "\u2e80":
        return _LOOKALIKES.get(character, character)
    bare = _DROP.sub("", unicodedata.normalize("NFKD", unicodedata.normalize("NFKC", character).casefold()))
    folded = unicodedata.normalize("NFC", bare)
    variants = _simplified() if folded >= "\u2e80" else _LOOKALIKES
    return variants.get(folded, folded) or character


_FOLDED = CharacterTable(_fold_character)


def _shrink(match: re.Match[str]) -> str:
    return "" if _DROP.match(match[0]) else unicodedata.normalize("NFKC", match[0])


def composed(run: str) -> str:
    return _SHRINKS.sub(_shrink, run) if _CAN_SHRINK.search(run) else run


def fold_run(run: str) -> str:
    return composed(run).translate(_FOLDED)


def _non_ascii_characters(text: str) -> str:
    others = text.encode(errors="surrogatepass").translate(None, _ASCII)
    return "".join(set(others.decode(errors="surrogatepass")))


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    data = text.encode(errors="surrogatepass")
    if len(data) > 2 * len(text) and not _CAN_SHRINK.search(text):  # mostly Chinese, Japanese or Korean
        return text.translate(_FOLDED).lower()
    # In tool output, what is not ASCII is mostly arrows, ticks and box lines, which need no folding.
    others = _non_ascii_characters(text)
    if not _CAN_SHRINK.search(others) and others.translate(_FOLDED) == others == others.lower():
        return data.lower().decode(errors="surrogatepass")
    return _NON_ASCII.sub(lambda run: fold_run(run[0]), text).lower()


class FoldedText:
    """Folded text that can say where each of its positions was in the original."""

    def __init__(self, original: str) -> None:
        self.original = original
        # (folded start, folded end, original start, original end) of each piece that changed length.
        self._moves: list[tuple[int, int, int, int]] | None = None

    @cached_property
    def text(self) -> str:
        return fold(self.original)

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        if self._moves is None:
            self._moves = self._find_moves()
        if not self._moves:
            return start, end
        return self._position(start, is_end=False), self._position(end, is_end=True)

    def _position(self, position: int, *, is_end: bool) -> int:
        assert self._moves is not None
        before = bisect_right(self._moves, position, key=lambda move: move[0])
        if not before:
            return position
        start, end, original_start, original_end = self._moves[before - 1]
        if position >= end:
            return original_end + position - end
        return original_end if is_end and position > start else original_start

    def _find_moves(self) -> list[tuple[int, int, int, int]]:
        if self.original.isascii() or (
            len(self.text) == len(self.original)
            and not _CAN_SHRINK.search(_non_ascii_characters(self.original))
        ):
            return []
        moves, shift = [], 0
        for run in _NON_ASCII.finditer(self.original):
            for piece in _PIECE.finditer(self.original, *run.span()):
                length = len(fold_run(piece[0]))
                if length != len(piece[0]):
                    moves.append((piece.start() + shift, piece.start() + shift + length, *piece.span()))
                    shift += length - len(piece[0])
        return moves
