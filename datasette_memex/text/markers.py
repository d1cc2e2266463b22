"""The marker that stands in a text where a secret was."""

import re

MARKER_START = "[REDACTED:"
MARKER = re.compile(re.escape(MARKER_START) + r"[a-z-]+\]")


def marker(kind: str = "secret") -> str:
    return f"{MARKER_START}{kind}]"
