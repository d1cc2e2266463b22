"""How each program is installed, indexed, served and searched."""

import os
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from .isolation import is_isolated
from .processes import Failed


@dataclass(frozen=True, eq=False)
class Program:
    name: str  # on PyPI, for a peer
    version: str | None
    executable: str | None  # a pattern within a peer's venv
    index: str
    serve: str
    search: str
    data: str  # its folder within HOME
    variables: dict = field(default_factory=dict)

    def command(self, venv):
        if self is MEMEX:
            return [sys.executable, "-m", "datasette_memex"]
        if not is_isolated():
            raise Failed(f"{self.name} runs only in a network namespace with nothing but loopback.")
        return [next(venv.glob(self.executable))]


MEMEX = Program(
    name="memex",
    version=None,
    executable=None,
    index="index",
    serve="serve --port {port}",
    search="/-/memex/search.json?query={query}&limit=10",
    data="memex-data",
)
SESSION_SEARCH = Program(
    name="claude-session-search",
    version="0.2.0",
    executable="bin/cc-search",
    index="--reindex",
    serve="--port {port} --no-open",
    search="/api/search?q={query}&limit=10",
    data=".cc-search",
)
AGENTSVIEW = Program(
    name="agentsview",
    version="0.46.1",
    executable="lib/python*/site-packages/agentsview/bin/agentsview",  # without its Python shim
    index="sync",
    serve="serve --host 127.0.0.1 --port {port} --no-browser --no-update-check",
    search="/api/v1/search?q={query}&limit=10",
    data=".agentsview",
    variables={
        "DO_NOT_TRACK": "1",
        "AGENTSVIEW_TELEMETRY_ENABLED": "0",
        "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
        "AGENTSVIEW_NO_DAEMON": "1",
    },
)
PEERS = [SESSION_SEARCH, AGENTSVIEW]


@dataclass(frozen=True)
class ScratchHome:
    """A HOME in which one program sees one history, and nothing of the user's."""

    program: Program
    command: list
    path: Path
    history: Path

    @property
    def environment(self):
        inherited = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
        return inherited | {"HOME": str(self.path), "LANG": "C.UTF-8"} | self.program.variables

    @property
    def index_command(self):
        return [*self.command, *self.program.index.split()]

    @property
    def data(self):
        return self.path / self.program.data

    @property
    def log(self):
        return self.path / "output.log"

    @property
    def indexed(self):
        """Exists once an index has been completed."""
        return self.path / "indexed"

    def reset(self):
        if self.path.exists():
            shutil.rmtree(self.path)
        (self.path / ".claude").mkdir(parents=True)
        (self.path / ".claude" / "projects").symlink_to(self.history)
        return self
