"""`memex file`, `memex cat` and `memex activity`."""

import os
import textwrap
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

from ..archive.durable import open_private, writing
from ..errors import BadRequest, NotFound
from ..models.work import Activity, FileHistory, FileVersion, SessionActivity
from ..query import arguments as argument
from ..wire.operations import ACTIVITY, FILES
from ..wire.replies import whole
from ..wording import Note
from .opening import short_ids, synced_memex
from .options import options
from .output import (
    Exit,
    clipped,
    counted,
    json_option,
    local_time,
    note,
    on_terminal,
    one_line,
    page,
    paint,
    painted_diff,
    print_json,
    print_notes,
    project_label,
    replaced_by,
    safe,
    wrapped,
)

Result = TypeVar("Result")

_ACTIVITY_BYTES = 20_000  # A person can scroll, where a model pays for every byte.
_FILE_FILTERS = [each for each in argument.FILTERS if each is not argument.FILE]


def here_or_anywhere(path: str, filters: dict[str, Any], look_up: Callable[[str], Result]) -> Result:
    """A relative path means the file in the current folder if that has a history, else any that ends so."""
    if not (os.path.isabs(path) or filters.get("cwd") or filters.get("project")):
        try:
            return look_up(os.path.abspath(os.path.expanduser(path)))
        except NotFound as error:
            if error.note.code not in ("work.unknown_file", "work.only_read", "work.no_files"):
                raise
    return look_up(path)


@click.command()
@click.argument("path")
@click.option("--diff", "diffs", is_flag=True, help="Show what each change did.")
@options([argument.TEXT, *_FILE_FILTERS, argument.LIMIT, argument.OFFSET])
@json_option
def file(path: str, diffs: bool, as_json: bool, **given: Any) -> None:
    """List the changes that agents made to a file, newest first, each with the request behind it.

    The end of the path is enough.

    \b
    Examples:
      memex file src/tax.py
      memex file tax.py --diff --since 7d
      memex file tax.py --text 'RATE = 0.21'
    """
    with synced_memex() as memex:
        keywords = {**given, "diffs": diffs}
        if as_json:
            print_json(
                here_or_anywhere(path, given, lambda path: FILES.answer(memex, {**keywords, "path": path}))
            )
            return
        history = here_or_anywhere(path, given, lambda path: memex.file_history(path, **keywords))
        ids = short_ids(memex, (change.session_id for change in history.changes))
    page(_history_lines(history, ids, with_diffs=diffs or bool(given["text"])))
    print_notes(history.notes, history.next_offset)


def _history_lines(history: FileHistory, ids: dict[str, str], *, with_diffs: bool) -> Iterator[str]:
    yield f"{paint(one_line(history.path), 'title')}  {paint(counted(history.versions, 'version'), 'dim')}"
    heading = None
    for change in history.changes:
        # One request often leads to a run of changes.
        if heading != (change.session_id, change.request):
            heading = change.session_id, change.request
            agent = project_label("subagent" if change.parent_session_id else "", change.source).strip()
            parts = [paint(ids[change.session_id], "id"), agent, one_line(change.request)]
            yield ""
            yield from wrapped("  ".join(filter(None, parts)), "")
        when = paint(f"{local_time(change.timestamp)}  #{change.message_index}", "dim")
        status = f"  {paint(change.status, 'bad')}" if change.status else ""
        yield clipped(f"  {paint(f'v{change.version}', 'title')}  {when}{status}  {one_line(change.summary)}")
        if change.diff and with_diffs:
            yield textwrap.indent(painted_diff(change.diff), "    ")


@click.command()
@click.argument("path")
@click.option("--version", type=int, metavar="N", help="As `memex file` numbers it. Default: the latest.")
@click.option(
    "--output", type=click.Path(), metavar="FILE", help="Write the text, with its secrets, to this new file."
)
@options(_FILE_FILTERS)
@json_option
def cat(path: str, version: int | None, output: str | None, as_json: bool, **filters: Any) -> None:
    """Print a file as an agent's change left it.

    If its exact text is not known, or has a secret, it prints what it can, says so, and exits with 1.

    \b
    Examples:
      memex cat migrate.sh --output migrate.sh
      memex cat src/tax.py --version 2
      memex cat src/tax.py --until yesterday
    """
    with synced_memex() as memex:
        read = partial(memex.file_version, version=version, with_secrets=output is not None, **filters)
        found = here_or_anywhere(path, filters, read)
    if output is not None:
        _write_new_file(output, found, as_json=as_json)
    elif as_json:
        print_json(found)
    else:
        # Bytes, so that a redirected file is UTF-8 with its own line ends on every system.
        click.echo(safe(found.content) if on_terminal() else found.content.encode(), nl=False)
        print_notes(found.notes)
    if not found.complete:
        raise click.exceptions.Exit(Exit.NOTHING)


