"""Finds how an error was fixed before."""

import json
import re
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from functools import cache, partial
from itertools import islice

from ...calls.edits import command_of, edits_of
from ...calls.shell import steps_of
from ...calls.status import reports_failure
from ...db.ids import RowId
from ...languages.prompts import denies
from ...models.work import Fix
from ...text.error_lines import ErrorLine, error_lines, may_mend, places_of
from ...text.paths import base_name
from ...text.prompts import gist
from ...text.shorten import shorten
from ...text.tokens import phrase, words
from ..filters import Scope
from ..turns import turn_at

_MOST_STEPS = 5
_MOST_CANDIDATES = 20
_MOST_SIGHTINGS = 200
_WORDS_OF_A_LINE = 12
_EXPLANATION_LENGTH = 240
_NAMES_A_CAUSE = re.compile(
    r"because|caused|\b(?:issue|problem|error|cause|reason) (?:is|was)|missing|(?<!\bI )needs?\b"
    r"|原因|问题|因为|缺少|需要",
    re.I,
)

_BY_SIGNATURE = f"""
SELECT fixes.*, sessions.id AS session_id, project_id, messages.timestamp
FROM fixes CROSS JOIN sessions ON number = {RowId.session_sql("message_id")}
CROSS JOIN messages ON messages.id = proof_message_id
WHERE signature = ? AND NOT withdrawn AND proof_message_id NOT IN (SELECT id FROM copied_messages)
    AND {{where}}
ORDER BY {{first}} messages.timestamp DESC LIMIT {_MOST_CANDIDATES}
"""
_STEPS = """
SELECT tool, kind, effect, summary, input, message_id FROM tool_calls WHERE id BETWEEN ? AND ? AND NOT failed
"""
_ERROR_TEXT = (
    "SELECT coalesce((SELECT output FROM tool_calls WHERE id = ?), content) FROM messages WHERE id = ?"
)
_PASSING_RUNS = f"""
SELECT output
FROM (SELECT rowid AS call FROM tool_calls_fts WHERE tool_calls_fts MATCH ? LIMIT {_MOST_SIGHTINGS})
CROSS JOIN sessions ON number = {RowId.session_sql("call")} CROSS JOIN tool_calls ON tool_calls.id = call
WHERE project_id = ? AND kind = 'shell' AND effect IS NULL AND status = 'worked' AND instr(output, ?)
"""
_SUMMARIES = """
SELECT summary, nullif((SELECT summary FROM tool_calls WHERE id = ?2), summary) FROM tool_calls WHERE id = ?1
"""
_WORDS_BETWEEN = """
SELECT id, substr(content, 1, 2000), EXISTS (SELECT 1 FROM tool_calls WHERE message_id = messages.id)
FROM messages WHERE id BETWEEN ? AND ? AND type = 'assistant' AND content != '' ORDER BY id
"""
_NEXT_PROMPT = """
SELECT content FROM messages WHERE id > ? AND id <= ? AND origin IN ('typed', 'queued') ORDER BY id LIMIT 1
"""


def find_fixes(
    db: sqlite3.Connection,
    error_text: str,
    scope: Scope,
    *,
    without_sessions: Collection[str] = (),
    limit: int = 3,
) -> list[Fix]:
    """The fixes of the errors in a text, the newest first for each. An error with many causes has none."""
    where = f"{scope.where} AND sessions.id NOT IN (SELECT value FROM json_each(?))"
    query = _BY_SIGNATURE.format(where=where, first="")
    values = [*scope.values, json.dumps(list(without_sessions))]
    errors = [error for error in error_lines(error_text) if error.is_specific]
    rows = (row for error in errors for row in db.execute(query, [error.signature, *values]).fetchall())
    return list(islice(_described(db, rows, error_text), limit))


