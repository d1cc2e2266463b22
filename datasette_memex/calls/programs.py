"""Tells from the words of one simple command which program it runs, and whether that changes anything."""

import re
from itertools import pairwise, takewhile
from typing import Literal

from ..text.failures import Lack
from ..text.paths import base_name
from .verbs import CLOUD_PROGRAMS, destroys_data, verb_first

ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PYTHON = re.compile(r"python[\d.]*|py")
_FIND_ACTIONS = ("-exec", "-execdir")
# They run the command that follows them.
_PREFIXES = frozenset(
    "sudo time env exec nohup timeout rtk fvm npx bunx uvx xargs do then else elif if ! {".split()
)
RUNNERS = frozenset("uv poetry pipenv pdm hatch conda mamba micromamba bundle".split())
# Options of a runner that a value follows, which is not yet the program.
_RUNNER_OPTIONS = frozenset(
    "-n -p --name --prefix --with --extra --group --package --project --directory --python --env-file".split()
)
_LOOKING = frozenset(
    """
    ls cat head tail less more grep egrep rg ag find fd tree pwd which whereis type file stat wc du df echo
    printf sort uniq cut tr awk sed jq diff cmp test [ true false sleep date whoami ps lsof printenv nl tee
    basename dirname realpath readlink od xxd column done fi } for while get-content get-childitem dir
    select-string select-object cd pushd popd
    """.split()
)
_KEEPING_LOGS = frozenset("docker docker-compose podman kubectl pm2 heroku fly flyctl vercel".split())
_PLAIN_PROGRAMS = _LOOKING | {"git"}
_SETTING_UP = ("export", "source", ".", "unset", "ulimit", "umask")
_ACTIVATING = [
    *([program, "activate"] for program in ("conda", "mamba", "micromamba")),
    *([program, "use"] for program in ("nvm", "fnm", "sdk", "rvm")),
    *([program, "shell"] for program in ("pyenv", "rbenv")),
]
_GIT_LOOKING = frozenset("status diff log show blame grep branch rev-parse ls-files remote describe".split())
_GIT_ASKING = frozenset(("list", "show", "status", "--get"))
_IN_PLACE = re.compile(r"-[\dnplErsuz]{0,6}i|--in-place")
_CHANGING = frozenset(
    """
    rm rmdir mv cp ln mkdir touch chmod chown patch kill pkill killall unzip tar
    ldconfig black isort del set-content add-content out-file new-item copy-item move-item remove-item
    """.split()
)
_INSTALLING_WORDS = frozenset(
    "install reinstall i ci add update upgrade sync link create venv develop use get setup bootstrap".split()
)
_CHANGING_WORDS = _INSTALLING_WORDS.union(
    """
    uninstall remove lock unlink generate migrate makemigrations build build_ext rebuild clean prune purge
    init start stop restart up down enable login activate set fix format fmt tidy pull configure seed reset
    restore repair deps.get prepare codegen build_runner
    """.split()
)
_STARTS_A_SERVICE = re.compile(
    r"(?:brew services|systemctl|service \S+|pg_ctl\w*(?: \S+)*|mysql\.server|colima|minikube|supabase"
    r"|(?:docker|podman)(?:[ -]compose| machine| desktop)?) (?:start|restart|up)\b"
    r"|brew services run|(?:docker|podman) run (?:\S+ )*(?:-d|--detach)\b"
    r"|open -a Docker|redis-server|mongod\b"
    r"|(?:make|just|task|(?:npm|pnpm|yarn|bun)(?: run)?) (?:\w+[:_-])?(?:start|up)\b"
)
_CATCHING_UP: dict[Lack, tuple[str, ...]] = {
    "package": ("install", "i", "ci", "sync", "restore", "tidy", "deps.get"),
    "schema": ("migrate",),
}
_GIT_CHANGING = frozenset(
    """
    add checkout switch restore reset revert pull fetch merge rebase cherry-pick apply stash clean clone
    config submodule mv rm init lfs
    """.split()
)

# Running tests changes nothing. `export` and `source` only set the shell up.
StepEffect = Literal["looks", "sets up", "runs", "changes"]


