"""The lessons that were found, with the person's choices laid over them."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property

from msgspec.structs import replace

from ...archive import entries
from ...archive.lessons import Decided, read_decisions
from ...config import machine_name
from ...db.ids import RowId
from ...ingest.context import Context
from ...ingest.derive.facts.sayings import IS_THE_PERSONS, OVERRULES_A_CHOICE, Force
from ...ingest.folders import checkout_on_disk
from ...ingest.lessons.sayings import may_end_a_rule
from ...languages.contradictions import filing_terms, overrules, replaces
from ...languages.moves import moves_away
from ...languages.statements import clause_key, clauses_of, language_of_rule, parts_of_key
from ...models.lessons import LessonKind, LessonScope, LessonSource, LessonStatus, Retirement
from ...query.clones import is_clone_of
from ...query.project_lookup import own_projects, paths_of, project_as_noted, project_of
from ...text.paths import is_home_or_root, project_key
from .copies import copies_of

_FOUND = "SELECT lessons.*, projects.path FROM lessons LEFT JOIN projects ON projects.id = project_id"
_AT_A_PLACE = """
(project_id = :project OR project_id IN (SELECT value FROM json_each(:copies))
 OR (project_id = :top AND kind = 'rule')
 OR (project_id IS NULL AND (scope = 'everywhere' OR machine IS :machine)))
"""
_FIRM_SAYINGS = f"""
SELECT sayings.timestamp, terms, negated, force, changes, moves, is_doubtful, project_id,
    substr(sentence, start + 1, end - start) AS clause, substr(sentence, 1, start) AS said_before,
    substr(sentence, start + 1) AS to_the_end