def fixes_of(
    db: sqlite3.Connection, *, calls: Iterable[int] = (), messages: Iterable[int] = (), about: str = ""
) -> tuple[dict[int, Fix], dict[int, Fix]]:
    """The fixes of the errors in these calls and prompts, by their ids.

    Each gets its own fix, else that of the same error elsewhere in its project. Of several errors in one
    text, the one that shares most words with `about` comes first.
    """
    call_query = """
        SELECT message_id, output FROM tool_calls WHERE id = ? AND status = 'failed' AND NOT recalls
    """
    message_query = "SELECT id, content FROM messages WHERE id = ? AND type = 'user'"
    found: tuple[dict[int, Fix], dict[int, Fix]] = {}, {}
    for ids, query, fixes in ((calls, call_query, found[0]), (messages, message_query, found[1])):
        for row_id in ids:
            row = db.execute(query, (row_id,)).fetchone()
            if row and row[1] and (fix := _fix_at(db, row[0], row[1], about)):
                fixes[row_id] = fix
    return found


def _most_like(errors: list[ErrorLine], about: str) -> list[ErrorLine]:
    asked = set(re.findall(r"\w+", about.lower()))
    shared = [len(asked.intersection(re.findall(r"\w+", error.text.lower()))) for error in errors]
    return [error for error, count in zip(errors, shared, strict=True) if count == max(shared)]


def _fix_at(db: sqlite3.Connection, message_id: int, text: str, about: str) -> Fix | None:
    number = RowId.session(message_id)
    in_project = "project_id = (SELECT project_id FROM sessions WHERE number = ?)"
    next_in_session = "iif(message_id BETWEEN ? AND ?, message_id, NULL) NULLS LAST,"
    for error in _most_like(error_lines(text), about):
        if error.is_specific:
            query = _BY_SIGNATURE.format(where=in_project, first=next_in_session)
            values = [number, message_id, RowId.range(number)[1]]
        else:
            query, values = _BY_SIGNATURE.format(where="message_id = ?", first=""), [message_id]
        for fix in _described(db, db.execute(query, [error.signature, *values]).fetchall(), text):
            return fix
    return None


def _described(db: sqlite3.Connection, rows: Iterable[sqlite3.Row], text: str) -> Iterator[Fix]:
    """Those that may also mend the error in `text`."""
    seen = set()
    is_noise = cache(partial(_is_noise, db))
    for row in rows:
        repair = row["first_step_id"], row["proof_message_id"]
        if repair in seen or not _carries_over(db, row, text) or is_noise(row["error"], row["project_id"]):
            continue
        if fix := describe_fix(db, row):
            seen.add(repair)
            yield fix


def _is_noise(db: sqlite3.Connection, error: str, project_id: int) -> bool:
    """Whether runs that pass print it too, as tests of error handling do. Then it was not what failed."""
    line = error.removesuffix("…")
    runs = db.execute(_PASSING_RUNS, (phrase(words(line)[:_WORDS_OF_A_LINE]), project_id, line))
    return any(not reports_failure(output) for (output,) in runs)


def _carries_over(db: sqlite3.Connection, row: sqlite3.Row, text: str) -> bool:
    """A command mends an error wherever it arises. An edit says nothing of another file or test."""
    calls = db.execute(_STEPS, (row["first_step_id"], row["last_step_id"])).fetchall()
    if not any(call["kind"] == "edit" for call in calls):
        return True
    if any(step.installs() for command in _commands(calls) for step in steps_of(command)):
        return True
    (earlier,) = db.execute(_ERROR_TEXT, (row["tool_call_id"], row["message_id"])).fetchone()
    places = places_of(text, row["signature"])
    return not places or not places.isdisjoint(places_of(earlier, row["signature"]))


