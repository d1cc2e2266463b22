"""Errors that were fixed: something failed, something was changed, and the same thing then worked."""

import re
from collections.abc import Sequence
from functools import lru_cache

import xxhash
from msgspec import Struct

from ....calls.obstacles import refuses_the_command
from ....calls.programs import git_action
from ....calls.shell import Step, is_change, plainly_looks, steps_of
from ....calls.status import call_status, reports_failure
from ....calls.verbs import verb_first
from ....languages.prompts import confirms, denies
from ....text.error_lines import ErrorLine, error_lines, is_passing_trouble, may_mend
from ....text.failures import errors_of_failure
from ....text.paths import base_name
from ...rows import CallRow, MessageRow
from .base import Call, Fact, Row, Table

_SQL = """
CREATE TABLE fixes (
    message_id INTEGER NOT NULL REFERENCES messages (id),  -- where the error was last seen
    tool_call_id INTEGER REFERENCES tool_calls (id),  -- the call that failed; null if the person pasted it
    first_step_id INTEGER REFERENCES tool_calls (id),  -- the first and the last call that changed something;
    last_step_id INTEGER REFERENCES tool_calls (id),  -- null if running the command another way was the fix
    passed_call_id INTEGER REFERENCES tool_calls (id),  -- null if the person said that it was fixed
    proof_message_id INTEGER NOT NULL REFERENCES messages (id),  -- has that call, or those words
    signature INTEGER NOT NULL,  -- of the error without its folders, line numbers, ids and times
    error TEXT NOT NULL,
    UNIQUE (message_id, signature)
);
CREATE INDEX fixes_by_signature ON fixes (signature);
"""
_ID_COLUMNS = (
    "message_id", "tool_call_id", "first_step_id", "last_step_id", "passed_call_id", "proof_message_id"
)  # fmt: skip

# After more calls or changes than this, nobody can tell what the fix was.
_MOST_CALLS = 40
_MOST_STEPS = 12
_MOST_STEPS_AFTER_PASTING = 5  # unless the person confirms it, since the error was never seen here
_MOST_ERRORS = 24
_PASTED = 0  # stands for the task of an error that the person pasted

# Options that change only how much is printed, and those with which a run proves nothing.
_VERBOSITY = re.compile(r"-[vqxs]+|--(verbos\w+|quiet|silent|tb|color|no-header|reporter)(=.*)?|\d")
_NO_PROOF = re.compile(
    r"--(help|version|dry-run|collect-only|co|no-verify|deselect|ignore|exit-zero|passWithNoTests)(=.*)?|-h"
)
_WRONG_FOLDER = re.compile(
    r"cd:|cannot change to|can't open file|file (or directory )?not found|(rm|mv|cp): .*No such file"
)
_CHECK = re.compile(
    r"\b(tests?|unittest|build|check|typecheck|lint|compile|pytest|tsc|mypy|pyright|make|jest|vitest|rspec|tox)\b"
)
_CONFIGURATION = re.compile(
    r"(?:\.(?:toml|ya?ml|json|xml|properties|gradle(?:\.kts)?|conf|cfg|ini|env|mod|txt|\w+proj|tf)|file|rc)$"
)
_LONG_PROMPT = 1000
_CODEX_TOOLS = ("exec_command", "write_stdin")
_SEEN_ELSEWHERE = re.compile(
    r"https?://|\bCI\b|(?i:deploy|browser|console|production|vercel|runner)|线上|浏览器"
)


class Run(Struct):
    """The step of a command that can fail or pass: the last that does any work."""

    task: int  # a hash of what was run, which other ways of running the same thing share
    launcher: int = 0  # a hash of the interpreter, the wrappers and the variables that it was run with
    options: int = 0  # a hash of the options, without those for the amount of output
    words: list[str] = []  # empty if it checks nothing, as an installation does not
    changes_first: bool = False  # as in `pip install x && pytest`


class OpenError(Struct, array_like=True):
    """An error that is not known to be fixed yet."""

    signature: int
    text: str
    message: int
    call: int | None
    seen_after: int  # how many calls the session had
    task: int = _PASTED
    launcher: int = 0
    options: int = 0
    prompt: str = ""  # that it was pasted in; empty if no command here would show it
    steps: list[int] = []  # the calls since then that changed something
    has_installed: bool = False  # in one of those steps
    is_gone: bool = False  # A later run got as far as another error, so later steps are not its fix.
    is_labelled: bool = True


