"""Each time that a session met an obstacle, with what then worked. Those that come again are pitfalls."""

import posixpath
import re
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from ....calls.advice import is_bad_advice, loosens_a_check, packages_of, runs_piped_text
from ....calls.complaints import is_of_a_setting, is_of_environment, is_unknown_address
from ....calls.edits import edits_of
from ....calls.forms import (
    first_step,
    form_of,
    head_of,
    is_absolute,
    launcher_of,
    likeness,
    program_of,
    written,
)
from ....calls.obstacles import Obstacle, obstacle_of_command, obstacle_of_tool
from ....calls.purposes import is_destructive, purpose_of
from ....calls.shell import Step, remote_script, steps_of
from ....languages.statements import says, sentences_of
from ....text.shorten import shorten
from ...rows import MessageRow
from .base import Call, Fact, Row, Table

_SQL = """
CREATE TABLE stumbles (
    tool_call_id INTEGER NOT NULL REFERENCES tool_calls (id),
    message_id INTEGER NOT NULL REFERENCES messages (id),
    timestamp TEXT NOT NULL,
    cause TEXT NOT NULL,  -- this and the next six are the fields of `Obstacle`
    key TEXT NOT NULL,
    error TEXT NOT NULL,
    culprit TEXT NOT NULL,
    program TEXT NOT NULL,
    form TEXT NOT NULL,
    attempt TEXT NOT NULL,
    remedy TEXT NOT NULL,  -- what worked; empty if nothing was seen to
    comes_first INTEGER NOT NULL,  -- the remedy was run before the same command, not in its place
    UNIQUE (tool_call_id, key)
);
"""

WITHOUT_IT = "-"  # as a remedy: the same command, less the missing program

_MOST_CALLS = 8  # What works after more calls than this may be about something else.
_MOST_PREPARATIONS = 2
_MOST_REPLIES = 5  # after a failed check, among which its explanation may come
_MOST_OLD_LINES = 6
_LONGEST_OPTIONS = 30  # characters. More were chosen for that day's task.
_LEAST_LIKENESS = 0.4
_SHORT_OUTPUT = 800  # bytes
# A call that has not failed is looked at only if its output has one of these.
_SIGN_OF_TROUBLE = re.compile(rb"sh: |\): |err|not |no |n't|un[akres]|invalid|illegal|fail|[\xe5-\xe9]")
_SHOWN_BY_REMEDY = ("indentation", "launch")  # Only a remedy shows that one of these was the cause.
_MENDED_BY_EDITS = ("command", "subcommand", "setting", "launch")
_ASKS_FOR_HELP = frozenset(("--help", "help", "--version"))
_WONDERS = re.compile(r"\b(?:if|whether)\b|是否|[?？]$")
_HOST = re.compile(r"https?://([\w.-]+)")
_GROUPS_OF_TASKS = ("run", "pr", "issue", "compose")  # The word after these says what is done.
_NAME = re.compile(r"`([\w@./-]{4,60})`")


class Stumble(Struct, array_like=True):
    obstacle: Obstacle
    call: int
    message: int
    timestamp: str
    set_up: list[str] = []  # the steps that prepared its shell
    preparations: list[str] = []  # the commands since then that changed something
    moved: str = ""  # the `cd` since then
    arguments: dict[str, str] = {}  # of a call to another tool than the shell
    script: str = ""  # that it ran over ssh

    def row(self, remedy: str = "", *, comes_first: bool = False) -> Row:
        is_command = self.obstacle.cause not in ("path", "tool", "indentation")
        if remedy and is_command and is_bad_advice(remedy, self.obstacle.attempt):
            remedy, comes_first = "", False  # It may have helped, but must not be handed on as the way.
        fields = msgspec.structs.astuple(self.obstacle)
        return self.call, self.message, self.timestamp, *fields, remedy, comes_first


