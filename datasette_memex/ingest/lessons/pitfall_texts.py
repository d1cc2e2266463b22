"""The line that tells of a pitfall."""

import re
from itertools import takewhile

from ...calls.complaints import is_unknown_address
from ..derive.facts.remedies import WITHOUT_IT
from .stumbles import Stumble, changed_launcher, has_projects_remedy

_LONGEST_ATTEMPT = 90
_MOST_WORDS_OF_A_START = 6
_AFTER_COMPLAINT = re.compile(r"(?<=.{20})(?:[.!]\s|[。！]).*")
_NUMBER_IN_ADDRESS = re.compile(r"(?<=[a-z]/)\d+(?![\w.-])")  # of that day's issue or comment
_FOREIGN_SYNTAX = {
    "&&": "This machine's PowerShell has no `&&` ({}); separate commands with `;`.",
    "cd /d": "The shell is Bash, in which `cd /d` fails ({}); leave out `/d`.",
    "\\": "The shell drops the backslashes of a bare Windows path ({}); quote it.",
}


def complaint_of(stumble: Stumble) -> str:
    """What follows it in an error is advice, from whoever wrote the output."""
    return stumble.error if stumble.cause == "noise" else _AFTER_COMPLAINT.sub("", stumble.error)


def pitfall_text(stumble: Stumble) -> str:
    cause, culprit, remedy = stumble.cause, stumble.culprit, stumble.remedy
    stumble = stumble._replace(error=complaint_of(stumble))
    if is_unknown_address(stumble.error):
        stumble = stumble._replace(attempt=_NUMBER_IN_ADDRESS.sub("N", stumble.attempt))
    worked = f"; `{remedy}` worked instead." if remedy else "."
    if stumble.comes_first:
        worked = f"; it worked after `{remedy}`."
    if remedy == "cd .":
        worked = "; it worked in the project's top folder."
    if remedy == WITHOUT_IT:
        worked = "; the command worked without it."
    if cause == "syntax":
        return _FOREIGN_SYNTAX[culprit].format(stumble.error)
    if has_projects_remedy(stumble):  # The project may be on other machines too.
        return f"`{culprit}` was not found ({stumble.error}){worked}"
    if cause == "program":
        return f"`{culprit}` is not available on this machine ({stumble.error}){worked}"
    if cause == "network":
        subject = stumble.attempt if stumble.program == "ssh" else stumble.program  # It has the machine.
        return f"`{subject}` could not reach {culprit}{worked}"
    if cause in ("option", "subcommand"):
        wrong = stumble.key.partition(" ")[2]
        if wrong == f"{remedy} {culprit}":
            worked = "; it worked without that."
        return f"`{wrong}` fails ({stumble.error}){worked}"
    if cause == "ability":
        return f"There is no `{culprit}` {stumble.form} ({stumble.error}); do without it."
    if cause == "path":
        return f"`{culprit}` does not exist" + (f"; it is `{remedy}`." if remedy else ".")
    if cause == "folder":
        return f"`{stumble.attempt}` keeps failing ({stumble.error}); give the folder's whole path."
    if cause == "glob":
        return f"The shell stops a command if a pattern in it matches no file ({stumble.error}); quote it."
    if cause == "denied":
        return f"`{culprit}` was not allowed ({stumble.error})."
    if cause == "indentation":
        return (
            "Files here are indented with tabs. Edits failed until the old text had exactly the file's tabs."
        )
    if cause == "noise":
        subject = f"`{stumble.attempt}`" if stumble.attempt else "A check"
        return f'{subject} has failed for a reason outside the task. The agent found: "{stumble.error}"'
    if cause == "tool":
        call = f"{stumble.program} {culprit}".strip()
        return f"`{call}` failed ({stumble.error})" + (f"; it worked {remedy}." if remedy else ".")
    if launchers := changed_launcher(stumble):
        return f"`{launchers[0]}` failed ({stumble.error}); `{launchers[1]}` worked with the same arguments."
    if len(stumble.attempt) > _LONGEST_ATTEMPT:  # Its arguments are that day's files.
        head = _start_of(stumble.attempt)
        return f"`{head} …` failed ({stumble.error}){'.' if remedy.startswith(head) else worked}"
    return f"`{stumble.attempt}` failed ({stumble.error}){worked}"


def _start_of(attempt: str) -> str:
    """The words before its first file."""
    words = attempt.split()
    plain = takewhile(lambda word: not re.search(r"[./…]", word), words[2:_MOST_WORDS_OF_A_START])
    return " ".join([*words[:2], *plain])
