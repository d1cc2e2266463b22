"""A rule that no longer holds is not told, however the person says so."""

from datetime import UTC, datetime, timedelta

import pytest
from transcripts import user

PNPM = "Always use pnpm, never npm."
LEFT_BEHIND = [
    (PNPM, "We've moved to bun."),
    (PNPM, "heads up, we switched to bun today. fix the login test"),
    (PNPM, "We use bun now."),
    ("Remember: use styled-components for styling.", "We moved from styled-components to Tailwind."),
    ("Remember: format dates with moment.", "We replaced moment with dayjs last week."),
    ("Remember: deploy with ./scripts/deploy.sh", "deploy.sh is gone, we deploy with GitHub Actions now"),
    ("Remember: branch off develop.", "we got rid of develop"),
    ("Remember: never use yarn.", "We moved to yarn."),
    ("From now on use Node 18.", "We upgraded to Node 22."),
    ("记住：这个项目用 pnpm，不要用 npm。", "项目已经迁移到 bun 了，帮我改下 CI"),
    ("记住：ORM 用 MyBatis。", "我们把 MyBatis 换成 JPA 了"),
    ("以后日志统一用 logrus。", "logrus 已经弃用了"),
    ("记住：测试服务器是 root@10.0.0.5", "测试服务器换成 10.0.0.9 了"),
    ("记住：提交信息用中文。", "以后 commit message 用英文"),
    ("Remember: commit messages in English.", "以后提交信息用中文"),
    ("记住：部署到测试环境用 root@10.0.0.5", "测试机迁到 10.0.0.9 了，重新发一下"),
    ("以后日志统一用 logrus。", "日志库我们换成 zap 了"),
    ("Remember: track experiments with wandb.", "The lab stopped paying for wandb, we're using mlflow now."),
    ("Remember: deploy with git push heroku main", "We're off Heroku, everything is on Fly now."),
    (PNPM, "Мы перешли на bun."),
    (PNPM, "Wir sind auf bun umgestiegen."),
    (PNPM, "On est passé à bun."),
    (PNPM, "Hemos migrado a bun porque es más rápido."),
    (PNPM, "Nós migramos para o bun, não é mais como antes."),
    (PNPM, "Siamo passati a bun, che è più veloce."),
]
STILL_HOLDS = [
    (PNPM, "Have we moved to bun?"),
    (PNPM, "If we switched to bun the build would be faster."),
    (PNPM, "We haven't moved to bun."),
    (PNPM, "you switched to npm again"),
    (PNPM, "We've moved to a monorepo."),
    (PNPM, "We moved from npm to pnpm."),
    (PNPM, "We upgraded pnpm to 10."),
    (PNPM, "I removed pnpm from the Dockerfile."),
    ("Never push to develop.", "I switched to develop."),
    ("Always run the tests before committing.", "We dropped the flaky tests."),
    ("Remember: format dates with dayjs.", "We replaced moment with dayjs."),
    ("Remember: use Redux for state.", "We removed the Redux logger middleware."),
    ("Remember: use uv for dependencies.", "I moved the dependencies to pyproject.toml."),
    ("Remember: the test server runs Node 22.", "The test server moved to 10.0.0.9"),
    ("Remember: use uv for dependencies.", "I removed the dependencies."),
    ("以后日志统一用 logrus。", "我把日志级别改成 debug 了"),
    ("记住：用 pnpm", "你怎么又换成 npm 了"),
    ("Remember: write commit messages in English.", "Remember: write comments in English."),
]
CASES = [*((*pair, False) for pair in LEFT_BEHIND), *((*pair, True) for pair in STILL_HOLDS)]


@pytest.mark.parametrize(("rule", "later", "holds"), CASES)
def test_a_found_rule(shop, rule, later, holds):
    shop.say(rule, later)
    assert any(text in rule for text in shop.texts()) is holds


@pytest.mark.parametrize(("later", "holds"), [("We've moved to bun.", False), ("We moved to pnpm.", True)])
def test_a_written_rule(shop, later, holds):
    shop.memex.sync()
    shop.memex.remember(PNPM, cwd="/work/shop")
    shop.session(user(later), start=datetime.now(UTC) + timedelta(hours=1))
    assert shop.texts() == [PNPM] * holds


@pytest.mark.parametrize(
    "sayings",
    [
        ["Always run the slow database tests with tox.", "Always run the slow database tests with nox."],
        ["Remember: use port 3000 for the dev server", "use port 4000 for the dev server now"],
        ["记住：提交信息用中文。", "以后 commit message 都用中文写"],
    ],
)
def test_only_the_later_of_two_wordings_is_told(shop, sayings):
    shop.say(*sayings)
    [text] = shop.texts()
    assert text in sayings[1]