FROM sayings
CROSS JOIN sessions ON sessions.number = {RowId.session_sql("message_id")}
CROSS JOIN messages ON messages.id = message_id
WHERE {OVERRULES_A_CHOICE} AND sayings.timestamp > ? AND {IS_THE_PERSONS}
"""
_MOST_MOVES = 200
_CHOSEN_WORTH = 10.0  # more than any found lesson has
_STATUS_ORDER = ("active", "proposed", "retired")

_ProjectAt = Callable[[str, entries.Place | None], int | None]


@dataclass(eq=False)
class KnownLesson:
    id: str
    kind: LessonKind
    scope: LessonScope
    status: LessonStatus
    text: str
    marks: list[str]
    folder: str = ""  # of its project
    project: int | None = None
    machine: str | None = None  # None for this one
    retired_because: Retirement | None = None
    retired_at: str = ""
    worth: float = 0
    session_count: int = 0
    sources_json: str = "[]"
    wording_json: str = "[]"
    cues: list[str] = field(default_factory=list)
    gist: list[str] = field(default_factory=list)
    decided: Decided | None = None

    @cached_property
    def sources(self) -> list[LessonSource]:
        """Newest first."""
        found = [LessonSource(*source) for source in json.loads(self.sources_json)]
        quoted = self.decided.decision.source if self.decided else None
        if quoted and all(source.session_id != quoted[0] for source in found):
            found.append(LessonSource(*quoted))
        return sorted(found, key=lambda source: source.timestamp, reverse=True)

    @property
    def wording(self) -> list[list[tuple[str, int, int]]]:
        """For each part of its words, the sessions and the first and last messages that have it."""
        quoted = self.decided.decision.source if self.decided else None
        if quoted:
            return [[(quoted[0], quoted[1], quoted[1])]]
        if parts := json.loads(self.wording_json):
            return list(parts)
        # An index that has not been rebuilt yet does not say which source it was.
        return [[(each.session_id, each.message_index, each.message_index)] for each in self.sources]

    @property
    def quote(self) -> str:
        return self.decided.decision.quote if self.decided else ""

    @property
    def is_written(self) -> bool:
        """Whether the person or an agent worded it, so that it stands without its sources."""
        return bool(self.decided and self.decided.decision.text)


@dataclass(frozen=True)
class Place:
    """Where a session works."""

    folder: str  # what a choice that is made here is filed under
    project: int | None  # None before its first session
    top: int | None  # the project at the top of its repository, whose rules hold in subfolders too
    checkout: str  # the top of its repository, if that is on this machine's disk
    machine: str | None = None  # None for this one
    copies: tuple[int, ...] = ()  # other projects that are the same code


def other_machine(name: str) -> str | None:
    """None for this one, which is also meant by no name."""
    return None if name in ("", machine_name()) else name


def place_of(db: sqlite3.Connection, cwd: str, machine: str | None = None) -> Place:
    checkout = checkout_on_disk(cwd)
    top_folder = (checkout.repository or checkout.path) if checkout else ""
    if is_home_or_root(project_key(top_folder)):
        top_folder = ""  # A repository of dotfiles is no project.

    def within_repository(folder: str) -> tuple[int | None, str]:
        project = project_of(db, folder)
        if project is None or project not in own_projects(db, folder):
            return None, top_folder or cwd
        return project, paths_of(db, [project])[0]

    project, folder = within_repository(cwd)
    if top_folder:
        return Place(folder, project, within_repository(top_folder)[0], top_folder, machine)
    return Place(folder, project, None, "", machine, copies=tuple(copies_of(db, project)) if project else ())


def known_lessons(
    db: sqlite3.Connection, context: Context, place: Place | None, *, active_only: bool = False
) -> list[KnownLesson]:
    """Those that hold at the place, or else all. The most useful come first."""

    @cache
    def project_at(folder: str, noted: entries.Place | None) -> int | None:
        return project_as_noted(db, folder, noted) if noted else place_of(db, folder).project

    decisions = [
        _redacted(decided, context)
        for decided in read_decisions(context.archive)
        if not (
            context.exclusion.covers_project(decided.folder, decided.place)
            or context.is_forgotten(decided.session)
        )
        if place is None or _holds_at(decided, place, project_at)
    ]
    lessons = _found(db, place, active_only=active_only and not decisions)
    by_mark: dict[str, list[KnownLesson]] = {}
    for lesson in lessons if decisions else ():
        for mark in lesson.marks:
            by_mark.setdefault(mark, []).append(lesson)
    for decided in decisions:
        candidates = {each.id: each for mark in decided.decision.marks for each in by_mark.get(mark, ())}
        meant = [each for each in candidates.values() if place or _is_about(decided, each, project_at)]
        if decided.decision.text:
            written = _written(decided, meant, project_at)
            lessons = [*(each for each in lessons if each not in meant), written]
            meant = [written]
        for lesson in meant:
            _apply(decided, lesson)
    _retire_overruled(db, [each for each in lessons if each.is_written and each.status == "active"])
    shown = [each for each in lessons if each.status == "active" or not active_only]
    return sorted(shown, key=lambda each: (_STATUS_ORDER.index(each.status), -each.worth, each.id))


def _redacted(decided: Decided, context: Context) -> Decided:
    """A value may have turned out to be a secret since the lesson was written."""
    decision = decided.decision
    if not decision.text:
        return decided
    text, quote = map(context.redactor.text, (decision.text, decision.quote))
    return decided._replace(decision=replace(decision, text=text, quote=quote))


def _found(db: sqlite3.Connection, place: Place | None, *, active_only: bool) -> list[KnownLesson]:
    where = [_AT_A_PLACE if place else "1", "status = 'active'" if active_only else "1"]
    values = {**vars(place), "copies": json.dumps(place.copies)} if place else {}
    lessons = [_from_row(row) for row in db.execute(f"{_FOUND} WHERE {' AND '.join(where)}", values)]
    if place and place.copies:
        lessons = _one_of_each(lessons, place)
    lessons = _giving_way(lessons, "project", to="everywhere")
    # The project's has the remedy that works there.
    return _giving_way(lessons, "machine", to="project") if place else lessons


def _giving_way(lessons: list[KnownLesson], scope: LessonScope, *, to: LessonScope) -> list[KnownLesson]:
    """Without those of one scope that an active lesson of the other repeats."""
    marks = {mark for each in lessons if each.scope == to and each.status == "active" for mark in each.marks}
    return [each for each in lessons if each.scope != scope or marks.isdisjoint(each.marks)]


def _one_of_each(lessons: list[KnownLesson], place: Place) -> list[KnownLesson]:
    """Copies learn the same things. What was found at the place itself comes first."""
    seen: set[str] = set()
    distinct = []
    for lesson in sorted(lessons, key=lambda each: (each.status != "active", each.project in place.copies)):
        if seen.isdisjoint(lesson.marks):
            distinct.append(lesson)
        seen.update(lesson.marks)
    return distinct


def _from_row(row: sqlite3.Row) -> KnownLesson:
    same = ("id", "kind", "scope", "status", "text", "machine", "retired_because", "retired_at", "worth")
    return KnownLesson(
        **{name: row[name] for name in same},
        **{name: json.loads(row[name]) for name in ("marks", "cues", "gist")},
        folder=row["path"] or "",
        project=row["project_id"],
        session_count=row["session_count"],
        sources_json=row["sources"],
        wording_json=row["wording"],
    )


def _holds_at(decided: Decided, place: Place, project_at: _ProjectAt) -> bool:
    if not decided.folder:
        return decided.decision.machine in ("", place.machine or machine_name())
    key, here = project_key(decided.folder), project_key(place.folder)
    project = project_at(decided.folder, decided.place)
    if project is not None:
        return project in (place.project, place.top, *place.copies)
    # It has had no session yet.
    if decided.place and place.checkout:
        return key == project_key(decided.place.checkout) and is_clone_of(place.checkout, decided.place)
    return here == key or (here.startswith(f"{key}/") and not is_home_or_root(key))


def _is_about(decided: Decided, lesson: KnownLesson, project_at: _ProjectAt) -> bool:
    if decided.folder:
        return lesson.project is not None and lesson.project == project_at(decided.folder, decided.place)
    return decided.decision.machine in ("", lesson.machine or machine_name())


def _written(decided: Decided, found: list[KnownLesson], project_at: _ProjectAt) -> KnownLesson:
    """It takes the place of the found lessons that it rewords, and has their sources."""
    decision = decided.decision
    lesson = KnownLesson(
        decided.lesson_id, decision.kind, decision.scope, "proposed", decision.text, list(decision.marks)
    )
    lesson.folder = decided.folder
    lesson.project = project_at(decided.folder, decided.place) if decided.folder else None
    lesson.machine = other_machine(decision.machine)
    lesson.gist = list(decision.gist)
    for each in sorted(found, key=lambda each: each.session_count):
        lesson.cues += each.cues
        lesson.sources_json, lesson.session_count = each.sources_json, each.session_count
    if ended := max(found, key=lambda each: each.retired_at, default=None):
        lesson.retired_because, lesson.retired_at = ended.retired_because, ended.retired_at
    return lesson


def _apply(decided: Decided, lesson: KnownLesson) -> None:
    lesson.decided = decided
    verdict = decided.decision.verdict
    if verdict == "drop":
        lesson.status, lesson.retired_because = "retired", "dropped"
    elif lesson.retired_at > decided.at:  # Only what has happened since can overrule the person.
        lesson.status = "retired"
    elif verdict == "keep":
        lesson.status, lesson.retired_because = "active", None
        lesson.worth += _CHOSEN_WORTH
    else:
        lesson.retired_because = None


def _retire_overruled(db: sqlite3.Connection, written: list[KnownLesson]) -> None:
    """Found rules are checked while indexing. Written ones are not in the index, so it is done here."""
    since = {lesson: lesson.decided.at for lesson in written if lesson.decided}
    with_term: dict[str, list[sqlite3.Row]] = defaultdict(list)
    moves = []
    for saying in db.execute(_FIRM_SAYINGS, (min(since.values()),)) if since else ():
        if saying["moves"]:
            moves.append(saying)
        for term in filing_terms(saying["terms"].split()):
            with_term[term].append(saying)
    for lesson, at in since.items():
        terms = filing_terms(term for key in lesson.gist for term in parts_of_key(key)[0])
        near = {saying for term in terms for saying in with_term[term]}.union(moves[-_MOST_MOVES:])
        if any(_ends(saying, lesson) for saying in near if saying["timestamp"] > at):
            lesson.status, lesson.retired_because = "retired", "contradicted"


def _ends(saying: sqlite3.Row, lesson: KnownLesson) -> bool:
    if saying["is_doubtful"] or (lesson.folder and saying["project_id"] != lesson.project):
        return False
    if saying["moves"]:
        clauses = clauses_of(lesson.text, language_of_rule(lesson.text))
        parts = (lesson.text[each.start : each.end] for each in clauses)
        if any(moves_away(saying["clause"], part, saying["said_before"]) for part in parts):
            return True
        if saying["force"] < Force.DIRECTS:
            return False
    key = clause_key(saying["terms"].split(), saying["negated"])
    if any(overrules(key, own, changes=saying["changes"]) for own in lesson.gist):
        return may_end_a_rule(saying["force"], saying["to_the_end"])
    return len(lesson.gist) == 1 and replaces(saying["clause"], lesson.text)
