"""Search: from the text typed to ranked hits and their passages. Other packages import only these names."""

from .packing import BRIEF_BYTES, fill
from .passages import KEY_BYTES, Block, Pool, are_short_messages, joined_spans
from .query import parse_query
from .replies import search_history
from .requests import find_page, named_period, names_only_a_time, scope_of
from .snippets import match_spans, window
from .texts import Text
from .within import SessionMatches, matches_in_session, matching_calls, matching_messages

__all__ = [
    "BRIEF_BYTES",
    "KEY_BYTES",
    "Block",
    "Pool",
    "SessionMatches",
    "Text",
    "are_short_messages",
    "fill",
    "find_page",
    "joined_spans",
    "match_spans",
    "matches_in_session",
    "matching_calls",
    "matching_messages",
    "named_period",
    "names_only_a_time",
    "parse_query",
    "scope_of",
    "search_history",
    "window",
]
