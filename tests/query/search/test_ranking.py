"""The order of results, and what each one carries."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from replies import Reader, indexed, marked, notes
from transcripts import START, assistant, chat, tool, user


@pytest.fixture
def reader(memex):
    return Reader(memex)


def recall(query, reply="{}"):
    return tool("mcp__memex__search_history", reply, query=query)


def test_a_result_has_the_contracts_keys(history, reader):
    session = history.session(*chat("Hello", "The cache was stale again"))
    [result] = reader.results("stale")
    assert isinstance(result.pop("score"), float)
    assert result == {
        "sessionId": session.id,
        "messageIndex": 1,
        "content": "The cache was stale again",
        "type": "assistant",
        "timestamp": "2026-03-02T09:00:20.000Z",
        "projectName": "shop",
        "snippet": "The cache was [stale] again",
        "title": "Hello",
        "source": "claude",
    }


@pytest.mark.parametrize("query", ["deadlock", "deadlock detected", "ERR_LOCK_WAIT", "why the deadlock?"])
def test_a_loud_log_ranks_below_the_conversation(history, reader, query):
    said = (
        "I went through the worker and the scheduler. The deadlock detected there, ERR_LOCK_WAIT, comes "
        "from taking the two locks in a different order, so I made both take the account lock first."
    )
    history.session(*chat("Look at the worker", said))
    history.session(user("Logs"), *tool("Bash", "deadlock detected ERR_LOCK_WAIT\n" * 500, command="cat log"))
    assert [result.get("tool") for result in reader.results(query)] == [None, "Bash"]


def test_every_word_outranks_some_of_them(history, reader):
    filler = "We went through many other matters on that day as well. " * 15
    complete = history.session(*chat("Hello", f"{filler}The cache grew. {filler}Its eviction was off."))
    history.session(*chat("eviction", "Eviction, you say?", "yes, eviction"))
    history.session(*chat(*(f"cache {number}" for number in range(20))))
    assert reader.found_in("cache eviction")[0] == complete.id


@pytest.mark.parametrize(
    ("query", "rival"),
    [(".env", "os.environ is the env"), ("app.js", "app.json for the app js")],
)
def test_a_whole_literal_outranks_the_start_of_a_longer_word(history, reader, query, rival):
    whole = history.session(*chat("Hello", f"After trying several things we settled on {query} for it"))
    history.session(*chat("Hello", rival))
    assert reader.found_in(query)[0] == whole.id


def test_a_resumed_session_takes_no_second_slot(history, reader):
    records = chat("Why is the webhook slow?", "It retries")
    history.session(*records)
    history.session(*records, user("Go on"))
    history.session(*records, user("Try another way"))
    assert reader.contents("webhook") == ["Why is the webhook slow?"]


def test_a_file_read_ten_times_takes_one_slot(history, reader):
    for _ in range(2):
        reads = [tool("Read", "def throttle(): ...", file_path="/work/shop/a.py") for _ in range(5)]
        history.session(user("Look"), *(record for read in reads for record in (assistant("Again"), *read)))
    assert len(reader.results("throttle")) == 1


def test_different_calls_and_repeated_short_prompts_are_no_copies(history, reader):
    edits = [
        tool("Edit", "ok", file_path="/a.py", old_string="x", new_string=f"throttle({n})") for n in (1, 2)
    ]
    first = history.session(user("run the linter"), *edits[0], *edits[1])
    second = history.session(user("run the linter"))
    assert len(reader.results("throttle")) == 2
    assert reader.found_in("linter") == [second.id, first.id]


@pytest.mark.parametrize("query", ["webhook", "webhook retry", "send_webhook()"])
def test_one_session_does_not_fill_the_list(history, reader, query):
    others = [history.session(user(f"webhook retry in send_webhook() case {n}")).id for n in range(4)]
    history.session(*chat(*(f"webhook retry in send_webhook() step {n}" for n in range(40))))
    assert set(others) < set(reader.found_in(query))


def test_one_session_may_fill_the_list_when_it_matches_far_better(history, reader):
    best = history.session(*chat(*(f"webhook signature mismatch {n}" for n in range(5))))
    for number in range(8):
        history.session(user(f"a mismatch of colours {number}"))
    assert Counter(reader.found_in("webhook signature mismatch", limit=5)) == {best.id: 5}


def test_a_session_at_work_gives_way_to_others_after_its_first_hit(history, reader):
    others = [history.session(user(f"The signature of webhook {n} had a mismatch")).id for n in range(3)]
    talk = chat(*(f"The webhook {n} had a signature mismatch" for n in range(4)))
    best = history.session(*talk, *tool("Bash", "ok", command="make"))
    first, *rest = reader.found_in("why did the webhook have a signature mismatch?", limit=4)
    assert (first, set(rest)) == (best.id, set(others))


def test_a_long_session_is_not_about_all_that_it_mentions(history, reader):
    short = history.session(user("The invoice rounding is off"))
    chores = [f"Chore {n} touches an invoice" if n % 50 == 0 else f"Chore {n}" for n in range(400)]
    history.session(*chat(*chores), user("The invoice rounding is bad"))
    assert reader.found_in("invoice rounding")[0] == short.id


def test_among_equals_the_newer_comes_first_whatever_the_order_of_arrival(history, reader):
    ids = {}
    for day in (5, 1, 9, 3):
        ids[day] = history.session(user(f"flaky test {day}"), start=START + timedelta(days=day)).id
        reader.sync()
    assert reader.found_in("flaky") == [ids[9], ids[5], ids[3], ids[1]]


def test_the_newer_message_comes_first_even_in_an_older_session(history, reader):
    resumed = history.session(user("Hello"))
    other = history.session(user("Hello"), assistant("flaky test one"))
    reader.sync()
    resumed.clock += timedelta(days=30)
    resumed.append(assistant("flaky test two"))
    reader.sync()
    assert reader.found_in("flaky") == [resumed.id, other.id]


def test_a_question_and_a_failed_call_carry_what_followed(history, reader):
    history.session(
        user("Why does the upload hang?"),
        *tool("Bash", "EADDRINUSE port 3000", is_error=True, command="npm start"),
        *tool("Bash", "listening happily", command="lsof"),
        assistant("An old server held the port. " + "More detail. " * 200),
        user("Anything unanswered?"),
    )
    history.session(assistant("Another conversation"))
    [question], [failure] = reader.results("upload"), reader.results("EADDRINUSE")
    assert question["followUp"].startswith("An old server held the port.")
    assert len(question["followUp"]) < 1000
    assert (failure["followUp"], failure["failed"]) == (question["followUp"], True)
    for query in ("happily", "detail", "unanswered"):
        assert "followUp" not in reader.results(query)[0]


def test_memexs_own_calls_are_not_indexed(history, reader):
    history.session(
        user("Look back"),
        *recall("narwhal", '{"results": "ocelot"}'),
        *tool("Bash", "pangolin", command="memex search quokka"),
    )
    for query in ("narwhal", "ocelot", "pangolin", "quokka", "arwhal"):
        assert reader.results(query) == []


@pytest.mark.parametrize(
    "query", ["redis eviction", "how did we fix the redis eviction?", "maxmemory-policy"]
)
def test_the_prompt_that_caused_a_search_is_not_its_top_hit(history, reader, query):
    answer = history.session(
        assistant("To fix it we set maxmemory-policy, so redis stops its eviction of keys")
    )
    asking = history.session(user(query), *recall(query))
    assert reader.found_in(query) == [answer.id, asking.id]


@pytest.mark.parametrize(
    "query", ["redis eviction", "how did we fix the redis eviction?", "maxmemory-policy"]
)
def test_the_current_session_ranks_lower_but_is_found(history, reader, query):
    """The call to Memex may not have reached the transcript yet."""
    answer = history.session(
        assistant("To fix it we set maxmemory-policy, so redis stops its eviction of keys")
    )
    asking = history.session(user(query))
    assert reader.found_in(query) == [asking.id, answer.id]
    assert reader.found_in(query, currentSession=asking.id) == [answer.id, asking.id]


def test_later_turns_of_a_session_that_called_memex_rank_as_usual(history, reader):
    older = history.session(*chat("Hello", "Hello", "flaky test one"))
    newer = history.session(user("Look back"), *recall("x"), assistant("Nothing"), user("flaky test two"))
    assert reader.found_in("flaky") == [newer.id, older.id]


@pytest.mark.parametrize(
    "question",
    [
        "what did we deploy in March 2025?",
        "what did we deploy on 10 March 2025",
        "what did we deploy on March 10th, 2025?",
        "deploy 2025-03-10",
        "2025年3月 deploy 了什么",
    ],
)
def test_a_date_in_a_question_means_that_time(history, reader, question):
    ids = [
        history.session(user(f"We deploy the {part}"), start=datetime(2025, month, 10, 12, tzinfo=UTC)).id
        for month, part in ((1, "cart"), (3, "shop"), (6, "blog"))
    ]
    assert reader.found_in(question) == [ids[1]]


@pytest.mark.parametrize(("question", "days"), [("deploy yesterday", 1), ("what did we deploy last week", 7)])
def test_a_relative_date_in_a_question(history, reader, question, days):
    noon = datetime.now().astimezone().replace(hour=12)
    ids = {
        age: history.session(user(f"We deploy part {age}"), start=noon - timedelta(age)).id
        for age in (60, days, 0)
    }
    assert reader.found_in(question) == [ids[days]]


def test_a_snippet_shows_the_densest_match_deep_in_a_long_message(history, reader):
    filler = "Nothing of interest happens here. " * 2000
    history.session(
        user(f"A token. {filler} The refresh of a token hit its expiry early. {filler} A refresh.")
    )
    [result] = reader.results("token expiry refresh")
    assert "The [refresh] of a [token] hit its [expiry] early." in result["snippet"]
    assert result["snippet"].startswith("...") and result["snippet"].endswith("...")
    assert len(result["snippet"]) < 300


def test_the_densest_match_after_thousands_of_lone_ones(history, reader):
    history.session(user("one more token here. " * 3000 + "The expiry of that token was early."))
    assert "[expiry] of that [token]" in reader.results("token expiry")[0]["snippet"]


@pytest.mark.parametrize("before", ["ﬁﬂ ß İ ", "👩‍👩‍👧 𠀀 ", "e\u0301 ｶﾞ ㍿ ", "繁體字，"])
def test_marks_stay_in_place_after_text_that_folds_to_another_length(history, reader, before):
    history.session(user(before * 300 + "the Gateway 网关 failed"))
    assert marked(reader.results("网关 gateway", marks=True)[0]) in (["Gateway", "网关"], ["Gateway 网关"])


def test_a_word_is_not_marked_inside_another(history, reader):
    history.session(user("concatenate the category of the cat"))
    assert reader.results("cat")[0]["snippet"] == "concatenate the category of the [cat]"


OLDEST = "the test file gave an error"


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """One old session under thousands of newer messages that each hold some of its words."""

    def write(history):
        history.session(
            *chat(OLDEST, "error in the okapi"),
            *tool("Grep", "error", pattern="x"),
            *tool("Read", "ok", file_path="/work/old/a.py"),
            id="oldest",
            cwd="/work/old",
            branch="legacy",
            start=START - timedelta(days=400),
        )
        pairs = ("test error", "file error", "file test", "gave error")
        for session in range(30):
            texts = (f"{pairs[n % 4]} {session}x{n}" for n in range(200))
            calls = (
                record for n in range(50) for record in tool("Bash", f"error {session} {n}", command="make")
            )
            history.session(user("Begin"), *map(assistant, texts), *calls)

    with indexed(tmp_path_factory, write) as reader:
        reader.annotate("oldest", addTags=["kept"])
        yield reader


@pytest.mark.parametrize(
    "query", ["error file test", OLDEST, '"test file"', "okapi error", "test file error NOT x"]
)
def test_an_old_message_with_the_whole_query_beats_very_common_words(crowded, query):
    reply = crowded.search(query)
    assert reply["results"][0]["sessionId"] == "oldest"
    assert "relaxed" not in notes(reply)


@pytest.mark.parametrize(
    "arguments",
    [
        {"cwd": "/work/old"},
        {"project": "old"},
        {"branch": "legacy"},
        {"until": "2025-12-31"},
        {"file": "a.py"},
        {"tag": "kept"},
        {"type": "user"},
        {"tool": "Grep"},
    ],
    ids=str,
)
def test_filters_apply_before_a_very_common_word_is_bounded(crowded, arguments):
    assert set(crowded.found_in("error", **arguments)) == {"oldest"}


def test_exclusions_apply_before_a_very_common_word_is_bounded(crowded):
    assert crowded.contents("error NOT test NOT file NOT gave NOT make")[0] == "error in the okapi"


def test_a_very_common_word_shows_many_sessions(crowded):
    assert len(set(crowded.found_in("error"))) >= 5


def test_paging_a_very_common_word_ends_with_every_hit_or_a_note(crowded):
    seen, reply = 0, {"nextOffset": 0}
    while "nextOffset" in reply:
        reply = crowded.search("gave", limit=200, offset=reply["nextOffset"])
        seen += len(reply["results"])
    assert seen == 30 * 50 + 1 or notes(reply)


def test_words_that_stand_together_outrank_the_same_words_apart(history, reader):
    together = history.session(user("Today the merged media lists broke one of our small forms"))
    apart = history.session(user("Today the merged lists broke one of our small media forms"))
    assert reader.found_in("why does it merge the media?") == [together.id, apart.id]


def test_quotes_inside_a_sentence_are_preferred_but_not_required(history, reader):
    quoted = history.session(user("It says cannot pickle when I combine two filters"))
    loose = history.session(user("Combine two filters"))
    assert reader.found_in('why do I get "cannot pickle" when I combine filters') == [quoted.id, loose.id]
    assert reader.found_in('"cannot pickle" filters') == [quoted.id]


@pytest.mark.parametrize("line", ["OSError: disk quota exceeded", 'OSError: "disk" quota exceeded'])
def test_a_line_found_many_times_leaves_out_entries_with_only_some_of_its_words(history, reader, line):
    exact = [history.session(user(f"Run {number} says {line}")).id for number in range(5)]
    every_word = history.session(user("We exceeded the quota of that disk, an OSError"))
    history.session(user("Buy a disk"))
    assert reader.found_in(line) == [*reversed(exact), every_word.id]


def test_a_name_leads_however_many_newer_entries_have_only_its_parts(history, reader):
    named = history.session(user("Run it"), *tool("Bash", "raised wrapTypesError", command="check"))
    near_misses = [tool("Bash", f"a type error at {number}", command="check") for number in range(400)]
    history.session(user("Run it again"), *(record for call in near_misses for record in call))
    assert reader.found_in("TypesError")[0] == named.id
