"""The database's tables, as numbered migrations. Released migrations never change; add another.

A fact's table is not here: its module in `ingest/derive/facts/` declares it.
"""

import sqlite3

APPLICATION_ID = 0x4D454D58  # "MEMX"

_TABLES = """
CREATE TABLE projects (
    id INTEGER PRIMARY KEY,  -- follows from the path
    name TEXT NOT NULL,
    path TEXT NOT NULL,
    session_count INTEGER NOT NULL DEFAULT 0,  -- without subagents
    updated_at TEXT,
    entry_count INTEGER NOT NULL DEFAULT 0  -- messages and tool calls
);
CREATE INDEX projects_recent ON projects (updated_at DESC);

CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    title TEXT NOT NULL,
    project_id INTEGER NOT NULL REFERENCES projects (id),
    updated_at TEXT NOT NULL,  -- time of the last message
    started_at TEXT NOT NULL,
    message_count INTEGER NOT NULL,
    tool_count INTEGER NOT NULL,
    source TEXT NOT NULL,
    branch TEXT,  -- the last one
    model TEXT,
    parent_id TEXT REFERENCES sessions (id),  -- set for a subagent; the parent may be missing
    summary TEXT NOT NULL,
    summary_by TEXT NOT NULL,  -- 'transcript', 'model' or 'person'
    tags TEXT NOT NULL,  -- JSON array
    preview TEXT NOT NULL,
    cwd TEXT NOT NULL,  -- where to resume it; unlike the project's path, may be a worktree
    path TEXT NOT NULL,  -- where its transcript was last seen
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cached_tokens INTEGER NOT NULL,
    automated INTEGER NOT NULL,  -- started by a program
    branches TEXT NOT NULL,  -- JSON array
    recall_turns TEXT NOT NULL,  -- JSON array of [first, last] message indexes of turns that called Memex
    own_title TEXT NOT NULL,  -- as its transcript names it
    record_title TEXT NOT NULL,  -- as record_titles names it
    own_summary TEXT,  -- made from its transcript alone; null while `summary` is that
    cwd_hash TEXT,  -- stands in for a working directory that is not known yet
    number INTEGER NOT NULL UNIQUE,
    log TEXT NOT NULL
);
CREATE INDEX sessions_any_case ON sessions (id COLLATE NOCASE);
CREATE INDEX sessions_recent ON sessions (parent_id, updated_at);
CREATE INDEX sessions_of_project ON sessions (project_id, parent_id, updated_at, number);
CREATE INDEX sessions_of_log ON sessions (log);
CREATE INDEX sessions_unplaced ON sessions (cwd_hash) WHERE cwd_hash IS NOT NULL;

CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    session_id TEXT NOT NULL REFERENCES sessions (id),
    message_index INTEGER NOT NULL,
    type TEXT NOT NULL,  -- 'user' or 'assistant'
    timestamp TEXT NOT NULL,
    origin TEXT,  -- how a user message came about: 'typed', 'queued', 'answer', ...
    withdrawn INTEGER NOT NULL,
    uid TEXT NOT NULL,  -- the agent's own id, which copies in other sessions share
    content TEXT NOT NULL
);
CREATE INDEX messages_of_session ON messages (session_id);

CREATE TABLE tool_calls (
    id INTEGER PRIMARY KEY,
    session_id TEXT NOT NULL REFERENCES sessions (id),
    message_id INTEGER NOT NULL REFERENCES messages (id),
    tool_index INTEGER NOT NULL,  -- place among its message's calls
    tool TEXT NOT NULL,
    summary TEXT NOT NULL,
    timestamp TEXT NOT NULL,
    failed INTEGER NOT NULL,
    recalls INTEGER NOT NULL,  -- a call to Memex: not searchable, and its output is not kept
    subagent_id TEXT,  -- the session that it started
    input TEXT NOT NULL,  -- JSON
    output TEXT  -- null until the call returns
);
CREATE INDEX tool_calls_of_session ON tool_calls (session_id);
CREATE INDEX tool_calls_of_message ON tool_calls (message_id);

-- Searchable text that is no message. Place 0 of each session is its 'label': title, summary and tags.
CREATE TABLE asides (
    id INTEGER PRIMARY KEY,
    message_id INTEGER NOT NULL REFERENCES messages (id),
    kind TEXT NOT NULL,  -- 'label', 'thinking', 'compaction', 'recap', 'shell' or 'queued'
    calls_before INTEGER NOT NULL,  -- how many of the message's calls precede it; -1 if it precedes the text
    timestamp TEXT NOT NULL,
    content TEXT NOT NULL
);
CREATE INDEX asides_of_message ON asides (message_id);

CREATE TABLE touched_files (
    tool_call_id INTEGER NOT NULL REFERENCES tool_calls (id),
    path TEXT NOT NULL,  -- with forward slashes
    name TEXT NOT NULL,  -- last component, in lower case
    edited INTEGER NOT NULL,
    PRIMARY KEY (tool_call_id, path)
) WITHOUT ROWID;
CREATE INDEX touched_files_by_name ON touched_files (name);

-- Contentless, and fed by `text.tokens`. Datasette finds a table's index by the words in the comments.
CREATE VIRTUAL TABLE messages_fts USING fts5 (
    tokens, /* content="messages" */ content='', tokenize='porter ascii'
);
CREATE VIRTUAL TABLE tool_calls_fts USING fts5 (
    tokens, /* content="tool_calls" */ content='', tokenize='porter ascii'
);
CREATE VIRTUAL TABLE asides_fts USING fts5 (tokens, content='', tokenize='porter ascii');

-- The rest is the indexer's bookkeeping.

CREATE TABLE logs (  -- files of the archive, as far as they have been indexed
    name TEXT PRIMARY KEY,
    stored_bytes INTEGER NOT NULL,
    source TEXT NOT NULL,
    session_id TEXT NOT NULL,
    parent_id TEXT,
    attachment TEXT NOT NULL,
    excluded_project TEXT,  -- set if `exclude` keeps it out of the index
    unknown_types TEXT  -- JSON object: record type to count
) WITHOUT ROWID;
CREATE INDEX logs_of_session ON logs (session_id);
CREATE INDEX logs_with_unknown_types ON logs (unknown_types) WHERE unknown_types IS NOT NULL;

CREATE TABLE checkpoints (  -- what it takes to go on from the end of a log
    log TEXT NOT NULL UNIQUE,
    state BLOB NOT NULL
);

CREATE TABLE log_hashes (  -- packed 64-bit hashes, in parts so that an append rewrites only the last
    log TEXT NOT NULL,
    events BLOB NOT NULL,  -- of what has been indexed, to drop copies
    records BLOB NOT NULL  -- of record ids, for record_titles
);
CREATE INDEX log_hashes_of_log ON log_hashes (log);

CREATE TABLE attachment_reads (  -- a log is read again when an attachment that it asked for changes
    log TEXT NOT NULL,
    attachment_log TEXT NOT NULL,
    stored_bytes INTEGER NOT NULL,
    PRIMARY KEY (log, attachment_log)
) WITHOUT ROWID;

CREATE TABLE source_files (  -- files seen on disk
    path_hash INTEGER PRIMARY KEY,
    signature TEXT NOT NULL,  -- size, times and inode
    log TEXT,  -- null, like the path, for a file that is forgotten or excluded
    path TEXT
);

CREATE TABLE problems (
    origin TEXT NOT NULL,  -- the log, or the path of a file that could not be archived
    path TEXT NOT NULL,
    line INTEGER NOT NULL,  -- 0 for a whole file
    reason TEXT NOT NULL,
    lines INTEGER NOT NULL,  -- how many lines the row stands for
    PRIMARY KEY (origin, path, line)
) WITHOUT ROWID;

CREATE TABLE record_titles (  -- titles that name a record, which may be in any session
    record_id INTEGER NOT NULL,
    log TEXT NOT NULL,
    title TEXT NOT NULL,
    PRIMARY KEY (record_id, log)
) WITHOUT ROWID;

CREATE TABLE annotations (  -- a copy of archive/annotations
    session_id TEXT PRIMARY KEY,
    summary TEXT NOT NULL,
    summary_by TEXT NOT NULL,
    tags TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;  -- values are JSON
"""

