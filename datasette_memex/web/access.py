"""Who may read and write. Datasette's `allow` blocks do not cover plugin routes, so each route asks here."""

import ipaddress
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from datasette import Forbidden
from datasette.utils import actor_matches_allow

from ..api import Memex
from ..index.database import locate
from .instance import instance_of, settings

# Replies mix all of these, so one denied table closes the routes.
CONTENT_TABLES = ("projects", "sessions", "messages", "tool_calls", "asides", "touched_files")
CROSS_SITE = "A request from another site may not change anything here."


async def memex_for(datasette: Any, request: Any) -> Memex:
    """The service, if the request may read the history. Raises `Forbidden` or `MemexError`."""
    instance = instance_of(datasette)
    if not instance.gated:
        name = instance.name if instance.indexes else None
        if not await may_read(datasette, request.actor, name):
            raise Forbidden("You may not view this history. Sign in as someone who may view all its tables.")
    return instance.indexes[instance.name]


async def check_write(datasette: Any, request: Any) -> None:
    """Raises `Forbidden` unless the request may change summaries and tags."""
    if is_cross_site(request.headers):
        raise Forbidden(CROSS_SITE)
    memex = await memex_for(datasette, request)
    instance = instance_of(datasette)
    if instance.gated:
        return
    allow = settings(datasette).get("allow_annotate")
    if not (_is_local(request) if allow is None else actor_matches_allow(request.actor, allow)):
        raise Forbidden(
            "You may not annotate sessions here. The plugin's allow_annotate setting says who may."
        )
    is_mutable = datasette.get_database(instance.name).is_mutable
    if not (is_mutable and memex.home.archive.is_dir() and locate(memex.home) == memex.database.resolve()):
        raise Forbidden("This is a read-only copy of the index. Annotate sessions where their archive is.")


async def may_read(datasette: Any, actor: Any, database: str | None) -> bool:
    """Whether `actor` may view all the content of that index; with None, the instance."""
    if hasattr(datasette, "allowed"):
        return await _may_read_in_1_0(datasette, actor, database)
    inherited = [("view-database", database), "view-instance"]
    chains = [inherited, *([("view-table", (database, table)), *inherited] for table in CONTENT_TABLES)]
    try:
        for chain in chains if database else [["view-instance"]]:
            await datasette.ensure_permissions(actor, chain)
    except Forbidden:
        return False
    return True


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


def is_cross_site(headers: Mapping[str, str]) -> bool:
    """Browsers name where a request comes from; other clients send neither header."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2].lower() != headers.get("host", "").lower()


def host_name(header: str) -> str:
    """A Host header's name, without port or brackets; empty if it is malformed."""
    try:
        name = "" if set(header) & set("@/\\?# ") else urlsplit(f"//{header}").hostname
    except ValueError:
        return ""
    return (name or "").rstrip(".")


def is_loopback(name: str) -> bool:
    try:
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _is_local(request: Any) -> bool:
    """From this machine, and neither through a proxy nor under a rebound name."""
    client = request.scope.get("client") or ("",)
    proxied = request.headers.keys() & {"forwarded", "x-forwarded-for", "x-real-ip"}
    return not proxied and is_loopback(client[0]) and is_loopback(host_name(request.host))
