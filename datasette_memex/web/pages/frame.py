"""What all pages share: the permission check, the language, the headers and the error page."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import unquote

from datasette.utils.asgi import Response
from jinja2 import Environment, PackageLoader

from ...api import Memex
from ...errors import BadRequest, MemexError
from ...render.language import Language, language_for
from ...render.templating import environment
from ...text.paths import relative_to
from ..access import check_write, memex_for
from ..instance import instance_of
from .links import Links

View = Callable[..., Awaitable[Any]]

FILTERS = ("project", "since", "until", "tag", "branch", "file", "source", "cwd")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "private, no-store",
    "Referrer-Policy": "same-origin",
    "Vary": "Accept-Language",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Visit:
    """One request for a page."""

    language: Language
    links: Links
    arguments: dict[str, str]  # from the query string and a posted form, without blank ones
    posted: dict[str, str]
    path: dict[str, str]

    def html(self, template: str, **values: Any) -> str:
        return (
            _jinja(self.language)
            .get_template(template)
            .render(values, links=self.links, arguments=self.arguments)
        )

    def page(self, template: str, *, status: int = 200, **values: Any) -> Any:
        return Response.html(self.html(template, **values), status=status, headers=dict(HEADERS))

    def pick(self, *names: str) -> dict[str, str]:
        return {name: self.arguments[name] for name in names if name in self.arguments}


Handler = Callable[[Memex, Visit], Any]


def view(get: Handler, *, post: Handler | None = None) -> View:
    """Make a Datasette view of plain functions, which run in a thread."""

    async def respond(datasette: Any, request: Any) -> Any:
        handler = {"GET": get, "HEAD": get, "POST": post}.get(request.method)
        if handler is None:
            return Response.text("Method not allowed", 405, {"Allow": "GET, POST" if post else "GET"})
        visit = _visit(datasette, request, {})
        try:
            memex = await memex_for(datasette, request)
            if handler is post:
                await check_write(datasette, request)
                visit = _visit(datasette, request, await _form(request))
            return await asyncio.get_running_loop().run_in_executor(
                instance_of(datasette).workers, handler, memex, visit
            )
        except MemexError as error:
            return visit.page("error.html", status=error.status, error=error)

    return respond


def attempt(call: Callable[[], dict[str, Any]]) -> tuple[dict[str, Any], MemexError | None]:
    """For pages with a form, which stays on show so that a bad argument can be corrected."""
    try:
        return call(), None
    except MemexError as error:
        return {}, error


def redirect(url: str) -> Any:
    return Response.redirect(url, status=303)


async def _form(request: Any) -> dict[str, str]:
    try:
        return dict(await request.post_vars())
    except ValueError as error:
        raise BadRequest("web.form_not_text") from error


def _visit(datasette: Any, request: Any, posted: dict[str, str]) -> Visit:
    given = {name: request.args.get(name) for name in request.args} | posted
    return Visit(
        language_for(request.headers.get("accept-language", "")),
        Links(str(datasette.urls.instance()).rstrip("/") + "/"),
        {name: value for name, value in given.items() if value.strip()},
        posted,
        {name: unquote(value) for name, value in request.url_vars.items()},
    )


@cache
def _jinja(language: Language) -> Environment:
    jinja = environment(language, PackageLoader("datasette_memex.web"))
    jinja.filters.update(relative_to=relative_to)
    return jinja
