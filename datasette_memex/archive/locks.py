"""Locks between processes. The system releases them when a holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..config import Home
from ..errors import Unavailable
from .durable import writing


class Busy(Unavailable):
    """Another process holds the lock."""


@contextmanager
def locked(home: Home, name: str, *, wait: bool = True) -> Iterator[None]:
    from filelock import FileLock, Timeout  # Slow to import, and readers never need it.

    lock = FileLock(home.lock(name), mode=0o600)
    with writing(home.lock(name)):
        try:
            lock.acquire(blocking=wait, poll_interval=0.02)
        except Timeout as error:
            raise Busy("storage.busy") from error
    try:
        yield
    finally:
        lock.release()
