"""Finds the lines of a text that state an error, and knows an error again when its details differ."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import xxhash

from .paths import base_name
from .shorten import shorten

_MOST_ERRORS = 4
_HEAD_CHARACTERS = 1500
_TAIL_CHARACTERS = 4000
_LINE_LENGTH = 400
_PROSE = (".md", ".rst")

# Only lines with one of these are given to the patterns below, which are slow.
_HINTS = (
    "error|err!|exception|fatal|fail|panic|not found|no such|denied|refused|no module|cannot find"
    "|could not res|blocked|undefined ref|already in use|segmentation|not recognized|severe"
    "|.go:|make: |错误|异常|不是内部|未找到|没有那个|权限"
).split("|")
_ASCII_HINTS = list(filter(str.isascii, _HINTS))
# The error starts at its label. What comes before is a place, a time or a logger's prefix.
_LABEL = re.compile(
    r"(?<![\w'\"`(/-])(?:[\w.]{0,80}\.)?("
    r"\w{0,60}(?:Error|Exception)(?: \[\w+\])?: "
    r"|(?i:error|fatal(?: error)?|panic)(?: ?\[[\w-]+\]| [A-Z]+\d+)?: "
    r"|npm (?:error|ERR!) (?!code |errno |A complete log|This is|path |command |Log files)"
    r"|\[(?:SEVERE|FATAL)\] |SEVERE: |ERROR(?:!| \d+ \(\w+\):) |Error (?:response )?from \w+(?: \(\w+\))?: "
    r"|(?:错误|异常)[:：])(?=\s*\S)"
)
_LABEL_WORD = re.compile("err|exception|fatal|panic|npm|severe|错误|异常")
_PHRASE = re.compile(
    r"command not found|no such file or directory|permission denied|connection refused|no module named"
    r"|cannot find module|could not resolve|undefined reference to|address already in use|segmentation fault"
    r"|is not recognized as|was blocked|verification failed|: not found$"
    r"|不是内部或外部命令|未找到命令|没有那个文件|权限不够"
)
_MAVEN_GOAL = re.compile(r"Failed to execute goal .*?on project \S+: ")  # fills a line before the reason
# Errors that have no label before them, from the start of a line. The group is the error without its place.
_UNLABELLED = re.compile(
    r"(?=\s*(?:FAILED|FAIL:?|--- FAIL:|ERROR) +\w)(.*)"
    r"|\S+\.go:\d+:\d+: (.*)"
    r"|make: \*\*\* (No .*)"
    r"|Exception in thread \".*?\" ([\w.$]+)$"  # Java, without a message
    r"|\S+\.rb:\d+:in .*?': (.*\([\w:]+Error\))$"
    r"| *\d+:\d+ +error +(.*)"  # ESLint
    rf"|\[ERROR\] (?:\S+:\[\d+,\d+\] |{_MAVEN_GOAL.pattern})(.*)"  # Maven
)
# The group is the test's name, without the time or the reason after it.
FAILED_TEST = re.compile(r"(?:\W*(?:FAIL(?:ED)?|fail\)):?|\s*[●✘✗✕×](?= ))(?: +(\w(?:(?! - | [(\[]).)*+))?")
_SOURCE_CODE = re.compile(
    r"\s*(?:raise|except|throw|catch|class|def|print|console\.|return|if|//|#|[+>-] )\b"
)
_SHELL_PREFIX = re.compile(r"^\S*(?:sh|\(eval\)):(?: line)? ?(?:\d+:)? ?")
_PLACE = re.compile(
    r"\([^()]*[/\\][^()]*\)"  # (/srv/venv/urls.py)
    r"|(?:\b(?:at|in) )?(?<!\S)\S+\.\w+(?::\d+|\(\d+,\d+\))\S*"  # at src/app.ts:12:3
    r"| \[\S+proj\]$|\(in target .*\)$|(?<=task )':[\w:-]+'"  # the part of a build: MSBuild, Xcode, Gradle
    r"|(?<=dependencies) for project \S+"  # and Maven
    r"|(?<=rejected\]) +\S+ -> \S+"  # git's branches
)
_FOLDERS = re.compile(r"(?<![^\s'\"`(=“])(?!@)[^\s'\"`(=“]*[/\\](?=[^\s'\"`/\\])")
_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.,]+Z?)?|\d+:\d\d:\d\d\S*|\b[\d.]+ ?(?:ms|s|[kKMG]i?B)\b")
_IDENTIFIER = re.compile(r"\b[0-9a-fA-F]{8}-[0-9a-fA-F-]{27}\b|\b0x\w+|\btmp\w{6,}")
_STATUS = re.compile(r"(?i)\b(status|code|http|error|errno) (\d{2,4})\b")
_WORD = re.compile(r"\w+")
_RANDOM_WORD = re.compile(r"\d+|(?=.*\d)[0-9a-f]{6,}|(?=.*\d[a-z]+\d).{8,}")
_PASSING_TROUBLE = re.compile(
    r"econnreset|eai_again|connection reset|rate.?limit|too many requests|temporar|could not resolve host"
    r"|handshake time|bad gateway|service unavailable|gateway time"
    r"|(status|code|http|error):? (429|50[234])\b"
)
# An error in these words alone has many causes, so one fix says nothing about another.
_VAGUE_WORDS = frozenset(
    """
    a an the is not no to of in on with and or be but got for was has have more some one see
    invalid syntax assert true false none null undefined expected actual received equal unexpected token
    error errors failed failure fail command process exit exited code status returned non zero build test
    tests script unknown occurred found indent eof end input while parsing object
    cannot find symbol mismatched types compilation there are failures help too many
    runtime memory address nil pointer dereference recovered repanicked
    """.split()
)
# These say only that a task or an assertion failed.
_VERDICT = re.compile(r"exit(?:ed)? (?:with )?(?:code|status)\W+\d+\W*$|^expect\(")
_SOURCE_FILE = re.compile(r'(?<![\w-])([\w-]++\.[a-z]{1,6})(?::\d|\(\d+,\d|", line )')


class ErrorLine(NamedTuple):
    text: str
    signature: int  # equal for the same error with other folders, line numbers, ids and times
    is_specific: bool  # enough so that it probably has the same cause wherever it is met
    is_labelled: bool = True


def error_lines(text: str, *, nested: bool = True) -> list[ErrorLine]:
    """The distinct errors in a text, the last first. Vague ones count only where none is specific.

    An indented error is usually quoted inside a warning or another error. Such errors count only where there
    is no other, and not at all without `nested`.
    """
    lines = _hinted_lines(ends_of(text))
    errors = _errors_in([line for line in lines if not line.startswith("  ")])
    return errors or (_errors_in(lines) if nested else [])


def ends_of(text: str) -> str:
    """The whole lines at the start and the end of a long text, where its errors stand."""
    if len(text) <= _HEAD_CHARACTERS + _TAIL_CHARACTERS:
        return text
    head = text[:_HEAD_CHARACTERS].rpartition("\n")[0]
    return f"{head}\n{text[-_TAIL_CHARACTERS:].partition(chr(10))[2]}"


def unlabelled_error(line: str) -> ErrorLine:
    """For a line that is known to belong to a failure."""
    words = _lasting_words(line)
    is_vague = _VERDICT.search(line) or _VAGUE_WORDS.issuperset(words) or (len(words) < 3 and line.isascii())
    return ErrorLine(shorten(line, 160), signature_of(line), not is_vague, is_labelled=False)


def places_of(text: str, signature: int) -> set[str]:
    """Where that error arose: the files on its own lines, else the tests that failed, else any files."""
    own = [
        line for line in _hinted_lines(text) if (error := _error_in(line)) and error.signature == signature
    ]
    if files := _SOURCE_FILE.findall("\n".join(own)):
        return set(files)
    tests = [found[1] for found in map(FAILED_TEST.match, text.splitlines()) if found and found[1]]
    return set(tests or _SOURCE_FILE.findall(text))


@lru_cache(maxsize=512)
def signature_of(line: str) -> int:
    """Like an `ErrorLine`'s, for any line: not every program labels its errors."""
    words = _lasting_words(_SHELL_PREFIX.sub("", line.strip()[:_LINE_LENGTH]))
    return xxhash.xxh3_64_intdigest(" ".join(words).encode(errors="replace")) >> 16


