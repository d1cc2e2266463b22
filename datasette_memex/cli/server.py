"""Commands about the server."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from memex_mcp_bridge.address import Address, live_address
from memex_mcp_bridge.errors import BridgeError
from memex_mcp_bridge.version import __version__

from ..config import Home
from ..errors import Unavailable
from ..web.credentials import load_token, sign_in_link
from .output import note, warn


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), help="Default 10013, or any free port if that is busy."
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--allow-host", "allowed_hosts", multiple=True, metavar="NAME", help="Answer to this name too.")
@click.option("--base-url", metavar="PATH", help="The path that a reverse proxy serves Memex under.")
@click.option("--exit-when-idle", is_flag=True, help="End after server.idle_minutes without a request.")
@click.option("--background", is_flag=True, hidden=True)  # The output is a log, so it gets no sign-in link.
@click.option("--asked-at", type=float, hidden=True)  # A `memex stop` after this time calls the start off.
def serve(
    port: int | None,
    host: str,
    allowed_hosts: tuple[str, ...],
    base_url: str | None,
    exit_when_idle: bool,
    background: bool,
    asked_at: float | None,
) -> None:
    """Index, watch and serve in the foreground.

    \b
    Examples:
      memex serve
      memex serve --host 0.0.0.0 --allow-host desk.example.com
    """
    asked_at = asked_at or time.time()
    from ..web.lifetime import AlreadyRunning, StoppedWhileStarting, server_lock

    def announce(address: Address, link: str) -> None:
        from ..web.access import is_loopback

        click.echo(f"Memex {address.version} is serving {home.path} at {address.url}")
        if not background:
            click.echo(f"Sign in: {link}")
            note("Press Ctrl-C to stop.")
        if not is_loopback(host):
            warn("Other machines can reach this server, and HTTP is not encrypted. Use a VPN or a TLS proxy.")

    home = Home.from_environment()
    running = live_address(home.path)
    if running and running.needs_replacing(__version__):
        _stop(home, running)
    try:
        # The lock comes before the slow import, so that `memex stop` sees that a server is starting.
        with server_lock(home):
            from ..web.server import run_server

            run_server(
                home,
                host=host,
                port=port,
                allowed_hosts=allowed_hosts,
                base_url=base_url,
                exit_when_idle=exit_when_idle,
                on_ready=announce,
                asked_at=asked_at,
            )
    except StoppedWhileStarting as stopped:
        click.echo(str(stopped))
    except AlreadyRunning as other:
        click.echo(str(other))
        if not background:
            click.echo(f"Sign in: {sign_in_link(other.address.url, load_token(home))}")


@click.command()
def stop() -> None:
    """End the running server. A coding agent's next call to Memex starts it again."""
    from memex_mcp_bridge.launcher import stop_any_server

    with _as_memex_errors():
        stopped = stop_any_server(Home.from_environment().path)
    click.echo("Stopped the server." if stopped else "No server is running.")


@click.command()
def token() -> None:
    """Print the API token.

    \b
    Example:
      curl -H "Authorization: Bearer $(memex token)" http://127.0.0.1:10013/-/memex/status.json
    """
    click.echo(load_token(Home.from_environment()))


def _stop(home: Home, address: Address) -> None:
    from memex_mcp_bridge.launcher import stop_server

    with _as_memex_errors():
        stop_server(home.path, address)


@contextmanager
def _as_memex_errors() -> Iterator[None]:
    try:
        yield
    except BridgeError as error:
        raise Unavailable("server.launcher_failed", reason=str(error)) from error
