"""Reads a shell command line as text, into its steps. Nothing is run."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from ..models.outcomes import Effect
from .programs import StepEffect, bare_words, effect_of_words, installs

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)
    |(?P<operator>&&|\|\||\|&?|[;\n()]|&(?!>(?!\()))
    |(?P<redirect>\d?>&[\d-]|<<<|<<-?|<(?!\()|[\d&]?>(?!\()[>|]?)
    |(?P<plain>[^\s'"\\;&|<>()$`]++(?!['"$`]|\\[^\n]))
    |(?P<word>[^\s\\]|\\[^\n])  # only its start""",
    re.VERBOSE,
)
# Most backslashes stay, as paths on Windows need. So does a lone backtick, which is PowerShell's escape.
_UNQUOTED_PART = re.compile(
    r"""(?P<quote>")|(?P<opening>[$<>]\()|`(?P<backticks>[^`\n]++)`|'(?P<quoted>[^']*+)'?
    |\\(?P<escaped>[\ '"$;&|<>()])|(?P<text>[^\s'"\\;&|<>()$`]++|[$`]|\\[^\n])""",
    re.VERBOSE,
)
_QUOTED_PART = re.compile(
    r"""(?P<quote>")|(?P<opening>\$\()|`(?P<backticks>[^`"\n]++)`
    |\\(?P<escaped>")|(?P<text>(?:[^"\\$`]++|\$(?!\()|\\[^"])++|`)""",
    re.VERBOSE,
)
_PLAIN_LOOK = re.compile(
    r"(?:(?:cd|ls|cat|head|tail|grep|rg|pwd|wc|which|find(?!.* -(?:delete|exec))"
    r"|git (?:-C \S+ )?(?:diff|status|log|show))\b(?:2>&1|2>/dev/null|[^;&|<>\n`$])*+(?:&& |\| |$))++"
)

_SCRIPT_OPTION = re.compile(r"-[a-z]*c")
_DEEPEST_SCRIPT = 3
_DEEPEST_SUBSTITUTION = 20

_SHELLS = frozenset(("sh", "bash", "zsh", "dash"))
_OUTPUT_REDIRECTS = frozenset((">", "1>", "&>", ">|", ">>", "1>>", "&>>"))
_ERROR_REDIRECTS = ("2>", "2>>")


class Step(Struct, gc=False):
    """One simple command."""

    words: list[str]  # without their quotes
    after: str = ""  # the operator before it: `&&`, `|`, `;`, …
    target: str = ""  # the file that its output is sent to
    appends: bool = False
    other_targets: tuple[str, ...] = ()  # files that get its errors, or that an earlier `>` empties
    subshell: int = 0  # inside parentheses, a number that tells them from others in the command
    document: str | None = None  # its here-document
    expands: bool = False  # the shell puts values into that document
    substituted: list["Step"] = []  # the steps in a `$(…)`, a `<(…)` or backticks
    # By word. Where there is a `$` or a substitution, the quotes decide what the shell makes of it.
    as_typed: dict[str, str] = {}
    # The program's name and its arguments, without variables or wrappers such as `sudo` and `uv run`.
    bare: list[str] = []
    effect: StepEffect = "looks"

    def does_work(self) -> bool:
        return self.effect in ("runs", "changes") and self.after != "|" and bool(self.bare)

    def installs(self) -> bool:
        """Whether it may provide a program, a package or an environment."""
        return self.effect == "changes" and installs(self.bare)

    def prepares_shell(self) -> bool:
        return self.effect == "sets up" or self.bare[:1] == ["cd"]


def plainly_looks(command: str) -> bool:
    """A quick test for the commonest commands that only look, which spares reading their steps."""
    return _PLAIN_LOOK.fullmatch(command) is not None


def effect_of_command(command: str) -> Effect | None:
    """None for a command that runs something, such as tests, and is not known to change anything."""
    if plainly_looks(command):
        return "looks"
    steps = steps_of(command)
    if is_change(steps):
        return "changes"
    return "looks" if all(step.effect == "looks" for step in steps) else None


def is_change(steps: Iterable[Step]) -> bool:
    """Whether a command changes something. Preparing the shell for its own later steps does not count."""
    effects = {step.effect for step in steps}
    return "changes" in effects or ("sets up" in effects and "runs" not in effects)


@lru_cache(maxsize=64)  # Agents repeat commands.
def steps_of(command: str) -> list[Step]:
    """Callers share the list, and must not change it."""
    return _read_steps(command, 0, 0)[0]


