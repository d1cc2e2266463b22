"""What a step of a command is for, if it is one of a project's routines: testing, building and the like."""

import re
from typing import Literal

from .shell import Step
from .verbs import destroys_data, verb_first

Purpose = Literal["test", "lint", "typecheck", "format", "build", "run", "deploy"]

# A program, a subcommand, or a word in the name of a script or a task.
_WORDS: dict[Purpose, str] = {
    "deploy": "deploy publish release ship rsync scp",
    "typecheck": "typecheck tsc mypy pyright vet",
    "lint": "lint eslint biome clippy flake8 pylint rubocop shellcheck ruff analyze swiftlint commit",
    "format": "fmt format gofmt prettier black spotless",
    "test": "test tests pytest unittest jest vitest rspec phpunit tox nox ctest nextest e2e check verify ci",
    "build": "build compile make cmake ninja xcodebuild assemble package tsup webpack",
    "run": "dev serve start runserver uvicorn up bootrun",
}
_PURPOSES = {word: purpose for purpose, words in _WORDS.items() for word in words.split()}
_NO_ROUTINE = frozenset(
    """
    git gh curl wget mkdir cp mv touch chmod ln open code claude codex brew apt apt-get pip pip3 kill
    """.split()
)
_NO_ROUTINE_WORDS = frozenset(
    """
    install uninstall add remove logs ps list ls status show view inspect init migrate seed
    get describe scale rollout
    --help -h --version --dry-run -c -e
    """.split()
)
_DESTRUCTIVE = re.compile(
    r"(?<![a-z])(?:rm|rmi|rmdir|del|delete|drop|destroy|prune|purge|reset|wipe|truncate|flush|fresh|nuke|kill|down"
    r"|force|no-verify|(?<=--)admin|insecure|bypass\w*|dangerously|break-system-packages|777)(?![a-z])"
)
_DESTRUCTIVE_IN_PROSE = re.compile(
    r"--(?:force|no-verify|hard|admin|insecure|dangerously)|sudo|rm -|\| ?\w*sh\b|force.?push|push -f"
)
_NAME = re.compile(r"\w[\w:-]*")
_PART = re.compile(r"[a-z0-9]+")
_SCRIPT = re.compile(r"\.(?:sh|py|js|mjs|ts|ps1|bat|rb)$")
_MAKES_DATA = re.compile(r"(?:make|gen|generate|create|prepare|download|split)[_-]")  # `make_test_set.py`
_REMOTE_PATH = re.compile(r"[^/\\]{2,}:|\$")
_INTERPRETERS = frozenset("python node bash sh zsh tsx ruby pwsh bun deno".split())


def is_destructive(step: Step) -> bool:
    """Whether it deletes or overwrites something, or gets round a check."""
    words = [word for word in step.words if word != "--rm" and (" " not in word or "$(" in word)]
    forces = step.bare[:1] == ["git"] and any(word == "-f" or word.startswith("+") for word in words)
    return forces or destroys_data(step.bare) or _DESTRUCTIVE.search(" ".join(words).lower()) is not None


def names_destruction(text: str) -> bool:
    """Whether prose has an option or a command that destroys something or gets round a check."""
    return _DESTRUCTIVE_IN_PROSE.search(text) is not None


def purpose_of(step: Step) -> Purpose | None:
    """None for anything else, and for whatever destroys something."""
    words = verb_first(step.bare)
    if not step.does_work() or words[0] in _NO_ROUTINE or step.document or step.target:
        return None
    if words[0] == "ssh" and len(words) > 2:
        is_deployment = re.search(r"deploy|restart|reload|\bup -d|git pull", words[-1])
        return "deploy" if is_deployment and not _DESTRUCTIVE.search(words[-1].lower()) else None
    if not _NO_ROUTINE_WORDS.isdisjoint(step.bare) or words[:2] == ["npm", "ci"]:
        return None
    if words[0] in ("rsync", "scp") and not _REMOTE_PATH.match(words[-1]):
        return None  # It fetches, or copies on this machine.
    # Other arguments with a path or an ending are what it works on, and do not say what it does.
    names = [words[0], *filter(_NAME.fullmatch, [*words[1:7], *words[7:][-1:]])]
    if words[0] in _INTERPRETERS and words[1:] and _SCRIPT.search(words[1]):
        script = words[1].rpartition("/")[2]
        names += [] if _MAKES_DATA.match(script) else [script]
    parts = _PART.findall(" ".join(names).lower().replace("type-check", "typecheck"))
    found = {_PURPOSES[part] for part in parts if part in _PURPOSES and (part != "commit" or "pre" in parts)}
    if not found or is_destructive(step) or words[-1].endswith("clean"):
        return None
    if "format" in found and words[0] in ("ruff", "biome"):
        return "format"
    if words[0] == "make" and len(found) > 1:
        found.discard("build")
    if words[:2] == ["cargo", "check"]:
        return "typecheck"
    return next(purpose for purpose in _WORDS if purpose in found)
