"""Text to tokens, for both the index and queries.

FTS5 does the last step (`porter ascii`): it splits at ASCII punctuation, lower-cases and stems. Before that:

- scripts written without spaces become overlapping pairs, and each run's last character stands alone too,
  so that every character starts exactly one token: `依赖注入` gives `依赖 赖注 注入 入`;
- identifiers stay whole, and their parts follow the text: `getUserProfile … get User Profile`;
- `--flag`, `C++` and `C#` add a marked token, since without their punctuation they are common words.

Deleting from a contentless index needs the same tokens again: a change here must raise PARSER_VERSION.
"""

import re
import unicodedata
from functools import lru_cache
from operator import add

import msgspec

from .fold import CharacterTable, composed, fold_run

UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff"  # Thai, Lao, Myanmar, Hangul jamo, Khmer
    "\u3005-\u3007\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff\u3105-\u318f\u31f0-\u31ff"  # kana
    "\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"  # Han, Hangul
)
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_IS_ASCII = bytes(byte < 128 for byte in range(256))
_LINE_NUMBER = re.compile(r"\n *\d+→")
_WORD = re.compile(f"[{UNSPACED}]+|[^{UNSPACED}\\x00-/:-@\\[-`{{-\\x7f]+")

_MARK = "§"  # Never in a token otherwise.
_FLAG = re.compile(rb"--([A-Za-z][A-Za-z0-9]+)")
_PLUS_PLUS = re.compile(rb"\+\+(?<=\b([A-Za-z])..)")
_SHARP = re.compile(rb"#(?<=\b([A-Za-z]).)")

_LETTER_CLASSES = bytes(
    ord("A") if 65 <= byte <= 90 else ord("a") if 97 <= byte <= 122 or 48 <= byte <= 57 else 32
    for byte in range(256)
)
_HUMP = re.compile(rb"A(?:(?<=aA)|(?<=AA)(?=a))[aA]*")
_PART = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")
_LONGEST_IDENTIFIER = 80
_GAP = f" {_MARK} ".encode()  # keeps a phrase from running across two identifiers

# A tool's output is searched in its first and last this many characters.
OUTPUT_EDGE = 250_000


def _separate(character: str) -> str:
    category = unicodedata.category(character)
    if character.isascii() or category[0] in "LMN":
        return character
    return f" {character} " if category == "So" and character >= "\u2600" else " "  # An emoji is a word.


_FOLDED_AND_SEPARATED = CharacterTable(lambda character: "".join(map(_separate, fold_run(character))))


def _pairs(run: re.Match[str]) -> str:
    characters = run[0]
    return f" {' '.join(map(add, characters, characters[1:]))} {characters[-1]} "


def _run_tokens(run: bytes) -> bytes:
    return _UNSPACED_RUN.sub(_pairs, composed(run.decode()).translate(_FOLDED_AND_SEPARATED)).encode()


_short_run_tokens = lru_cache(maxsize=2000)(_run_tokens)


def _with_runs_replaced(data: bytes) -> bytes:
    """Replace each run of non-ASCII characters. `find` is many times quicker at this than a pattern."""
    find = (data + b" ").translate(_IS_ASCII).find
    pieces, end = [], 0
    while (start := find(0, end)) >= 0:
        pieces.append(data[end:start])
        end = find(1, start)
        pieces.append((_short_run_tokens if end - start < 16 else _run_tokens)(data[start:end]))
    return b"".join([*pieces, data[end:]])


def identifier_parts(word: str) -> list[str]:
    """`parseHTTP2Header` gives `parse HTTP2 Header`. Encoded data gives nothing."""
    parts = _PART.findall(word) if len(word) <= _LONGEST_IDENTIFIER and word.isascii() else []
    return parts if len(parts) < 5 or len(word) >= 3 * len(parts) else []


@lru_cache(maxsize=50_000)
def _split(word: bytes) -> bytes:
    return " ".join(identifier_parts(word.decode())).encode()


def index_tokens(text: str) -> bytes:
    """What the full-text index is given for `text`."""
    data = text.encode(errors="replace")
    if not text.isascii():
        data = _with_runs_replaced(data)
    classes = data.translate(_LETTER_CLASSES)
    space_before = classes.rfind
    identifiers = {
        data[space_before(b" ", 0, hump.start()) + 1 : hump.end()]: None for hump in _HUMP.finditer(classes)
    }
    extras = [_split(word) for word in identifiers if len(word) <= _LONGEST_IDENTIFIER]
    return _GAP.join([data, *extras, *_marked(data)]) if data else data


def _marked(data: bytes) -> list[bytes]:
    found = _FLAG.findall(data)
    if b"+" in data:
        found += [letter + b"pp" for letter in _PLUS_PLUS.findall(data)]
    if b"#" in data:
        found += [letter + b"sharp" for letter in _SHARP.findall(data)]
    return [_MARK.encode() + word for word in dict.fromkeys(found)]


def marked_tokens(text: str) -> list[str]:
    """The marked tokens that any text holding `text` literally has."""
    return [token.decode() for token in _marked(text.encode(errors="replace"))]


def words(text: str) -> list[str]:
    """The folded words of a short text. A run of an unspaced script counts as one."""
    return _WORD.findall(composed(text).translate(_FOLDED_AND_SEPARATED).lower())


def is_unspaced(word: str) -> bool:
    return _UNSPACED_RUN.match(word) is not None


def phrase(sequence: list[str]) -> str:
    """The FTS5 expression for these `words` in a row. Words hold no quote, so this is always valid."""
    *leading, last = sequence
    tokens = [_UNSPACED_RUN.sub(_pairs, word) for word in leading]
    if is_unspaced(last) and len(last) > 1:
        # The run may go on in the text, so its last character need not stand alone there.
        tokens += map(add, last, last[1:])
        return f'"{" ".join(tokens)}"'
    return f'"{" ".join([*tokens, last])}"' + ("*" if is_unspaced(last) else "")


def table_match(search: str) -> str:
    """An FTS5 expression for every word and quoted phrase of `search`, for Datasette's own search box."""
    sequences = (words(quoted or bare) for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', search[:2000]))
    return " ".join(phrase(sequence) for sequence in sequences if sequence) or '""'


def values_of(value: object) -> list[str]:
    """The strings in decoded JSON, in order."""
    found, waiting = [], [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            found.append(item)
        elif isinstance(item, dict):
            waiting += reversed(item.values())
        elif isinstance(item, list):
            waiting += reversed(item)
    return found


def call_text(tool: str, arguments: str, output: str | None) -> str:
    """The searchable text of a tool call, from its stored columns."""
    # `WebFetch` is worth finding; `Read` would only make a common word of "read".
    name = [] if tool.isalpha() and tool[1:].islower() else [tool]
    values = "\n".join(values_of(msgspec.json.decode(arguments)))
    return "\n".join([_edges(values), _edges(output or ""), *name])


def call_tokens(tool: str, arguments: str, output: str | None) -> bytes:
    """A file listing's line numbers are left out: they would match every search for a number."""
    text = call_text(tool, arguments, output)
    return index_tokens(text if text.isascii() else _LINE_NUMBER.sub("\n", text))


def _edges(text: str) -> str:
    return text if len(text) <= 2 * OUTPUT_EDGE else f"{text[:OUTPUT_EDGE]}\n{text[-OUTPUT_EDGE:]}"
