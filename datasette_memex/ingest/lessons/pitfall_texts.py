"""The line that tells of a pitfall."""

import re
from itertools import takewhile

from ...calls.complaints import is_unknown_address
from ...wording import Note
from ..derive.facts.remedies import WITHOUT_IT
from .stumbles import Stumble, changed_launcher, has_projects_remedy

_LONGEST_ATTEMPT = 90
_MOST_WORDS_OF_A_START = 6
_AFTER_COMPLAINT = re.compile(r"(?<=.{20})(?:[.!]\s|[。！]).*")
_NUMBER_IN_ADDRESS = re.compile(r"(?<=[a-z]/)\d+(?![\w.-])")  # of that day's issue or comment
_FOREIGN_SYNTAX = {
    "&&": "lessons.text_no_and",
    "cd /d": "lessons.text_no_cd_d",
    "\\": "lessons.text_backslashes",
}
_ABILITIES = {
    "skill": "lessons.text_no_skill",
    "slash command": "lessons.text_no_slash_command",
    "agent type": "lessons.text_no_agent_type",
}
_NOTHING = Note("lessons.then_nothing")


def complaint_of(stumble: Stumble) -> str:
    """What follows it in an error is advice, from whoever wrote the output."""
    return stumble.error if stumble.cause == "noise" else _AFTER_COMPLAINT.sub("", stumble.error)


def pitfall_text(stumble: Stumble) -> str:
    stumble = stumble._replace(error=complaint_of(stumble))
    if is_unknown_address(stumble.error):
        stumble = stumble._replace(attempt=_NUMBER_IN_ADDRESS.sub("N", stumble.attempt))
    return str(_note_of_cause(stumble) or _failed_command(stumble))


def _note_of_cause(stumble: Stumble) -> Note | None:
    cause, culprit, remedy, error = stumble.cause, stumble.culprit, stumble.remedy, stumble.error
    then = _what_worked(stumble)
    if cause == "syntax":
        return Note(_FOREIGN_SYNTAX[culprit], error=error)
    if has_projects_remedy(stumble):  # The project may be on other machines too.
        return Note("lessons.text_not_found", name=culprit, error=error, then=then)
    if cause == "program":
        return Note("lessons.text_not_available", name=culprit, error=error, then=then)
    if cause == "network":
        subject = stumble.attempt if stumble.program == "ssh" else stumble.program  # It has the machine.
        return Note("lessons.text_unreachable", command=subject, host=culprit, then=then)
    if cause in ("option", "subcommand"):
        wrong = stumble.key.partition(" ")[2]
        if wrong == f"{remedy} {culprit}":
            then = Note("lessons.then_without_option")
        return Note("lessons.text_fails", command=wrong, error=error, then=then)
    if cause == "ability":
        return Note(_ABILITIES[stumble.form], name=culprit, error=error)
    if cause == "path":
        then = Note("lessons.then_other_path", remedy=remedy) if remedy else _NOTHING
        return Note("lessons.text_no_path", path=culprit, then=then)
    if cause == "folder":
        return Note("lessons.text_wrong_folder", command=stumble.attempt, error=error)
    if cause == "glob":
        return Note("lessons.text_glob", error=error)
    if cause == "denied":
        return Note("lessons.text_denied", name=culprit, error=error)
    if cause == "indentation":
        return Note("lessons.text_tabs")
    if cause == "noise" and stumble.attempt:
        return Note("lessons.text_noisy_command", command=stumble.attempt, finding=error)
    if cause == "noise":
        return Note("lessons.text_noisy_check", finding=error)
    if cause == "tool":
        then = Note("lessons.then_changed", change=remedy) if remedy else _NOTHING
        return Note(
            "lessons.text_failed", command=f"{stumble.program} {culprit}".strip(), error=error, then=then
        )
    return None


def _failed_command(stumble: Stumble) -> Note:
    command, then = stumble.attempt, _what_worked(stumble)
    if launchers := changed_launcher(stumble):
        command, then = launchers[0], Note("lessons.then_other_launcher", remedy=launchers[1])
    elif len(command) > _LONGEST_ATTEMPT:  # Its arguments are that day's files.
        head = _start_of(command)
        command, then = f"{head} …", _NOTHING if stumble.remedy.startswith(head) else then
    return Note("lessons.text_failed", command=command, error=stumble.error, then=then)


def _what_worked(stumble: Stumble) -> Note:
    if stumble.remedy == WITHOUT_IT:
        return Note("lessons.then_without_program")
    if stumble.remedy == "cd .":
        return Note("lessons.then_in_top_folder")
    if stumble.comes_first:
        return Note("lessons.then_after", remedy=stumble.remedy)
    return Note("lessons.then_instead", remedy=stumble.remedy) if stumble.remedy else _NOTHING


def _start_of(attempt: str) -> str:
    """The words before its first file."""
    words = attempt.split()
    plain = takewhile(lambda word: not re.search(r"[./…]", word), words[2:_MOST_WORDS_OF_A_START])
    return " ".join([*words[:2], *plain])
