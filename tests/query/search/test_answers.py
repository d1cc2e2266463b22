"""What a reply shows: the passages that answer, within its size, and nothing twice."""

import json
from datetime import UTC, datetime

import pytest
from replies import Reader, size
from transcripts import assistant, chat, tool, user

from datasette_memex.query.search.cutting import line_at, opening_line
from datasette_memex.wire.operations import ASK

BRIDGE = {"maxBytes": 24_000}


@pytest.fixture
def reader(memex):
    return Reader(memex)


def filler(count, name="other"):
    return "\n\n".join(
        f"Paragraph {n} is about {name} matters. " + "It goes on. " * 24 + "Done." for n in range(count)
    )


def test_a_long_message_is_cut_at_its_answer_and_can_be_read_on(history, reader):
    answer = "The quota for uploads is 512 MB, since the proxy buffers them."
    text = f"{filler(60)}\n\n{answer}\n\n{filler(60, 'further')}"
    session = history.session(*chat("Review the service", text))
    [hit] = reader.results("upload quota", **BRIDGE)
    assert answer in hit["content"]
    assert (hit["truncated"], hit["content"]) == (True, text[hit["charOffset"] : hit["nextCharOffset"]])
    rest = reader.session(session.id, offset=1, limit=1, charOffset=hit["nextCharOffset"])
    assert rest["messages"][0]["content"] == text[hit["nextCharOffset"] :]
    assert reader.contents("upload quota") == [text]


def test_the_end_of_the_turn_comes_with_the_question(history, reader):
    steps = [assistant(f"Looking at file number {number} now.") for number in range(12)]
    history.session(user("Why is the export slow?"), *steps, assistant("A missing index made it scan."))
    [hit] = reader.results("export slow", **BRIDGE)
    assert hit["followUp"] == "Looking at file number 0 now."
    assert {"messageIndex": 13, "text": "A missing index made it scan.", "type": "assistant"} in hit[
        "related"
    ]


def test_the_command_that_worked_comes_before_those_that_failed(history, reader):
    tries = [tool("Bash", "403", is_error=True, command=f"fetchclip --try {n} video") for n in range(12)]
    worked = tool("Bash", "saved", command="fetchclip --client android video")
    history.session(user("Get it"), *worked, *(record for each in tries for record in each))
    first = reader.results("fetchclip video", **BRIDGE)[0]
    assert first["excerpt"] == "$ fetchclip --client android video\nsaved"


def test_a_command_is_found_by_what_it_was_for(history, reader):
    chores = [tool("Bash", "ok", command=f"make part{n} {'VERBOSE=1 ' * 20}") for n in range(90)]
    wanted = tool("Bash", "ok", command=f"rotor --all {'--verbose ' * 22}", description="Renew certificates")
    steps = [record for each in chores for record in (assistant("Next:"), *each)]
    for number in range(15):  # These rank above the command, so that it is no hit.
        history.session(user(f"Certificates of host {number} are hard to renew"))
    history.session(user("Renew the certificates"), *steps[:150], assistant("Then:"), *wanted, *steps[150:])
    reply = reader.search("how did we renew the certificates?", limit=3, **BRIDGE)
    assert "$ rotor --all" in json.dumps(reply)


def test_a_block_with_all_the_words_is_quoted_however_deep_it_lies(history, reader):
    answer = "A corrupted marker in the profile is left alone, with a warning."
    plan = f"Plan for the profile.\n\n{filler(14)}\n\n{answer} {'That is all. ' * 30}\n\n{filler(3, 'last')}"
    history.session(*chat(plan, filler(12, "finished")))
    assert answer in json.dumps(reader.search("corrupted marker profile", limit=1, **BRIDGE))


def test_an_error_comes_with_its_fix_once(history, reader):
    error = "ImportError: libpq.so.5: cannot open shared object file"
    history.session(
        user("Start the app"),
        *tool("Bash", error, is_error=True, command="python app.py"),
        *tool("Bash", "Installed", command="pip install psycopg-binary"),
        *tool("Bash", "Listening", command="python app.py"),
    )
    reply = reader.search(error, **BRIDGE)
    assert reply["results"][0]["fix"] == "$ pip install psycopg-binary\nThen this worked: $ python app.py"
    assert json.dumps(reply).count("psycopg-binary") == 1


