"""Which lessons a conversation is told, and in what words."""

from collections.abc import Iterable

from ...db.ids import RowId
from ...languages.statements import has_term, parts_of_key, total_weight
from ...models.lessons import LONGEST_LESSON
from ...sources.hook_prompt import read_hook_prompt
from ...text.error_lines import signature_of
from ...text.fold import fold
from ..citing import day_of
from ..drafts import LONG_ROOM, SHORT_ROOM, Draft, Quote, quoted, size
from ..recollection import Recollection
from ..told import Told
from .book import KnownLesson, known_lessons, other_machine, place_of
from .instructions import Instructions, has_whole

_ROOM = {"start": 2000, "subagent": LONG_ROOM, "compaction": 1200}  # The rest is for where things stand.
_HEADING = "Lessons from earlier sessions, the most useful first:"
_TOUCHED_HEADING = "From earlier sessions:"
_OPENING_KEY = "lessons"
_SHORT_LINE = 70
_MOST_TOUCHED = 2
_EDGE_LINES = 20  # of a failure's output, where the environment's complaints stand
_PROMPT_OPENING = 1000  # characters
_IS_BEFORE = "SELECT 1 FROM messages WHERE id = ? AND timestamp <= ?"


def opening_lessons(recollection: Recollection) -> Draft | None:
    """For a start, a subagent or a compaction: as many as fit."""
    kind = recollection.event.kind
    lessons = _fitting(_tellable(recollection, _active(recollection)), _ROOM[kind] - size([_HEADING]))
    draft = _draft(recollection, kind, _HEADING, lessons)
    if draft:
        draft.also_covers.append(_OPENING_KEY)
    return draft


def touched_lessons(recollection: Recollection, told: Told) -> Draft | None:
    """For a prompt or a failure: those that it touches and that the conversation has not had."""
    event, active = recollection.event, _active(recollection)
    if not active:
        return None
    if event.kind == "failure":
        touched = _touched_by_failure(active, event.command, event.text)
    else:
        touched = _touched_by_prompt(active, read_hook_prompt(event.text).typed)
    if not touched:
        return None
    unsaid = told.unsaid([_OPENING_KEY, *map(_key, touched)])
    touched = [lesson for lesson in touched if _key(lesson) in unsaid]
    if touched and event.kind == "prompt" and _OPENING_KEY in unsaid:
        # A resumed conversation has had its start, though perhaps under another id.
        at_start = _fitting(_tellable(recollection, active), _ROOM["start"] - size([_HEADING]))
        touched = [lesson for lesson in touched if lesson not in at_start]
    fitting = _fitting(_tellable(recollection, touched), SHORT_ROOM - size([_TOUCHED_HEADING]))
    lessons = fitting[:_MOST_TOUCHED]
    return _draft(recollection, _key(lessons[0]), _TOUCHED_HEADING, lessons) if lessons else None


def line_of(lesson: KnownLesson) -> str:
    """A rule is marked as the person's, since a model is told to take the rest as a record."""
    text = quoted(lesson.text, LONGEST_LESSON)
    if lesson.quote:
        return f'- {text} (The person said: "{quoted(lesson.quote, 200)}")'
    if lesson.kind != "rule":
        return f"- {text}"
    if lesson.is_written:
        return f"- The person's rule: {text}"
    if lesson.session_count > 1:
        return f'- The person said, in {lesson.session_count} sessions: "{text}"'
    return f'- The person said once, on {day_of(lesson.sources[0].timestamp)}: "{text}"'


def _active(recollection: Recollection) -> list[KnownLesson]:
    if recollection.context.is_excluded(recollection.project_folder):
        return []
    place = place_of(recollection.db, recollection.project_folder, other_machine(recollection.event.machine))
    return known_lessons(recollection.db, recollection.context, place, active_only=True)


def _tellable(recollection: Recollection, lessons: list[KnownLesson]) -> Iterable[KnownLesson]:
    if not lessons:
        return
    if other_machine(recollection.event.machine):
        instructions = Instructions({})  # What this machine's files hold, an agent there has not read.
    else:
        instructions = Instructions.of_agent(recollection.event.client, recollection.project_folder)
    for lesson in lessons:
        if may_volunteer(recollection, lesson) and not instructions.holder_of(lesson):
            yield lesson


