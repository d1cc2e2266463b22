"""Runs jobs on every core, and streams their batches back to the one writer."""

import gc
import os
import sys
import threading
from collections.abc import Generator, Iterator
from typing import Any

import msgspec

from ..errors import MemexError, Unavailable
from ..store.rows import Batch
from .context import Context
from .jobs import Job, run_job

_WORTH_WORKERS_BYTES = 6 * 1024 * 1024
_GROUP_BYTES = 2 * 1024 * 1024
_PARCEL_BYTES = 512 * 1024
_PARCELS_IN_FLIGHT = 12
_MOST_WORKERS = 4  # The writer cannot keep up with more.

_decode_parcel = msgspec.msgpack.Decoder(list[Batch]).decode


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
    import multiprocessing
    import queue

    # Forking saves each worker its imports, but is safe only while there is one thread.
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    processes: Any = multiprocessing.get_context("fork" if can_fork else "spawn")
    tasks, results = processes.Queue(), processes.Queue(_PARCELS_IN_FLIGHT)
    workers = [
        processes.Process(target=_work, args=(context, tasks, results), daemon=True) for _ in range(count)
    ]
    groups, unfinished = _groups(jobs), len(jobs)
    try:
        for worker in workers:
            worker.start()
        for group in groups:
            tasks.put(group)
        while unfinished:
            try:
                parcel = results.get(timeout=1)
            except queue.Empty:
                if all(worker.is_alive() for worker in workers):
                    continue
                raise Unavailable(
                    "An indexing process died. Nothing was lost; run `memex index` again."
                ) from None
            if isinstance(parcel, MemexError):
                raise parcel
            for batch in _decode_parcel(parcel):
                unfinished -= batch.done
                yield batch
    finally:
        for worker in workers:
            if worker.pid:
                worker.kill()
                worker.join()
        tasks.cancel_join_thread()
        tasks.close()
        results.close()


def _work(context: Context, tasks: Any, results: Any) -> None:
    import signal

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    if sys.platform != "win32":
        os.nice(5)  # The writer, which cannot be shared out, and searches go first.
    gc.freeze()
    gc.set_threshold(20_000)
    try:
        while True:
            parcel, weight = [], 0
            for job in tasks.get():
                for batch in run_job(context, job):
                    parcel.append(batch)
                    weight += batch.weight()
                    if weight >= _PARCEL_BYTES:
                        results.put(msgspec.msgpack.encode(parcel))
                        parcel, weight = [], 0
            results.put(msgspec.msgpack.encode(parcel))
    except MemexError as error:
        results.put(error)


def _leave_with_parent() -> None:
    """A worker must not write to the archive once its parent, which holds the lock, is gone."""
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