@pytest.mark.parametrize("digits", [7, 12, 40])
def test_a_hash_finds_the_call_that_made_the_commit_first(history, reader, digits):
    whole = "3fa85f64c0ffee1234567890abcdef1234567890"
    commit = tool("Bash", f"[main {whole[:9]}] Add tax\n 1 file changed", command="git commit -m 'Add tax'")
    made = history.session(user("Commit it"), *commit)
    history.session(user(f"What is {whole[:digits]} for?"))
    first = reader.results(whole[:digits])[0]
    assert (first["sessionId"], first["tool"]) == (made.id, "Bash")


@pytest.mark.parametrize("query", ["what did I tell you about tabs", "我之前说过 tabs"])
def test_the_persons_own_words_come_first_when_asked_for(history, reader, query):
    history.session(*chat("Never use tabs in any file of this repository, please", "No tabs. Tabs are out."))
    assert [hit["type"] for hit in reader.results(query)] == ["user", "assistant"]


def test_a_reply_repeats_nothing_and_stays_small(history, reader):
    for number in range(6):
        answer = f"The webhook waits for lock {number}.\n\n{filler(8, f'webhook {number}')}"
        calls = [record for n in range(3) for record in tool("Bash", "ok", command=f"webhook {number} {n}")]
        history.session(user(f"Why is webhook {number} slow?"), assistant(answer), *calls)
    reply = reader.search("why is the webhook slow", **BRIDGE)
    texts = [hit.get(key) for hit in reply["results"] for key in ("content", "followUp", "excerpt")]
    texts += [each["text"] for hit in reply["results"] for each in hit.get("related", [])]
    paragraphs = [part for text in texts if text for part in text.split("\n\n")]
    assert len(paragraphs) == len(set(paragraphs))
    titles = [hit["title"] for hit in reply["results"] if "title" in hit]
    assert len(titles) == len({hit["sessionId"] for hit in reply["results"]})
    assert size(reply) <= 8000


def test_an_explanation_adds_up_to_the_score(history, reader):
    history.session(*chat("The cache is stale", "Its eviction was off"), *tool("Bash", "cache", command="ls"))
    hits = reader.results("stale cache eviction", explain=True)
    assert [set(hit["explanation"]["factors"]) for hit in hits] == [set(), {"repeat"}, {"call", "repeat"}]
    for hit in hits:
        score = sum(hit["explanation"]["features"].values())
        for factor in hit["explanation"]["factors"].values():
            score *= factor
        assert -hit["score"] == pytest.approx(score + hit["explanation"]["bonus"], abs=1e-3)


def passages_of(reply):
    for hit in reply["results"]:
        yield {**hit, "text": hit["content"]}
        yield from hit.get("related", [])


def test_the_later_value_is_found_far_from_the_hit(history, reader):
    between = [
        text for number in range(20) for text in (f"Tidy module {number}", f"Module {number} is tidy.")
    ]
    history.session(
        *chat("Set the upload quota limit for tenants", "The upload quota limit for tenants is 10 MB."),
        *chat(*between),
        *chat("Too small, raise it", "The quota is now 512 MB."),
    )
    assert "The quota is now 512 MB." in json.dumps(reader.search("upload quota limit", limit=1, **BRIDGE))


def test_a_heading_comes_with_its_whole_table(history, reader):
    table = "## Retry delays\n\n| Try | Wait |\n|---|---|\n| 1 | 2 s |\n| 2 | 8 s |"
    history.session(*chat("Review the service", f"{filler(40)}\n\n{table}\n\n{filler(40, 'further')}"))
    [hit] = reader.results("retry delays", **BRIDGE)
    assert table in hit["content"]


def test_a_call_has_its_status_its_request_and_no_filler(history, reader):
    request = "Ship the release. " + "Mind the details. " * 200
    history.session(
        user(request), assistant("Let me check the target."), *tool("Bash", "ok", command="shipit --canary")
    )
    reply = reader.search("shipit", **BRIDGE)
    [hit] = reply["results"]
    assert (hit["status"], hit["content"]) == ("worked", "$ shipit --canary")
    assert "Ship the release." in json.dumps(reply)
    assert "Let me check" not in json.dumps(reply)


