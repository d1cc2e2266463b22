"""Short pieces of a conversation, as lists show them."""

import re

from markupsafe import Markup, escape

# An excerpt can begin inside a span, so a pair counts only where it hugs its text.
_CODE = re.compile(r"(?<![\w`])`(?=\S)([^`\n]{1,160})(?<=\S)`(?![\w`])", re.ASCII)
_BOLD = re.compile(r"(?<![\w*/])\*\*(?=[^\s/])([^*\n]{1,160})(?<=[^\s/])\*\*(?![\w*/])", re.ASCII)
_LINK = re.compile(r"(?<![\w\]!])\[([^\[\]\n]{1,160})\]\([^\s()<]*[./][^\s()<]*\)", re.ASCII)
_SHARED_START = 30


def with_inline_styles(content: str) -> Markup:
    """Code spans and bold in text that is too short, or too cut, to be read as Markdown. Keeps `<mark>`.

    A link shrinks to its text, unless the match is in its target.
    """
    html = _CODE.sub(lambda found: _wrapped(found, "code"), _LINK.sub(r"\1", str(escape(content))))
    return Markup(_BOLD.sub(lambda found: _wrapped(found, "b"), html))


def beyond_title(summary: str, title: str) -> str:
    """A summary made from a transcript is `request → outcome`, and the title is often that same request."""
    if not summary.startswith(title.rstrip("…")[:_SHARED_START]):
        return summary
    return summary.partition(" → ")[2] or ("" if summary == title else summary)


def _wrapped(found: re.Match[str], tag: str) -> str:
    closes = [piece.startswith("/") for piece in found[1].split("<")[1:]]
    is_balanced = closes[:1] != [True] and 2 * sum(closes) == len(closes)
    return f"<{tag}>{found[1]}</{tag}>" if is_balanced else found[0]
