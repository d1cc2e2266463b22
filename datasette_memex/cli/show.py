"""`memex show`."""

import json
from collections.abc import Iterator
from typing import Any

import click

from ..api import Memex
from ..query.search.query import parse_query
from ..query.search.snippets import match_spans
from .opening import print_notes, project_label, synced_memex
from .options import route_arguments, session_argument
from .output import (
    counted,
    in_colour,
    json_option,
    local_time,
    note,
    one_line,
    page,
    paint,
    print_json,
    safe,
    speaker,
)

_WINDOW = 200


@click.command()
@session_argument
@click.option("--offset", type=int, metavar="N", help="Start at this message; the first is 0.")
@click.option(
    "--limit", type=int, metavar="N", help="How many messages.  [default: all; 10 with --search or --json]"
)
@click.option("--search", metavar="TEXT", help="Show the messages around the first match.")
@click.option(
    "--tool-index", type=int, metavar="N", help="Show this call of the message at --offset in full."
)
@click.option("--char-offset", type=int, metavar="N", help="Skip this many characters of the first text.")
@json_option
def show(as_json: bool, **options: Any) -> None:
    """Read a session. ID is its id, or the start of it.

    \b
    Examples:
      memex show 3fa85f64
      memex show 3fa8 --search migration
      memex show 3fa8 --offset 12 --tool-index 0
    """
    arguments = route_arguments(options)
    with synced_memex() as memex:
        if as_json:
            print_json(memex.session(arguments))
            return
        to_the_end = arguments.keys().isdisjoint(("limit", "search", "toolIndex"))
        reply = memex.session({**arguments, "limit": _WINDOW} if to_the_end else arguments)
        if "toolCall" in reply:
            page(_call_lines(reply["toolCall"], is_explained="notes" in reply))
        else:
            messages = _all_messages(memex, reply) if to_the_end else iter(reply["messages"])
            page(_session_lines(reply, messages, arguments.get("search")))
    if matches := reply.get("matchIndexes"):
        note(f"Matches are in {', '.join(f'#{index}' for index in matches)}.")
    if to_the_end or "toolCall" in reply:
        reply.pop("nextOffset", None)
    print_notes(reply)


def _all_messages(memex: Memex, reply: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Fetched as the pager asks for them, so a long session opens as fast as a short one."""
    while messages := reply["messages"]:
        yield from messages
        offset = messages[-1]["index"] + 1
        if offset >= reply["totalMessages"]:
            return
        reply = memex.session({"sessionId": reply["sessionId"], "offset": offset, "limit": _WINDOW})


def _session_lines(
    session: dict[str, Any], messages: Iterator[dict[str, Any]], search: str | None
) -> Iterator[str]:
    yield paint(one_line(session.get("title", "")), "title")
    facts = [counted(session["totalMessages"], "message"), session.get("branch", "")]
    facts += [f"#{tag}" for tag in session.get("tags", ())]
    if parent := session.get("parentSessionId"):
        facts.append(f"subagent of {parent}")
    details = paint("  ".join(one_line(fact) for fact in facts if fact), "dim")
    yield f"{paint(one_line(session['sessionId']), 'id')}  {project_label(session)}  {details}"
    for message in messages:
        remarks = [
            local_time(message["timestamp"]),
            *(key for key in ("matched", "withdrawn") if message.get(key)),
        ]
        yield ""
        yield f"#{message['index']} {speaker(message['type'])}  {paint('  '.join(remarks), 'dim')}"
        if message["content"]:
            yield _content(message, search)
        for place, summary in enumerate(message.get("tools", ())):
            yield f"  {paint(f'[{place}]', 'dim')} {paint(one_line(summary), 'tool')}"


def _content(message: dict[str, Any], search: str | None) -> str:
    text = safe(message["content"])
    if not in_colour():
        return text
    if search and message["matched"]:
        pieces, position = [], 0
        for start, end in match_spans(parse_query(search), text):
            pieces += [text[position:start], paint(text[start:end], "match")]
            position = end
        return "".join(pieces) + text[position:]
    if message["type"] == "user":
        return text
    from .markdown import coloured_markdown

    return coloured_markdown(text)


def _call_lines(call: dict[str, Any], *, is_explained: bool) -> Iterator[str]:
    yield paint(one_line(call["summary"]), "tool") + (paint("  failed", "bad") if call.get("failed") else "")
    arguments = call.get("input")
    for name, value in arguments.items() if isinstance(arguments, dict) else [("input", arguments)]:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        yield paint(f"{one_line(name)}:", "dim") + ("\n" if "\n" in text else " ") + safe(text)
    if call.get("output"):
        yield from ("", safe(call["output"]))
    elif not is_explained:
        yield from ("", paint("(no output)", "dim"))
