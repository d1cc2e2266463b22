"""Options that several commands share. Each is a route's argument, and the service checks its value."""

import os
import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

from .completion import complete_project, complete_session

Function = TypeVar("Function", bound=Callable[..., Any])

_RELATIVE = re.compile(r"(\.\.?|~)([\\/]|$)")
_ABSOLUTE_ANYWHERE = re.compile(r"[\\/]|[A-Za-z]:")


def _folder(ctx: click.Context, option: click.Parameter, value: str | None) -> str | None:
    """A history may come from another system, so an absolute path is left as it is spelt."""
    if not value or _ABSOLUTE_ANYWHERE.match(value):
        return value
    return os.path.abspath(os.path.expanduser(value))


def name_or_folder(ctx: click.Context, option: click.Parameter, value: str | None) -> str | None:
    return _folder(ctx, option, value) if value and _RELATIVE.match(value) else value


session_argument = click.argument("session_id", metavar="ID", shell_complete=complete_session)
cwd_option = click.option(
    "--cwd", metavar="FOLDER", callback=_folder, help="Only the project that holds this folder, such as '.'."
)
_FILTERS = (
    click.option(
        "--project",
        metavar="NAME",
        callback=name_or_folder,
        shell_complete=complete_project,
        help="Only this project, by name or path.",
    ),
    click.option("--since", metavar="WHEN", help="From this date or time, or an age such as 7d."),
    click.option("--until", metavar="WHEN", help="Up to and including this date or time."),
    click.option("--branch", metavar="NAME", help="Only sessions on this Git branch."),
    click.option("--file", metavar="PATH", help="Only sessions that touched this file."),
    click.option("--tag", metavar="TAG", help="Only sessions with this tag."),
    click.option("--source", metavar="AGENT", help="Only claude, codex or gemini."),
)


def filter_options(command: Function) -> Function:
    for option in reversed(_FILTERS):
        command = option(command)
    return command


def route_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """Spell options as the routes do: `tool_index` is `toolIndex`."""
    return {
        re.sub(r"_(.)", lambda found: found[1].upper(), name): value
        for name, value in options.items()
        if value is not None
    }
