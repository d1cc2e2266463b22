"""What one session asked, did and left open. What its subagents did counts as its own."""

import json
import re
import sqlite3
from collections import Counter

from ...calls.edits import command_of, first_text
from ...calls.shell import steps_of
from ...calls.tasks import TaskList
from ...db.ids import RowId
from ...models.work import Commit, PullRequest
from ...text.paths import relative_to
from ..turns import Turn
from .turns import ALL_TIME, Period

IS_ORIGINAL_CALL = "tool_calls.id NOT IN (SELECT id FROM copied_calls)"
_OUTSIDE = re.compile(r"[/~]|[A-Za-z]:")
_WORKTREE = re.compile(r"/\.(?:claude/)?worktrees/[^/]+")

_WITH_SUBAGENTS = """
WITH RECURSIVE family (id, number) AS (
    SELECT id, number FROM sessions WHERE number = :number
    UNION SELECT sessions.id, sessions.number FROM family CROSS JOIN sessions ON parent_id = family.id
)
"""
_PLAN_CALLS = f"""{_WITH_SUBAGENTS}
SELECT plans.kind, tool_call_id
FROM family CROSS JOIN plans ON {RowId.in_session_sql("tool_call_id", "number")}
CROSS JOIN tool_calls ON tool_calls.id = tool_call_id CROSS JOIN messages ON messages.id = message_id
WHERE NOT withdrawn AND (number = :number OR tool = 'TaskUpdate') ORDER BY tool_calls.timestamp, tool_call_id
"""
_TASK_CALLS = """
SELECT coalesce(original_id, tool_call_id) FROM plans LEFT JOIN copied_calls ON id = tool_call_id
WHERE tool_call_id BETWEEN ? AND ? AND kind != 'plan' ORDER BY tool_call_id
"""
_PLAN_AS_PROMPT = "SELECT content FROM messages WHERE id BETWEEN ? AND ? AND origin = 'plan' ORDER BY id DESC"
_LAST_CALL = "SELECT kind, input FROM tool_calls WHERE message_id BETWEEN ? AND ? ORDER BY id DESC LIMIT 1"


def changed_files(db: sqlite3.Connection, session_number: int, period: Period = ALL_TIME) -> list[str]:
    """Most often changed first. Those in the session's folder come before the others, relative to it."""
    rows = _facts(db, "touched_files", "path", session_number, period, "edited AND typeof(output) != 'null'")
    (cwd,) = db.execute("SELECT cwd FROM sessions WHERE number = ?", (session_number,)).fetchone()
    folder = cwd.replace("\\", "/")
    counts = Counter(relative_to(without_worktree(row["path"]), without_worktree(folder)) for row in rows)
    return sorted(counts, key=lambda path: (_OUTSIDE.match(path) is not None, -counts[path]))


def without_worktree(path: str) -> str:
    """A path in a worktree inside its repository, as the repository has it."""
    return _WORKTREE.sub("", path)


def session_commits(db: sqlite3.Connection, session_number: int, period: Period = ALL_TIME) -> list[Commit]:
    """Oldest first, without those that it then amended or rebased. A subagent's carry its session's id."""
    rows: list[sqlite3.Row] = []
    for row in _facts(db, "git_commits", "hash, subject, branch, input", session_number, period):
        for replaced in _rewritten_by(row, rows)[-1:]:
            rows.remove(replaced)
        rows.append(row)
    return [as_commit(row, own=RowId.session(row["message_id"]) == session_number) for row in rows]


def _rewritten_by(commit: sqlite3.Row, earlier: list[sqlite3.Row]) -> list[sqlite3.Row]:
    """The commits that this one may stand in for."""
    if "--amend" not in commit["input"] and "rebase" not in commit["input"]:
        return []
    words = {word for step in steps_of(command_of(json.loads(commit["input"]))) for word in step.words}
    if "--amend" in words:
        own = [row for row in earlier if row["session_id"] == commit["session_id"]]
        return [row for row in own if not commit["branch"] or row["branch"] in (commit["branch"], None)]
    is_rebased = "rebase" in words or "--rebase" in words
    return [row for row in earlier if is_rebased and row["subject"] == commit["subject"]]


def as_commit(row: sqlite3.Row, *, own: bool = False) -> Commit:
    place, session = RowId.place(row["message_id"]), None if own else row["session_id"]
    return Commit(row["hash"], row["subject"], place, row["tool_index"], row["branch"], session)


def session_pull_requests(
    db: sqlite3.Connection, session_number: int, period: Period = ALL_TIME
) -> list[PullRequest]:
    found: dict[str, PullRequest] = {}
    for row in _facts(db, "pull_requests", "url, title, branch", session_number, period):
        session = None if RowId.session(row["message_id"]) == session_number else row["session_id"]
        place = RowId.place(row["message_id"])
        if row["title"] or row["url"] not in found:
            found[row["url"]] = PullRequest(
                row["url"], place, row["tool_index"], row["title"], row["branch"], session
            )
    return list(found.values())


def _facts(
    db: sqlite3.Connection, table: str, columns: str, number: int, period: Period, condition: str = "1"
) -> list[sqlite3.Row]:
    query = f"""{_WITH_SUBAGENTS}
        SELECT {columns}, session_id, message_id, tool_index
        FROM family CROSS JOIN {table} ON {RowId.in_session_sql("tool_call_id", "number")}
        CROSS JOIN tool_calls ON tool_calls.id = tool_call_id
        WHERE {condition} AND timestamp BETWEEN :since AND :until AND {IS_ORIGINAL_CALL}
        ORDER BY timestamp, tool_call_id
    """
    return db.execute(query, {"number": number, **period._asdict()}).fetchall()


def open_tasks(db: sqlite3.Connection, session_number: int) -> list[str]:
    calls = db.execute(_PLAN_CALLS, {"number": session_number}).fetchall()
    whole_lists = [call for kind, call in calls if kind == "tasks"]
    tasks = TaskList()
    for call in [*(call for kind, call in calls if kind == "task"), *sorted(whole_lists)[-1:]]:
        arguments, output = db.execute(
            "SELECT input, output FROM tool_calls WHERE id = ?", (call,)
        ).fetchone()
        tasks.follow(json.loads(arguments), output or "")
    return tasks.still_open()


def task_calls(db: sqlite3.Connection, session_number: int) -> list[int]:
    """The ids of the calls that set its tasks, in order. A copy has the id of its original."""
    return [call for (call,) in db.execute(_TASK_CALLS, RowId.range(session_number))]


def latest_plan(db: sqlite3.Connection, session_number: int) -> str | None:
    """The last plan that was not turned down, or the one that the session was started to carry out."""
    plans = [call for kind, call in db.execute(_PLAN_CALLS, {"number": session_number}) if kind == "plan"]
    if plans:
        (arguments,) = db.execute("SELECT input FROM tool_calls WHERE id = ?", (max(plans),)).fetchone()
        return first_text(json.loads(arguments), ("plan",))
    row = db.execute(_PLAN_AS_PROMPT, RowId.range(session_number)).fetchone()
    return row[0] if row else None


def proposed_plan(db: sqlite3.Connection, turn: Turn) -> str:
    """The plan on which a turn stops. Claude Code marks it as declined even if a new session takes it up."""
    call = db.execute(_LAST_CALL, (turn.request_id, turn.last_id)).fetchone()
    if not (turn.was_overtaken and call and call["kind"] == "plan"):
        return ""
    return first_text(json.loads(call["input"]), ("plan",))
