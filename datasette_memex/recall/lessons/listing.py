"""Lessons as the library gives them."""

import sqlite3

from msgspec.structs import replace

from ...config import Home
from ...errors import BadRequest, NotFound
from ...ingest.context import Context
from ...models.lessons import Lesson, Lessons, LessonStatus
from ..told import lessons_told
from .book import KnownLesson, known_lessons, other_machine, place_of
from .instructions import Instructions

_MOST_SOURCES = 20


def list_lessons(
    db: sqlite3.Connection,
    home: Home,
    context: Context,
    *,
    cwd: str,
    machine: str,
    status: LessonStatus | None,
    limit: int | None,
    offset: int,
) -> Lessons:
    elsewhere = other_machine(machine)
    known = known_lessons(db, context, place_of(db, cwd, elsewhere) if cwd else None)
    known = [lesson for lesson in known if status in (None, lesson.status)]
    end = len(known) if limit is None else offset + limit
    lessons = as_records(home, known[offset:end], cwd)
    if elsewhere:  # An agent there has not read this machine's instruction files.
        lessons = [replace(lesson, held_by=None) for lesson in lessons]
    return Lessons(lessons, len(known), next_offset=end if end < len(known) else None)


def find_lesson(db: sqlite3.Connection, context: Context, id_or_prefix: str) -> KnownLesson:
    """Raises `NotFound`, or `BadRequest` if several ids start so."""
    found = [each for each in known_lessons(db, context, None) if each.id.startswith(id_or_prefix.lower())]
    if not found:
        raise NotFound("lessons.unknown", id=id_or_prefix[:80])
    if len(found) > 1:
        raise BadRequest("lessons.ambiguous", id=id_or_prefix, candidates=[each.id for each in found[:8]])
    return found[0]


def as_records(home: Home, lessons: list[KnownLesson], cwd: str = "") -> list[Lesson]:
    told = lessons_told(home)
    folders = {cwd or lesson.folder for lesson in lessons if lesson.status == "active"}
    instructions = {folder: Instructions.of_agent("", folder) for folder in folders}
    records = []
    for lesson in lessons:
        first_told, times_told = told.get(lesson.id, (None, 0))
        is_active = lesson.status == "active"
        record = Lesson(
            lesson.id,
            lesson.kind,
            lesson.text,
            lesson.scope,
            lesson.status,
            sources=lesson.sources[:_MOST_SOURCES],
            sessions=max(lesson.session_count, len(lesson.sources)),
            project=lesson.folder or None,
            machine=lesson.machine,
            quote=lesson.quote or None,
            retired_because=lesson.retired_because,
            kept=is_active and lesson.decided is not None,
            held_by=instructions[cwd or lesson.folder].holder_of(lesson) if is_active else None,
            first_told=first_told,
            times_told=times_told,
            sessions_since_told=sum(each.timestamp > first_told for each in lesson.sources)
            if first_told
            else 0,
        )
        records.append(record)
    return records
