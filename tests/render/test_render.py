"""Markdown, diffs, marks and translations."""

import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from markupsafe import Markup

import datasette_memex
from datasette_memex.query.transcript import CallText
from datasette_memex.render.calls import Headline, block_html, call_blocks, headline
from datasette_memex.render.code import highlight_lines
from datasette_memex.render.diffs import diff_lines, diff_text
from datasette_memex.render.inert import inert_markdown, literal
from datasette_memex.render.language import ENGLISH, chinese, compact, language_for
from datasette_memex.render.markdown import beyond_title, render_markdown, with_inline_styles
from datasette_memex.render.marks import mark

PIECES = [
    *(
        "<script>",
        "<img src=x onerror=alert(1)>",
        "<!--",
        "](",
        "[a]",
        "[a",
        "![",
        "javascript:alert(1)",
        ")",
    ),
    *(
        "](javascript:x)",
        "](https://example.com/a)",
        "<javascript:x>",
        "[a]: ",
        "&#106;",
        '"',
        "\\",
        "`",
        "```",
    ),
    *(
        "~~~",
        "\n",
        "\n\n",
        "    ",
        "> ",
        "- ",
        "|",
        "\n|-|-|\n",
        "**",
        "__",
        "中文：",
        "x",
        "https://example.com",
    ),
]
hostile_text = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
seeded = settings(max_examples=400, derandomize=True, deadline=None, database=None)


class Dangers(HTMLParser):
    """Collects whatever in some HTML could run or load."""

    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        harmless = attributes.keys() <= {"class", "href", "rel", "title", "tabindex", "start", "style"}
        link = attributes.get("href", "https:")
        if tag in ("script", "img") or not harmless or not link.startswith(("https:", "mailto:")):
            self.found.append((tag, attributes))

    def handle_comment(self, data):
        self.found.append(data)


def finding(word):
    return lambda text: [found.span() for found in re.finditer(re.escape(word), text)]


@seeded
@given(hostile_text, st.booleans())
def test_rendered_text_never_runs_or_loads(text, typed):
    assert Dangers(mark(render_markdown(text, typed=typed), finding("a"))).found == []


@seeded
@given(hostile_text, hostile_text, st.sampled_from(["commonmark", "js-default"]))
def test_exported_markdown_is_harmless_in_a_trusting_viewer(first, second, flavour):
    viewer = MarkdownIt(flavour, {"html": True})
    viewer.validateLink = lambda url: True
    document = f"{inert_markdown(first)}\n\n## {literal(first)}\n\n{inert_markdown(second)}"
    assert Dangers(viewer.render(document)).found == []


@pytest.mark.parametrize(
    ("text", "exported"),
    [
        ("Use `<b>` and [docs](https://example.com).", "Use `<b>` and [docs](https://example.com)."),
        ("a <b> `<i>`\n```html\n<p>\n```", "a \\<b> `<i>`\n```html\n<p>\n```"),
        ("![x](https://example.com/x.png)", "!\\[x](https://example.com/x.png)"),
        ("```\nnever closed", "````\n```\nnever closed\n````"),
    ],
)
def test_exported_markdown_changes_only_what_it_must(text, exported):
    assert inert_markdown(text) == exported


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**原因：**循环依赖", "<p><strong>原因：</strong>循环依赖</p>"),
        ("see __init__.py", "<p>see __init__.py</p>"),
        ("[app](src/app.ts)", '<p><span class="reference" title="src/app.ts">app</span></p>'),
        ("[error]: disk", "<p>[error]: disk</p>"),
        ("# Title", "<h3>Title</h3>"),
        ("- [x] done", '<ul>\n<li class="task">☑ done</li>\n</ul>'),
        (
            "见https://example.com/a。",
            '<p>见<a href="https://example.com/a" rel="noopener noreferrer nofollow">https://example.com/a</a>。</p>',
        ),
    ],
)
def test_markdown(text, html):
    assert render_markdown(text).strip() == html


@pytest.mark.parametrize(
    "text",
    ["[" * 500, "![a](" * 500, ">" * 500 + " deep", "- " * 500 + "deep", "|a" * 200 + "\n|" * 200],
    ids=["brackets", "images", "quotes", "lists", "cells"],
)
def test_text_that_would_defeat_the_parser_is_shown_whole(text):
    assert f"<code>{Markup.escape(text)}</code>" in render_markdown(text)
    assert inert_markdown(text) == f"```\n{text}\n```"


def test_a_pasted_log_keeps_its_shape():
    log = "Traceback:\n    at C:\\app\\_lib &amp;\n-----"
    assert render_markdown(log, typed=True).strip() == Markup("<p>{}</p>").format(log)


def test_marks_run_across_highlighting_and_never_into_tags_or_entities():
    html = render_markdown("```python\nprint('a & b')\n```")
    assert re.findall("<mark>(.*?)</mark>", mark(html, finding("print('a &"))) == [
        "print",
        "(",
        "&#39;",
        "a &amp;",
    ]
    assert "<mark>" not in mark(html, finding("amp")) + mark(html, finding("class"))
    assert mark("<b>", finding("b")) == "&lt;<mark>b</mark>&gt;"


