"""Reports that open as rules do."""

from datetime import UTC, datetime, timedelta

import pytest


@pytest.mark.parametrize(
    "report",
    [
        "when you rebase the conflicts come back",
        "when you commit the hooks run twice",
        "every time pip resolves dependencies my fan spins up",
        "whenever the migration runs, the replica lags",
        "after merging the release branch nobody could log in",
        "never works on staging",
        "never understood our release process",
        "don't really get the staging setup",
        "as I said the staging box ran out of disk",
        "you must be looking at the wrong branch",
        "use of sudo in the install script worries me",
        "每次合并代码都冲突",
        "每次重启都要重新登录",
        "每次跑完测试数据库里都留一堆脏数据",
        "下次发版估计又要延期",
        "备份文件只能恢复一部分",
        "用 pnpm 装依赖会提示版本冲突",
    ],
)
def test_a_report_is_not_told_however_often_it_comes(shop, report):
    shop.say(report)
    assert shop.texts() == []
    shop.say(report, report)
    assert shop.texts() == []


@pytest.mark.parametrize(
    "rule",
    [
        "when you rebase keep the merge commits",
        "before committing format with black",
        "when you add a migration you should also add a rollback",
        "whenever tests fail, show me the full output",
        "before you merge a branch, run the linter",
        "never hardcode staging URLs",
        "always address review comments in separate commits",
        "next time run the tests first",
        "每次提交代码前先跑测试",
        "每次发版都要更新文档",
        "每次新建分支都从 develop 拉",
        "部署只能走 CI",
    ],
)
def test_an_order_with_the_same_opening_is_told(shop, rule):
    shop.say(rule)
    assert shop.texts() == [rule]


def test_a_doubtful_one_is_proposed(shop):
    shop.say("每次切分支都得重装依赖")
    assert shop.texts("proposed") == ["每次切分支都得重装依赖"]


def test_a_report_ends_no_rule(shop):
    found, written = "Always squash feature branches", "Tag hotfix releases"
    shop.say(found)
    shop.memex.sync()
    shop.memex.remember(written, cwd="/work/shop")
    later = datetime.now(UTC) + timedelta(days=1)
    shop.say("we never squashed feature branches", "we never tagged hotfix releases", start=later)
    assert set(shop.texts()) == {found, written}


@pytest.mark.parametrize(
    ("rule", "later"),
    [
        ("Always run the tests before you commit", "before you commit no need to run the tests"),
        ("以后都用 pnpm 装依赖", "这个项目不能用 pnpm 装依赖"),
        ("每次提交代码前先跑测试", "每次提交代码前不用跑测试"),
        ("每次发版都要更新文档", "每次发版不需要更新文档"),
    ],
)
def test_a_release_ends_a_rule_however_it_opens(shop, rule, later):
    shop.say(rule, rule, later)
    assert rule in shop.texts("retired")


@pytest.mark.parametrize(
    ("prompt", "rule"),
    [
        ("never embed credentials in the docker image", "never embed credentials in the docker image"),
        ("right. House rule while you're here: no unwrap() outside tests.", "no unwrap() outside tests"),
        ("one ground rule for this repo: plain SQL only", "plain SQL only"),
        ("No. You never run kubectl against prod, that goes through Argo.", "never run kubectl against prod"),
        ("keys and tokens must never be committed", "keys and tokens must never be committed"),
        ("we're HIPAA, patient names and DOBs must never go in logs", "names and DOBs must never go in logs"),
        ("cool. fyi never touch db/schema.rb by hand", "never touch db/schema.rb by hand"),
        ("Ask me before adding any new crate", "before adding any new crate"),
        ("提交吧。对了 不要直接往master推，都走MR", "不要直接往master推，都走MR"),
        ("立个规矩：金额一律用整数", "金额一律用整数"),
    ],
)
def test_a_plain_rule_needs_saying_only_once(shop, prompt, rule):
    shop.say(prompt)
    [text] = shop.texts()
    assert rule in text


@pytest.mark.parametrize(
    "prompt",
    [
        "the release date must never be before the start date",
        "you never update the docs, you should know that",
        "the balance must never go negative",
        "you never run tests before committing",
        "you never deploy to prod, I always end up doing that",
        "that migration should never have been merged",
    ],
)
def test_what_may_be_a_requirement_or_a_reproach_is_only_proposed(shop, prompt):
    shop.say(prompt)
    assert shop.texts() == []
    assert [text for text in shop.texts("proposed") if prompt.startswith(text)]


@pytest.mark.parametrize(
    "prompt",
    [
        "business rule: orders over 50 ship free",
        "the house rule page is blank",
        "notifications must never be pushed at night",
    ],
)
def test_a_rule_of_the_product_is_none(shop, prompt):
    shop.say(prompt)
    assert shop.texts() == []


def test_rules_for_two_sides_stay_apart(shop):
    rules = ["以后前端用 pnpm", "以后后端用 pnpm"]
    shop.say(*rules)
    assert sorted(shop.texts()) == rules
