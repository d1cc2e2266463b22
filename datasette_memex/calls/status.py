"""Whether a call worked. A command's exit status is that of its last step, so `pytest | tail` hides one."""

import re

from ..models.outcomes import CallStatus
from ..text.error_lines import error_lines
from .shell import Step, plainly_looks, steps_of

CANCELLED_MARK = " (cancelled)"  # ends the summary of such a call

_SEPARATOR = re.compile(r"[|;\n]|(?<![&>])&(?![&>])")
_NOT_FINISHED = re.compile(r"Command (running in|was manually|timed out)|Script running")
# How the agents open the result of a call that was declined or broken off. A program's own "aborted" or
# "context canceled" is a failure, so only these whole wordings count.
_CANCELLED = re.compile(
    r"(?:Exit code \d+\n|Wall time: .*\n|<tool_use_error>|Error: )?"
    r"(?:The user (?:doesn't want to|denied this|rejected (?:this|permission)|dismissed this)"
    r"|Permission for this tool use was denied|\[Request interrupted|Interrupted by user"
    r"|Sibling tool call errored|Cancelled: parallel tool call|Skipped due to queued user message"
    r"|(?:exec command|patch|The tool call is) rejected by (?:the )?user|aborted by user"
    r"|Tool execution aborted|Operation aborted\Z|Command aborted\Z)"
)
_COMPLAINT_CHARACTERS = 600
_VERDICT_CHARACTERS = 2000
# What the shell, or a program such as `cat`, prints when it cannot start its work.
_COMPLAINT = re.compile(
    r"^(?:\S*sh|\(eval\)):(?: line)? ?(?:\d+:)? (?:command not found: (\S+)|(\S+): (?:command )?not found)"
    r"|\A(\w+): .*(?:No such file or directory|Permission denied|(?:illegal|invalid|unrecognized) option)",
    re.MULTILINE,
)
# Several patterns, since one that starts with a literal is many times quicker than a choice.
_FAILURE_REPORTS = [
    re.compile(pattern)
    for pattern in (
        r" (?<=\d )(?<!\b0 )(?:failed|failing|fail|errors?)\b",
        r"\n(?:FAIL|Ran 0 tests|Traceback|\W{0,4}[✗❌])",
        r"\nmake(?:\[\d+\])?: \*\*\* ",
        r"\nnpm (?:ERR!|error) ",
        r'\nerror: script "[^"]+" exited with code',
        r"\] ERROR task failed",
        "ERR_PNPM_",
        "ELIFECYCLE",
        "BUILD FAIL",
        "no tests ran",
        "error originates from",
    )
]
_ALL_PASSED = re.compile(r"\b[1-9]\d* (?:passed|passing|pass)\b|^(?:OK|PASS)$", re.MULTILINE)
_REPORTS_SUCCESS = re.compile(r"pass|\bok\b|succe|built|compiled|finished|done|complete|✓|✔|成功|通过", re.I)


def call_status(command: str, output: str, *, failed: bool = False) -> CallStatus:
    """How a call ended, given its result and whether the agent marked that as an error.

    `command` is empty for a call that ran no shell command.
    """
    if failed:
        return "unknown" if says_cancelled(output) else "failed"
    if not command:
        return "worked"
    if _NOT_FINISHED.match(output):
        return "unknown"
    if not _SEPARATOR.search(command):
        return "worked"
    if _could_not_start(command, output):
        return "failed"
    if plainly_looks(command):
        return "worked"
    steps = steps_of(command)
    if not hides_exit_status(steps):
        return "worked"
    if reports_failure(output):
        return "failed"
    if _ALL_PASSED.search(output[-_VERDICT_CHARACTERS:]) and not _ends_with_error(output):
        return "worked"  # Tests that pass often log the errors that they provoke.
    if error_lines(output, nested=False):
        return "failed"
    return "unknown" if _may_hide_failure(steps, output) else "worked"


def says_cancelled(error: str) -> bool:
    """Whether the person or the agent's client stopped the call, so that it neither worked nor failed."""
    return _CANCELLED.match(error) is not None


def hides_exit_status(steps: list[Step]) -> bool:
    """Whether a step that does work can fail while the whole command exits with 0."""
    has_worked = False
    for step in steps:
        if has_worked and step.after != "&&":
            return True
        has_worked = has_worked or step.does_work()
    return False


def reports_failure(output: str) -> bool:
    """Whether the output ends with a verdict such as `2 failed`."""
    end = f"\n{output[-_VERDICT_CHARACTERS:]}"
    return any(report.search(end) for report in _FAILURE_REPORTS)


def _could_not_start(command: str, output: str) -> bool:
    """The complaint must name a program of this command, since a printed log may quote another's."""
    complaint = _COMPLAINT.search(output, 0, _COMPLAINT_CHARACTERS)
    if not complaint:
        return False
    program = "".join(complaint.groups(""))
    return any(program in step.words[:1] + step.bare[:1] for step in steps_of(command))


def _ends_with_error(output: str) -> bool:
    last_line = output.rstrip().rpartition("\n")[2]
    return bool(error_lines(last_line, nested=False))


def _may_hide_failure(steps: list[Step], output: str) -> bool:
    """Whether a filter after the last working step may have dropped the lines that would show a failure."""
    last_working = max(index for index, step in enumerate(steps) if step.does_work())
    for step in steps[last_working + 1 :]:
        program = step.bare[0] if step.bare else ""
        if step.after != "|" or program in ("tee", "cat"):
            continue
        if program not in ("head", "tail"):
            return True
        count = re.search(r"\d{1,9}", " ".join(step.bare))
        is_cut = output.count("\n") + 1 >= int(count[0] if count else 10)
        # The verdict usually comes last, unless another stream was held back until the end.
        if is_cut and (program == "head" or not _REPORTS_SUCCESS.search(output)):
            return True
    return False
