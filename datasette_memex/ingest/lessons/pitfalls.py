"""Pitfalls: obstacles that sessions met again, with what worked instead."""

import json
import math
import posixpath
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from ...calls.advice import urges_harm
from ...calls.complaints import is_of_a_setting, is_of_environment, is_unknown_address, names_what_is_missing
from ...calls.forms import first_step, is_absolute, launcher_of, likeness
from ...calls.obstacles import Cause
from ...calls.purposes import purpose_of
from ...calls.shell import steps_of
from ...text.error_lines import signature_of
from ...text.paths import base_name
from ..derive.facts.stumbles import WITHOUT_IT
from .found import Found, History, Sighting
from .wording import portable

_STUMBLES = """
SELECT timestamp, message_id, cause, key, error, culprit, program, form, attempt, remedy, comes_first
FROM stumbles WHERE tool_call_id NOT IN (SELECT id FROM copied_calls) ORDER BY timestamp, tool_call_id
"""
_LATER_RUNS = """
SELECT timestamp, tool_call_id, form FROM runs WHERE program = :program AND timestamp > :since AND {}
AND tool_call_id NOT IN (SELECT id FROM copied_calls) ORDER BY timestamp DESC LIMIT 500
"""
_WORKED_BETWEEN = "SELECT 1 FROM runs WHERE program = ? AND form = ? AND worked AND timestamp BETWEEN ? AND ?"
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
SELECT timestamp, id FROM tool_calls WHERE id IN (
    SELECT rowid FROM tool_calls_fts WHERE tool_calls_fts MATCH :name ORDER BY rowid LIMIT 300
) AND tool = :tool AND timestamp > :since AND status = 'worked' AND instr(input, :quoted) ORDER BY timestamp
"""

_LONGEST_ATTEMPT = 90
_MOST_WORDS_OF_A_START = 6
_IN_PLACE_OF_ARGUMENT = re.compile(r"…|\bN\b")  # see `form_of`
_AFTER_COMPLAINT = re.compile(r"(?<=.{20})(?:[.!]\s|[。！]).*")
_NUMBER_IN_ADDRESS = re.compile(r"(?<=[a-z]/)\d+(?![\w.-])")  # of that day's issue or comment
_FOREIGN_SYNTAX = {
    "&&": "This machine's PowerShell has no `&&` ({}); separate commands with `;`.",
    "cd /d": "The shell is Bash, in which `cd /d` fails ({}); leave out `/d`.",
    "\\": "The shell drops the backslashes of a bare Windows path ({}); quote it.",
}
_WORTH: dict[Cause, float] = {"program": 1.6, "syntax": 1.6, "ability": 0.8, "tool": 0.8, "glob": 0.6}
_NEVER_SEEN_TO_END = ("tool", "indentation", "folder", "glob", "syntax")  # by any later call
# Their subcommands are those that a project defines.
_TASK_RUNNERS = frozenset("make just task mise npm npx pnpm yarn bun deno rake gradle mvn composer".split())
_BAD_ARGUMENT = re.compile("valid|required|missing|must |unknown|unexpected", re.IGNORECASE)


class Stumble(NamedTuple):
    timestamp: str
    message_id: int
    cause: Cause
    key: str
    error: str
    culprit: str
    program: str
    form: str
    attempt: str
    remedy: str
    comes_first: bool


def find_pitfalls(db: sqlite3.Connection, history: History) -> Iterator[Found]:
    by_key: dict[str, list[Stumble]] = defaultdict(list)
    for stumble in map(Stumble._make, db.execute(_STUMBLES)):
        cwd = history.session_of(stumble.message_id).cwd
        if stumble.remedy.startswith("cd "):
            stumble = stumble._replace(remedy=portable(stumble.remedy, cwd) or stumble.remedy)
        if stumble.cause == "path":
            stumble = _within_project(stumble, cwd)
            if is_absolute(stumble.culprit) or stumble.culprit in (".", stumble.remedy):
                continue
        elif stumble.cause == "tool" and is_absolute(portable(stumble.attempt, cwd)):
            continue  # A file outside the project is that day's.
        elif stumble.cause == "launch":
            if not stumble.remedy:
                continue
            stumble = stumble._replace(key=f"launch {stumble.program} {stumble.remedy}")
        by_key[stumble.key].append(stumble)
    _join_wrong_folders(by_key)
    for stumbles in _with_one_cure_joined(by_key.values()):
        for (project, machine), own in _by_place(stumbles, history).items():
            found = _pitfall(own, history, project, machine)
            if found:
                _retire_if_over(db, history, found, own)
                yield found


def _within_project(stumble: Stumble, cwd: str) -> Stumble:
    """A path is the same one in each worktree and clone."""
    culprit, remedy = (portable(path, cwd).removeprefix("./") for path in (stumble.culprit, stumble.remedy))
    return stumble._replace(key=f"path {culprit}", culprit=culprit, remedy=remedy)


def _join_wrong_folders(by_key: dict[str, list[Stumble]]) -> None:
    """Files that were sought in one folder, and each found in another, are one pitfall."""
    for key in [key for key in by_key if key.startswith("path ") and "/" in key]:
        folder = posixpath.dirname(key)
        remedies = [f"path {stumble.remedy}" for stumble in by_key[key] if stumble.remedy]
        # Only a folder above, since a file that is in a neighbouring one has merely been guessed wrong.
        if any(posixpath.dirname(remedy) == posixpath.dirname(folder) for remedy in remedies):
            by_key[folder] += [stumble._replace(key=folder) for stumble in by_key.pop(key)]


def _with_one_cure_joined(groups: Iterable[list[Stumble]]) -> Iterable[list[Stumble]]:
    """The wrong Python lacks many modules, but that is one pitfall."""
    joined: dict[str, list[Stumble]] = defaultdict(list)
    for stumbles in groups:
        launchers = _launchers(_most_telling(stumbles))
        key = "launcher {} for {}".format(*launchers) if launchers else stumbles[0].key
        joined[key] += [stumble._replace(key=key) for stumble in stumbles]
    return map(sorted, joined.values())


def _launchers(stumble: Stumble) -> tuple[str, str] | None:
    """The wrong and the right start of a command, if nothing else had to change."""
    if stumble.cause not in ("command", "setting", "launch") or not stumble.remedy or stumble.comes_first:
        return None
    failed, worked = first_step(stumble.attempt), first_step(stumble.remedy)
    wrong, right = (" ".join(launcher_of(step)) for step in (failed, worked))
    return (wrong, right) if failed.bare == worked.bare and wrong != right else None


def _by_place(
    stumbles: list[Stumble], history: History
) -> dict[tuple[int | None, str | None], list[Stumble]]:
    """By project, or by machine if the obstacle has nothing to do with a project."""
    first = stumbles[0]
    sessions = [history.session_of(stumble.message_id) for stumble in stumbles]
    is_widespread = len({session.project for session in sessions}) > 1
    is_of_machine = (
        first.cause in ("program", "glob", "syntax")
        or (first.cause in ("option", "subcommand") and _is_installed_program(first))
        or (first.cause in ("option", "ability") and is_widespread and "/" not in first.program)
        or (first.cause == "tool" and is_widespread and not first.attempt)
        or (first.cause == "command" and is_widespread and _is_installed_program(first))
    )
    places: dict[tuple[int | None, str | None], list[Stumble]] = defaultdict(list)
    for stumble, session in zip(stumbles, sessions, strict=True):
        places[(None, session.machine) if is_of_machine else (session.project, None)].append(stumble)
    return places


def _is_installed_program(stumble: Stumble) -> bool:
    """Whether it is the same in every project, unlike a project's tasks and its tools for testing."""
    step = first_step(stumble.attempt)
    if "/" in stumble.program or stumble.program in _TASK_RUNNERS or stumble.program.startswith("python"):
        return False
    if stumble.cause == "command" and (stumble.program == "git" or names_what_is_missing(stumble.error)):
        return False
    return step.bare[:1] == [stumble.program] and not purpose_of(step)


