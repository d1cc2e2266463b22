"""Every argument of the library, declared once: how its value is read, and how it is described.

A route, a tool, a command and a form name the arguments that they take in `wire.operations`, and pass their
values on as they came. `checked` reads them here, the same for all of them and for a program that calls the
library itself.
"""

import json
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from functools import wraps
from inspect import signature
from typing import Any, Literal, ParamSpec, TypeVar, get_args

from ..errors import BadRequest
from ..models.filters import Filters
from ..models.lessons import LONGEST_LESSON, LessonStatus
from ..models.search import EntryType, Mode, Sort
from ..sources.registry import SOURCES

P = ParamSpec("P")
R = TypeVar("R")

LONGEST_QUERY = 20_000
_LONGEST_TEXT = 4096
_LARGEST_NUMBER = 2**31 - 1
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_FLAGS = dict.fromkeys(("true", "1", "yes", "on"), True) | dict.fromkeys(("false", "0", "no", "off"), False)
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,18}(\.0)?")


@dataclass(frozen=True)
class Argument:
    keyword: str  # in the library. A route spells it in camelCase, and a command with dashes.
    kind: Literal["text", "number", "flag", "list"] = "text"
    help: str = ""  # for a command's option
    metavar: str = ""
    hint: str = ""  # for a model; each word costs context in every session
    label: str = ""  # for a form's field
    choices: tuple[str, ...] = ()
    least: int = 0
    most: int | None = None  # the largest number, or the most characters of a text
    if_missing: str = ""  # the code of the error, for an argument that is required
    may_be_empty: bool = False  # otherwise an empty value counts as absent
    may_be_several: bool = False  # a text that may come as a list, and is then joined by commas
    standardize: Callable[[str], str] = str

    @property
    def name(self) -> str:
        first, *rest = self.keyword.split("_")
        return first + "".join(word.title() for word in rest)

    def is_blank(self, value: object) -> bool:
        return value is None or (isinstance(value, str) and not value.strip() and not self.may_be_empty)

    def read(self, value: object) -> Any:
        """The value in the type that the library works with, or None if absent. Raises `BadRequest`."""
        readers = {"text": self._text, "number": self._number, "flag": self._flag, "list": self._list}
        result = None if value is None else readers[self.kind](value)
        if result == "" and not self.may_be_empty:
            result = None
        if result is None and self.if_missing:
            raise BadRequest(self.if_missing)
        return result

    def _text(self, value: object) -> str:
        if self.may_be_several and isinstance(value, list | tuple | set):
            value = ",".join(self._list(value))
        if isinstance(value, bool) or not isinstance(value, str | int | date | os.PathLike):
            raise BadRequest("arguments.not_text", name=self.name)
        text = str(os.fspath(value) if isinstance(value, os.PathLike) else value)
        most = self.most or _LONGEST_TEXT
        if len(text) > most:
            raise BadRequest("arguments.too_long", name=self.name, length=len(text), most=most)
        text = self.standardize(_UNSTORABLE.sub(" ", text).strip())
        if not (text and self.choices):
            return text
        if text.lower() not in self.choices:
            raise BadRequest("arguments.not_a_choice", name=self.name, choices=self.choices, value=text[:30])
        return text.lower()

    def _number(self, value: object) -> int | None:
        text = str(value).strip()
        if not text:
            return None
        most = self.most or _LARGEST_NUMBER
        if not (_WHOLE_NUMBER.fullmatch(text) and self.least <= int(float(text)) <= most):
            raise BadRequest(
                "arguments.not_a_number", name=self.name, least=self.least, most=most, value=text[:30]
            )
        return int(float(text))

    def _flag(self, value: object) -> bool | None:
        text = str(value).strip().lower()
        if text and text not in _FLAGS:
            raise BadRequest(
                "arguments.not_a_choice", name=self.name, choices=("true", "false"), value=text[:30]
            )
        return _FLAGS.get(text)

    def _list(self, value: object) -> list[str]:
        """A list, a JSON list, or text with commas."""
        if isinstance(value, str):
            try:
                value = json.loads(value) if value.startswith("[") else value.replace("，", ",").split(",")
            except (ValueError, RecursionError):
                value = None
        if not isinstance(value, list | tuple | set):
            raise BadRequest("arguments.not_a_list", name=self.name)
        items = (self._text(item) for item in value if item is not None)
        return [item for item in items if item]


def standard_tag(tag: str) -> str:
    return " ".join(tag.lower().split())


def _standard_source(name: str) -> str:
    return name.lower().removesuffix("-code").removesuffix("-cli")


