"""URLs of the pages, under whatever base path Datasette has."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from .assets import digest


@dataclass(frozen=True)
class Links:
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
        return self.to(f"static/{name}", v=digest(name))
