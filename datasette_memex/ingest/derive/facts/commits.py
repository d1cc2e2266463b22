"""The commits that a session made, as its `git` commands and their output show them."""

import json
import re
from collections.abc import Sequence

from msgspec import Struct

from ....calls.edits import first_text
from ....calls.programs import git_action, option_value
from ....calls.shell import Step, steps_of
from ....text.shorten import shorten
from .base import Call, Fact, Row, Table

# Not `commits`, which would hide the canned query of that name in Datasette.
_SQL = """
CREATE TABLE git_commits (
    tool_call_id INTEGER NOT NULL REFERENCES tool_calls (id),
    position INTEGER NOT NULL,  -- among the call's commits
    hash TEXT NOT NULL,  -- as many digits as the output gives; empty if the session never showed it
    subject TEXT NOT NULL,
    branch TEXT,
    PRIMARY KEY (tool_call_id, position)
) WITHOUT ROWID;
CREATE INDEX git_commits_by_hash ON git_commits (hash);
"""
_SUBJECT_LENGTH = 200
_MOST_REMEMBERED = 12
_MOST_AWAITED = 100  # Each is compared with every line of a log.
_MOST_CALLS_TO_HASH = 12  # between a commit and a log that is trusted to show it
_COMMITTING = re.compile(r"commit|cherry-pick|revert|rebase|merge|pull")
# As in `[main (root-commit) 3fa85f6] Add tax`. Git translates the words in brackets.
_ANNOUNCEMENT = re.compile(
    r"^(?:Output:)? {0,3}\[([^\s\]]+)( [^\]\n]{1,40}?)? ([0-9a-f]{7,64})\] (.*\S)", re.MULTILINE
)
_AFTER_ANNOUNCEMENT = re.compile(rb"\n \d+ files? changed")
_NOTHING_TO_COMMIT = re.compile(r"nothing (added )?to commit|no changes added|无文件要提交")
_NOT_DONE = re.compile(
    r"^(fatal|error):|Aborting commit|(hook|script|pre-commit)\b.{0,60} (failed|exited)"
    r"|\.\.Failed$|^Command running in",
    re.MULTILINE,
)
_TEMPORARY = re.compile(r"(?<![\w.~])(?:/private)?/(?:tmp|var/folders)\b|\bmktemp\b")
_ONLY_OK = re.compile(r"(?:ok\b[^\n]{0,80}(?:\n|\Z)){1,5}")
_MESSAGE_OPTION = re.compile(r"-[aqsnv]*m|--message")
_QUIET_OPTION = re.compile(r"-[asnv]*q[a-z]*|--quiet")
_WHOLE_HASH = re.compile(r"\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b")
_LOGGED = re.compile(
    r"^(?:Output: )?[ *|/\\._-]*(?:([0-9a-f]{7,64}) (?:\([^)\n]*\) )?"  # --oneline
    r"|commit ([0-9a-f]{7,64}).*\n(?:\w+: .*\n)+\n {4})(.+)",
    re.MULTILINE,
)
_HEAD = re.compile(r"^([0-9a-f]{7,64})$|^ +[0-9a-f]{7,64}\.\.([0-9a-f]{7,64}) .* -> ", re.MULTILINE)


class Made(Struct, array_like=True):
    """A commit, or an attempt at one."""

    call: int
    position: int
    subject: str
    hash: str = ""
    branch: str | None = None
    is_certain: bool = True  # If not, it gets a row only once its hash is seen.
    is_merge: bool = False  # Git worded its subject, so `subject` is only near it.

    def row(self) -> Row:
        return self.call, self.position, self.hash, shorten(self.subject, _SUBJECT_LENGTH), self.branch


