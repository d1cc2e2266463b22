"""Tells whether a later call got past an obstacle, and what about it did."""

import posixpath
import re

import msgspec
from msgspec import Struct

from ....calls.advice import is_bad_advice, loosens_a_check, packages_of, runs_piped_text
from ....calls.complaints import is_of_environment, is_unknown_address
from ....calls.forms import first_step, form_of, head_of, launcher_of, likeness, program_of, written
from ....calls.obstacles import Obstacle
from ....calls.programs import option_value, starts_a_service
from ....calls.purposes import is_destructive, purpose_of
from ....calls.shell import Step, remote_script, steps_of
from ....calls.verbs import verb_first
from ....wording import Note
from .base import Call, Row
from .call_inputs import arguments_of, indented_old_lines, path_of

WITHOUT_IT = "-"  # as a remedy: the same command, less the missing program

_MOST_PREPARATIONS = 2
_LONGEST_OPTIONS = 30  # characters. More were chosen for that day's task.
_LEAST_LIKENESS = 0.4
_ASKS_FOR_HELP = frozenset(("--help", "help", "--version"))
_CHECKS = ("test", "lint", "typecheck")
_GOING_BACK = ("cd ..", "cd -")
_GROUPS_OF_TASKS = ("run", "pr", "issue", "compose", "s3")  # The word after these says what is done.


class Stumble(Struct, array_like=True):
    obstacle: Obstacle
    call: int
    message: int  # has the call, and later the one that may be its remedy
    timestamp: str
    set_up: list[str] = []  # the steps that prepared its shell
    preparations: list[str] = []  # the commands since then that changed something, each after its `cd`
    moved: str = ""  # the `cd` since then
    arguments: dict[str, str] = {}  # of a call to another tool than the shell
    script: str = ""  # that it ran over ssh

    def new_set_up(self, steps: list[Step]) -> list[str]:
        """How these steps prepare the shell where the failed command did not."""
        return [each for each in set_up_of(steps) if each not in self.set_up]

    def changes_in(self, steps: list[Step]) -> list[str]:
        """The steps that may have mended it, each with the way to its folder."""
        changes, has_moved = [], bool(self.moved)
        moves = [self.moved] if has_moved and not _is_among(self.moved, self.preparations) else []
        for step in steps:
            if step.bare[:1] == ["cd"] and written(step) not in (*self.set_up, self.moved):
                moves.append(written(step))
                has_moved = True
            elif self._may_mend_elsewhere(step) if has_moved else step.effect == "changes":
                changes.append(" && ".join([*moves, written(step)]))
                moves = []
        return changes

    def _may_mend_elsewhere(self, step: Step) -> bool:
        """A program that is not known counts too, lest the `cd` get its credit."""
        if self.obstacle.cause == "subcommand":  # A script that is not found was sought in the wrong folder.
            return step.installs()
        return step.effect == "changes" or (step.does_work() and purpose_of(step) not in _CHECKS)

    def row(self, remedy: str = "", *, comes_first: bool = False) -> Row:
        is_command = self.obstacle.cause not in ("path", "tool", "indentation")
        if remedy and is_command and is_bad_advice(remedy, self.obstacle.attempt):
            remedy, comes_first = "", False  # It may have helped, but must not be handed on as the way.
        fields = msgspec.structs.astuple(self.obstacle)
        return self.call, self.message, self.timestamp, *fields, remedy, comes_first


