"""`memex status`."""

from collections.abc import Iterator
from typing import Any

import click

from memex_mcp_bridge.address import live_address

from .opening import print_notes, synced_memex
from .output import counted, json_option, local_time, one_line, page, paint, print_json, skipped_place

_COUNTS = {
    "projects": "project",
    "sessions": "session",
    "subagents": "subagent",
    "messages": "message",
    "toolCalls": "tool call",
}


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Say what is indexed, where it is read from and kept, and what was skipped.

    \b
    Examples:
      memex status
      memex status --json
    """
    with synced_memex() as memex:
        reply = memex.status()
    if as_json:
        print_json(reply)
        return
    server = live_address(memex.home.path)
    rows = [*_rows(reply), ("Server", f"{server.url} (process {server.pid})" if server else "not running")]
    page(f"{paint(f'{label:<10}', 'title')} {text}" for label, text in _without_repeated_labels(rows))
    print_notes(reply)


def _rows(reply: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "Version", reply["version"]
    yield "History", ", ".join(counted(reply["counts"][key], noun) for key, noun in _COUNTS.items())
    yield "Last sync", local_time(reply["lastSync"]) if reply.get("lastSync") else "never"
    if progress := reply.get("progress"):
        yield "Indexing", f"{progress['done']:,} of {progress['total']:,}"
    yield "Index", reply["database"]
    yield "Archive", reply["archive"]
    for root in reply["roots"]:
        yield "Reads", f"{root['path']} ({root['source']}{'' if root['exists'] else ', not there'})"
    skipped = reply["skipped"]
    if skipped["lines"] or skipped["files"]:
        yield "Skipped", f"{counted(skipped['lines'], 'line')}, {counted(skipped['files'], 'file')}"
        for example in skipped["examples"]:
            yield "Skipped", f"{skipped_place(example['path'], example.get('line'))}: {example['reason']}"
    if unknown := reply.get("unknownTypes"):
        yield "Unknown", "record types " + ", ".join(f"{name} ({count:,})" for name, count in unknown.items())
    yield "Vectors", _vectors(reply.get("vectors"))


def _vectors(coverage: dict[str, Any] | None) -> str:
    if not coverage:
        return "off; `memex embed` turns on search by meaning"
    return f"{coverage['embedded']:,} of {counted(coverage['total'], 'message')}, by {coverage['model']}"


def _without_repeated_labels(rows: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    previous = ""
    for label, text in rows:
        yield "" if label == previous else label, one_line(text)
        previous = label
