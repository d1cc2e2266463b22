"""Puts chosen blocks on the hits of a reply, so that nothing is shown twice."""

import sqlite3

from ...db.ids import RowId
from ...models.search import Explanation, Hit, Related, SearchRequest
from ...models.work import Replacement
from ...text.shorten import shorten
from ...text.spans import Span
from ..machines import has_several_machines
from .cutting import line_at, opening_line
from .passages import Block, Pool, joined_spans
from .postings import ASIDE
from .ranking import Ranked
from .snippets import SNIPPET_LENGTH, bracketed
from .texts import Text

FULL_HITS = 3  # These carry their request and what followed, whichever blocks are chosen.
_SHORT_SNIPPET = 16  # characters, beside a passage that holds the match already
_SNIPPET = 40
_SNIPPETS_OF_A_LOOK_UP = 24, 70  # There the match is itself the answer.
_REQUEST = 120
_CALL_LINE = 100
_FOLLOW_UP = 600


class HitWriter:
    def __init__(
        self, db: sqlite3.Connection, request: SearchRequest, pool: Pool, fixes: dict[int, str]
    ) -> None:
        self._request, self._pool, self._fixes = request, pool, fixes
        self._is_cut = request.max_bytes is not None
        self._names_machines = has_several_machines(db)
        self._follow_ups: dict[int, Text | None] = {}  # by the hit's key
        # Of the reply that is being written:
        self._waiting: dict[Text, list[Span]] = {}  # chosen, and not yet placed
        self._shown: set[Text] = set()
        self._replaced: set[int] = set()  # the requests of turns whose replacement has been given

    def write(self, count: int, blocks: list[Block]) -> list[Hit]:
        """The first `count` hits, with these blocks of their sessions."""
        pool, hits = self._pool, self._pool.hits[:count]
        self._waiting, self._replaced = joined_spans(blocks), set()
        self._shown = {pool.text(hit) for hit in hits}
        quoted = self._shown | self._waiting.keys()
        results = [self._hit(hit) for hit in hits]
        for rank, (hit, result) in enumerate(zip(hits, results, strict=True)):
            self._add_follow_up(result, hit, is_full=rank < FULL_HITS)
        for text, spans in self._waiting.items():
            if spans:
                results[pool.nearest_hit(text, count)].related += [
                    self._related(text, span) for span in spans
                ]
        sessions = set()
        for rank, (hit, result) in enumerate(zip(hits, results, strict=True)):
            if self._is_cut and rank < FULL_HITS:
                self._add_request(result, pool.text(hit), quoted)
            if self._is_cut and result.session_id in sessions:
                result.title = ""
            sessions.add(result.session_id)
        return results

    def _hit(self, hit: Ranked) -> Hit:
        entry, session = hit.entry, hit.entry.session
        own, message = self._pool.text(hit), self._pool.reading.message(entry.message_id)
        result = Hit(
            session_id=session["id"],
            message_index=RowId.place(entry.message_id),
            content=message.content,
            type="user" if message.role == "user" else "assistant",
            timestamp=message.timestamp,
            project_name=session["name"],
            score=-round(hit.score, 4),
            snippet="",
            source=session["source"],
            title=session["title"],
            machine=session["machine"] if self._names_machines else None,
            tool=own.tool,
            tool_index=own.tool_index,
            failed=own.failed,
            status=own.status,
            turn_status=own.overruled_turn_status,
            replaced_by=self._replacement(own),
            matched_in=entry.row["kind"] if entry.kind == ASIDE else None,
            parent_session_id=session["parent_id"],
            withdrawn=message.withdrawn,
            fix=self._fixes.get(entry.key),
            explanation=_explanation(hit) if self._request.explain else None,
        )
        match = self._pool.match(hit)
        span = self._take(own, match)
        if own is not message:
            result.excerpt = own.content[slice(*span)] if span else None
            self._quote_message_of(result, hit, message)
        elif self._is_cut:
            span = span or line_at(own.content, match)
            cut_content(result, span)
        if not self._is_cut:
            self._waiting.pop(message, None)
        length = SNIPPET_LENGTH
        if self._is_cut:
            short, long = _SNIPPETS_OF_A_LOOK_UP if self._pool.is_look_up else (_SHORT_SNIPPET, _SNIPPET)
            length = short if span and span[0] <= match < span[1] else long
        parts = self._pool.marks(hit).parts(length)
        result.snippet = bracketed(parts)
        result.snippet_parts = parts if self._request.marks else []
        return result

    def _quote_message_of(self, result: Hit, hit: Ranked, message: Text) -> None:
        """Set `content` for a hit in a call or an aside: its message, or else a line of its own."""
        if message.content and not self._is_cut:
            self._shown.add(message)
        elif message not in self._shown and (span := self._take(message, 0) or _line_of(message)):
            self._shown.add(message)
            cut_content(result, span)
        else:
            line = hit.entry.row["summary"] if result.tool else hit.entry.row["content"]
            result.content, result.truncated = shorten(line, _CALL_LINE), bool(message.content)

    def _take(self, text: Text, position: int) -> Span | None:
        """One of the text's waiting spans: that around `position`, or else the first."""
        spans = self._waiting.get(text)
        if not spans:
            return None
        span = next((span for span in spans if span[0] <= position < span[1]), spans[0])
        spans.remove(span)
        return span

    def _add_follow_up(self, result: Hit, hit: Ranked, *, is_full: bool) -> None:
        entry = hit.entry
        if not entry.is_question_or_failure:
            return
        if entry.key not in self._follow_ups:
            self._follow_ups[entry.key] = self._pool.reading.follow_up(entry)
        text = self._follow_ups[entry.key]
        # A follow-up has no status, so a claim that was overruled goes into `related`.
        if text is None or text.is_overruled or (self._is_cut and text in self._shown):
            return
        span = self._take(text, 0)
        if not self._is_cut:
            start, end = span or (0, len(text.content))
            passage = text.content[start:end]
            result.follow_up = passage if len(passage) <= _FOLLOW_UP else shorten(passage, _FOLLOW_UP)
        elif span := span or (_line_of(text) if is_full else None):
            result.follow_up = text.content[slice(*span)]
        if result.follow_up:
            self._shown.add(text)

    def _add_request(self, result: Hit, text: Text, quoted: set[Text]) -> None:
        if text.turn is None:
            return
        request = self._pool.reading.message(text.turn.request_id)
        if request not in quoted and request not in self._shown:
            self._shown.add(request)
            result.request = shorten(request.content, _REQUEST) or None

    def _related(self, text: Text, span: Span) -> Related:
        return Related(
            message_index=RowId.place(text.message_id),
            text=text.content[slice(*span)],
            type="tool" if text.tool else text.role,
            tool_index=text.tool_index,
            failed=text.failed,
            status=text.status,
            turn_status=text.overruled_turn_status,
            replaced_by=self._replacement(text),
        )

    def _replacement(self, text: Text) -> Replacement | None:
        """Given with the first text of each refuted or reverted turn."""
        if text.turn is None or not text.is_overruled or text.turn.request_id in self._replaced:
            return None
        self._replaced.add(text.turn.request_id)
        return self._pool.reading.replacement(text.turn)


def _line_of(message: Text) -> Span | None:
    """What stands for a message of which no block is chosen. A conclusion answers, however little it says."""
    if not message.is_worth_quoting:
        return None
    return opening_line(message.content) or (line_at(message.content, 0) if message.is_conclusion else None)


def cut_content(result: Hit, span: Span) -> None:
    start, end = span
    whole = result.content
    if not whole[:start].strip():
        start = 0
    if not whole[end:].strip():
        end = len(whole)
    result.content, result.char_offset = whole[start:end], result.char_offset + start
    result.truncated = result.truncated or len(result.content) < len(whole)
    # Beside `tool_index`, a reader would take it for an offset into the call's output.
    if end < len(whole) and result.tool is None:
        result.next_char_offset = result.char_offset + len(result.content)


def _explanation(hit: Ranked) -> Explanation:
    features = {name: round(value, 4) for name, value in hit.features.items() if value}
    factors = {name: round(value, 4) for name, value in hit.factors.items() if value != 1}
    return Explanation(features, factors, hit.bonus)