def _write_new_file(output: str, found: FileVersion, *, as_json: bool) -> None:
    """Only a complete text, and never over another file. Nothing of it is printed."""
    path = Path(output).expanduser().absolute()
    if found.complete:
        with writing(path):
            _create(path, found.content.encode())
    else:
        found.notes.append(Note("work.output_incomplete", path=str(path)))
    if as_json:
        reply = whole(found)
        del reply["content"]
        print_json({**reply, "output": str(path)} if found.complete else reply)
        return
    if found.complete:
        note(f"Wrote version {found.version} of {one_line(found.path)} to {one_line(str(path))}.")
    print_notes(found.notes)


def _create(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    is_created = False
    try:
        with open(path, "xb", opener=open_private) as file:
            is_created = True
            file.write(data)
    except FileExistsError:
        raise BadRequest("work.output_exists", path=str(path)) from None
    except OSError:
        if is_created:
            path.unlink()  # A full disk must not leave a part that looks like the file.
        raise


@click.command()
@options([*argument.FILTERS, argument.OFFSET])
@json_option
def activity(as_json: bool, **given: Any) -> None:
    """Say where things stand, or with --since or --until, what was done in that time.

    \b
    Examples:
      memex activity --cwd .
      memex activity --since yesterday
      memex activity --since 2026-03-02 --until 2026-03-06
    """
    with synced_memex() as memex:
        if as_json:
            print_json(ACTIVITY.answer(memex, given))
            return
        found = memex.activity(max_bytes=_ACTIVITY_BYTES, **given)
        ids = short_ids(memex, (each.session_id for project in found.projects for each in project.sessions))
    page(_activity_lines(found, ids))
    if not (found.projects or found.notes):
        note("No sessions.")
    print_notes(found.notes, found.next_offset)
    if not found.projects:
        raise click.exceptions.Exit(Exit.NOTHING)


def _activity_lines(found: Activity, ids: dict[str, str]) -> Iterator[str]:
    for place, project in enumerate(found.projects):
        if place:
            yield ""
        yield clipped(f"{paint(one_line(project.name), 'title')}  {paint(one_line(project.path), 'dim')}")
        for session in project.sessions:
            yield ""
            state = paint("running  ", "dim") if session.running else ""
            yield clipped(f"  {paint(ids[session.session_id], 'id')}  {state}{one_line(session.title)}")
            yield from _session_lines(session)


def _session_lines(session: SessionActivity) -> Iterator[str]:
    if session.achieved:
        yield from wrapped(f"{paint('Achieved:', 'tool')} {one_line(session.achieved)}", "    ")
    for turn in session.turns:
        yield from wrapped(f"{paint(local_time(turn.timestamp), 'dim')}  {one_line(turn.request)}", "    ")
        if turn.outcome or turn.mark:
            mark = paint(f"({turn.mark}) ", "dim") if turn.mark else ""
            yield from wrapped(f"{paint('→', 'assistant')} {mark}{one_line(turn.outcome)}", "      ")
        if later := turn.replaced_by:
            yield from wrapped(replaced_by(later.request, later.outcome), "      ")
    files = [*session.files, f"{session.omitted_files} more"] if session.omitted_files else session.files
    entries = [
        ("Commit", f"… {session.omitted_commits} earlier" if session.omitted_commits else ""),
        *(("Commit", f"{commit.hash[:7]} {commit.subject}") for commit in session.commits),
        *(("Pull request", f"{each.url} {each.title or ''}") for each in session.pull_requests),
        ("Files", ", ".join(files)),
        ("Plan", session.plan),
        *(("Open", task) for task in session.open_tasks),
        ("Open", f"… {session.omitted_tasks} more" if session.omitted_tasks else ""),
    ]
    for label, text in entries:
        if text:
            yield from wrapped(f"{paint(f'{label}:', 'tool')} {one_line(text)}", "    ")
