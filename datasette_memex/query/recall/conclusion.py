"""What an earlier turn came to, in a few sentences."""

import re
import sqlite3

from ...index.ids import RowId
from ...text.fold import fold
from ...text.prompts import denies_a_fix, gist, only_assents
from .subject import Term

SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])[ \t]+|(?<=[。！？])|\n+")
_CODE_BLOCK = re.compile(r"```\w*\n?(.*?)(?:```|\Z)", re.DOTALL)
_LONGEST_CODE = 120  # A short block is often the answer, such as a command. A long one is a listing.
_CORRECTION = re.compile(
    r"\W*(?:(?:no|nope|actually|wait|never mind)\b|不对|不是|不，|算了|改成)", re.IGNORECASE
)
_MOST_TURNS = 4
_SUBSTANTIAL_REPLY = 80  # characters. A shorter last reply is often just "Done."
_SHORTEST_SENTENCE = 12  # bytes, which leaves out "Perfect!" but not a short sentence of Chinese

_MESSAGES_AFTER = """
SELECT type, substr(content, 1, 6000) FROM messages
WHERE id > ? AND id <= ? AND content != '' AND NOT withdrawn ORDER BY id LIMIT 400
"""


def conclusion_of(db: sqlite3.Connection, request_id: int, terms: list[Term], length: int) -> str:
    """Empty if the work was broken off. A long reply gives its first sentence and those with the terms."""
    text = _CODE_BLOCK.sub(_short_code, _last_words(db, request_id))
    parts = [gist(part, length) for part in SENTENCE_END.split(text) if part.strip()]
    sentences = [part for part in parts if len(part.encode()) >= _SHORTEST_SENTENCE] or parts

    def bearing(place: int) -> float:
        folded = fold(sentences[place]).lower()
        held = sum(term.weight for term in terms if term.text in folded)
        return held + 2 / (1 + place)  # A reply tends to lead with its result.

    chosen: set[int] = set()
    for place in sorted(range(len(sentences)), key=bearing, reverse=True):
        if len(sentences[place]) + 3 <= length or not chosen:
            chosen.add(place)
            length -= len(sentences[place]) + 3
    return " ".join(
        sentences[place] if place == 0 or place - 1 in chosen else f"… {sentences[place]}"
        for place in sorted(chosen)
    )


def _last_words(db: sqlite3.Connection, request_id: int) -> str:
    """A turn goes on through an interruption, a "yes" and a correction, so its last words may come later."""
    _, last_id = RowId.range(RowId.session(request_id))
    replies: list[str] = []
    turns = 1
    for speaker, text in db.execute(_MESSAGES_AFTER, (request_id, last_id)):
        if speaker == "assistant":
            replies.append(text)
            continue
        is_corrected = _CORRECTION.match(text) or denies_a_fix(text)
        was_interrupted = not replies or _announces_more(replies[-1])
        if turns == _MOST_TURNS or not (is_corrected or was_interrupted or only_assents(text)):
            break
        turns += 1
        if is_corrected:
            replies = []
    if not replies or _announces_more(replies[-1]):
        return ""
    if len(replies[-1]) >= _SUBSTANTIAL_REPLY:
        return replies[-1]
    return "\n".join(reply for reply in replies[-2:] if not _announces_more(reply))


def _announces_more(reply: str) -> bool:
    """As "Now I will update the tests:" does."""
    return reply.rstrip().endswith((":", "："))


def _short_code(block: re.Match[str]) -> str:
    code = " ".join(block[1].split())
    return f"`{code}`" if len(code) <= _LONGEST_CODE else ""
