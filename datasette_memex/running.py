"""The server of a data folder, as other processes see it."""

from memex_mcp_bridge.address import Address, live_address

from .home import Home

__all__ = ["Address", "running_server"]


def running_server(home: Home) -> Address | None:
    """None also for a server that died and left its address behind."""
    return live_address(home.path)
