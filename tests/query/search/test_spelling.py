"""Text that is cut short, mistyped, or not there at all."""

import pytest
from replies import indexed, notes, size
from transcripts import chat, tool, user

ERROR = "it prints TypeError: 'int' object is  not iterable"
NAMES = "Look at showVictoryAnimation and max_retry_count in getDevicePixelRatio."
POOL = "pgbouncer says connection refused, with TS2769 in the entry"
RUSSIAN = "Ошибка подключения после миграции"


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    def write(history):
        for text in (
            ERROR,
            NAMES,
            POOL,
            RUSSIAN,
            "no puedo conectar la animación",
            "支付接口超时，数据库迁移失败",
        ):
            history.session(user(text))
        for number in range(15):
            long = f"error {number}: the int object is not what the login wants. " + "Then more. " * 80
            history.session(*chat(long, f"An animation, and a victory {number}."))
        history.session(user("Plan"), *tool("TodoWrite", "ok", todos=[{"activeForm": "x"}]))
        history.session(user("We use Keycloak for login"), cwd="/work/blog")

    with indexed(tmp_path_factory, write) as reader:
        yield reader


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("Error: 'int' object is not", ERROR),
        ("TypeError: 'int' obje", ERROR),
        ("peError: 'int' object is not itera", ERROR),
        ("showVictoryAnimati", NAMES),
        ("ctoryAnimati", NAMES),
        ("owvictoryanim", NAMES),
        ("x_retry_cou", NAMES),
        ("bounc", POOL),
        ("миграция", RUSSIAN),
    ],
)
def test_text_that_starts_or_ends_inside_a_word(reader, query, text):
    reply = reader.search(query)
    assert reply["results"][0]["content"] == text
    assert "[" in reply["results"][0]["snippet"]
    assert not {"unmatched", "corrected"} & set(reply)


@pytest.mark.parametrize(
    ("query", "typed", "meant"),
    [
        ("pgbouncr", "pgbouncr", "pgbouncer"),
        ("conection refused", "conection", "connection"),
        ("connectoin refused", "connectoin", "connection"),
        ("showVictroyAnimation", "showVictroyAnimation", "showVictoryAnimation"),
        ("max_retyr_count", "max_retyr_count", "max_retry_count"),
        ("max_retrycount", "max_retrycount", "max_retry_count"),
        ("PixlRatio", "PixlRatio", "PixelRatio"),
        ("PixeRlatio", "PixeRlatio", "PixelRatio"),
        ("Pixelatio", "Pixelatio", "PixelRatio"),
        ("подклюения", "подклюения", "подключения"),
    ],
)
def test_a_slip_is_corrected_and_named(reader, query, typed, meant):
    reply = reader.search(query)
    assert reply["corrected"] == {typed: meant}
    assert meant in reply["results"][0]["content"]


@pytest.mark.parametrize("word", ["TS2768", "Sentry", "ctiveFor"])
def test_another_word_is_no_slip(reader, word):
    assert reader.search(word) == {"results": [], "unmatched": [word]}


@pytest.mark.parametrize(
    ("query", "word"),
    [
        ("why did we choose Okta for the login", "Okta"),
        ("login error valgrind", "valgrind"),
        ("login 支付宝 超时", "支付宝"),
        ("login 消息队列", "消息队列"),
        ("login 카프카", "카프카"),
        ("login ansible 超时", "ansible"),
    ],
)
def test_without_its_key_word_a_reply_is_short(reader, query, word):
    reply = reader.search(query, maxBytes=24_000)
    assert word in reply["unmatched"]
    assert word in notes(reply)
    assert size(reply) <= 3000


@pytest.mark.parametrize(
    "query",
    [
        "login error alternatives",
        "login error 方案",
        "login error Ursache",
        "login error 连不上",
        "bump login error",
        "login error causes",
        "login error bugs",
        "login error snags",
        "login error crashes",
        "Error: login failed at /srv/app.py",
    ],
)
def test_a_word_that_only_phrases_the_question_shortens_nothing(reader, query):
    reply = reader.search(query, maxBytes=24_000)
    assert (len(reply["results"]), bool(reply["unmatched"]), notes(reply)) == (10, True, "")


def test_a_short_reply_still_holds_the_likely_answer(tmp_path_factory):
    def write(history):
        for number in range(6):
            steps = [f"Checking the export, step {step} of job {number}. " * 8 for step in range(3)]
            history.session(*chat(f"Export {number} is slow", *steps[:2], "An index was missing."))

    with indexed(tmp_path_factory, write) as reader:
        reply = reader.search("export slow kludge", maxBytes=24_000)
    assert (reply["unmatched"], size(reply) <= 3000) == (["kludge"], True)
    assert "An index was missing" in str(reply["results"][0])


def test_a_word_of_another_project_is_not_corrected_but_pointed_out(reader):
    reply = reader.search("Keycloak login", cwd="/work/shop")
    assert (reply["unmatched"], "outside the filter" in notes(reply)) == (["Keycloak"], True)


@pytest.mark.parametrize(
    ("query", "unmatched"),
    [("提交时 排除 文件", []), ("我最后决定提交哪个文件？", []), ("提交的火狐是什么？", ["火狐"])],
)
def test_a_piece_of_a_chinese_sentence_is_not_called_a_missing_word(tmp_path_factory, query, unmatched):
    with indexed(tmp_path_factory, lambda history: history.session(*chat("提交，排除文件", "好"))) as reader:
        reply = reader.search(query, maxBytes=24_000)
    assert reply.get("unmatched", []) == unmatched
