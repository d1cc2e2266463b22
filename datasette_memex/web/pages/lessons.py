"""The lessons, with forms to keep, reword, drop and add them."""

from collections import Counter
from typing import Any

from ...api import Memex
from ...errors import MemexError
from ...models.lessons import Lesson, LessonStatus
from ...query import arguments as argument
from ...render.language import Language
from ...wording.lesson_texts import note_of
from .frame import Visit, redirect

_PAGE_SIZE = 50


def lessons(memex: Memex, visit: Visit, error: MemexError | None = None) -> Any:
    cwd, offset = visit.read(argument.CWD), visit.read(argument.OFFSET) or 0
    status: LessonStatus = visit.read(argument.LESSON_STATUS) or "active"
    found = memex.lessons(cwd=cwd, status=status, limit=_PAGE_SIZE, offset=offset)
    everything = memex.lessons(cwd=cwd).lessons
    changed = [lesson for lesson in everything if lesson.id == visit.arguments.get("changed")]
    shown = changed + [lesson for lesson in found.lessons if lesson not in changed]
    sources = {source.session_id for lesson in shown for source in lesson.sources}
    projects = memex.projects().projects
    return visit.page(
        "lessons.html",
        status=error.status if error else 200,
        error=error,
        found=found,
        shown=shown,
        texts={lesson.id: _text_in(visit.language, lesson) for lesson in shown},
        shown_status=status,
        counts=Counter(lesson.status for lesson in everything),
        titles=memex.views.titles(sources),
        labels={project.path: project.label for project in projects},
        kept_arguments=visit.pick("cwd", "status", "offset"),
        page_size=_PAGE_SIZE,
    )


def _text_in(language: Language, lesson: Lesson) -> str:
    """A rule is in the person's own words."""
    note = None if lesson.kind == "rule" else note_of(lesson.text)
    return language.note(note or lesson.text)


def decide(memex: Memex, visit: Visit) -> Any:
    """Leads back to the same list, with the changed lesson on top so that a slip can be undone."""
    lesson_id, cwd = visit.posted.get("lessonId", ""), visit.posted.get("cwd", "")
    try:
        text = visit.read(argument.WORDING_IN_A_FORM) or ""
        if "drop" in visit.posted:
            lesson = memex.drop_lesson(lesson_id)
        elif lesson_id:
            lesson = memex.keep_lesson(lesson_id, text=text)
        else:
            lesson = memex.remember(text, cwd=cwd, everywhere=not cwd)
    except MemexError as error:
        return lessons(memex, visit, error)
    stays = visit.pick("cwd", "status", "offset") if lesson_id else visit.pick("cwd")
    return redirect(visit.links.to("lessons", stays, changed=lesson.id))