def _pitfall(
    stumbles: list[Stumble], history: History, project: int | None, machine: str | None
) -> Found | None:
    sightings = history.one_for_each_session(Sighting(*stumble[:2]) for stumble in stumbles)
    shown = _most_telling(stumbles)
    is_active = len(sightings) >= _sessions_needed(shown, stumbles)
    if not (is_active or len(sightings) > 1 or (shown.remedy and shown.cause in ("subcommand", "path"))):
        return None
    last = sightings[-1].timestamp
    worth = _WORTH.get(shown.cause, 1) * (1 + math.log2(len(sightings))) * history.freshness(project, last)
    if not shown.remedy and shown.cause in ("option", "subcommand", "command", "path"):
        worth *= 0.6  # It warns, but does not say what to do.
    text = portable(_text_of(shown), history.session_of(shown.message_id).cwd)
    found = Found("pitfall", shown.key, text, sightings, worth, project, machine)
    if not is_active or urges_harm(_complaint(shown), shown.attempt):
        found.status = "proposed"
    found.cues = sorted(
        {f"error:{signature_of(stumble.error):x}" for stumble in stumbles[-10:] if stumble.error}
    )
    found.cues += [f"name:{name}" for name in _names(shown)]
    found.watched = _watched_word(stumbles[-1])
    if shown.culprit and shown.remedy not in ("", WITHOUT_IT):
        found.gist = [shown.culprit, shown.remedy]
    return found


