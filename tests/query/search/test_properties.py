"""Properties of search, over a seeded random history."""

import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from replies import indexed, marked, size
from transcripts import chat, tool

from datasette_memex.errors import BadRequest
from datasette_memex.query.arguments import LONGEST_QUERY
from datasette_memex.query.search import postings
from datasette_memex.text.fold import fold, fold_run

COMMON = "error test file cache the a of running deployed queries 错误 测试 数据库".split()
ALPHABETS = [
    "abcdefghijklmnopqrstuvwxyz",
    "abcdeéèñüçøåßœ",
    "ABCDEFGHabcdefgh0123",
    "абвгдежзийклмн",
    "αβγδεζηθςσάέ",
    "ａｂｃｄｅＦＧ１２",
]
UNSPACED = [
    "数据库连接错误依赖注入的了是在我们網絡請求體𠀀𠮷",
    "あいうえおがぎぱんっアイウエオガパンー東京々",
    "가나다라마바사연결데이터",
]
SEPARATORS = [*"   \n/-_，。—[]", ", ", ". ", " (", ") ", " 🚀 ", ": "]
SYNTAX = [
    *"""AND OR NOT NEAR NEAR( ( ) " "" ' “ ” * ** ^ : + - -- { } [ ]""".split(),
    *"\\ % _ ; ? . § tokens: C++ # $1 :match 's ’ a* 错* getUser x_y".split(),
    *"   \n\t\0\udfff\ud800\u200d\u0301\ufeff\u202e\U0010ffff",
    *"🚀 👩‍👩‍👧 ﬁ İ ß ㍿ ﷺ ｶﾞ ﾞ ー ² ½ ٣ ก็ \x1b[31m".split(),
    *["in May", "31 February", "2026-13-45", "0000年0月", "99月", "yesterday"],
    *COMMON,
]


def random_piece(rng):
    if rng.random() < 0.35:
        return rng.choice(COMMON)
    alphabet = rng.choice(ALPHABETS + UNSPACED)
    return "".join(rng.choices(alphabet, k=rng.randint(1, 10)))


def random_message(rng):
    pieces = [random_piece(rng) for _ in range(rng.choice([3, 8, 20, 90]))]
    return pieces, "".join(piece + rng.choice(SEPARATORS) for piece in pieces).strip()


_rng = random.Random(1)
SESSIONS = {f"s{number:02}": [random_message(_rng) for _ in range(8)] for number in range(20)}


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    def write(history):
        rng = random.Random(2)
        for name, messages in SESSIONS.items():
            call = tool("Bash", random_message(rng)[1], command=random_message(rng)[1])
            history.session(*chat(*(text for _, text in messages)), *call, id=name, cwd=f"/work/{name}")

    with indexed(tmp_path_factory, write) as reader:
        yield reader


def random_places(rng, count):
    for _ in range(count):
        name, index = rng.choice(list(SESSIONS)), rng.randrange(8)
        yield name, index, *SESSIONS[name][index]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_no_query_raises(reader, seed):
    rng = random.Random(seed)
    for _ in range(200):
        query = rng.choice(["", " "]).join(rng.choices(SYNTAX, k=rng.choice([1, 2, 3, 5, 12, 40])))
        try:
            assert size(reader.search(query, maxBytes=4000)) <= 4000
            assert reader.session("s00", search=query)["messages"]
        except BadRequest as error:
            assert "query is empty" in str(error)
            assert not re.sub("[\0\ud800-\udfff]", "", query).strip()


@pytest.mark.parametrize(
    "unit", [*'a"(错🚀ﷺ-%', "a ", '"a" ', "a OR ", "a NOT ", "a* ", "a.", "aB", "错误测试", "error\n"]
)
@pytest.mark.parametrize("shape", ["{}", '"{}"', "error NOT {}*"])
@pytest.mark.slow
def test_the_longest_query_is_answered(reader, unit, shape):
    query = shape.format((unit * LONGEST_QUERY)[: LONGEST_QUERY - len(shape)])
    assert size(reader.search(query, maxBytes=24000)) <= 24000


