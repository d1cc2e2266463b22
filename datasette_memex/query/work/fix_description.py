"""Describes a recorded fix: its steps, what then worked, and the words that explain it."""

import json
import sqlite3
from collections.abc import Iterator
from itertools import filterfalse

from ...calls.edits import command_of, edits_of
from ...db.ids import RowId
from ...languages.prompts import denies
from ...languages.replies import explains_an_error, only_announces
from ...languages.statements import says, sentences_of
from ...languages.subject import subject_of, weight_in
from ...models.work import Fix
from ...text.error_lines import error_lines, may_mend, without_details
from ...text.paths import base_name
from ...text.prompts import gist
from ...text.shorten import shorten
from ..turns import turn_at

_MOST_STEPS = 5
_EXPLANATION_LENGTH = 240
_LONGEST_LATER_REPLY = 480  # A longer one reports on the whole task.
_WEIGHT_OF_NAMING = 1.5  # one of an error's names, or two of its rarer words

_STEPS = """
SELECT tool, kind, effect, summary, input, message_id FROM tool_calls WHERE id BETWEEN ? AND ? AND NOT failed
"""
_SUMMARIES = """
SELECT summary, nullif((SELECT summary FROM tool_calls WHERE id = ?2), summary) FROM tool_calls WHERE id = ?1
"""
_WORDS_BETWEEN = """
SELECT id, substr(content, 1, 2000) FROM messages
WHERE id BETWEEN ? AND ? AND type = 'assistant' AND content != '' ORDER BY id
"""
# A file that the turn had edited before the error is also part of its other work.
_FILES_ONLY_OF_THE_FIX = """
SELECT name FROM touched_files JOIN tool_calls ON tool_calls.id = tool_call_id
WHERE tool_call_id BETWEEN :session_start AND :last_step AND message_id >= :request AND edited
GROUP BY name HAVING min(tool_call_id) >= :first_step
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
    explanation = _explanation(db, row, [message for message, _ in steps])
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


def _explanation(db: sqlite3.Connection, row: sqlite3.Row, steps: list[int]) -> str | None:
    """Words that name a cause, nearest to the first step; else those that led to it, or later ones on it."""
    if not steps:
        return None  # The assistant has usually moved on without a word about it.
    candidates: list[str] = []
    for message, text in db.execute(_WORDS_BETWEEN, (row["message_id"] + 1, row["proof_message_id"] + 1)):
        opening = gist(text, _EXPLANATION_LENGTH)
        if message <= steps[0]:
            candidates.insert(0, opening)
        elif message <= steps[-1] and says("gives_a_reason", opening):
            candidates.append(opening)
        elif len(text) < _LONGEST_LATER_REPLY and (sentences := _sentences_on_the_fix(db, row, text)):
            candidates.append(gist("\n".join(sentences), _EXPLANATION_LENGTH))
    causes = list(filter(explains_an_error, candidates))
    return next(iter(causes or candidates), None)


def _sentences_on_the_fix(db: sqlite3.Connection, row: sqlite3.Row, reply: str) -> list[str]:
    """Those that name the error or a file that was changed for it. The rest may be on other work."""
    terms = [term for term in subject_of(without_details(row["error"])).terms if term.is_specific]
    files = _files_only_of_the_fix(db, row)
    return [
        sentence
        for sentence in filterfalse(only_announces, sentences_of(reply))
        if weight_in(sentence, terms) >= _WEIGHT_OF_NAMING or any(name in sentence.lower() for name in files)
    ]


def _files_only_of_the_fix(db: sqlite3.Connection, row: sqlite3.Row) -> list[str]:
    session_start, _ = RowId.range(RowId.session(row["message_id"]))
    turn = turn_at(db, row["message_id"])
    values = {
        "session_start": session_start,
        "request": turn.request_id if turn else session_start,
        "first_step": row["first_step_id"],
        "last_step": row["last_step_id"],
    }
    return [name for (name,) in db.execute(_FILES_ONLY_OF_THE_FIX, values) if may_mend([name], row["error"])]
