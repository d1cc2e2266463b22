"""Tells a failure of the environment or of usage from one of the work itself, such as a failing test."""

import re
from functools import lru_cache
from itertools import takewhile
from typing import Literal

from msgspec import Struct

from ..text.error_lines import error_lines, is_passing_trouble
from ..text.paths import base_name
from ..text.shorten import shorten
from .complaints import (
    FEW_LINES,
    OPENING,
    environment_line,
    finding_of_a_hook,
    is_of_a_setting,
    is_of_the_moment,
    is_unknown_address,
    key_of,
    names_what_is_missing,
    refusing_line,
    shortened_complaint,
    telling_lines,
    unmarked_complaint,
    unreachable_host,
)
from .forms import form_of, head_of, is_absolute, launcher_of, program_of, written
from .programs import RUNNERS, git_action
from .shell import Step, steps_of
from .status import hides_exit_status
from .verbs import options_with_a_value, verb_first

Cause = Literal[
    "program",  # is not installed
    "option",  # that a program lacks
    "subcommand",  # that a program lacks; also a script or a target
    "setting",  # of the machine or the repository forbids it, or it names something that is not there
    "network",  # a host does not answer, as happens behind a firewall
    "command",  # was refused for any other reason
    "launch",  # looked like a fault in the work, but the same command worked with no edit
    "denied",  # by the agent's permissions
    "glob",  # the shell gave up on a pattern that matches no file
    "syntax",  # of another shell, as is common on Windows
    "ability",  # a skill or a kind of subagent that the agent lacks
    "tool",  # another tool refused its input
    "path",  # a file is not where it was looked for
    "folder",  # the shell was not where a `cd` took it to be
    "indentation",  # an edit did not match the file's tabs
    "noise",  # a check fails for a reason that is not the work at hand
]

_ERROR_LENGTH = 120

# The shell's complaint about a bare name, in any language. Then those of zsh, fish, `env` and Windows.
_NO_PROGRAM = re.compile(
    r"(?:command not found|Unknown command): (?P<after>[\w.+-]+)$"
    r"|^(?:(?:\S*sh|env|sudo|xargs)[:：] ?(?:eval: )?(?:[^:：\n]{0,8}\d+[^:：\n]{0,2}[:：] ?)?"
    r"['‘]?(?!\d+:)(?P<before>[\w.+-]+)['’]? ?[:：] ?(?!.*(?i:denied|exec))\S"
    r"|(?P<bare>[\w.+-]+): command not found$"
    r"|Command '(?P<ubuntu>[\w.+-]+)' not found"
    r"|['\"](?P<cmd>[\w.+-]+)['\"] ?(?:is not recognized|不是[内內]部或外部命令|n.est pas reconnu|は、内部"
    r"|no se reconoce|n.o . reconhecido|не является|은\(는\) 내부)"
    r"|(?P<powershell>[\w.+-]+) ?: (?:The term '|无法将“|.{0,99}(?:cmdlet|командлет|コマンドレット))"
    r"|(?P<store>Python) was not found; run without)",
    re.MULTILINE,
)
# Only text with one of the hints is given to a pattern, which is many times slower.
_HINTS_OF_NO_PROGRAM = "sh:|env:|sudo:|xargs:|not found|Unknown command|reco|The term".split("|")
_BUILT_INS = frozenset("cd pushd popd source . export unset set eval read test kill wait echo printf".split())
_ON_EVERY_UNIX = frozenset("ls cat head tail wc grep sed sort tr cut basename dirname mkdir".split())
_FETCHERS = frozenset(("curl", "wget", "ssh", "http"))
_PROJECT_RUNNERS = RUNNERS | {"npx", "bunx"}
# For lines in lower case: with IGNORECASE it takes many times as long.
_MISUSE = re.compile(
    r"(?:unknown|unrecogni[sz]ed|invalid|illegal|unexpected|unsupported|no such|bad) (?:\w+ )?"
    r"(?:option|flag|argument|parameter|switch|command(?! code)|subcommand|choice|task|field|primary)"
    r"|flag provided but not defined|is not an? \w+ command|missing script|script not found"
    r"|no rule to make target"
    r"|(?:script|command|task|recipe) \S+ not found|no task \S+ found|argument \S+ which wasn't expected"
    r"|(?:未知|无效|不适用|无法识别)的?(?:选项|参数|命令)"
)
_HINTS_OF_MISUSE = (
    "option flag argument parameter switch command choice task field primary script rule recipe".split()
)
_LETTER_OPTION = re.compile(r" -- ['‘]?(\w)['’]?$")
_NAME_IN_ERROR = re.compile(r"[\w:.-]*\w")
# The agent's own harness stopped the call, or the person did.
_NOT_RUN = (
    "doesn't want to|rejected by|interrupted|sibling tool call|canceled|cancelled|aborted|requires approval"
    "|requested permissions|permission to use|not been read|modified since|unexpectedly modified"
).split("|")
_NO_ABILITY = re.compile(r"Unknown (skill|slash command): (\S+)|(Agent type) '([^']+)' not found")
_FAILED_CD = re.compile(r"^\S+?: ?(?:line \d+: )?cd:.*", re.MULTILINE)
_NO_MATCH = re.compile(r"^\S+ no matches found: .*", re.MULTILINE)
_WINDOWS_PATH = re.compile(r"[A-Za-z]:\\\w")
_DENIED = re.compile(r"Permission to use (\w+) .*has been denied", re.DOTALL)
_PLAIN_NAME = re.compile(r"(?:['\"`‘“]|: )([A-Za-z.][\w@:./-]*\w)(?=['\"`’”]|$)")  # quoted, or at the end
_FILE_NAME = re.compile(r"\w\.\w{1,4}$")
_NO_PATH = re.compile(r"does not exist|no such file|not found|ENOENT", re.IGNORECASE)


