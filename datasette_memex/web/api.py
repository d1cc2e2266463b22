"""The JSON routes."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl, unquote

from datasette import Forbidden

from ..api import Memex
from ..errors import MemexError
from .access import check_write, memex_for
from .instance import instance_of
from .replies import error_reply, json_object, json_reply, log_fault, read_body

Operation = Callable[[Memex, Mapping[str, Any]], object]
View = Callable[[Any, Any], Awaitable[Any]]

_LISTS = ("addTags", "removeTags")


def _view(operation: Operation, *, writes: bool = False) -> View:
    # Reads take POST too, for a query too long for a URL.
    methods = ("POST",) if writes else ("GET", "HEAD", "POST")

    async def view(datasette: Any, request: Any) -> Any:
        try:
            memex = await memex_for(datasette, request)
            if request.method not in methods:
                allowed = ", ".join(methods)
                return error_reply(f"This route takes only {allowed}.", 405, {"allow": allowed})
            if writes:
                await check_write(datasette, request)
            arguments = await _arguments(request)
            workers = instance_of(datasette).workers
            return json_reply(await asyncio.wrap_future(workers.submit(operation, memex, arguments)))
        except Forbidden as error:
            return error_reply(str(error), 403)
        except MemexError as error:
            return error_reply(str(error), error.status)
        except Exception as error:
            return error_reply(log_fault(error), 503)

    return view


async def _arguments(request: Any) -> dict[str, Any]:
    arguments = _form(request.scope.get("query_string", b""))
    if request.method == "POST" and (body := await read_body(request)):
        # `curl -d` labels JSON as a form.
        is_form = "x-www-form-urlencoded" in request.headers.get("content-type", "")
        arguments |= _form(body) if is_form and not body.lstrip().startswith(b"{") else json_object(body)
    return arguments | {name: unquote(value) for name, value in request.url_vars.items()}


def _form(encoded: bytes) -> dict[str, Any]:
    pairs = parse_qsl(encoded.decode(errors="replace"), keep_blank_values=True)
    arguments: dict[str, Any] = dict(pairs)
    for name in _LISTS:
        if name in arguments and len(values := [value for key, value in pairs if key == name]) > 1:
            arguments[name] = values
    return arguments


async def _no_such_route(datasette: Any, request: Any) -> Any:
    names = "search.json, sessions.json, sessions/ID.json, sessions/ID/annotate.json, projects.json, ask.json"
    return error_reply(f"There is no such route. Under /-/memex/ are {names} and status.json.", 404)


ROUTES: list[tuple[str, View]] = [
    (r"^/-/memex/search\.json$", _view(Memex.search)),
    (r"^/-/memex/sessions/(?P<sessionId>[^/]*)\.json$", _view(Memex.session)),
    (r"^/-/memex/sessions\.json$", _view(Memex.recent)),
    (r"^/-/memex/projects\.json$", _view(Memex.projects)),
    (r"^/-/memex/ask\.json$", _view(Memex.ask)),
    (r"^/-/memex/status\.json$", _view(lambda memex, _: memex.status())),
    (r"^/-/memex/sessions/(?P<sessionId>[^/]*)/annotate\.json$", _view(Memex.annotate, writes=True)),
    (r"^/-/memex/(?!static/).*\.json$", _no_such_route),
]
