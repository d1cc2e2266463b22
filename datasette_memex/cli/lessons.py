"""`memex lessons`, `memex remember` and `memex mute`."""

import os
from collections.abc import Iterator

import click

from ..models.lessons import Lesson
from ..query import arguments as argument
from ..wire.operations import LESSONS
from .opening import synced_memex
from .options import options, options_of, place_argument
from .output import Place, counted, json_option, note, one_line, page, paint, print_json, print_notes, wrapped

_RETIRED_BECAUSE = {
    "works": "the command works now",
    "contradicted": "you said otherwise",
    "fails": "it fails",
    "replaced": "another took its place",
    "unused": "the project has gone on without it",
    "dropped": "you dropped it",
}
_id_argument = click.argument("lesson_id", metavar="ID")


@click.group(invoke_without_command=True)
@options_of(LESSONS)
@json_option
@click.pass_context
def lessons(ctx: click.Context, /, as_json: bool, **keywords: object) -> None:
    """List what your agents are told at a session's start, and what is proposed or retired.

    \b
    Examples:
      memex lessons --cwd .
      memex lessons keep 5d41 --text "Open pull requests as drafts."
      memex lessons drop 5d41
      memex lessons export AGENTS.md
    """
    if ctx.invoked_subcommand:
        if as_json or any(value is not None for value in keywords.values()):
            ctx.fail(f"Put the options after `{ctx.invoked_subcommand}`.")
        return
    with synced_memex() as memex:
        found = LESSONS.run(memex, keywords)
    if as_json:
        print_json(found)
        return
    page(_listing(found.lessons))
    print_notes([], found.next_offset)
    if any(lesson.status == "proposed" for lesson in found.lessons):
        note("A proposed lesson is not told. Decide with `memex lessons keep ID` or `memex lessons drop ID`.")
    if not found.lessons:
        note("No lessons. They come from what recurs in sessions, or from `memex remember TEXT`.")


@lessons.command()
@_id_argument
@click.option("--text", metavar="TEXT", help="Tell it in these words.")
@json_option
def keep(lesson_id: str, text: str | None, as_json: bool) -> None:
    """Make a lesson active."""
    with synced_memex() as memex:
        _print(memex.keep_lesson(lesson_id, text=text or ""), as_json)


@lessons.command()
@_id_argument
@json_option
def drop(lesson_id: str, as_json: bool) -> None:
    """End a lesson, however often it comes up again. `keep` brings it back."""
    with synced_memex() as memex:
        _print(memex.drop_lesson(lesson_id), as_json)


@lessons.command()
@click.argument("file", type=click.Path())
@options([argument.LESSON_FOLDER])
@json_option
def export(file: str, cwd: str | None, as_json: bool) -> None:
    """Keep this project's lessons in one marked block of FILE."""
    with synced_memex() as memex:
        written = memex.export_lessons(file, cwd=cwd or os.getcwd())
    if as_json:
        print_json(written)
    elif written.changed:
        click.echo(f"Wrote {counted(written.lessons, 'lesson')} to {one_line(written.path)}.")
    elif written.lessons:
        click.echo(f"{one_line(written.path)} is up to date.")
    else:
        click.echo(f"This project has no active lesson to add to {one_line(written.path)}.")


@click.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@options([argument.LESSON_FOLDER])
@click.option("--everywhere", is_flag=True, help="For every project.")
@json_option
def remember(words: tuple[str, ...], cwd: str | None, everywhere: bool, as_json: bool) -> None:
    """Add a rule that your agents are told at the start of each session in this project.

    \b
    Examples:
      memex remember "Open a pull request; never push to main."
      memex remember --everywhere "Answer in Chinese."
    """
    folder = cwd or ("" if everywhere else os.getcwd())
    with synced_memex() as memex:
        _print(memex.remember(" ".join(words), cwd=folder, everywhere=everywhere), as_json)


@click.command()
@place_argument(required=True)
@click.option("--undo", is_flag=True, help="Let it be volunteered again.")
@json_option
def mute(place: Place, undo: bool, as_json: bool) -> None:
    """Never volunteer a session, or with ID:N the turn that has message N. Search still finds it.

    \b
    Examples:
      memex mute 3fa85f64:12
      memex mute 3fa85f64 --undo
    """
    with synced_memex() as memex:
        muting = memex.mute(place.session_id, place.message, undo=undo)
    if as_json:
        print_json(muting)
        return
    muted = Place(muting.session_id, muting.message_index)
    click.echo(f"{'Muted' if muting.muted else 'Unmuted'} {one_line(muted)}.")


def _print(lesson: Lesson, as_json: bool) -> None:
    if as_json:
        print_json(lesson)
    else:
        page(_listing([lesson]))


def _listing(found: list[Lesson]) -> Iterator[str]:
    status = None
    for lesson in found:
        if lesson.status != status:
            yield from [""] if status else []
            yield paint(lesson.status.title(), "title")
            status = lesson.status
        yield f"  {paint(lesson.id, 'id')}  {paint('; '.join(map(one_line, _facts(lesson))), 'dim')}"
        yield from wrapped(one_line(lesson.text), "    ")
        if lesson.quote:
            yield from wrapped(paint(f'You said: "{one_line(lesson.quote)}"', "dim"), "    ")


def _facts(lesson: Lesson) -> Iterator[str]:
    yield lesson.kind
    yield lesson.project or (lesson.machine or "this machine" if lesson.scope == "machine" else "everywhere")
    if lesson.sources:
        last = lesson.sources[0]
        yield f"{counted(lesson.sessions, 'session')}, last {last.session_id[:13]}:{last.message_index}"
    if lesson.first_told:
        yield f"came up in {counted(lesson.sessions_since_told, 'session')} since it was first told"
    if lesson.kept:
        yield "kept"
    if lesson.held_by:
        yield f"not told, since {lesson.held_by} has it"
    if lesson.retired_because:
        yield _RETIRED_BECAUSE[lesson.retired_because]
