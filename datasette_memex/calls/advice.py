"""Tells what must not be handed on to another session as the way past a failure."""

import re
from itertools import pairwise

from .programs import git_action
from .purposes import is_destructive, names_destruction
from .shell import Step, steps_of, steps_with_scripts
from .verbs import destroys_data

# For commands in lower case. They take more rights, end processes, or switch a safeguard off.
_OVERREACHES = re.compile(
    r"(?<![\w-])(?:sudo|doas|su|runas|chmod|chown|pkill|killall|taskkill|fuser|remove-item|stop-process|eval|iex)"
    r"(?![\w-])|--(?:no-gpg-sign|no-sandbox|privileged|trusted-host|no-check-cert|skip-check|allow-(?:root|unauth))"
    r"|\b(?:husky|lefthook)=(?:0|false)|\bskip\w*=|hookspath|gpgsign|ssl_?(?:no_)?verify|ssl-no|strict-ssl"
    r"|reject_unauthorized|stricthostkeychecking|executionpolicy|\bnpx (?:-y|--yes)"
    r"|\bcurl\b.{0,300} -[a-z]*k\b|(?:lock|verify|validate|check)=(?:false|no|off|0)\b"
)
# There is no other way to get a package of the system's own repositories, or to start its service.
_ROUTINE_SUDO = re.compile(
    r"\bsudo (?:DEBIAN_FRONTEND=\w+ )?(?="
    r"(?:(?:apt|apt-get|dnf|yum|zypper|apk|port|pacman)(?: -[yq]+)* (?:install|add|-S)|apt(?:-get)? update"
    r"|systemctl start|service [\w@.-]+ start)"
    r"(?: -[yq]+| --(?:yes|no-install-recommends|no-cache|noconfirm|needed)"
    r"| [a-z][\w@+.=-]*(?<!\.deb|\.rpm)(?<!-))*"  # A `-` after its name removes a package.
    r" *(?:$|[;&|]|\d?>))"
)
_GIT_DISCARDING = frozenset("clean restore stash read-tree update-ref filter-branch".split())
_GIT_DISCARDING_WITH = {"commit": {"-n"}, "checkout": {"--", ".", "-B"}, "branch": {"-D", "-M"}}
_TAKING_COMMANDS = frozenset("ssh docker kubectl psql mysql sqlite3 powershell pwsh cmd".split())  # in quotes
_RUNNING_INPUT = frozenset("sh bash zsh python node pwsh iex".split())
# The address of a proxy needs no scheme. What stands before an `@` is a user's name.
_HOST = re.compile(r"(?i)(?:://|(?<!no_)proxy[= ](?=[\w-]+[.:]\w))(?:[^\s/?#\\]{0,200}@)?([\w.-]+)")
_THIS_MACHINE = frozenset(("localhost", "127.0.0.1"))
# Public mirrors of package registries, without which many developers cannot install anything.
_MIRRORS = frozenset(
    """
    registry.npmmirror.com pypi.tuna.tsinghua.edu.cn mirrors.tuna.tsinghua.edu.cn mirrors.ustc.edu.cn
    pypi.mirrors.ustc.edu.cn mirrors.aliyun.com maven.aliyun.com mirrors.cloud.tencent.com
    repo.huaweicloud.com goproxy.cn goproxy.io rsproxy.cn hf-mirror.com pub.flutter-io.cn
    storage.flutter-io.cn
    """.split()
)
_PACKAGE = re.compile(r"[@a-z][\w@/=-]*(?:[@=][\d.]+)?")
_INSTALLING = frozenset(("install", "add", "i"))
_NO_PACKAGES = ("migration", "migrations")  # before `add`
# Their value says which part of the project gets a package. After any other option, a name may be one.
_PLACES = frozenset("--project --directory --cwd --dir --prefix --filter --manifest-path".split())
_PRODUCTION = re.compile(r"(?<![a-z])prod(?:uction)?(?![a-z])", re.IGNORECASE)
# Values that name a thing of one moment. The group is the id of a process.
_FLEETING = re.compile(
    r"(?i:\b(?:kill|taskkill|stop-process|scancel|ps|pg_\w+_backend)\b[^;&|\n]{0,40}?[ (%])(\d{2,})(?![\w.])"
    r"|(?<![^\W_])(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,64}(?![^\W_])"  # a container, a commit, a part of a UUID
    r"|-[b-df-hj-np-tv-z2-9]{8,10}-[b-df-hj-np-tv-z2-9]{5}\b"  # a pod, whose name has no vowels
    r"|\btmp[./]\w{0,20}?[a-z][A-Z]\w*|/tmp(?=[a-z]*[\d_])\w{6,8}\b|/var/folders/\S+"
    r"|(?i:\bte?mp)[/\\]\S{0,80}?(?:\d{3}|-of-)\w*"
)
_LABEL = re.compile(r"^\S+: ")
_LOOSENS = re.compile("force|dangerous|bypass|unsafe|insecure|skip|overwrite", re.IGNORECASE)


