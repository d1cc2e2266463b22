"""What a reply shows: the passages that answer, within its size, and nothing twice."""

import json

import pytest
from replies import Reader, size
from transcripts import assistant, chat, tool, user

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
