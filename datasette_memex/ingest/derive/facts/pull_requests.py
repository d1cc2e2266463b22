"""The pull requests that a session opened."""

import json
import re
from collections.abc import Sequence
from itertools import chain, pairwise, repeat

from ....calls.edits import first_text
from ....calls.programs import option_value
from ....calls.shell import steps_of
from ....text.shorten import shorten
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
_PROGRAMS = ("gh", "glab", "tea")
_OPENING = (("pr", "create"), ("mr", "create"))
_OPENING_TOOLS = ("create_pull_request", "create_merge_request")
_URL = re.compile(r"https?://(?!api\.)[\w.:-]+/[\w./-]{1,200}?/(?:pulls?|merge_requests|pull-requests)/\d+")
_BRANCH = re.compile(r"Creating (?:draft )?(?:pull|merge) request for (\S+) into")


class PullRequests(Fact):
    table = Table("pull_requests", ("tool_call_id",), sql=_SQL)

    urls: list[str] = []  # Claude Code repeats its link to a pull request.

    def returned(self, call: Call) -> Sequence[Row]:
        if " create" in call.facts.command:
            return self._by_command(call)
        if call.row.tool.endswith(_OPENING_TOOLS) and not call.row.failed:
            return self._by_tool(call)
        return ()

    def linked(self, url: str, last_call: int) -> Sequence[Row]:
        if url in self.urls or not url.startswith(("https://", "http://")):
            return ()
        self.urls.append(url)
        return [(last_call, url, None, None)]

    def _by_command(self, call: Call) -> Sequence[Row]:
        """A failed call counts too, since the step that failed may be a later one."""
        commands = [step.bare for step in steps_of(call.facts.command) if _opens(step.bare)]
        output = (call.row.output or b"").decode() if commands else ""
        if "already exists" in output:
            return ()
        # Each prints its URL alone on a line, unless a script words it.
        lines = (line.strip() for line in output.split("\n"))
        urls = list(dict.fromkeys(filter(_URL.fullmatch, lines)))
        if not (urls or call.row.failed):
            urls = _URL.findall(output)[-1:]
        rows = []
        for words, url, named in zip(
            commands, urls, chain(_BRANCH.findall(output), repeat("")), strict=False
        ):
            branch = option_value(words, "--head", "-H", "--source-branch") or named
            rows.append(self._opened(call, url, option_value(words, "--title", "-t"), branch))
        return rows

    def _by_tool(self, call: Call) -> Sequence[Row]:
        fields, found = json.loads(call.row.input), _URL.search((call.row.output or b"").decode())
        if not (found and isinstance(fields, dict)):
            return ()
        title, branch = first_text(fields, ("title",)), first_text(fields, ("head", "source_branch"))
        return [self._opened(call, found[0], title, branch)]

    def _opened(self, call: Call, url: str, title: str, branch: str) -> Row:
        self.urls.append(url)
        return call.row.place, url, shorten(title, _TITLE_LENGTH) or None, branch or None


def _opens(words: list[str]) -> bool:
    """An option such as `-R` may come before the subcommand."""
    return bool(words) and words[0] in _PROGRAMS and any(pair in _OPENING for pair in pairwise(words[:6]))
