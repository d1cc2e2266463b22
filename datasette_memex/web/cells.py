"""Cells on Datasette's own pages: they link to their place in the reader, and long ones are cut."""

from collections.abc import Mapping
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any

from markupsafe import Markup

from ..errors import BadRequest
from ..query.search import match_spans, parse_query
from ..render.marks import Finder, mark
from ..text.shorten import excerpt
from .pages.links import Links
from .pages.window import best_match

# Datasette 0.65 does not tell a cell's renderer which request it is for.
current_request: ContextVar[Any] = ContextVar("current_request")

_LONGEST_CELL = 300
_LEAD_IN = 60  # A match this near the start shows without a cut before it.
_TEXT_FILTERS = ("__contains", "__like")
_SESSION_COLUMNS = ("session_id", "parent_id", "subagent_id", "copied_from")
_ROW_COLUMNS = {
    **dict.fromkeys(("message_id", "proof_message_id"), "messages"),
    **dict.fromkeys(("tool_call_id", "first_step_id", "last_step_id", "passed_call_id"), "tool_calls"),
}
_PLACE_COLUMNS = ("message_index", "tool_index", "title", "name", "hash", "kind")
_PLACE_CELLS = (("tool_calls", "summary"), ("touched_files", "path"))
_READABLE_TABLES = ("messages", "tool_calls", "asides")


def cell_html(links: Links, row: Any, table: str | None, column: str, value: Any) -> Markup | None:
    """None leaves the cell to Datasette. `table` is None for a query, whose columns are known by name."""
    request = current_request.get(None)
    search = _search_of(request) if request else None
    fields = {name: _key(row[name]) for name in row.keys()}  # noqa: SIM118 (a row iterates over its values)
    place = _place_of(links, fields, table, search)
    if value in (None, ""):
        return None
    if column in _SESSION_COLUMNS:
        return _link(links.session(str(_key(value))), value)
    if column in _ROW_COLUMNS:
        return _link(links.row(_ROW_COLUMNS[column], _key(value)), value)
    if column == "version" and "path" in fields:
        return _link(links.to("files", path=fields["path"], version=value), value)
    if column == "path" and (fields.get("edited") or "version" in fields):
        return _link(links.to("files", path=value), value)
    if place and (column in _PLACE_COLUMNS or (table, column) in _PLACE_CELLS):
        return _link(place, value, search)
    if not isinstance(value, str) or len(value) <= _LONGEST_CELL:
        return None
    is_row_page = table and request and request.path.rpartition("/")[0].endswith(f"/{table}")
    if is_row_page or not place:
        return None
    return Markup('<div class="memex-cut">{} <a href="{}">Read on</a></div>').format(
        _cut(value, search), place
    )


def _search_of(request: Any) -> str | None:
    """The words that the rows were chosen by: in the search box, a canned query or a filter."""
    names = [name for name in request.args if name in ("_search", "query") or name.endswith(_TEXT_FILTERS)]
    return " ".join(request.args[name] for name in names).strip() or None


def _place_of(links: Links, fields: Mapping[str, Any], table: str | None, search: str | None) -> str | None:
    if table in _READABLE_TABLES and "id" in fields:
        return links.row(table, fields["id"], search=search)
    if fields.get("tool_call_id"):
        return links.row("tool_calls", fields["tool_call_id"], search=search)
    if fields.get("session_id"):
        session_id, index = str(fields["session_id"]), fields.get("message_index")
        if index is None:
            return links.session(session_id)
        return links.message(session_id, index, fields.get("tool_index"), search=search)
    if "id" in fields and (table == "sessions" or "message_count" in fields):
        return links.session(str(fields["id"]))
    if "id" in fields and (table == "projects" or "session_count" in fields):
        return links.to(f"projects/{fields['id']}")
    return None


def _key(value: Any) -> Any:
    """Datasette expands a foreign key into its value and its label."""
    return value["value"] if isinstance(value, dict) else value


def _link(url: str, value: Any, search: str | None = None) -> Markup:
    if isinstance(value, dict):
        value = value["value"] if value["label"] in (None, "") else value["label"]
    return Markup('<a href="{}">{}</a>').format(url, _cut(str(value), search))


def _cut(text: str, search: str | None) -> Markup:
    """From a little before the best match, if that lies deep in the text. Matches are marked."""
    find = _finder(search) if search else None
    best = best_match(text, find) if find else 0
    return mark(excerpt(text, _LONGEST_CELL, around=best if best > _LEAD_IN else 0), find)


@lru_cache(maxsize=16)
def _finder(search: str) -> Finder | None:
    try:
        return partial(match_spans, parse_query(search))
    except BadRequest:
        return None
