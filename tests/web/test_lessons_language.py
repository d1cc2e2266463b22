"""Found lessons on the Lessons page, in its language."""

import asyncio

from datasette.app import Datasette
from transcripts import user
from working import run

from datasette_memex.db.database import locate


def test_a_pitfall_is_shown_in_chinese_and_stays_english_elsewhere(home, history, memex):
    async def get(*paths):
        datasette = Datasette([str(locate(home))])
        await datasette.invoke_startup()
        return [await datasette.client.get(path, headers={"accept-language": "zh-CN"}) for path in paths]

    history.session(user("build"), *run("zig build", "bash: zig: command not found", fails=True))
    memex.sync()
    page, reply = asyncio.run(get("/-/memex/lessons", "/-/memex/lessons.json"))
    assert "这台机器上没有 <code>zig</code>（bash: zig: command not found）。" in page.text
    assert "`zig` is not available on this machine" in reply.text
