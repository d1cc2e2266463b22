"""The table of operations. The routes, the MCP tools, the commands' options and the forms follow from it.

After a change, run `python -m datasette_memex.wire.tools` to write the bridge's copy.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from inspect import signature
from typing import Any

from ..api import Memex
from ..api.work import ACTIVITY_BYTES
from ..models.filters import Filters
from ..models.work import Blame, FileHistory, FileVersion
from ..query import arguments as argument
from ..query.arguments import Argument
from . import replies
from .budget import Reply


@dataclass(frozen=True)
class Tool:
    """An operation as a model sees it. Every word here costs context in each session."""

    name: str
    title: str
    description: str
    reply_bytes: int = 24_000  # what the bridge asks for as `maxBytes`
    always_loaded: bool = False  # Claude Code hides the other tools until the model searches for them.


@dataclass(frozen=True)
class Operation:
    route: str  # under /-/memex/; a name in braces stands for that argument
    method: Callable[..., Any]  # of `Memex`
    reply: Callable[..., Reply]  # gives the method's result as JSON
    tool: Tool | None = None
    arguments: tuple[Argument, ...] = ()  # of the route, the tool and the command
    route_arguments: tuple[Argument, ...] = ()  # of the route alone
    reply_arguments: tuple[Argument, ...] = ()  # those of either kind that `reply` needs
    defaults: Mapping[str, int] = field(default_factory=dict)  # by keyword
    writes: bool = False

    @cached_property
    def _parameters(self) -> set[str]:
        return {*signature(self.method).parameters, *Filters.__annotations__}

    def keywords(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """A request's arguments, which have their JSON names, under the library's. Others are ignored."""
        known = (*self.arguments, *self.route_arguments)
        return {
            each.keyword: request.get(each.name)
            for each in known
            if not each.is_blank(request.get(each.name))
        }

    def run(self, memex: Memex, keywords: Mapping[str, Any]) -> Any:
        """The method's typed result, with the operation's defaults."""
        given = {
            key: value for key, value in keywords.items() if value is not None and key in self._parameters
        }
        return self.method(memex, **{**self.defaults, **given})

    def answer(self, memex: Memex, keywords: Mapping[str, Any]) -> Reply:
        """The result as JSON."""
        options = {each.keyword: each.read(keywords.get(each.keyword)) for each in self.reply_arguments}
        return self.reply(self.run(memex, keywords), **options)

    def call(self, memex: Memex, request: Mapping[str, Any]) -> Reply:
        """The route's reply to a request."""
        # A bridge on another machine says which repository its folder holds.
        place = [request.get(name) for name in ("cwd", "checkout", "remote")]
        if all(each and isinstance(each, str) for each in place):
            request = {**request, "cwd": memex.known_cwd(*map(str, place))}
        return self.answer(memex, self.keywords(request))


def file_history(
    memex: Memex,
    path: str = "",
    *,
    version: int | None = None,
    limit: int,
    offset: int,
    diffs: bool = False,
    text: str | None = None,
    **filters: Any,
) -> FileHistory | FileVersion:
    """One operation gives a file's changes or, with `version`, its text."""
    if version is not None:
        return memex.file_version(path, version, **filters)
    return memex.file_history(path, limit=limit, offset=offset, diffs=diffs, text=text, **filters)


def blame(
    memex: Memex,
    path: str = "",
    *,
    version: int = -1,
    first_line: int | None = None,
    last_line: int | None = None,
    **filters: Any,
) -> Blame:
    """Always of a recorded version, since a route must not hand out the files on the server's disk."""
    return memex.blame(path, first_line, last_line, version=version, **filters)