class Stumbles(Fact):
    table = Table("stumbles", ("tool_call_id", "message_id"), sql=_SQL)

    waiting: list[Stumble] = []  # for a remedy
    failed_check: Stumble | None = None  # which the agent's next words may explain

    def said(self, message: MessageRow) -> Sequence[Row]:
        if message.type == "user":  # The person may have mended it, so the next command proves nothing.
            self.waiting = [each for each in self.waiting if each.obstacle.cause != "command"]
        check = self.failed_check
        if check is None or message.place <= check.message:
            return ()
        if message.type != "assistant" or message.place > check.message + _MOST_REPLIES:
            self.failed_check = None
            return ()
        rows = _explained(check, message.content[:600])
        if rows:
            self.failed_check = None
        return rows

    def returned(self, call: Call) -> Sequence[Row]:
        row = call.row
        if row.recalls:
            return ()
        if not (self.waiting or call.facts.command or row.status == "failed"):
            return ()
        obstacle = _obstacle_of(call)
        rows = self._remedied(call, obstacle) if self.waiting else []
        if obstacle:
            steps = steps_of(call.facts.command) if call.facts.command else []
            stumble = Stumble(obstacle, row.place, row.message, row.timestamp, _set_up(steps))
            if obstacle.program == "ssh":
                stumble.script = next(filter(None, map(remote_script, steps)), "")
            if obstacle.cause == "tool":
                stumble.arguments = _arguments(call)
            self.waiting.append(stumble)
            if obstacle.cause not in _SHOWN_BY_REMEDY:
                rows.append(stumble.row())
        may_be_a_check = not obstacle or obstacle.cause in ("command", "launch")
        if row.status == "failed" and call.facts.command and may_be_a_check:
            self._note_failed_check(call)
        return rows

    def _note_failed_check(self, call: Call) -> None:
        working = [step for step in steps_of(call.facts.command) if step.does_work()]
        if working:
            step, row = working[-1], call.row
            attempt = " ".join(head_of(step)) if len(working) == 1 else ""
            noise = Obstacle("noise", "", "", "", program_of(step), form_of(step), attempt)
            self.failed_check = Stumble(noise, row.place, row.message, row.timestamp)

    def _remedied(self, call: Call, obstacle: Obstacle | None) -> list[Row]:
        rows, still_waiting = [], []
        for stumble in self.waiting:
            if call.row.place - stumble.call > _MOST_CALLS:
                continue
            if call.facts.edits and stumble.obstacle.cause in _MENDED_BY_EDITS:
                continue  # The edit may be what mends it.
            row = _remedy(stumble, call) if call.row.status != "failed" and not obstacle else None
            if row:
                rows.append(row)
            else:
                still_waiting.append(stumble)
        self.waiting = still_waiting
        return rows


def _obstacle_of(call: Call) -> Obstacle | None:
    row, facts = call.row, call.facts
    output, failed = row.output or b"", row.status == "failed"
    if facts.command:
        if failed or _may_hide_an_obstacle(facts.command, output):
            return obstacle_of_command(facts.command, output.decode(), row.status)
        return None
    if not failed:
        return None
    if facts.edits and not is_of_a_setting(output[:200].decode(errors="ignore")):
        lines = "\n".join(_indented_old_lines(call))
        return Obstacle("indentation", "indentation", "", lines, row.tool) if lines else None
    host = _HOST.search(facts.summary)
    return obstacle_of_tool(row.tool, _path_of(call), host[1] if host else "", output.decode())


def _may_hide_an_obstacle(command: str, output: bytes) -> bool:
    if "|" not in command and ";" not in command and "\n" not in command:
        return False  # Its exit status is to be trusted.
    if len(output) >= _SHORT_OUTPUT:
        return b"command not found" in output
    return _SIGN_OF_TROUBLE.search(output[:300].lower()) is not None


def _path_of(call: Call) -> str:
    """The file or folder that a call reads or searches."""
    if call.facts.kind == "read" and call.facts.files:
        return call.facts.files[0]
    path = _input_of(call).get("path") if call.facts.kind == "search" else ""
    return path.rstrip("/") if isinstance(path, str) and is_absolute(path) else ""


def _input_of(call: Call) -> dict[str, object]:
    given = msgspec.json.decode(call.row.input)
    return given if isinstance(given, dict) else {}


def _arguments(call: Call) -> dict[str, str]:
    return {
        name: msgspec.json.encode(value)[:60].decode(errors="ignore")
        for name, value in _input_of(call).items()
    }


def _indented_old_lines(call: Call) -> list[str]:
    edits = edits_of(call.row.tool, msgspec.json.decode(call.row.input))
    olds = [replacement.old for edit in edits for replacement in edit.replacements]
    lines = olds[0].split("\n")[:_MOST_OLD_LINES] if olds else []
    return [line[:120] for line in lines if line[:1].isspace() and len(line.strip()) > 8]


def _explained(check: Stumble, reply: str) -> list[Row]:
    """The agent says that a failure is none of its doing, and names the cause."""
    if "`" not in reply or not says("blames_something_else", reply):
        return []
    sentences = [each for each in sentences_of(reply)[:3] if not _WONDERS.search(each)]
    if not any(says("blames_something_else", sentence) for sentence in sentences):
        return []
    for sentence in sentences:
        if name := _NAME.search(sentence):
            culprit = "/".join(name[1].strip("/").split("/")[:2]) if name[1].endswith("/") else name[1]
            noise = msgspec.structs.replace(
                check.obstacle, key=f"noise {culprit}", culprit=culprit, error=shorten(sentence, 200)
            )
            return [msgspec.structs.replace(check, obstacle=noise).row()]
    return []


