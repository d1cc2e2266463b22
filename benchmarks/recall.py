"""Measures `memex-hook`: which prompts get a reminder, and how long it takes. See docs/recall.md."""

import argparse
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

from datasette_memex import Memex
from datasette_memex.models.recall import HookEvent
from memex_mcp_bridge.launcher import ensure_server, stop_any_server
from memex_mcp_bridge.version import __version__

TIMESTAMP = re.compile(rb'"timestamp": ?"([^"]+)"')
RUNS = 60
PROMPT = """
SELECT content AS prompt, cwd FROM messages JOIN sessions ON sessions.id = session_id
WHERE session_id = :sessionId AND timestamp = :timestamp AND type = 'user'
"""


def isolate(home):
    kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    os.environ.clear()  # No variable may point at a real history.
    os.environ.update(kept, HOME=home, USERPROFILE=home)


def lines_in_time(projects, folders="*"):
    """Every line of a history as (time, file, line). A line is never earlier than the one before it."""
    timed = []
    for path in sorted(projects.glob(f"{folders}/**/*.jsonl")):
        lines = path.read_bytes().splitlines(keepends=True)
        times = [found[1].decode() if (found := TIMESTAMP.search(line)) else "" for line in lines]
        reached = min(filter(None, times), default="")
        for line, written in zip(lines, times, strict=True):
            reached = max(reached, written)
            timed.append((reached, path.relative_to(projects), line))
    return sorted(timed, key=lambda entry: entry[0])


def folders_of(person):
    """A folder's name is its path with hyphens, such as `-Users-dev3-shop`."""
    return f"-Users-{person}-*" if person else "*"


def with_their_text(prompts, projects, scratch):
    """A label without `prompt` and `cwd` gets them from the history."""
    if all("prompt" in prompt for prompt in prompts):
        return prompts
    with Memex(scratch / "whole") as memex:
        memex.sync([projects])
        with memex.reading() as db:
            found = [db.execute(PROMPT, prompt).fetchone() for prompt in prompts]
    return [dict(row or {}) | prompt for prompt, row in zip(prompts, found, strict=True)]


def replay(projects, prompts, scratch):
    """Yields each prompt with a Memex that has its person's history as it stood just before."""
    for person in sorted({prompt.get("person", "") for prompt in prompts}):
        own = [prompt for prompt in prompts if prompt.get("person", "") == person]
        lines, written = lines_in_time(projects, folders_of(person)), 0
        growing = scratch / f"history-{person}"
        growing.mkdir()
        with Memex(scratch / f"memex-{person}") as memex:
            for prompt in sorted(own, key=lambda prompt: prompt["timestamp"]):
                due = list(
                    itertools.takewhile(lambda line, p=prompt: line[0] < p["timestamp"], lines[written:])
                )
                for file, entries in itertools.groupby(due, key=lambda entry: entry[1]):
                    (growing / file).parent.mkdir(parents=True, exist_ok=True)
                    with open(growing / file, "ab") as transcript:
                        transcript.writelines(line for _, _, line in entries)
                if due or not written:
                    memex.sync([growing])
                written += len(due)
                yield prompt, memex


def measure_quality(projects, prompts, scratch, *, show):
    counts = defaultdict(Counter)
    for prompt, memex in replay(projects, prompts, scratch):
        reminder = memex.recall(HookEvent("prompt", prompt["sessionId"], prompt["cwd"], prompt["prompt"]))
        if prompt["expect"] == "silent":
            is_right = reminder is None
        else:
            is_right = reminder is not None and not set(prompt["relevant"]).isdisjoint(reminder.session_ids)
        count = counts[prompt.get("person") or prompt["set"]]
        count.update([(prompt["expect"], is_right), prompt["expect"]])
        count["another"] += bool(reminder) and not is_right and prompt["expect"] == "recall"
        if show and (reminder or not is_right):
            print(f"{'RIGHT' if is_right else 'WRONG'}: {prompt['prompt'][:200]!r}")
            print(f"{reminder.context if reminder else 'No reminder.'}\n")
    print("| Prompts | Need none, and get none | Deserve one, and get the right session | Get another |")
    print("|---|---|---|---|")
    for name, count in [*sorted(counts.items()), ("all", sum(counts.values(), Counter()))]:
        shares = [f"{count[kind, True]} of {count[kind]}" for kind in ("silent", "recall")]
        print("|", " | ".join([name, *shares, str(count["another"])]), "|")


def measure_speed(memex, prompts):
    """Each run is a new session, so that no reminder is skipped as said already."""
    hook = shutil.which("memex-hook", path=Path(sys.executable).parent)
    events = {
        "SessionStart": lambda _: {"source": "startup"},
        "UserPromptSubmit": lambda prompt: {"prompt": prompt["prompt"]},
        "PostToolUseFailure": lambda _: {
            "error": "Exit code 1\nModuleNotFoundError: No module named 'pytest'"
        },
    }

    def seconds(command, given=""):
        began = time.perf_counter()
        subprocess.run(command, input=given.encode(), capture_output=True, check=True)
        return time.perf_counter() - began

    print("\n| Event | Median | `python -c pass` | Ratio |\n|---|---|---|---|")
    ensure_server(memex.home.path, __version__)
    try:
        time.sleep(10)  # The server first looks through the whole history.
        for name, fields in events.items():
            hooks, bare = [], []
            for run, prompt in zip(range(RUNS), itertools.cycle(prompts)):
                event = {"hook_event_name": name, "session_id": f"run-{run}", "cwd": prompt["cwd"]}
                hooks.append(seconds([hook], json.dumps(event | fields(prompt))))
                bare.append(seconds([sys.executable, "-c", "pass"]))
            took, least = median(hooks), median(bare)
            print(f"| {name} | {took * 1000:.0f} ms | {least * 1000:.0f} ms | {took / least:.1f} |")
    finally:
        stop_any_server(memex.home.path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", type=Path, help="a history, laid out like ~/.claude/projects")
    parser.add_argument("prompts", type=Path, nargs="+", help="labelled prompts, as JSON lines")
    parser.add_argument("--people", nargs="+", help="only the labels with these values of `person`")
    parser.add_argument("--part", help="only the labels with this value of `part`")
    parser.add_argument("--show", action="store_true", help="print each reminder and each miss")
    parser.add_argument(
        "--speed", type=Path, nargs="*", metavar="MORE", help="time it, with these histories added"
    )
    options = parser.parse_args()
    prompts = [
        {"set": path.stem, **json.loads(line)}
        for path in options.prompts
        for line in path.read_text(encoding="utf-8").splitlines()
    ]
    prompts = [prompt for prompt in prompts if not options.people or prompt.get("person") in options.people]
    prompts = [prompt for prompt in prompts if not options.part or prompt.get("part") == options.part]
    with tempfile.TemporaryDirectory() as scratch:
        isolate(scratch)
        prompts = with_their_text(prompts, options.projects, Path(scratch))
        measure_quality(options.projects, prompts, Path(scratch), show=options.show)
        if options.speed is not None:
            with Memex() as memex:
                memex.sync([options.projects, *options.speed])
                measure_speed(memex, prompts)


if __name__ == "__main__":
    main()
