"""Lessons, and the person's choices about what is volunteered."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import BadRequest, NotFound
from ..query import arguments as argument
from ..query.arguments import checked
from ..query.folder import OpenFolder, StrPath

if TYPE_CHECKING:
    from ..ingest.context import Context
    from ..models.lessons import Lesson, LessonExport, Lessons, LessonStatus, Muting


class Learning(OpenFolder):
    @checked(argument.CWD, argument.LESSON_STATUS, argument.ASKING_MACHINE, *argument.OF_LISTING)
    def lessons(
        self,
        *,
        cwd: StrPath = "",
        status: "LessonStatus | None" = None,
        limit: int | None = None,
        offset: int = 0,
        machine: str = "",
    ) -> "Lessons":
        """Those that hold in the project at `cwd`, or else all. The most useful active ones come first.

        Name the `machine` if `cwd` is on another one.
        """
        from ..recall.lessons.listing import list_lessons

        with self.reading() as db:
            return list_lessons(
                db,
                self.home,
                self._context(),
                cwd=str(cwd),
                machine=machine,
                status=status,
                limit=limit,
                offset=offset,
            )

    @checked(argument.LESSON_TEXT, argument.CWD, argument.EVERYWHERE)
    def remember(self, text: str, *, cwd: StrPath = "", everywhere: bool = False) -> "Lesson":
        """Add the person's own rule, for the project at `cwd` or for `everywhere`."""
        from ..recall.lessons.deciding import remember

        if bool(cwd) == everywhere:
            raise BadRequest("lessons.one_scope")
        with self.reading() as db:
            return self._lesson(remember(db, self._context(to_write=True), text, str(cwd)))

    @checked(*argument.OF_PROPOSAL, argument.CURRENT_SESSION)
    def propose_lesson(
        self, text: str, *, quote: str = "", cwd: StrPath = "", current_session: str = ""
    ) -> "Lesson":
        """Add a rule in an agent's words. It stays proposed unless the person typed `quote`."""
        from ..recall.lessons.deciding import propose

        with self.reading() as db:
            return self._lesson(
                propose(db, self._context(to_write=True), text, quote, str(cwd), current_session)
            )

    @checked(argument.LESSON_ID, argument.NEW_WORDING)
    def keep_lesson(self, lesson_id: str, *, text: str = "") -> "Lesson":
        """Make a lesson active, in this wording if one is given."""
        from ..recall.lessons.deciding import keep
        from ..recall.lessons.listing import find_lesson

        context = self._context(to_write=True)
        with self.reading() as db:
            return self._lesson(keep(db, context, find_lesson(db, context, lesson_id), text))

    @checked(argument.LESSON_ID)
    def drop_lesson(self, lesson_id: str) -> "Lesson":
        """End a lesson, however often it comes up again."""
        from ..recall.lessons.deciding import drop
        from ..recall.lessons.listing import find_lesson

        context = self._context(to_write=True)
        with self.reading() as db:
            return self._lesson(drop(db, context, find_lesson(db, context, lesson_id)))

    @checked(argument.PATH, argument.CWD)
    def export_lessons(self, path: StrPath, *, cwd: StrPath = "") -> "LessonExport":
        """Keep a project's active lessons in one marked block of a file; by default, those of its project."""
        from ..recall.lessons.export import export_lessons

        file = Path(path).expanduser().absolute()
        with self.reading() as db:
            return export_lessons(db, self.home, self.config, file, str(cwd or file.parent))

    @checked(argument.SESSION_ID, argument.MESSAGE_INDEX, argument.UNDO)
    def mute(self, session_id: str, message_index: int | None = None, *, undo: bool = False) -> "Muting":
        """Never volunteer this session, or the turn with this message. Search still finds it."""
        from ..archive.lessons import set_muted
        from ..models.lessons import Muting
        from ..query.lookup import find_session
        from ..recall.recollection import request_index

        with self.reading() as db:
            session = find_session(db, session_id)
            if message_index is not None:
                if message_index >= session["message_count"]:
                    raise NotFound(
                        "lessons.no_message", index=message_index, last=session["message_count"] - 1
                    )
                message_index = request_index(db, session, message_index)
        archive = self._context(to_write=True).archive
        set_muted(archive, session["id"], message_index, muted=not undo, folder=session["cwd"])
        return Muting(session["id"], not undo, message_index)

    def _lesson(self, lesson_id: str) -> "Lesson":
        from ..recall.lessons.listing import as_records, find_lesson

        with self.reading() as db:
            return as_records(self.home, [find_lesson(db, self._context(), lesson_id)])[0]

    def _context(self, *, to_write: bool = False) -> "Context":
        from ..ingest.context import Context

        if to_write:
            self._archive.create()
        return Context(self._archive, self.config)
