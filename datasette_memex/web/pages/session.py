"""The session page, and what hangs off it: one tool call, the export, and editing summary and tags."""

import json
import re
from typing import Any
from urllib.parse import quote

from datasette.utils.asgi import Response

from ...api import Memex
from ...errors import NotFound
from ...query.lookup import find_session
from ...query.outline import outline, parent_of, project_of, subagents, touched_files
from ...query.resume import resume_for
from ...query.transcript import read_call_text, read_calls, read_messages
from ...render.calls import call_blocks
from ...render.export import export_session
from ...wire import arguments as read
from .frame import HEADERS, Visit, redirect
from .search import finder
from .window import CALLS_IN_FOCUS, Focus, excerpt, read_window
from .within import Matches, find_matches

_PAGE = 100
_LISTED = 40  # files and subagents


def session(memex: Memex, visit: Visit) -> Any:
    offset, limit = read.window(visit.arguments, _PAGE)
    search = read.text(visit.arguments, "search", longest=read.LONGEST_QUERY)
    focus = _requested_focus(visit)
    find = finder(search)
    with memex.reading() as db:
        row = find_session(db, visit.path["session"])
        matches = Matches()
        if search:
            matches, focus = find_matches(db, row["number"], search, focus, offset)
        if focus.index is not None:
            if focus.index >= row["message_count"]:
                raise NotFound("web.unknown_message", index=focus.index, total=row["message_count"])
            if not offset <= focus.index < offset + limit * 0.9:
                offset = max(focus.index - limit // 4, 0)
        offset = min(offset, max(row["message_count"] - 1, 0))
        files, file_count = touched_files(db, row["number"], _LISTED)
        values: dict[str, Any] = {
            "entries": read_window(db, row["number"], offset, limit, focus, find),
            "outline": outline(db, row["number"], offset),
            "project": project_of(db, row["project_id"]),
            "parent": parent_of(db, row),
            "subagents": subagents(db, row["id"], _LISTED),
        }
    return visit.page(
        "session.html",
        **values,
        session=row,
        tags=json.loads(row["tags"]),
        resume=resume_for(row),
        files=files,
        file_count=file_count,
        offset=offset,
        limit=limit,
        end=min(offset + limit, row["message_count"]),
        kept=visit.pick("limit"),
        focus=focus,
        search=search,
        find=find,
        matches=matches,
        excerpt=excerpt,
        calls_per_page=CALLS_IN_FOCUS,
    )


def call(memex: Memex, visit: Visit) -> Any:
    """One tool call in full. The session page's script takes a folded call's body from here."""
    with memex.reading() as db:
        row = find_session(db, visit.path["session"])
        messages = read_messages(db, row["number"], int(visit.path["message"]), 1)
        calls = read_calls(db, messages[0], int(visit.path["call"]), 1) if messages else []
        if not calls:
            raise NotFound("web.unknown_call")
        text = read_call_text(db, calls[0])
    return visit.page(
        "call.html",
        session=row,
        message=messages[0],
        step=calls[0],
        blocks=call_blocks(calls[0].tool, text),
        find=finder(read.text(visit.arguments, "search", longest=read.LONGEST_QUERY)),
        start=read.number(visit.arguments, "charOffset"),
        excerpt=excerpt,
    )


def export(memex: Memex, visit: Visit) -> Any:
    exported = export_session(
        memex, visit.path["session"], visit.arguments.get("format", "md"), visit.language
    )
    headers = {**HEADERS, "Content-Disposition": f"attachment; filename*=UTF-8''{quote(exported.file_name)}"}
    return Response(exported.text, headers=headers, content_type=f"{exported.media_type}; charset=utf-8")


def annotate(memex: Memex, visit: Visit) -> Any:
    """Save only what the person changed, so that a generated summary does not become theirs by accident."""
    form = visit.posted
    shown = {name: form.get(f"shown{name.title()}", "") for name in ("summary", "tags")}
    before, after = _tags(shown["tags"]), _tags(form.get("tags", shown["tags"]))
    changes: dict[str, Any] = {
        "addTags": [tag for tag in after if tag not in before],
        "removeTags": [tag for tag in before if tag.casefold() not in map(str.casefold, after)],
    }
    changes = {name: tags for name, tags in changes.items() if tags}
    summary = form.get("summary", shown["summary"])
    if summary.split() != shown["summary"].split():
        changes["summary"] = summary.replace("\r\n", "\n").strip()
    if changes:
        memex.annotate({"sessionId": visit.path["session"], **changes})
    return session_itself(memex, visit)


def session_itself(memex: Memex, visit: Visit) -> Any:
    return redirect(visit.links.session(visit.path["session"]))


def _requested_focus(visit: Visit) -> Focus:
    """As in the JSON route, `toolIndex` and `charOffset` speak of the message at `offset`, if not `at`."""
    within = [read.number(visit.arguments, name) for name in ("toolIndex", "callOffset", "charOffset")]
    index = read.number(visit.arguments, "at")
    if index is None and any(value is not None for value in within):
        index = read.number(visit.arguments, "offset") or 0
    return Focus(index, *within)


def _tags(text: str) -> list[str]:
    return [tag.strip() for tag in re.split(r"[,，]", text) if tag.strip()]
