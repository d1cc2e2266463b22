"""Where Memex reads Markdown differently from CommonMark, so that talk about code loses no character."""

import re
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

WEB_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)

_DEEP_NESTING = re.compile(r"^ *(?:> ?|[-*+] |\d{1,9}[.)] ){20}|\[{20}", re.MULTILINE)
_MOST_UNCLOSED = 100
_MOST_CELLS = 10_000

_CODE_IN_ROW = re.compile(r"(?<![`\\])(`{1,3})(?!`)[^\n]{1,400}?(?<!`)\1(?!`)")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_ROW = re.compile(r"([\s>]*\|?)(.*)")
_UNDER_HEADER = re.compile(r"(?=.*\|)(?=.*-)[\s>|:-]+")
_BLOCK_PARSER = MarkdownIt("js-default").disable("inline")

_LONGEST_WORD = 200
_PATH_OR_PATTERN = re.compile(r"\\[A-Za-z0-9]")
_INDEXED_CALL = re.compile(r"(?<=[\w)\]])\[[^\[\]\n]{1,80}\]\((?!https?://)", re.ASCII)
# Each reads the two characters on either side of a pair of stars, with `<` and `>` in place of the pair.
_PLAIN_STARS = {
    "*": re.compile(r"[\w./\\]<|[!-~]<[!-/:-@\]]|</ |>(?:\.?\w|/)", re.ASCII),  # dist/*.apk, count(*)
    "**": re.compile(r"\w<.*>\w|/>[/.]", re.ASCII),  # 2**8 or 3**4, src/**/a or lib/**/b
}


class AnyLinkParser(MarkdownIt):
    """Leaves it to the reader of the tokens to decide which links are safe."""

    def validateLink(self, url: str) -> bool:
        return True


def keep_code_characters(parser: MarkdownIt) -> None:
    """A plugin that leaves the stars, backslashes and brackets of unquoted code in the text."""
    parser.inline.ruler.before("escape", "plain_character", _plain_character)
    parser.core.ruler.after("inline", "plain_stars", _plain_stars)
    # A link definition renders as nothing, and `[error]: disk` in a log looks just like one.
    parser.disable("reference")


def is_data(text: str) -> bool:
    """Whether it is so unlike prose that the parser would take seconds, or drop what is nested deep."""
    unclosed = max(text.count("[") - text.count("]"), text.count("](") - text.count(")"))
    if unclosed > _MOST_UNCLOSED:
        return True
    lines = text.split("\n")
    cells = max(line.count("|") for line in lines) * sum("|" in line for line in lines)
    return cells > _MOST_CELLS or _DEEP_NESTING.search(text) is not None


def with_whole_rows(text: str) -> str:
    """Escapes the bars that would cost a table its cells: those in code, and those past the last column."""
    if "|" not in text:
        return text
    lines = _with_whole_headers(re.split(r"\r\n?|\n", text))
    columns = 0
    for token in _BLOCK_PARSER.parse("\n".join(lines)):
        if token.type == "table_open":
            columns = 0
        elif token.type == "th_open":
            columns += 1
        elif token.type == "tr_open" and columns and token.map:
            lines[token.map[0]] = _whole_row(lines[token.map[0]], columns)
    return "\n".join(lines)


def _with_whole_headers(lines: list[str]) -> list[str]:
    """A header with a bar in code has a cell too many, so its table is read as a paragraph."""
    for token in _BLOCK_PARSER.parse("\n".join(lines)):
        if token.type == "paragraph_open" and token.map:
            for header, below in pairwise(range(*token.map)):
                if _UNDER_HEADER.fullmatch(lines[below]):
                    lines[header] = _escape_bars_in_code(lines[header])
    return lines


def _whole_row(line: str, columns: int) -> str:
    margin, row = _ROW.findall(line)[0]
    cells = _CELL_BORDER.split(_escape_bars_in_code(row))
    closing = [] if cells[-1].strip() else [cells.pop()]
    if len(cells) > columns:
        cells[columns - 1 :] = ["\\|".join(cells[columns - 1 :])]
    return str(margin) + "|".join([*cells, *closing])


def _escape_bars_in_code(row: str) -> str:
    return _CODE_IN_ROW.sub(lambda code: _CELL_BORDER.sub(r"\\|", code[0]), row)


def _plain_character(state: StateInline, silent: bool) -> bool:
    r"""Takes as text a backslash of `C:\me\.config` or `\d+\.\d`, and the bracket of `handlers[0](event)`."""
    source, start = state.src, state.pos
    if source[start] == "\\" and _PATH_OR_PATTERN.search(_word_at(source, start)):
        escapes = source[start + 1 : start + 2].strip() not in ("", "`")
        end = min(start + 2, state.posMax) if escapes else start + 1
    elif _INDEXED_CALL.match(source, start):
        end = start + 1
    else:
        return False
    if not silent:
        state.pending += source[start:end]
    state.pos = end
    return True


def _word_at(text: str, place: int) -> str:
    before = text[max(place - _LONGEST_WORD, 0) : place + 1].split()[-1]
    return before + text[place : place + _LONGEST_WORD].split()[0][1:]


def _plain_stars(state: StateCore) -> None:
    """Turns back into text the emphases that are a glob, a product or a name such as `__init__`."""
    for block in state.tokens:
        tokens = [token for token in block.children or () if token.content or token.type != "text"]
        opened = []
        for place, token in enumerate(tokens):
            if token.type in ("em_open", "strong_open"):
                opened.append(place)
            elif token.type in ("em_close", "strong_close"):
                start = opened.pop()
                if _is_plain(tokens, start, place):
                    for end in (tokens[start], token):
                        end.type, end.content, end.nesting = "text", end.markup, 0


def _is_plain(tokens: list[Token], start: int, end: int) -> bool:
    def text_at(place: int) -> str:
        is_text = 0 <= place < len(tokens) and tokens[place].type == "text"
        return re.sub("[<>]", ")", tokens[place].content) if is_text else " "

    markup = tokens[start].markup
    if markup not in _PLAIN_STARS:
        return markup == "__"
    before, after = text_at(start - 1)[-2:], text_at(end + 1)[:2]
    inside = text_at(start + 1)[:2] + text_at(end - 1)[-2:]
    return _PLAIN_STARS[markup].search(f"{before}<{inside}>{after}") is not None
