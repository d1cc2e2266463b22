"""The Ask page: the passages that bear on a question and, with a chat model, an answer that cites them."""

import asyncio
import re
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from datasette.utils.asgi import AsgiStream
from markupsafe import Markup, escape

from ...api import Memex
from ...errors import MemexError
from ...llm.answer import split_citations, stream_answer
from ...query.ask.evidence import NO_EVIDENCE
from ...query.statistics import filter_choices
from ...render.markdown import render_markdown
from ...render.marks import rewrite_prose
from .frame import FILTERS, HEADERS, Visit, attempt

# Where the template leaves room for the answer. Transcript text cannot forge it: its `<` is escaped.
_SLOT = "<!--answer-->"
_OPEN_CITATION = re.compile(r"[\[【［][^\]】］\n]{0,40}\Z")

_LINE_START = re.compile(r"(?:\A|\n\n)#(\d{1,9}) ([^:\n]{1,120}): ")

_Passages = list[dict[str, Any]]


@dataclass(frozen=True)
class _Line:
    index: int
    speaker: str
    text: str
    is_call: bool


def ask(memex: Memex, visit: Visit) -> Any:
    return visit.page("ask.html", **_evidence(memex, visit), answering=False)


def answer(memex: Memex, visit: Visit) -> Any:
    """Streams the page itself, so the answer appears word by word with no script."""
    values = _evidence(memex, visit)
    passages = values["reply"].get("passages")
    if not passages or memex.config.chat is None:
        return visit.page("ask.html", **values, answering=False)
    del values["status"]
    opening, closing = visit.html("ask.html", **values, answering=True).split(_SLOT)

    async def write(response: Any) -> None:
        await response.write(opening)
        pieces = _answer_html(memex, visit, passages)
        while (piece := await asyncio.to_thread(next, pieces, None)) is not None:
            await response.write(str(piece))
        await response.write(closing)

    headers = {**HEADERS, "X-Accel-Buffering": "no"}
    return AsgiStream(write, headers=headers, content_type="text/html; charset=utf-8")


def _evidence(memex: Memex, visit: Visit) -> dict[str, Any]:
    wanted = visit.pick("question", *FILTERS)
    reply, error = attempt(lambda: memex.ask(wanted) if "question" in wanted else {})
    with memex.reading() as db:
        choices = filter_choices(db)
    return {
        "status": error.status if error else 200,
        "error": error,
        "reply": reply,
        "notes": [note for note in reply.get("notes", ()) if note != NO_EVIDENCE],  # The page says that.
        "choices": choices,
        "filters": visit.pick(*FILTERS),
        "chat": memex.config.chat,
        "lines_of": _lines_of,
    }


def _lines_of(passage: dict[str, Any]) -> Iterator[_Line]:
    """A passage is written for a model, with `#3 user: ` before each thing said."""
    content = passage["content"]
    starts = [found for found in _LINE_START.finditer(content) if int(found[1]) in passage["messageIndexes"]]
    for start, end in zip(starts, [*(found.start() for found in starts[1:]), len(content)], strict=False):
        speaker, call, _ = start[2].partition(" call")
        yield _Line(int(start[1]), speaker, content[start.end() : end], bool(call))


def _answer_html(memex: Memex, visit: Visit, passages: _Passages) -> Generator[str, None, None]:
    """A draft as it is written, then the same as Markdown, which the styles show in its place."""
    cite = partial(_with_citations, visit, passages)
    written, failure = "", None
    yield '<div class="draft">'
    try:
        for piece in _whole_citations(stream_answer(memex.config, visit.arguments["question"], passages)):
            written += piece
            yield cite(piece)
    except MemexError as error:
        failure = error
    yield Markup('</div><div class="prose finished">{}</div>').format(
        rewrite_prose(render_markdown(written), cite)
    )
    if failure:
        yield Markup('<p class="notice error" role="alert">{}</p>').format(visit.language.note(failure.note))
    elif not any(is_citation for _, _, is_citation in split_citations(written, passages)):
        yield Markup('<p class="notice">{}</p>').format(visit.language.say("This answer cites no passage."))


def _whole_citations(pieces: Iterable[str]) -> Iterator[str]:
    """Hold back a citation until its closing bracket has come."""
    held = ""
    for piece in pieces:
        held += piece
        cut = unfinished.start() if (unfinished := _OPEN_CITATION.search(held)) else len(held)
        if cut:
            yield held[:cut]
            held = held[cut:]
    yield held


def _with_citations(visit: Visit, passages: _Passages, text: str) -> Markup:
    pieces = []
    for part, passage, is_citation in split_citations(text, passages):
        if passage:
            url = visit.links.message(passage["sessionId"], passage["messageIndex"], passage.get("toolIndex"))
            pieces.append(Markup('<a class="citation" href="{}">{}</a>').format(url, part))
        elif is_citation:
            warning = visit.language.say("no such passage")
            pieces.append(Markup('<span class="citation unfounded">{} {}</span>').format(part, warning))
        else:
            pieces.append(escape(part))
    return Markup("").join(pieces)
