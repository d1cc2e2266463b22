"""Retires a pitfall once what failed has worked, or the project has long gone on without it."""

import json
import re
import sqlite3
from collections.abc import Iterable
from itertools import chain, islice

from ...calls.advice import takes_another_route
from ...calls.complaints import is_of_environment
from ...calls.forms import first_step, head_of
from ...calls.purposes import purpose_of
from ...db.ids import RowId
from ...text.paths import base_name
from .found import Found, History
from .stumbles import Stumble, most_telling, needs_a_service

_LATER_RUNS = """
SELECT timestamp, tool_call_id, form FROM {runs} AND timestamp > :since AND {condition}
AND tool_call_id NOT IN (SELECT id FROM copied_calls) ORDER BY timestamp DESC
"""
_WORKED_BETWEEN = """
SELECT tool_call_id FROM {runs} AND form = :form AND worked AND timestamp BETWEEN :first AND :since
"""
_RUNS_ANYWHERE = "runs WHERE program = :program"
# The plus keeps SQLite from reading the program's runs in all projects, once for each project.
_RUNS_IN_PROJECT = f"""
sessions CROSS JOIN runs ON first_id = number << {RowId.PLACE_BITS}
WHERE project_id = :project AND +program = :program
"""
_LATER_INSTALLS = """
SELECT timestamp, tool_call_id FROM runs
WHERE program IN (
    'sudo', 'brew', 'apt', 'apt-get', 'dnf', 'yum', 'apk', 'snap', 'winget', 'choco', 'scoop',
    'pip', 'pip3', 'pipx', 'npm', 'gem', 'cargo'
) AND timestamp > :since AND worked AND (instr(form, ' install ') OR instr(form, ' add '))
AND instr(form || ' ', ' ' || :culprit || ' ')
"""
_LATER_TOUCHES = """
SELECT timestamp, tool_calls.id, path FROM touched_files JOIN tool_calls ON tool_calls.id = tool_call_id
WHERE name = ? AND timestamp > ? AND status = 'worked' ORDER BY timestamp
"""
_LATER_USES = """
SELECT timestamp, id FROM tool_calls
WHERE id IN (SELECT rowid FROM tool_calls_fts WHERE tool_calls_fts MATCH :name)
AND tool = :tool AND timestamp > :since AND status = 'worked' AND instr(input, :quoted) ORDER BY timestamp
"""
_MOST_PROOFS = 500
_IN_PLACE_OF_ARGUMENT = re.compile(r"…|\bN\b")  # see `form_of`
_NEVER_SEEN_TO_END = ("tool", "indentation", "folder", "glob", "syntax")  # by any later call


def watched_word(last: Stumble) -> str:
    if last.cause in ("command", "setting", "noise", "launch", "denied", "network"):
        return max(re.findall(r"[a-z]+", last.form)[:3], key=len, default=last.program)
    return "" if last.cause in _NEVER_SEEN_TO_END else base_name(last.culprit)


def retire_if_over(db: sqlite3.Connection, history: History, found: Found, stumbles: list[Stumble]) -> None:
    last = stumbles[-1]
    successes = (
        (timestamp, history.session_of(call).family)
        for timestamp, call in _later_successes(db, stumbles, found.project)
        if _is_in_scope(history, found, call)
    )
    proofs = list(islice(successes, _MOST_PROOFS))
    own_session = history.session_of(last.message_id).family
    others = {family for _, family in proofs if family != own_session}
    # What was set right in one worktree is wrong again in the next.
    is_in_worktree = "worktree" in history.session_of(last.message_id).cwd + last.error
    is_fitful = (last.cause == "setting" and is_in_worktree) or _comes_and_goes(db, history, found, stumbles)
    works = len(others) > 2 * len(found.sightings) if is_fitful else bool(proofs)
    if works:
        found.retire("works", max(proofs)[0])
    elif found.project is None:  # The programs on a machine change slowly.
        if history.has_moved_on(None, last.timestamp, days=180, sessions=100):
            found.retire("unused")
    elif history.has_moved_on(
        found.project, last.timestamp, days=30 * min(1 + len(found.sightings), 4), sessions=20
    ):
        found.retire("unused")