def _remedy(stumble: Stumble, call: Call) -> Row | None:
    """The stumble's row, if this call, which did not fail, got past it."""
    obstacle, facts = stumble.obstacle, call.facts
    if obstacle.cause == "path":
        path = _path_of(call)
        return stumble.row(path) if path and _is_meant(obstacle.culprit, path) else None
    if obstacle.cause == "indentation":
        failed = {line.strip(): line for line in obstacle.culprit.split("\n")}
        lines = _indented_old_lines(call) if facts.edits else []
        is_reindented = any(line[0] == "\t" and failed.get(line.strip(), line) != line for line in lines)
        return stumble.row("tabs") if is_reindented else None
    if obstacle.cause == "tool":
        is_again = call.row.tool == obstacle.program and obstacle.culprit in call.row.input
        if not is_again:
            return None
        return stumble.row(_changed_arguments(stumble.arguments, _arguments(call), obstacle.error))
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
    changes = [f"without `{name}`" for name in failed if name not in worked]
    for name, value in worked.items():
        if name not in failed or (failed[name] != value and name in re.findall(r"\w+", error)):
            if loosens_a_check(name) or "://" in value:
                return ""
            changes.append(f"with `{name}`" if value.isdigit() else f"with `{name}: {value}`")
    return " and ".join(changes) if len(changes) <= 2 else ""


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
        changes = stumble.preparations + _changes(steps[:place])
        if step.words != failed.words and not changes:
            return stumble.row(_with_new_set_up(stumble, steps[:place], written(step)))
        only_starts = len(changes) == 1 and purpose_of(first_step(changes[0])) == "run"
        if step.words == failed.words and (only_starts or not changes):
            first = changes + [each for each in _set_up(steps[:place]) if each not in stumble.set_up]
            return stumble.row(" && ".join(first), comes_first=True) if first else None
    stumble.preparations += _changes(steps)
    return None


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
    start = [each for each in _set_up(worked) if each not in _set_up(failed)]
    launcher = launcher_of(worked[-1]) if launcher_of(worked[-1]) != launcher_of(failed[-1]) else []
    script = " && ".join([*start, written(Step([*launcher, "…"]))])
    is_clear = script != "…" and '"' not in script
    return stumble.row(f'{written(Step(ssh.words[:-1]))} "{script}"' if is_clear else "")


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
        # The form of a command that only looks leaves out the name that was wrong.
        is_renamed = obstacle.cause == "setting" and obstacle.culprit not in ("", *step.words)
        if form_of(step) == obstacle.form and not is_renamed:
            before = steps[:place]
            added = [each for each in _set_up(before) if each not in stumble.set_up]
            if added and stumble.preparations:
                return stumble.row()  # Either may have helped.
            first = added or ([stumble.moved] if stumble.moved else stumble.preparations + _changes(before))
            is_clear = 0 < len(first) <= _MOST_PREPARATIONS
            return stumble.row(" && ".join(first) if is_clear else "", comes_first=is_clear)
    moves = [each for each in _set_up(steps) if each.startswith("cd ") and each not in stumble.set_up]
    if moves and obstacle.cause in ("command", "subcommand"):
        stumble.moved = moves[-1]  # What works in another folder says nothing about this one.
    if stumble.moved:
        return None
    best = max(steps, key=lambda step: likeness(obstacle.form, form_of(step)), default=None)
    if best and (remedy := _in_its_place(obstacle, best)):
        if obstacle.cause != "option" and remedy != WITHOUT_IT:
            remedy = _with_new_set_up(stumble, steps[: steps.index(best)], remedy)
        return stumble.row(remedy)
    stumble.preparations += _changes(steps)
    return None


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
        same_arguments = len(step.bare) > 1 and step.bare[1:3] == failed.bare[1:3]
        if same_program and failed.words[-len(step.words) :] == step.words:
            return WITHOUT_IT  # It was a wrapper, such as `timeout`.
        if same_program or same_arguments:
            return " ".join(launcher_of(step))
        # Only another way to start it is true in every project.
        if step.does_work() and obstacle.culprit in step.words and "--" in step.words:
            return " ".join(step.words[: step.words.index(obstacle.culprit) + 1])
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
    length = 3 if any(word in _GROUPS_OF_TASKS for word in failed.bare[1:2]) else 2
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
    if step.bare[: len(head)] != head or obstacle.culprit in step.words:
        return ""
    added = [word for word in step.bare if word not in failed.words]
    rest_of_bundles = {word.replace(obstacle.culprit[1:], "") for word in failed.words}  # `-o` of `-oP`
    if not any(word.startswith("-") and word not in rest_of_bundles for word in added):
        return " ".join(head) if likeness(obstacle.form, form_of(step)) >= _LEAST_LIKENESS else ""
    options = " ".join(word for word in added if word.startswith("-") or word.isalnum())
    return " ".join([*head, options]) if len(options) < _LONGEST_OPTIONS else ""


def _set_up(steps: list[Step]) -> list[str]:
    return [written(step) for step in steps if step.effect == "sets up" or step.bare[:1] == ["cd"]]


def _changes(steps: list[Step]) -> list[str]:
    return [written(step) for step in steps if step.effect == "changes"]
