"""How the index's tables read in Datasette."""

from typing import Any

from ..db.schema import BOOKKEEPING_TABLES

# Replies mix all of these, so one denied table closes the routes.
CONTENT_TABLES = (
    *("projects", "sessions", "messages", "tool_calls", "asides"),
    *("touched_files", "git_commits", "pull_requests", "plans", "fixes"),
    *("lessons", "stumbles", "runs", "sayings"),
)


def table_settings(own: dict[str, Any] | None) -> dict[str, dict[str, Any]]:
    """The defaults to go under the user's `own` settings for the database."""
    tables = _defaults()
    for name, theirs in ((own or {}).get("tables") or {}).items():
        if "sort" in (theirs or {}):  # Datasette refuses both at once.
            tables.get(name, {}).pop("sort_desc", None)
    return tables


def _defaults() -> dict[str, dict[str, Any]]:
    """A new copy each time, since Datasette merges the user's metadata into it."""
    return {
        "projects": {
            "description": "Working directories. A worktree counts as its repository.",
            "label_column": "label",
            "sort_desc": "updated_at",
            "columns": {"session_count": "Without subagents", "label": "The name, made unique: work/shop"},
        },
        "sessions": {
            "description": "Conversations. A subagent is a session with a parent.",
            "label_column": "title",
            "sort_desc": "updated_at",
            "facets": ["project_id", "source", "branch"],
            "columns": {
                "updated_at": "Time of the last message, in UTC",
                "source": "The coding agent",
                "machine": "Where it ran",
                "remote": "Its git repository",
                "summary_by": "transcript, model or person",
                "preview": "The start of the first request, or the heading of its plan",
                "cwd": "Where to resume it",
                "path": "Where its transcript was last seen",
                "automated": "1 if a program started it",
                "is_copy": "1 if it only repeats other sessions",
                "copied_from": "The session whose history it took over",
            },
        },
        "messages": {
            "description": "What the person and the assistant said.",
            "label_column": "message_index",
            "facets": ["type"],
            "columns": {
                "message_index": "Place in the session, from 0",
                "origin": "How a user message came about: typed, queued, answer, ...",
                "withdrawn": "1 if the agent later took it back",
                "uid": "The agent's own id, shared by copies in resumed sessions",
            },
        },
        "tool_calls": {
            "description": "Commands, edits and other tool calls, with their output.",
            "label_column": "summary",
            "facets": ["tool", "failed"],
            "columns": {
                "tool_index": "Place among its message's calls, from 0",
                "recalls": "1 for a call to Memex, whose output is not kept",
                "subagent_id": "The session that it started",
            },
        },
        "asides": {
            "description": "Searchable text that is no message, such as thinking or another agent's words.",
            "facets": ["kind"],
        },
        "touched_files": {"description": "Files that tool calls read or edited.", "facets": ["edited"]},
        "git_commits": {
            "description": "Commits that a call made.",
            "facets": ["branch"],
            "columns": {"hash": "As many digits as the output gave; empty after a quiet commit"},
        },
        "pull_requests": {"description": "Pull requests that a call opened."},
        "plans": {
            "description": "Calls that set a task list (tasks), one task (task) or a plan (plan).",
            "facets": ["kind"],
        },
        "secret_sightings": {"hidden": True},
        "fixes": {
            "description": "Errors after which something was changed and the same thing worked.",
            "columns": {
                "tool_call_id": "The call that failed; null if the person pasted the error",
                "first_step_id": "The first call that changed something",
                "last_step_id": "The last call that changed something",
                "passed_call_id": "The call that then worked; null if the person said that it was fixed",
                "signature": "The same for errors that differ only in paths, numbers and times",
            },
        },
        "lessons": {
            "description": "Pitfalls, recipes and rules as they were found, without the person's choices.",
            "label_column": "text",
            "facets": ["kind", "status"],
        },
        "stumbles": {"description": "Failures of the environment or of usage.", "facets": ["cause"]},
        "runs": {"description": "The last run of each form of command in a session.", "facets": ["purpose"]},
        "sayings": {"description": "Clauses that the person typed, among which rules are sought."},
        **{
            f"copied_{kind}": {"description": f"Rows of {table} that a resume or a fork repeats."}
            for kind, table in (("messages", "messages"), ("calls", "tool_calls"), ("asides", "asides"))
        },
        **{name: {"hidden": True} for name in BOOKKEEPING_TABLES},
    }