CWD = Argument(
    "cwd",
    help="Only the project that holds this folder, such as '.'.",
    metavar="FOLDER",
    hint="Its project only; omit for all",
    label="Folder",
)
PROJECT = Argument(
    "project",
    help="Only this project, by name or path.",
    metavar="NAME",
    hint="Name or path",
    label="Project",
)
SINCE = Argument(
    "since",
    help="From this date or time, an age such as 7d, or a period such as 'last week'.",
    metavar="WHEN",
    hint="2026-03-01, a time, 7d, last week, March",
    label="Since",
)
UNTIL = Argument(
    "until",
    help="Up to and including this date or time.",
    metavar="WHEN",
    hint="Inclusive",
    label="Until",
)
BRANCH = Argument("branch", help="Only sessions on this Git branch.", metavar="NAME", label="Branch")
FILE = Argument(
    "file",
    help="Only sessions that touched this file.",
    metavar="PATH",
    hint="Sessions that touched it",
    label="File",
)
TAG = Argument(
    "tag", help="Only sessions with this tag.", metavar="TAG", label="Tag", standardize=standard_tag
)
SOURCE = Argument(
    "source",
    help="Only this agent's sessions, such as claude or codex.",
    metavar="AGENT",
    hint="claude, codex, gemini…",
    label="Agent",
    choices=tuple(sorted(SOURCES)),
    standardize=_standard_source,
)
MACHINE = Argument("machine", help="Only sessions that ran on this machine.", metavar="NAME", label="Machine")
AUTOMATED = Argument(
    "automated", "flag", help="Only, or none of, the sessions that programs started.", label="Started by"
)
FILTERS = (CWD, PROJECT, SINCE, UNTIL, BRANCH, FILE, TAG, SOURCE, MACHINE, AUTOMATED)

QUERY = Argument(
    "query",
    hint="Keywords, an identifier, an error line or a question; may name a time. "
    '"phrase", OR, NOT and prefix* work. Omit to list by filters',
    most=LONGEST_QUERY,
)
QUESTION = Argument("question", most=LONGEST_QUERY, if_missing="arguments.no_question")
MODE = Argument(
    "mode",
    help="fts, or after `memex embed` vector or hybrid.",
    metavar="MODE",
    hint="fts: by words; vector: by meaning",
    label="Mode",
    choices=get_args(Mode),
)
TYPE = Argument(
    "type",
    help="Only what user, assistant or tool wrote.",
    metavar="WHO",
    label="Who spoke",
    choices=get_args(EntryType),
)
TOOL = Argument(
    "tool",
    help="Only calls of these tools, such as Bash,Edit.",
    metavar="NAME",
    hint="Only calls of these tools, e.g. Bash,Edit",
    may_be_several=True,
    label="Tool",
)
FAILED = Argument(
    "failed",
    "flag",
    help="Only, or none of, the calls that failed.",
    hint="true: only failed calls; false: none of them",
    label="Outcome",
)
SORT = Argument("sort", help="relevance or newest.", metavar="ORDER", label="Order", choices=get_args(Sort))
IN_SESSION = Argument(
    "session_id", help="Only this session.", metavar="ID", hint="Only this session", label="Session"
)
EXPLAIN = Argument("explain", "flag")
HITS_TO_DRAW_ON = Argument(
    "limit",
    "number",
    help="How many hits to draw on. The reply grows with it.",
    metavar="N",
    hint="Hits to draw on; more gives a longer reply",
    least=1,
    most=200,
)
MARKS = Argument("marks", "flag")
CURRENT_SESSION = Argument("current_session")

LIMIT = Argument("limit", "number", help="How many to list.", metavar="N", least=1, most=200)
OFFSET = Argument("offset", "number", help="How many to skip.", metavar="N")
MAX_BYTES = Argument("max_bytes", "number", least=1000)

SESSION_ID = Argument("session_id", hint="Whole id or a prefix", if_missing="arguments.no_session_id")
SECRET_ID = Argument("secret_id", if_missing="secrets.id_needed")
ROTATED = Argument("rotated", "flag")
FIRST_MESSAGE = Argument(
    "offset",
    "number",
    help="Start at this message. The first is 0, and -1 is the last.",
    least=-_LARGEST_NUMBER,
    metavar="N",
    hint="Index of the first message; negative counts from the end",
)
SEARCH_WITHIN = Argument(
    "search",
    help="Show the messages around the first match.",
    metavar="TEXT",
    hint="Centre the window on the first match at or after offset",
    most=LONGEST_QUERY,
)
TOOL_INDEX = Argument(
    "tool_index",
    "number",
    help="Show this call of the message at --offset in full.",
    metavar="N",
    hint="Return this call of the message at offset in full",
)
CHAR_OFFSET = Argument(
    "char_offset",
    "number",
    help="Skip this many characters of the first text.",
    metavar="N",
    hint="nextCharOffset of truncated text, to read on",
)

