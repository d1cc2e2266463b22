"""A whole session as one Markdown, JSON or HTML file. It is made from the index, so it is redacted."""

import base64
import hashlib
import json
import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from ..api import Memex
from ..errors import BadRequest
from ..query.lookup import find_session
from ..query.outline import project_of
from ..query.transcript import (
    Aside,
    Call,
    CallText,
    Message,
    Steps,
    read_call_text,
    read_messages,
    read_steps,
)
from .calls import call_blocks
from .inert import fenced, inert_markdown, literal
from .language import ENGLISH, Language
from .templating import agent_label, environment, reading_styles

MEDIA_TYPES = {"md": "text/markdown", "json": "application/json", "html": "text/html"}
_BATCH = 100


@dataclass(frozen=True)
class Export:
    file_name: str
    media_type: str
    text: str


@dataclass(frozen=True)
class _WholeMessage:
    message: Message
    steps: Steps
    texts: dict[int, CallText]  # by the call's index


def export_session(memex: Memex, session_id: str, form: str, language: Language = ENGLISH) -> Export:
    """Raises `BadRequest` for an unknown form, and what `find_session` raises."""
    if form not in MEDIA_TYPES:
        raise BadRequest("export.unknown_format", given=form[:40])
    with memex.reading() as db:
        session = find_session(db, session_id)
        project = project_of(db, session["project_id"])
    assert project is not None
    entries = _entries(memex, session)
    if form == "json":
        text = json.dumps(_as_json(session, project, entries), ensure_ascii=False, indent=2) + "\n"
    elif form == "md":
        text = "\n\n".join(_as_markdown(session, project, entries)) + "\n"
    else:
        text = _as_html(session, project, entries, language)
    name = re.sub(r"\W+", "-", f"{session['title'][:60]} {session['id'][:8]}").strip("-").lower()
    return Export(f"{name}.{form}", MEDIA_TYPES[form], text)


def _entries(memex: Memex, session: sqlite3.Row) -> Iterator[_WholeMessage]:
    """Read in batches, because a reading has a time limit and rendering is the slow part."""
    for offset in range(0, session["message_count"], _BATCH):
        batch = []
        with memex.reading() as db:
            number = find_session(db, session["id"])["number"]
            for message in read_messages(db, number, offset, min(_BATCH, session["message_count"] - offset)):
                steps = read_steps(db, message)
                texts = {
                    step.index: read_call_text(db, step) for step in steps.after if isinstance(step, Call)
                }
                batch.append(_WholeMessage(message, steps, texts))
        yield from batch


def _as_json(session: sqlite3.Row, project: sqlite3.Row, entries: Iterator[_WholeMessage]) -> dict[str, Any]:
    return {
        "sessionId": session["id"],
        "title": session["title"],
        "summary": session["summary"],
        "summaryBy": None if session["summary_by"] == "transcript" else session["summary_by"],
        "tags": json.loads(session["tags"]),
        "source": session["source"],
        "projectName": project["name"],
        "projectPath": project["path"],
        "branch": session["branch"],
        "model": session["model"],
        "parentSessionId": session["parent_id"],
        "startedAt": session["started_at"],
        "updatedAt": session["updated_at"],
        "tokens": {kind: session[f"{kind}_tokens"] for kind in ("input", "output", "cached")},
        "totalMessages": session["message_count"],
        "messages": [_message_json(entry) for entry in entries],
    }


def _message_json(entry: _WholeMessage) -> dict[str, Any]:
    message, steps = entry.message, [*entry.steps.before, *entry.steps.after]
    return {
        "index": message.index,
        "type": message.type,
        "timestamp": message.timestamp,
        "content": message.content,
        "withdrawn": message.withdrawn,
        "toolCalls": [
            {
                "toolIndex": step.index,
                "tool": step.tool,
                "summary": step.summary,
                "timestamp": step.timestamp,
                "input": entry.texts[step.index].input,
                "output": entry.texts[step.index].output,
                "failed": step.failed,
                "subagentSessionId": step.subagent_id,
            }
            for step in steps
            if isinstance(step, Call)
        ],
        "asides": [
            {"kind": step.kind, "timestamp": step.timestamp, "content": step.content}
            for step in steps
            if isinstance(step, Aside)
        ],
    }


def _as_markdown(
    session: sqlite3.Row, project: sqlite3.Row, entries: Iterator[_WholeMessage]
) -> Iterator[str]:
    facts = {
        "Session": session["id"],
        "Agent": agent_label(session["source"]),
        "Project": project["path"],
        "Branch": session["branch"],
        "Model": session["model"],
        "Started": session["started_at"],
        "Subagent of": session["parent_id"],
        "Tags": ", ".join(json.loads(session["tags"])),
        "Summary, written by a model" if session["summary_by"] == "model" else "Summary": session["summary"],
    }
    yield f"# {literal(session['title'])}"
    yield "\n".join(f"- **{name}:** {literal(value)}" for name, value in facts.items() if value)
    for entry in entries:
        message = entry.message
        yield f"## {message.type.title()} · {message.timestamp}{' (withdrawn)' if message.withdrawn else ''}"
        for aside in entry.steps.before:
            yield from _step_markdown(aside, entry)
        if message.content:
            yield inert_markdown(message.content)
        for step in entry.steps.after:
            yield from _step_markdown(step, entry)


def _step_markdown(step: Call | Aside, entry: _WholeMessage) -> Iterator[str]:
    if isinstance(step, Aside):
        yield f"### {step.kind.title()}"
        yield fenced(step.content) if step.kind == "shell" else inert_markdown(step.content)
        return
    yield f"### {literal(step.summary)}{' (failed)' if step.failed else ''}"
    for block in call_blocks(step.tool, entry.texts[step.index]):
        language = "diff" if block.kind == "diff" else block.language
        yield inert_markdown(block.text) if block.kind == "prose" else fenced(block.text, language)


def _as_html(
    session: sqlite3.Row, project: sqlite3.Row, entries: Iterator[_WholeMessage], language: Language
) -> str:
    styles = reading_styles()
    digest = base64.b64encode(hashlib.sha256(styles.encode()).digest()).decode()
    template = environment(language).get_template("export.html")
    return template.render(
        session=session,
        project=project,
        tags=json.loads(session["tags"]),
        entries=entries,
        call_blocks=call_blocks,
        styles=Markup(styles),
        policy=f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'",
    )
