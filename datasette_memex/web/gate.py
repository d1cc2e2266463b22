"""The front of `memex serve`: no request reaches anything without a known host name and a credential."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlencode

from datasette import Request, Response

from memex_mcp_bridge.address import PROOF_HEADER, Address

from ..errors import BadRequest
from ..wording import Note
from .access import host_name, is_cross_site
from .api import View
from .credentials import derive, is_valid_ticket, same
from .replies import error_reply, read_body

ACTOR = {"id": "memex"}
_SIGN_IN = "/-/memex/-/sign-in"
_COOKIE_SECONDS = 400 * 24 * 3600  # the most that browsers allow
_READS = ("GET", "HEAD", "OPTIONS")
_ASSETS = ("/-/static/", "/-/static-plugins/", "/-/memex/static/")
_PROTECTIONS = (
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
)
_DATASETTE_COOKIE = re.compile(rb'\bds_\w+=[\w."-]*')
_NO_STORE = (b"cache-control", b"private, no-store")
_SIGN_IN_PAGE = """<!doctype html>
<html lang="en"><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>Sign in to Memex</title><link rel="icon" href="data:,">
<main style="font: 1rem/1.6 system-ui; max-width: 32rem; margin: 15vh auto; padding: 1rem">
<h1>Sign in to Memex</h1>
<p>Run <code>memex open</code> in a terminal, or paste what <code>memex token</code> prints.
<p lang="zh-Hans">在终端运行 <code>memex open</code>，或粘贴 <code>memex token</code> 的输出。
<form method="post" action="{action}">
<label>Token <input name="token" type="password" required autofocus></label> <button>Sign in</button>
</form></main></html>"""


@dataclass(frozen=True)
class GateSettings:
    """What the gate checks requests against."""

    token: str
    address: Address
    host_names: frozenset[str]
    base_path: str  # empty, or with a leading and no closing slash


Door = GateSettings


class Gate:
    """An ASGI app. It serves `routes` itself, sparing them Datasette's per-request work."""

    def __init__(self, datasette: Any, settings: GateSettings, routes: Iterable[tuple[str, View]]) -> None:
        self.last_request = time.monotonic()
        self._datasette, self._app, self._settings = datasette, datasette.app(), settings
        self._routes = [(re.compile(pattern), view) for pattern, view in routes]
        # Cookies are shared by all ports of a host, so each data folder has its own, and it is not the token.
        self._cookie_name = f"memex_{derive(settings.token, 'cookie name')[:8]}"
        self._cookie = derive(settings.token, "cookie")

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request({**scope, "actor": ACTOR}, receive)
        headers: dict[str, str] = request.headers
        path: str = request.path
        if path.startswith(self._settings.base_path):
            path = "/" + path.removeprefix(self._settings.base_path).removeprefix("/")
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        bearer = bearer.strip() if scheme.lower() == "bearer" else ""
        has_key = same(bearer, self._settings.address.key)
        admitted = has_key or same(bearer, self._settings.token) or self._has_cookie(headers)

        reply = await self._own_reply(request, headers, path, admitted)
        extra = [(PROOF_HEADER.encode(), self._settings.address.proof.encode())] if has_key else []
        send = _protected(send, extra, cacheable=reply is None and path.startswith(_ASSETS))
        if reply is None:
            self.last_request = time.monotonic()
            reply = await self._route(request, path)
        if reply is None:
            await self._app(_without_foreign_cookies(request.scope), receive, send)
        else:
            await reply.asgi_send(send)

    async def _route(self, request: Any, path: str) -> Any:
        for pattern, view in self._routes:
            if match := pattern.match(path):
                request.scope["url_route"] = {"kwargs": match.groupdict()}
                return await view(self._datasette, request)
        return None

    async def _own_reply(self, request: Any, headers: dict[str, str], path: str, admitted: bool) -> Any:
        """The gate's own answer, or None to let the request in."""
        name = host_name(headers.get("host", ""))
        # A literal address that the connection arrived at cannot have been rebound.
        if name not in self._settings.host_names and name != (request.scope.get("server") or [None])[0]:
            return error_reply(Note("web.unknown_host"), 403)
        if request.method not in _READS and is_cross_site(headers):
            return error_reply(Note("web.cross_site"), 403)
        if path == _SIGN_IN and request.method == "POST":
            try:
                form = dict(parse_qsl((await read_body(request)).decode(errors="replace")))
            except BadRequest as error:
                return error_reply(str(error), error.status)
            return self._sign_in(request, form.get("token", ""), "/-/memex", admitted)
        is_page = path == "/" or (path.startswith("/-/memex") and not path.endswith(".json"))
        if is_page and request.method == "GET" and "token" in request.args:
            rest = urlencode([pair for pair in parse_qsl(request.query_string) if pair[0] != "token"])
            return self._sign_in(request, request.args["token"], f"{path}?{rest}" if rest else path, admitted)
        return None if admitted else self._refusal(request)

    def _has_cookie(self, headers: dict[str, str]) -> bool:
        # By hand: the standard parser gives up at the first odd cookie of another program on localhost.
        cookies = (cookie.strip().partition("=") for cookie in headers.get("cookie", "").split(";"))
        return any(name == self._cookie_name and same(value, self._cookie) for name, _, value in cookies)

    def _sign_in(self, request: Any, given: str, destination: str, admitted: bool) -> Any:
        token = self._settings.token
        if not (admitted or same(given.strip(), token) or is_valid_ticket(given, token)):
            return self._refusal(request)
        reply = Response.redirect(self._settings.base_path + destination, 303)
        reply.set_cookie(
            self._cookie_name,
            self._cookie,
            max_age=_COOKIE_SECONDS,
            path=self._settings.base_path or "/",
            httponly=True,
            secure=request.scheme == "https",
            samesite="lax",
        )
        return reply

    def _refusal(self, request: Any) -> Any:
        headers = {"www-authenticate": 'Bearer realm="Memex"'}
        if "text/html" not in request.headers.get("accept", "") or request.path.endswith(".json"):
            return error_reply(Note("web.no_credential"), 401, headers)
        headers["content-security-policy"] = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
        return Response.html(_SIGN_IN_PAGE.format(action=self._settings.base_path + _SIGN_IN), 401, headers)


def _without_foreign_cookies(scope: dict[str, Any]) -> dict[str, Any]:
    """Every program on localhost shares one cookie jar, and Datasette fails on what it cannot parse."""
    headers = [
        (name, b"; ".join(_DATASETTE_COOKIE.findall(value)) if name == b"cookie" else value)
        for name, value in scope["headers"]
    ]
    return {**scope, "headers": headers}


def _protected(send: Any, extra: list[tuple[bytes, bytes]], *, cacheable: bool) -> Any:
    async def protected_send(message: dict[str, Any]) -> None:
        if message["type"] == "http.response.start":
            own = {name.lower(): value for name, value in message.get("headers", ())}
            forced = dict(extra if cacheable else [*extra, _NO_STORE])
            kept = [header for header in message.get("headers", ()) if header[0].lower() not in forced]
            missing = [header for header in _PROTECTIONS if header[0] not in own]
            message = {**message, "headers": [*kept, *missing, *forced.items()]}
        await send(message)

    return protected_send