class Fixes(Fact):
    table = Table("fixes", _ID_COLUMNS, sql=_SQL)

    errors: list[OpenError] = []
    calls: int = 0
    is_stashed: bool = False
    running: list[str] = []  # Codex's commands whose end a later `write_stdin` will bring

    def said(self, message: MessageRow) -> Sequence[Row]:
        if message.type != "user" or message.origin not in ("typed", "queued", "feedback", "command"):
            return ()
        text = message.content
        found = _lasting(error_lines(text))
        self._drop_stale_errors(self.calls)
        pasted = [error for error in self.errors if error.task == _PASTED]
        rows = []
        if pasted and not found and confirms(text):
            rows = [_row(error, None, message.place) for error in pasted if error.steps]
        # An error waits through "go ahead", but what follows a change of subject is no fix for it.
        waiting = [error for error in pasted if not error.steps or denies(text)]
        for error in waiting:
            error.steps = []
        keeps_waiting = not found and len(text) < 80
        self.errors = [error for error in self.errors if error.task != _PASTED]
        if keeps_waiting:
            self.errors += waiting
        if found:
            prompt = "" if _SEEN_ELSEWHERE.search(text) else text[: _LONG_PROMPT + 1]
            self.errors += [
                OpenError(line.signature, line.text, message.place, None, self.calls, prompt=prompt)
                for line in found
            ]
        return rows

    def returned(self, call: Call) -> Sequence[Row]:
        row, facts = call.row, call.facts
        self.calls = row.place + 1
        command = self._finished_command(call) if row.tool in _CODEX_TOOLS else facts.command
        if command != facts.command and command:  # The output is the end of an earlier call's command.
            output = (row.output or b"").decode()
            row.status = call_status(command, output, failed=row.failed)
        if row.recalls or not (self.errors or row.status == "failed" or "stash" in command):
            return ()
        if facts.edits and not row.failed and not all(map(_CONFIGURATION.search, facts.files)):
            # Among faults in the code, a line without a label is too often only a piece of that code.
            self.errors = [error for error in self.errors if error.is_labelled]
        if command:
            return () if plainly_looks(command) else self._ran_command(call, command)
        if facts.edits and not row.failed:
            self._note_change(row.place, files=facts.files)
        elif row.tool.startswith("mcp"):
            return self._ran(call, Run(_hash([row.tool, row.input])))
        return ()

    def _finished_command(self, call: Call) -> str:
        """Codex gives a slow command's output in parts, and its status with the last."""
        command = call.facts.command
        has_ended = call.details.exit_code is not None or call.row.failed
        if command and not has_ended:
            self.running = [*self.running[-1:], command]
            if self.errors and is_change(steps := steps_of(command)):
                self._note_change(call.row.place, steps)
            return ""
        if command or not has_ended:
            return command
        running, self.running = self.running, []
        return running[0] if len(running) == 1 else ""

    def _drop_stale_errors(self, place: int) -> None:
        self.errors = [
            error
            for error in self.errors[-_MOST_ERRORS:]
            if place - error.seen_after < _MOST_CALLS and len(error.steps) <= _MOST_STEPS
        ]

    def _ran_command(self, call: Call, command: str) -> Sequence[Row]:
        row = call.row
        steps = steps_of(command)
        if self._follow_stash(steps) if "stash" in command else self.is_stashed:
            return ()
        if "git clone" in command:  # A pasted error came from another copy, so only the person can tell.
            for error in self.errors:
                error.prompt = ""
        run = _run_of(command)
        if run and run.changes_first and not row.failed:
            self._note_change(row.place, steps)
        rows = self._ran(call, run) if run else ()
        if self.errors and not row.failed and is_change(steps):
            self._note_change(row.place, steps)
        return rows

    def _follow_stash(self, steps: list[Step]) -> bool:
        """Whether the command ran with the work set aside, as is done to see a test fail without it."""
        was_stashed = self.is_stashed
        for words in (step.bare for step in steps if "stash" in step.words):
            if git_action(words) == "stash" and not {"list", "show"} & set(words):
                self.is_stashed, was_stashed = not {"pop", "apply", "drop"} & set(words), True
        return was_stashed

    def _note_change(self, place: int, steps: Sequence[Step] = (), files: Sequence[str] = ()) -> None:
        for error in self.errors:
            is_new = place != error.call and place not in error.steps
            if is_new and not error.is_gone and may_mend(files, error.text):
                error.steps.append(place)
                error.has_installed |= any(step.installs() for step in steps)

    def _ran(self, call: Call, run: Run) -> Sequence[Row]:
        row = call.row
        self._drop_stale_errors(row.place)
        same = [error for error in self.errors if error.task == run.task or _is_check_of(error, run.words)]
        has_failed = row.status == "failed"
        if row.status == "unknown" or not (same or has_failed):
            return ()
        output = (row.output or b"").decode()
        found = (errors_of_failure if has_failed else error_lines)(output, nested=row.failed)
        if not (same or found) or _WRONG_FOLDER.search(output, 0, 300):
            return ()
        if row.failed or (has_failed and found):
            self._failed(row, run, output, found, same)
            return ()
        if has_failed or found or reports_failure(output):
            return ()
        self.errors = [error for error in self.errors if error not in same]
        for error in same:
            is_run_otherwise = error.task != _PASTED and error.launcher != run.launcher
            if is_run_otherwise and not error.has_installed and refuses_the_command(error.text):
                error.steps = []  # The work went on meanwhile, but the other launcher was the fix.
        return [
            _row(error, row.place, row.message)
            for error in same
            if _was_fixed(error, run) and error.text[:60] not in output
        ]

    def _failed(
        self, row: CallRow, run: Run, output: str, found: list[ErrorLine], earlier: list[OpenError]
    ) -> None:
        again = {line.signature for line in found}
        got_further = any(line.is_labelled for line in found)
        if not (row.failed or got_further):  # A filter may have hidden the labelled ones.
            earlier = [error for error in earlier if not error.is_labelled]
        for error in earlier:
            persists = error.signature in again or error.text[:60] in output
            if error.task == _PASTED:
                error.steps = [] if persists else error.steps
            elif persists or not (got_further and error.is_labelled) or not _was_fixed(error, run):
                self.errors.remove(error)
            elif not error.is_gone:
                error.is_gone, error.launcher = True, run.launcher
        way = run.task, run.launcher, run.options
        self.errors += [
            OpenError(
                line.signature,
                line.text,
                row.message,
                row.place,
                row.place,
                *way,
                is_labelled=line.is_labelled,
            )
            for line in _lasting(found)
        ]


