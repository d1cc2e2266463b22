"""The reply of `ask_history`: the passages that bear on a question, for a model to answer from."""

import sqlite3
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...models.record import json_size
from ...models.search import Evidence, Passage, SearchRequest
from ...models.work import ProjectActivity, SessionActivity, Turn
from ...text.blocks import LONGEST_BLOCK
from ...text.shorten import excerpt
from ...wording import Note
from ..filters import Scope
from ..machines import has_several_machines
from ..search import (
    BRIEF_BYTES,
    Block,
    Pool,
    are_short_messages,
    fill,
    find_page,
    named_period,
    names_only_a_time,
    scope_of,
    window,
)
from ..work.activity import activity
from .left_off import where_work_stopped
from .quoting import overhead_of, quote

if TYPE_CHECKING:
    from ...vectors.nearest import Vectors

DEFAULT_HITS = 30
_BYTES_A_HIT = 400
_HITS_A_UNIT = 2
_BYTES_A_SHORT_HIT = 800  # about twice what one takes, which leaves room for the answers near them
_LONGEST_WINDOW = 300  # characters


def gather_evidence(
    db: sqlite3.Connection,
    request: SearchRequest,
    vectors: "Vectors | None",
    max_bytes: int | None,
    notes: list[Note],
) -> Evidence:
    """The passages that a search would choose for this much room, in time order.

    `request.limit` sets the size: room for about so many hits with their surroundings, up to `max_bytes`.
    """
    budget = max(_BYTES_A_HIT * request.limit, BRIEF_BYTES)
    budget = min(budget, max_bytes or budget)
    period = named_period(db, request.query)
    if not (request.type or request.tool):
        if period and names_only_a_time(period):
            return _of_work(db, scope_of(db, request, period), budget, Note("ask.only_a_time"), notes)
        if scope := where_work_stopped(db, request, period):
            return _of_work(db, scope, budget, Note("ask.left_off"), notes)
    page = find_page(db, replace(request, limit=max(request.limit, DEFAULT_HITS) * _HITS_A_UNIT), vectors)
    found = page.found
    if found.lacks_key_word:
        budget = min(budget, BRIEF_BYTES)
    notes = [*([] if page.hits else [Note("ask.no_evidence")]), *notes, *page.notes]
    bare = Evidence([], _briefly(notes, budget), found.unmatched[: budget // 500], found.corrected)
    if not page.hits:
        return bare
    pool = Pool(db, page, page.hits)
    names_machines = has_several_machines(db)

    def build(chosen: list[Block]) -> Evidence:
        return replace(bare, passages=_numbered(quote(pool, chosen, names_machines=names_machines)))

    best = _best_match(pool, budget - json_size(bare))
    whole = _short_hits(pool, best, budget // _BYTES_A_SHORT_HIT)
    placed = {block.text for block in whole}
    others = [
        block
        for block in pool.blocks
        if block.text not in placed and (block.text is not best.text or block.start != best.start)
    ]
    reply, chosen = fill([best, *whole, *others], budget, overhead_of, build)
    return reply if chosen else Evidence([], [Note("ask.nothing_fits")])


def _best_match(pool: Pool, room: int) -> Block:
    """The best hit's match, which comes first so that it survives any budget."""
    text, match = pool.text(pool.hits[0]), pool.match(pool.hits[0])
    for block in pool.blocks:
        if block.text is text and block.start <= match < block.end and block.size < room // 3:
            return block
    start, end = window(text.content, match, min(room // 10, _LONGEST_WINDOW))
    return Block(text, start, end, {"words": 1.0}, chance=1.0)


def _short_hits(pool: Pool, best: Block, count: int) -> list[Block]:
    """The other leading hits, whole, if they are short messages. A search would list them all too."""
    texts = [pool.text(hit) for hit in pool.hits[:count]]
    if not are_short_messages(texts):
        return []
    by_wording = {best.text.content: best.text}
    for text in texts:
        if text.is_worth_quoting and len(text.content) <= LONGEST_BLOCK:
            by_wording.setdefault(text.content, text)
    others = [text for text in by_wording.values() if text is not best.text]
    return [Block(text, 0, len(text.content), {"words": 1.0}, chance=1.0) for text in others]


def _of_work(db: sqlite3.Connection, scope: Scope, budget: int, reason: Note, notes: list[Note]) -> Evidence:
    """A question such as "what did we do today?" has no word to search for."""
    for size in (budget * 3 // 4, budget // 2, budget // 4):
        record = activity(db, scope, max_bytes=size)
        sessions = [(project, session) for project in record.projects for session in project.sessions]
        passages = [_of_session(db, rank, *pair) for rank, pair in enumerate(sessions, 1) if pair[1].turns]
        remarks = [reason, *notes, *record.notes] if passages else [Note("ask.no_evidence"), *notes]
        reply = Evidence(_numbered(passages), _briefly(remarks, budget))
        if json_size(reply) <= budget:
            return reply
    return Evidence([], [Note("ask.nothing_fits")])


def _of_session(
    db: sqlite3.Connection, rank: int, project: ProjectActivity, session: SessionActivity
) -> Passage:
    lines = [_of_turn(turn) for turn in session.turns]
    lines += [f"commit {commit.hash}: {commit.subject}" for commit in session.commits]
    lines += [f"changed: {', '.join(session.files)}"] if session.files else []
    query = "SELECT source, machine FROM sessions WHERE id = ?"
    source, machine = db.execute(query, (session.session_id,)).fetchone()
    return Passage(
        citation=0,
        session_id=session.session_id,
        message_index=session.turns[0].message_index,
        content="\n\n".join(lines),
        timestamp=session.turns[0].timestamp,
        project_name=project.name,
        rank=rank,
        message_indexes=[turn.message_index for turn in session.turns],
        source=source,
        title=session.title,
        truncated=bool(session.omitted_turns),
        machine=machine if has_several_machines(db) else None,
    )


def _of_turn(turn: Turn) -> str:
    lines = [f"#{turn.message_index} user: {turn.request}"]
    if turn.outcome or turn.mark:
        lines.append(f"outcome ({turn.mark}): {turn.outcome}" if turn.mark else f"outcome: {turn.outcome}")
    if later := turn.replaced_by:
        lines.append(f"replaced by: {later.outcome or later.request}")
    return "\n".join(lines)


def _briefly(notes: list[Note], budget: int) -> list[Note]:
    """Notes may quote the question, and must leave room for the evidence."""
    size = budget // 3 // max(len(notes), 1)
    return [
        note if json_size(note) <= size else Note("ask.shortened", text=excerpt(str(note), size))
        for note in notes
    ]


def _numbered(passages: list[Passage]) -> list[Passage]:
    """In time order, and with each session's title once."""
    passages.sort(key=lambda passage: (passage.timestamp, passage.session_id, passage.message_indexes))
    titled = set()
    for citation, passage in enumerate(passages, 1):
        passage.citation = citation
        passage.title = "" if passage.session_id in titled else passage.title
        titled.add(passage.session_id)
    return passages
