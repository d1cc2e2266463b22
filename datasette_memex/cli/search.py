"""`memex search`."""

import re
from collections.abc import Iterator
from typing import Any

import click

from ..models.search import Explanation, Hit
from ..wire.operations import SEARCH
from .opening import print_notes, project_label, search_remarks, short_ids, synced_memex
from .options import Place, options_of
from .output import (
    Exit,
    clipped,
    in_colour,
    json_option,
    local_time,
    note,
    on_terminal,
    one_line,
    page,
    paint,
    print_json,
    safe,
    speaker,
    wrapped,
)
from .words import FreeText

_MOST_RELATED = 2


@click.command(cls=FreeText)
@click.argument("words", metavar="[QUERY]...", nargs=-1, type=click.UNPROCESSED)
@options_of(SEARCH, short=False)
@click.option("--oneline", is_flag=True, help="One line a hit: place, time, project, who and text.")
@click.option("--explain", is_flag=True, help="Show what each hit's score is made of.")
@json_option
@click.pass_context
def search(
    ctx: click.Context, /, words: tuple[str, ...], oneline: bool, as_json: bool, **options: Any
) -> None:
    """Search every conversation for words, an exact string or the answer to a question.

    Without a query, it lists what passes the filters.
    A leading dash is text. To search for one of the options below, put `--` before it.
    Before the query, `-n 3` is short for `--limit 3`.
    Exits with 1 if nothing is found, unless --json is given.

    \b
    Examples:
      memex search how did we fix the migration
      memex search --no-verify
      memex search -n 3 --oneline rm -rf
      memex search '"connection reset" NOT test' --cwd . --since 7d
      memex search 依赖注入 --type user --json
    """
    query = " ".join(words)
    with synced_memex() as memex:
        if as_json:
            print_json(SEARCH.answer(memex, {"query": query, **options}))
            return
        found = memex.search(query, marks=in_colour(), **options)
        hits = found.results
        ids = short_ids(memex, (hit.session_id for hit in hits))
    page(_one_line_each(hits, ids) if oneline else _lines(hits, ids))
    if not hits:
        note("Nothing found.")
    print_notes(search_remarks(found), found.next_offset)
    if not hits:
        ctx.exit(Exit.NOTHING)
    if on_terminal():
        best = hits[0]
        note(f"Read the first: memex show {Place(ids[best.session_id], best.message_index, best.tool_index)}")


def _lines(hits: list[Hit], ids: dict[str, str]) -> Iterator[str]:
    session = None
    for hit in hits:
        if hit.session_id != session:
            if session:
                yield ""
            session = hit.session_id
            project = project_label(hit.project_name, hit.source)
            title = paint(one_line(hit.title, 70), "title")
            yield clipped(f"{paint(ids[session], 'id')}  {project}  {title}".rstrip())
        yield f"  {_place(hit)}"
        yield from wrapped(_snippet(hit), "    ")
        if hit.follow_up:
            yield from wrapped(paint(f"→ {one_line(hit.follow_up, 200)}", "dim"), "    ")
        if hit.fix:
            yield from wrapped(f"{paint('Fix:', 'good')} {one_line(hit.fix)}", "    ")
        for passage in hit.related[:_MOST_RELATED]:
            place = str(Place("#", passage.message_index, passage.tool_index)).replace(":", "")
            yield from wrapped(paint(f"{place} {one_line(passage.text, 240)}", "dim"), "    ")
        if hit.explanation:
            yield from wrapped(paint(_explained(hit.score, hit.explanation), "dim"), "    ")


def _explained(score: float, explanation: Explanation) -> str:
    features = " + ".join(f"{name} {value:.3f}" for name, value in explanation.features.items())
    factors = "".join(f" × {name} {value:.2f}" for name, value in explanation.factors.items())
    bonus = f" + literal {explanation.bonus:g}" if explanation.bonus else ""
    return f"score {-score:.3f} = ({features}){factors}{bonus}"


def _place(hit: Hit) -> str:
    who = paint(f"{one_line(hit.tool)} (call {hit.tool_index})", "tool") if hit.tool else speaker(hit.type)
    flags = {"failed": hit.failed, "withdrawn": hit.withdrawn, "subagent": hit.parent_session_id}
    remarks = [local_time(hit.timestamp), hit.matched_in, *(flag for flag, is_set in flags.items() if is_set)]
    return f"#{hit.message_index} {who}  {paint('  '.join(filter(None, remarks)), 'dim')}"


def _snippet(hit: Hit) -> str:
    if not hit.snippet_parts:
        return one_line(hit.snippet)
    return "".join(
        paint(re.sub(r"\s+", " ", safe(text)), "match" if is_match else "plain")
        for text, is_match in hit.snippet_parts
    ).strip()


def _one_line_each(hits: list[Hit], ids: dict[str, str]) -> Iterator[str]:
    for hit in hits:
        place = Place(ids[hit.session_id], hit.message_index, hit.tool_index)
        about = map(one_line, (local_time(hit.timestamp), hit.project_name, hit.tool or hit.type))
        yield "\t".join([paint(place, "id"), *about, _snippet(hit)])
