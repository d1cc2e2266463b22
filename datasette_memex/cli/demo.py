"""`memex demo`."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import click

from memex_mcp_bridge.address import Address

from ..api import Memex
from ..config import Home
from ..demo.transcripts import write_sample
from ..sources.registry import ALL_SOURCES
from .output import note


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default any free port.")
def demo(port: int) -> None:
    """Serve a sample history, in English and Chinese, from a temporary folder.

    Your own conversations and data folder are not read, and nothing is left behind.

    \b
    Example:
      memex demo --port 8001
    """
    from ..web.server import run_server

    def announce(address: Address, link: str) -> None:
        click.echo(f"Memex is serving a sample history at {address.url}")
        click.echo(f"Sign in: {link}")
        note("Try a search for “connection pool”, “依赖注入” or “why were customers charged twice?”.")
        note("Press Ctrl-C to stop.")

    with _temporary_user() as folder:
        home = Home.from_environment()
        annotations = write_sample(folder / ".claude" / "projects", datetime.now().astimezone())
        with Memex(home) as memex:
            memex.sync()
            for session_id, annotation in annotations.items():
                memex.annotate(session_id, **annotation)
        run_server(home, port=port, on_ready=announce)


@contextmanager
def _temporary_user() -> Iterator[Path]:
    """Point everything that locates a history or a data folder at an empty one."""
    before = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="memex-demo-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        for source in ALL_SOURCES.values():
            for variable in source.environment:
                os.environ.pop(variable, None)
        os.environ.update(HOME=name, USERPROFILE=name, MEMEX_HOME=str(folder / "memex-data"))
        try:
            yield folder
        finally:
            os.environ.clear()
            os.environ.update(before)
