"""A model's Markdown, and a person's typing, as HTML.

Raw HTML is shown as text, images are never loaded, and only web links are links.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote

from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape

from .code import code_block
from .dialect import WEB_LINK, AnyLinkParser, is_data, keep_code_characters, with_whole_rows
from .marks import Finder

_BARE_LINK = r"(?P<url>https?://(?:[\w\-.~:/?#@!$&*+,;=%]|\([\w-]+\))*(?:[\w/#=]|(?<=_)\([\w-]+\)))"
# CommonMark does not close `**注意：**` before a letter, though that is how Chinese is written.
_CJK_BOLD = r"\*\*(?P<bold>(?=[^*\n]{0,200}[\u3000-\u9fff\uff00-\uffef])[^*\n]{1,200})\*\*"
_IN_TEXT = re.compile(f"{_BARE_LINK}|{_CJK_BOLD}", re.ASCII)
_TASK = re.compile(r"<li>(\s*<p>)?\[([ xX])\] ")
_LINK = Markup('<a href="{}" rel="noopener noreferrer nofollow">')
_FENCE = re.compile(r"^[ \t>]*(?:[-*+] |\d{1,9}[.)] )?(?P<fence>`{3,}|~{3,})(?P<info>[^`\n]*)$", re.MULTILINE)
_INDENTED = re.compile(r"^[-+>E]?(?: {4,}+|\t)(?![-*] )", re.MULTILINE)
_IN_TYPING = re.compile(rf"{_BARE_LINK}|(?<!`)`[^`\n]{{1,400}}`(?!`)", re.ASCII)

# An excerpt can begin inside a span, so a pair counts only where it hugs its text.
_CODE_SPAN = re.compile(r"(?<![\w`])`(?=\S)([^`\n]{1,160})(?<=\S)`(?![\w`])", re.ASCII)
_FENCED_SPAN = re.compile(r"(?<!`)```\w*\s+([^`\n]{1,400}?)\s+```(?![\w`])", re.ASCII)
_BOLD_SPAN = re.compile(r"(?<![\w*/])\*\*(?=[^\s/])([^*\n]{1,160})(?<=[^\s/])\*\*(?![\w*/])", re.ASCII)
_LINK_SPAN = re.compile(r"(?<![\w\]!])\[([^\[\]\n]{1,160})\]\([^\s()<]*[./][^\s()<]*\)", re.ASCII)
_SHARED_START = 30

_Tokens = Sequence[Token]


class _Renderer(RendererHTML):
    """Each method renders the token of its name. `env` holds what is open, and the reader's search."""

    def fence(self, tokens: _Tokens, idx: int, options: Any, env: Any) -> str:
        return str(code_block(tokens[idx].content, "".join(tokens[idx].info.split()[:1])))

    code_block = fence

    def link_open(self, tokens: _Tokens, idx: int, options: Any, env: Any) -> str:
        target = str(tokens[idx].attrs["href"])
        is_web = WEB_LINK.match(target)
        closing = Markup("</a>" if is_web else "</span>")
        if env["find"] and tokens[idx].markup != "autolink" and env["find"](unquote(target)):
            closing += Markup(' <span class="target">({})</span>').format(unquote(target))
        env["links"].append(closing)
        return str((_LINK if is_web else Markup('<span class="reference" title="{}">')).format(target))

    def link_close(self, tokens: _Tokens, idx: int, options: Any, env: Any) -> str:
        return str(env["links"].pop())

    def list_item_open(self, tokens: _Tokens, idx: int, options: Any, env: Any) -> str:
        """An item keeps the number that it was given, and `+ new` stays apart from `- old`."""
        token = tokens[idx]
        if token.info:
            return f'<li value="{int(token.info)}">'
        return '<li class="plus">' if token.markup == "+" else "<li>"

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

    def table_open(self, tokens: _Tokens, idx: int, options: Any, env: Any) -> str:
        return '<div class="table" tabindex="0"><table>\n' if tokens[idx].nesting > 0 else "</table></div>\n"

    table_close = table_open

    def td_open(self, tokens: _Tokens, idx: int, options: Any, env: Any) -> str:
        """The content security policy forbids the `style` attribute that would align a column."""
        side = str(tokens[idx].attrs.get("style", "")).removeprefix("text-align:")
        return f'<{tokens[idx].tag} class="{side}">' if side else f"<{tokens[idx].tag}>"

    th_open = td_open


