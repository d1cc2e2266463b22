"""The table of operations, the library and the bridge's copy agree."""

import inspect
import json
from importlib.resources import files

import pytest

from datasette_memex import Filters
from datasette_memex.query.arguments import FILTERS
from datasette_memex.wire.operations import OPERATIONS
from datasette_memex.wire.tools import tools_json
from memex_mcp_bridge.tools import TOOLS


def test_the_bridges_tools_are_current():
    written = (files("memex_mcp_bridge") / "tools.json").read_text(encoding="utf-8")
    assert written == tools_json(), "Run `python -m datasette_memex.wire.tools`."


def test_the_tools_together_cost_a_model_little():
    shown = [
        {
            "name": tool.name,
            "title": tool.title,
            "description": tool.description,
            "inputSchema": tool.definition["inputSchema"],
        }
        for tool in TOOLS
    ]
    assert len(json.dumps(shown, separators=(",", ":"))) < 8000


def test_each_filter_is_a_keyword_of_the_library():
    assert [each.keyword for each in FILTERS] == list(Filters.__annotations__)


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.route)
def test_each_argument_reaches_the_method_or_the_reply(operation):
    parameters = set(inspect.signature(operation.method).parameters)
    if "filters" in parameters:
        parameters |= set(Filters.__annotations__)
    parameters |= {each.keyword for each in operation.reply_arguments}
    assert {each.keyword for each in operation.arguments + operation.route_arguments} <= parameters