def remedy_of(stumble: Stumble, call: Call) -> Row | None:
    """The stumble's row, if this call, which did not fail, got past it."""
    obstacle, facts = stumble.obstacle, call.facts
    if obstacle.cause == "path":
        path = path_of(call)
        return stumble.row(path) if path and _is_meant(obstacle.culprit, path) else None
    if obstacle.cause == "indentation":
        failed = {line.strip(): line for line in obstacle.culprit.split("\n")}
        lines = indented_old_lines(call) if facts.edits else []
        is_reindented = any(line[0] == "\t" and failed.get(line.strip(), line) != line for line in lines)
        return stumble.row("tabs") if is_reindented else None
    if obstacle.cause == "tool":
        is_again = call.row.tool == obstacle.program and obstacle.culprit in call.row.input
        if not is_again:
            return None
        return stumble.row(_changed_arguments(stumble.arguments, arguments_of(call), obstacle.error))
    if obstacle.cause in ("ability", "folder", "glob", "syntax", "denied") or not facts.command:
        return None
    steps = steps_of(facts.command)
    for step in filter(remote_script, steps) if stumble.script else ():
        if form_of(step) == obstacle.form and remote_script(step) != stumble.script:
            return _other_remote_launch(stumble, step)
    if obstacle.cause == "launch":
        return _other_launch(stumble, steps)
    return _remedy_by_command(stumble, steps)


def _changed_arguments(failed: dict[str, str], worked: dict[str, str], error: str) -> str:
    """Empty if there is no telling what mattered. Another value counts only if the error names it."""
    changes = [Note("lessons.argument_dropped", argument=name) for name in failed if name not in worked]
    for name, value in worked.items():
        if name not in failed or (failed[name] != value and name in re.findall(r"\w+", error)):
            if loosens_a_check(name) or "://" in value:
                return ""
            argument = name if value.isdigit() else f"{name}: {value}"
            changes.append(Note("lessons.argument_added", argument=argument))
    if len(changes) == 2:
        return str(Note("lessons.change_two", first=changes[0], second=changes[1]))
    return str(Note("lessons.change_one", first=changes[0])) if len(changes) == 1 else ""


def _is_meant(wrong: str, path: str) -> bool:
    """The same name in another folder, or another ending in the same folder."""
    name, ending = posixpath.splitext(posixpath.basename(wrong))
    is_moved = bool(ending) and posixpath.basename(path) == name + ending
    return wrong != path and (is_moved or posixpath.splitext(wrong)[0] == posixpath.splitext(path)[0])


def _other_launch(stumble: Stumble, steps: list[Step]) -> Row | None:
    """The same command works when it is started in another way, or once a service runs."""
    failed = first_step(stumble.obstacle.attempt)
    for place, step in enumerate(steps):
        if step.bare != failed.bare:
            continue
        changes = stumble.preparations + stumble.changes_in(steps[:place])
        if step.words != failed.words and not changes:
            return stumble.row(_with_new_set_up(stumble, steps[:place], written(step)))
        only_starts = len(changes) == 1 and _starts(steps_of(changes[0])[-1])
        if step.words == failed.words and (only_starts or not changes):
            added = stumble.new_set_up(steps[:place])
            first = changes + [each for each in added if not _is_among(each, changes)]
            return stumble.row(" && ".join(first), comes_first=True) if first else None
    stumble.preparations += stumble.changes_in(steps)
    return None


def _starts(step: Step) -> bool:
    return purpose_of(step) == "run" or starts_a_service(step.bare)


def _other_remote_launch(stumble: Stumble, ssh: Step) -> Row | None:
    """The same script works over ssh when it is started in another way."""
    failed, worked = (
        [step for step in steps_of(script) if step.words] for script in (stumble.script, remote_script(ssh))
    )
    if stumble.preparations or not (failed and worked) or failed[-1].bare != worked[-1].bare:
        stumble.preparations += _changes(worked)
        return None
    if _changes(worked[:-1]) != _changes(failed[:-1]):
        return stumble.row()
    start = [each for each in set_up_of(worked) if each not in set_up_of(failed)]
    launcher = launcher_of(worked[-1]) if launcher_of(worked[-1]) != launcher_of(failed[-1]) else []
    script = " && ".join([*start, written(Step([*launcher, "…"], as_typed=worked[-1].as_typed))])
    is_clear = script != "…" and '"' not in script
    return stumble.row(
        f'{written(Step(ssh.words[:-1], as_typed=ssh.as_typed))} "{script}"' if is_clear else ""
    )


