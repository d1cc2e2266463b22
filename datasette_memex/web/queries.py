"""The canned queries, and the SQL functions through which they get the same answers as the routes."""

import sqlite3
import time

import msgspec

from ..api import Memex
from ..errors import BadRequest, NotFound
from ..index.readers import TIME_LIMIT_SECONDS
from ..query.arguments import CWD
from ..text.tokens import table_match
from ..wire.operations import RECENT, SEARCH, Operation

ROWS = 50

_SEARCH_HISTORY = """\
select
  json_extract(hit.value, '$.sessionId') as session_id,
  json_extract(hit.value, '$.messageIndex') as message_index,
  json_extract(hit.value, '$.projectName') as project_name,
  json_extract(hit.value, '$.type') as type,
  json_extract(hit.value, '$.tool') as tool,
  json_extract(hit.value, '$.timestamp') as timestamp,
  json_extract(hit.value, '$.snippet') as snippet,
  json_extract(hit.value, '$.content') as content,
  json_extract(hit.value, '$.score') as score,
  json_extract(hit.value, '$.toolIndex') as tool_index,
  (select memex_cwd_note(:cwd)) as note
from json_each(memex_search(:query, :cwd)) as hit
order by hit.key"""

_SESSION_WINDOW = """\
select session_id, message_index, type, timestamp, content
from messages
where session_id = (select memex_session_id(:session_id))
  and message_index >= cast(:offset as integer)
order by id
limit coalesce(nullif(max(cast(:limit as integer), 0), 0), 10)"""

_RECENT_SESSIONS = """\
select
  sessions.id, sessions.title, projects.name as project_name,
  sessions.message_count, sessions.updated_at, sessions.preview,
  (select memex_cwd_note(:cwd)) as note
from json_each(memex_recent(:cwd)) as recent
cross join sessions on sessions.id = json_extract(recent.value, '$.id')
join projects on projects.id = sessions.project_id
order by recent.key"""

_LIST_PROJECTS = """\
select id, name, path, session_count, updated_at
from projects
where session_count > 0
order by updated_at desc, id"""

QUERIES = {
    "search_history": {
        "title": "Search history",
        "description": f"The {ROWS} best matches, as Memex ranks them. A blank cwd means all projects.",
        "sql": _SEARCH_HISTORY,
    },
    "session_window": {
        "title": "Read a session",
        "description": "Messages of a session, by id or prefix. Blank means offset 0 and limit 10.",
        "sql": _SESSION_WINDOW,
    },
    "recent_sessions": {
        "title": "Recent sessions",
        "description": f"The {ROWS} latest sessions. A blank cwd means all projects.",
        "sql": _RECENT_SESSIONS,
    },
    "list_projects": {
        "title": "List projects",
        "description": "Every project, the most recently active first.",
        "sql": _LIST_PROJECTS,
    },
}


def cwd_note(memex: Memex, cwd: object) -> str | None:
    """What a reply would say of this `cwd`, such as that it matched no project."""
    try:
        notes = memex.views.notes_on({"cwd": CWD.read(cwd)})
    except BadRequest as error:
        notes = [error.note]
    return " ".join(map(str, notes)) or None


def add_functions(db: sqlite3.Connection, memex: Memex) -> None:
    """A function can raise no message that SQLite would show, so unusable arguments give no rows."""
    deadline = 0.0

    def start_clock(statement: str) -> None:
        nonlocal deadline
        if not statement.startswith("--"):  # SQLite's own, inside another
            deadline = time.monotonic() + TIME_LIMIT_SECONDS

    def listing(operation: Operation, key: str, **arguments: object) -> str:
        # Datasette looks at its clock every thousand steps, which is hundreds of searches.
        if time.monotonic() > deadline:
            db.interrupt()
            return "[]"
        try:
            return msgspec.json.encode(operation.call(memex, {**arguments, "limit": ROWS})[key]).decode()
        except BadRequest:
            return "[]"

    def session_id(prefix: object) -> str | None:
        try:
            return memex.views.session(str(prefix)).id if prefix else None
        except (BadRequest, NotFound):
            return None

    db.create_function("memex_cwd_note", 1, lambda cwd: cwd_note(memex, cwd))
    db.set_trace_callback(start_clock)
    db.create_function("memex_search", 2, lambda query, cwd: listing(SEARCH, "results", query=query, cwd=cwd))
    db.create_function("memex_recent", 1, lambda cwd: listing(RECENT, "sessions", cwd=cwd))
    db.create_function("memex_session_id", 1, session_id)
    # Datasette passes `?_search=` through this; the index holds Memex's tokens, not the raw words.
    db.create_function("escape_fts", 1, lambda search: table_match(str(search or "")))
