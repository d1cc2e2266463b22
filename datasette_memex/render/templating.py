"""The Jinja set-up that pages and the HTML export share."""

from importlib.resources import files

from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, StrictUndefined

from ..models.outcomes import was_cancelled
from ..models.sessions import ToolCall
from ..sources.registry import SOURCES
from ..text.paths import base_name
from .calls import block_html, call_blocks, headline
from .language import Language, compact, local
from .markdown import beyond_title, render_markdown, render_typed, with_inline_styles
from .marks import mark
from .steps import asides_before_text, is_typed, prompter, steps_after_text


def environment(language: Language, *loaders: BaseLoader) -> Environment:
    jinja = Environment(
        loader=ChoiceLoader([*loaders, PackageLoader(__package__, "assets")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    jinja.globals.update(
        language=language,
        _=language.say,
        count=language.count,
        headline=headline,
        prompter=prompter,
        local=local,
        was_cancelled=was_cancelled,
    )
    jinja.globals.update(
        asides_before_text=asides_before_text, call_blocks=call_blocks, steps_after_text=steps_after_text
    )
    jinja.filters.update(
        agent=agent_label,
        base_name=base_name,
        beyond_title=beyond_title,
        inline=with_inline_styles,
        block_html=block_html,
        compact=compact,
        markdown=render_markdown,
        mark=mark,
        note=language.note,
        time=language.time,
        typed=render_typed,
    )
    jinja.tests["call"] = lambda step: isinstance(step, ToolCall)
    jinja.tests["typed"] = is_typed
    return jinja


def agent_label(source: str) -> str:
    return SOURCES[source].label if source in SOURCES else source


def reading_styles() -> str:
    return (files(__package__) / "assets" / "reading.css").read_text(encoding="utf-8")