class Obstacle(Struct, array_like=True):
    cause: Cause
    key: str  # the same wherever this obstacle is met
    error: str
    culprit: str = ""  # the program, option, subcommand or path that is wrong
    program: str = ""
    form: str = ""  # of the step that failed; for an ability, its kind
    attempt: str = ""  # that step as it was written; for another tool, its file


def was_not_run(output: str) -> bool:
    opening = output[:200].lower().replace("aborted!", "")  # That is how Rake and Rails report any error.
    return any(map(opening.__contains__, _NOT_RUN))


def refuses_the_command(error: str) -> bool:
    """Whether the error is about how a command was typed, or a program that is not there."""
    return _tells_of_misuse(error) or _NO_PROGRAM.search(error) is not None


def obstacle_of_command(command: str, output: str, status: str) -> Obstacle | None:
    """A pipe hides the exit status, so even a command that has not failed may have met one."""
    opening = output[:OPENING]
    steps = [step for step in steps_of(command) if step.words]
    if not steps or was_not_run(opening):
        return _denied(steps, opening)
    ends = opening if len(output) <= OPENING else f"{opening}\n{output[-OPENING:]}"
    return (
        _foreign_syntax(steps, opening)
        or _missing_program(steps, ends, status)
        or _misuse(steps, opening)
        or _wrong_folder(steps, opening)
        or _unmatched_pattern(steps, opening)
        or _no_connection(steps, ends, status)
        or (_refusal(steps, output) if status == "failed" else _unmarked_refusal(steps, output))
    )


def _denied(steps: list[Step], output: str) -> Obstacle | None:
    """With several steps that do work, there is no telling which was not allowed."""
    working = [step for step in steps if step.does_work()]
    denial = _DENIED.match(output)
    if not denial or len(working) != 1:
        return None
    head = " ".join(head_of(working[0])[:2])
    return _obstacle("denied", head, f"Permission to use {denial[1]} … has been denied", working[0], head)


def _foreign_syntax(steps: list[Step], output: str) -> Obstacle | None:
    """Its culprit is what the shell does not understand: `&&`, `cd /d` or a backslash."""
    for step in steps:
        if step.after == "&&" and "ParserError" in output:
            culprit, sign = "&&", "'&&'"
        elif step.words[:2] == ["cd", "/d"]:
            culprit, sign = "cd /d", "cd: "
        elif _WINDOWS_PATH.match(step.words[-1]):
            culprit, sign = "\\", step.words[-1].replace("\\", "")
        else:
            continue
        for line in output.splitlines():
            if sign in re.sub('["“”]', "'", line):
                return _obstacle("syntax", culprit, line.strip(), step, culprit)
    return None


def _could_be_missing(steps: list[Step], output: str, status: str) -> list[Step]:
    """Not one that ran and printed a page or a log, which may quote a complaint about it."""
    own = [step for step in steps if step.bare[:1] != ["cd"]]
    if len(own) == 1:
        return [] if status == "worked" else steps
    is_one_pipeline = all(step.after == "|" for step in own[1:])
    has_printed = len(telling_lines(output[:OPENING])) > len(own) + 1
    return own[1:] if is_one_pipeline and has_printed else steps


