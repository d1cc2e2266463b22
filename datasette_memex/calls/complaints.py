"""Picks the line of an output that says why a call was refused, and tells what sort of line it is."""

import re
from collections.abc import Iterable
from functools import lru_cache

from ..text.error_lines import FAILED_TEST, error_lines, signature_of
from ..text.failures import is_said_by_server, lacks_a_reason
from ..text.shorten import shorten
from .status import reports_failure

OPENING = 1500  # characters
FEW_LINES = 12
_MOST_KEY_WORDS = 7
_LINES_OF_A_POLICY = 2

_PIP_NOTICE = "pip's dependency resolver does not"  # is labelled an error, but the installation worked
_NOT_AN_ERROR = re.compile(
    r"(?:Error: )?Exit code:? \d+$|\$ |> |\[[\w:-]+\] \$ |(?i:hint|warning|usage|npm warn)\b|\W*(?:Error:?)?$"
    r"|\+ (?:CategoryInfo|FullyQualifiedErrorId)"  # PowerShell's details
)
_TAGS = re.compile(r"</?(?:tool_use_error|error)>")
_SPINNER = "".join(map(chr, range(0x2800, 0x2900)))  # Braille patterns
_JSON_MESSAGE = re.compile(r'"message": ?"((?:[^"\\]|\\.){12,})"')
# The long choices below are for lines in lower case: with IGNORECASE they take many times as long.
# These stay until somebody changes a setting.
_OF_A_SETTING = re.compile(
    r"protected branch|hook declined|repository rule|externally.managed|are ignored by|not trusted"
    r"|no such (?:container|service)|read-only file system|a (?:terminal|password) is required"
    r"|permission denied \(publickey|docker\.sock: connect: permission|is being deprecated"
    r"|outside (?:the )?allowed|running scripts is disabled|禁止运行脚本"
    r"|pretooluse:\w+ (?:hook|\[)|hook pretooluse:|blocked by (?:\w+ ){0,2}hook"
)
# Among much other output, these lines are taken for the environment's.
_OF_ENVIRONMENT = re.compile(
    _OF_A_SETTING.pattern
    + r"|permission denied|not permitted|access (?:is )?denied|connection refused|econnrefused"
    r"|eacces|eaddrinuse|address already in use|no module named|cannot find (?:module|package)"
    r"|not found$|command not found|eresolve|improperlyconfigured|connection to server"
    r"|no such (?:host|image)|is not running|cannot connect|could not connect|unauthorized|http 40[134]"
    r"|authentication (?:failed|required)|is not set|not installed|unicode(?:en|de)codeerror"
    r"|(?:role|database|relation) \S+ does not exist|权限不够|拒绝(?:连接|访问)"
)
# Faults in the work, and states that the next session will not be in.
_OF_THE_MOMENT = re.compile(
    r"\.(?!com|net|org|io|dev|cn)[a-z]{1,4}[:(]\[?\d+|assert"
    r"|(?<!port )\b\d+ (?:failed|failing|errors?|problems?)\b|^traceback"
    r"|(?:syntax|type|name|key|value|index|attribute|reference)error|conflict|could not apply|be overwritten"
    r"|nothing (?:added )?to commit|no changes added|unstaged changes|fast-forward|fetch first"
    r"|failed to push some|already exists|index\.lock|timed? ?out|interrupted|task failed|exited with"
    r"|\bcd:|cannot change to|can't open file|[=━]{5}|\t(?:pass|fail|pending)\t|some errors"
    r"|(?:parse|syntax) error|failed to parse|\b[0-9a-f]{40}\b|not found: \w+=|\w=\S*: command not found"
)
_NO_ANSWER = (
    "timeout|timed out|timedout|connection reset|econnreset|failed to connect|n't connect|properly respond"
    "|socket error"
).split("|")
_PUBLIC_HOST = re.compile(r"(?:https?://|host='|connect to )((?:[\w-]+\.)+[a-z]{2,})\b")
_COMPLAINS = re.compile(
    r"^(?:\S+:? ){0,2}\W*(?:err(?:or)?\b|err_|fatal\b)|\bnot found|^no \w+(?: \w+)? found|\bis not the\b"
    r"|\b(?:cannot|can't|could not|couldn't|unable to|failed to) |错误|失败|无法|找不到"
)
_NAMES_WHAT_IS_MISSING = re.compile(
    r"does not exist|no such|not found|enoent|pathspec|ambiguous argument|module|are ignored by"
    r"|can't open file"
)
_EXCEPTION = re.compile(r"[\w.]+(?:Error|Exception)\b")
_QUOTED = re.compile(r"(?<!\w)(['\"`]).*?\1|‘.*?’|“.*?”")
_LABELS = re.compile(r"^(?:\S+: )+")
_IN_A_FILE = re.compile(r"^[ \t]*\S+\.\w+(?::\d+)+:? +(?:error:? )?(\S.{20,})", re.MULTILINE)


@lru_cache(maxsize=1)  # Each kind of obstacle asks for them.
def telling_lines(opening: str) -> list[str]:
    """Without blank lines, echoed commands and hints. In a long output, indented lines are only details."""
    lines = (_TAGS.sub("", opening) if "error>" in opening else opening).splitlines()
    if len(lines) > 2 * FEW_LINES or opening.startswith("Traceback", opening.find("\n") + 1):
        lines = [line for line in lines[: 3 * FEW_LINES] if not line.startswith(("  ", "\t"))]
    if not opening.isascii():
        lines = [line.strip().lstrip(_SPINNER) for line in lines]
    return [_without_json(line) for line in map(str.strip, lines) if not _NOT_AN_ERROR.match(line)]


