"""Joins chosen blocks that are close in a session into passages that can be cited."""

from ...db.ids import RowId
from ...models.search import Passage
from ...text.spans import Span
from ..search import KEY_BYTES, Block, Pool, Text, joined_spans

_BYTES_A_PASSAGE = 260  # of keys, ids and title
_BYTES_A_LINE = 22
_WIDEST_GAP = 12  # messages between two that are quoted in one passage
_NAMES = {"label": "session summary", "compaction": "summary of earlier messages"}


def overhead_of(block: Block, chosen: list[Block]) -> int:
    """The bytes that quoting a block takes, beyond those of a search's passage."""
    joins_another = any(_are_near(block.text, other.text) for other in chosen)
    return _BYTES_A_LINE - KEY_BYTES + (0 if joins_another else _BYTES_A_PASSAGE)


def quote(pool: Pool, chosen: list[Block], *, names_machines: bool) -> list[Passage]:
    """`chosen` has the best first. A passage is ranked by its best block, and cites that."""
    spans = joined_spans(chosen)
    stretches: list[list[Text]] = []
    for text in spans:
        if stretches and _are_near(stretches[-1][-1], text):
            stretches[-1].append(text)
        else:
            stretches.append([text])
    ranks = {text: rank for rank, text in enumerate(dict.fromkeys(block.text for block in chosen))}
    stretches.sort(key=lambda stretch: min(map(ranks.__getitem__, stretch)))
    passages = []
    for rank, stretch in enumerate(stretches, 1):
        cited = min(stretch, key=ranks.__getitem__)
        session = pool.hits[pool.session_rank(cited)].entry.session
        passages.append(
            Passage(
                citation=0,
                session_id=session["id"],
                message_index=RowId.place(cited.message_id),
                content="\n\n".join(_lines(pool, stretch, spans)),
                timestamp=cited.timestamp,
                project_name=session["name"],
                rank=rank,
                message_indexes=sorted({RowId.place(text.message_id) for text in stretch}),
                source=session["source"],
                title=session["title"],
                tool_index=cited.tool_index,
                truncated=any(_quoted(text, spans[text]) != text.content.strip() for text in stretch),
                status=cited.turn.status if cited.turn else None,
                machine=session["machine"] if names_machines else None,
            )
        )
    return passages


def _are_near(first: Text, second: Text) -> bool:
    return first.session == second.session and abs(second.message_id - first.message_id) <= _WIDEST_GAP


def _lines(pool: Pool, stretch: list[Text], spans: dict[Text, list[Span]]) -> list[str]:
    """One for each text, and after a refuted or reverted turn one for what replaced it."""
    lines = []
    for text, following in zip(stretch, [*stretch[1:], None], strict=True):
        lines.append(f"#{RowId.place(text.message_id)} {_speaker(text)}: {_quoted(text, spans[text])}")
        ends_turn = following is None or following.turn != text.turn
        if ends_turn and text.turn and text.is_overruled and (later := pool.reading.replacement(text.turn)):
            lines.append(f"replaced by: {later.outcome or later.request}")
    return lines


def _speaker(text: Text) -> str:
    """Who or what the text is from, and what became of it."""
    who = f"{text.tool} call" if text.tool else _NAMES.get(text.role, text.role)
    has_status = text.tool or text.is_conclusion or text.is_overruled
    remarks = [has_status and text.status, text.overruled_turn_status, text.withdrawn and "withdrawn"]
    said = ", ".join(str(remark) for remark in remarks if remark)
    return f"{who} ({said})" if said else who


def _quoted(text: Text, spans: list[Span]) -> str:
    content = text.content
    before = "…" if content[: spans[0][0]].strip() else ""
    after = "…" if content[spans[-1][1] :].strip() else ""
    return before + " … ".join(content[start:end] for start, end in spans) + after