def _read_steps(command: str, position: int, depth: int) -> tuple[list[Step], int]:
    """The steps and where they end, which at some `depth` of substitutions is after the closing `)`."""
    steps = [Step([])]
    waiting: list[tuple[Step, str, str, bool]] = []  # here-documents start on the next line
    redirect = ""
    parentheses: list[int] = []
    while depth <= _DEEPEST_SUBSTITUTION and (token := _TOKEN.search(command, position)):
        position, text, kind, step = token.end(), token[0], token.lastgroup, steps[-1]
        if kind == "word":
            text, position = _read_word(command, token.start(), step, depth)
        if kind == "plain" or kind == "word":
            if not redirect:
                step.words.append(text)
            elif redirect in ("<<", "<<-"):
                waiting.append((step, redirect, text, kind == "plain"))
            elif redirect in _ERROR_REDIRECTS and not text.startswith("/dev/"):
                step.other_targets += (text,)
            elif redirect in _OUTPUT_REDIRECTS and not text.startswith("/dev/"):
                step.other_targets += (step.target,) if step.target else ()
                step.target, step.appends = text, redirect.endswith(">>")
            redirect = ""
        elif kind == "redirect":
            redirect = "" if ">&" in text else text
        elif kind == "operator":
            if text == ")" and depth and not parentheses:
                return _finished(steps), position
            while text == "\n" and waiting:
                position = _read_document(command, position, depth, *waiting.pop(0))
            if text == "\n" and command[token.start() - 1] == "\\":
                continue
            if step.words or step.target:
                steps.append(Step([], after=text))
            elif step.after == ")":
                step.after = text
            if text == "(":
                parentheses.append(position)
            elif text == ")" and parentheses:
                parentheses.pop()
            steps[-1].subshell = parentheses[0] if parentheses else 0
    return _finished(steps), len(command)


def _read_word(command: str, start: int, step: Step, depth: int) -> tuple[str, int]:
    """The word without its quotes, and where it ends. A substitution stays in it as it was typed."""
    parts, position, is_quoted = [], start, False
    while part := (_QUOTED_PART if is_quoted else _UNQUOTED_PART).match(command, position):
        position, kind = part.end(), part.lastgroup or ""
        if kind == "quote":
            is_quoted = not is_quoted
            continue
        if kind == "opening":
            inner, position = _read_steps(command, position, depth + 1)
        elif kind == "backticks":
            inner, _ = _read_steps(part[kind], 0, depth + 1)
        else:
            parts.append(part[kind])
            continue
        if len(inner) == 1 and inner[0].words == ["cat"] and inner[0].document:
            parts.append(inner[0].document.rstrip("\n"))
            continue
        parts.append(command[part.start() : position])
        if not parts[-1].startswith("$(("):  # That is arithmetic.
            step.substituted += inner
    word = "".join(parts)
    if "$" in word or "`" in word or command.startswith(("<(", ">("), start):
        step.as_typed[word] = command[start:position]
    return word, position


def _finished(steps: list[Step]) -> list[Step]:
    finished = []
    for step in steps:
        if not (step.words or step.target):
            continue
        step.bare = bare_words(step.words)
        step.effect = effect_of_words(step.bare, step.target)
        finished.append(step)
        if step.substituted and not step.bare:
            # In `url=$(gh pr create)`, it is the inner command that does the work and may fail.
            step.substituted[0].after = "("
            for inner in step.substituted:
                inner.subshell = -len(finished)
            finished += step.substituted
            step.substituted = []
        elif step.substituted and step.effect == "looks" and is_change(step.substituted):
            step.effect = "changes"
    return finished


def steps_with_scripts(command: str) -> Iterator[Step]:
    """The steps, and those of the scripts inside them. A step such as `bash -c '…'` gives way to its own."""
    return _with_scripts(steps_of(command), 0)


def _with_scripts(steps: Iterable[Step], depth: int) -> Iterator[Step]:
    for step in steps:
        script = _script_of(step) if depth < _DEEPEST_SCRIPT else None
        if script is not None:
            yield from _with_scripts(steps_of(script), depth + 1)
        if script is None or step.target:
            yield step
        yield from _with_scripts(step.substituted, depth + 1)


def remote_script(step: Step) -> str:
    """What `ssh host "…"` runs on the other machine."""
    return step.bare[-1] if step.bare[:1] == ["ssh"] and " " in step.bare[-1] else ""


def _script_of(step: Step) -> str | None:
    """The text that the step hands to another shell."""
    if not step.bare or step.bare[0] not in _SHELLS:
        return None
    for option, script in pairwise(step.bare[1:]):
        if _SCRIPT_OPTION.fullmatch(option):
            return script
    return step.document


def _read_document(
    command: str, start: int, depth: int, step: Step, redirect: str, delimiter: str, is_plain: bool
) -> int:
    """Returns where the command goes on."""
    word = re.escape(delimiter.lstrip("\\"))
    drops_tabs = redirect == "<<-"
    last_line = rf"^\t*{word}$" if drops_tabs else rf"^{word}$"
    if depth and word:  # The end of a substitution ends its document too.
        last_line += rf"|^[ \t]*+{word}(?=\s*+\))"
    end = re.compile(last_line, re.MULTILINE).search(command, start)
    step.document = command[start : end.start() if end else len(command)]
    if drops_tabs:
        step.document = re.sub(r"(?m)^\t+", "", step.document)
    elif not end and step.document and not step.document.endswith("\n"):
        step.document += "\n"
    step.expands = is_plain and any(mark in step.document for mark in "$`\\")
    return end.end() if end else len(command)
