"""The URLs of pages and assets, and the assets themselves: styles, script and icon."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import quote, urlencode

from datasette.utils.asgi import NotFound, Response

from ...render.templating import reading_styles

_TYPES = {
    "memex.css": "text/css; charset=utf-8",
    "memex.js": "text/javascript; charset=utf-8",
    "icon.svg": "image/svg+xml",
}


@dataclass(frozen=True)
class Links:
    """Makes URLs under whatever base path Datasette has."""

    datasette: str  # its index page, ending in a slash

    def to(self, page: str = "", kept: Mapping[str, Any] | None = None, /, **arguments: Any) -> str:
        """Blank arguments are left out, so one can cancel another in `kept`."""
        given = {
            name: value for name, value in {**(kept or {}), **arguments}.items() if value not in (None, "")
        }
        path = f"{self.datasette}-/memex/{page}".rstrip("/")
        return f"{path}?{urlencode(given)}" if given else path

    def session(self, session_id: str, part: str = "", /, **arguments: Any) -> str:
        return self.to(f"sessions/{quote(session_id, safe='')}/{part}", **arguments)

    def message(self, session_id: str, index: int, tool_index: int | None = None, **arguments: Any) -> str:
        """Lands on a message, or on one of its calls, opened."""
        anchor = f"#m{index}" if tool_index is None else f"#m{index}-{tool_index}"
        return self.session(session_id, at=index, toolIndex=tool_index, **arguments) + anchor

    def asset(self, name: str) -> str:
        """It carries a digest, so that browsers can keep the file."""
        return self.to(f"static/{name}", v=_digest(name))


@cache
def _content(name: str) -> str:
    folder = files("datasette_memex.web") / "static"
    if name == "memex.css":
        sheets = [(folder / sheet).read_text(encoding="utf-8") for sheet in ("pages.css", "session.css")]
        return "\n".join([reading_styles(), *sheets])
    return (folder / name).read_text(encoding="utf-8")


@cache
def _digest(name: str) -> str:
    return hashlib.sha256(_content(name).encode()).hexdigest()[:10]


async def serve_asset(request: Any) -> Any:
    name = request.url_vars["name"]
    if name not in _TYPES:
        raise NotFound("No such file")
    lasting = request.args.get("v") == _digest(name)
    headers = {
        "Cache-Control": "max-age=31536000, immutable" if lasting else "no-cache",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(_content(name), headers=headers, content_type=_TYPES[name])
