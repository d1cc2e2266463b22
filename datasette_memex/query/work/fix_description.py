"""Describes a recorded fix: its steps, what then worked, and the words that explain it."""

import json
import sqlite3
from collections.abc import Iterator

from ...calls.edits import command_of, edits_of
from ...db.ids import RowId
from ...languages.prompts import denies
from ...languages.replies import explains_an_error
from ...models.work import Fix
from ...text.error_lines import error_lines, may_mend
from ...text.paths import base_name
from ...text.prompts import gist
from ...text.shorten import shorten
from ..turns import turn_at

_MOST_STEPS = 5
_EXPLANATION_LENGTH = 240

_STEPS = """
SELECT tool, kind, effect, summary, input, message_id FROM tool_calls WHERE id BETWEEN ? AND ? AND NOT failed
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


def describe_fix(db: sqlite3.Connection, row: sqlite3.Row, calls: list[sqlite3.Row]) -> Fix | None:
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


def calls_of(db: sqlite3.Connection, row: sqlite3.Row) -> list[sqlite3.Row]:
    """Those from a fix's first step to its last."""
    return db.execute(_STEPS, (row["first_step_id"], row["last_step_id"])).fetchall()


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
    return name not in passed and any(name in command for command in commands_of(calls))


def commands_of(calls: list[sqlite3.Row]) -> Iterator[str]:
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
    causes = list(filter(explains_an_error, candidates))
    return next(iter(causes or candidates), None)
