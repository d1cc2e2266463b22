"""The search page."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ...api import Memex
from ...query.search.query import parse_query
from ...query.search.snippets import match_spans
from ...query.statistics import filter_choices
from ...vectors.model import chosen_model
from .frame import FILTERS, Visit, attempt

_PAGE = 20


def search(memex: Memex, visit: Visit) -> Any:
    filters = visit.pick(*FILTERS, "type", "tool", "mode")
    wanted = {"limit": _PAGE, "marks": 1, **filters, **visit.pick("query", "limit", "offset")}
    reply, error = attempt(lambda: memex.search(wanted) if "query" in wanted else {})
    groups: dict[str, list[dict[str, Any]]] = {}
    for hit in reply.get("results", ()):
        groups.setdefault(hit["sessionId"], []).append(hit)
    with memex.reading() as db:
        choices = filter_choices(db)
    mode = filters.get("mode", memex.config.search.mode)
    return visit.page(
        "search.html",
        status=error.status if error else 200,
        error=error,
        reply=reply,
        groups=list(groups.values()),
        choices=choices,
        filters=filters,
        default_mode=memex.config.search.mode,
        offers_meaning=not groups and mode == "fts" and chosen_model(memex.home) is not None,
        page_size=_PAGE,
    )


def finder(text: str | None) -> Callable[[str], list[tuple[int, int]]] | None:
    """Finds what a search for `text` matches, so that other pages can mark it."""
    return partial(match_spans, parse_query(text)) if text else None
