"""Runs real agents with an empty environment, a scratch home and no network but loopback."""

import contextlib
import ctypes
import fcntl
import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

# Read on import, since every test starts with the MEMEX_ variables cleared.
_AGENTS = os.environ.get("MEMEX_TEST_AGENTS")
_CLONE_NEWNET = 0x40000000
_SIOCSIFFLAGS = 0x8914
_IFF_UP = 1


@contextlib.contextmanager
def loopback_only():
    """Move this thread, and the threads and processes it starts, into a new network namespace."""
    if sys.platform != "linux":
        pytest.skip("real agents run only in a Linux network namespace")
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net", "rb") as original:
        if libc.unshare(_CLONE_NEWNET):
            pytest.skip(f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}")
        try:
            with socket.socket() as handle:
                fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
            yield
        finally:
            if libc.setns(original.fileno(), _CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), "cannot leave the network namespace")


class Sandbox:
    """A home and a git repository, `project`, for agents to work in. Use it inside `loopback_only`."""

    def __init__(self, home, project):
        self.home = Path(home)
        self.project = Path(project)
        self.project.mkdir(parents=True, exist_ok=True)
        self.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
        environment = {"HOME": str(self.home), "PATH": os.defpath}
        subprocess.run(["git", "init", "-q", "-b", "main"], cwd=self.project, env=environment, check=True)

    def write(self, path, text):
        """Write a file under the home, such as an agent's settings."""
        target = self.home / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text, encoding="utf-8")
        return target

    def programs(self, agent):
        """The folder of an agent's programs. Skips the test if the agent is not installed."""
        folder = Path(_AGENTS or "", agent, "node_modules", ".bin")
        if not _AGENTS or not folder.is_dir():
            pytest.skip(f"{agent} is not in $MEMEX_TEST_AGENTS: see tests/agents/install.sh")
        return folder.absolute()

    def environment(self, agent):
        """All that an agent inherits. Its PATH has the agent, Node, Memex and the system's programs."""
        programs = self.programs(agent)
        node = programs.parents[2] / "node" / "bin"
        path = [programs, node, Path(sys.executable).parent, "/usr/local/bin", "/usr/bin", "/bin"]
        scratch = self.home / "tmp"
        scratch.mkdir(exist_ok=True)
        return {
            "HOME": str(self.home),
            "TMPDIR": str(scratch),
            "PATH": os.pathsep.join(map(str, path)),
            "LANG": "C.UTF-8",
        }

    def run(self, agent, *arguments, program=None, env=None, stdin="", cwd=None, check=True, timeout=240):
        """Run the agent's `program` (by default of the same name) and return the finished process."""
        command = [str(self.programs(agent) / (program or agent)), *map(str, arguments)]
        environment = {**self.environment(agent), **(env or {})}
        # Files, because a server that the agent starts would hold a pipe open.
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(
                command,
                cwd=cwd or self.project,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
            try:
                process.communicate(stdin.encode(), timeout=timeout)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            done = subprocess.CompletedProcess(command, process.returncode, _text(output), _text(errors))
        assert not (check and done.returncode), f"{agent} failed:\n{done.stdout}\n{done.stderr}"
        return done


def _text(file):
    file.seek(0)
    return file.read().decode(errors="replace")
