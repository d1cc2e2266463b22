"""The lines of conversation that make a search hit understandable."""

import sqlite3
from dataclasses import dataclass
from itertools import takewhile

from ...index.ids import RowId
from ...models.search import Hit
from ...text.shorten import ends, excerpt

_COLUMNS = "SELECT id, message_index, type, withdrawn, content FROM messages"
_LAST = f"{_COLUMNS} WHERE id BETWEEN ? AND ? AND content <> '' AND type LIKE ? ORDER BY id DESC LIMIT 1"
_FIRST = f"{_COLUMNS} WHERE id BETWEEN ? AND ? AND content <> '' AND type LIKE ? ORDER BY id LIMIT 1"
_CALL = "SELECT summary, input, output FROM tool_calls WHERE message_id = ? AND tool_index = ?"
_ASIDES = "SELECT content FROM asides WHERE message_id = ? AND kind = ?"
_ASIDE_NAMES = {"label": "session summary", "compaction": "summary of earlier messages"}
_CALL_SUMMARY_BYTES = 200


@dataclass(frozen=True)
class Line:
    index: int  # of the message
    part: tuple[int, str]  # sorts a message's asides before its text, and its calls after
    text: str
    cut: bool


_TEXT = (0, "")


@dataclass(frozen=True)
class Exchange:
    hit: Line
    context: list[Line]


def read_exchange(db: sqlite3.Connection, hit: Hit, *, hit_bytes: int, context_bytes: int) -> Exchange | None:
    """The hit, its neighbours, and the request and last reply of its turn. None if the session has gone."""
    session = db.execute("SELECT number FROM sessions WHERE id = ?", (hit.session_id,)).fetchone()
    if session is None:
        return None
    first, last = RowId.range(session["number"])
    here = first + hit.message_index
    message = db.execute(f"{_COLUMNS} WHERE id = ?", (here,)).fetchone()
    if message is None:
        return None

    def find(query: str, start: int, end: int, speaker: str = "%") -> sqlite3.Row | None:
        row: sqlite3.Row | None = db.execute(query, (start, end, speaker)).fetchone()
        return row

    next_request = find(_FIRST, here + 1, last, "user")
    nearby = (
        find(_LAST, first, here, "user"),
        find(_LAST, first, here - 1),
        message if message["content"] else None,
        find(_FIRST, here + 1, last),
        find(_LAST, here + 1, next_request["id"] if next_request else last, "assistant"),
    )
    context = {row["id"]: _said(row, ends(row["content"], context_bytes)) for row in nearby if row}
    return Exchange(_hit_line(db, hit, message, hit_bytes), list(context.values()))


def _said(message: sqlite3.Row, text: str) -> Line:
    speaker = message["type"] + " (withdrawn)" * bool(message["withdrawn"])
    return Line(message["message_index"], _TEXT, f"{speaker}: {text}", text != message["content"])


def _hit_line(db: sqlite3.Connection, hit: Hit, message: sqlite3.Row, size: int) -> Line:
    index = message["message_index"]
    if hit.tool_index is not None and (call := db.execute(_CALL, (message["id"], hit.tool_index)).fetchone()):
        text, cut = _matching_part(hit, [call["output"] or "", call["input"]], size)
        heading = f"{hit.tool} call{' (failed)' * hit.failed}"
        summary = excerpt(call["summary"], _CALL_SUMMARY_BYTES)
        return Line(index, (1 + hit.tool_index, ""), f"{heading}: {summary}\n{text}", cut)
    if kind := hit.matched_in:
        asides = [content for (content,) in db.execute(_ASIDES, (message["id"], kind))]
        text, cut = _matching_part(hit, asides, size)
        return Line(index, (-1, kind), f"{_ASIDE_NAMES.get(kind, kind)}: {text}", cut)
    return _said(message, excerpt(message["content"], size, around=_place(hit, message["content"]) or 0))


def _matching_part(hit: Hit, texts: list[str], size: int) -> tuple[str, bool]:
    """An excerpt of whichever text the snippet came from, and whether that is cut."""
    for text in texts:
        if (place := _place(hit, text)) is not None:
            part = excerpt(text, size, around=place)
            return part, part != text
    return excerpt(_snippet(hit), size), True


def _snippet(hit: Hit) -> str:
    return "".join(text for text, _ in hit.snippet_parts)


def _place(hit: Hit, text: str) -> int | None:
    """Where the snippet's first match is in `text`; where the snippet starts, if it marks nothing."""
    snippet = _snippet(hit)
    start = text.find(snippet.removeprefix("...").removesuffix("..."))
    if start < 0:
        return None
    lead_in = "".join(part for part, _ in takewhile(lambda part: not part[1], hit.snippet_parts))
    return start if lead_in == snippet else start + len(lead_in.removeprefix("..."))
