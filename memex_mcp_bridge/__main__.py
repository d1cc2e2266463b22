"""`memex-mcp`: the MCP server on standard input and output."""

import argparse
import asyncio
from contextlib import suppress

from .client import client_from_environment
from .version import __version__


async def _serve(version: str) -> None:
    from mcp.server.stdio import stdio_server  # Takes a second, which --help need not wait for.

    from .server import build_server

    client = client_from_environment(version)
    server = build_server(client, version)
    client.start()
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="memex-mcp",
        description="Memex's MCP server, on standard input and output. `memex install` registers it.",
        epilog="It starts a Memex server when needed, unless MEMEX_URL (with MEMEX_TOKEN) names one.",
    )
    parser.add_argument("--version", action="version", version=f"memex-mcp {__version__}")
    parser.parse_args()
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(__version__))


if __name__ == "__main__":
    main()