PATH = Argument("path", hint="Whole, or its end", if_missing="arguments.no_path")
VERSION = Argument(
    "version",
    "number",
    help="The file as this change left it. The first is 1, and -1 is the latest.",
    metavar="N",
    hint="Return the text after this change; -1 is the latest",
    least=-_LARGEST_NUMBER,
)
DIFFS = Argument("diffs", "flag")
TEXT = Argument(
    "text",
    help="Only the changes that put this text in.",
    metavar="TEXT",
    hint="Only changes that put this text in",
    label="Wrote this text",
)
WITH_SECRETS = Argument("with_secrets", "flag")
FIRST_LINE = Argument("first_line", "number", least=1)
LAST_LINE = Argument("last_line", "number", least=1)
HASH = Argument("hash", if_missing="arguments.no_query")
ERROR = Argument("error", most=LONGEST_QUERY, if_missing="arguments.no_query")

SUMMARY = Argument("summary", label="Summary", most=2000, may_be_empty=True)
ADD_TAGS = Argument("add_tags", "list", label="Tags", most=60, standardize=standard_tag)
REMOVE_TAGS = Argument("remove_tags", "list", label="Tags", most=60, standardize=standard_tag)

LESSON_ID = Argument("lesson_id", if_missing="lessons.no_id")
LESSON_STATUS = Argument(
    "status", help="active, proposed or retired.", metavar="STATUS", choices=get_args(LessonStatus)
)
ASKING_MACHINE = Argument("machine")
LESSON_TEXT = Argument("text", hint="One sentence", most=LONGEST_LESSON, if_missing="lessons.no_text")
NEW_WORDING = Argument("text", most=LONGEST_LESSON)
WORDING_IN_A_FORM = Argument("wording", label="The wording", most=LONGEST_LESSON)
QUOTE = Argument("quote", hint="The user's exact words")
LESSON_FOLDER = Argument("cwd", help="The project's folder, if it is not the current one.", metavar="FOLDER")
EVERYWHERE = Argument("everywhere", "flag")
MESSAGE_INDEX = Argument("message_index", "number")
UNDO = Argument("undo", "flag")

FORMAT = Argument("format", choices=("md", "json", "html"))

OF_SEARCH = (QUERY, MODE, TYPE, TOOL, FAILED, IN_SESSION, SORT, LIMIT, OFFSET)
OF_SEARCH_ROUTE = (CURRENT_SESSION, MARKS, EXPLAIN, MAX_BYTES)
OF_ASK = (QUESTION, MODE, TYPE, TOOL, HITS_TO_DRAW_ON, MAX_BYTES, CURRENT_SESSION)
OF_SESSION = (SESSION_ID, FIRST_MESSAGE, LIMIT, SEARCH_WITHIN, TOOL_INDEX)
OF_LISTING = (LIMIT, OFFSET)
OF_PROPOSAL = (LESSON_TEXT, QUOTE, LESSON_FOLDER)
OF_ANNOTATION = (SESSION_ID, SUMMARY, ADD_TAGS, REMOVE_TAGS)


def checked(*arguments: Argument) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Have a method's `arguments`, and its filters, read before it runs. An absent one gets its default."""

    def decorate(method: Callable[P, R]) -> Callable[P, R]:
        parameters = signature(method)
        takes_filters = "filters" in parameters.parameters

        @wraps(method)
        def call(*positional: Any, **keywords: Any) -> R:
            given = parameters.bind_partial(*positional, **keywords).arguments
            filters = given.pop("filters", {})
            if unknown := filters.keys() - Filters.__annotations__.keys():
                raise TypeError(f"{method.__name__}() got an unexpected keyword argument {min(unknown)!r}")
            values = _read_all(given | filters, [*arguments, *(FILTERS if takes_filters else ())])
            return method(**values)  # type: ignore[call-arg]

        return call

    return decorate


def _read_all(given: dict[str, Any], arguments: Iterable[Argument]) -> dict[str, Any]:
    values = given | {argument.keyword: argument.read(given.get(argument.keyword)) for argument in arguments}
    return {keyword: value for keyword, value in values.items() if value is not None}
