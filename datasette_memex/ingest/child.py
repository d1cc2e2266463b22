"""Runs a server's heavy work in a process of its own, which gives its memory back and can be cut off."""

import os
import subprocess
import sys
import threading

from ..config import Home

_POLL_SECONDS = 0.02


def run_child(home: Home, module: str, stopping: threading.Event, *, quiet: bool = False) -> int:
    """Returns its exit status. It is killed once `stopping` is set or the data folder has gone."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        env={**os.environ, "MEMEX_HOME": str(home.path)},
        stdin=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL if quiet else None,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ) as process:
        while process.poll() is None:
            if stopping.wait(_POLL_SECONDS) or not home.path.is_dir():
                process.kill()
    return process.returncode
