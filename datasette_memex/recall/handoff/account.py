"""Gathers what a handoff says, before it is cut to size."""

import json
import sqlite3
from dataclasses import dataclass
from typing import NamedTuple

from ...calls.edits import command_of
from ...calls.forms import form_of
from ...calls.obstacles import was_not_run
from ...calls.shell import steps_of
from ...db.ids import RowId
from ...ingest.derive.facts.sayings import OWN_ORIGINS, own_prose
from ...languages.language import language_of
from ...languages.statements import ends_as_question, is_instruction, says, sentences_of
from ...languages.subject import subject_of
from ...query.turns import Turn, own_words_of, session_of, text_of
from ...query.work import session as work
from ...query.work.turns import is_running
from ...text.error_lines import error_lines
from ...text.pasted import typed_text
from ...text.shorten import last_words
from ..quotable import MayQuote, SessionFacts
from .thread import only_goes_on, session_of_plan, standing_turns, thread_of

_MOST_TURNS = 40  # No size has room for more.
_MOST_PROMPTS_READ = 300
_LONGEST_PARAGRAPH = 1500  # characters. A longer one was probably pasted.
_MOST_STEPS = 6
_MOST_ERROR_LINES = 3
_END_OF_OUTPUT = 300  # bytes

_PROMPTS = """
SELECT substr(content, 1, 20000), pasted, origin FROM messages
WHERE id BETWEEN ? AND ? AND type = 'user' AND NOT withdrawn ORDER BY id
"""
_LAST_REPLIES = """
SELECT substr(content, 1, 6000) FROM messages
WHERE id BETWEEN ? AND ? AND type = 'assistant' AND content != '' AND NOT withdrawn ORDER BY id DESC LIMIT ?
"""
_LAST_STEPS = f"""
SELECT summary, status, output IS NULL FROM tool_calls
WHERE message_id BETWEEN ? AND ? AND kind NOT IN ('tasks', 'plan') AND NOT recalls
ORDER BY id DESC LIMIT {_MOST_STEPS}
"""
_COMMANDS = f"""
SELECT id, summary, input, status FROM tool_calls
WHERE message_id BETWEEN ? AND ? AND kind = 'shell' AND effect IS NOT 'looks' AND NOT recalls
ORDER BY id DESC LIMIT {_MOST_STEPS}
"""
_EDITS_AFTER = """
SELECT count(*) FROM tool_calls WHERE id > ? AND id <= ? AND kind = 'edit' AND NOT failed
"""


class Exchange(NamedTuple):
    turn: Turn
    request: str
    outcome: str  # its conclusion, or else the agent's last words in it
    objection: str  # the request that refuted or reverted it, unless that is muted


class Failure(NamedTuple):
    command: str
    error: str
    later_edits: int


@dataclass
class Account:
    """Lists are oldest first, unless they are sorted by what matters most."""

    thread: list[sqlite3.Row]  # ends with the session itself
    title: str
    goal: Exchange | None
    earlier: list[Exchange]  # the turns before the last
    omitted: int  # how many turns before those were not read
    last: Exchange | None
    last_replies: list[str]
    last_steps: list[str]
    is_running: bool
    instructions: list[str]
    plan: str
    proposed_plan: str  # on which the last turn stops
    successor: sqlite3.Row | None  # the session that took that plan up
    files: list[str]
    commits: list[str]
    commands: list[str]
    failure: Failure | None
    tasks: list[str]


def account_of(db: sqlite3.Connection, session: sqlite3.Row, may_quote: MayQuote) -> Account:
    thread = thread_of(db, session, may_quote)
    turns = [turn for each in thread for turn in standing_turns(db, each) if may_quote(each, turn.request_id)]
    by_number = {each["number"]: SessionFacts(db, each, may_quote) for each in reversed(thread)}
    facts = list(by_number.values())  # newest first
    goal = next((turn for turn in turns if not only_goes_on(text_of(db, turn.request_id))), None)
    exchanges = [_exchange(db, turn, may_quote) for turn in turns[-_MOST_TURNS:]]
    last = exchanges.pop() if exchanges else None
    is_cut_off = last is not None and last.turn.conclusion_id is None
    with_tasks = next((each for number, each in by_number.items() if work.task_calls(db, number)), facts[0])
    commits = (commit for each in reversed(facts) for commit in each.commits())
    instructions = (text for turn in turns[-_MOST_PROMPTS_READ:] for text in _instructions(db, turn))
    proposed_plan = work.proposed_plan(db, last.turn) if last else ""
    successor = session_of_plan(db, session, proposed_plan) if proposed_plan else None
    return Account(
        thread=thread,
        title=facts[0].title(),
        goal=_exchange(db, goal, may_quote) if goal else None,
        earlier=exchanges,
        omitted=len(turns[:-_MOST_TURNS]),
        last=last,
        last_replies=_last_replies(db, turns[-1], 3) if is_cut_off else [],
        last_steps=_last_steps(db, turns[-1]) if is_cut_off else [],
        is_running=is_running(db, session),
        instructions=list(dict.fromkeys(instructions)),
        plan=next(filter(None, (each.plan() for each in facts)), ""),
        proposed_plan=proposed_plan,
        successor=successor if successor and may_quote(successor, None) else None,
        files=list(dict.fromkeys(path for each in facts for path in each.changed_files())),
        commits=[f"{(commit.hash or '')[:7]} {commit.subject}".strip() for commit in commits],
        commands=facts[0].working_commands(),
        failure=_last_failure(db, turns[-2:]),
        tasks=with_tasks.open_tasks(),
    )