def _missing_program(steps: list[Step], output: str, status: str) -> Obstacle | None:
    if output.isascii() and not any(map(output.__contains__, _HINTS_OF_NO_PROGRAM)):
        return None
    steps = _could_be_missing(steps, output, status)
    # A step with a `PATH` of its own says nothing about the machine, and nor do those after it.
    steps = list(takewhile(lambda step: not _sets_path(step), steps))
    for complaint in _NO_PROGRAM.finditer(output):
        name = "".join(complaint.groups(""))
        if name in _ON_EVERY_UNIX and not (complaint["cmd"] or complaint["powershell"]):
            continue  # An earlier command has spoilt the PATH.
        for step in steps:
            launcher = launcher_of(step)
            names = [word for word in launcher if word == name or (complaint["store"] and "python" in word)]
            is_of_project = launcher[0] != name and launcher[0] in _PROJECT_RUNNERS
            if names and name not in _BUILT_INS and not is_of_project:
                line = output[output.rfind("\n", 0, complaint.start()) + 1 :].partition("\n")[0]
                return _obstacle("program", names[0], line, step, names[0])
    return None


def _sets_path(step: Step) -> bool:
    """Whether it replaces the folders in which programs are looked for, and does not just add to them."""
    words = step.words if step.effect == "sets up" or not step.bare else launcher_of(step)
    replaces = any(word.startswith("PATH=") and "PATH" not in word[5:] for word in words)
    return replaces or words[:2] in (["env", "-i"], ["unset", "PATH"])


def _misuse(steps: list[Step], output: str) -> Obstacle | None:
    """The error must name a word of the command: otherwise a program further down was misused."""
    lines = telling_lines(output)[:FEW_LINES]
    line = next(filter(_tells_of_misuse, lines), "")
    if not line or is_of_the_moment(line):
        return None
    letter = _LETTER_OPTION.search(line)
    spaced = re.sub(_MISUSE.pattern, r" \g<0> ", line, flags=re.IGNORECASE)
    named = [f"-{letter[1]}"] if letter else _NAME_IN_ERROR.findall(spaced)
    steps = sorted(steps, key=lambda step: not line.startswith(base_name(program_of(step))))
    for name in sorted(named, key=lambda name: not name.startswith("-")):
        for step in steps:
            for place, word in enumerate(step.words[1:], 1):
                is_bundled = letter is not None and re.fullmatch(rf"-\w*{letter[1]}\w*", word)
                option = word.partition("=")[0]
                if name in option.split(",") or is_bundled:
                    return _misused(step, place, name, line)
                if option == f"--{name}" and f'"{name}"' in line:
                    return _misused(step, place, option, line)
    return None


@lru_cache(maxsize=512)  # Outputs repeat their lines.
def _tells_of_misuse(line: str) -> bool:
    lowered = line[:200].lower()
    is_hinted = not line.isascii() or any(map(lowered.__contains__, _HINTS_OF_MISUSE))
    return is_hinted and _MISUSE.search(lowered) is not None


def _wrong_folder(steps: list[Step], output: str) -> Obstacle | None:
    line = _FAILED_CD.search(output) if "cd:" in output else None
    for step in steps if line else ():
        folder = step.words[-1]
        if line and step.bare[:1] == ["cd"] and not is_absolute(folder) and folder in line[0]:
            return _obstacle("folder", "cd", line[0], step, folder)
    return None


def _unmatched_pattern(steps: list[Step], output: str) -> Obstacle | None:
    line = _NO_MATCH.search(output) if "no matches found" in output else None
    for step in steps if line else ():
        if line and line[0].rpartition(" ")[2] in " ".join(step.words):
            return _obstacle("glob", "", line[0], step)
    return None


def _no_connection(steps: list[Step], output: str, status: str) -> Obstacle | None:
    working = [step for step in steps if step.does_work()]
    may_have_failed = status == "failed" or hides_exit_status(steps)
    unreachable = unreachable_host(output) if working and may_have_failed else None
    if not unreachable:
        return None
    host, line = unreachable
    return _obstacle("network", f"{working[-1].bare[0]} {host}", line, working[-1], host)


def _misused(step: Step, place: int, name: str, line: str) -> Obstacle:
    if name.startswith("-"):
        first = len(step.words) - len(step.bare)
        before_it = verb_first(step.bare[: max(1, place - first)])
        head = head_of(step)[: len(before_it)]
        complainer = line.partition(": ")[0]
        if complainer in head[1:]:  # What stands before it only started it.
            head = head[head.index(complainer) :]
        return _obstacle("option", " ".join([*head, name]), line, step, name)
    # A script is missing only where an option such as `--prefix web` sent the program.
    own = options_with_a_value(step.bare).intersection(step.words[:place])
    before = [word for word in step.words[:place] if word in own or not (word.startswith("-") or "=" in word)]
    start = before[: 3 + 2 * len(own)]
    return _obstacle("subcommand", " ".join([*map(base_name, start), name]), line, step, name)


