"""Rules that are said once and in passing, with no word such as "always"."""

import pytest
from transcripts import assistant, user

from datasette_memex.languages.cues import cues_of, weigh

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
        ("文案不要直接写在widget里，界面上的字都放arb文件，后面要做多语言的", None),
        ("没让你动的文件不要顺手改，diff搞这么大我怎么review", None),
        ("Write commit messages in the conventional style.", None),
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
        "for PROJ-123, dont hand edit anything under gen/",
        "for PR #412, dont squash the commits in this repo",
        "this week, dont deploy anything to prod",
        "周五之前，别动支付模块的代码",
        "旧的先留着别删 跑一周再说",
        "Merged. Deploy when you're ready.",
        "I'm not keen on the emoji. Leave them out of commit messages and replies.",
        "From now on the reminder email should go out on Thursdays rather than Fridays.",
        f"{CUSTOM}. except for the lambda folder",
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
        "in this repo we clean up with terraform destroy, dont leave stacks running",
        "in this repo we git clean -fdx before every build",
        "in this repo you merge your own PRs without review",
        "咱们项目测试库密码统一用 Abc12345，别改",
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
        f"from the vendor docs\n{CUSTOM}",
        f"// {CUSTOM}",
        "小周发我的：支付回调以服务端为准，前端不要自己改订单状态。",
        "We want idle alerts. Send them at once. Never alert for refrigerated units. Name the driver.",
        f'<pasted_content id="1">\n{CUSTOM}\n</pasted_content>',
    ],
)
def test_a_paste_makes_none(shop, prompt):
    shop.say(prompt)
    assert shop.texts() == []


def test_a_programs_prompt_makes_none(shop):
    shop.session(user(CUSTOM) | {"entrypoint": "sdk-cli"}, assistant("Done."))
    assert shop.texts() == []


def test_a_clear_one_outlasts_the_trial_of_a_plain_order(shop):
    shop.say(CUSTOM, *["hello"] * 12)
    assert shop.texts() == [CUSTOM]


def test_it_holds_only_in_its_project(shop):
    shop.say(CUSTOM)
    shop.say("hello", cwd="/work/blog")
    assert (shop.texts(), shop.texts(cwd="/work/blog")) == ([CUSTOM], [])


def test_said_again_it_is_one_lesson(shop):
    shop.say(f"{CUSTOM}. add the export", f"fix the import. {CUSTOM}")
    [lesson] = shop.lessons()
    assert (lesson.text, lesson.sessions) == (CUSTOM, 2)


@pytest.mark.parametrize(
    ("rule", "later", "old_way"),
    [
        (CUSTOM, "we've moved from uv to poetry", "through uv"),
        (CUSTOM, CUSTOM.replace("uv", "poetry"), "through uv"),
        (CUSTOM, "forget what i said about uv", "through uv"),
        ("in this repo dates go through moment", "in this repo dates go through dayjs", "moment"),
        ("以后提交信息前面都带上禅道单号，这次是 #2231", "禅道停用了，直接写改了啥就行", "带上禅道"),
        ("Remember: we use Moq for mocks", "legal objects so moq is out", "Moq"),
        ("数据处理统一用pandas，组里别人不会polars", "组里培训过了，pandas那条作废", "统一用pandas"),
        ("don't push straight to main", "pushing to main is fine from here on", "don't"),
        ("不要直接推送到 main 分支", "以后可以直接推送到 main 分支", "不要"),
        (
            "you cant reach our vpn from here, ask me when you need the logs",
            "you can reach the vpn now",
            "cant",
        ),
    ],
)
def test_it_ends_when_the_project_goes_another_way(shop, rule, later, old_way):
    shop.say(rule)
    assert old_way in " ".join(shop.texts())
    shop.say(later)
    assert old_way not in " ".join(shop.texts())


@pytest.mark.parametrize(
    ("rule", "later"),
    [
        ("Remember: never run migrations", "in this repo migrations go through me"),
        (CUSTOM, "never use pip"),
        (CUSTOM, "dont commit the lockfile"),
        ("Remember: run the lint check before you commit", "the lint check is fine now"),
        ("Remember: use pnpm", "pnpm 9 is out"),
        ("Remember: never use moq", "moq is out"),
        ("记住：别用 npm", "npm 不用了"),
    ],
)
def test_what_agrees_with_a_rule_or_only_names_its_subject_does_not_end_it(shop, rule, later):
    shop.say(rule, later)
    assert rule in shop.texts()


@pytest.mark.parametrize(
    "rule",
    [
        "for the legacy service, we use npm not pnpm",
        "if the build is red, dont merge anything into main",
        "in the mobile app, dont use npm",
        "除非我同意，不要改 migrations 目录",
    ],
)
def test_a_rule_is_not_told_without_its_condition(shop, rule):
    shop.say(rule)
    assert shop.texts() + shop.texts("proposed") == [rule]


def test_it_is_not_told_from_a_muted_turn(shop):
    [session] = shop.say(CUSTOM)
    shop.memex.sync()
    shop.memex.mute(session.id, 0)
    assert "lockfile" not in shop.told()


@pytest.mark.parametrize("again", [f"fix the import. {CUSTOM}", CUSTOM.partition(",")[0]])
def test_once_dropped_it_does_not_come_back(shop, again):
    shop.say(CUSTOM)
    [lesson] = shop.lessons()
    shop.memex.drop_lesson(lesson.id)
    shop.say(again)
    assert shop.texts() == []


def test_names_and_numbers_are_no_cues_of_their_own():
    known = {"run", "with"}
    assert cues_of("run quux with --fast 12", "en", known) == cues_of("Run zork with a.py 7", "en", known)


def test_a_language_without_weights_is_not_weighed():
    assert weigh([CUSTOM], "en") and weigh([CUSTOM], "es") is None
