"""A whole session as one Markdown, JSON or HTML file. It is made from the index, so it is redacted."""

import base64
import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from markupsafe import Markup

from ..models.record import as_json
from ..models.sessions import Aside, Export, Message, Session, ToolCall
from ..query.outline import Relative
from ..query.views import Views
from .calls import call_blocks
from .inert import fenced, inert_markdown, literal, typed_markdown
from .language import ENGLISH, Language
from .steps import asides_before_text, is_typed, prompter, status_remark, steps_after_text
from .templating import agent_label, environment, reading_styles

MEDIA_TYPES = {"md": "text/markdown", "json": "application/json", "html": "text/html"}
_BATCH = 100
_ASIDE_HEADINGS = {"agent": "Another agent", "queued": "Prompt never sent"}


def export_session(views: Views, session_id: str, form: str, language: Language = ENGLISH) -> Export:
    """`form` is a key of `MEDIA_TYPES`."""
    session = views.session(session_id)
    subagents = views.subagents(session)
    messages = _messages(views, session)
    if form == "json":
        text = json.dumps(_as_json(session, subagents, messages), ensure_ascii=False, indent=2) + "\n"
    elif form == "md":
        text = "\n\n".join(_as_markdown(session, subagents, messages)) + "\n"
    else:
        text = _as_html(session, subagents, messages, language)
    name = re.sub(r"\W+", "-", f"{session.title[:60]} {session.id[:8]}").strip("-").lower()
    return Export(f"{name}.{form}", MEDIA_TYPES[form], text)


def _messages(views: Views, session: Session) -> Iterator[Message]:
    """Read in batches, because a reading has a time limit and rendering is the slow part."""
    for offset in range(0, session.message_count, _BATCH):
        yield from views.whole_messages(session.id, offset, min(_BATCH, session.message_count - offset))


def _as_json(session: Session, subagents: list[Relative], messages: Iterator[Message]) -> dict[str, Any]:
    tokens = session.tokens
    return {
        "sessionId": session.id,
        "title": session.title,
        "summary": session.summary,
        "summaryBy": None if session.summary_by == "transcript" else session.summary_by,
        "tags": session.tags,
        "source": session.source,
        "projectName": session.project.label,
        "projectPath": session.project.path,
        "branch": session.branch,
        "machine": session.machine,
        "model": session.model,
        "parentSessionId": session.parent_id,
        "subagents": [{"sessionId": subagent.id, "title": subagent.title} for subagent in subagents],
        "startedAt": session.started_at,
        "updatedAt": session.updated_at,
        "tokens": {"input": tokens.input, "output": tokens.output, "cached": tokens.cached},
        "totalMessages": session.message_count,
        "messages": [_message_json(message) for message in messages],
    }


def _message_json(message: Message) -> dict[str, Any]:
    return {
        "index": message.index,
        "type": message.type,
        "timestamp": message.timestamp,
        "content": message.content,
        "withdrawn": message.withdrawn,
        "status": message.status,
        "ending": message.ending,
        "replacedBy": as_json(message.replaced_by),
        "toolCalls": [
            {
                "toolIndex": call.index,
                "tool": call.tool,
                "summary": call.summary,
                "timestamp": call.timestamp,
                "input": call.input,
                "output": call.output,
                "failed": call.failed,
                "status": call.status,
                "subagentSessionId": call.subagent_id,
            }
            for call in message.calls
        ],
        "asides": [
            {"kind": aside.kind, "timestamp": aside.timestamp, "content": aside.content}
            for aside in message.asides
        ],
    }


def _as_markdown(session: Session, subagents: list[Relative], messages: Iterator[Message]) -> Iterator[str]:
    facts = {
        "Session": session.id,
        "Agent": agent_label(session.source),
        "Project": session.project.path,
        "Branch": session.branch,
        "Machine": session.machine_label,
        "Model": session.model,
        "Started": session.started_at,
        "Subagent of": session.parent_id,
        "Subagents": ", ".join(subagent.id for subagent in subagents),
        "Tags": ", ".join(session.tags),
        "Summary, written by a model" if session.summary_by == "model" else "Summary": session.summary,
    }
    yield f"# {literal(session.title)}"
    yield "\n".join(f"- **{name}:** {literal(value)}" for name, value in facts.items() if value)
    for message in messages:
        speaker = prompter(message, session) if message.type == "user" else None
        state = "withdrawn" if message.withdrawn else literal(status_remark(message))
        remark = f" ({state})" if state else ""
        yield f"## {speaker or message.type.title()} · {message.timestamp}{remark}"
        before = asides_before_text(message)
        for aside in before:
            yield from _aside_markdown(aside)
        if message.content:
            if before:  # The text would otherwise stand under the last aside's heading.
                yield "### Prompt" if message.type == "user" else "### Reply"
            yield typed_markdown(message.content) if is_typed(message) else inert_markdown(message.content)
        for step in steps_after_text(message):
            yield from _call_markdown(step) if isinstance(step, ToolCall) else _aside_markdown(step)


def _aside_markdown(aside: Aside) -> Iterator[str]:
    yield f"### {_ASIDE_HEADINGS.get(aside.kind, aside.kind.title())}"
    form = {"shell": fenced, "queued": typed_markdown}.get(aside.kind)
    yield form(aside.content) if form else inert_markdown(aside.content)


def _call_markdown(call: ToolCall) -> Iterator[str]:
    yield f"### {literal(call.summary)}{' (failed)' if call.status == 'failed' else ''}"
    if call.subagent_id:
        yield f"Subagent: {literal(call.subagent_id)}"
    for block in call_blocks(call):
        if block.kind == "prose":
            yield inert_markdown(block.text)
        else:
            yield fenced(block.text, "diff" if block.kind == "diff" else block.language)


def _as_html(
    session: Session, subagents: list[Relative], messages: Iterator[Message], language: Language
) -> str:
    styles = reading_styles()
    digest = base64.b64encode(hashlib.sha256(styles.encode()).digest()).decode()
    template = environment(language).get_template("export.html")
    return template.render(
        session=session,
        subagents=subagents,
        messages=messages,
        styles=Markup(styles),
        policy=f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'",
    )
