"""Memex keeps coding agents' conversations and finds the right moment in them.

The supported interfaces are the command line, the JSON routes and the MCP tools. Modules are internal.
"""

from memex_mcp_bridge.version import __version__

__all__ = ["__version__"]