@pytest.mark.parametrize("budget", [BRIDGE, {}])
def test_a_refuted_claim_is_marked_and_comes_with_what_replaced_it(history, reader, budget):
    claim, fix = "Solved! The exporter keeps spaces now.", "The runs were merged, so I set xml:space."
    history.session(*chat("The exporter drops spaces", claim, "still broken", fix))
    reply = reader.search("exporter spaces", **budget)
    assert [each["status"] for each in passages_of(reply) if each["text"] == claim] == ["refuted"]
    assert [each["replacedBy"]["outcome"] for each in passages_of(reply) if "replacedBy" in each] == [fix]
    assert not any(claim in hit.get("followUp", "") for hit in reply["results"])
    [passage] = ASK.call(reader.memex, {"question": "Why does the exporter drop spaces?"})["passages"]
    assert f"#1 assistant (refuted): {claim}\n\nreplaced by: {fix}" in passage["content"]


def test_a_citation_leads_to_a_message_that_is_quoted(history, reader):
    for number in range(8):
        steps = [assistant(f"Step {step} of run {number}. {filler(1)}") for step in range(20)]
        history.session(user(f"Why is webhook {number} slow?"), *steps, assistant(f"Lock {number} was held."))
    passages = ASK.call(reader.sync(), {"question": "Why is the webhook slow?"})["passages"]
    assert len(passages) > 8
    assert [each for each in passages if each["messageIndex"] not in each["messageIndexes"]] == []


def test_passages_keep_to_the_period_that_was_asked_for(history, reader):
    later = {"timestamp": "2025-04-01T10:00:00.000Z"}
    history.session(
        *chat("Tune the cache", "It holds 10 entries.", *["More", "Done."] * 5),
        user("Tune the cache again", **later),
        assistant("It holds 99 entries.", **later),
        start=datetime(2025, 3, 1, tzinfo=UTC),
    )
    reply = json.dumps(reader.search("tune cache", until="2025-03-10", **BRIDGE))
    assert ("10 entries" in reply, "99 entries" in reply) == (True, False)


def long_session(history, number, steps=12):
    turns = [
        text
        for step in range(steps)
        for text in (
            f"Tune webhook {number}, step {step}",
            f"Webhook {number} is at {step}. {filler(4, step)}",
        )
    ]
    return history.session(*chat(*turns))


def test_hits_give_way_to_passages_and_paging_loses_none(history, reader):
    for number in range(4):
        long_session(history, number)
    query = "webhook matters paragraph"
    whole = [(hit["sessionId"], hit["messageIndex"]) for hit in reader.results(query, limit=20)]
    first = reader.search(query, **BRIDGE)
    assert len(first["results"]) < 10 < len(list(passages_of(first)))
    listed, offset = [], 0
    while offset < len(whole):
        reply = reader.search(query, offset=offset, **BRIDGE)
        assert size(reply) <= 8000
        listed += [(hit["sessionId"], hit["messageIndex"]) for hit in reply["results"]]
        offset = reply["nextOffset"]
    assert listed[: len(whole)] == whole


def test_only_an_unsure_reply_grows_and_never_past_the_budget(history, reader):
    for number in range(8):
        long_session(history, number)
    history.session(*chat("Why is the quokka import slow?", "Its index was missing."))
    assert 7000 < size(reader.search("webhook matters step", **BRIDGE)) <= 8000
    assert size(reader.search("webhook matters step", maxBytes=7200)) <= 7200
    assert size(reader.search("quokka import slow webhook", **BRIDGE)) <= 7000


def test_a_sure_reply_is_short(history, reader):
    for number in range(8):
        long_session(history, number)
    history.session(*chat("Why is the quokka import slow?", "Its index was missing."))
    assert size(reader.search("quokka import slow webhook", **BRIDGE)) <= 5000


def test_short_messages_are_all_listed(history, reader):
    for number in range(4):
        trips = [f"On trip {number}.{day} we hiked{' far' * day}." for day in range(5)]
        history.session(*chat(*(text for trip in trips for text in (trip, f"{trip[3:12]}: {filler(1)}"))))
    assert len(reader.results("Where did we hike?", **BRIDGE)) == 10


