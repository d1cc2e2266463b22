"""Prints a search's reply. It reads JSON, so that a reply from the server needs no further imports."""

import re
from collections.abc import Iterator
from typing import Any

import click

from ..models.outcomes import was_cancelled
from .output import (
    Exit,
    Place,
    clipped,
    local_time,
    note,
    on_terminal,
    one_line,
    page,
    paint,
    print_notes,
    project_label,
    replaced_by,
    safe,
    speaker,
    wrapped,
)

Json = dict[str, Any]

_MOST_RELATED = 2


def print_hits(ctx: click.Context, reply: Json, short_ids: dict[str, str], *, oneline: bool) -> None:
    """Exits with 1 if there are none."""
    hits = reply["results"]
    ids = {whole: one_line(short) for whole, short in short_ids.items()}
    page(_one_line_each(hits, ids) if oneline else _lines(hits, ids))
    if not hits:
        note("Nothing found.")
    print_notes(search_remarks(reply), reply.get("nextOffset"))
    if not hits:
        ctx.exit(Exit.NOTHING)
    if on_terminal():
        note(f"Read the first: memex show {_place(hits[0], ids[hits[0]['sessionId']])}")


def search_remarks(reply: Json) -> list[str]:
    """The corrections, the missing words that no note names, and the notes."""
    notes: list[str] = reply.get("notes", [])
    corrected = reply.get("corrected", {})
    remarks = [f"Searched for {meant} instead of {typed}." for typed, meant in corrected.items()]
    unnamed = [word for word in reply.get("unmatched", []) if not any(word in each for each in notes)]
    if unnamed:
        remarks.append(f"Nowhere in the history: {', '.join(unnamed)}.")
    return remarks + notes


def _lines(hits: list[Json], ids: dict[str, str]) -> Iterator[str]:
    session = None
    for hit in hits:
        if hit["sessionId"] != session:
            if session:
                yield ""
            session = hit["sessionId"]
            yield _session_line(hit, ids[session])
        yield f"  {_hit_line(hit)}"
        for line in _details(hit):
            yield from wrapped(line, "    ")


def _session_line(hit: Json, short_id: str) -> str:
    parts = [paint(short_id, "id"), project_label(hit["projectName"], hit["source"])]
    if "machine" in hit:
        parts.append(paint(f"on {one_line(hit['machine'])}", "dim"))
    parts.append(paint(one_line(hit.get("title", ""), 70), "title"))
    return clipped("  ".join(parts).rstrip())


def _hit_line(hit: Json) -> str:
    who = speaker(hit["type"])
    if "tool" in hit:
        who = paint(f"{one_line(hit['tool'])} (call {hit['toolIndex']})", "tool")
    remarks = [local_time(hit["timestamp"]), hit.get("matchedIn"), *_marks(hit)]
    remarks += ["withdrawn" if hit.get("withdrawn") else "", "subagent" if "parentSessionId" in hit else ""]
    return f"#{hit['messageIndex']} {who}  {paint('  '.join(filter(None, remarks)), 'dim')}"


def _marks(passage: Json) -> list[str]:
    """Its statuses, less those of a call that neither failed nor was cancelled."""
    is_cancelled = was_cancelled(passage.get("failed", False), passage.get("status"))
    statuses = "cancelled" if is_cancelled else passage.get("status"), passage.get("turnStatus")
    return [status for status in statuses if status and status not in ("worked", "unknown")]


def _details(hit: Json) -> Iterator[str]:
    yield _snippet(hit)
    if "followUp" in hit:
        yield paint(f"→ {one_line(hit['followUp'], 200)}", "dim")
    if "fix" in hit:
        yield f"{paint('Fix:', 'good')} {one_line(hit['fix'])}"
    yield from _replacement(hit)
    for passage in hit.get("related", [])[:_MOST_RELATED]:
        label = str(_place(passage, "#")).replace(":", "")
        marks = "".join(f" ({mark})" for mark in _marks(passage))
        yield paint(f"{label}{marks} {one_line(passage['text'], 240)}", "dim")
        yield from _replacement(passage)
    if "explanation" in hit:
        yield paint(_explained(hit["score"], hit["explanation"]), "dim")


def _replacement(passage: Json) -> Iterator[str]:
    if later := passage.get("replacedBy"):
        yield replaced_by(later["request"], later["outcome"])


def _explained(score: float, explanation: Json) -> str:
    features = " + ".join(f"{name} {value:.3f}" for name, value in explanation["features"].items())
    factors = "".join(f" × {name} {value:.2f}" for name, value in explanation["factors"].items())
    bonus = f" + literal {explanation['bonus']:g}" if explanation["bonus"] else ""
    return f"score {-score:.3f} = ({features}){factors}{bonus}"


def _place(passage: Json, session: str) -> Place:
    return Place(session, passage["messageIndex"], passage.get("toolIndex"))


def _snippet(hit: Json) -> str:
    if "snippetParts" not in hit:
        return one_line(hit["snippet"])
    return "".join(
        paint(re.sub(r"\s+", " ", safe(text)), "match" if is_match else "plain")
        for text, is_match in hit["snippetParts"]
    ).strip()


def _one_line_each(hits: list[Json], ids: dict[str, str]) -> Iterator[str]:
    for hit in hits:
        about = map(
            one_line, (local_time(hit["timestamp"]), hit["projectName"], hit.get("tool", hit["type"]))
        )
        yield "\t".join([paint(_place(hit, ids[hit["sessionId"]]), "id"), *about, _snippet(hit)])