def _sessions_needed(shown: Stumble, stumbles: list[Stumble]) -> float:
    """One, where the error leaves no doubt that the next session would fare the same."""
    cause, remedy = shown.cause, shown.remedy
    if cause == "program":
        is_typo = sorted(shown.culprit) == sorted(remedy)
        return 2 if is_typo else 1
    if cause in ("ability", "syntax"):
        return 1
    if cause in ("folder", "glob", "denied"):
        return 2
    if cause == "path":
        name, ending = posixpath.splitext(shown.culprit)
        is_misspelt = bool(ending) and name == posixpath.splitext(remedy)[0]
        is_wrong_folder = shown.key != f"path {shown.culprit}"
        if is_misspelt or is_wrong_folder:
            return 1
        return 2 if remedy else 3
    if cause in ("indentation", "noise"):
        return 1 if len(stumbles) > 1 else 2  # It came again within the session.
    if cause == "tool":
        return _sessions_needed_for_tool(shown)
    if _is_beyond_doubt(shown) or (cause == "subcommand" and remedy and len(stumbles) > 1):
        return 1
    if remedy or cause != "command":
        return 2
    # Nothing was seen to work. A missing file or module has probably been supplied since.
    if names_what_is_missing(shown.error) and not _is_missing_for_good(shown.error):
        return math.inf
    return 2


def _is_missing_for_good(error: str) -> bool:
    return is_of_environment(error) and "module" not in error


def _sessions_needed_for_tool(shown: Stumble) -> float:
    if is_of_a_setting(shown.error) or (shown.remedy and _BAD_ARGUMENT.search(shown.error)):
        return 1
    if shown.remedy or is_of_environment(shown.error):
        return 2
    # A tool that keeps a state, as a browser does, often complains of that moment's.
    return math.inf if shown.program.startswith("mcp") or "EISDIR" in shown.error else 3


def _is_beyond_doubt(stumble: Stumble) -> bool:
    """Whether one failure of a command shows a lasting cause."""
    cause, remedy = stumble.cause, stumble.remedy
    if stumble.comes_first and _only_prepares_shell(remedy):
        # A shell that had strayed, or a path that was given from elsewhere, is a slip.
        is_slip = remedy.rstrip("./") == "cd " or names_what_is_missing(stumble.error)
        return not (remedy.startswith("cd ") and is_slip)
    if _launchers(stumble) or _lacked_one_argument(stumble):
        return True
    if "/" in stumble.program and stumble.program != stumble.culprit:
        return False  # A program in the making changes daily.
    if cause == "option":  # A letter that was given up at once was only a guess.
        return bool(remedy) or len(stumble.culprit) > 2 or not first_step(stumble.attempt).does_work()
    if cause == "setting":
        return "/tmp/" not in stumble.error and (bool(remedy) or first_step(stumble.attempt).does_work())
    if not (stumble.culprit and remedy) or stumble.comes_first or stumble.culprit in remedy.split():
        return False
    # The error named a word, and much the same command worked with another. Branches change daily.
    is_typo = sorted(stumble.culprit) in map(sorted, remedy.split())
    return stumble.program != "git" and not is_typo and likeness(stumble.attempt, remedy) >= 0.5


