"""What a search and a question give."""

from typing import Literal

from ..wording import Note
from .filters import Filters
from .record import Record
from .sessions import Speaker

Mode = Literal["fts", "vector", "hybrid"]
EntryType = Literal["user", "assistant", "tool"]


class SearchRequest(Record, kw_only=True):
    """The checked arguments of a search."""

    query: str
    filters: Filters
    mode: Mode
    type: EntryType | None = None
    tool: str | None = None
    limit: int = 10
    offset: int = 0
    current_session: str = ""
    marks: bool = False


class Hit(Record):
    session_id: str
    message_index: int
    content: str
    type: Speaker
    timestamp: str
    project_name: str
    score: float  # lower is better
    snippet: str
    title: str
    source: str
    tool: str | None = None  # set, with `tool_index`, if the match is in a tool call of the message
    tool_index: int | None = None
    failed: bool = False
    matched_in: str | None = None  # the kind of aside that the match is in
    follow_up: str | None = None
    parent_session_id: str | None = None
    withdrawn: bool = False
    snippet_parts: list[tuple[str, bool]] = []  # (text, is a match), if marks were asked for


class SearchResults(Record):
    results: list[Hit]
    next_offset: int | None = None
    notes: list[Note] = []


class Passage(Record):
    citation: int  # its number, from 1 in time order
    session_id: str
    message_index: int
    content: str
    timestamp: str
    project_name: str
    rank: int  # 1 is the best
    message_indexes: list[int]
    title: str
    source: str
    tool_index: int | None = None
    truncated: bool = False


class Evidence(Record):
    passages: list[Passage]
    notes: list[Note] = []
