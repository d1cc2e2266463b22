"""Writes, keeps and drops lessons. Each function returns the lesson's id."""

import sqlite3

from msgspec.structs import replace

from ...archive import entries
from ...archive.folder import digest
from ...archive.lessons import Decision, decide
from ...config import machine_name
from ...errors import BadRequest
from ...ingest.context import Context
from ...ingest.lessons.table import ID_LENGTH
from ...languages.contradictions import contradicts
from ...languages.statements import gist_of
from ...models.lessons import LessonScope
from ...query.clones import place_of_project, place_on_disk
from ...text.fold import fold
from ...text.paths import project_key
from .book import KnownLesson, Place, known_lessons, place_of
from .quotes import find_quote


def remember(db: sqlite3.Connection, context: Context, text: str, cwd: str) -> str:
    """The person's own rule. Without `cwd` it holds everywhere."""
    place = _place(db, context, cwd)
    known = _same_scope(db, context, place)
    folder, noted = _filed_under(db, place)
    lesson_id, decision = _new_rule(context, text, folder, noted, known)
    decide(context.archive, lesson_id, replace(decision, verdict="keep"), folder=folder, place=noted)
    for other in known:
        if other.status == "active" and other.id != lesson_id and contradicts(decision.gist, other.gist):
            drop(db, context, other)
    return lesson_id


def propose(
    db: sqlite3.Connection, context: Context, text: str, quote: str, cwd: str, current_session: str
) -> str:
    """An agent's rule, which is active only if the person's own words bear it out."""
    session = db.execute("SELECT id, cwd FROM sessions WHERE id = ?", (current_session,)).fetchone()
    place = _place(db, context, cwd or (session["cwd"] if session else ""))
    said = find_quote(db, context.redactor.text(quote), text, place) if quote else None
    if said and not place:
        place = _place(db, context, said.cwd)
    known = _same_scope(db, context, place)
    folder, noted = _filed_under(db, place)
    lesson_id, decision = _new_rule(context, text, folder, noted, known)
    if said:
        reworded = [each for each in known if not each.is_written and _are_nested(each.text, said.sentence)]
        if dropped := next((each for each in reworded if each.retired_because == "dropped"), None):
            return dropped.id
        marks = (*decision.marks, *(mark for each in reworded for mark in each.marks))
        decision = replace(decision, verdict="keep", quote=said.sentence, source=said.source, marks=marks)
    earlier = next((each for each in known if each.id == lesson_id), None)
    # An agent can neither bring back what the person dropped, nor take back what is active.
    if earlier is None or (said and earlier.status == "proposed"):
        source = said.source[0] if said else current_session
        decide(context.archive, lesson_id, decision, folder=folder, place=noted, session=source)
    return lesson_id


def keep(db: sqlite3.Connection, context: Context, lesson: KnownLesson, text: str) -> str:
    decision, session = _standing_decision(lesson)
    if text:
        text = _cleaned(context, text)
        decision, session = replace(decision, text=text, gist=tuple(gist_of(text)), quote="", source=None), ""
    _decide_on(db, context, lesson, replace(decision, verdict="keep"), session)
    return lesson.id


def drop(db: sqlite3.Connection, context: Context, lesson: KnownLesson) -> str:
    decision, session = _standing_decision(lesson)
    _decide_on(db, context, lesson, replace(decision, verdict="drop"), session)
    return lesson.id


def _decide_on(
    db: sqlite3.Connection, context: Context, lesson: KnownLesson, decision: Decision, session: str
) -> None:
    if lesson.decided and lesson.is_written:
        noted = lesson.decided.place
    else:
        noted = place_of_project(db, lesson.project) if lesson.project is not None else None
    decide(context.archive, lesson.id, decision, folder=lesson.folder, place=noted, session=session)


def _filed_under(db: sqlite3.Connection, place: Place | None) -> tuple[str, entries.Place | None]:
    """The folder and the repository of a choice that is made here."""
    if not place:
        return "", None
    noted = place_of_project(db, place.project) if place.project is not None else None
    return place.folder, noted or place_on_disk(place.folder)


def _standing_decision(lesson: KnownLesson) -> tuple[Decision, str]:
    """With the session that it must be forgotten with."""
    if lesson.decided and lesson.is_written:
        return lesson.decided.decision, lesson.decided.session
    machine = (lesson.machine or machine_name()) if lesson.scope == "machine" else ""
    return Decision("propose", lesson.kind, lesson.scope, tuple(lesson.marks), machine), ""


def _place(db: sqlite3.Connection, context: Context, cwd: str) -> Place | None:
    if context.exclusion.covers_project(cwd):
        raise BadRequest("lessons.excluded", folder=cwd)
    return place_of(db, cwd) if cwd else None


def _same_scope(db: sqlite3.Connection, context: Context, place: Place | None) -> list[KnownLesson]:
    scope = "project" if place else "everywhere"
    return [each for each in known_lessons(db, context, place) if each.scope == scope and each.kind == "rule"]


def _new_rule(
    context: Context, text: str, folder: str, noted: entries.Place | None, known: list[KnownLesson]
) -> tuple[str, Decision]:
    """The same text again is the same lesson."""
    text = _cleaned(context, text)
    same = next((each for each in known if _plain(each.text) == _plain(text)), None)
    mark = digest("written", _plain(text))[:12]
    repository = (noted.remote or noted.first_commit) if noted else ""
    lesson_id = same.id if same else digest(mark, folder and project_key(folder) + repository)[:ID_LENGTH]
    marks = tuple(same.marks) if same else (mark,)
    scope: LessonScope = "project" if folder else "everywhere"
    return lesson_id, Decision("propose", "rule", scope, marks, text=text, gist=tuple(gist_of(text)))


def _cleaned(context: Context, text: str) -> str:
    cleaned = " ".join(context.redactor.text(text).split())
    if not cleaned:
        raise BadRequest("lessons.no_text")
    return cleaned


def _plain(text: str) -> str:
    return fold(text).strip(" .。!")


def _are_nested(text: str, other: str) -> bool:
    return _plain(text) in _plain(other) or _plain(other) in _plain(text)
