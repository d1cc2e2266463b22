"""Runs jobs on every core, and streams their batches back to the one writer."""

import gc
import os
import queue
import sys
import threading
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from ...errors import MemexError, Unavailable
from ...wording import Note
from ..context import Context
from ..redact import SCANNER
from ..rows import Batch
from .jobs import Job, run_together

_WORTH_WORKERS_BYTES = 6 * 1024 * 1024
_GROUP_BYTES = 2 * 1024 * 1024
_MESSAGE_BYTES = 512 * 1024
_MESSAGES_IN_FLIGHT = 24
_MOST_WORKERS = 4  # The writer cannot keep up with more.


def run_jobs(context: Context, jobs: list[Job], *, parallel: bool) -> Generator[Batch, None, None]:
    workers = min(_core_count(), _MOST_WORKERS, len(jobs)) if parallel else 0
    if workers and _core_count() > 1 and sum(job.cost for job in jobs) > _WORTH_WORKERS_BYTES:
        yield from _run_in_workers(context, jobs, workers)
    else:
        for group in _groups(jobs):
            yield from run_together(context, group)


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

    SCANNER.finish_compiling()
    # Forking saves each worker that and its imports, but is safe only while there is one thread.
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    processes: Any = multiprocessing.get_context("fork" if can_fork else "spawn")
    tasks, unfinished = processes.Queue(), len(jobs)
    workers: dict[Any, Any] = {}  # by our end of each one's connection
    try:
        for _ in range(count):
            ours, theirs = processes.Pipe()
            with theirs:
                arguments = (context, tasks, theirs, _MESSAGES_IN_FLIGHT // count)
                workers[ours] = processes.Process(target=_work, args=arguments, daemon=True)
                workers[ours].start()
        for group in _groups(jobs):
            tasks.put(group)
        while unfinished:
            ready: list[Any] = multiprocessing.connection.wait(workers)
            for connection in ready:
                for batch in _receive(connection):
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


def _receive(connection: Any) -> list[Batch]:
    try:
        message: list[Batch] | str = msgspec.msgpack.decode(connection.recv_bytes(), type=list[Batch] | str)
    except (EOFError, OSError) as error:
        raise Unavailable("storage.worker_died") from error
    if isinstance(message, str):
        raise Unavailable(Note.load(message))
    return message


def _work(context: Context, tasks: Any, connection: Any, most_waiting: int) -> None:
    import signal

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Messages wait here, so that the work goes on while the writer commits.
    outbox: queue.Queue[bytes] = queue.Queue(most_waiting)
    threading.Thread(target=_send, args=(outbox, connection), daemon=True).start()
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    if sys.platform != "win32":
        os.nice(10)  # The writer, which cannot be shared out, and searches go first.
    gc.freeze()
    gc.set_threshold(20_000)
    try:
        while True:
            batches, weight = [], 0
            for batch in run_together(context, tasks.get()):
                batches.append(batch)
                weight += batch.weight()
                if weight >= _MESSAGE_BYTES:
                    outbox.put(msgspec.msgpack.encode(batches))
                    batches, weight = [], 0
            outbox.put(msgspec.msgpack.encode(batches))
    except MemexError as error:
        outbox.put(msgspec.msgpack.encode(error.note.dump()))
        outbox.join()


def _send(outbox: queue.Queue[bytes], connection: Any) -> None:
    with suppress(ConnectionError):  # The writer has gone, and this process follows it.
        while True:
            connection.send_bytes(outbox.get())
            outbox.task_done()


def _leave_with_parent() -> None:
    """A worker must not write to the archive once its parent, which holds the lock, is gone."""
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