def describe_fix(db: sqlite3.Connection, row: sqlite3.Row) -> Fix | None:
    """None if the person's next prompt says that the error is still there, or the fix was taken back."""
    proof, passed_call = row["proof_message_id"], row["passed_call_id"]
    if (turn := turn_at(db, proof)) and turn.is_overruled:
        return None
    passed = failed = None
    if passed_call is not None:
        prompt = db.execute(_NEXT_PROMPT, (proof, RowId.range(RowId.session(proof))[1])).fetchone()
        if prompt and _reopens(prompt[0], row):
            return None
        passed, failed = db.execute(_SUMMARIES, (passed_call, row["tool_call_id"])).fetchone()
    calls = db.execute(_STEPS, (row["first_step_id"], row["last_step_id"])).fetchall()
    described = [(call, text) for call in calls if (text := _step(call, row["error"]))]
    # The command that failed may change things too, as `git pull` does, but running it again is no fix.
    if passed and not failed and [text for _, text in described] == [passed]:
        return None
    mending = [(call, text) for call, text in described if not _is_probe(call, calls, passed or "")]
    steps = [(call["message_id"], text) for call, text in mending or described]
    texts = list(dict.fromkeys(text for _, text in steps))
    if len(texts) > _MOST_STEPS:
        texts = [*texts[:2], "…", *texts[3 - _MOST_STEPS :]]
    explanation = _explanation(db, row["message_id"], [message for message, _ in steps], proof)
    return Fix(
        row["error"],
        texts,
        row["session_id"],
        RowId.place(proof),
        row["timestamp"],
        passed,
        explanation,
        failed,
    )


def _reopens(prompt: str, row: sqlite3.Row) -> bool:
    if any(error.signature == row["signature"] for error in error_lines(prompt)):
        return True
    return row["tool_call_id"] is None and denies(prompt)


def _step(call: sqlite3.Row, error: str) -> str:
    """A call that changed something on one line, with the start of what an edit put in; else ''."""
    if call["effect"] != "changes":
        return ""
    edits = edits_of(call["tool"], json.loads(call["input"]))
    if not edits:
        return str(call["summary"])
    if not may_mend([edit.path for edit in edits], error):
        return ""
    added = [line[1:] for line in edits[0].text.split("\n") if edits[0].kind == "patch" and line[:1] == "+"]
    for replacement in edits[0].replacements:
        before = set(replacement.old.split("\n"))
        added += [line for line in replacement.new.split("\n") if line not in before]
    code = [line for line in added if not line.lstrip().startswith(("#", "//"))] or added
    shown = shorten(" ".join(code), 120)
    return f"{call['summary']}: {shown}" if shown else str(call["summary"])


def _is_probe(step: sqlite3.Row, calls: list[sqlite3.Row], passed: str) -> bool:
    """Whether the step wrote a script that was only run to look into the error."""
    edits = edits_of(step["tool"], json.loads(step["input"]))
    if [edit.kind for edit in edits] != ["write"]:
        return False
    name = base_name(edits[0].path)
    return name not in passed and any(name in command for command in _commands(calls))


def _commands(calls: list[sqlite3.Row]) -> Iterator[str]:
    return (command_of(json.loads(call["input"])) for call in calls if call["kind"] == "shell")


def _explanation(db: sqlite3.Connection, error_message: int, steps: list[int], proof: int) -> str | None:
    """Words that name a cause, nearest to the first step; else those that led to it, or closed the turn."""
    if not steps:
        return None  # The assistant has usually moved on without a word about it.
    first, last = steps[0], steps[-1]
    leading: list[str] = []
    following: list[str] = []
    for message, text, has_calls in db.execute(_WORDS_BETWEEN, (error_message + 1, proof + 1)):
        if message <= first:
            leading.insert(0, text)
        # A long report at the end of a turn is about the whole task.
        elif message <= last or (message > proof and not has_calls and len(text) < 2 * _EXPLANATION_LENGTH):
            following.append(text)
    candidates = [gist(text, _EXPLANATION_LENGTH) for text in (*leading, *following)]
    causes = [text for text in candidates if _NAMES_A_CAUSE.search(text)]
    return next(iter(causes or candidates), None)
