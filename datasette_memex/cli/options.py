"""Makes a command's options from the table of operations. The library checks their values."""

import os
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

from ..query import arguments as argument
from ..query.arguments import Argument
from ..wire.operations import Operation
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


# What a shell adds to an argument: a current folder, and completion.
_IN_A_SHELL: dict[str, dict[str, Any]] = {
    argument.CWD.keyword: {"callback": _folder},
    argument.PROJECT.keyword: {"callback": name_or_folder, "shell_complete": complete_project},
    argument.SESSION_ID.keyword: {"shell_complete": complete_session},
}

session_argument = click.argument("session_id", metavar="ID", shell_complete=complete_session)


def options(arguments: Iterable[Argument]) -> Callable[[Function], Function]:
    """An option for each argument that has a help text. Its value comes under the library's keyword."""

    def decorate(command: Function) -> Function:
        for each in reversed([each for each in arguments if each.help]):
            command = _option(each)(command)
        return command

    return decorate


def options_of(operation: Operation) -> Callable[[Function], Function]:
    return options(operation.arguments)


def _option(each: Argument) -> Callable[[Function], Function]:
    name = each.keyword.replace("_", "-")
    if each.kind == "flag":
        return click.option(f"--{name}/--no-{name}", default=None, help=each.help)
    kind = int if each.kind == "number" else str
    extras = _IN_A_SHELL.get(each.keyword, {})
    return click.option(f"--{name}", type=kind, metavar=each.metavar, help=each.help, **extras)
