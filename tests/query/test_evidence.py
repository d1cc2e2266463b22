"""`ask_history`, by words alone."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from models import configure, faulty_endpoint, run
from transcripts import assistant, chat, thinking, tool, user

from datasette_memex.errors import BadRequest
from datasette_memex.ingest.sync import sync
from datasette_memex.wire.operations import ASK

NO_EVIDENCE = "Nothing in the history bears on this question."


@pytest.fixture
def ask(home, memex):
    def ask(question, **arguments):
        sync(home)
        return ASK.call(memex, {"question": question, **arguments})

    return ask


def test_passages_hold_the_exchange_and_come_in_time_order(history, ask):
    earlier = history.session(*chat("Is the gateway up?", "Yes."))
    later = history.session(
        *chat("Hello", "Hi", "Why does the gateway time out?", "Let me look."),
        assistant("Still looking."),
        assistant("The pool held one connection."),
        *chat("Now the docs", "Done."),
    )
    first, second = ask("why does the gateway time out")["passages"]
    assert (first["citation"], first["sessionId"], first["rank"]) == (1, earlier.id, 2)
    assert (second["citation"], second["sessionId"], second["rank"]) == (2, later.id, 1)
    assert (second["messageIndex"], second["messageIndexes"]) == (2, [2, 4, 5, 6, 7])
    assert second["content"].split("\n\n")[:3] == [
        "#2 user: Why does the gateway time out?",
        "#4 assistant: Still looking.",
        "#5 assistant: The pool held one connection.",
    ]


@pytest.mark.parametrize("question", ["What did we work on last week?", "我们上周做了什么？"])
def test_a_question_of_only_a_time_gets_the_sessions_of_that_time(history, ask, question):
    history.session(*chat("Work? 做了吗", "It did last week."), start=datetime(2020, 1, 1, tzinfo=UTC))
    assert ask(question)["notes"] == [NO_EVIDENCE]
    for cwd in ("/work/shop", "/work/blog"):
        start = datetime.now(UTC) - timedelta(days=7)
        history.session(*chat("Add a cart", "The cart is in."), cwd=cwd, start=start)
    assert len(ask(question)["passages"]) == 2
    [passage] = ask(question, project="blog")["passages"]
    assert passage["content"] == "#0 user: Add a cart\noutcome: The cart is in."


@pytest.mark.parametrize("question", ["What did we do today?", "What broke the cart?"])
def test_any_question_hears_of_an_empty_index_and_a_wrong_mode(ask, question):
    assert ask(question)["notes"][1].startswith("No history yet.")
    with pytest.raises(BadRequest, match="mode"):
        ask(question, mode="psychic")


def test_a_note_says_when_the_hits_are_all_from_other_times(history, ask):
    history.session(*chat("Fix the cart", "Done."), start=datetime(2020, 1, 15, tzinfo=UTC))
    reply = ask("What broke the cart yesterday?")
    assert (reply["passages"], "hits at other times" in reply["notes"][1]) == ([], True)
    assert len(ask("What broke the cart in January 2020?")["passages"]) == 1


def test_overlapping_exchanges_are_one_passage(history, ask):
    history.session(*chat("Is the quokka ready?", "The quokka is asleep.", "Wake the quokka", "Done."))
    (passage,) = ask("quokka")["passages"]
    assert passage["messageIndexes"] == [0, 1, 2, 3]
    assert passage["content"].count("asleep") == 1


def test_a_tool_hit_shows_the_matching_output_and_its_turn(history, ask):
    log = "noise\n" * 9000 + "fatal: ECONNRESET on shard 7\n" + "noise\n" * 900
    history.session(user("Run the import"), *tool("Bash", log, command="make import"), assistant("Retried."))
    (passage,) = ask("ECONNRESET")["passages"]
    assert (passage["toolIndex"], passage["truncated"]) == (0, True)
    for text in ("Run the import", "make import", "fatal: ECONNRESET on shard 7", "Retried."):
        assert text in passage["content"]


def test_a_hit_in_thinking_is_shown_as_such(history, ask):
    history.session(user("Why?"), assistant(thinking("Perhaps the zeppelin leaks."), "No idea."))
    (passage,) = ask("zeppelin")["passages"]
    assert "#1 thinking: Perhaps the zeppelin leaks.\n\n#1 assistant: No idea." in passage["content"]


@pytest.mark.parametrize("budget", [1000, 3000, 24_000, None])
def test_the_best_passage_and_its_match_survive_any_budget(history, ask, budget):
    filler = '很长的"内容"\n' * 2000
    best = history.session(*chat("部署", f"{filler} canary rollout stalled {filler}"))
    for number in range(30):
        history.session(*chat(f"canary {number} {filler}", filler))
    reply = ask("canary rollout stalled", maxBytes=budget)
    assert len(json.dumps(reply, ensure_ascii=False, separators=(",", ":")).encode()) <= (budget or 24_000)
    assert reply["passages"][0]["sessionId"] == best.id
    assert "canary rollout stalled" in reply["passages"][0]["content"]
    assert [passage["citation"] for passage in reply["passages"]] == list(
        range(1, len(reply["passages"]) + 1)
    )


def test_filters_apply(history, ask):
    history.session(*chat("The gateway is down", "Restarted."))
    wanted = history.session(*chat("The gateway is slow", "Tuned."), cwd="/work/api")
    assert [passage["sessionId"] for passage in ask("gateway", cwd="/work/api")["passages"]] == [wanted.id]


@pytest.mark.parametrize("question", [None, "", "  "])
def test_a_question_is_required(ask, question):
    with pytest.raises(BadRequest, match="question"):
        ask(question)


def test_with_no_evidence_no_model_is_called(home, history):
    history.session(*chat("The gateway is down", "Restarted."))
    calls = []
    with faulty_endpoint(lambda *request: calls.append(request)) as url:
        configure(home, chat={"model": "any", "url": url})
        assert NO_EVIDENCE in run("ask", "zzqxv", status=1).stderr
    assert calls == []


def test_a_citation_of_nothing_is_flagged(home, history):
    session = history.session(*chat("The gateway is down", "Restarted."))
    stream = b'{"message": {"content": "It was restarted [1] twice [7]."}, "done": true}\n'
    with faulty_endpoint(lambda *_: (200, {}, stream)) as url:
        configure(home, chat={"model": "any", "url": url})
        lines = run("ask", "gateway").stdout.splitlines()
    assert lines[-2:] == [
        f"[1] memex show {session.id[:8]}:0",
        "[7] points at nothing: there is no such passage.",
    ]


@pytest.mark.parametrize(
    "question",
    [
        "Where did I leave off?",
        "Where did we leave off in this worktree?",
        "What was the last thing I did",
        "上次做到哪了？",
        "我上次在这个项目里做到哪儿了",
    ],
)
def test_where_the_work_stopped_is_the_end_of_the_newest_session(history, ask, question):
    history.session(*chat("Leave the worktree, stop 上次", "Left."), start=datetime(2025, 1, 1, tzinfo=UTC))
    history.session(*chat("Add a cart", "Half of it is in."), start=datetime(2025, 2, 1, tzinfo=UTC))
    assert ask(question)["passages"][-1]["content"] == "#0 user: Add a cart\noutcome: Half of it is in."


def test_leading_hits_that_are_short_messages_are_all_quoted(history, ask):
    remarks = [f"A heron stood at pond {number}." for number in range(8)]
    # By their shape, remarks between steps promise less than this talk, which could fill the reply.
    talk = [f"Note {number} is on something else entirely." for number in range(140)]
    history.session(user("Report"), *map(assistant, remarks), *chat("Heron seen?", "Yes.", *talk))
    quoted = "\n".join(passage["content"] for passage in ask("where was the heron seen")["passages"])
    assert [remark for remark in remarks if remark in quoted] == remarks


def test_where_the_work_on_a_subject_stopped(history, ask):
    for month, subject in enumerate(["quokka feeder", "invoice export", "cart"], 1):
        turns = chat(f"Build the {subject}", "Begun.", "Wire it up", f"Step {month} is open.")
        history.session(*turns, start=datetime(2025, month, 1, tzinfo=UTC))
    passages = ask("Where did we leave off with the quokka feeder?")["passages"]
    assert [each["content"].rpartition("outcome: ")[2] for each in passages] == [
        "Step 1 is open.",
        "Step 3 is open.",
    ]