def is_passing_trouble(error: str) -> bool:
    """Such an error goes away by itself, so what was changed meanwhile proves nothing."""
    return _PASSING_TROUBLE.search(error.lower()) is not None


def may_mend(files: Sequence[str], error: str) -> bool:
    """An edit to prose alone is no fix, unless the error names that file."""
    return not files or any(not file.endswith(_PROSE) or base_name(file) in error for file in files)


@lru_cache(maxsize=2)  # A call's status, its fix and its obstacle all ask about the same output.
def _hinted_lines(text: str) -> list[str]:
    """The last first. Plain searches are many times quicker than one pattern of all the hints."""
    lowered = text.lower()
    numbers = set()
    for hint in filter(lowered.__contains__, _ASCII_HINTS if text.isascii() else _HINTS):
        number = 0
        for before in lowered.split(hint)[:-1]:
            number += before.count("\n")
            numbers.add(number)
    lines = text.split("\n") if numbers else []
    return [lines[number][:_LINE_LENGTH] for number in sorted(numbers, reverse=True)]


def _errors_in(lines: list[str]) -> list[ErrorLine]:
    specific: dict[int, ErrorLine] = {}
    vague: dict[int, ErrorLine] = {}
    for error in filter(None, map(_error_in, lines)):
        (specific if error.is_specific else vague).setdefault(error.signature, error)
        if len(specific) == _MOST_ERRORS:
            break
    return list((specific or vague).values())[:_MOST_ERRORS]


