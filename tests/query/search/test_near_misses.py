"""Queries that differ a little from the history's text, and what a reply says of missing words."""

import pytest
from replies import Reader, size
from transcripts import assistant, chat, tool, user


@pytest.fixture
def reader(memex):
    return Reader(memex)


@pytest.mark.parametrize(
    ("query", "error"),
    [
        ("Cannot read prop", "TypeError: Cannot read properties of undefined"),
        ("could not conn", "error: could not connect to port 5554"),
        ("No module named", "ModuleNotFoundError: No module named 'yaml'"),
        ("permission den", "mkdir: /srv/app: Permission denied"),
    ],
)
def test_the_start_of_an_error_outranks_its_loose_words(history, reader, query, error):
    for number in range(12):
        history.session(user(f"The prop {number} cannot be read: a named module, conn, den, permission"))
    wanted = history.session(user("It crashes"), *tool("Bash", error, is_error=True, command="npm start"))
    assert reader.results(query)[0]["sessionId"] == wanted.id


def test_a_word_is_found_written_as_one_or_as_two(history, reader):
    one, two = "List each worktree", "Never reuse an old work tree"
    for text in (one, two, "That is notable", "I was not able to"):
        history.session(user(text))
    assert (reader.contents("worktree"), reader.contents("work tree")) == ([one, two], [two, one])
    assert reader.contents("notable") == ["That is notable"]
    assert "[work tree]" in reader.results("worktree")[1]["snippet"]


@pytest.mark.parametrize(("marked", "bare"), [("مُشْكِلَة", "مشكلة"), ("إعـــداد", "اعداد"), ("שָׁלוֹם", "שלום")])
def test_arabic_and_hebrew_match_with_or_without_their_marks(history, reader, marked, bare):
    for word in (marked, bare):
        history.session(user(f"see {word} here"))
    for query in (marked, bare):
        snippets = {hit["snippet"] for hit in reader.results(query)}
        assert snippets == {f"see [{marked}] here", f"see [{bare}] here"}


def test_an_ordinary_word_of_the_historys_language_shortens_nothing(history, reader):
    for number in range(12):
        answer = f"O modelo {number} não está na tela, mas você pode usar uma lista para isso. " * 6
        history.session(*chat(f"Por que o modelo {number} não está na tela de uma vez?", answer))
    for word in ("trocar", "pedido"):
        reply = reader.search(f"{word} modelo tela", maxBytes=24_000)
        assert (reply["unmatched"], size(reply) > 3000) == ([word], True)
    assert size(reader.search("keycloak modelo tela", maxBytes=24_000)) <= 3000


def test_a_word_that_the_filters_hide_is_said_to_be_outside_them(history, reader):
    history.session(user("Tune pgbouncer"), cwd="/work/acme")
    history.session(user("Tune the pool"), cwd="/work/shop")
    notes = reader.search("tune pgbouncer", cwd="/work/shop")["notes"]
    assert "The history has pgbouncer only outside the filters or the period." in notes
    assert not any("Nothing here" in note for note in notes)


@pytest.mark.parametrize("query", ["retry_upload_queue", "fix retry.upload.queue"])
def test_the_newest_hits_say_when_they_hold_only_the_parts_of_a_name(history, reader, query):
    history.session(user("Fix the queue: upload, then retry"))
    name = query.split()[-1]
    assert (
        f"These do not hold {name} whole, but only its parts." in reader.search(query, sort="newest")["notes"]
    )
    history.session(user(f"Fix {name}"))
    reader.sync()
    assert reader.contents(query, sort="newest") == [f"Fix {name}"]


@pytest.mark.parametrize(
    ("query", "word", "is_brief"),
    [
        ("upload hiccup", "hiccup", False),
        ("上传 反复重试", "反复重试", False),
        ("上传 阿里云盘", "阿里云盘", True),
    ],
)
def test_a_word_for_trouble_or_a_half_known_phrase_is_no_name(history, reader, query, word, is_brief):
    for number in range(12):
        history.session(*chat(f"Check upload {number}", f"第 {number} 次上传失败以后，客户端会重试。" * 12))
    reply = reader.search(query, maxBytes=24_000)
    assert (reply["unmatched"], size(reply) <= 3000) == ([word], is_brief)


@pytest.mark.parametrize("filler", [assistant("**Step 2: Add the upload queue**"), user("yes, go ahead")])
def test_a_step_heading_or_an_assent_is_not_quoted_beside_a_hit(history, reader, filler):
    history.session(
        user("Why does the upload hang?"),
        assistant("A lock is held."),
        filler,
        assistant("It is free now, since the old worker has gone."),
    )
    reply = reader.search("hang lock", maxBytes=24_000)
    assert "A lock is held." in str(reply)
    related = [each["text"] for hit in reply["results"] for each in hit.get("related", [])]
    assert not [text for text in related if text.startswith(("**Step", "yes"))]
