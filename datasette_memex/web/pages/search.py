"""The search page."""

from functools import partial
from typing import Any

from ...api import Memex
from ...models.search import Hit
from ...vectors.model import chosen_model
from ...wire.operations import SEARCH
from .frame import Visit

_PAGE = 20


def search(memex: Memex, visit: Visit) -> Any:
    # Without words, a search lists what passes the filters. A mode or an order alone narrows nothing.
    is_asked = bool({each.name for each in SEARCH.arguments} & visit.arguments.keys() - {"mode", "sort"})
    values = visit.form(memex, SEARCH, run=is_asked, limit=_PAGE, marks=True)
    found = values["found"]
    by_session: dict[str, list[Hit]] = {}
    for hit in found.results if found else ():
        by_session.setdefault(hit.session_id, []).append(hit)
    default_mode = memex.config.search.mode
    by_words = visit.arguments.get("mode", default_mode) == "fts"
    return visit.page(
        "search.html",
        **values,
        is_asked=is_asked,
        prompters=memex.views.prompters(by_session),
        fix_of=partial(memex.views.fix_of, query=visit.arguments.get("query", "")),
        groups=list(by_session.values()),
        default_mode=default_mode,
        offers_meaning=not by_session and by_words and chosen_model(memex.home) is not None,
        page_size=_PAGE,
    )