@lru_cache(maxsize=512)
def _error_in(line: str) -> ErrorLine | None:
    if _SOURCE_CODE.match(line):
        return None
    lowered = line.lower()
    if label := _label_in(line, lowered):
        name, message, shown = label[1], line[label.end() :], line[label.start() :]
    elif unlabelled := _UNLABELLED.match(line):
        name, message, shown = "", "".join(unlabelled.groups("")).strip(), _MAVEN_GOAL.sub("", line)
    elif _PHRASE.search(lowered):
        name, message, shown = "", _SHELL_PREFIX.sub("", line.strip()), line
    else:
        return None
    words = _lasting_words(message)
    signature = xxhash.xxh3_64_intdigest(
        " ".join([*_WORD.findall(name.lower()), *words]).encode(errors="replace")
    )
    # A test can fail for many reasons.
    is_a_verdict = FAILED_TEST.match(line) and "[ERROR]" not in line  # esbuild has the mark of a failed test
    names_only_a_test = not name and (is_a_verdict or line.lstrip().startswith("ERROR "))
    is_vague = names_only_a_test or _VERDICT.search(message) or _VAGUE_WORDS.issuperset(words)
    return ErrorLine(shorten(shown, 160), signature >> 16, not is_vague)


def _label_in(line: str, lowered: str) -> re.Match[str] | None:
    """The pattern is slow, so it starts at the first word that could be a label."""
    word = _LABEL_WORD.search(lowered)
    return _LABEL.search(line, line.rfind(" ", 0, word.start()) + 1) if word else None


def without_details(message: str) -> str:
    for pattern in (_TIME, _PLACE, _IDENTIFIER):
        message = pattern.sub(" ", message)
    return message


def _lasting_words(message: str) -> list[str]:
    """Of a path, only the file's name is kept: another missing file is another error."""
    message = _STATUS.sub(r"\1_\2", _FOLDERS.sub("", without_details(message)))
    return [word for word in _WORD.findall(message.lower()) if not _RANDOM_WORD.fullmatch(word)]