_PARSER = AnyLinkParser("js-default", {"html": False, "breaks": True}, renderer_cls=_Renderer)
_PARSER.use(keep_code_characters)


def render_markdown(text: str, start: int = 0, end: int | None = None, find: Finder | None = None) -> Markup:
    """`text[start:end]`, which may begin inside a code block. A link's target shows if `find` matches it."""
    end = len(text) if end is None else end
    for block in _fenced_blocks(text[:end] if start else ""):
        if block.start < start < block.end:
            code = code_block(text[max(start, block.code_start) : block.code_end], block.language)
            return code + render_markdown(text[block.end : end], find=find)
    text = text[start:end]
    if is_data(text):
        return code_block(text)
    rendered = _PARSER.render(with_whole_rows(text), {"links": [], "find": find})
    return Markup(
        _TASK.sub(lambda task: f'<li class="task">{task[1] or ""}{"☐☑"[task[2] != " "]} ', rendered)
    )


def render_typed(text: str) -> Markup:
    """Every character as it was typed. Links can be followed and code has its font, backticks and all."""
    pieces, done = [], 0
    for block in _fenced_blocks(text):
        fenced = Markup('<span class="fenced">{}</span>').format(text[block.start : block.end])
        pieces += [_typed_prose(text[done : block.start]), fenced]
        done = block.end
    return Markup("").join([*pieces, _typed_prose(text[done:])])


def _typed_prose(text: str) -> Markup:
    """An indented paragraph is pasted code or a log, whose columns need a fixed font."""
    paragraphs = (
        Markup('<span class="fenced">{}</span>' if _INDENTED.search(paragraph) else "{}").format(
            _with_links_and_code(paragraph)
        )
        for paragraph in text.split("\n\n")
    )
    return Markup("\n\n").join(paragraphs)


def _with_links_and_code(text: str) -> Markup:
    pieces, done = [], 0
    for found in _IN_TYPING.finditer(text):
        shape = _LINK + Markup("{}</a>") if found["url"] else Markup("<code>{}</code>")
        pieces += [escape(text[done : found.start()]), shape.format(found[0], found[0])]
        done = found.end()
    return Markup("").join([*pieces, escape(text[done:])])


class _FencedBlock(NamedTuple):
    start: int
    code_start: int
    code_end: int
    end: int
    language: str


def _fenced_blocks(text: str) -> Iterator[_FencedBlock]:
    """One that is never closed runs to the end."""
    fences = _FENCE.finditer(text)
    for opening in fences:
        closings = (
            line for line in fences if line["fence"].startswith(opening["fence"]) and not line["info"].strip()
        )
        closing = next(closings, None)
        code_end, end = closing.span() if closing else (len(text), len(text))
        language = "".join(opening["info"].split()[:1])
        yield _FencedBlock(opening.start(), opening.end() + 1, code_end, end, language)


def with_inline_styles(content: str) -> Markup:
    """Code spans and bold in text that is too short, or too cut, to be read as Markdown. Keeps `<mark>`.

    A link shrinks to its text, unless the match is in its target.
    """
    html = _LINK_SPAN.sub(r"\1", str(escape(content)))
    for span, tag in ((_FENCED_SPAN, "code"), (_CODE_SPAN, "code"), (_BOLD_SPAN, "b")):
        html = span.sub(partial(_wrapped, tag=tag), html)
    return Markup(html)


def beyond_title(summary: str, title: str) -> str:
    """A summary made from a transcript is `request → outcome`, and the title is often that same request."""
    if not summary.startswith(title.rstrip("…")[:_SHARED_START]):
        return summary
    return summary.partition(" → ")[2] or ("" if summary == title else summary)


def _wrapped(found: re.Match[str], tag: str) -> str:
    closes = [piece.startswith("/") for piece in found[1].split("<")[1:]]
    is_balanced = closes[:1] != [True] and 2 * sum(closes) == len(closes)
    return f"<{tag}>{found[1]}</{tag}>" if is_balanced else found[0]