def _lasting(errors: list[ErrorLine]) -> list[ErrorLine]:
    return [error for error in errors if not is_passing_trouble(error.text)]


@lru_cache(maxsize=256)
def _run_of(command: str) -> Run | None:
    steps = steps_of(command)
    working = [place for place, step in enumerate(steps) if step.does_work()]
    if not working or any(map(_NO_PROOF.fullmatch, steps[working[-1]].words)):
        return None
    before, step = steps[: working[-1]], steps[working[-1]]
    changes_first = any(other.effect == "changes" for other in before)
    is_check = step.effect == "runs" or "build" in verb_first(step.bare)[:3]
    program_end = len(step.words) - len(step.bare) + 1
    set_up = [word for other in before if other.effect == "sets up" for word in other.words]
    options = sorted(word for word in step.bare if word.startswith("-") and not _VERBOSITY.fullmatch(word))
    launcher = _hash([*set_up, *step.words[:program_end]])
    return Run(_task_of(step), launcher, _hash(options), step.bare if is_check else [], changes_first)


def _task_of(step: Step) -> int:
    """`python a.py` and `cd x && python3 -u ./a.py` are one task."""
    words = step.bare
    if words[0] == "git" and git_action(words) == "commit":
        return _hash(["git", "commit"])
    subjects = [
        base_name(word) for word in words if not (word.startswith("-") or word.isdigit() or word == "run")
    ]
    return _hash([*subjects, step.document or ""])


def _is_check_of(error: OpenError, words: list[str]) -> bool:
    """Whether a command would show a pasted error if it were still there."""
    if not (error.prompt and words):
        return False
    is_named = len(words) > 1 and " ".join(words) in error.prompt
    # A long prompt, such as a bug report, is about more than its error, which tests may never reach.
    if is_named or len(error.prompt) > _LONG_PROMPT:
        return is_named
    scripts = (base_name(word) for word in words[:3] if "." in word.strip("."))
    task = " ".join(verb_first(words)[:3])
    return any(name in error.prompt for name in scripts) or bool(_CHECK.search(task))


def _was_fixed(error: OpenError, run: Run) -> bool:
    """Whether it is clear what took the error away, now that this run of its task lacks it."""
    if error.task == _PASTED:
        return 0 < len(error.steps) <= _MOST_STEPS_AFTER_PASTING
    if error.launcher == run.launcher:
        return error.is_gone or bool(error.steps) or error.options != run.options
    # After a change of interpreter and any other, either may have been the fix. An install goes with it.
    return not error.is_gone and (error.has_installed or not error.steps)


def _row(error: OpenError, passed_call: int | None, proof_message: int) -> Row:
    first, last = (error.steps[0], error.steps[-1]) if error.steps else (None, None)
    return error.message, error.call, first, last, passed_call, proof_message, error.signature, error.text


def _hash(words: list[str]) -> int:
    return xxhash.xxh3_64_intdigest("\0".join(words).encode(errors="replace")) >> 1
