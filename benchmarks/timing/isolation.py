"""Keeps the measured programs off the network: agentsview uses it even with telemetry off."""

import os
import subprocess
import sys

from .processes import Failed

_ENTERED = "SPEED_NAMESPACE_ENTERED"


def is_isolated():
    """Whether loopback is the only interface that is up."""
    try:
        links = subprocess.run(["ip", "-o", "link", "show", "up"], capture_output=True, text=True).stdout
    except OSError:
        return False
    return [line.split(": ")[1] for line in links.splitlines()] == ["lo"]


def enter_namespace(*, required):
    """Start this command again in a new network namespace; there, return."""
    if _ENTERED not in os.environ:
        unshare = ["unshare", "-n"] if os.geteuid() == 0 else ["unshare", "-rn"]
        command = [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        if _succeeds([*command, "true"]):
            sys.stdout.flush()
            os.execvpe("unshare", [*command, sys.executable, *sys.argv], os.environ | {_ENTERED: "1"})
    if required and not is_isolated():
        raise Failed(
            "The peers run only in a network namespace with nothing but loopback, and none could be made. "
            "That takes `unshare`, `ip`, and root or user namespaces. --skip-peers measures Memex alone."
        )


def _succeeds(command):
    try:
        return subprocess.run(command).returncode == 0
    except OSError:
        return False
