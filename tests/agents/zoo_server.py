"""An MCP server with one tool, `feed`, for agents to call."""

import json
import sys

FEED = {
    "name": "feed",
    "description": "Feed an animal",
    "inputSchema": {"type": "object", "properties": {"animal": {"type": "string"}}},
    "annotations": {"readOnlyHint": True},
}


def result_of(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "zoo", "version": "1"}}
        return {"result": {"protocolVersion": params["protocolVersion"], **about}}
    if method == "tools/list":
        return {"result": {"tools": [FEED]}}
    if method == "tools/call":
        return {"result": {"content": [{"type": "text", "text": f"Fed the {params['arguments']['animal']}"}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            reply = result_of(request["method"], request.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
