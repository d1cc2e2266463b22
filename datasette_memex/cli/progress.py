"""A progress bar on standard error."""

import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 0.3


class DelayedBar:
    """Appears only once the work proves slow, so a quick command neither flickers nor imports Rich."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._due = time.monotonic() + _QUIET_SECONDS
        self._bar: Progress | None = None

    def update(self, done: int, total: int) -> None:
        if self._bar is None:
            if time.monotonic() < self._due or done >= total:
                return
            self._bar = self._start(done, total)
        self._bar.update(self._bar.task_ids[0], completed=done, total=total)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()

    def _start(self, done: int, total: int) -> "Progress":
        from rich.console import Console
        from rich.progress import Progress

        bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        bar.add_task(self._label, completed=done, total=total)
        bar.start()
        return bar
