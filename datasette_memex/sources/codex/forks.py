"""Finds the history that a fork continues but does not hold.

A rollout with a `history_base` goes on from a line of another file, given by its number (its *ordinal*). That
file may have a base too: in its own thread after a revert, or in the thread that it was forked from.
"""

from collections.abc import Iterable, Iterator
from itertools import chain

from ..base import FileRole, VersionReader
from ..fields import dict_of, id_of
from ..records import count_of
from .records import FILE_NAME, Line, Payload, decode_line

_MOST_FILES = 100


def inherited_files(header: Payload, read_versions: VersionReader) -> list[Iterator[Line]]:
    """The archived lines before this header's, oldest file first."""
    files: list[Iterator[Line]] = []
    threads = [id_of(header.forked_from_id)]
    visited: set[str] = set()
    while len(files) < _MOST_FILES:
        base = dict_of(header.history_base)
        file_id = id_of(base.get("thread_id"))
        found = _find(file_id, [*threads, file_id], read_versions) if file_id not in visited else None
        if found is None:
            break
        visited.add(file_id)
        header, lines = found
        files.append(_before(count_of(base.get("end_ordinal_exclusive")), lines))
        threads = [id_of(header.id), id_of(header.forked_from_id)]
    return files[::-1]


def _find(
    file_id: str, threads: list[str], read_versions: VersionReader
) -> tuple[Payload, Iterator[Line]] | None:
    for thread in dict.fromkeys(filter(None, threads)) if file_id else ():
        versions = iter(read_versions(thread))
        lines = _lines_of(file_id, versions)
        first = next(lines, None)
        if first is not None:
            return first.header or Payload(), chain([first], lines)
    return None


def _lines_of(file_id: str, versions: Iterable[tuple[FileRole, Iterable[bytes]]]) -> Iterator[Line]:
    for role, lines in versions:
        named = FILE_NAME.match(role.relative.rpartition("/")[2])
        if file_id == ((named and named["file"]) or role.session):
            yield from (record for line in lines for record in decode_line(line) if isinstance(record, Line))


def _before(end: int, lines: Iterator[Line]) -> Iterator[Line]:
    """Stops at the last line that is needed, so that the fork does not depend on what its base adds later."""
    for line in lines:
        ordinal = count_of(line.ordinal)
        if ordinal < end:
            yield line
        if ordinal >= end - 1:
            return
