"""The pages for people."""

from typing import Any


def routes() -> list[tuple[str, Any]]:
    return []
