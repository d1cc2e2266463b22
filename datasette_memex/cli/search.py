"""`memex search`."""

import re
from collections.abc import Iterator
from typing import Any

import click

from .opening import print_notes, project_label, short_ids, synced_memex
from .options import cwd_option, filter_options, route_arguments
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


# With no short options, and unknown ones let through, `rm -rf` and `--no-verify` are words to search for.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", metavar="QUERY...", nargs=-1, required=True, type=click.UNPROCESSED)
@cwd_option
@filter_options
@click.option("--type", metavar="WHO", help="Only what user, assistant or tool wrote.")
@click.option("--tool", metavar="NAME", help="Only calls of this tool, such as Bash.")
@click.option("--mode", metavar="MODE", help="fts, or after `memex embed` vector or hybrid.")
@click.option("--limit", type=int, metavar="N", help="How many hits.  [default: 10]")
@click.option("--offset", type=int, metavar="N", help="How many hits to skip.")
@json_option
@click.pass_context
def search(ctx: click.Context, /, words: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Search every conversation for words, an exact string or the answer to a question.

    A leading dash is text. To search for one of the options below, put `--` before it.
    Exits with 1 if nothing is found, unless --json is given.

    \b
    Examples:
      memex search how did we fix the migration
      memex search --no-verify
      memex search '"connection reset" NOT test' --cwd . --since 7d
      memex search 依赖注入 --type user --json
    """
    arguments = route_arguments({"query": " ".join(words), **options})
    with synced_memex() as memex:
        if as_json:
            print_json(memex.search(arguments))
            return
        reply = memex.search({**arguments, "marks": in_colour()})
        hits = reply["results"]
        ids = short_ids(memex, (hit["sessionId"] for hit in hits))
    page(_lines(hits, ids))
    if not hits:
        note("Nothing found.")
    print_notes(reply)
    _point_out_near_options(ctx, words)
    if not hits:
        ctx.exit(Exit.NOTHING)
    if on_terminal():
        best = hits[0]
        call = f" --tool-index {best['toolIndex']}" if "toolIndex" in best else ""
        note(f"Read the first: memex show {ids[best['sessionId']]} --offset {best['messageIndex']}{call}")


def _lines(hits: list[dict[str, Any]], ids: dict[str, str]) -> Iterator[str]:
    session = None
    for hit in hits:
        if hit["sessionId"] != session:
            if session:
                yield ""
            session = hit["sessionId"]
            title = paint(one_line(hit.get("title", ""), 70), "title")
            yield clipped(f"{paint(ids[session], 'id')}  {project_label(hit)}  {title}".rstrip())
        yield f"  {_place(hit)}"
        yield from wrapped(_snippet(hit), "    ")
        if follow_up := hit.get("followUp"):
            yield from wrapped(paint(f"→ {one_line(follow_up, 200)}", "dim"), "    ")


def _place(hit: dict[str, Any]) -> str:
    who = speaker(hit["type"])
    if "tool" in hit:
        who = paint(f"{one_line(hit['tool'])} (call {hit['toolIndex']})", "tool")
    remarks = [hit.get("matchedIn"), *(flag for flag in ("failed", "withdrawn") if hit.get(flag))]
    remarks.append("subagent" if hit.get("parentSessionId") else None)
    details = "  ".join(filter(None, [local_time(hit["timestamp"]), *remarks]))
    return f"#{hit['messageIndex']} {who}  {paint(details, 'dim')}"


def _snippet(hit: dict[str, Any]) -> str:
    if "snippetParts" not in hit:
        return one_line(hit["snippet"])
    return "".join(
        paint(re.sub(r"\s+", " ", safe(text)), "match" if is_match else "plain")
        for text, is_match in hit["snippetParts"]
    ).strip()


def _point_out_near_options(ctx: click.Context, words: tuple[str, ...]) -> None:
    """A misspelt option becomes part of the query, which should not pass in silence."""
    names = [name for option in ctx.command.params for name in option.opts if name.startswith("--")]
    for word in words:
        if word.startswith("--") and word not in names:
            import difflib

            for name in difflib.get_close_matches(word.partition("=")[0], names, n=1, cutoff=0.85):
                note(f"{word} was searched for as text. Did you mean the option {name}?")