def may_volunteer(recollection: Recollection, lesson: KnownLesson) -> bool:
    """Not if some of its words come only from turns that are muted, or excluded since the last sync."""
    if lesson.is_written and not lesson.quote:
        return True

    def may_quote(session_id: str, first: int, last: int) -> bool:
        if _was_kept_after(recollection, lesson, session_id, last):  # That outweighs a mute.
            return not _is_gone(recollection, session_id)
        return all(recollection.may_quote_message(session_id, index) for index in range(first, last + 1))

    return all(any(may_quote(*span) for span in spans) for spans in lesson.wording)


def _was_kept_after(recollection: Recollection, lesson: KnownLesson, session_id: str, index: int) -> bool:
    """Words that came later are not those which the person kept."""
    session = recollection.session(session_id)
    if session is None or not lesson.decided or lesson.quote:
        return False
    values = RowId.of(session["number"], index), lesson.decided.at
    return recollection.db.execute(_IS_BEFORE, values).fetchone() is not None


def _is_gone(recollection: Recollection, session_id: str) -> bool:
    session, context = recollection.session(session_id), recollection.context
    if session is None:
        return True
    return context.is_excluded(session["cwd"]) or context.is_forgotten(session_id, session["parent_id"])


def _fitting(lessons: Iterable[KnownLesson], room: int) -> list[KnownLesson]:
    fitting = []
    for lesson in lessons:
        length = size([line_of(lesson)])
        if length <= room:
            fitting.append(lesson)
            room -= length
        if room < _SHORT_LINE:
            break
    return fitting


def _key(lesson: KnownLesson) -> str:
    return f"lesson {lesson.id}"


def _draft(recollection: Recollection, key: str, heading: str, lessons: list[KnownLesson]) -> Draft | None:
    if not lessons:
        return None
    is_opening = recollection.event.kind in _ROOM
    count = "a lesson" if len(lessons) == 1 else f"{len(lessons)} lessons"
    detail = "see `memex lessons`" if is_opening else quoted(lessons[0].text, 80)
    sources = [] if is_opening else [source for lesson in lessons for source in lesson.sources[:1]]
    return Draft(
        key,
        f"Memex recalled {count} ({detail})",
        [heading, *map(line_of, lessons)],
        [Quote(source.session_id, source.message_index) for source in sources],
        also_covers=list(map(_key, lessons)),
        lessons=[lesson.id for lesson in lessons],
    )


def _touched_by_failure(lessons: list[KnownLesson], command: str, output: str) -> list[KnownLesson]:
    from ...calls.obstacles import obstacle_of_command  # A start has no time to import it.

    pitfalls = [lesson for lesson in lessons if lesson.kind == "pitfall"]
    if not pitfalls:
        return []
    lines = output.splitlines()
    cues = {f"error:{signature_of(line):x}" for line in {*lines[:_EDGE_LINES], *lines[-_EDGE_LINES:]}}
    # A pitfall's error may be joined from two lines. One that is cut may have lost its cause.
    if obstacle := obstacle_of_command(command, output, "failed"):
        cues.add(obstacle.key)
        if not obstacle.error.endswith("…"):
            cues.add(f"error:{signature_of(obstacle.error):x}")
    alike = (lesson for lesson in pitfalls if not cues.isdisjoint(lesson.cues))
    return [lesson for lesson in alike if _fits_the_numbers(lesson, command, output)]


def _fits_the_numbers(pitfall: KnownLesson, command: str, output: str) -> bool:
    """A cue has no numbers, so it is the same for another port."""
    from ...text.failures import is_of_another_service, uses_a_stale_number

    parts = pitfall.text.split("`")
    error, commands = " ".join(parts[::2]), " ".join(parts[1::2])
    is_stale = uses_a_stale_number(commands, earlier=error, now=f"{command}\n{output}")
    return not (is_stale or is_of_another_service(output, error))


def _touched_by_prompt(lessons: list[KnownLesson], prompt: str) -> list[KnownLesson]:
    folded = fold(prompt[:_PROMPT_OPENING])
    return [lesson for lesson in lessons if _is_named(lesson, folded) or _is_on_subject(lesson, folded)]


def _is_named(lesson: KnownLesson, prompt: str) -> bool:
    names = [fold(cue.removeprefix("name:")) for cue in lesson.cues if cue.startswith("name:")]
    return any(len(name) > 1 and has_whole(prompt, name) for name in names)


def _is_on_subject(lesson: KnownLesson, prompt: str) -> bool:
    if lesson.kind != "rule" and not lesson.is_written:
        return False
    terms = {term for key in lesson.gist for term in parts_of_key(key)[0]}
    shared = total_weight(term for term in terms if has_term(prompt, term))
    return shared >= max(1, min(2, 0.4 * total_weight(terms)))
