"""`memex-mcp`: the MCP server on standard input and output."""

import argparse
import gc
import time
from contextlib import suppress

from .environment import CallingSession
from .greeting import greet
from .version import __version__


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="memex-mcp",
        description="Memex's MCP server, on standard input and output. `memex install` registers it.",
        epilog="It starts a Memex server when needed, unless MEMEX_URL (with MEMEX_TOKEN) names one.",
    )
    parser.add_argument("--version", action="version", version=f"memex-mcp {__version__}")
    parser.parse_args()
    with suppress(KeyboardInterrupt):
        _run(time.time(), CallingSession(), greet())


def _run(started_at: float, session: CallingSession, unanswered: bytes) -> None:
    # The SDK defines hundreds of pydantic models, of which a bridge uses a dozen: build each on first use.
    gc.disable()
    import asyncio

    import pydantic

    pydantic.BaseModel.model_config["defer_build"] = True
    from .server import serve

    gc.freeze()
    gc.enable()
    asyncio.run(serve(session, started_at, unanswered))


if __name__ == "__main__":
    main()
