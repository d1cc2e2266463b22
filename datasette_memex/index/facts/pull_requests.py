"""The pull requests that a session opened."""

import json
import re
from collections.abc import Sequence

from ...sources.edits import first_text
from ...sources.shell import option_value, steps_of
from ...text.shorten import shorten
from .base import Call, Fact, Row, Table

_SQL = """
CREATE TABLE pull_requests (
    tool_call_id INTEGER NOT NULL REFERENCES tool_calls (id),
    url TEXT NOT NULL,
    title TEXT,
    branch TEXT,  -- if the call names it
    PRIMARY KEY (tool_call_id, url)
) WITHOUT ROWID;
"""
_TITLE_LENGTH = 200
_OPENING_COMMANDS = (["gh", "pr", "create"], ["glab", "mr", "create"], ["tea", "pr", "create"])
_OPENING_TOOLS = ("create_pull_request", "create_merge_request")
_URL = re.compile(r"https?://(?!api\.)[\w.:-]+/[\w./-]{1,200}?/(?:pulls?|merge_requests|pull-requests)/\d+")
_BRANCH = re.compile(r"Creating (?:draft )?(?:pull|merge) request for (\S+) into")


class PullRequests(Fact):
    table = Table("pull_requests", ("tool_call_id",), migration=2, sql=_SQL)

    urls: list[str] = []  # Claude Code repeats its link to a pull request.

    def returned(self, call: Call) -> Sequence[Row]:
        if call.row.failed:
            return ()
        if "r create" in call.facts.command:
            commands = (step.bare for step in steps_of(call.facts.command))
            for words in commands:
                if words[:3] in _OPENING_COMMANDS:
                    title = option_value(words, "--title", "-t")
                    return self._opened(call, title, option_value(words, "--head", "-H", "--source-branch"))
        elif call.row.tool.endswith(_OPENING_TOOLS) and isinstance(
            fields := json.loads(call.row.input), dict
        ):
            title = first_text(fields, ("title",))
            return self._opened(call, title, first_text(fields, ("head", "source_branch")))
        return ()

    def linked(self, url: str, last_call: int) -> Sequence[Row]:
        if url in self.urls or not url.startswith(("https://", "http://")):
            return ()
        self.urls.append(url)
        return [(last_call, url, None, None)]

    def _opened(self, call: Call, title: str, branch: str) -> Sequence[Row]:
        output = (call.row.output or b"").decode()
        urls = _URL.findall(output)
        if not urls or "already exists" in output:
            return ()
        # A tool's reply starts with the new request, and a command prints it after any others.
        url = urls[-1] if call.facts.command else urls[0]
        self.urls.append(url)
        named = _BRANCH.search(output)
        branch = branch or (named[1] if named else "")
        return [(call.row.place, url, shorten(title, _TITLE_LENGTH) or None, branch or None)]
