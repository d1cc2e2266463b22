"""What is kept between runs: the histories, the queries and the peers' venvs."""

import json
import shutil
import subprocess
import sys
import tarfile
from contextlib import contextmanager

from .processes import Failed
from .transcripts import write_tiny_sessions

_SETS = ("real", "swe", "cmrc")


class Workspace:
    def __init__(self, path):
        self.path = path

    def history(self, size):
        return self.path / "histories" / f"{size}x"

    def tiny_history(self, sessions):
        return self.path / "histories" / f"tiny-{sessions}"

    def venv(self, program):
        return self.path / "peers" / program.name

    def needles(self):
        return [case["query"] for case in self._cases("real/needles.jsonl")]

    def titles(self):
        return [case["query"] for case in self._cases("swe/queries.jsonl")]

    def session_ids(self):
        """Sessions that are in the history at every size."""
        return [case["relevant"][0]["sessionId"] for case in self._cases("swe/queries.jsonl")]

    def _cases(self, name):
        return map(json.loads, (self.path / "sets" / name).read_bytes().splitlines())

    def prepare(self, options, peers):
        """Make whatever is missing. Only this needs the network."""
        sets = self.path / "sets"
        if not sets.exists():
            with _making(sets) as draft:
                for name in _SETS:
                    with tarfile.open(_existing(options.data / f"{name}.tar.xz", "--data")) as archive:
                        archive.extractall(draft, filter="data")
        sources = [sets / name / "projects" for name in _SETS]
        if not self.history(1).exists():
            with _making(self.history(1)) as draft:
                for source in sources:
                    shutil.copytree(source, draft, dirs_exist_ok=True)
        if 10 in options.sizes and not self.history(10).exists():
            with _making(self.history(10)) as draft:
                _run(sys.executable, _existing(options.grow, "--grow"), 10, draft, *sources)
        if "tiny" in options.only and not self.tiny_history(options.tiny_files).exists():
            with _making(self.tiny_history(options.tiny_files)) as draft:
                write_tiny_sessions(draft, options.tiny_files, self.titles())
        for peer in peers:
            self._install(peer)

    def _install(self, peer):
        venv, release = self.venv(peer), f"{peer.name.replace('-', '_')}-{peer.version}"
        if not any(venv.glob(f"lib/python*/site-packages/{release}.dist-info")):
            print(f"Installing {peer.name} {peer.version}", flush=True)
            _run(sys.executable, "-m", "venv", venv)
            _run(venv / "bin" / "python", "-m", "pip", "install", "-q", f"{peer.name}=={peer.version}")
            for executable in venv.glob(peer.executable):
                executable.chmod(0o755)


@contextmanager
def _making(folder):
    """A folder gets its name only when it is whole."""
    print(f"Making {folder}", flush=True)
    draft = folder.with_name(f"{folder.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    yield draft
    draft.rename(folder)


def _existing(path, option):
    if not path.is_file():
        raise Failed(f"{path} does not exist. Check {option}.")
    return path


def _run(*command):
    if subprocess.run(list(map(str, command))).returncode:
        raise Failed(f"This failed: {' '.join(map(str, command))}")


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def warm(*folders):
    """Read everything once, so that no program pays for the disk."""
    for path in (path for folder in folders for path in files_in(folder)):
        with path.open("rb", buffering=0) as file:
            while file.read(1 << 20):
                pass