def refusing_line(output: str) -> str:
    """Of a failed command. Empty if the output shows only faults in the work, such as failing tests."""
    if _PIP_NOTICE in output:
        return ""
    lines = telling_lines(output[:OPENING])
    errors = [error.text for error in error_lines(output) if error.is_specific and error.text[0] != "{"]
    for line in dict.fromkeys([*lines[:FEW_LINES], *errors]):
        if "pre-receive hook declined" in line:
            return _servers_reason(lines) if len(output) <= OPENING else ""
        if is_of_environment(line) and not is_of_the_moment(line):
            return _with_its_object(line, lines)
    if len(output) > OPENING or len(lines) > FEW_LINES:
        return errors[-1] if errors and not _is_of_the_work(errors, output) else ""
    if not lines or any(map(is_of_the_moment, lines)):
        return ""
    line = errors[-1] if errors else _complaining_line(lines) or lines[0]
    return _with_its_object(line, lines) if len(line.split()) >= 3 or not line.isascii() else ""


def environment_line(output: str) -> str:
    """Also one that stands in a failed test, where it may have been provoked."""
    return next(filter(is_of_environment, telling_lines(output[:OPENING])), "")


def _servers_reason(lines: list[str]) -> str:
    """Git ends every refusal by a server's hook with the same words, be it for a policy or a failed build."""
    said = [line for line in lines if is_said_by_server(line) and not is_of_the_moment(line)]
    reasons = [line for line in said if not lacks_a_reason(line)]
    # In a longer text, such as the log of a build, only a complaint can be told from the rest.
    return _complaining_line(reasons) or (reasons[0] if 0 < len(reasons) <= _LINES_OF_A_POLICY else "")


def _with_its_object(line: str, lines: list[str]) -> str:
    """What a line that ends with a colon is about stands on the next."""
    is_cut = line.endswith(":") and line in lines
    return " ".join(lines[lines.index(line) :][:2]) if is_cut else line


def unreachable_host(output: str) -> tuple[str, str] | None:
    """A host that did not answer, and the line that says so."""
    signs = list(filter(output.lower().__contains__, _NO_ANSWER))
    for line in output.splitlines() if signs else ():
        if any(map(line.lower().__contains__, signs)) and (host := _PUBLIC_HOST.search(line)):
            return host[1], line.strip()
    return None


def shortened_complaint(line: str, length: int) -> str:
    """A long path may stand before the words that matter."""
    point = _OF_A_SETTING.search(line[:300].lower()) if len(line) > length else None
    if point and point.end() >= length:
        line = "…" + line[line.rfind(" ", 0, point.start()) + 1 :]
    return shorten(line, length)


def _is_of_the_work(errors: list[str], output: str) -> bool:
    """Whether a long output is that of a crash, or of tests, which log the errors that they provoke."""
    if any(_EXCEPTION.match(error) or is_of_the_moment(error) for error in errors):
        return True
    return "pass" in output[-OPENING:].lower() or reports_failure(output)


def unmarked_complaint(output: str) -> str:
    """Of a command whose exit status is hidden. A short output that begins with a complaint is a refusal."""
    lines = telling_lines(output[:OPENING])
    if len(lines) > FEW_LINES:
        return ""
    line = _complaining_line(lines[:3])
    return "" if not line or any(map(is_of_the_moment, lines)) else line


def finding_of_a_hook(output: str) -> str:
    """The first thing that a Git hook's linter objects to, without its place."""
    finding = _IN_A_FILE.search(output[-2 * OPENING :])
    return finding[1].partition(" [")[0] if finding else ""


def _complaining_line(lines: list[str]) -> str:
    """The first that gives a reason, since a heading such as "Runtime Error" may stand above it."""
    complaints = [line for line in lines if _COMPLAINS.search(line[:200].lower())]
    return min(complaints, key=lambda line: lacks_a_reason(line[:200]), default="")


def _without_json(line: str) -> str:
    message = _JSON_MESSAGE.search(line) if line.startswith(("{", "[")) else None
    return message[1].partition("\\n")[0] if message else line


def key_of(error: str, arguments: Iterable[str]) -> str:
    """The same for one complaint about other arguments, unless the point is which of them is missing."""
    if not names_what_is_missing(error) and (is_of_a_setting(error) or not is_of_environment(error)):
        echoed = {word for word in arguments if not word.isalpha()}
        words = _QUOTED.sub(" ", _LABELS.sub("", error)).split()
        lasting = [word for word in words if word.strip(".,:") not in echoed and "/" not in word]
        if len(lasting) >= 3:
            error = " ".join(lasting[:_MOST_KEY_WORDS])
    return f"{signature_of(error):x}"


def names_what_is_missing(error: str) -> bool:
    return _NAMES_WHAT_IS_MISSING.search(error.lower()) is not None


def is_unknown_address(error: str) -> bool:
    return "HTTP 404" in error or "error: 404" in error


def is_of_a_setting(error: str) -> bool:
    return _OF_A_SETTING.search(error.lower()) is not None


@lru_cache(maxsize=512)  # Outputs repeat their lines.
def is_of_environment(error: str) -> bool:
    return _OF_ENVIRONMENT.search(error[:300].lower()) is not None


@lru_cache(maxsize=512)
def is_of_the_moment(line: str) -> bool:
    return bool(FAILED_TEST.match(line) or _OF_THE_MOMENT.search(line[:300].lower()))
