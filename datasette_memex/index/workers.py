"""Runs jobs on every core, and streams their batches back to the one writer."""

import gc
import os
import sys
import threading
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

from ..errors import MemexError
from .context import Context
from .jobs import Job, run_job
from .redact import SCANNER
from .rows import Batch

if TYPE_CHECKING:
    from socket import socket

_WORTH_WORKERS_BYTES = 6 * 1024 * 1024
_GROUP_BYTES = 2 * 1024 * 1024
_PARCELS_IN_FLIGHT = 24
_MOST_WORKERS = 4  # The writer cannot keep up with more.


def run_jobs(context: Context, jobs: list[Job], *, parallel: bool) -> Generator[Batch, None, None]:
    workers = min(_core_count(), _MOST_WORKERS, len(jobs)) if parallel else 0
    if workers and _core_count() > 1 and sum(job.cost for job in jobs) > _WORTH_WORKERS_BYTES:
        yield from _run_in_workers(context, jobs, workers)
    else:
        for job in jobs:
            yield from run_job(context, job)


def _core_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _groups(jobs: list[Job]) -> Iterator[list[Job]]:
    group, size = [], 0
    for job in jobs:
        group.append(job)
        size += job.cost
        if size >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    yield group


def _run_in_workers(context: Context, jobs: list[Job], count: int) -> Iterator[Batch]:
    import multiprocessing.connection
    import socket

    from .parcels import receive

    SCANNER.finish_compiling()
    # Forking saves each worker that and its imports, but is safe only while there is one thread.
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    processes: Any = multiprocessing.get_context("fork" if can_fork else "spawn")
    tasks, unfinished = processes.Queue(), len(jobs)
    workers: dict[Any, Any] = {}  # by our end of each one's connection
    try:
        for _ in range(count):
            ours, theirs = socket.socketpair()
            with theirs:
                arguments = (context, tasks, theirs, _PARCELS_IN_FLIGHT // count)
                workers[ours] = processes.Process(target=_work, args=arguments, daemon=True)
                workers[ours].start()
        for group in _groups(jobs):
            tasks.put(group)
        while unfinished:
            ready: list[Any] = multiprocessing.connection.wait(workers)
            for connection in ready:
                for batch in receive(connection):
                    unfinished -= batch.done
                    yield batch
    finally:
        for worker in workers.values():
            if worker.pid:
                worker.kill()
        for connection, worker in workers.items():
            if worker.pid:
                worker.join()
            connection.close()
        tasks.cancel_join_thread()
        tasks.close()


def _work(context: Context, tasks: Any, connection: "socket", most_waiting: int) -> None:
    import signal

    from .parcels import Outbox

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    outbox = Outbox(connection, most_waiting)
    if sys.platform != "win32":
        os.nice(10)  # The writer, which cannot be shared out, and searches go first.
    gc.freeze()
    gc.set_threshold(20_000)
    try:
        while True:
            for job in tasks.get():
                for batch in run_job(context, job):
                    outbox.add(batch)
            outbox.flush()
    except MemexError as error:
        outbox.fail(str(error))


def _leave_with_parent() -> None:
    """A worker must not write to the archive once its parent, which holds the lock, is gone."""
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
