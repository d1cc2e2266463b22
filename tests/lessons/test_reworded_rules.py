"""One rule in two wordings."""

import pytest

SAME = [
    ("Always run the tests before you commit", "Never commit without running the tests"),
    ("Never add dependencies without asking", "Always ask before adding a dependency"),
    ("Never deploy on Friday", "Remember: no deployments on Fridays"),
    ("Always run the linter before pushing", "Remember: lint before you push"),
    ("每次提交代码前先跑测试", "记住：提交之前要运行测试"),
    ("记住：注释用中文", "以后代码注释一律写中文"),
]


@pytest.mark.parametrize("wordings", SAME)
def test_it_is_one_lesson_of_both_sessions(shop, wordings):
    shop.say(*wordings)
    assert [lesson.sessions for lesson in shop.lessons()] == [2]


@pytest.mark.parametrize(("said", "written"), SAME)
def test_a_written_rule_takes_the_place_of_one_that_is_found_later(shop, said, written):
    shop.say("hello")
    shop.memex.sync()
    shop.memex.remember(written, cwd="/work/shop")
    shop.say(said)
    assert shop.texts() == [written]


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("Never deploy on Friday", "No deployments on Fridays", True),
        ("Never touch production", "Never touch products", False),
        ("Merge main into develop", "Merge develop into main", False),
        ("Test before you merge", "Test after you merge", False),
        ("Open port 3000", "Open port 4000", False),
    ],
)
def test_only_the_same_rule_is_written_over(shop, first, second, is_same):
    shop.say("hello")
    shop.memex.sync()
    for text in (first, second):
        shop.memex.remember(text, cwd="/work/shop")
    assert set(shop.texts()) == ({second} if is_same else {first, second})


def test_the_same_step_on_another_occasion_is_another_rule(shop):
    rules = {"Always run the tests before you commit", "Always run the tests before you deploy"}
    shop.say(*sorted(rules))
    assert set(shop.texts()) == rules
