"""Datasette's hooks. Those that only one of its versions has are in `versions`.

This is a package because, from Python 3.12 on, Datasette takes a `templates` folder beside a plugin's module
as overrides for its own pages.
"""

import sqlite3
from collections.abc import Generator
from typing import Any

from datasette import Response
from datasette.utils.asgi import Base400
from datasette.views.base import DatasetteError
from markupsafe import Markup

from .. import api, pages
from ..instance import IndexFollower, discover, instance_of, is_index
from ..queries import add_functions
from ..replies import error_reply, log_fault
from ..versions import (
    HOME_PATH,
    canned_queries,
    describe_indexes,
    extra_template_vars,
    get_metadata,
    hookimpl,
    may_visit,
    permission_allowed,
    permission_resources_sql,
    top_homepage,
)

# Datasette finds hooks among this module's names.
__all__ = [
    "canned_queries",
    "extra_template_vars",
    "get_metadata",
    "permission_allowed",
    "permission_resources_sql",
    "top_homepage",
]


@hookimpl
async def startup(datasette: Any) -> None:
    discover(datasette)
    await describe_indexes(datasette)


@hookimpl
def register_routes() -> list[tuple[str, Any]]:
    return [*api.ROUTES, *pages.routes()]


@hookimpl(trylast=True)  # or Datasette's own escape_fts would win
def prepare_connection(conn: sqlite3.Connection, database: str, datasette: Any) -> None:
    instance = instance_of(datasette)
    if not instance.indexes and is_index(conn):
        discover(datasette)  # 1.0 connects before it calls `startup`
    if memex := instance.indexes.get(database):
        add_functions(conn, memex)


@hookimpl
def asgi_wrapper(datasette: Any) -> Any:
    follower = IndexFollower(datasette)

    def wrap(app: Any) -> Any:
        async def following(scope: Any, receive: Any, send: Any) -> None:
            follower.follow()
            await app(scope, receive, send)

        return following

    return wrap


@hookimpl
def skip_csrf(datasette: Any, scope: Any) -> bool:
    """Our writes make their own check, which also covers requests without cookies."""
    base = datasette.setting("base_url").rstrip("/")
    return bool(scope["path"].removeprefix(base).startswith(f"{HOME_PATH}/"))


@hookimpl
async def menu_links(datasette: Any, actor: Any) -> list[dict[str, str]]:
    shown = await may_visit(datasette, actor)
    return [{"href": datasette.urls.path(HOME_PATH), "label": "Memex"}] if shown else []


@hookimpl(wrapper=True)
def handle_exception(datasette: Any, request: Any, exception: Exception) -> Generator[None, Any, Any]:
    """Under `memex serve`, answers in place of Datasette, which would log the request's every variable."""
    handlers = yield
    if not instance_of(datasette).gated:
        return handlers
    if isinstance(exception, DatasetteError):
        status = exception.status
        message = Markup(exception.message) if exception.message_is_html else exception.message
    elif isinstance(exception, Base400):
        status, message = exception.status, str(exception)
    else:
        status, message = 503, log_fault(exception)
    if request.path.endswith(".json"):
        return [error_reply(str(message), status)]
    page = Markup(
        '<!doctype html><title>Error {0}</title><h1>Error {0}</h1><p>{1}</p><a href="{2}">Memex</a>'
    )
    return [Response.html(page.format(status, message, datasette.urls.path(HOME_PATH)), status)]
