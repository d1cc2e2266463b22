"""Shell completion, of session ids and project names too."""

from typing import TYPE_CHECKING

import click

from ..config import Home
from ..errors import MemexError
from .output import one_line

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_SESSIONS = """
SELECT id, title FROM sessions WHERE parent_id IS NULL AND substr(id, 1, length(:typed)) = :typed
ORDER BY updated_at DESC LIMIT 50
"""
_PROJECTS = """
SELECT name, path FROM projects WHERE substr(name, 1, length(:typed)) = :typed
ORDER BY updated_at DESC LIMIT 200
"""


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, options, session ids and project names.

    \b
    Examples:
      eval "$(memex completion bash)"    in ~/.bashrc
      eval "$(memex completion zsh)"     in ~/.zshrc
      memex completion fish | source     in ~/.config/fish/config.fish
    """
    from click.shell_completion import shell_complete

    shell_complete(ctx.find_root().command, {}, "memex", "_MEMEX_COMPLETE", f"{shell}_source")


def complete_session(ctx: click.Context, option: click.Parameter, typed: str) -> list["CompletionItem"]:
    return _look_up(_SESSIONS, typed)


def complete_project(ctx: click.Context, option: click.Parameter, typed: str) -> list["CompletionItem"]:
    return _look_up(_PROJECTS, typed)


def _look_up(sql: str, typed: str) -> list["CompletionItem"]:
    from click.shell_completion import CompletionItem

    from ..api import Memex

    try:
        with Memex(Home.from_environment()) as memex, memex.reading() as db:
            rows = db.execute(sql, {"typed": one_line(typed)}).fetchall()
    except (MemexError, OSError):
        return []
    # Bash inserts a completion unquoted, so a name that the shell would act on is not offered.
    plain = (row for row in rows if all(letter.isalnum() or letter in "._-" for letter in row[0]))
    return [CompletionItem(value, help=one_line(description, 60)) for value, description in plain]
