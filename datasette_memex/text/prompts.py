"""The gist of a prompt or a reply."""

import re

from .shorten import shorten

_MARKUP = re.compile(
    r"```.*?(```|\Z)|^\|[^\n]*|^[ \t]*(#+|[-*]|\d+\.)\s|\[(?=[^]\n]*\]\()|\]\([^)\s]*\)",
    re.DOTALL | re.MULTILINE,
)
# Headings and the items of a list would run together on one line.
_UNMARKED_BREAK = re.compile(r"(?<=[^\s.:;,!?`。：；，！？])[ \t]*\n(?=\n|[ \t]*(?:#|[-*] |\d+\. ))")
_RULE = re.compile(r"^ {0,3}([-*_=])(?: ?\1){2,}[ \t]*$", re.MULTILINE)
_TITLE = re.compile(r"^# (.{8,})", re.MULTILINE)  # "# Plan" says nothing.
_EMPTY_HEADING = re.compile(r"\A\s*#+ (?:Summary|总结|小结)\W*?\n")


def gist(text: str, length: int) -> str:
    """The start of a message on one line, without code blocks, tables or Markdown's marks."""
    start = _EMPTY_HEADING.sub("", _RULE.sub("", text[: length * 4 + 1000]))
    marked = _UNMARKED_BREAK.sub(";\n", start.strip().replace("**", ""))
    return shorten(_MARKUP.sub("", marked), length) or shorten(text, length)


def plan_title(plan: str, length: int) -> str:
    """Its main heading, or else its start."""
    title = _TITLE.search(plan, 0, 300)
    return gist(title[1] if title else plan, length)
