"""Commands about the server."""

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

_BROWSER_LINK_SECONDS = 300  # Other users of the machine can see a browser's arguments.


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), help="Default 10013, or any free port if that is busy."
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--allow-host", "allowed_hosts", multiple=True, metavar="NAME", help="Answer to this name too.")
@click.option("--base-url", metavar="PATH", help="The path that a reverse proxy serves Memex under.")
@click.option("--exit-when-idle", is_flag=True, help="End after server.idle_minutes without a request.")
@click.option("--background", is_flag=True, hidden=True)  # The output is a log, so it gets no sign-in link.
def serve(
    port: int | None,
    host: str,
    allowed_hosts: tuple[str, ...],
    base_url: str | None,
    exit_when_idle: bool,
    background: bool,
) -> None:
    """Index, watch and serve in the foreground.

    \b
    Examples:
      memex serve
      memex serve --host 0.0.0.0 --allow-host desk.example.com
    """
    from ..web.access import is_loopback
    from ..web.server import AlreadyRunning, run_server

    def announce(address: Address, link: str) -> None:
        click.echo(f"Memex {address.version} is serving {home.path} at {address.url}")
        if not background:
            click.echo(f"Sign in: {link}")
            note("Press Ctrl-C to stop.")
        if not is_loopback(host):
            warn("Other machines can reach this server, and HTTP is not encrypted. Use a VPN or a TLS proxy.")

    home = Home.from_environment()
    running = live_address(home.path)
    if running and running.is_older_than(__version__):
        _stop(home, running)
    try:
        run_server(
            home,
            host=host,
            port=port,
            allowed_hosts=allowed_hosts,
            base_url=base_url,
            exit_when_idle=exit_when_idle,
            on_ready=announce,
        )
    except AlreadyRunning as other:
        click.echo(str(other))
        if not background:
            click.echo(f"Sign in: {sign_in_link(other.address.url, load_token(home))}")


@click.command()
def stop() -> None:
    """End the running server. A coding agent's next call to Memex starts it again."""
    home = Home.from_environment()
    if address := live_address(home.path):
        _stop(home, address)
    click.echo("Stopped the server." if address else "No server is running.")


@click.command()
def open_browser() -> None:
    """Open the history in a browser, signed in. Starts the server in the background if none runs."""
    import webbrowser

    from memex_mcp_bridge.launcher import ensure_server

    home = Home.from_environment()
    secret = load_token(home)
    with _as_memex_errors():
        address = ensure_server(home.path, __version__)
    link = sign_in_link(address.url, secret, seconds=_BROWSER_LINK_SECONDS)
    click.echo(link)
    if not webbrowser.open(link):
        note("No browser was found. Open that link within five minutes.")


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
