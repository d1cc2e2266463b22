"""The commits that a session made, as its `git` commands and their output show them."""

import re
from collections.abc import Sequence

from ...sources.shell import Step, git_action, option_value, steps_of
from ...text.shorten import shorten
from .base import Call, Fact, Row, Table

# Not `commits`, which would hide the canned query of that name in Datasette.
_SQL = """
CREATE TABLE git_commits (
    tool_call_id INTEGER NOT NULL REFERENCES tool_calls (id),
    position INTEGER NOT NULL,  -- among the call's commits
    hash TEXT NOT NULL,  -- as many digits as the output gives; empty after a quiet commit
    subject TEXT NOT NULL,
    branch TEXT,
    PRIMARY KEY (tool_call_id, position)
) WITHOUT ROWID;
CREATE INDEX git_commits_by_hash ON git_commits (hash);
"""
_SUBJECT_LENGTH = 200
_COMMITTING = re.compile(r"commit|cherry-pick|revert|rebase|merge| am ")
# As in `[main (root-commit) 3fa85f6] Add tax`. Git translates the words in brackets.
_ANNOUNCEMENT = re.compile(r"\[([^\s\]]+)( [^\]\n]{1,40}?)? ([0-9a-f]{7,64})\] (.*)")
_AFTER_ANNOUNCEMENT = re.compile(rb"\n \d+ files? changed")
_NOTHING_DONE = re.compile(
    r"nothing (added )?to commit|no changes added|^(fatal|error):|无文件要提交", re.MULTILINE
)
_WHOLE_HASH = re.compile(r"\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b")


class Commits(Fact):
    table = Table("git_commits", ("tool_call_id",), migration=2, sql=_SQL)

    def returned(self, call: Call) -> Sequence[Row]:
        command, output = call.facts.command, call.row.output or b""
        if not command:
            return ()
        names_git = "git" in command and _COMMITTING.search(command)
        if not (names_git or (b" changed, " in output and _AFTER_ANNOUNCEMENT.search(output))):
            return ()
        steps, text = steps_of(command), output.decode()
        if all(step.effect == "looks" for step in steps):
            return ()  # It may be showing a log of someone else's commits.
        # A failed call counts too, since a push that fails does not undo the commit before it.
        commits = _announced(text)
        if not (commits or call.row.failed or _NOTHING_DONE.search(text)):
            commits = _quiet(steps, text)
        return [
            (call.row.place, position, hash_, shorten(subject, _SUBJECT_LENGTH), branch)
            for position, (hash_, subject, branch) in enumerate(commits)
        ]


def _announced(output: str) -> list[tuple[str, str, str | None]]:
    whole_hashes = _WHOLE_HASH.findall(output)
    commits = []
    for line in output.split("\n"):
        if found := _ANNOUNCEMENT.fullmatch(line.removeprefix("Output: ").strip()):
            branch, remark, short, subject = found.groups()
            longest = next((whole for whole in whole_hashes if whole.startswith(short)), short)
            commits.append((longest, subject, None if "HEAD" in f"{branch}{remark}" else branch))
    return commits


def _quiet(steps: list[Step], output: str) -> list[tuple[str, str, str | None]]:
    """Commits that Git did not announce, after `-q` or `| tail`. A later step may show the hash."""
    commits: list[tuple[str, str, str | None]] = []
    for step in steps:
        words = step.bare
        action = git_action(words) if words[:1] == ["git"] else ""
        if action == "commit" and "--dry-run" not in words:
            message = option_value(words, "-m", "--message", "-am", "-qm", "-qam", "-aqm", "-sm")
            if subject := (message or step.document or "").strip().partition("\n")[0]:
                logged = re.search(
                    rf"^\W*([0-9a-f]{{7,64}}) .*{re.escape(subject[:60])}", output, re.MULTILINE
                )
                commits.append((logged[1] if logged else "", subject, None))
        elif action == "rev-parse" and words[-1] == "HEAD" and commits and not commits[-1][0]:
            shown = re.findall(r"^[0-9a-f]{7,64}$", output, re.MULTILINE)
            if len(shown) == 1:
                commits[-1] = (shown[0], *commits[-1][1:])
    return commits