def _with_new_set_up(stumble: Stumble, before: list[Step], remedy: str) -> str:
    """`python` may have worked in place of `python3` only because an environment was activated."""
    added = [written(step) for step in before if step.effect == "sets up"]
    return " && ".join([*(each for each in added if each not in stumble.set_up), remedy])


def _remedy_by_command(stumble: Stumble, steps: list[Step]) -> Row | None:
    obstacle = stumble.obstacle
    if any(step.after == "||" for step in steps):
        return None  # There is no telling which of them worked.
    steps = [step for step in steps if step.bare and not _asks_for_help(step)]
    if any(is_destructive(step) or runs_piped_text(step) for step in steps):
        return stumble.row()  # That may be what helped, so no other step gets the credit.
    for place, step in enumerate(steps):
        # A form leaves out a program's folder, and the names in a command that only looks.
        is_renamed = obstacle.cause in ("setting", "program") and obstacle.culprit not in ("", *step.words)
        if form_of(step) == obstacle.form and not is_renamed:
            first = _what_came_first(stumble, steps[:place])
            is_clear = 0 < len(first) <= _MOST_PREPARATIONS
            return stumble.row(" && ".join(first) if is_clear else "", comes_first=is_clear)
    changes = stumble.changes_in(steps)
    moves = [each for each in stumble.new_set_up(steps) if each.startswith("cd ")]
    if moves and obstacle.cause in ("command", "subcommand"):
        stumble.moved = moves[-1]  # What works in another folder says nothing about this one.
    best = max(steps, key=lambda step: likeness(obstacle.form, form_of(step)), default=None)
    if best and not stumble.moved and (remedy := _in_its_place(obstacle, best)):
        if obstacle.cause == "option" and _has_value_from_shell(stumble, steps, best):
            return stumble.row()
        if obstacle.cause != "option" and remedy != WITHOUT_IT:
            remedy = _with_new_set_up(stumble, steps[: steps.index(best)], remedy)
        return stumble.row(remedy)
    stumble.preparations += changes
    return None


def _has_value_from_shell(stumble: Stumble, steps: list[Step], worked: Step) -> bool:
    """Whether a `cd` or a variable took the wrong option's place, as `cd shop` does that of `--cwd shop`."""
    value = option_value(first_step(stumble.obstacle.attempt).words, stumble.obstacle.culprit)
    given = [*stumble.new_set_up(steps), *launcher_of(worked)[:-1]]
    return bool(value) and any(each.endswith((f" {value}", f"={value}")) for each in given)


def _what_came_first(stumble: Stumble, before: list[Step]) -> list[str]:
    """All that was done before the same command worked. Empty if there is no telling what helped."""
    changes = stumble.preparations + stumble.changes_in(before)
    added = stumble.new_set_up(before)
    added = added or ([stumble.moved] if stumble.moved else [])
    if not changes:
        return added
    return changes if all(each in _GOING_BACK or _is_among(each, changes) for each in added) else []


def _is_among(step: str, commands: list[str]) -> bool:
    return any(step in command.split(" && ") for command in commands)


def _asks_for_help(step: Step) -> bool:
    """Before another word, `-h` gives a host."""
    return step.bare[-1] == "-h" or not _ASKS_FOR_HELP.isdisjoint(step.bare)