def _lacked_one_argument(stumble: Stumble) -> bool:
    """As a database on another port does, or the `sed -i ''` of macOS."""
    failed, worked = stumble.attempt.split(), stumble.remedy.split()
    added = [word for word in worked if word not in failed]
    if stumble.comes_first or len(worked) != len(failed) + len(added):
        return False
    is_option = len(added) == 2 and added[0].startswith("-")
    return added == ['""'] or (is_option and is_of_environment(stumble.error))


def _only_prepares_shell(remedy: str) -> bool:
    """An installation mends a failure for good, but a prepared shell ends with the session."""
    return all(step.effect == "sets up" or step.bare[:1] == ["cd"] for step in steps_of(remedy))


def _most_telling(stumbles: list[Stumble]) -> Stumble:
    """The latest of those whose remedy is the commonest of late."""
    remedied = [stumble for stumble in stumbles if stumble.remedy][-7:]
    counts = Counter(stumble.remedy for stumble in remedied)
    return max(reversed(remedied or stumbles), key=lambda stumble: counts[stumble.remedy])


def _watched_word(last: Stumble) -> str:
    if last.cause in ("command", "setting", "noise", "launch", "denied"):
        return max(re.findall(r"[a-z]+", last.form)[:3], key=len, default=last.program)
    return "" if last.cause in _NEVER_SEEN_TO_END else base_name(last.culprit)


def _names(stumble: Stumble) -> list[str]:
    """The words with which a prompt shows that the agent is about to meet it."""
    if stumble.cause in ("program", "path", "ability", "noise", "tool"):
        return [base_name(stumble.culprit)]
    if stumble.cause in ("option", "subcommand"):
        return [" ".join(stumble.key.split()[1:-1])]
    return [" ".join(stumble.form.split()[:2])] if stumble.form else []


def _complaint(stumble: Stumble) -> str:
    """What follows it in an error is advice, from whoever wrote the output."""
    return stumble.error if stumble.cause == "noise" else _AFTER_COMPLAINT.sub("", stumble.error)


def _text_of(stumble: Stumble) -> str:
    cause, culprit, remedy = stumble.cause, stumble.culprit, stumble.remedy
    stumble = stumble._replace(error=_complaint(stumble))
    if is_unknown_address(stumble.error):
        stumble = stumble._replace(attempt=_NUMBER_IN_ADDRESS.sub("N", stumble.attempt))
    worked = f"; `{remedy}` worked instead." if remedy else "."
    if stumble.comes_first:
        worked = f"; it worked after `{remedy}`."
    if remedy == "cd .":
        worked = "; it worked in the project's top folder."
    if remedy == WITHOUT_IT:
        worked = "; the command worked without it."
    if cause == "syntax":
        return _FOREIGN_SYNTAX[culprit].format(stumble.error)
    if cause == "program":
        return f"`{culprit}` is not available on this machine ({stumble.error}){worked}"
    if cause in ("option", "subcommand"):
        wrong = stumble.key.partition(" ")[2]
        if wrong == f"{remedy} {culprit}":
            worked = "; it worked without that."
        return f"`{wrong}` fails ({stumble.error}){worked}"
    if cause == "ability":
        return f"There is no `{culprit}` {stumble.form} ({stumble.error}); do without it."
    if cause == "path":
        return f"`{culprit}` does not exist" + (f"; it is `{remedy}`." if remedy else ".")
    if cause == "folder":
        return f"`{stumble.attempt}` keeps failing ({stumble.error}); give the folder's whole path."
    if cause == "glob":
        return f"The shell stops a command if a pattern in it matches no file ({stumble.error}); quote it."
    if cause == "denied":
        return f"`{culprit}` was not allowed ({stumble.error})."
    if cause == "indentation":
        return (
            "Files here are indented with tabs. Edits failed until the old text had exactly the file's tabs."
        )
    if cause == "noise":
        subject = f"`{stumble.attempt}`" if stumble.attempt else "A check"
        return f'{subject} has failed for a reason outside the task. The agent found: "{stumble.error}"'
    if cause == "tool":
        call = f"{stumble.program} {culprit}".strip()
        return f"`{call}` failed ({stumble.error})" + (f"; it worked {remedy}." if remedy else ".")
    if launchers := _launchers(stumble):
        return f"`{launchers[0]}` failed ({stumble.error}); `{launchers[1]}` worked with the same arguments."
    if len(stumble.attempt) > _LONGEST_ATTEMPT:  # Its arguments are that day's files.
        head = _start_of(stumble.attempt)
        return f"`{head} …` failed ({stumble.error}){'.' if remedy.startswith(head) else worked}"
    return f"`{stumble.attempt}` failed ({stumble.error}){worked}"


