"""Datasette's hooks, for 0.65 and 1.0. Each version ignores the hooks that it does not have.

This is a package because, from Python 3.12 on, Datasette takes a `templates` folder beside a plugin's module
as overrides for its own pages.
"""

import sqlite3
from collections.abc import Generator
from typing import Any

from datasette import Response
from datasette.utils.asgi import Base400
from datasette.views.base import DatasetteError
from markupsafe import Markup, escape
from pluggy import HookimplMarker

from .. import api, pages
from ..access import may_read
from ..following import Follower
from ..instance import discover, instance_of, is_index
from ..queries import QUERIES, add_functions
from ..replies import error_reply, log_fault
from ..tables import describe_in_1_0, table_settings

hookimpl = HookimplMarker("datasette")  # the same as Datasette's, but typed

_HOME = "/-/memex"


@hookimpl
async def startup(datasette: Any) -> None:
    discover(datasette)
    if not hasattr(datasette, "add_query"):
        return
    for database in instance_of(datasette).indexes:
        await describe_in_1_0(datasette, database)
        for name, query in QUERIES.items():
            known = await datasette.get_query(database, name)
            if known is None or known.source == "memex":
                await datasette.add_query(database, name, **query, is_trusted=True, source="memex")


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
    follower = Follower(datasette)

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
    return bool(scope["path"].removeprefix(base).startswith(f"{_HOME}/"))


@hookimpl
def get_metadata(datasette: Any) -> dict[str, Any]:
    indexes = instance_of(datasette).indexes
    own = datasette._metadata_local.get("databases") or {}  # The public accessor would call this hook.
    return (
        {"databases": {name: {"tables": table_settings(own.get(name))} for name in indexes}}
        if indexes
        else {}
    )


@hookimpl
def canned_queries(datasette: Any, database: str) -> dict[str, Any]:
    if database not in instance_of(datasette).indexes:
        return {}
    own = datasette.metadata("queries", database=database, fallback=False) or {}
    return {name: dict(query) for name, query in QUERIES.items() if name not in own}


@hookimpl
def permission_allowed(datasette: Any, actor: Any, action: str, resource: Any) -> Any:
    """Datasette would let our queries read a denied table."""
    if (
        action != "view-query"
        or resource[0] not in instance_of(datasette).indexes
        or resource[1] not in QUERIES
    ):
        return None

    async def verdict() -> bool | None:
        return None if await _may_read(datasette, actor, resource[0]) else False

    return verdict


@hookimpl
async def permission_resources_sql(datasette: Any, actor: Any, action: str) -> list[Any]:
    """The same for 1.0."""
    if action != "view-query":
        return []
    from datasette.permissions import PermissionSQL

    denied = [name for name in instance_of(datasette).indexes if not await _may_read(datasette, actor, name)]
    rules = [(database, query) for database in denied for query in QUERIES]
    return [
        PermissionSQL(
            f"SELECT :memex_db_{n} AS parent, :memex_query_{n} AS child, 0 AS allow, 'Table' AS reason",
            {f"memex_db_{n}": database, f"memex_query_{n}": query},
        )
        for n, (database, query) in enumerate(rules)
    ]


@hookimpl
async def menu_links(datasette: Any, actor: Any) -> list[dict[str, str]]:
    shown = await _may_visit(datasette, actor)
    return [{"href": datasette.urls.path(_HOME), "label": "Memex"}] if shown else []


@hookimpl
async def top_homepage(datasette: Any, request: Any) -> Markup | None:
    return _invitation(datasette) if await _may_visit(datasette, request.actor) else None


@hookimpl
async def extra_template_vars(datasette: Any, template: str, request: Any) -> dict[str, Any]:
    """0.65 has no `top_homepage`, so there the link follows the instance's description."""
    if template != "index.html" or hasattr(datasette, "add_query") or request is None:
        return {}
    if not await _may_visit(datasette, request.actor):
        return {}
    metadata = datasette.metadata()
    description = metadata.get("description_html") or escape(metadata.get("description") or "")
    return {"metadata": {**metadata, "description_html": f"{description}{_invitation(datasette)}"}}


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
    return [Response.html(page.format(status, message, datasette.urls.path(_HOME)), status)]


async def _may_read(datasette: Any, actor: Any, database: str) -> bool:
    return instance_of(datasette).gated or await may_read(datasette, actor, database)


async def _may_visit(datasette: Any, actor: Any) -> bool:
    instance = instance_of(datasette)
    return bool(instance.indexes) and await _may_read(datasette, actor, instance.name)


def _invitation(datasette: Any) -> Markup:
    link = Markup(
        '<p><a href="{}"><strong>Open Memex</strong></a> to search and read these conversations.</p>'
    )
    return link.format(datasette.urls.path(_HOME))
