"""Carries out planned jobs: newest sessions first, committing as it goes so that searches can begin."""

import time
from collections.abc import Callable
from contextlib import closing

from ..store.annotations import Annotation
from ..store.database import write_meta
from ..store.rows import Batch
from ..store.writer import Writer
from ..times import now
from .context import Context
from .discover import Discovery
from .jobs import Job
from .workers import run_jobs

Progress = Callable[[int, int], None]  # logs done, logs in all

_COMMIT_BYTES = 8 * 1024 * 1024
_LEAST_COMMIT_BYTES = 2 * 1024 * 1024
_COMMIT_SECONDS = 1.5
_WORTH_ANNOUNCING = 20


class _Pace:
    """Says when the next commit is due. Few, large commits are cheapest."""

    def __init__(self, work_left: int) -> None:
        self.work_left = work_left
        self._halfway = work_left // 2
        self._deadline = time.monotonic() + _COMMIT_SECONDS

    def is_due(self, uncommitted_bytes: int) -> bool:
        # The other cores sit idle through the last commit, so commits shrink as the end comes near.
        limit = _COMMIT_BYTES if self.work_left > self._halfway else _LEAST_COMMIT_BYTES
        return uncommitted_bytes > limit or time.monotonic() > self._deadline


def run(
    context: Context, writer: Writer, found: Discovery, progress: Progress | None, *, parallel: bool
) -> None:
    jobs, done, failed = found.jobs, 0, False
    if len(jobs) >= _WORTH_ANNOUNCING:
        _commit_progress(writer, 0, len(jobs))
    for stage in range(3):
        for name in writer.ledger.logs_with_changed_attachments() if stage == 1 else ():
            jobs.setdefault(name, Job(name)).indexed = None
        due = sorted((job for job in jobs.values() if job.stage == stage), key=lambda job: -job.modified)
        pace = _Pace(sum(job.cost for job in due))
        with closing(run_jobs(context, due, parallel=parallel)) as batches:
            for batch in batches:
                writer.write(batch)
                if batch.done:
                    done += 1
                    pace.work_left -= jobs[batch.log].cost
                failed |= bool(batch.unreadable)
                if progress:
                    progress(done, len(jobs))
                if pace.is_due(writer.uncommitted_bytes):
                    _commit_progress(writer, done, len(jobs))
                    pace = _Pace(pace.work_left)
    files = [] if failed else found.finished_databases
    writer.write(Batch("", done=True, files=files, unreadable=found.unreadable))
    writer.db.execute("DELETE FROM meta WHERE key = 'progress'")
    write_meta(writer.db, "last_sync", now())
    writer.commit(last=True)


def _commit_progress(writer: Writer, done: int, total: int) -> None:
    writer.begin()
    write_meta(writer.db, "progress", {"done": done, "total": total})
    writer.commit()


def index_annotation(context: Context, writer: Writer, annotation: Annotation) -> None:
    summary, clean = annotation.summary, context.redactor.text
    writer.annotate(
        annotation.session,
        clean(str(summary.value)) if summary else "",
        summary.by if summary else "",
        [clean(tag) for tag in annotation.current_tags()],
    )
