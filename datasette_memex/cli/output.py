"""Writing to a terminal or a pipe.

Text from a transcript must never drive the terminal. Pass it through `safe`, `one_line` or `paint`;
`note`, `warn`, `complain` and `print_json` do that themselves.
"""

import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from enum import IntEnum
from itertools import chain
from typing import Any, Literal, NamedTuple

import click

from ..install.phrases import HOW_TO_GET_HISTORY
from ..install.phrases import counted as counted
from ..text.controls import strip_controls
from ..text.shorten import shorten


class Exit(IntEnum):
    DONE = 0
    NOTHING = 1  # no hit, no such session, a declined question, a fault found by `doctor`
    USAGE = 2
    FAILED = 3
    INTERRUPTED = 130


class Place(NamedTuple):
    """A session, or a message or a tool call in it: `3fa85f64`, `3fa85f64:12` or `3fa85f64:12.0`."""

    session_id: str
    message: int | None = None
    call: int | None = None

    def __str__(self) -> str:
        message = "" if self.message is None else f":{self.message}"
        call = "" if self.call is None else f".{self.call}"
        return f"{self.session_id}{message}{call}"


Style = Literal["plain", "title", "dim", "id", "match", "user", "assistant", "tool", "good", "warn", "bad"]
_STYLES: dict[Style, dict[str, Any]] = {
    "title": {"bold": True},
    "dim": {"dim": True},
    "id": {"fg": "yellow"},
    "match": {"fg": "red", "bold": True},
    "user": {"fg": "green", "bold": True},
    "assistant": {"fg": "blue", "bold": True},
    "tool": {"fg": "cyan"},
    "good": {"fg": "green"},
    "warn": {"fg": "yellow"},
    "bad": {"fg": "red"},
}
# Eight-bit controls, which some terminals obey; overrides of text direction; lone surrogates.
_UNSAFE = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_JSON_WANTED = "memex.json"
_QUIET_SECONDS = 0.3


def on_terminal(*, err: bool = False) -> bool:
    stream = sys.stderr if err else sys.stdout
    return stream is not None and stream.isatty()


def in_colour(*, err: bool = False) -> bool:
    return on_terminal(err=err) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def safe(text: object) -> str:
    """The text without anything that a terminal would obey. Tabs and line feeds stay."""
    return _UNSAFE.sub("", strip_controls(str(text)))


def one_line(text: object, length: int | None = None) -> str:
    line = " ".join(safe(text).split())
    return line if length is None else shorten(line, length)


def paint(text: object, style: Style, *, err: bool = False) -> str:
    """Safe text, coloured if the stream shows colour."""
    plain = safe(text)
    if style == "plain" or not in_colour(err=err):
        return plain
    # Pagers forget the colour at the end of each line.
    return "\n".join(line and click.style(line, **_STYLES[style]) for line in plain.split("\n"))


def painted_diff(diff: str) -> str:
    styles: dict[str, Style] = {"+": "good", "-": "bad", "@": "tool"}
    return "\n".join(paint(line, styles.get(line[:1], "plain")) for line in diff.split("\n"))


def note(text: object) -> None:
    """A remark beside the output, kept out of pipes."""
    click.echo(paint(text, "dim", err=True), err=True)


def warn(text: object) -> None:
    click.echo(paint(text, "warn", err=True), err=True)


def complain(text: str) -> None:
    click.echo(f"{paint('Error:', 'bad', err=True)} {safe(text)}", err=True)


def page(lines: Iterable[str]) -> None:
    """Print lines that are already safe, through the pager if they overflow a terminal."""
    rest, head = iter(lines), []
    if on_terminal() and sys.stdin is not None and sys.stdin.isatty():
        columns, rows = terminal_size()
        for line in rest:
            head.append(line)
            rows -= sum(len(row) // (columns + 1) + 1 for row in click.unstyle(line).split("\n"))
            if rows < 1:
                os.environ.setdefault("LESS", "FRX")
                click.echo_via_pager((f"{text}\n" for text in chain(head, rest)), color=in_colour())
                return
    for line in chain(head, rest):
        click.echo(line)


def terminal_size() -> tuple[int, int]:
    import shutil

    columns, rows = shutil.get_terminal_size()
    return max(columns, 20), rows


def print_json(value: object) -> None:
    import json

    text = json.dumps(value, default=_as_json, ensure_ascii=False, indent=2 if on_terminal() else None)
    click.echo(_UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def _as_json(value: object) -> Any:
    from ..models.record import as_json  # Slow to import, and a server's reply has no need of it.

    return as_json(value)


def _remember_json(ctx: click.Context, _: click.Parameter, wanted: bool) -> bool:
    ctx.meta[_JSON_WANTED] = wanted
    return wanted


json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_remember_json, help="Print the JSON that the route returns."
)


def wants_json(ctx: click.Context) -> bool:
    return bool(ctx.meta.get(_JSON_WANTED))


def no_history(folders: Iterable[object]) -> str:
    return f"No history yet. Memex looked in {', '.join(map(one_line, folders))}. {HOW_TO_GET_HISTORY}"


def local_time(timestamp: str) -> str:
    try:
        return datetime.fromisoformat(timestamp).astimezone().strftime("%Y-%m-%d %H:%M")
    except (ValueError, OverflowError, OSError):
        return one_line(timestamp)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """Yields a callback for (done, total), or None off a terminal.

    The bar appears only once the work proves slow, so a quick command neither flickers nor imports Rich.
    """
    if not on_terminal(err=True):
        yield None
        return
    due = time.monotonic() + _QUIET_SECONDS
    bar = None

    def update(done: int, total: int) -> None:
        nonlocal bar
        if bar is None and done < total and time.monotonic() >= due:
            from .terminal import start_bar

            bar = start_bar(label, done, total)
        if bar:
            bar.update(bar.task_ids[0], completed=done, total=total)

    try:
        yield update
    finally:
        if bar:
            bar.stop()


def model_mark(summary_by: str) -> str:
    """What follows a summary that a model wrote."""
    return " (written by a model)" if summary_by == "model" else ""


def speaker(message_type: str) -> str:
    return paint(message_type, "user" if message_type == "user" else "assistant")


def replaced_by(request: str, outcome: str) -> str:
    result = f" → {one_line(outcome)}" if outcome else ""
    return f"{paint('Replaced by:', 'warn')} {one_line(request, 80)}{result}"


def display_width(painted: str) -> int:
    plain = click.unstyle(painted)
    if plain.isascii():
        return len(plain)
    from rich.cells import cell_len

    return cell_len(plain)


def padded(painted: str, width: int) -> str:
    return painted + " " * (width - display_width(painted))


def wrapped(painted: str, indent: str) -> list[str]:
    """Fold a line to the terminal's width. In a pipe it stays whole, for `grep`."""
    if not on_terminal():
        return [indent + painted]
    from .terminal import wrap

    return [indent + line for line in wrap(painted, max(terminal_size()[0] - len(indent), 10))]


def clipped(painted: str) -> str:
    """Cut a line to the terminal's width."""
    if not on_terminal():
        return painted
    from .terminal import clip

    return clip(painted, terminal_size()[0])


def print_notes(notes: Iterable[object], next_offset: int | None = None) -> None:
    for each in notes:
        note(each)
    if next_offset is not None:
        note(f"There is more: add --offset {next_offset}.")


def project_label(name: str, source: str) -> str:
    """The project's name, with the agent's unless that is Claude Code."""
    agent = "" if source == "claude" else paint(f" ({one_line(source)})", "dim")
    return paint(one_line(name), "tool") + agent
