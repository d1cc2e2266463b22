"""Reads the output of a call that is known to have failed, where an error needs no label.

`error_lines` must be sure, since it also decides whether a call failed. Here any complaint will do, but such
a line proves little by itself: two failures are then the same only if all their complaints are.
"""

import re
from typing import Literal

from .error_lines import (
    FAILED_TEST,
    ErrorLine,
    ends_of,
    error_lines,
    signature_of,
    unlabelled_error,
    without_details,
)

Lack = Literal["package", "schema"]  # what an error may say is missing, and one command brings whole

_LINES_OF_A_CAUSE = 3  # after a line that only says what failed
_LEAST_WORDS = 4
_LINE_LENGTH = 400
_END_LENGTH = 1000  # characters, in which a run of tests is summed up

_COMPLAINT = re.compile(
    r"error|err[_!]|exception|fatal|severe|fail|emerg|\[!\]|^e: |^\*\* \(|n't |cannot|\bnot |no such"
    r"|unable|missing|invalid|unknown|denied|rejected|mismatch|conflict|already|incompatible|unsupported"
    r"|pending|require|needed|错误|失败|无法|不能|缺少|找不到|不存在"
)
# Says that something went wrong, and leaves the reason to other lines.
_ONLY_FAILS = re.compile(
    r"fail|\bexit|terminated|abort|success|halted|errors? occurred|went wrong|encountered|:$"
    r"|could not (?:compile|build)|pre-receive hook declined|失败|出错"
)
_COULD_NOT = re.compile(r"(?:could ?n[o']t|unable to|can ?n?[o']t) (?!find|resolve|import|load)")
_BEFORE_THE_REASON = re.compile(r"^.*(?::\s|：|\. )(?=\W*[^\W\d])")
_COUNTS_TESTS = re.compile(r"\d (?:pass|fail)(?:ed|ing)?\b")
_NUMBER = re.compile(r"\b\d+\b")
# A short number is a value only as a word by itself, and not in `2>&1` or `tail -5`.
_VALUE = re.compile(r"(?<![\w.])\d{3,20}\b|(?<!\S)\d\d?(?=[.,:]?(?!\S))")
# Higher ports are given out at random.
_PORT_OF_A_SERVICE = re.compile(
    r"(?i)connect.{0,60}?(?:port[ =]|(?:localhost|\.\d+|::1\]?):)([12]?\d{2,4})\b"
)
_NAME = re.compile(r"['\"`‘“]|\w[_./]\w")
# Rust gives the reason on the next line, without a label. That of an assertion is the test's own.
_PANIC = re.compile(r"' (?:\(\d+\) )?panicked at \S+:\n(?!assert)(.{1,400})")
_OWN_FILE = re.compile(r"['\"`](?:\.{0,2}|[~@])/|named '\w+\.")  # as in `Cannot find module './tax'`
_PROGRESS = re.compile(r"\d%|\.\.\.|-> |, done\.|\(delta \d")
_LACKS: dict[Lack, re.Pattern[str]] = {
    "package": re.compile(r"(?i)\b(?:module|package|gem|crate|import|dependency)\b|could not resolve"),
    "schema": re.compile(r"(?i)\b(?:column|table|relation)\b"),
}
_SAYS_NOTHING = re.compile(
    r"(?:wall time|chunk id|original token count|output):|process exited"  # the agent's frame
    r"|\W{0,3}(?:command )?(?:(?:exited|failed) with )?(?:exit )?code:? -?\d+\W*$"
    r"|[$+] |> \S+@|\[\S+\] \$ "  # echoed commands
    r"|(?:\S++ )?\W*+(?:warn|warning|info|debug|notice)\b|usage:"
    r"|at \S+ ?\(|file \".*\", line|.*[{;]$"  # stack frames and source code
    r"|[\W\d]*$|.*\b(?:no|0) (?:errors?|failures?)\b"
)


def errors_of_failure(output: str, *, nested: bool = True) -> list[ErrorLine]:
    """As `error_lines`, but led by the best complaint if none of those gives a reason."""
    errors = error_lines(output, nested=nested)
    if any(error.is_specific and not lacks_a_reason(error.text) for error in errors):
        return errors
    if panics := [error for error in map(unlabelled_error, _panics_in(output)) if error.is_specific]:
        return [panics[0], *errors]
    lines = _lines_of(output)
    names_a_test = any(test and test[1] for test in map(FAILED_TEST.match, lines))
    if names_a_test or _COUNTS_TESTS.search(output[-_END_LENGTH:]):
        return errors  # The complaints are the tests' own.
    complaints = [
        line for line in lines if _COMPLAINT.search(line.lower()) and not _only_fails(line.rstrip(":"))
    ]
    best = next((error for error in map(unlabelled_error, complaints) if error.is_specific), None)
    if best is None or any(error.text in best.text for error in errors):
        return errors
    return [best, *errors]


