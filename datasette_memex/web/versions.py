"""Every difference between Datasette 0.65 and 1.0: permissions, table settings, canned queries and links.

Each version ignores the hooks that it does not have, so the hooks of both are declared here.
"""

import re
from functools import cache
from importlib import metadata
from typing import Any

from datasette import Forbidden
from datasette.version import __version__
from markupsafe import Markup, escape
from pluggy import HookimplMarker

from ..wording import Note
from .instance import instance_of
from .queries import QUERIES
from .tables import CONTENT_TABLES, table_settings

hookimpl = HookimplMarker("datasette")  # the same as Datasette's, but typed

HOME_PATH = "/-/memex"
IS_1_0 = not __version__.startswith("0.")


async def may_read(datasette: Any, actor: Any, database: str | None) -> bool:
    """Whether `actor` may view all the content of that index; with None, the instance."""
    if instance_of(datasette).gated:
        return True
    check = _may_read_in_1_0 if IS_1_0 else _may_read_in_0_65
    return await check(datasette, actor, database)


async def may_visit(datasette: Any, actor: Any) -> bool:
    """Whether there are pages for `actor` to be led to."""
    instance = instance_of(datasette)
    return bool(instance.indexes) and await may_read(datasette, actor, instance.name)


@cache
def search_all_fault() -> Note | None:
    """The installer accepts this pair, though every one of Datasette's own pages then fails."""
    try:
        version = metadata.version("datasette-search-all")
    except metadata.PackageNotFoundError:
        return None
    release = tuple(map(int, re.findall(r"\d+", version)[:3]))
    return Note("web.search_all_too_old", version=version) if IS_1_0 and release < (1, 1, 5) else None


def _invitation(datasette: Any) -> Markup:
    link = Markup(
        '<p><a href="{}"><strong>Open Memex</strong></a> to search and read these conversations.</p>'
    )
    return link.format(datasette.urls.path(HOME_PATH))


# Datasette 0.65


async def _may_read_in_0_65(datasette: Any, actor: Any, database: str | None) -> bool:
    chains: list[list[object]] = [["view-instance"]]
    if database:
        inherited: list[object] = [("view-database", database), "view-instance"]
        chains = [inherited, *([("view-table", (database, table)), *inherited] for table in CONTENT_TABLES)]
    try:
        for chain in chains:
            await datasette.ensure_permissions(actor, chain)
    except Forbidden:
        return False
    return True


@hookimpl
def get_metadata(datasette: Any) -> dict[str, Any]:
    indexes = instance_of(datasette).indexes
    if not indexes:
        return {}
    own = datasette._metadata_local.get("databases") or {}  # The public accessor would call this hook.
    return {"databases": {name: {"tables": table_settings(own.get(name))} for name in indexes}}


@hookimpl
def canned_queries(datasette: Any, database: str) -> dict[str, Any]:
    if database not in instance_of(datasette).indexes:
        return {}
    own = datasette.metadata("queries", database=database, fallback=False) or {}
    return {name: dict(query) for name, query in QUERIES.items() if name not in own}


@hookimpl
def permission_allowed(datasette: Any, actor: Any, action: str, resource: Any) -> Any:
    """Datasette would let our queries read a denied table."""
    if action != "view-query":
        return None
    database, query = resource
    if database not in instance_of(datasette).indexes or query not in QUERIES:
        return None

    async def verdict() -> bool | None:
        return None if await may_read(datasette, actor, database) else False

    return verdict


async def invitation_in_0_65(datasette: Any, template: str, request: Any) -> dict[str, Any]:
    """0.65 has no `top_homepage`, so there the link follows the instance's description."""
    if IS_1_0 or template != "index.html" or request is None:
        return {}
    if not await may_visit(datasette, request.actor):
        return {}
    own = datasette.metadata()
    description = own.get("description_html") or escape(own.get("description") or "")
    return {"metadata": {**own, "description_html": f"{description}{_invitation(datasette)}"}}


# Datasette 1.0


async def _may_read_in_1_0(datasette: Any, actor: Any, database: str | None) -> bool:
    from datasette.resources import DatabaseResource, TableResource

    if database is None:
        return bool(await datasette.allowed(action="view-instance", actor=actor))
    checks = [("view-database", DatabaseResource(database))]
    checks += [("view-table", TableResource(database, table)) for table in CONTENT_TABLES]
    for action, resource in checks:
        if not await datasette.allowed(action=action, resource=resource, actor=actor):
            return False
    return True


async def describe_indexes(datasette: Any) -> None:
    """1.0 has no hooks for table settings and canned queries, so they are stored as it starts."""
    if not IS_1_0:
        return
    for database in instance_of(datasette).indexes:
        await _describe_tables(datasette, database)
        for name, query in QUERIES.items():
            known = await datasette.get_query(database, name)
            if known is None or known.source == "memex":
                await datasette.add_query(database, name, **query, is_trusted=True, source="memex")


async def _describe_tables(datasette: Any, database: str) -> None:
    """1.0 keeps descriptions apart from settings. The user's own win."""
    databases = datasette.config.setdefault("databases", {})
    configured = databases.setdefault(database, {}).setdefault("tables", {})
    for table, ours in table_settings({"tables": configured}).items():
        description, columns = ours.pop("description", None), ours.pop("columns", {})
        configured[table] = ours | (configured.get(table) or {})
        if description and "description" not in await datasette.get_resource_metadata(database, table):
            await datasette.set_resource_metadata(database, table, "description", description)
        for column, text in columns.items():
            if not await datasette.get_column_metadata(database, table, column):
                await datasette.set_column_metadata(database, table, column, "description", text)


@hookimpl
async def permission_resources_sql(datasette: Any, actor: Any, action: str) -> list[Any]:
    """Datasette would let our queries read a denied table."""
    if action != "view-query":
        return []
    from datasette.permissions import PermissionSQL

    denied = [name for name in instance_of(datasette).indexes if not await may_read(datasette, actor, name)]
    rules = [(database, query) for database in denied for query in QUERIES]
    return [
        PermissionSQL(
            f"SELECT :memex_db_{n} AS parent, :memex_query_{n} AS child, 0 AS allow, 'Table' AS reason",
            {f"memex_db_{n}": database, f"memex_query_{n}": query},
        )
        for n, (database, query) in enumerate(rules)
    ]


@hookimpl
async def top_homepage(datasette: Any, request: Any) -> Markup | None:
    return _invitation(datasette) if await may_visit(datasette, request.actor) else None
