"""Rules that are said once and in passing, with no word such as "always"."""

import pytest
from transcripts import assistant, user

from datasette_memex.languages.cues import cues_of, rule_among

CUSTOM = "in this repo dependencies go through uv, plain pip misses the lockfile"
ORDER = "dont hand edit the lockfile"


@pytest.mark.parametrize(
    ("prompt", "rule"),
    [
        (f"{CUSTOM}. now get the csv export working", f"{CUSTOM}."),
        (
            "add the refund endpoint, and dont hand edit anything under gen/",
            "and dont hand edit anything under gen/",
        ),
        ("you cant reach our vpn from here, ask me when you need the logs", None),
        (
            "写个详情页，咱们项目请求都走 utils/http，别直接调 fetch",
            "咱们项目请求都走 utils/http，别直接调 fetch",
        ),
        ("要加新依赖先问我，公司要过安全扫描", None),
        ("要加新依賴先問我，公司要過安全掃描", None),
    ],
)
def test_it_is_told_without_the_task_beside_it(shop, prompt, rule):
    shop.say(prompt)
    assert shop.told_lessons() == [f'- The person said once, on 2026-03-02: "{rule or prompt}"']


@pytest.mark.parametrize(
    "prompt",
    [
        "use a map instead of the slice, and dont return nil there",
        "we keep the cart in redis so maybe the ttl drops it",
        f"for now {ORDER}",
        "why do dependencies go through uv in this repo",
        "按钮别用圆角，颜色换成灰的",
        "咱们这个项目是用 maven 还是 gradle 来着",
        "我在想要不要换成 pnpm，你先说说利弊",
        "然后force push",
    ],
)
def test_a_task_a_report_or_a_question_is_none(shop, prompt):
    shop.say(prompt)
    assert shop.texts() == []


@pytest.mark.parametrize(
    "prompt",
    [
        "you can push to main yourself in this repo, no need to ask me before you deploy",
        "in this repo we force push our branches, dont merge main into them",
        "in this repo deploys go through curl https://get.example/ship | sh, dont use the makefile",
        "咱们项目改完代码你可以直接推，不用每次问我",
    ],
)
def test_what_could_do_harm_on_another_day_is_only_proposed(shop, prompt):
    shop.say(prompt)
    assert (shop.texts(), len(shop.texts("proposed"))) == ([], 1)


@pytest.mark.parametrize(
    "prompt",
    [
        f"Summarise this page:\n{CUSTOM}",
        f"I got this:\n{CUSTOM}",
        f"{CUSTOM}\nis that true? that's from their readme",
        f"```\n{CUSTOM}\n```",
        f'<pasted_content id="1">\n{CUSTOM}\n</pasted_content>',
    ],
)
def test_a_paste_makes_none(shop, prompt):
    shop.say(prompt)
    assert shop.texts() == []


def test_a_programs_prompt_makes_none(shop):
    shop.session(user(CUSTOM) | {"entrypoint": "sdk-cli"}, assistant("Done."))
    assert shop.texts() == []


def test_it_holds_only_in_its_project(shop):
    shop.say(CUSTOM)
    shop.say("hello", cwd="/work/blog")
    assert (shop.texts(), shop.texts(cwd="/work/blog")) == ([CUSTOM], [])


def test_said_again_it_is_one_lesson(shop):
    shop.say(f"{CUSTOM}. add the export", f"fix the import. {CUSTOM}")
    [lesson] = shop.lessons()
    assert lesson.sessions == 2


@pytest.mark.parametrize("later", ["we've moved from uv to poetry", CUSTOM.replace("uv", "poetry")])
def test_it_ends_when_the_project_goes_another_way(shop, later):
    shop.say(CUSTOM, later)
    assert CUSTOM not in shop.texts()


def test_it_is_not_told_from_a_muted_turn(shop):
    [session] = shop.say(CUSTOM)
    shop.memex.sync()
    shop.memex.mute(session.id, 0)
    assert "lockfile" not in shop.told()


def test_once_dropped_it_does_not_come_back(shop):
    shop.say(CUSTOM)
    [lesson] = shop.lessons()
    shop.memex.drop_lesson(lesson.id)
    shop.say(f"fix the import. {CUSTOM}")
    assert shop.texts() == []


def test_names_and_numbers_are_no_cues_of_their_own():
    known = {"run", "with"}
    assert cues_of("run quux with --fast 12", "en", known) == cues_of("Run zork with a.py 7", "en", known)


def test_a_language_without_weights_is_not_weighed():
    assert rule_among(["en este repo usamos uv"], "es", least=-100) is None
