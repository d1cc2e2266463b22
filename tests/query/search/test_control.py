"""Periods, sorting, and the filters that only a search has."""

from datetime import datetime, timedelta

import pytest
from replies import Reader, notes
from transcripts import START, assistant, chat, tool, user

from datasette_memex.errors import BadRequest
from datasette_memex.query.search import candidates, engine


@pytest.fixture
def reader(memex):
    return Reader(memex)


@pytest.fixture
def few_entries(monkeypatch):
    """Makes a word common at twenty entries."""
    monkeypatch.setattr(candidates, "_LEAST_ENTRIES", 20)
    for module in (candidates, engine):
        monkeypatch.setattr(module, "MOST_ENTRIES", 20)


@pytest.fixture
def weeks(history):
    now = datetime.now().astimezone()
    monday = now.replace(hour=0, minute=0, second=0) - timedelta(now.weekday())
    starts = {"before": -7 * 24 - 1, "first": -7 * 24, "last": -1, "after": 0}
    for name, hours in starts.items():
        history.session(
            *chat(f"deploy {name}", f"Shipped {name} in full."), start=monday + timedelta(hours=hours)
        )


@pytest.mark.parametrize(
    ("query", "arguments"),
    [
        ("deploy last week", {}),
        ("上周 deploy 了什么", {}),
        ("deploy", {"since": "last week", "until": "上周"}),
        ("what did I do last week?", {}),
    ],
)
def test_last_week_is_monday_to_sunday(weeks, reader, query, arguments):
    assert sorted(reader.contents(query, **arguments)) == ["deploy first", "deploy last"]


def test_a_query_that_is_only_a_time_gives_requests_with_their_outcomes(weeks, reader):
    hits = reader.results("上周", maxBytes=24_000)
    assert [hit["followUp"] for hit in hits] == ["Shipped last in full.", "Shipped first in full."]


def test_a_date_that_the_history_holds_is_text(history, reader):
    history.session(user("Send anthropic-version 2026-01-05 with it"))
    history.session(user("Which version?"), start=START.replace(month=1, day=5))
    assert reader.contents("anthropic-version 2026-01-05")[0].startswith("Send")


def test_a_date_yields_to_a_clearly_better_match_and_says_so(history, reader):
    history.session(user("The site is slow"))
    history.session(user("On Monday the site had an outage"), start=START + timedelta(2))
    reply = reader.search("What site outage was there on 2 March 2026?")
    assert ("outage" in reply["results"][0]["content"], "other times" in notes(reply)) == (True, True)


def test_a_date_among_keywords_is_exact(history, reader):
    history.session(user("the walrus deploy"))
    for query in ("walrus deploy on 2099-07-10", "walrus deploy in March 2099"):
        reply = reader.search(query)
        assert (reply["results"], "at other times" in notes(reply)) == ([], True)


def test_the_best_message_for_a_common_word_may_be_the_oldest(few_entries, history, reader):
    best = history.session(user("Migration order: the schema migration first"), start=START - timedelta(99))
    for number in range(60):
        history.session(user(f"chatter {number} on the migration and the schema among many other words"))
    assert reader.found_in("migration")[0] == reader.found_in("schema migration")[0] == best.id


def test_common_tool_output_is_cut_by_its_own_time_with_a_note(few_entries, history, reader):
    old = history.session(user("Hello"), *tool("Bash", "warning: ancient", command="make"))
    for number in range(30):
        history.session(user("Build"), *tool("Bash", f"warning {number}", command="make"))
    old.clock += timedelta(30)
    old.append(user("Again"), *tool("Bash", "warning: today", command="make"))
    reply = reader.search("warning", limit=50)
    snippets = " ".join(hit["snippet"] for hit in reply["results"])
    assert ("today" in snippets, "ancient" in snippets) == (True, False)
    assert "only those since" in notes(reply)
    assert "today" in reader.results("", tool="Bash")[0]["snippet"]


def test_newest_first_keeps_to_the_entries_with_every_word(history, reader):
    for day, text in (
        (1, "cache timeout 30"),
        (9, "cache timeout 5"),
        (5, "cache timeout 10"),
        (20, "cache"),
    ):
        history.session(user(text), start=START + timedelta(day))
    expected = ["cache timeout 5", "cache timeout 10", "cache timeout 30"]
    assert reader.contents("cache timeout", sort="newest") == expected


@pytest.mark.parametrize(
    ("query", "arguments", "expected"),
    [
        ("lint", {"failed": True}, ["Bash"]),
        ("lint", {"failed": False}, ["Grep", "Read", "message"]),
        ("lint", {"tool": "bash, Grep"}, ["Bash", "Grep"]),
        ("", {"failed": True}, ["Bash"]),
        ("", {"tool": "Read,Grep"}, ["Grep", "Read"]),
        ("", {"type": "user"}, ["message"]),
    ],
)
def test_filters_on_entries(history, reader, query, arguments, expected):
    history.session(
        user("lint it"),
        *tool("Bash", "no", is_error=True, command="lint"),
        *tool("Grep", "a.py", pattern="lint"),
        *tool("Read", "lint = 1", file_path="/work/shop/a.py"),
    )
    assert sorted(hit.get("tool", "message") for hit in reader.results(query, **arguments)) == expected


def test_a_search_in_one_session(history, reader):
    wanted, _ = (history.session(user(f"flaky test {number}")) for number in range(2))
    assert reader.found_in("flaky", sessionId=wanted.id[:8]) == [wanted.id]


def test_neither_a_query_nor_a_filter_is_an_error(history, reader):
    with pytest.raises(BadRequest, match="query"):
        reader.search("")


def test_a_forks_copy_counts_once_and_still_belongs_to_the_fork(history, reader):
    records = [user("Why is the webhook slow?"), assistant("It retries")]
    first = history.session(*records)
    fork = history.session(*records, user("Go on"))
    assert reader.found_in("webhook") == [first.id]
    assert reader.found_in("webhook", sessionId=fork.id) == [fork.id]