class Commits(Fact):
    table = Table("git_commits", ("tool_call_id",), sql=_SQL)

    latest: list[Made] = []
    awaiting_hash: list[Made] = []  # made quietly, by a merge or a rebase, or in the background

    def returned(self, call: Call) -> Sequence[Row]:
        command, output = call.facts.command, call.row.output or b""
        may_commit = bool(command) and bool(
            ("git" in command and _COMMITTING.search(command))
            or (b" changed, " in output and _AFTER_ANNOUNCEMENT.search(output))  # A script may commit.
        )
        is_tool = call.row.tool.endswith("git_commit")
        if not (may_commit or is_tool or self.awaiting_hash):
            return ()
        text, steps = output.decode(), steps_of(command)
        self.awaiting_hash = [
            each for each in self.awaiting_hash if call.row.place - each.call <= _MOST_CALLS_TO_HASH
        ]
        made: list[Made] = []
        if is_tool:
            made = _made_by_tool(call, text)
        elif _makes_scratch_repository(call, text):
            return ()
        elif may_commit and any(step.effect != "looks" for step in steps):  # else it shows others' commits
            made = self._made(call, steps, text)
        found = self._find_hashes(call.row.place, steps, text)
        found_here = {each.position for each in found if each.call == call.row.place}
        certain = [each for each in made if each.is_certain and each.position not in found_here] + found
        self.latest = [*self.latest, *certain][-_MOST_REMEMBERED:]
        return [each.row() for each in certain]

    def _made(self, call: Call, steps: list[Step], output: str) -> list[Made]:
        """A failed call counts too, since a push that fails does not undo the commit before it."""
        place = call.row.place
        made = [Made(place, 0, subject, hash_, branch) for hash_, subject, branch in _announced(output)]
        commit_steps = [step for step in _git_steps(steps, "commit") if "--dry-run" not in step.words]
        if len(made) < len(commit_steps) and not _NOTHING_TO_COMMIT.search(output):
            has_worked = not (call.row.failed or _NOT_DONE.search(output))
            is_filtered = any(step.after == "|" for step in steps) or "/dev/null" in call.facts.command
            # Some agents record no output, and a hook such as rtk's cuts it down to a word.
            is_filtered |= not (output or call.details.has_outcome) or _ONLY_OK.fullmatch(output) is not None
            subjects = {each.subject for each in made}
            for step in commit_steps:
                subject = _subject_of(step) or self._amended_subject(step)
                is_quiet = is_filtered or any(map(_QUIET_OPTION.fullmatch, step.words))
                if subject and subject not in subjects:
                    subjects.add(subject)
                    made.append(Made(place, 0, subject, is_certain=has_worked and is_quiet))
        merges = _git_steps(steps, "merge", "pull")
        made += [_merge(place, step) for step in merges[: output.count("Merge made by")]]
        if "Successfully rebased" in output:
            rebased = dict.fromkeys(each.subject for each in self.latest)
            made += [Made(place, 0, subject, is_certain=False) for subject in rebased]
        for position, each in enumerate(made):
            each.position = position
        # A new attempt takes the place of one that came to nothing.
        waiting = [each for each in self.awaiting_hash if each.is_certain or not made]
        waiting += [each for each in made if not each.hash]
        self.awaiting_hash = waiting[-_MOST_AWAITED:]
        return made

    def _amended_subject(self, step: Step) -> str:
        return self.latest[-1].subject if self.latest and "--amend" in step.words else ""

    def _find_hashes(self, place: int, steps: list[Step], output: str) -> list[Made]:
        """The waiting commits whose hashes this output shows."""
        if not self.awaiting_hash:
            return []
        shown = _announced(output)
        if _git_steps(steps, "log", "show"):
            shown += [(short or whole, subject, None) for short, whole, subject in _LOGGED.findall(output)]
        taken = {each.hash[:7] for each in self.latest}
        for commit in reversed(self.awaiting_hash):
            for hash_, subject, branch in shown:
                if hash_[:7] not in taken and _is_subject_of(commit, subject):
                    commit.hash, commit.branch = hash_, branch
                    commit.subject = subject if commit.is_merge else commit.subject
                    taken.add(hash_[:7])
                    break
        last = self.awaiting_hash[-1]
        if last.is_certain and not last.hash and place - last.call <= 1:
            last.hash = _head(steps, output, taken)
        found = [each for each in self.awaiting_hash if each.hash]
        self.awaiting_hash = [each for each in self.awaiting_hash if not each.hash]
        return found


def _git_steps(steps: list[Step], *actions: str) -> list[Step]:
    return [step for step in steps if step.bare[:1] == ["git"] and git_action(step.bare) in actions]


def _announced(output: str) -> list[tuple[str, str, str | None]]:
    """The hash, the subject and the branch of each."""
    announcements = _ANNOUNCEMENT.findall(output)
    if not announcements:
        return []
    whole_hashes = {whole[:7]: whole for whole in _WHOLE_HASH.findall(output)}
    commits = []
    for branch, remark, short, subject in announcements:
        whole = whole_hashes.get(short[:7], "")
        longest = whole if whole.startswith(short) else short
        commits.append((longest, subject, None if "HEAD" in f"{branch}{remark}" else branch))
    return commits


def _subject_of(step: Step) -> str:
    names = [word.partition("=")[0] for word in step.bare]
    message = option_value(step.bare, *filter(_MESSAGE_OPTION.fullmatch, names)) or step.document or ""
    return message.strip().partition("\n")[0][:_SUBJECT_LENGTH]


def _merge(place: int, step: Step) -> Made:
    if subject := _subject_of(step):
        return Made(place, 0, subject)
    words = step.bare
    names = [word for word in words[words.index(git_action(words)) + 1 :] if not word.startswith("-")]
    return Made(place, 0, " ".join(["Merge", *names[-1:]]), is_merge=True)


def _is_subject_of(commit: Made, logged: str) -> bool:
    """A log's format may put a date or a name beside the subject."""
    if commit.is_merge:
        return logged.startswith("Merge ") and commit.subject.rpartition(" ")[2] in logged
    subject = commit.subject
    return logged.startswith((f"{subject} (", f"{subject} <")) or f" {logged.rstrip()}".endswith(
        f" {subject}"
    )


def _head(steps: list[Step], output: str, taken: set[str]) -> str:
    """The hash of the newest commit, as `git rev-parse HEAD` or `git push` prints it."""
    asks = any(step.words[-1] == "HEAD" for step in _git_steps(steps, "rev-parse"))
    if not (asks or _git_steps(steps, "push")) or _git_steps(steps, "checkout", "switch", "pull", "rebase"):
        return ""
    hashes = [alone or pushed for alone, pushed in _HEAD.findall(output)]
    is_clear = len({each[:7] for each in hashes}) == 1 and hashes[0][:7] not in taken
    return max(hashes, key=len) if is_clear else ""


def _makes_scratch_repository(call: Call, output: str) -> bool:
    """Agents try things out in a new repository, whose commits are not the project's."""
    command = call.facts.command
    is_new = "git init" in command or "(root-commit)" in output
    return is_new and bool(_TEMPORARY.search(command)) and not _TEMPORARY.match(call.facts.folder)


def _made_by_tool(call: Call, output: str) -> list[Made]:
    """By Git's MCP server."""
    fields, hashes = json.loads(call.row.input), _WHOLE_HASH.findall(output)
    if call.row.failed or not hashes or not isinstance(fields, dict):
        return []
    return [Made(call.row.place, 0, first_text(fields, ("message",)).partition("\n")[0], hashes[0])]
