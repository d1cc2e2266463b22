"""A small history that the tests of the server, the plugin and the bridge share."""

from transcripts import History, assistant, chat, tool, user

MIGRATION = "aaaa1111-0000-4000-8000-000000000001"
CHINESE = "aaaa2222-0000-4000-8000-000000000002"
LONG = "12345678-0000-4000-8000-000000000003"
LONG_TEXT = " ".join(f"第{number}步 step{number}" for number in range(6000))
QUESTION = "Why does the orders migration deadlock?"
ANSWER = "It locks the table twice. I batched the backfill."


def write_sample(user_home):
    history = History(user_home / ".claude" / "projects")
    history.session(
        *chat(QUESTION, ANSWER),
        *tool("Bash", "ERROR: relation quokka is missing\n错误：连接超时", command="npm run migrate"),
        user("Thanks, ship it"),
        assistant("Shipped."),
        id=MIGRATION,
    )
    history.session(
        *chat("关于NestJS依赖注入的错误怎么解决", "把服务加到模块里。"), id=CHINESE, cwd="/work/博客"
    )
    history.session(*chat("Write out the runbook", LONG_TEXT), id=LONG)
    return history
