"""`memex install` and `memex uninstall`."""

import os

import click

from ..config import Home
from ..errors import BadRequest
from .clients import CLIENTS, Client, Entry, bridge_entry
from .hook import set_brief, settings_path

_client_option = click.option(
    "--client",
    "name",
    type=click.Choice(list(CLIENTS)),
    default="claude",
    show_default=True,
    help="The agent.",
)


@click.command()
@_client_option
@click.option(
    "--brief/--no-brief", "with_brief", default=None, help="Start Claude Code sessions with a brief."
)
@click.pass_context
def install(ctx: click.Context, name: str, with_brief: bool | None) -> None:
    """Index your history and register Memex with a coding agent, for all your projects.

    \b
    Examples:
      memex install
      memex install --client codex
      MEMEX_URL=https://example.com/memex MEMEX_TOKEN=... memex install
    """
    if with_brief is not None and name != "claude":
        raise BadRequest("install.brief_is_for_claude")
    client, entry = CLIENTS[name], bridge_entry()
    if not os.environ.get("MEMEX_URL"):
        from .indexing import index

        ctx.invoke(index)
    if client.is_installed():
        client.register(entry)
        click.echo(f"Registered with {client.label}. Start a new session and ask: what did I do last week?")
    else:
        click.echo(_by_hand(client, entry.without_secrets()))
    if with_brief is not None:
        set_brief(with_brief)
        click.echo(f"The brief is {'on' if with_brief else 'off'} in {settings_path()}.")


@click.command()
@_client_option
def uninstall(name: str) -> None:
    """Remove Memex from a coding agent. Your history stays."""
    client = CLIENTS[name]
    if not client.is_installed():
        command = client.command_line(client.remove_arguments())
        click.echo(f"`{name}` is not on your PATH. Where it is, run:\n\n  {command}\n")
    elif client.unregister():
        click.echo(f"Removed from {client.label}.")
    else:
        click.echo(f"Memex was not registered with {client.label}.")
    if name == "claude" and set_brief(False):
        click.echo(f"Removed the brief from {settings_path()}.")
    click.echo(f"Your history stays in {Home.from_environment().path}. `memex stop` ends the server.")


def _by_hand(client: Client, entry: Entry) -> str:
    place = (
        f"Or add this to {client.settings_file}:" if client.settings_file else "Other MCP clients take this:"
    )
    return "\n\n".join(
        [
            f"`{client.program}` is not on your PATH, so Memex is not registered yet. Run:",
            f"  {client.command_line(client.add_arguments(entry))}",
            place,
            entry.as_toml() if place.endswith(".toml:") else entry.as_json(),
        ]
    )
