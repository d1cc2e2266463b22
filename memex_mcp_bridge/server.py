"""The MCP server: each tool call becomes one request, and the reply is passed on as it came."""

import json
import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from mcp import types
from mcp.server.lowlevel import Server

from .client import Client
from .errors import BridgeError
from .tools import TOOLS, Tool, instructions

REPLY_BYTES = 24_000
_LONGEST_ERROR = 4000
_LONGEST_ID = 500
_BY_NAME = {tool.name: tool for tool in TOOLS}


def build_server(client: Client, version: str) -> Server[Any]:
    listing = types.ListToolsResult(tools=[_definition(tool) for tool in TOOLS])

    async def list_tools(_context: object, _parameters: object) -> types.ListToolsResult:
        return listing

    async def call_tool(_context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            text, failed = await _call(client, call.name, call.arguments or {}), False
        except BridgeError as error:
            text, failed = str(error)[:_LONGEST_ERROR], True
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)

    return Server(
        "memex",
        version=version,
        instructions=instructions(os.environ.get("CLAUDE_PROJECT_DIR") or os.getcwd()),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _definition(tool: Tool) -> types.Tool:
    hints = types.ToolAnnotations(read_only_hint=not tool.writes, open_world_hint=False)
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=tool.input_schema, annotations=hints
    )


async def _call(client: Client, name: str, given: Mapping[str, Any]) -> str:
    tool = _BY_NAME.get(name)
    if tool is None:
        raise BridgeError(f"There is no tool {name!r}. The tools are {', '.join(_BY_NAME)}.")
    arguments = {key: value for key, value in given.items() if key in tool.arguments and value is not None}
    route = tool.route
    if "sessionId" in tool.arguments:
        route = route.format(sessionId=_path_segment(arguments.pop("sessionId", "")))
    if tool.ranks and (current := os.environ.get("CLAUDE_CODE_SESSION_ID")):
        arguments["currentSession"] = current

    # A misspelt filter must not pass for one that was applied.
    unknown = ", ".join(key for key in given if key not in tool.arguments)[:200]
    note = unknown and f"Ignored unknown arguments: {unknown}."
    arguments["maxBytes"] = REPLY_BYTES - (len(json.dumps({"notes": [note]})) if note else 0)
    text = await client.call(route, arguments, write=tool.writes)
    if not note:
        return text
    reply = json.loads(text)
    reply["notes"] = [*reply.get("notes", []), note]
    return json.dumps(reply, ensure_ascii=False, separators=(",", ":"))


def _path_segment(session_id: object) -> str:
    text = str(session_id).strip()
    if not text or len(text) > _LONGEST_ID:
        raise BridgeError("sessionId must be a session's id or the start of one, as search_history gives it.")
    return quote(text, safe="", errors="replace").replace(".", "%2E")  # `..` would leave the route
