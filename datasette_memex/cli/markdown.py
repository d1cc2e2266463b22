"""Colours Markdown for a terminal. Every character stays, so what is copied is what was written."""

import re

import pygments
from pygments.formatters.terminal import TerminalFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from .output import Style, paint

_LONGEST_HIGHLIGHTED = 20_000  # Some lexers are slow on long text.
_FENCE = re.compile(r"( *(?:```|~~~)+) *([\w+#.-]*)")
_INLINE = re.compile(r"(?P<code>`[^`\n]+`)|\*\*[^*\n]+\*\*|^#{1,6} .*")


def coloured_markdown(text: str) -> str:
    """`text` must already be safe."""
    lines, coloured = iter(text.split("\n")), []
    for line in lines:
        if not (fence := _FENCE.match(line)):
            coloured.append(_INLINE.sub(_paint_inline, line))
            continue
        code, closing = [], []
        for inner in lines:
            if inner.strip() == fence[1].strip():
                closing = [paint(inner, "dim")]
                break
            code.append(inner)
        coloured += [paint(line, "dim"), *_highlighted(code, fence[2]), *closing]
    return "\n".join(coloured)


def _paint_inline(found: re.Match[str]) -> str:
    style: Style = "tool" if found["code"] else "title"
    return paint(found[0], style)


def _highlighted(lines: list[str], language: str) -> list[str]:
    code = "\n".join(lines)
    if not (language and 0 < len(code) <= _LONGEST_HIGHLIGHTED):
        return lines
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return lines
    return pygments.highlight(code + "\n", lexer, TerminalFormatter()).removesuffix("\n").split("\n")