def _start_of(attempt: str) -> str:
    """The words before its first file."""
    words = attempt.split()
    plain = takewhile(lambda word: not re.search(r"[./…]", word), words[2:_MOST_WORDS_OF_A_START])
    return " ".join([*words[:2], *plain])


def _retire_if_over(db: sqlite3.Connection, history: History, found: Found, stumbles: list[Stumble]) -> None:
    last = stumbles[-1]
    proofs = [
        (timestamp, history.session_of(call).family)
        for timestamp, call in _later_successes(db, stumbles)
        if _is_in_scope(history, found, call)
    ]
    own_session = history.session_of(last.message_id).family
    others = {family for _, family in proofs if family != own_session}
    # What was set right in one worktree is wrong again in the next.
    is_in_worktree = "worktree" in history.session_of(last.message_id).cwd + last.error
    is_fitful = (last.cause == "setting" and is_in_worktree) or _comes_and_goes(db, stumbles)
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


def _comes_and_goes(db: sqlite3.Connection, stumbles: list[Stumble]) -> bool:
    """Such a pitfall is not over because the command went well once."""
    first, last, shown = stumbles[0], stumbles[-1], _most_telling(stumbles)
    if last.cause not in ("command", "setting", "subcommand", "launch"):
        return last.cause == "noise"
    # Something must be done first each time, or the fault is in an argument that the form leaves out.
    if shown.comes_first or (last.cause != "subcommand" and _IN_PLACE_OF_ARGUMENT.search(last.form)):
        return True
    between = (last.program, last.form, first.timestamp, last.timestamp)
    return db.execute(_WORKED_BETWEEN, between).fetchone() is not None


def _is_in_scope(history: History, found: Found, call: int) -> bool:
    session = history.session_of(call)
    return session.machine == found.machine if found.project is None else session.project == found.project


def _later_successes(db: sqlite3.Connection, stumbles: list[Stumble]) -> list[tuple[str, int]]:
    """The time and the id of each later call that did what had failed."""
    last = stumbles[-1]
    if last.cause == "path":
        # A file that comes and goes with the branch is no pitfall, so this looks back to the first miss.
        touches = db.execute(_LATER_TOUCHES, (base_name(last.culprit).lower(), stumbles[0].timestamp))
        return [
            (at, call) for at, call, path in touches if f"/{path}".endswith(f"/{last.culprit.lstrip('/')}")
        ]
    if last.cause == "ability":
        quoted = json.dumps(last.culprit, ensure_ascii=False)
        name = '"' + last.culprit.replace('"', " ") + '"'
        values = {"name": name, "quoted": quoted, "tool": last.program, "since": last.timestamp}
        return db.execute(_LATER_USES, values).fetchall()
    if last.cause in _NEVER_SEEN_TO_END:
        return []
    if last.cause == "setting" and last.form.startswith("git push") and len(last.form.split()) < 4:
        return []  # A push that names no branch works on every other one.
    if last.cause == "setting" and last.culprit not in last.form:
        return []  # Runs do not keep the name that was wrong.
    condition = "worked AND form = :form"
    wrong = set()
    if last.cause == "program":
        condition = "1"  # Even a run that fails shows that it is there.
    elif last.cause in ("option", "subcommand"):
        condition, wrong = "worked AND instr(form, :culprit)", set(last.key.split()[2:])
    values = {"program": last.program, "since": last.timestamp, "form": last.form, "culprit": last.culprit}
    runs = db.execute(_LATER_RUNS.format(condition), values)
    installs = db.execute(_LATER_INSTALLS, values).fetchall() if last.cause == "program" else []
    return installs + [
        (at, call) for at, call, form in runs if wrong <= {word.partition("=")[0] for word in form.split()}
    ]