def _comes_and_goes(db: sqlite3.Connection, history: History, found: Found, stumbles: list[Stumble]) -> bool:
    """Such a pitfall is not over because the command went well once."""
    first, last, shown = stumbles[0], stumbles[-1], most_telling(stumbles)
    if last.cause not in ("command", "setting", "subcommand", "launch"):
        return last.cause == "noise"
    is_check = purpose_of(first_step(last.attempt)) is not None
    if is_check and last.cause == "command" and not (shown.remedy or is_of_environment(last.error)):
        return False  # A build that breaks now and then is mended in the code.
    # Something must be done first each time, or the fault is in an argument that the form leaves out.
    if shown.comes_first or (last.cause != "subcommand" and _IN_PLACE_OF_ARGUMENT.search(last.form)):
        return True
    between = _runs(db, _WORKED_BETWEEN, last, found.project, first=first.timestamp)
    return any(_is_in_scope(history, found, call) for (call,) in between)


def _is_in_scope(history: History, found: Found, call: int) -> bool:
    session = history.session_of(call)
    return session.machine == found.machine if found.project is None else session.project == found.project


def _runs(
    db: sqlite3.Connection, query: str, last: Stumble, project: int | None, condition: str = "", **values: str
) -> sqlite3.Cursor:
    """Ask about the runs of the program that stumbled, in one project or else in all."""
    runs = _RUNS_ANYWHERE if project is None else _RUNS_IN_PROJECT
    named = {"program": last.program, "form": last.form, "culprit": last.culprit, "since": last.timestamp}
    return db.execute(query.format(runs=runs, condition=condition), named | values | {"project": project})


def _later_successes(
    db: sqlite3.Connection, stumbles: list[Stumble], project: int | None
) -> Iterable[tuple[str, int]]:
    """The time and the id of each later call that did what had failed."""
    last = stumbles[-1]
    if needs_a_service(most_telling(stumbles)):
        return []  # The service happened to be up, and will be down again after a reboot.
    if last.cause == "path":
        # A file that comes and goes with the branch is no pitfall, so this looks back to the first miss.
        touches = db.execute(_LATER_TOUCHES, (base_name(last.culprit).lower(), stumbles[0].timestamp))
        return [
            (at, call) for at, call, path in touches if f"/{path}".endswith(f"/{last.culprit.lstrip('/')}")
        ]
    if last.cause == "ability":
        quoted = json.dumps(last.culprit, ensure_ascii=False)
        name = '"' + last.culprit.replace('"', " ") + '"'
        if last.form == "skill":  # It may be a common word, but it is the first of the call.
            name = f"^{name}"
        values = {"name": name, "quoted": quoted, "tool": last.program, "since": last.timestamp}
        return db.execute(_LATER_USES, values).fetchall()
    if last.cause in _NEVER_SEEN_TO_END:
        return []
    if last.cause == "setting" and last.form.startswith("git push") and len(last.form.split()) < 4:
        return []  # A push that names no branch works on every other one.
    if last.cause == "setting" and last.culprit not in last.form:
        return []  # Runs do not keep the name that was wrong.
    if last.program == "ssh" and most_telling(stumbles).remedy.endswith('…"'):
        return []  # Nor how a script was started on the other machine.
    if last.cause == "network":
        return _later_direct_runs(db, last, project)
    condition = "worked AND form = :form"
    wrong = set()
    if last.cause == "program":
        condition = "1"  # Even a run that fails shows that it is there.
    elif last.cause in ("option", "subcommand"):
        condition, wrong = "worked AND instr(form, :culprit)", set(last.key.split()[2:])
    runs = _runs(db, _LATER_RUNS, last, project, condition)
    values = {"since": last.timestamp, "culprit": last.culprit}
    installs = db.execute(_LATER_INSTALLS, values).fetchall() if last.cause == "program" else []
    same = (
        (at, call) for at, call, form in runs if wrong <= {word.partition("=")[0] for word in form.split()}
    )
    return chain(installs, same)


def _later_direct_runs(
    db: sqlite3.Connection, last: Stumble, project: int | None
) -> Iterable[tuple[str, int]]:
    """Such as `pip install` of any package, without a proxy or a mirror."""
    head = head_of(first_step(last.attempt))[:2]
    task = " ".join(head) if len(head) > 1 else last.form
    # The form has the options before the verb, as in `git -C shop pull`.
    runs = _runs(db, _LATER_RUNS, last, project, "worked AND (instr(form, :task) OR form = :form)", task=task)
    return ((at, call) for at, call, form in runs if not takes_another_route(form))