@pytest.mark.parametrize("shape", ["{}", '"{}"', "error NOT {}", "error OR {}", "{}*"])
@pytest.mark.slow
def test_the_longest_query_of_different_characters_is_answered(reader, shape):
    query = shape.format("".join(map(chr, range(0x4E00, 0x4E00 + LONGEST_QUERY - len(shape)))))
    assert size(reader.search(query, maxBytes=24000)) <= 24000


@pytest.mark.slow
def test_any_word_or_cjk_substring_of_a_message_is_found(reader):
    rng, missed = random.Random(3), []
    for name, index, pieces, _ in random_places(rng, 400):
        query = rng.choice(pieces)
        if query[0] in "".join(UNSPACED):
            start = rng.randrange(len(query))
            query = query[start : rng.randint(start + 1, len(query))]
        hits = reader.results(query, project=name, marks=True)
        if not any(hit["messageIndex"] == index and "tool" not in hit and marked(hit) for hit in hits):
            missed.append(query)
        elif index not in reader.session(name, search=query)["matchIndexes"]:
            missed.append(f"{query} within its session")
    assert missed == []


def test_a_stretch_of_a_message_finds_that_message_first(reader):
    rng, missed = random.Random(4), []
    for _, _, pieces, text in random_places(rng, 100):
        first = rng.randrange(len(pieces) - 2)
        query = re.search(r"[\W_]+".join(pieces[first : first + 3]), text)[0]
        if not set(pieces[first : first + 3]) <= set(COMMON) and query not in reader.contents(query)[0]:
            missed.append(query)
    assert missed == []


def test_a_snippet_without_its_marks_is_original_text(reader):
    rng = random.Random(5)
    for _, _, pieces, _ in random_places(rng, 100):
        for hit in reader.results(" ".join(rng.sample(pieces, rng.randint(1, 3))), marks=True):
            parts = hit["snippetParts"]
            assert hit["snippet"] == "".join(f"[{text}]" if is_match else text for text, is_match in parts)
            if "tool" not in hit:
                assert (
                    "".join(text for text, _ in parts).removeprefix("...").removesuffix("...")
                    in hit["content"]
                )


@pytest.mark.parametrize(
    "query", ["error", "错误", "cache test file", "error OR 测试", "test NOT file", "the a", "que*"]
)
@pytest.mark.parametrize("budget", [None, 3000])
def test_paging_neither_skips_nor_repeats(reader, query, budget):
    def places(results):
        return [
            (hit["sessionId"], hit["messageIndex"], hit.get("toolIndex"), hit["score"]) for hit in results
        ]

    whole = places(reader.results(query, limit=200))
    rng, paged, reply = random.Random(6), [], {"nextOffset": 0}
    while "nextOffset" in reply:
        reply = reader.search(query, offset=reply["nextOffset"], limit=rng.randint(1, 15), maxBytes=budget)
        paged += places(reply["results"])
    assert len(whole) > 10
    assert paged == whole
    assert len({place[:3] for place in whole}) == len(whole)


@pytest.mark.parametrize("query", ['"{0} {1}" {2}', "{0} NOT {1}", '"{0}" {1} NOT {2}', '"zzqq" {0}'])
def test_phrases_and_exclusions_narrow_alike_when_they_are_too_common_to_list(reader, monkeypatch, query):
    queries = [query.format(*pieces) for _, _, pieces, _ in random_places(random.Random(9), 30)]
    listed = [reader.search(text) for text in queries]
    assert any(reply["results"] for reply in listed)
    monkeypatch.setattr(postings, "_MOST_LISTED_IDS", 1)
    assert [reader.search(text) for text in queries] == listed


@given(st.text(st.sampled_from("aZ →✅│⚠\ufe0fⒶΣİß中這，Ａé\u0301") | st.characters()))
def test_text_folds_alike_whole_and_run_by_run(text):
    assert fold(text) == re.sub(r"[^\x00-\x7f]+", lambda run: fold_run(run[0]), text).lower()


def test_scores_never_get_better_down_the_list(reader):
    rng = random.Random(7)
    for name, _, pieces, _ in random_places(rng, 60):
        query = rng.choice([" ", "-", " OR "]).join(rng.sample(pieces, rng.randint(1, 3)))
        scores = [hit["score"] for hit in reader.results(query, limit=60, currentSession=name)]
        assert scores == sorted(scores)