def _in_its_place(obstacle: Obstacle, step: Step) -> str:
    """The step as a remedy, if it is another way of doing what failed."""
    failed = next(iter(steps_of(obstacle.attempt)), step)
    if obstacle.cause == "option":
        return _other_options(obstacle, failed, step)
    is_alike = likeness(obstacle.form, form_of(step)) >= _LEAST_LIKENESS
    same_program = failed.bare[:1] == step.bare[:1]
    if obstacle.cause == "program":
        reads_script = step.effect == "looks" and failed.does_work() and "." in "".join(failed.bare[1:2])
        if program_of(step) == obstacle.culprit or reads_script:
            return ""
        same_arguments = verb_first(step.bare)[1:3] == verb_first(failed.bare)[1:3] != []
        if same_program and failed.words[-len(step.words) :] == step.words:
            return WITHOUT_IT  # It was a wrapper, such as `timeout`.
        if same_program or same_arguments:
            return " ".join(launcher_of(step))
        if step.does_work() and obstacle.culprit in step.words and not packages_of(step):
            end = step.words.index(obstacle.culprit) + 1  # Another program started it.
            if "--" in step.words[:end] or step.words[end : end + 1] == failed.bare[1:2] != []:
                return " ".join(step.words[:end])
        return _before_same_arguments(obstacle.culprit, failed, step)
    if purpose_of(failed) not in (None, purpose_of(step)):
        return ""  # The agent has gone on from the tests to the linter.
    if obstacle.cause == "subcommand":
        group = obstacle.key.split()[1:-1]
        is_same_group = step.words[: len(group)] == group and len(step.words) > len(group)
        return written(step) if is_alike or is_same_group else ""
    if is_unknown_address(obstacle.error):
        return ""  # What another address gives is another thing.
    if "module" in obstacle.error and step.bare[1 - len(failed.bare) :] != failed.bare[1:]:
        return ""  # Other arguments do not bring a missing module.
    length = 3 if any(word in _GROUPS_OF_TASKS for word in head_of(failed)[1:2]) else 2
    same_task = head_of(step)[:length] == head_of(failed)[:length]
    # An argument that is too long to be kept may have changed too, but that mends no environment.
    words = first_step(written(step)).words if is_of_environment(obstacle.error) else step.words
    same_task = same_task or (same_program and len(failed.words) > 1 and {*failed.words} < {*words})
    is_alike = is_alike or packages_of(failed) == packages_of(step) != []
    return written(step) if same_task or (is_alike and step.does_work() and not same_program) else ""


def _before_same_arguments(missing: str, failed: Step, step: Step) -> str:
    """What took the missing program's place, such as `docker compose` that of `docker-compose`."""
    arguments = failed.words[failed.words.index(missing) + 1 :] if missing in failed.words else []
    start, rest = step.words[: -len(arguments)], step.words[-len(arguments) :]
    is_akin = any(word in missing or missing in word for word in start[:1])
    is_plain = len(start) <= 2 and (is_akin or len(arguments) > 1)
    return " ".join(start) if rest == arguments and is_plain else ""


def _other_options(obstacle: Obstacle, failed: Step, step: Step) -> str:
    """The same command with the options that took the wrong one's place, and without that day's files."""
    head = obstacle.key.split()[1:-1]
    if verb_first(step.bare)[: len(head)] != head or obstacle.culprit in step.words:
        return ""
    verb = step.bare.index(head[-1])
    if any(word.startswith("-") and word not in failed.words for word in step.bare[:verb]):
        head = written(Step(step.bare[: verb + 1], as_typed=step.as_typed)).split()  # `git -C shop log`
        if len(" ".join(head[1:-1])) >= _LONGEST_OPTIONS:
            return ""
    added = [word for word in step.bare[verb:] if word not in failed.words]
    rest_of_bundles = {word.replace(obstacle.culprit[1:], "") for word in failed.words}  # `-o` of `-oP`
    if not any(word.startswith("-") and word not in rest_of_bundles for word in added):
        return " ".join(head) if likeness(obstacle.form, form_of(step)) >= _LEAST_LIKENESS else ""
    options = " ".join(word for word in added if word.startswith("-") or word.isalnum())
    return " ".join([*head, options]) if len(options) < _LONGEST_OPTIONS else ""


def set_up_of(steps: list[Step]) -> list[str]:
    return [written(step) for step in steps if step.prepares_shell()]


def _changes(steps: list[Step]) -> list[str]:
    return [written(step) for step in steps if step.effect == "changes"]
