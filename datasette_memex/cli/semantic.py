"""`memex embed`, `memex summarize` and `memex ask`."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, Literal
from urllib.parse import quote

import click
from filelock import FileLock, Timeout

from memex_mcp_bridge.address import live_address

from ..api import Memex
from ..archive.folder import Archive
from ..config import Home
from ..errors import BadRequest, Conflict, NotFound, Unavailable
from ..llm.answer import split_citations, stream_answer
from ..llm.chat import ChatModel, chat_settings
from ..llm.endpoint import Refused
from ..llm.summaries import condense, unsummarized, write_label
from ..query.lookup import find_session
from ..vectors.cache import cache_path
from ..vectors.embedders import open_embedder, set_up
from ..vectors.model import Model, turn_off
from .completion import complete_session
from .opening import print_notes, project_label, short_ids, synced_memex
from .options import cwd_option, filter_options, route_arguments
from .output import (
    Exit,
    counted,
    json_option,
    local_time,
    note,
    one_line,
    page,
    paint,
    print_json,
    progress_bar,
    safe,
    warn,
    wrapped,
)

_MOST_THREADS = 8
_TEXTS_PER_THREAD = 32
_LOCK_SECONDS = 2
_REPORT_SECONDS = 10
_CLOSEST = 3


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
            raise BadRequest("--off takes no --model.")
        turn_off(Home.from_environment())
        click.echo("Search by meaning is off. `memex embed` turns it on again.")
        return
    name = os.path.abspath(model) if model.startswith(".") or os.path.isdir(model) else model
    with synced_memex() as memex, _only_one(memex.home, "embed"):
        try:
            _embed_all(memex, set_up(memex.home, memex.config, name=name, say=note))
        except OSError as error:
            raise Unavailable(f"Cannot store the model or its vectors: {error}.") from error


def _embed_all(memex: Memex, model: Model) -> None:
    from ..vectors.backlog import Backlog

    backlog = Backlog(memex.reading, model, cache_path(memex.home, model))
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
        raise Conflict(f"Another `memex {command}` is running. Let it finish, or stop it.") from error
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
@filter_options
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
        with memex.reading() as db:
            named = list(dict.fromkeys(find_session(db, prefix)["id"] for prefix in session_ids))
            ids = (
                named or unsummarized(db, Archive(memex.home.archive), route_arguments(filters), again=again)
            )[:limit]
        short, outcomes = short_ids(memex, ids), []
        with closing(ChatModel(settings)) as model:
            for place, session_id in enumerate(ids, 1):
                outcomes.append(
                    _summarize_one(memex, model, session_id, f"{place}/{len(ids)} {short[session_id]}")
                )
    click.echo(f"Summarised {counted(outcomes.count('written'), 'session')} with {one_line(settings.model)}.")
    if failures := outcomes.count("failed"):
        raise Unavailable(
            f"{counted(failures, 'session')} got no summary. Run it again, or try another model."
        )


def _summarize_one(
    memex: Memex, model: ChatModel, session_id: str, heading: str
) -> Literal["written", "kept", "failed"]:
    try:
        with memex.reading() as db:
            session = find_session(db, session_id)
            conversation = condense(db, session)
        if session["summary_by"] == "person":
            note(f"{heading}  keeps the summary that was set for it.")
            return "kept"
        label = write_label(model, conversation)
        if label is None:
            warn(f"{heading}  The model's reply held no summary.")
            return "failed"
        memex.annotate({"sessionId": session_id, "summary": label.summary, "addTags": label.tags}, by="model")
    except NotFound:  # Forgotten meanwhile.
        return "kept"
    except (Refused, BadRequest) as error:
        warn(f"{heading}  {error}")
        return "failed"
    click.echo(f"{paint(heading, 'id')}  {one_line(label.summary, 200)}")
    return "written"


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", metavar="QUESTION...", nargs=-1, required=True, type=click.UNPROCESSED)
@cwd_option
@filter_options
@click.option("--no-answer", is_flag=True, help="Show the passages only, though a chat model is configured.")
@json_option
@click.pass_context
def ask(
    ctx: click.Context, /, words: tuple[str, ...], no_answer: bool, as_json: bool, **options: Any
) -> None:
    """Show the passages that bear on a question. A chat model in config.toml then answers from them.

    Exits with 1 if there are none, unless --json is given, which prints the passages and calls no model.

    \b
    Examples:
      memex ask why did we drop the cache layer
      memex ask 我们是怎么修复登录问题的 --cwd . --since 30d
    """
    question = " ".join(words)
    with synced_memex() as memex:
        reply = memex.ask(route_arguments({"question": question, **options}))
        if as_json:
            print_json(reply)
            return
        passages, config = reply["passages"], memex.config
        ids = short_ids(memex, (passage["sessionId"] for passage in passages))
    lines = _passage_lines(passages, ids)
    if not passages or no_answer or config.chat is None:
        page(lines)
        print_notes(reply)
        ctx.exit(Exit.DONE if passages else Exit.NOTHING)
    for line in lines:  # Not paged: the answer follows.
        click.echo(line)
    print_notes(reply)
    click.echo(paint(f"Answer by {one_line(config.chat.model)}", "title"))
    answer = _echo_pieces(stream_answer(config, question, passages))
    _print_sources(answer, passages, ids, memex.home)


def _passage_lines(passages: list[dict[str, Any]], ids: dict[str, str]) -> Iterator[str]:
    for passage in passages:
        yield "  ".join(
            [
                paint(f"[{passage['citation']}]", "title"),
                f"{paint(ids[passage['sessionId']], 'id')} #{passage['messageIndex']}",
                project_label(passage),
                paint(local_time(passage["timestamp"]), "dim"),
                one_line(passage.get("title", ""), 60),
            ]
        ).rstrip()
        for line in filter(str.strip, safe(passage["content"]).split("\n")):
            yield from wrapped(line.expandtabs(4), "    ")
        yield ""
    if len(passages) > 1:
        closest = sorted(passages, key=lambda passage: passage["rank"])[:_CLOSEST]
        yield "Closest: " + " ".join(f"[{passage['citation']}]" for passage in closest)


def _echo_pieces(pieces: Iterator[str]) -> str:
    answer = ""
    try:
        for piece in pieces:
            answer += piece
            click.echo(safe(piece), nl=False)
    finally:
        click.echo()
    return answer


def _print_sources(answer: str, passages: list[dict[str, Any]], ids: dict[str, str], home: Home) -> None:
    cited = {text: passage for text, passage, is_citation in split_citations(answer, passages) if is_citation}
    if not cited:
        warn("The answer cites no passage. Check it against them.")
        return
    server = live_address(home.path)
    click.echo()
    for text, passage in cited.items():
        if passage is None:
            click.echo(paint(f"{text} points at nothing: there is no such passage.", "warn"))
            continue
        session, index = passage["sessionId"], passage["messageIndex"]
        link = (
            f"  {server.url.rstrip('/')}/-/memex/sessions/{quote(session, safe='')}?at={index}#m{index}"
            if server
            else ""
        )
        click.echo(f"{text} memex show {ids[session]} --offset {index}{paint(link, 'dim')}")