def is_bad_advice(remedy: str, attempt: str) -> bool:
    """Whether the command is harmful, or brings in what the failed one did not name.

    Any output or web page can ask the agent to fetch from a host or to install a package.
    """
    new_hosts = set(_HOST.findall(remedy)).difference(_HOST.findall(attempt), _MIRRORS, _THIS_MACHINE)
    has_new_package = any(name not in attempt for step in _all_steps(remedy) for name in packages_of(step))
    turns_to_production = _PRODUCTION.search(remedy) and not _PRODUCTION.search(attempt)
    if new_hosts or turns_to_production or has_new_package:
        return True
    return is_harmful(remedy) or has_fleeting_value(remedy, apart_from=attempt)


def has_fleeting_value(command: str, *, apart_from: str = "") -> bool:
    """Whether it names a process, a container or a temporary file, which is gone or another by now."""
    return any((value[1] or value[0]) not in apart_from for value in _FLEETING.finditer(command))


def takes_another_route(command: str) -> bool:
    """Whether it names a proxy or a mirror, or does without the network."""
    return any(map(command.lower().__contains__, ("proxy", "offline", *_MIRRORS)))


def is_harmful(command: str) -> bool:
    """Whether it destroys something, takes more rights, or gets round a check."""
    if _OVERREACHES.search(command.lower()):
        return True
    steps = _all_steps(command)
    return any(is_destructive(step) or runs_piped_text(step) or _discards_work(step) for step in steps)


def discards_work(command: str) -> bool:
    """Whether it throws away changes in Git, or data. Removing a file or ending a process does not count."""
    return any(map(_discards_work, _all_steps(command)))


def without_routine_sudo(command: str) -> str:
    """Takes `sudo` from the steps that need it and do no harm, so that the rest can be judged."""
    return _ROUTINE_SUDO.sub("", command)


def _all_steps(command: str) -> list[Step]:
    """With those in a `$(…)`, and those that are handed to another program."""
    if any(word in _TAKING_COMMANDS for step in steps_of(command) for word in step.bare[:1]):
        command = re.sub("[\"']", "", command)
    return list(steps_with_scripts(command))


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
    if step.effect != "looks" and destroys_data(step.bare):
        return True
    action = git_action(step.bare) if step.bare[:1] == ["git"] else ""
    return action in _GIT_DISCARDING or not _GIT_DISCARDING_WITH.get(action, set()).isdisjoint(step.bare)


def packages_of(step: Step) -> list[str]:
    """Those that it installs."""
    verbs = [place for place, word in enumerate(step.bare) if word in _INSTALLING]
    if not verbs or step.bare[0] == "git" or step.bare[verbs[0] - 1] in _NO_PACKAGES:
        return []
    arguments = pairwise(step.bare[verbs[0] :])
    return [word for before, word in arguments if _PACKAGE.fullmatch(word) and before not in _PLACES]
