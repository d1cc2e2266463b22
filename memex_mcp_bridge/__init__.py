"""An MCP server that answers from a Memex server over HTTP."""
