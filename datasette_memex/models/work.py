"""The record of the work: files, commits, fixes and activity."""

from ..wording import Note
from .outcomes import Ending, TurnStatus, status_text
from .record import Record


class FileChange(Record):
    """One successful call that changed a file."""

    version: int  # counts from 1 over all of the file's changes, whatever the filters
    session_id: str
    message_index: int
    tool_index: int
    timestamp: str
    request: str  # the prompt that led to it, on one line
    summary: str  # such as `Edit src/app.ts +4 −3`
    source: str  # the agent
    parent_session_id: str | None = None  # set if a subagent made it
    worktree_path: str | None = None  # where the file was, if that is not the history's `path`
    former_path: str | None = None  # where it was, if it has been renamed since
    diff: str | None = None  # short, unless asked for whole: lines that start with `+`, `-`, ` ` or `@@`
    status: TurnStatus | None = None  # set if its turn was later refuted or reverted


class FileHistory(Record):
    path: str
    changes: list[FileChange]  # newest first
    versions: int  # how many there are in all
    next_offset: int | None = None
    notes: list[Note] = []


class FileVersion(Record):
    """A file as one change left it."""

    path: str
    version: int
    content: str
    complete: bool  # `content` has the file's own bytes. If not, a note says what is missing
    versions: int
    change: FileChange
    notes: list[Note] = []


class BlamedLine(Record):
    """A line, with the latest edit that wrote it if there is one."""

    line: int  # counts from 1
    text: str
    session_id: str | None = None
    message_index: int | None = None
    tool_index: int | None = None
    timestamp: str | None = None
    source: str | None = None
    request: str | None = None
    reason: str | None = None  # the agent's last words before the edit
    status: TurnStatus | None = None  # set if that turn was later refuted or reverted
    written_before: bool = False  # an earlier edit wrote this line too

    @property
    def edit(self) -> tuple[str | None, int | None, int | None]:
        """The same for all lines that one call wrote."""
        return self.session_id, self.message_index, self.tool_index


class Blame(Record):
    path: str
    lines: list[BlamedLine]
    notes: list[Note] = []


class Commit(Record):
    hash: str  # as far as the transcript gives it; empty if the session never showed it
    subject: str
    message_index: int  # with `tool_index`, the call that made it
    tool_index: int
    branch: str | None = None
    session_id: str | None = None  # left out where it is listed under that session


class PullRequest(Record):
    url: str
    message_index: int
    tool_index: int
    title: str | None = None
    branch: str | None = None
    session_id: str | None = None  # left out where it is listed under that session


class Fix(Record):
    """What was done between an error and the proof that it was gone."""

    error: str  # its telling line
    steps: list[str]  # summaries of the commands and edits that changed something
    session_id: str
    message_index: int  # of the proof
    timestamp: str
    passed: str | None = None  # the call that then worked; None if the person said that it was fixed
    explanation: str | None = None  # in the assistant's words
    failed: str | None = None  # the call that failed, where it differs from `passed`


class Replacement(Record):
    """The turn that took the place of a refuted or reverted one."""

    message_index: int  # of the request
    request: str
    outcome: str
    session_id: str | None = None  # set if it is in a session that resumed this one


class Turn(Record):
    message_index: int  # of the request
    timestamp: str
    request: str
    outcome: str  # its conclusion, else the assistant's last words in it; empty if it said nothing
    status: TurnStatus | None = None  # None if the transcript does not show it
    ending: Ending | None = None  # why it is unfinished
    replaced_by: Replacement | None = None

    @property
    def mark(self) -> str:
        return status_text(self.status, self.ending)


class SessionActivity(Record, kw_only=True):
    session_id: str
    title: str
    running: bool = False  # The agent is in the middle of the last turn.
    achieved: str | None = None  # in a stand-up, if anything was
    turns: list[Turn]  # oldest first
    omitted_turns: int = 0
    files: list[str] = []  # changed, most often first; relative to the project where they are in it
    omitted_files: int = 0
    commits: list[Commit] = []
    omitted_commits: int = 0
    pull_requests: list[PullRequest] = []
    open_tasks: list[str] = []
    omitted_tasks: int = 0
    plan: str | None = None  # the start of the latest


class ProjectActivity(Record):
    name: str  # the project's label, which tells two of one name apart
    path: str
    sessions: list[SessionActivity]  # newest first
    omitted_sessions: int = 0
    automated_sessions: int = 0  # started by programs, and only counted


class Activity(Record):
    projects: list[ProjectActivity]  # newest first
    since: str | None = None
    until: str | None = None
    next_offset: int | None = None
    notes: list[Note] = []
