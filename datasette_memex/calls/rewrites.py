"""Whether a step of a shell command may have changed a file, in a way that its text does not show."""

import re
from fnmatch import fnmatchcase
from itertools import pairwise

from ..text.paths import base_name
from .programs import edits_in_place, git_action, run_by_find
from .shell import Step

_FILE_NAME = re.compile(r"[^*]+\.[A-Za-z]\w*")
_VARIABLE = re.compile(r"(?:.*/)?\$[^/.]*")  # as the whole name of a file
_FORMATS = re.compile(r"\b(?:format|fmt|black|isort|gofmt)\b|--fix|--write")
_SCRIPT_WRITES = re.compile(r"""write_text|write_bytes|writeFile|open\([^)\n]*['"][wa]b?['"]""")
# A command with none of these, and without the file's name, cannot have changed it.
_HINT = re.compile(r"format|fmt|black|isort|--fix|--write|patch|git |\*|sed -|perl -|cp -|rsync")

_GIT_REWRITING = frozenset(
    "checkout switch restore reset stash pull merge rebase cherry-pick revert apply am".split()
)
_GIT_KEEPING = frozenset("-b -B -c -C --staged --cached --soft --check drop".split())
_REMOVING = frozenset("git rm mv del remove-item move-item".split())
_KEEPING = frozenset("chmod chown touch mkdir".split())
_REWRITING = frozenset("tee sponge truncate dd ed ex dos2unix unix2dos rustfmt".split())
_INTERPRETERS = frozenset("python node ruby perl php sh bash zsh".split())
_IN_PLACE_OPTIONS = frozenset(("-w", "-i", "--in-place"))
_TASKS_FROM_A_FILE = frozenset("install uninstall add apply create delete build up down".split())
_INPUT_OPTIONS = frozenset("-r -c -f --requirement --requirements --constraint --file --config".split())
_OUTPUT_OPTIONS = frozenset(("-o", "-O", "--output"))


def could_concern(command: str, path: str) -> bool:
    """A quick test, which spares reading the steps of most commands."""
    return base_name(path) in command or _HINT.search(command) is not None


def may_change(step: Step, path: str) -> bool:
    """Also by removing the file, by formatting a whole folder, or by checking out another commit."""
    if rewrites(step, path):
        return True
    words = step.bare
    if not words or step.effect != "changes":
        return False
    is_named = _names(words[1:], path)
    names_other_files = any(_FILE_NAME.fullmatch(base_name(word)) for word in words[1:])
    if words[0] == "git" and git_action(words) not in ("rm", "mv"):
        return _git_rewrites(words) and (is_named or not names_other_files or "apply" in words)
    if words[0] in _REMOVING:
        return is_named
    return words[0] == "patch" or (bool(_FORMATS.search(" ".join(words))) and not names_other_files)


def rewrites(step: Step, path: str) -> bool:
    """Whether the step names or picks the file, and may leave another text in it."""
    name = base_name(path)
    if name in map(base_name, (step.target, *step.other_targets)):
        return True
    if _writes_unnamed_files(step, path) or _copies_a_folder_over(step.bare, path):
        return True
    if not step.bare or step.bare[0] in _REMOVING or step.bare[0] in _KEEPING:
        return False
    program, *arguments = step.bare
    if program in _INTERPRETERS and step.effect != "changes":
        return _script_rewrites(arguments, step.document or "", path)
    if program == "awk" and any(re.search(f'> ?"[^"]*{re.escape(name)}"', word) for word in arguments):
        return True
    if not _names(_without_inputs(program, arguments), path):
        return False
    if program in ("cp", "ln"):
        return _names(arguments[-1:], path)
    if program in _REWRITING or step.effect == "changes" or "inplace" in arguments:
        return True
    if step.effect == "looks" and program != "sort":
        return False
    is_output = any(
        option in _OUTPUT_OPTIONS and base_name(value) == name for option, value in pairwise(arguments)
    )
    return is_output or not _IN_PLACE_OPTIONS.isdisjoint(arguments)


def _without_inputs(program: str, arguments: list[str]) -> list[str]:
    """What changes something else is often told how by a file, as in `pip install -r FILE`."""
    if program == "git" or _TASKS_FROM_A_FILE.isdisjoint(arguments):
        return arguments
    return [word for before, word in pairwise(["", *arguments]) if before not in _INPUT_OPTIONS]


def _writes_unnamed_files(step: Step, path: str) -> bool:
    """A variable, `xargs` or `find` supplies the names."""
    words = step.bare
    if _VARIABLE.fullmatch(step.target):
        return True
    if words[:1] == ["find"]:
        names = [value for option, value in pairwise(words) if option in ("-name", "-iname")]
        is_chosen = not names or "-not" in words or "!" in words or _names(names, path)
        return is_chosen and edits_in_place(run_by_find(words))
    return edits_in_place(words) and ("xargs" in step.words or bool(_VARIABLE.fullmatch(words[-1])))


def _copies_a_folder_over(words: list[str], path: str) -> bool:
    is_recursive = any(word[:2] in ("-r", "-R", "-a") for word in words)
    if words[:1] not in (["cp"], ["rsync"]) or not is_recursive:
        return False
    folder = base_name(words[-1].rstrip("/"))
    return folder in (".", "..") or (":" not in words[-1] and f"/{folder}/" in f"/{path}")


def _script_rewrites(arguments: list[str], document: str, path: str) -> bool:
    """The script's own text writes files, or it is given this one and does not run tests."""
    script = "\n".join([*arguments, document])
    if base_name(path) in script and _SCRIPT_WRITES.search(script):
        return True
    operands = [word for word in arguments if not word.startswith("-")]
    return _names(operands[1:], path) and "test" not in operands[0]


def _names(words: list[str], path: str) -> bool:
    name = base_name(path)
    if any(base_name(word.rpartition("=")[2]) == name for word in words):
        return True
    patterns = (word.removeprefix("./").lstrip("/") for word in words if "*" in word)
    return any(fnmatchcase(f"/{path}", f"*/{pattern}") for pattern in patterns)


def _git_rewrites(words: list[str]) -> bool:
    """Whether it may change files in the working tree."""
    action = git_action(words)
    if action == "reset":
        return "--hard" in words
    return action in _GIT_REWRITING and _GIT_KEEPING.isdisjoint(words[words.index(action) :])
