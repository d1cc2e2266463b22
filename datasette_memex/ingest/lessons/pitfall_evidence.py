"""How often an obstacle must have been met before it is told."""

import math
import posixpath
import re

from ...calls.complaints import is_of_a_setting, is_of_environment, names_what_is_missing
from ...calls.forms import first_step, likeness
from ...calls.shell import steps_of
from .stumbles import Stumble, changed_launcher

_BAD_ARGUMENT = re.compile("valid|required|missing|must |unknown|unexpected", re.IGNORECASE)


def sessions_needed(shown: Stumble, stumbles: list[Stumble]) -> float:
    """One, where the error leaves no doubt that the next session would fare the same."""
    cause, remedy = shown.cause, shown.remedy
    if cause == "program":
        is_typo = sorted(shown.culprit) == sorted(remedy)
        return 2 if is_typo else 1
    if cause in ("ability", "syntax"):
        return 1
    if cause == "network":  # A mirror that was written into a tool's settings stays there.
        return math.inf if shown.comes_first and not _only_prepares_shell(remedy) else 1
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
    if changed_launcher(stumble) or _lacked_one_argument(stumble):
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
    return all(step.prepares_shell() for step in steps_of(remedy))
