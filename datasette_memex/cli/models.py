"""`memex embed` and `memex summarize`, which run a model over the history."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, Literal

import click
from filelock import FileLock, Timeout

from ..api import Memex
from ..config import Home
from ..errors import BadRequest, Conflict, NotFound, Unavailable
from ..llm.chat import ChatModel, chat_settings
from ..llm.endpoint import Refused
from ..llm.summaries import write_label
from ..query.arguments import FILTERS
from ..vectors.embedders import open_embedder, set_up
from ..vectors.model import Model, turn_off
from .completion import complete_session
from .opening import short_ids, synced_memex
from .options import options
from .output import (
    counted,
    note,
    one_line,
    paint,
    progress_bar,
    warn,
)

_MOST_THREADS = 8
_TEXTS_PER_THREAD = 32
_LOCK_SECONDS = 2
_REPORT_SECONDS = 10


@click.command()
@click.option(
    "--model", metavar="NAME", default="", help="A model on Hugging Face, or a folder that holds one."
)
@click.option("--off", is_flag=True, help="Stop embedding and searching by meaning. The vectors are kept.")
def embed(model: str, off: bool) -> None:
    """Turn on search by meaning, and embed the messages that have no vectors yet.

    The first run downloads a multilingual model, unless config.toml names an endpoint. It is safe to
    interrupt. From then on a running server embeds new messages by itself.

    \b
    Examples:
      memex embed
      memex embed --model ibm-granite/granite-embedding-107m-multilingual
      memex search --mode hybrid why was the login slow
    """
    if off:
        if model:
            raise BadRequest("commands.off_with_model")
        turn_off(Home.from_environment())
        click.echo("Search by meaning is off. `memex embed` turns it on again.")
        return
    name = os.path.abspath(model) if model.startswith(".") or os.path.isdir(model) else model
    with synced_memex() as memex, _only_one(memex.home, "embed"):
        try:
            _embed_all(memex, set_up(memex.home, memex.config, name=name, say=note))
        except OSError as error:
            raise Unavailable("commands.cannot_store_vectors", reason=error) from error


def _embed_all(memex: Memex, model: Model) -> None:
    backlog = memex.embedding_backlog(model)
    threads = min(_usable_cores(), _MOST_THREADS)
    entries = backlog.pending()
    if entries:
        note(f"Embedding {counted(len(entries), 'text')} with {model.name}, newest first.")
        embedder = open_embedder(memex.home, memex.config, model, threads=threads, patient=True)
        with closing(embedder), _progress("Embedding") as report:
            for done in backlog.embed(embedder, entries, batch_size=threads * _TEXTS_PER_THREAD):
                report(done, len(entries))
        backlog.pending()
    embedded, total = backlog.follower.embedded, backlog.follower.total
    click.echo(f"{embedded:,} of {counted(total, 'message')} embedded with {one_line(model.name)}.")
    if entries and memex.config.search.mode == "fts":
        note('Search with --mode hybrid, or set mode = "hybrid" under [search] in config.toml.')


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _only_one(home: Home, command: str) -> Iterator[None]:
    try:
        held = FileLock(home.lock(command), timeout=_LOCK_SECONDS).acquire()
    except Timeout as error:
        raise Conflict("commands.already_running", command=command) from error
    with held:
        yield


@contextmanager
def _progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal. This work can take an hour, so a log gets a line now and then."""
    started = reported = time.monotonic()

    def log(done: int, total: int) -> None:
        nonlocal reported
        if done < total and time.monotonic() - reported >= _REPORT_SECONDS:
            reported = time.monotonic()
            minutes, seconds = divmod(round((reported - started) * (total - done) / done), 60)
            note(f"{label}: {done:,} of {total:,}, about {minutes}:{seconds:02} left.")

    with progress_bar(label) as bar:
        yield bar or log


@click.command()
@click.argument("session_ids", metavar="[ID]...", nargs=-1, shell_complete=complete_session)
@options(FILTERS)
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the newest N sessions.")
@click.option("--again", is_flag=True, help="Also redo summaries that a model wrote before.")
def summarize(session_ids: tuple[str, ...], limit: int | None, again: bool, **filters: Any) -> None:
    """Have the chat model in config.toml write summaries and tags, newest session first.

    It takes the sessions that are new or have grown since the last run. It is safe to interrupt, and never
    replaces what you or Claude set.

    \b
    Examples:
      memex summarize --since 30d
      memex summarize 3fa85f64
    """
    with synced_memex() as memex, _only_one(memex.home, "summarize"):
        settings = chat_settings(memex.config)
        named = dict.fromkeys(memex.session(prefix, limit=1).session.id for prefix in session_ids)
        ids = (list(named) or memex.unsummarized(again=again, **filters))[:limit]
        short, outcomes = short_ids(memex, ids), []
        with closing(ChatModel(settings)) as model:
            for place, session_id in enumerate(ids, 1):
                outcomes.append(
                    _summarize_one(memex, model, session_id, f"{place}/{len(ids)} {short[session_id]}")
                )
    click.echo(f"Summarised {counted(outcomes.count('written'), 'session')} with {one_line(settings.model)}.")
    if failures := outcomes.count("failed"):
        raise Unavailable("commands.some_not_summarized", sessions=counted(failures, "session"))


def _summarize_one(
    memex: Memex, model: ChatModel, session_id: str, heading: str
) -> Literal["written", "kept", "failed"]:
    try:
        if memex.session(session_id, limit=1).session.summary_by == "person":
            note(f"{heading}  keeps the summary that was set for it.")
            return "kept"
        label = write_label(model, memex.condensed(session_id))
        if label is None:
            warn(f"{heading}  The model's reply held no summary.")
            return "failed"
        memex.annotate(session_id, summary=label.summary, add_tags=label.tags, by="model")
    except NotFound:  # Forgotten meanwhile.
        return "kept"
    except (Refused, BadRequest) as error:
        warn(f"{heading}  {error}")
        return "failed"
    click.echo(f"{paint(heading, 'id')}  {one_line(label.summary, 200)}")
    return "written"
