"""Writes the bridge's `tools.json` from the table of operations, which the bridge may not import."""

import json
from importlib.resources import files
from pathlib import Path
from typing import Any

from ..query.arguments import CURRENT_SESSION, Argument
from .operations import OPERATIONS, Operation, Tool

_MOST_CHOICES = 4  # A longer list would be repeated in each tool. The error for a wrong value gives it.
_JSON_TYPES = {"text": "string", "number": "integer", "flag": "boolean", "list": "array"}


def tools_json() -> str:
    tools = [_definition(operation, operation.tool) for operation in OPERATIONS if operation.tool]
    return json.dumps(tools, indent=1, ensure_ascii=False) + "\n"


def _definition(operation: Operation, tool: Tool) -> dict[str, Any]:
    return {
        "name": tool.name,
        "title": tool.title,
        "route": operation.route,
        "description": tool.description,
        "arguments": {each.name: _schema(operation, each) for each in operation.arguments},
        "required": [each.name for each in operation.arguments if each.if_missing],
        "writes": operation.writes,
        "ranks": CURRENT_SESSION in operation.route_arguments,
        "reply_bytes": tool.reply_bytes,
        "always_loaded": tool.always_loaded,
    }


def _schema(operation: Operation, argument: Argument) -> dict[str, Any]:
    schema = {
        "type": _JSON_TYPES[argument.kind],
        "items": {"type": "string"} if argument.kind == "list" else None,
        "enum": argument.choices if 0 < len(argument.choices) <= _MOST_CHOICES else None,
        "default": operation.defaults.get(argument.keyword),
        "description": argument.hint or None,
    }
    return {key: value for key, value in schema.items() if value is not None}


if __name__ == "__main__":
    Path(str(files("memex_mcp_bridge") / "tools.json")).write_bytes(tools_json().encode())