def instructions_in(typed: str) -> list[str]:
    """The sentences of a prompt that say how to work, without those that look pasted."""
    return list(filter(_says_how_to_work, sentences_of(own_prose(typed, _LONGEST_PARAGRAPH))))


def _exchange(db: sqlite3.Connection, turn: Turn, may_quote: MayQuote) -> Exchange:
    outcome = text_of(db, turn.conclusion_id) or "".join(_last_replies(db, turn, 1))
    later = turn.replaced_by
    objection = own_words_of(db, later) if later and may_quote(session_of(db, later), later) else ""
    return Exchange(turn, own_words_of(db, turn.request_id), outcome, objection)


def _last_replies(db: sqlite3.Connection, turn: Turn, limit: int) -> list[str]:
    return [text for (text,) in db.execute(_LAST_REPLIES, (turn.request_id, turn.last_id, limit))][::-1]


def _instructions(db: sqlite3.Connection, turn: Turn) -> list[str]:
    """The sentences that say how to work, and the person's answers to the agent's questions.

    A question with which they declined a call was about that call, and says nothing without it.
    """
    found = []
    for content, pasted, origin in db.execute(_PROMPTS, (turn.request_id, turn.last_id)):
        if origin == "answer" or (origin == "feedback" and not _is_question(content)):
            found.append(content)
        elif origin in OWN_ORIGINS:
            found += instructions_in(typed_text(content, json.loads(pasted or "[]")))
    return found


def _is_question(text: str) -> bool:
    return ends_as_question(text) or subject_of(text).asks


def _says_how_to_work(sentence: str) -> bool:
    """Wider than what makes a lesson: "don't push yet" holds for this work, though for no other."""
    code = language_of(sentence)
    if says("insists", sentence, code) or says("lasts", sentence, code) or says("reminds", sentence, code):
        return True
    if ends_as_question(sentence):
        return False
    return says("directs", sentence, code) or (
        says("rule", sentence, code) and (is_instruction(sentence, code) or says("stands", sentence, code))
    )


def _last_steps(db: sqlite3.Connection, turn: Turn) -> list[str]:
    steps = []
    for summary, status, is_unanswered in db.execute(_LAST_STEPS, (turn.request_id, turn.last_id)):
        if is_unanswered:
            steps.append(f"(no result) {summary}")
        else:
            steps.append(f"(failed) {summary}" if status == "failed" else summary)
    return steps[::-1]


def _last_failure(db: sqlite3.Connection, turns: list[Turn]) -> Failure | None:
    """The last command of these turns that failed, unless it has worked since.

    Agents get around most failures by another command. So in work that was concluded only the very last
    command counts, and otherwise the last few.
    """
    calls = [
        call for turn in reversed(turns) for call in db.execute(_COMMANDS, (turn.request_id, turn.last_id))
    ]
    is_concluded = bool(turns) and turns[-1].conclusion_id is not None and not turns[-1].ending
    worked: set[str] = set()
    for call in calls[: 1 if is_concluded else _MOST_STEPS]:
        steps = steps_of(command_of(json.loads(call["input"])))
        forms = {form_of(step) for step in steps if step.effect not in ("looks", "sets up")}
        if call["status"] == "worked":
            worked |= forms
        elif call["status"] == "failed" and (failure := _failure(db, call)):
            return None if worked and forms <= worked else failure
    return None


def _failure(db: sqlite3.Connection, call: sqlite3.Row) -> Failure | None:
    query = "SELECT coalesce(output, '') FROM tool_calls WHERE id = ?"
    (output,) = db.execute(query, (call["id"],)).fetchone()
    if was_not_run(output[:200]):
        return None
    errors = [line.text for line in reversed(error_lines(output)[:_MOST_ERROR_LINES])]
    # The whole line often also names the test or the file.
    lines = [next((line for line in output.splitlines() if error in line), error) for error in errors]
    _, end_of_session = RowId.range(RowId.session(call["id"]))
    (edits,) = db.execute(_EDITS_AFTER, (call["id"], end_of_session)).fetchone()
    return Failure(call["summary"], " | ".join(lines) or last_words(output, _END_OF_OUTPUT), edits)
