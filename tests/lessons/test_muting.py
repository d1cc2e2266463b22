"""Nothing that comes only from a muted turn is told or exported."""

import pytest
from transcripts import assistant, user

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