def _refusal(steps: list[Step], output: str) -> Obstacle | None:
    if line := refusing_line(output):
        return _refused(steps, line, output)
    working = [step for step in steps if step.does_work()]
    for step in working:
        runs_hooks = step.bare[0] == "git" and git_action(step.bare) in ("commit", "push")
        if runs_hooks and len(set(map(program_of, working))) == 1 and (line := finding_of_a_hook(output)):
            return _obstacle("command", f"git {key_of(line, ())}", line, step)
    if len(working) != 1:
        return None
    errors = [error.text for error in error_lines(output) if error.is_specific] or [environment_line(output)]
    if not errors[0] or is_passing_trouble(errors[0]) or names_what_is_missing(errors[0]):
        return None
    return _obstacle("launch", "", errors[-1], working[0])  # The later errors follow from the first.


def _unmarked_refusal(steps: list[Step], output: str) -> Obstacle | None:
    working = [step for step in steps if step.does_work()]
    # What a server or another machine says is an answer, whatever its words.
    if len(working) != 1 or working[0].bare[0] in _FETCHERS or not hides_exit_status(steps):
        return None
    line = unmarked_complaint(output)
    is_own = any(line in word for step in steps for word in step.words)  # as in `|| echo "not found"`
    return None if is_own else _refused(steps, line, output)


def _refused(steps: list[Step], line: str, output: str) -> Obstacle | None:
    if is_passing_trouble(line):
        return None
    working = [step for step in steps if step.does_work()]
    named = [
        step for step in steps if step.bare and line.startswith((f"{step.bare[0]}: ", f"{step.words[0]} : "))
    ]
    named += [step for step in steps if step.effect == "sets up" and " ".join(step.bare[:2]) in line]
    by_action = [step for step in working for verb in verb_first(step.bare)[1:2] if verb in output[:OPENING]]
    names = set(_PLAIN_NAME.findall(line))
    by_argument = [step for step in working if not names.isdisjoint(step.words)]
    step = (named or by_argument or by_action or working[-1:] or steps)[0]
    if not step.bare or (step.effect == "looks" and step.bare[0] != "git" and _NO_PATH.search(line)):
        return None  # Looking for a file that is not there is how one finds out.
    if "command not found" in line and any(map(_sets_path, steps)):
        return None
    cause: Cause = "setting" if is_of_a_setting(line) else "command"
    key = f"{step.bare[0]} {key_of(line, step.words)}"
    if is_unknown_address(line):  # The words are the same for all addresses.
        key += " " + next((word for word in form_of(step).split()[1:] if "/" in word), "")
    return _obstacle(cause, key, line, step, _blamed(step, line))


def _blamed(step: Step, line: str) -> str:
    """The word of the command that the error names, if it is a name and not one day's file or number."""
    named = set(_PLAIN_NAME.findall(line))
    words = (word.rpartition("=")[2] for word in [*step.bare[2:], program_of(step)])
    return next((word for word in words if word in named and not _FILE_NAME.search(word)), "")


def _obstacle(cause: Cause, name: str, line: str, step: Step, culprit: str = "") -> Obstacle:
    program = culprit if cause == "program" else program_of(step)
    error = shortened_complaint(line, _ERROR_LENGTH)
    return Obstacle(cause, f"{cause} {name}", error, culprit, program, form_of(step), written(step))


def obstacle_of_tool(tool: str, path: str, host: str, output: str) -> Obstacle | None:
    """For a failed call that ran no command. It may have been to read a `path`, or to fetch from a `host`."""
    line = next(iter(telling_lines(output[:OPENING])), "")
    error = shorten(line, _ERROR_LENGTH)
    if not line or was_not_run(line) or is_passing_trouble(line):
        return None
    if lacking := _NO_ABILITY.match(line):
        kind, name = filter(None, lacking.groups())
        return Obstacle(
            "ability", f"ability {kind.lower()} {name}", lacking[0], name, tool, form=kind.lower()
        )
    if _NO_PATH.search(line) and (path or not tool.startswith("mcp")):
        return Obstacle("path", f"path {path}", error, path, tool) if path else None
    if is_of_the_moment(line) or line.startswith("InputValidationError"):  # That one is a slip.
        return None
    # An error that names the host may be the same for all hosts.
    subject = base_name(path) or ("" if host in line else host)
    return Obstacle(
        "tool", f"tool {tool} {subject} {key_of(line, [host])}", error, subject, tool, attempt=path
    )
