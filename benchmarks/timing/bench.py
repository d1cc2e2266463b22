"""What the groups of measures share: scratch homes, their indexes and Memex's servers."""

from contextlib import ExitStack

from .clients import serving
from .processes import timed
from .programs import MEMEX, ScratchHome
from .workspace import warm


class Bench:
    def __init__(self, options, workspace, peers, figures):
        self.options, self.workspace, self.peers, self.record = options, workspace, peers, figures.record
        self.sizes, self.largest = options.sizes, options.sizes[-1]
        self._indexed_now = set()
        self._servers, self._running = {}, ExitStack()

    def home(self, program, name, history):
        path = self.workspace.path / "homes" / f"{program.name}-{name}"
        return ScratchHome(program, program.command(self.workspace.venv(program)), path, history)

    def sized_home(self, program, size):
        return self.home(program, f"{size}x", self.workspace.history(size))

    def index_afresh(self, home, *, memory=True):
        warm(home.reset().history)
        run = timed(home.index_command, home, memory=memory)
        home.indexed.touch()
        self._indexed_now.add(home.path)
        return run

    def indexed_home(self, program, size):
        """A pinned peer's index from an earlier run will do. Memex's code may have changed since."""
        home = self.sized_home(program, size)
        is_current = program is not MEMEX or self.options.keep_index or home.path in self._indexed_now
        if not (is_current and home.indexed.exists()):
            print(f"Indexing {size}× with {program.name}", flush=True)
            self.record(f"{program.name} {size}×", "first index", self.index_afresh(home).seconds, "s")
        warm(home.data)
        return home

    def memex_server(self, size):
        if size not in self._servers:
            self._servers[size] = self._running.enter_context(serving(self.indexed_home(MEMEX, size)))
        return self._servers[size]

    def stop_servers(self):
        self._servers.clear()
        self._running.close()
