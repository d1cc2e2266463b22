"""Rules that share most of their words."""

from datetime import UTC, datetime, timedelta

import pytest


@pytest.mark.parametrize(
    "rules",
    [
        ("Always back up the database before a deploy", "Always back up the database during a deploy"),
        ("Never edit files in src/api", "Never edit files in api/src"),
        ("Never delete my branches", "Never delete your branches"),
        ("Never edit the logs", "Never edit the logger"),
        ("Merge main into develop", "Merge develop into main"),
        ("Open port 3000", "Open port 4000"),
    ],
)
def test_no_written_rule_is_written_over_by_another(shop, rules):
    shop.say("hello")
    shop.memex.sync()
    for text in rules:
        shop.memex.remember(text, cwd="/work/shop")
    assert {*shop.texts(), *shop.texts("retired")} == set(rules)


def test_a_written_rule_does_not_hide_its_later_opposite(shop):
    shop.say("hello")
    shop.memex.sync()
    shop.memex.remember("Don't forget to update the changelog", cwd="/work/shop")
    shop.say("From now on never update the changelog", start=datetime.now(UTC) + timedelta(days=1))
    assert "From now on never update the changelog" in shop.texts()


def test_the_same_step_on_another_occasion_is_another_rule(shop):
    rules = {"Always run the tests before you commit", "Always run the tests before you deploy"}
    shop.say(*sorted(rules))
    assert set(shop.texts()) == rules


def test_two_ways_to_say_at_the_end_are_one_occasion(shop):
    shop.say("always run mix format before you say you're done", "and run mix format when you finish")
    assert [lesson.sessions for lesson in shop.lessons()] == [2]