@pytest.mark.parametrize("language", ["python", "console", "robotframework", "raw", "no-such-language"])
def test_highlighting_keeps_every_line(language):
    code = '\n"""a\n\tb"""  <c>\n'
    lines = [Markup(re.sub("<[^>]*>", "", line)).unescape() for line in highlight_lines(code, language)]
    assert lines == code.split("\n")


def test_a_diff_shows_changes_in_their_context():
    old = "\n".join(map(str, range(20)))
    new = old.replace("0\n1\n", "1\n").replace("19", "nineteen")
    assert diff_text(diff_lines(old, new)) == "-0\n 1\n 2\n 3\n@@ ⋯\n 16\n 17\n 18\n-19\n+nineteen"


@pytest.mark.parametrize(
    ("tool", "arguments", "blocks"),
    [
        ("Bash", {"command": "ls", "timeout": 5}, [("fields", "timeout: 5"), ("code", "ls")]),
        ("Write", {"file_path": "a.py", "content": "x\n"}, [("fields", "a.py"), ("diff", "+x")]),
        (
            "apply_patch",
            "*** Begin Patch\n*** Update File: a.py\n-x\n+y\n*** End Patch",
            [("diff", "@@ Update File: a.py\n-x\n+y")],
        ),
        ("ExitPlanMode", {"plan": "# Plan"}, [("prose", "# Plan")]),
        ("TodoWrite", {"todos": [{"content": "a", "status": "completed"}]}, [("prose", "- [x] a")]),
        ("post", {"content": "hi", "to": None}, [("fields", "content: hi\nto: null")]),
        ("odd", [1], [("code", "[\n  1\n]")]),
    ],
)
def test_each_call_takes_the_form_that_suits_it(tool, arguments, blocks):
    made = call_blocks(tool, CallText(arguments, None))
    assert [(block.kind, block.text) for block in made] == blocks
    assert all(block_html(block) for block in made)


def test_a_file_that_was_read_has_its_numbers_in_a_gutter():
    (_, output) = call_blocks("Read", CallText({"file_path": "a.txt"}, "    9→a\n   10→b"))
    assert '<span data-line="9">a\n</span><span data-line="10">b\n</span>' in block_html(output)


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("use `<b>` **now**", "use <code>&lt;b&gt;</code> <b>now</b>"),
        ("...cut` here and `whole`", "...cut` here and <code>whole</code>"),
        ("src/**/a/**/b and 2 ** 3 ** 4", "src/**/a/**/b and 2 ** 3 ** 4"),
        (Markup("<mark>a `b</mark> c`"), "<mark>a `b</mark> c`"),
    ],
)
def test_inline_styles_in_excerpts(text, html):
    assert with_inline_styles(text) == html


def test_a_link_in_an_excerpt_shrinks_to_its_text():
    assert with_inline_styles("Made [app.js](src/app.js#L9).") == "Made app.js."
    for kept in ("handlers[name](event.data)", "[a](<mark>src</mark>/a.js)", "[1](see)"):
        assert with_inline_styles(Markup(kept)) == kept


def test_a_summary_does_not_repeat_its_title():
    assert beyond_title("Fix the login page → Fixed.", "Fix the login…") == "Fixed."
    assert beyond_title("Fix the login page → Fixed.", "Cookies") == "Fix the login page → Fixed."


def test_headline():
    assert headline("Edit", "Edit src/app.ts +4 −3") == Headline("Edit", "src/app.ts", "4", "3")
    assert headline("Bash", "$ tail -n +2") == Headline("$", "tail -n +2")


@pytest.mark.parametrize(
    ("header", "code"),
    [
        ("", "en"),
        ("zh-CN,zh;q=0.9,en;q=0.8", "zh-Hans"),
        ("en-US,zh;q=0.5", "en"),
        ("fr, en;q=0.3, ZH-TW;q=0.7", "zh-Hans"),
        ("zh;q=0", "en"),
        ("zha, ;;q=", "en"),
    ],
)
def test_the_browser_chooses_the_language(header, code):
    assert language_for(header).code == code


def test_every_phrase_is_translated():
    package = Path(datasette_memex.__file__).parent
    folders = (package / "web" / "templates", package / "render" / "assets")
    source = "\n".join(
        path.read_text(encoding="utf-8") for folder in folders for path in folder.glob("*.html")
    )
    phrases = {found[1] for found in re.findall(r"""\b_\((["'])(.+?)\1""", source)}
    phrases |= {f"{{n}} {noun}" for noun in re.findall(r"""\bcount\([^"'\n]+["']([a-z ]+)["']\)""", source)}
    assert len(phrases) > 100
    assert phrases - chinese().phrases.keys() == set()


def test_numbers_and_durations():
    assert [compact(n) for n in (999, 1234, 999_700, 25_000_000)] == ["999", "1.23k", "1M", "25M"]
    assert [ENGLISH.count(n, "match") for n in (1, 1200)] == ["1 match", "1,200 matches"]
    assert ENGLISH.duration("2026-01-01T00:00:00.000Z", "2026-01-01T02:05:09.000Z") == "2 h 5 min"