def lacks_a_reason(error: str) -> bool:
    """Whether many causes end in this line, as they do in "Migration failed"."""
    if _only_fails(error):
        return True
    reason = _reason_in(error)
    is_brief = reason.isascii() and len(reason.split()) <= 2
    return not _NAME.search(reason) and (is_brief or _COULD_NOT.search(reason) is not None)


def is_another_error_by_its_numbers(error: ErrorLine, earlier: str) -> bool:
    """Whether two errors with one signature have different causes, whatever fixed the earlier one.

    A signature has no numbers, though a port names a service. Without a label, any may be the cause.
    """
    if error.is_labelled:
        return _PORT_OF_A_SERVICE.findall(error.text)[:1] != _PORT_OF_A_SERVICE.findall(earlier)[:1]
    return _NUMBER.findall(without_details(error.text)) != _NUMBER.findall(without_details(earlier))


def is_of_another_service(output: str, earlier: str) -> bool:
    """Whether both failed to connect, but to different ports."""
    ports, earlier_ports = (set(_PORT_OF_A_SERVICE.findall(text)) for text in (ends_of(output), earlier))
    return bool(ports and earlier_ports) and ports.isdisjoint(earlier_ports)


def uses_a_stale_number(commands: str, *, earlier: str, now: str) -> bool:
    """Whether a fix's commands took a number from the `earlier` error that the failure `now` lacks.

    The cause may well be the same. The number may be one off, as in `force 15` after "dirty version 16".
    """
    stale = _values_in(earlier) - _values_in(now)
    return any(abs(used - number) <= 1 for used in _values_in(commands) for number in stale)


def _values_in(text: str) -> set[int]:
    return set(map(int, _VALUE.findall(text)))


def causes_in(output: str) -> set[int]:
    """The signatures of all the lines that may say why it failed."""
    return set(map(signature_of, _panics_in(output) or _complaints_in(_lines_of(output))))


def _panics_in(output: str) -> list[str]:
    return _PANIC.findall(ends_of(output)) if "panicked at" in output else []


def _lines_of(output: str) -> list[str]:
    lines = (line[:_LINE_LENGTH].strip(" \t\r│") for line in ends_of(output).split("\n"))
    return [line for line in lines if not _SAYS_NOTHING.match(line.lower())]


def _complaints_in(lines: list[str]) -> list[str]:
    """With the lines that may explain them."""
    complaints, explains_until = [], -1
    for number, line in enumerate(lines):
        complains = _COMPLAINT.search(line.lower())
        # What a Git server says comes before Git's own complaint.
        if complains or number <= explains_until or is_said_by_server(line):
            complaints.append(line)
        if complains and lacks_a_reason(line):
            explains_until = number + _LINES_OF_A_CAUSE
    return complaints


def _only_fails(line: str) -> bool:
    return _ONLY_FAILS.search(_reason_in(line)) is not None


def _reason_in(line: str) -> str:
    return _BEFORE_THE_REASON.sub("", line.lower())


def is_said_by_server(line: str) -> bool:
    """Whether Git passes it on from the server, and it is no report of progress."""
    return line.startswith("remote: ") and not _PROGRESS.search(line)


def lack_in(error: str) -> Lack | None:
    return next((lack for lack, pattern in _LACKS.items() if pattern.search(error)), None)


def other_name(error: str, earlier: str) -> str:
    """The one name that the earlier error has in the place of another, if they are otherwise the same."""
    words, earlier_words = (without_details(text).split() for text in (error, earlier))
    if len(words) != len(earlier_words) or len(words) < _LEAST_WORDS:
        return ""
    pairs = {pair for pair in zip(words, earlier_words, strict=True) if pair[0] != pair[1]}
    if len(pairs) != 1 or _OWN_FILE.search(f"{error} {earlier}"):
        return ""
    ((name, earlier_name),) = pairs
    follows_a_colon = name == words[-1] and words[-2].endswith(":")
    is_name = follows_a_colon or (_NAME.search(name) and _NAME.search(earlier_name))
    return earlier_name.strip("'\"`‘’“”.,:;") if is_name else ""