# Rows of the first schema answer with these defaults until the index has been rebuilt.
_COPIES_AND_FOLDERS = """
ALTER TABLE projects ADD COLUMN label TEXT NOT NULL DEFAULT '' /* the name, made unique: work/shop */;
ALTER TABLE projects ADD COLUMN path_key TEXT NOT NULL DEFAULT '' /* one spelling of the path */;
ALTER TABLE projects ADD COLUMN checkout TEXT /* tells its git checkout from others, also after a move */;
UPDATE projects SET label = name, path_key = path;
CREATE INDEX projects_by_path ON projects (path_key);

CREATE TABLE project_aliases (  -- worktrees of a project, and its paths before a renaming
    id INTEGER PRIMARY KEY,  -- follows from the path, as a project's does
    project_id INTEGER NOT NULL
);

ALTER TABLE sessions ADD COLUMN prompts_only INTEGER NOT NULL DEFAULT 0 /* its transcript is lost */;
ALTER TABLE sessions ADD COLUMN is_copy INTEGER NOT NULL DEFAULT 0 /* it only repeats other sessions */;
ALTER TABLE sessions ADD COLUMN copied_from TEXT /* the session whose history it took over */;
ALTER TABLE sessions ADD COLUMN copied_message_count INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN copied_tool_count INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN copied_input_tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN copied_output_tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN copied_cached_tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN forked INTEGER NOT NULL DEFAULT 0 /* its transcript says that it is a copy */;
ALTER TABLE sessions ADD COLUMN repository TEXT /* the main checkout, if `cwd` is in a worktree */;
ALTER TABLE sessions ADD COLUMN filed_under TEXT /* its agent's folder for it, if `cwd` gives another */;
CREATE INDEX sessions_of_programs ON sessions (parent_id, automated, updated_at) WHERE automated = 1;
CREATE INDEX sessions_refiled ON sessions (filed_under) WHERE filed_under IS NOT NULL;
CREATE INDEX tool_calls_awaiting_subagent ON tool_calls (session_id)
    WHERE subagent_id IS NULL AND tool IN ('Task', 'Agent');

-- What a resume, a fork or a background copy repeats. The rows stay in both sessions; leave these out to
-- count each once.
CREATE TABLE copied_messages (
    id INTEGER PRIMARY KEY REFERENCES messages (id),
    original_id INTEGER NOT NULL REFERENCES messages (id)
);
CREATE TABLE copied_calls (
    id INTEGER PRIMARY KEY REFERENCES tool_calls (id),
    original_id INTEGER NOT NULL REFERENCES tool_calls (id)
);
CREATE TABLE copied_asides (
    id INTEGER PRIMARY KEY REFERENCES asides (id),
    original_id INTEGER NOT NULL REFERENCES asides (id)
);

CREATE TABLE fingerprints (  -- a message and its copies have the same one
    message_id INTEGER PRIMARY KEY,
    fingerprint INTEGER NOT NULL,
    input_before INTEGER NOT NULL,  -- the session's token totals when the message began
    output_before INTEGER NOT NULL,
    cached_before INTEGER NOT NULL
);
CREATE INDEX fingerprints_by_value ON fingerprints (fingerprint);
"""