SEARCH = Operation(
    route="search.json",
    method=Memex.search,
    reply=replies.whole,
    tool=Tool(
        "search_history",
        "Search past conversations",
        "Why did we choose this? How did we fix that? Searches past messages, commands, edits and tool "
        "output. Matching is by words: if the answer is missing, try synonyms and the history's language. "
        "Hits carry the passages that answer (followUp, related, fix); unmatched lists words that are "
        "nowhere. Read on with get_session(sessionId, offset=messageIndex).",
        always_loaded=True,
    ),
    arguments=(*argument.OF_SEARCH, *argument.FILTERS),
    route_arguments=argument.OF_SEARCH_ROUTE,
    defaults={"limit": 10, "offset": 0},
)
SESSION = Operation(
    route="sessions/{sessionId}.json",
    method=Memex.session,
    reply=replies.session,
    tool=Tool(
        "get_session",
        "Read a past session",
        "Read a window of a past session's messages, with each tool call as one line.",
    ),
    arguments=(*argument.OF_SESSION, argument.CHAR_OFFSET),
    route_arguments=(argument.MAX_BYTES,),
    reply_arguments=(argument.MAX_BYTES, argument.CHAR_OFFSET),
    defaults={"limit": 10, "offset": 0},
)
RECENT = Operation(
    route="sessions.json",
    method=Memex.recent,
    reply=replies.recent,
    tool=Tool(
        "get_recent_sessions",
        "List recent sessions",
        "Which sessions were there? Lists them newest first, with title and summary.",
    ),
    arguments=(*argument.FILTERS, *argument.OF_LISTING),
    route_arguments=(argument.MAX_BYTES,),
    reply_arguments=(argument.MAX_BYTES, argument.OFFSET),
    defaults={"limit": 5, "offset": 0},
)
PROJECTS = Operation(
    route="projects.json",
    method=Memex.projects,
    reply=replies.projects,
    tool=Tool("list_projects", "List projects", "List the projects that have history."),
    arguments=(argument.OFFSET,),
    route_arguments=(argument.LIMIT, argument.MAX_BYTES),
    reply_arguments=(argument.MAX_BYTES, argument.OFFSET),
    defaults={"offset": 0},
)
ASK = Operation(
    route="ask.json",
    method=Memex.ask,
    reply=replies.whole,
    tool=Tool(
        "ask_history",
        "Gather evidence for a question",
        "Gather the passages of past conversations that bear on a question, in time order, numbered. "
        "Matching is by words: use the history's terms and language. "
        "Write the answer from them and cite the numbers.",
    ),
    arguments=(argument.QUESTION, *argument.FILTERS, argument.HITS_TO_DRAW_ON),
    route_arguments=(
        argument.MODE,
        argument.TYPE,
        argument.TOOL,
        argument.CURRENT_SESSION,
        argument.MAX_BYTES,
    ),
)
FILES = Operation(
    route="files.json",
    method=file_history,
    reply=replies.file,
    tool=Tool(
        "get_file_history",
        "Read a file's history",
        "Who changed this file, and why? Lists its changes, each with its request and a short diff. "
        "With version, returns the text as it was then, to get a lost file back.",
    ),
    arguments=(
        argument.PATH,
        argument.TEXT,
        argument.VERSION,
        argument.CHAR_OFFSET,
        *(each for each in argument.FILTERS if each is not argument.FILE),
        *argument.OF_LISTING,
    ),
    route_arguments=(argument.DIFFS, argument.MAX_BYTES),
    reply_arguments=(argument.MAX_BYTES, argument.OFFSET, argument.CHAR_OFFSET),
    defaults={"limit": 20, "offset": 0},
)
BLAME = Operation(
    route="blame.json",
    method=blame,
    reply=replies.whole,
    arguments=(
        argument.PATH,
        argument.VERSION,
        argument.FIRST_LINE,
        argument.LAST_LINE,
        argument.CWD,
        argument.PROJECT,
    ),
)
ACTIVITY = Operation(
    route="activity.json",
    method=Memex.activity,
    reply=replies.whole,
    tool=Tool(
        "get_activity",
        "See what was done",
        "Where did we leave off? The last requests, answers, open tasks and commits. "
        "With since or until: what was done in that period, by project.",
        reply_bytes=ACTIVITY_BYTES,
    ),
    arguments=(*argument.FILTERS, argument.OFFSET),
    route_arguments=(argument.MAX_BYTES,),
    defaults={"offset": 0},
)
ANNOTATE = Operation(
    route="sessions/{sessionId}/annotate.json",
    method=Memex.annotate,
    reply=replies.whole,
    tool=Tool(
        "annotate_session",
        "Set a summary or tags",
        "Set a session's summary or tags, which makes it easier to find later.",
    ),
    arguments=argument.OF_ANNOTATION,
    writes=True,
)
LESSONS = Operation(
    route="lessons.json",
    method=Memex.lessons,
    reply=replies.lessons,
    tool=Tool(
        "get_lessons",
        "List lessons",
        "What do earlier sessions teach? Known pitfalls, how to build, test and deploy, the user's rules.",
        reply_bytes=12_000,
    ),
    arguments=(argument.CWD, argument.LESSON_STATUS, argument.OFFSET),
    route_arguments=(argument.ASKING_MACHINE, argument.LIMIT, argument.MAX_BYTES),
    reply_arguments=(argument.MAX_BYTES, argument.OFFSET),
)
REMEMBER = Operation(
    route="remember.json",
    method=Memex.propose_lesson,
    reply=replies.whole,
    tool=Tool(
        "remember",
        "Remember a rule",
        "Save a rule that the user wants future sessions to follow. Without quote it is only proposed.",
    ),
    arguments=argument.OF_PROPOSAL,
    route_arguments=(argument.CURRENT_SESSION,),
    writes=True,
)
ADD_LESSON = Operation(
    route="lessons/add.json",
    method=Memex.remember,
    reply=replies.whole,
    arguments=(argument.LESSON_TEXT, argument.LESSON_FOLDER, argument.EVERYWHERE),
    writes=True,
)
KEEP_LESSON = Operation(
    route="lessons/{lessonId}/keep.json",
    method=Memex.keep_lesson,
    reply=replies.whole,
    arguments=(argument.LESSON_ID, argument.NEW_WORDING),
    writes=True,
)
DROP_LESSON = Operation(
    route="lessons/{lessonId}/drop.json",
    method=Memex.drop_lesson,
    reply=replies.whole,
    arguments=(argument.LESSON_ID,),
    writes=True,
)
MUTE = Operation(
    route="sessions/{sessionId}/mute.json",
    method=Memex.mute,
    reply=replies.whole,
    arguments=(argument.SESSION_ID, argument.MESSAGE_INDEX, argument.UNDO),
    writes=True,
)
HANDOFF = Operation(
    route="sessions/{sessionId}/handoff.json",
    method=Memex.handoff,
    reply=replies.whole,
    arguments=(argument.SESSION_ID,),
)
STATUS = Operation(route="status.json", method=Memex.status, reply=replies.status)
SECRETS = Operation(route="secrets.json", method=Memex.secrets, reply=replies.whole)
MARK_ROTATED = Operation(
    route="secrets/rotated.json",
    method=Memex.mark_rotated,
    reply=replies.whole,
    route_arguments=(argument.SECRET_ID, argument.ROTATED),
    writes=True,
)

OPERATIONS = (
    SEARCH,
    SESSION,
    RECENT,
    PROJECTS,
    ASK,
    FILES,
    BLAME,
    ACTIVITY,
    ANNOTATE,
    HANDOFF,
    STATUS,
    LESSONS,
    REMEMBER,
    ADD_LESSON,
    KEEP_LESSON,
    DROP_LESSON,
    MUTE,
    SECRETS,
    MARK_ROTATED,
)