def test_a_heading_without_a_body_is_not_quoted(history, reader):
    history.session(user("Fix the export"), assistant("### Step 1"), assistant("It is fixed."))
    [hit] = reader.results("fix export", limit=1, **BRIDGE)
    assert ("It is fixed." in json.dumps(hit), "Step 1" in json.dumps(hit)) == (True, False)


def test_a_short_snippet_has_whole_words(history, reader):
    history.session(user("Afterwards the quota overflowed unexpectedly, whereupon every tenant complained"))
    [hit] = reader.results("quota complained", **BRIDGE)
    words = hit["snippet"].replace("[", "").replace("]", "").strip(".").split()
    assert "quota" in words
    assert set(words) <= set(hit["content"].split())


def test_an_exclamation_is_not_a_hits_only_line(history, reader):
    for number in range(6):
        said = f"Excellent! Run {number} shows that the linter skips the folder. {filler(2)}"
        call = tool("Bash", f"usage {number}: --ignore-paths", command="lint --help")
        history.session(user("Check the linter"), assistant(said), *call)
    hits = reader.results("--ignore-paths", **BRIDGE)
    assert len(hits) == 6
    assert all("the linter skips the folder" in hit["content"] for hit in hits)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Do this:\n\n# Plan\n\n## Context\n\nThe cart is slow. ", "The cart is slow."),
        (f"**Root cause:**\n\nThe cart {'is very slow and ' * 30}stops. ", "The cart is very slow"),
    ],
)
def test_a_hits_one_line_goes_on_to_the_body_of_a_heading(text, line):
    content = text + filler(2)
    start, end = line_at(content, 0)
    assert start == 0
    assert line in content[:end]
    assert "Paragraph" not in content[:end]


def test_several_announcements_in_a_row_are_no_follow_up(history, reader):
    steps = ["I'll do this step by step. Let me read the files first.", "The export scans every row."]
    history.session(user("Why is it slow?"), *map(assistant, steps))
    [hit] = reader.results("slow", **BRIDGE)
    assert hit["followUp"] == "The export scans every row."


@pytest.mark.parametrize(
    ("reply", "line"),
    [
        (
            "Good question. The exporter reads one row at a time. " + "It is old. " * 9,
            "The exporter reads one row at a time.",
        ),
        ("I can see the issue now. Let me make the changes.", None),
        ("好的，让我看看。", None),
    ],
)
def test_the_line_that_stands_for_a_reply_says_something(reply, line):
    span = opening_line(reply)
    assert (span and reply[slice(*span)]) == line


def test_a_closing_announcement_is_not_quoted(history, reader):
    finding = (
        "The exporter has no index on `created_at`, so that each page scans the whole table of orders again."
    )
    steps = [assistant(f"{finding}\n\n## Step 1: exporter index"), *tool("Bash", "ok", command="make")]
    history.session(user("Go on"), *steps, assistant("Done."))
    [hit] = reader.results("exporter index", **BRIDGE)
    assert hit["content"] == finding


def test_an_announcement_is_not_what_replaced_a_claim(history, reader):
    history.session(
        *chat("Fix the export", "The export is fixed: the cursor was stale."),
        user("It still doesn't work"),
        assistant("Now let me commit:"),
    )
    [hit] = reader.results("cursor stale", **BRIDGE)
    assert (hit["replacedBy"]["request"], hit["replacedBy"]["outcome"]) == ("It still doesn't work", "")


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("why ledger queue", "We left it because two workers could take one job."),
        ("ledger queue limit", "It now stops at 4096 waiting jobs."),
        ("ledger queue 为什么", "因为两个进程会拿到同一个任务，所以换掉了。"),
    ],
)
def test_the_kind_of_answer_that_was_asked_for_is_quoted(history, reader, query, answer):
    padding = "The rest of this paragraph is only here to give it the length of the others around it."
    others = [f"Remark {'x' * size} stands here, and has no use. {padding}" for size in range(1, 30)]
    reply = "\n\n".join([*others[:11], f"{answer} {padding}", *others[11:]])
    history.session(*chat("Rework the ledger queue", reply))
    assert answer in json.dumps(reader.results(query, maxBytes=2500), ensure_ascii=False)
    assert answer not in json.dumps(reader.results("ledger queue", maxBytes=2500), ensure_ascii=False)
