"""The reminder after a conversation has been compacted."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from ..db.ids import RowId
from ..languages.prompts import is_small_talk
from ..languages.subject import subject_of
from ..query.turns import own_words_of
from ..text.prompts import plan_title
from .citing import listed, short_id
from .drafts import Draft, Quote, fitted, quoted, size
from .handoff.account import instructions_in
from .quotable import SessionFacts
from .recollection import Recollection

_MOST_COMMANDS = 8
_LONGEST_COMMAND = 160  # One that is cut off cannot be run.
_LONGEST_CHORE = 24  # bytes
_LATEST_PROMPTS = 300  # and the first

_OWN_WORDS = """
SELECT id, origin FROM messages
WHERE id BETWEEN ? AND ? AND type = 'user' AND NOT withdrawn AND origin NOT IN ('setting', 'delegated')
ORDER BY id
"""


class _Prompt(NamedTuple):
    text: str
    rules: list[str]


def after_compaction(recollection: Recollection, room: int) -> Draft | None:
    """What summaries drop: the person's own words, the commands that worked, files and open tasks."""
    db, session = recollection.db, recollection.own_session
    if session is None or not recollection.may_quote(session):
        return None
    summary = SessionFacts(db, session, recollection.may_quote)
    whole = [command for command in summary.working_commands() if len(command) <= _LONGEST_COMMAND]
    commands = [f"- {quoted(command, _LONGEST_COMMAND)}" for command in whole[:_MOST_COMMANDS]]
    facts = [
        *(fitted(["Commands that worked:", *commands], 550) if commands else []),
        *listed("Files changed", summary.changed_files(), 380),
        *listed("Open tasks", summary.open_tasks(), 400),
    ]
    heading = "From this session before it was compacted. The person wrote, oldest first:"
    ending = f'The rest: search_history or get_session with sessionId="{short_id(session)}".'
    own_words = _chosen_lines(list(_prompts(recollection, session)), room - size([heading, *facts, ending]))
    if not own_words and not facts:
        return None
    headline = "Memex recalled your instructions and this session's commands, files and open tasks"
    return Draft("compaction", headline, [heading, *own_words, *facts, ending], [Quote(session["id"], 0)])


def _prompts(recollection: Recollection, session: sqlite3.Row) -> Iterator[_Prompt]:
    """Without those such as "commit this", which were done with at once, unless one is the last."""
    rows = recollection.db.execute(_OWN_WORDS, RowId.range(session["number"])).fetchall()
    del rows[1:-_LATEST_PROMPTS]
    for message_id, origin in rows:
        if not recollection.may_quote(session, message_id):
            continue
        text = own_words_of(recollection.db, message_id)
        if origin == "plan":  # The agent wrote it.
            yield _Prompt(f"[approved a plan] {plan_title(text, 200)}", [])
        elif not is_small_talk(text):
            rules = instructions_in(text)
            is_chore = len(text.encode()) <= _LONGEST_CHORE and not (rules or subject_of(text).terms)
            if not is_chore or message_id == rows[-1]["id"]:
                yield _Prompt(text, rules)


def _chosen_lines(prompts: list[_Prompt], room: int) -> list[str]:
    """The prompts that matter most, in their order: the first, the last, rules, then the newest."""
    last = len(prompts) - 1
    lines: dict[int, str] = {}
    for place in sorted(
        range(len(prompts)),
        key=lambda place: (place in (0, last), bool(prompts[place].rules), place),
        reverse=True,
    ):
        if room < 80:
            break
        line = f"- {_shortened(prompts[place], min(300, room - 3))}"
        if line not in lines.values():
            lines[place] = line
            room -= len(line) + 1
    return [lines[place] for place in sorted(lines)]


def _shortened(prompt: _Prompt, length: int) -> str:
    """A long prompt's start, and its rules if they would be cut off."""
    whole = quoted(prompt.text, length)
    if all(quoted(rule, length) in whole for rule in prompt.rules):
        return whole
    start = quoted(prompt.text, length // 3)
    return quoted(" ".join([start, *(rule for rule in prompt.rules if rule not in start)]), length)