def effect_of_words(words: list[str], target: str) -> StepEffect:
    program = words[0] if words else ""
    if program in _SETTING_UP or program.startswith("$env:") or words[:2] in _ACTIVATING:
        return "sets up"
    if program == "git":
        action = git_action(words)
        if action in _GIT_CHANGING and _GIT_ASKING.isdisjoint(words):
            return "changes"
        return "looks" if action in _GIT_LOOKING else "runs"
    if edits_in_place(words):
        return "changes"
    if program in _LOOKING or not program:
        finds_and_changes = program == "find" and (
            "-delete" in words or "rm" in words or effect_of_words(run_by_find(words), "") == "changes"
        )
        return "changes" if target or finds_and_changes else "looks"
    shows_logs = program in _KEEPING_LOGS and "logs" in verb_first(words)[1:6]
    if not target and (program == "journalctl" or shows_logs):
        return "looks"
    if "--help" in words or "--check" in words or "--dry-run" in words:
        return "runs"
    if program in _CHANGING or "--fix" in words or "--write" in words or destroys_data(words):
        return "changes"
    return "runs" if _CHANGING_WORDS.isdisjoint(_verbs(words)) else "changes"


def installs(words: list[str]) -> bool:
    return words[:1] != ["git"] and not _INSTALLING_WORDS.isdisjoint(_verbs(words))


def starts_a_service(words: list[str]) -> bool:
    """Whether it starts something that runs on, until the machine is switched off."""
    return _STARTS_A_SERVICE.match(" ".join(verb_first(words))) is not None


def catches_up(words: list[str], lack: Lack) -> bool:
    """Whether it provides whatever the project's own files list, as `npm install` and `db:migrate` do."""
    operands = [
        word
        for before, word in pairwise(words)
        if not (word.startswith("-") or ASSIGNMENT.match(word) or _is_own_list(before, word))
    ]
    return bool(operands) and words[0] != "git" and operands[-1].rpartition(":")[2] in _CATCHING_UP[lack]


def _is_own_list(option: str, value: str) -> bool:
    """One in another folder lists the needs of something else."""
    return option in ("-r", "-e") and "/" not in value.removeprefix("./")


def _verbs(words: list[str]) -> set[str]:
    """A verb may also be a script's name or part of a task's: `./setup.sh`, `db:migrate`."""
    words = verb_first(words)
    verbs = set(":".join(words[:4]).replace(".sh", "").split(":"))
    if words[1:2] != ["ci"]:
        verbs.discard("ci")  # `npm ci` installs, but `test:ci` and `run ci` are a project's checks.
    if not CLOUD_PROGRAMS.isdisjoint(words[:1]):
        verbs.discard("get")  # `go get` installs, but `kubectl get` asks.
    return verbs


def bare_words(words: list[str]) -> list[str]:
    if words and words[0] in _PLAIN_PROGRAMS:
        return words
    start, in_runner = 0, False
    while start < len(words):
        name, following = base_name(words[start]).lower().removesuffix(".exe"), words[start + 1 : start + 2]
        if in_runner and name in _RUNNER_OPTIONS:
            start += 2
        elif name in _PREFIXES or ASSIGNMENT.match(words[start]) or (start and name[:1] in "-0123456789"):
            start += 1
        elif name in RUNNERS and following in (["run"], ["exec"]):
            start, in_runner = start + 2, True
        elif not _PYTHON.fullmatch(name):
            return [name, *words[start + 1 :]]
        elif following == ["-m"]:
            start += 2
        else:
            return ["python", *words[start + 1 :]]
    return []


def run_by_find(words: list[str]) -> list[str]:
    """The bare words of the command that `find` runs on each file, if any."""
    starts = (place + 1 for place, word in enumerate(words) if word in _FIND_ACTIONS)
    return bare_words(
        list(takewhile(lambda word: word not in _FIND_ACTIONS, words[next(starts, len(words)) :]))
    )


def edits_in_place(words: list[str]) -> bool:
    return words[:1] in (["sed"], ["gsed"], ["perl"]) and any(map(_IN_PLACE.match, words))


def git_action(words: list[str]) -> str:
    """The subcommand in the bare words of a `git` step."""
    return "".join(verb_first(words)[1:2])


def option_value(words: list[str], *names: str) -> str:
    """The value of the first of these options."""
    for place, word in enumerate(words):
        name, equals, value = word.partition("=")
        if name in names:
            return value if equals else "".join(words[place + 1 : place + 2])
    return ""
