"""Nothing that comes only from a muted turn is told or exported."""

from datetime import UTC, datetime, timedelta

import pytest
from transcripts import START, assistant, chat, tool, user
from working import run

RULE = "from now on always write commit messages in English"
REFUSED = "connection to server on port 5433 failed: Connection refused"


@pytest.fixture
def volunteered(shop, tmp_path):
    def after_muting(session, message_index=None):
        shop.memex.sync()
        shop.memex.mute(session.id, message_index)
        file = tmp_path / "AGENTS.md"
        file.write_text("")
        shop.memex.export_lessons(file, cwd="/work/shop")
        return shop.told("subagent", agent_id="a"), file.read_text()

    return after_muting


def test_the_wording_of_a_muted_turn_is_withheld(shop, volunteered):
    _, latest = shop.say(RULE, f"{RULE}, the auditors read them")
    assert volunteered(latest) == ("", "")


def test_the_same_words_from_another_turn_are_told(shop, volunteered):
    _, latest = shop.say(RULE, RULE)
    assert all(RULE in text for text in volunteered(latest))


def test_a_lesson_that_was_kept_stays(shop, volunteered):
    [session] = shop.say(RULE)
    shop.memex.keep_lesson(shop.lessons()[0].id)
    assert all(RULE in text for text in volunteered(session))


def test_words_that_came_after_it_was_kept_are_withheld(shop, volunteered):
    shop.say(RULE)
    shop.memex.keep_lesson(shop.lessons()[0].id)
    [latest] = shop.say(f"{RULE}, the auditors read them", start=datetime.now(UTC) + timedelta(days=1))
    assert "auditors" not in "".join(volunteered(latest))


def test_a_closing_mark_makes_no_other_wording(shop, volunteered):
    _, latest = shop.say(RULE, f"{RULE}!")
    assert all(RULE in text for text in volunteered(latest))


def test_muting_the_copy_of_a_turn_mutes_its_original(shop):
    records = chat(
        "Prepare the zebra takeover; from now on always call the target Zebra", "The zebra offer is ready."
    )
    shop.session(*records)
    resumed = shop.session(*records, *chat("Make the footer wide", "The footer is wide."), start=START)
    assert "zebra" in shop.told().lower()
    shop.memex.mute(resumed.id, 0)
    assert "zebra" not in shop.told().lower()


@pytest.mark.parametrize(("muted", "is_told"), [(0, False), (-1, True)])
def test_a_subagent_is_muted_with_the_turn_that_started_it(shop, muted, is_told):
    error = "ImportError: libzebra.so.5: cannot open shared object file"
    task = tool("Task", "done\nagentId: a1", prompt="do it", description="set up")
    session = shop.session(user("set it up"), *task, assistant("Done."), *chat("widen the footer", "Wider."))
    steps = *run("./check", error, fails=True), *run("make setup", "ok"), *run("./check", "ok")
    shop.history.subagent(session, "a1", user("do it"), *steps, assistant("done"))
    shop.memex.sync()
    shop.memex.mute(session.id, shop.memex.session(session.id).messages[muted].index)
    assert ("make setup" in shop.told("failure", f"Exit code 1\n{error}")) == is_told


def test_the_command_of_a_muted_turn_is_withheld(shop, volunteered):
    for command in ("rspec spec/models", "rspec spec/merger"):
        latest = shop.run((command, REFUSED), "docker compose up -d db", command)
    assert "merger" in shop.told("subagent", agent_id="a")
    assert "merger" not in "".join(volunteered(latest))


def test_the_form_of_a_recipe_from_a_muted_turn_is_withheld(shop, volunteered):
    *_, latest = [shop.run(command) for command in ("make test", "make test", "TENANT=acme make test")]
    assert "acme" in shop.told("subagent", agent_id="a")
    assert "acme" not in "".join(volunteered(latest))


def test_a_remedy_from_a_later_muted_turn_is_withheld(shop, volunteered):
    failure = shop.records_of([("python a.py", "bash: python: command not found")])
    session = shop.session(
        user("go"), *failure, assistant("No luck."), user("try the other"), *shop.records_of(["pypy a.py"])
    )
    assert "pypy" in shop.told("subagent", agent_id="a")
    last = shop.memex.session(session.id).messages[-1].index
    assert "pypy" not in "".join(volunteered(session, last))
