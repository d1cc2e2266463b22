"""Styles, script and icon. Their URLs carry a digest, so browsers can keep them."""

import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

from datasette.utils.asgi import NotFound, Response

from ...render.templating import reading_styles

_TYPES = {
    "memex.css": "text/css; charset=utf-8",
    "memex.js": "text/javascript; charset=utf-8",
    "icon.svg": "image/svg+xml",
}


@cache
def _content(name: str) -> str:
    folder = files("datasette_memex.web") / "static"
    if name == "memex.css":
        sheets = [(folder / sheet).read_text(encoding="utf-8") for sheet in ("pages.css", "session.css")]
        return "\n".join([reading_styles(), *sheets])
    return (folder / name).read_text(encoding="utf-8")


@cache
def digest(name: str) -> str:
    return hashlib.sha256(_content(name).encode()).hexdigest()[:10]


async def serve_asset(request: Any) -> Any:
    name = request.url_vars["name"]
    if name not in _TYPES:
        raise NotFound("No such file")
    lasting = request.args.get("v") == digest(name)
    headers = {
        "Cache-Control": "max-age=31536000, immutable" if lasting else "no-cache",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(_content(name), headers=headers, content_type=_TYPES[name])
