"""`memex recent` and `memex projects`."""

from collections.abc import Iterator
from typing import Any

import click

from .opening import print_notes, project_label, short_ids, synced_memex
from .options import cwd_option, filter_options, route_arguments
from .output import (
    clipped,
    counted,
    display_width,
    json_option,
    local_time,
    model_mark,
    note,
    one_line,
    padded,
    page,
    paint,
    print_json,
    wrapped,
)


@click.command()
@cwd_option
@filter_options
@click.option("--limit", type=int, metavar="N", help="How many sessions.  [default: 5]")
@click.option("--offset", type=int, metavar="N", help="How many sessions to skip.")
@json_option
def recent(as_json: bool, **options: Any) -> None:
    """List the latest sessions, newest first.

    \b
    Examples:
      memex recent --cwd .
      memex recent --since 7d --limit 50
      memex recent --file src/auth.ts
    """
    with synced_memex() as memex:
        reply = memex.recent(route_arguments(options))
        if as_json:
            print_json(reply)
            return
        ids = short_ids(memex, (session["id"] for session in reply["sessions"]))
    page(_session_lines(reply["sessions"], ids))
    if not reply["sessions"]:
        note("No sessions.")
    print_notes(reply)


def _session_lines(sessions: list[dict[str, Any]], ids: dict[str, str]) -> Iterator[str]:
    for place, session in enumerate(sessions):
        if place:
            yield ""
        title = paint(one_line(session.get("title") or session["preview"], 70), "title")
        yield clipped(f"{paint(ids[session['id']], 'id')}  {project_label(session)}  {title}")
        facts = [local_time(session["updatedAt"]), counted(session["messageCount"], "message")]
        facts += [session.get("branch", ""), *(f"#{tag}" for tag in session.get("tags", ()))]
        yield "  " + paint("  ".join(one_line(fact) for fact in facts if fact), "dim")
        summary = one_line(session.get("summary") or session["preview"], 300)
        if summary and summary != session.get("title"):
            yield from wrapped(summary + model_mark(session), "  ")


@click.command()
@click.option("--offset", type=int, metavar="N", help="How many projects to skip.")
@json_option
def projects(as_json: bool, **options: Any) -> None:
    """List the projects, with their sessions and paths.

    \b
    Examples:
      memex projects
      memex projects --json
    """
    with synced_memex() as memex:
        reply = memex.projects(route_arguments(options))
    if as_json:
        print_json(reply)
        return
    page(_project_lines(reply["projects"]))
    print_notes(reply)


def _project_lines(found: list[dict[str, Any]]) -> Iterator[str]:
    names = [paint(one_line(project["name"], 40), "title") for project in found]
    width = max(map(display_width, names), default=0)
    for name, project in zip(names, found, strict=True):
        number, noun = counted(project["sessionCount"], "session").split()
        yield f"{padded(name, width)}  {number:>6} {noun:<8}  {paint(one_line(project['path']), 'dim')}"