# Rows of the second schema answer with these defaults until the index has been rebuilt.
_OUTCOMES_AND_MACHINES = """
ALTER TABLE messages ADD COLUMN pasted TEXT /* JSON array of [start, end], in characters of `content` */;

ALTER TABLE tool_calls ADD COLUMN kind TEXT NOT NULL DEFAULT 'other' /* see `CallKind` */;
ALTER TABLE tool_calls ADD COLUMN effect TEXT /* 'looks' or 'changes'; null if that is not known */;
ALTER TABLE tool_calls ADD COLUMN status TEXT NOT NULL DEFAULT 'unknown' /* or 'worked' or 'failed' */;
ALTER TABLE tool_calls ADD COLUMN archive_id TEXT /* finds it in the archive, if redaction changed it */;
UPDATE tool_calls SET status = 'failed' WHERE failed;
DROP INDEX tool_calls_awaiting_subagent;
CREATE INDEX tool_calls_awaiting_subagent ON tool_calls (session_id)
    WHERE subagent_id IS NULL AND kind = 'agent';

ALTER TABLE sessions ADD COLUMN machine TEXT /* where it ran; null if that was not recorded */;
ALTER TABLE sessions ADD COLUMN checkout TEXT /* the top of the git checkout that `cwd` is in */;
ALTER TABLE sessions ADD COLUMN checkout_id TEXT /* tells that checkout from a later one at its path */;
ALTER TABLE sessions ADD COLUMN remote TEXT /* the repository's URL, as host/path */;
ALTER TABLE sessions ADD COLUMN first_commit TEXT;
CREATE INDEX sessions_of_machine ON sessions (machine);

CREATE TABLE clones (  -- each folder that has held a repository, the last used first
    top_key TEXT NOT NULL,  -- the folder, spelt as projects.path_key is
    checkout_id TEXT NOT NULL,
    remote TEXT NOT NULL,
    first_commit TEXT NOT NULL,
    project_key TEXT NOT NULL,  -- the path_key that stands for all clones of the repository
    joined_as TEXT NOT NULL  -- the name under [projects] in the settings, if that joins it
);
CREATE INDEX clones_by_top ON clones (top_key);

CREATE TABLE lessons (  -- as they were found. What the person chose is in the archive
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,  -- 'pitfall', 'recipe' or 'rule'
    scope TEXT NOT NULL,  -- 'project', 'machine' or 'everywhere'
    project_id INTEGER REFERENCES projects (id),
    machine TEXT,  -- set for a lesson of another machine
    status TEXT NOT NULL,  -- 'active', 'proposed' or 'retired'
    retired_because TEXT,  -- see `Retirement`
    retired_at TEXT NOT NULL,
    text TEXT NOT NULL,
    worth REAL NOT NULL,  -- the more, the sooner it is told
    session_count INTEGER NOT NULL,
    sources TEXT NOT NULL,  -- JSON array of [session id, message index, time], newest first
    marks TEXT NOT NULL,  -- JSON array of digests, by which a choice finds it however it is worded
    cues TEXT NOT NULL,  -- JSON array: what a prompt or a failure has if it touches the lesson
    gist TEXT NOT NULL  -- JSON array: what an instruction file has if it holds the lesson
);
CREATE INDEX lessons_of_project ON lessons (project_id, status);
"""

_WORDING_OF_LESSONS = """
ALTER TABLE lessons ADD COLUMN wording TEXT NOT NULL DEFAULT '[]'
    /* JSON array: for each part of `text`, the [session id, first index, last index] that have it */;
"""

MIGRATIONS = (_TABLES, _COPIES_AND_FOLDERS, _OUTCOMES_AND_MACHINES, _WORDING_OF_LESSONS)
SCHEMA_VERSION = len(MIGRATIONS)

BOOKKEEPING_TABLES = (
    "annotations",
    "attachment_reads",
    "checkpoints",
    "clones",
    "fingerprints",
    "log_hashes",
    "logs",
    "meta",
    "problems",
    "project_aliases",
    "record_titles",
    "source_files",
)


def migrate(db: sqlite3.Connection) -> None:
    """Apply the migrations that `db` lacks, each in one transaction with its number."""
    (applied,) = db.execute("PRAGMA user_version").fetchone()
    for number, script in enumerate(MIGRATIONS[applied:], applied + 1):
        db.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT")
