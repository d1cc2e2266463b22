"""What only a terminal gets: wrapped lines, coloured Markdown and progress bars. Rich is slow to import."""

from functools import cache

import click
from rich.console import Console
from rich.progress import Progress
from rich.text import Text

_LONGEST_HIGHLIGHTED = 20_000  # Some lexers are slow on long text.


@cache
def _console() -> Console:
    return Console(force_terminal=True, color_system="standard", no_color=False)


def _ansi(text: Text) -> str:
    with _console().capture() as capture:
        _console().print(text, end="", soft_wrap=True)
    return capture.get()


def wrap(painted: str, width: int) -> list[str]:
    lines = Text.from_ansi(painted).wrap(_console(), width)
    for line in lines:
        line.rstrip()
    return [_ansi(line) for line in lines]


def clip(painted: str, width: int) -> str:
    text = Text.from_ansi(painted)
    text.truncate(width, overflow="ellipsis")
    return _ansi(text)


def highlighted(safe_text: str, language: str) -> str:
    """Every character stays, so what is copied is what was written."""
    from pygments import highlight
    from pygments.formatters.terminal import TerminalFormatter
    from pygments.lexers import get_lexer_by_name

    if len(safe_text) > _LONGEST_HIGHLIGHTED:
        return safe_text
    lexer = get_lexer_by_name(language, stripnl=False)
    coloured = highlight(f"{safe_text}\n", lexer, TerminalFormatter()).removesuffix("\n")
    return coloured if click.unstyle(coloured) == safe_text else safe_text


def start_bar(label: str, done: int, total: int) -> Progress:
    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task(label, completed=done, total=total)
    bar.start()
    return bar
