"""Shell completion, of session ids and project names too."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from ..errors import MemexError
from .output import one_line

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from ..api import Memex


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
    return _offer(lambda memex: memex.titles_by_prefix(one_line(typed)))


def complete_project(ctx: click.Context, option: click.Parameter, typed: str) -> list["CompletionItem"]:
    return _offer(
        lambda memex: {
            each.name: each.path for each in memex.projects().projects if each.name.startswith(typed)
        }
    )


def _offer(find: Callable[["Memex"], dict[str, str]]) -> list["CompletionItem"]:
    from click.shell_completion import CompletionItem

    from ..api import Memex

    try:
        with Memex() as memex:
            rows = find(memex).items()
    except (MemexError, OSError):
        return []
    # Bash inserts a completion unquoted, so a name that the shell would act on is not offered.
    plain = (row for row in rows if all(letter.isalnum() or letter in "._-" for letter in row[0]))
    return [CompletionItem(value, help=one_line(description, 60)) for value, description in plain]
