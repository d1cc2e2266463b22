"""Tells what must not be handed on to another session as the way past a failure."""

import re

from .purposes import is_destructive, names_destruction
from .shell import Step, git_action, steps_of

# For commands in lower case. They take more rights, end processes, or switch a safeguard off.
_OVERREACHES = re.compile(
    r"(?<![\w-])(?:sudo|doas|su|runas|chmod|chown|pkill|killall|taskkill|fuser|remove-item|stop-process|eval|iex)"
    r"(?![\w-])|--(?:no-gpg-sign|no-sandbox|privileged|trusted-host|no-check-cert|skip-check|allow-(?:root|unauth))"
    r"|\b(?:husky|lefthook)=(?:0|false)|\bskip\w*=|hookspath|gpgsign|ssl_?(?:no_)?verify|strict-ssl"
    r"|reject_unauthorized|stricthostkeychecking|executionpolicy|\bcurl\b.* -[a-z]*k\b|\bnpx (?:-y|--yes)"
)
_GIT_DISCARDING = frozenset("clean restore stash read-tree update-ref filter-branch".split())
_GIT_DISCARDING_WITH = {"commit": {"-n"}, "checkout": {"--", ".", "-B"}, "branch": {"-D", "-M"}}
_TAKING_COMMANDS = frozenset("ssh docker kubectl psql mysql sqlite3 powershell pwsh cmd".split())  # in quotes
_RUNNING_INPUT = frozenset("sh bash zsh python node pwsh iex".split())
_HOST = re.compile(r"://(?!localhost\b|127\.0\.0\.1\b)([\w.-]+)")
# Public mirrors of package registries, without which many developers cannot install anything.
_MIRRORS = frozenset(
    """
    registry.npmmirror.com pypi.tuna.tsinghua.edu.cn mirrors.tuna.tsinghua.edu.cn mirrors.ustc.edu.cn
    pypi.mirrors.ustc.edu.cn mirrors.aliyun.com maven.aliyun.com mirrors.cloud.tencent.com
    repo.huaweicloud.com goproxy.cn goproxy.io rsproxy.cn hf-mirror.com
    """.split()
)
_PACKAGE = re.compile(r"[@a-z][\w@/=-]*(?:[@=][\d.]+)?")
_INSTALLING = frozenset(("install", "add", "i"))
_LABEL = re.compile(r"^\S+: ")
_LOOSENS = re.compile("force|dangerous|bypass|unsafe|insecure|skip|overwrite", re.IGNORECASE)


def is_bad_advice(remedy: str, attempt: str) -> bool:
    """Whether the command is harmful, or brings in what the failed one did not name.

    Any output or web page can ask the agent to fetch from a host or to install a package.
    """
    has_new_host = not _MIRRORS.union(_HOST.findall(attempt)).issuperset(_HOST.findall(remedy))
    return has_new_host or is_harmful(remedy) or any(_installs(step, attempt) for step in steps_of(remedy))


def takes_another_route(command: str) -> bool:
    """Whether it names a proxy or a mirror."""
    return "proxy" in command.lower() or any(map(command.__contains__, _MIRRORS))


def is_harmful(command: str) -> bool:
    """Whether it destroys something, takes more rights, or gets round a check."""
    if _OVERREACHES.search(command.lower()):
        return True
    steps = steps_of(command)
    if any(word in _TAKING_COMMANDS for step in steps for word in step.bare[:1]):
        steps = steps_of(re.sub("[\"']", "", command))
    return any(is_destructive(step) or runs_piped_text(step) or _discards_work(step) for step in steps)


def runs_piped_text(step: Step) -> bool:
    """As the end of `curl … | sh` does."""
    if step.after != "|" or _RUNNING_INPUT.isdisjoint(step.bare[:1]):
        return False
    return len(step.bare) == 1 or step.bare[1] in ("-", "-s")


def loosens_a_check(argument: str) -> bool:
    """Whether that is the name of a tool's argument such as `force`."""
    return _LOOSENS.search(argument) is not None


def urges_harm(error: str, attempt: str) -> bool:
    """Whether an error's own text has a harmful command, which the failed one did not."""
    return names_destruction(_LABEL.sub("", error)) and not names_destruction(attempt)


def _discards_work(step: Step) -> bool:
    action = git_action(step.bare) if step.bare[:1] == ["git"] else ""
    return action in _GIT_DISCARDING or not _GIT_DISCARDING_WITH.get(action, set()).isdisjoint(step.bare)


def _installs(step: Step, attempt: str) -> bool:
    verbs = [place for place, word in enumerate(step.bare[:3]) if word in _INSTALLING]
    if not verbs or step.bare[0] == "git":
        return False
    return any(_PACKAGE.fullmatch(word) and word not in attempt for word in step.bare[verbs[0] + 1 :])
