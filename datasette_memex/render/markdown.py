"""Markdown as HTML. Raw HTML is shown as text, images are never loaded, and only web links are links."""

import re
from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape

from .code import code_block

WEB_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_BARE_LINK = r"(?P<url>https?://[\w\-.~:/?#@!$&*+,;=%]*[\w/#=])"
# CommonMark does not close `**注意：**` before a letter, though that is how Chinese is written.
_CJK_BOLD = r"\*\*(?P<bold>(?=[^*\n]{0,200}[\u3000-\u9fff\uff00-\uffef])[^*\n]{1,200})\*\*"
_IN_TEXT = re.compile(f"{_BARE_LINK}|{_CJK_BOLD}", re.ASCII)
_TASK = re.compile(r"<li>(\s*<p>)?\[([ xX])\] ")
_LINK = Markup('<a href="{}" rel="noopener noreferrer nofollow">')
_DEEP_NESTING = re.compile(r"^ *(?:> ?|[-*+] |\d{1,9}[.)] ){20}|\[{20}", re.MULTILINE)
_MOST_UNCLOSED = 100
_MOST_CELLS = 10_000

# An excerpt can begin inside a span, so a pair counts only where it hugs its text.
_CODE_SPAN = re.compile(r"(?<![\w`])`(?=\S)([^`\n]{1,160})(?<=\S)`(?![\w`])", re.ASCII)
_BOLD_SPAN = re.compile(r"(?<![\w*/])\*\*(?=[^\s/])([^*\n]{1,160})(?<=[^\s/])\*\*(?![\w*/])", re.ASCII)
_LINK_SPAN = re.compile(r"(?<![\w\]!])\[([^\[\]\n]{1,160})\]\([^\s()<]*[./][^\s()<]*\)", re.ASCII)
_SHARED_START = 30

_Tokens = Sequence[Token]


class _Renderer(RendererHTML):
    """Each method renders the token of its name. `env["links"]` holds the closing tags of open links."""

    def fence(self, tokens: _Tokens, idx: int, options: Any, env: Any) -> str:
        return str(code_block(tokens[idx].content, "".join(tokens[idx].info.split()[:1])))

    code_block = fence

    def link_open(self, tokens: _Tokens, idx: int, options: Any, env: Any) -> str:
        target = str(tokens[idx].attrs["href"])
        is_web = WEB_LINK.match(target)
        env["links"].append("</a>" if is_web else "</span>")
        return str((_LINK if is_web else Markup('<span class="reference" title="{}">')).format(target))

    def link_close(self, tokens: _Tokens, idx: int, options: Any, env: Any) -> str:
        return str(env["links"].pop())

    def image(self, tokens: _Tokens, idx: int, options: Any, env: Any) -> str:
        token = tokens[idx]
        shown = Markup('<span class="reference">![{}]({})</span>')
        return str(shown.format(token.content, str(token.attrs["src"])[:200]))

    def text(self, tokens: _Tokens, idx: int, options: Any, env: Any) -> str:
        text, pieces, done = tokens[idx].content, [], 0
        for found in () if env["links"] else _IN_TEXT.finditer(text):
            shape = _LINK + Markup("{}</a>") if found["url"] else Markup("<strong>{}</strong>")
            pieces += [escape(text[done : found.start()]), shape.format(*[found["url"] or found["bold"]] * 2)]
            done = found.end()
        return "".join([*pieces, escape(text[done:])])

    def heading_open(self, tokens: _Tokens, idx: int, options: Any, env: Any) -> str:
        """A message's headings rank below the page's own."""
        token = tokens[idx]
        level = min(int(token.tag[1]) + 2, 6)
        return f"<h{level}>" if token.nesting > 0 else f"</h{level}>\n"

    heading_close = heading_open

    def strong_open(self, tokens: _Tokens, idx: int, options: Any, env: Any) -> str:
        """In talk about code, `__init__` is a name."""
        token = tokens[idx]
        return "__" if token.markup == "__" else f"<{'' if token.nesting > 0 else '/'}strong>"

    strong_close = strong_open

    def table_open(self, tokens: _Tokens, idx: int, options: Any, env: Any) -> str:
        return '<div class="table" tabindex="0"><table>\n' if tokens[idx].nesting > 0 else "</table></div>\n"

    table_close = table_open

    def td_open(self, tokens: _Tokens, idx: int, options: Any, env: Any) -> str:
        """The content security policy forbids the `style` attribute that would align a column."""
        side = str(tokens[idx].attrs.get("style", "")).removeprefix("text-align:")
        return f'<{tokens[idx].tag} class="{side}">' if side else f"<{tokens[idx].tag}>"

    th_open = td_open


class AnyLinkParser(MarkdownIt):
    """Leaves it to the reader of the tokens to decide which links are safe."""

    def validateLink(self, url: str) -> bool:
        return True


def _parser(*disabled: str) -> MarkdownIt:
    parser = AnyLinkParser("js-default", {"html": False, "breaks": True}, renderer_cls=_Renderer)
    # A link definition renders as nothing, and `[error]: disk` in a log looks just like one.
    return parser.disable(["reference", *disabled])


_WRITTEN = _parser()
# People paste logs, paths and code without fences, so their indentation and backslashes are kept.
_TYPED = _parser("code", "lheading", "hr", "escape", "entity", "newline")


def is_data(text: str) -> bool:
    """Whether it is so unlike prose that the parser would take seconds, or drop what is nested deep."""
    if (
        text.count("[") - text.count("]") > _MOST_UNCLOSED
        or text.count("](") - text.count(")") > _MOST_UNCLOSED
    ):
        return True
    lines = text.split("\n")
    cells = max(line.count("|") for line in lines) * sum("|" in line for line in lines)
    return cells > _MOST_CELLS or _DEEP_NESTING.search(text) is not None


def render_markdown(text: str, *, typed: bool = False) -> Markup:
    """`typed` text is a person's, to be shown with its white space."""
    if is_data(text):
        return code_block(text)
    rendered = (_TYPED if typed else _WRITTEN).render(text, {"links": []})
    return Markup(
        _TASK.sub(lambda task: f'<li class="task">{task[1] or ""}{"☐☑"[task[2] != " "]} ', rendered)
    )


def with_inline_styles(content: str) -> Markup:
    """Code spans and bold in text that is too short, or too cut, to be read as Markdown. Keeps `<mark>`.

    A link shrinks to its text, unless the match is in its target.
    """
    html = _CODE_SPAN.sub(lambda found: _wrapped(found, "code"), _LINK_SPAN.sub(r"\1", str(escape(content))))
    return Markup(_BOLD_SPAN.sub(lambda found: _wrapped(found, "b"), html))


def beyond_title(summary: str, title: str) -> str:
    """A summary made from a transcript is `request → outcome`, and the title is often that same request."""
    if not summary.startswith(title.rstrip("…")[:_SHARED_START]):
        return summary
    return summary.partition(" → ")[2] or ("" if summary == title else summary)


def _wrapped(found: re.Match[str], tag: str) -> str:
    closes = [piece.startswith("/") for piece in found[1].split("<")[1:]]
    is_balanced = closes[:1] != [True] and 2 * sum(closes) == len(closes)
    return f"<{tag}>{found[1]}</{tag}>" if is_balanced else found[0]
