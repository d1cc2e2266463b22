"""The last run of each form of command in a session. Recipes come from these, and they end pitfalls."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ....calls.forms import form_of, program_of, written
from ....calls.obstacles import was_not_run
from ....calls.purposes import purpose_of
from ....calls.shell import Step, steps_of
from ....text.paths import base_name
from .base import Call, Fact, Row, Table

_SQL = """
CREATE TABLE runs (
    first_id INTEGER NOT NULL,  -- of the session
    tool_call_id INTEGER NOT NULL REFERENCES tool_calls (id),
    message_id INTEGER NOT NULL REFERENCES messages (id),
    timestamp TEXT NOT NULL,
    worked INTEGER NOT NULL,
    form TEXT NOT NULL,  -- see `form_of`
    program TEXT NOT NULL,  -- empty if earlier steps prepared the shell, so that the run says nothing of it
    purpose TEXT,  -- see `Purpose`
    command TEXT,  -- if it has a purpose: the step, after those that prepared the shell
    PRIMARY KEY (first_id, form, worked)
) WITHOUT ROWID;
CREATE INDEX runs_of_program ON runs (program, timestamp);
"""

_LONGEST_COMMAND = 2000  # A longer one is a script that was written for the occasion.
_MOST_WRITTEN = 30
_LONGEST_RECIPE = 200
# No pitfall is about these, and they are in most commands.
_ALWAYS_THERE = frozenset("cd echo head tail wc true done fi for printf pwd".split())
# Nor about these with the options that every system has. Many commands have nothing else.
_ARGUMENT = r"-(?:name|type|[lanriE\d]+|[ABC] \d+)|[^\s;&|<>`$-][^\s;&|<>`$]*+"
_LOOK = rf"(?:cd|pwd|ls|cat|head|tail|wc|find|grep)(?: (?:{_ARGUMENT}))*+"
_EVERYDAY_LOOK = re.compile(rf"{_LOOK}(?: (?:&&|\|) {_LOOK})*+")
_VARIABLE = re.compile(r"\$\{?(\w+)")


class _Run(NamedTuple):
    form: str
    program: str
    purpose: str | None
    command: str | None


class Runs(Fact):
    table = Table("runs", ("first_id", "tool_call_id", "message_id"), sql=_SQL)

    written: list[str] = []  # the names of the files that this session last made

    def returned(self, call: Call) -> Sequence[Row]:
        row, command = call.row, call.facts.command
        if call.facts.writes_whole:
            self.written = [*self.written[1 - _MOST_WRITTEN :], base_name(call.facts.files[0])]
        if not command or row.status == "unknown" or len(command) > _LONGEST_COMMAND:
            return ()
        if _EVERYDAY_LOOK.fullmatch(command):
            return ()
        worked = row.status == "worked"
        runs = _runs_of(command)
        if not worked and (len(runs) > 1 or was_not_run((row.output or b"")[:200].decode(errors="ignore"))):
            return ()  # There is no telling which step failed, if any did.
        runs = [_Run(run.form, run.program, None, None) if self._is_own(run) else run for run in runs]
        return [(0, row.place, row.message, row.timestamp, worked, *run) for run in runs]

    def _is_own(self, run: _Run) -> bool:
        """Whether it is a script for the occasion."""
        if not run.command or not any(map(run.command.__contains__, self.written)):
            return False
        return any(base_name(word) in self.written for word in run.command.split())


def has_purpose(row: Row) -> bool:
    return _Run(*row[-len(_Run._fields) :]).purpose is not None


@lru_cache(maxsize=256)
def _runs_of(command: str) -> list[_Run]:
    steps = steps_of(command)
    runs: list[_Run] = []
    set_up: list[Step] = []
    for step, following in zip(steps, [*steps[1:], None], strict=False):
        program = program_of(step)
        if step.effect == "sets up" or program == "cd":
            set_up.append(step)
        elif program and program not in _ALWAYS_THERE and not (following and following.after == "||"):
            is_prepared = any(each.effect == "sets up" for each in set_up)
            purpose = purpose_of(step)
            recipe = " && ".join(written(each, whole=True) for each in [*set_up, step]) if purpose else ""
            is_recipe = 0 < len(recipe) <= _LONGEST_RECIPE and "\n" not in recipe
            is_recipe = is_recipe and not _lacks_a_variable(recipe, command)
            what_for = (purpose, recipe) if is_recipe else (None, None)
            runs.append(_Run(form_of(step), "" if is_prepared else program, *what_for))
    return runs


def _lacks_a_variable(recipe: str, command: str) -> bool:
    """Whether it uses one that another part of the command had set."""
    unset = (name for name in _VARIABLE.findall(recipe) if f"{name}=" not in recipe)
    return any(f"{name}=" in command or f"for {name} " in command for name in unset)
