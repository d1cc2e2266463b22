"""Measures whether a lesson was told before it had to be learned again. See docs/lessons.md."""

import argparse
import itertools
import json
import re
import shutil
import sqlite3
import tempfile
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

from recall import isolate, lines_in_time

from datasette_memex import Memex
from datasette_memex.models.recall import HookEvent, Reminder

# The start has no time, since it comes before a first prompt that has the session's own.
EVENTS = """
SELECT '', 'start', '', '' FROM sessions WHERE id = :session
UNION ALL SELECT timestamp, 'prompt', content, '' FROM messages
    WHERE session_id = :session AND type = 'user' AND origin IN ('typed', 'queued', 'command', 'plan')
UNION ALL SELECT asides.timestamp, 'compaction', '', '' FROM asides JOIN messages ON messages.id = message_id
    WHERE session_id = :session AND kind = 'compaction'
UNION ALL SELECT timestamp, 'failure', output, coalesce(input ->> 'command', '') FROM tool_calls
    WHERE session_id = :session AND status = 'failed' AND output != ''
"""


def sessions_of(history, labels, scratch):
    """Each labelled session as (start, id, folder, events), oldest first."""
    with Memex(scratch / "whole") as memex:
        memex.sync([history])
        database = memex.database
    sessions = []
    with closing(sqlite3.connect(database)) as db:
        for session in {label["sessionId"] for label in labels}:
            query = "SELECT started_at, cwd FROM sessions WHERE id = ?"
            started_at, cwd = db.execute(query, (session,)).fetchone()
            events = db.execute(EVENTS, {"session": session}).fetchall()
            events.sort()
            sessions.append((started_at, session, cwd, events))
    return sorted(sessions)


def replay(history, labels, scratch):
    """Yields each label with the lines that its session was told before it."""
    lines, written = lines_in_time(history), 0
    growing = scratch / "growing"
    growing.mkdir()
    with Memex(scratch / "replayed") as memex:
        for started_at, session, cwd, events in sessions_of(history, labels, scratch):
            due = list(itertools.takewhile(lambda line, end=started_at: line[0] < end, lines[written:]))
            written += len(due)
            for file, entries in itertools.groupby(due, key=lambda entry: entry[1]):
                (growing / file).parent.mkdir(parents=True, exist_ok=True)
                with open(growing / file, "ab") as transcript:
                    transcript.writelines(line for _, _, line in entries)
            memex.sync([growing])
            own = [label for label in labels if label["sessionId"] == session]
            told = []
            for timestamp, kind, text, command in events:
                if timestamp < max(label["timestamp"] for label in own):
                    reminder = memex.recall(HookEvent(kind, session, cwd, text, command=command))
                    if isinstance(reminder, Reminder):
                        told += [(timestamp, line) for line in reminder.context.splitlines()]
            for label in own:
                yield label, [line for timestamp, line in told if timestamp < label["timestamp"]]


def telling_line(label, lines):
    for line in lines:
        if re.search(label["pattern"], line, re.IGNORECASE) or any(map(line.__contains__, label["evidence"])):
            return line
    return None


def measure(projects, person, labels, *, show):
    """Counts of (kind, whether it was told), from this person's history alone."""
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for project in projects.iterdir():
            if person in project.name.split("-")[:3]:  # as in -Users-NAME-code-shop
                shutil.copytree(project, scratch / "history" / project.name)
        for label, lines in replay(scratch / "history", labels, scratch):
            line = telling_line(label, lines)
            counts[label["kind"], line is not None] += 1
            if show:
                print(
                    f"{'TOLD' if line else 'MISS'} {label['sessionId'][:8]} {label['gist'][:60]} {line or ''}"
                )
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", type=Path, help="a history, laid out like ~/.claude/projects")
    parser.add_argument("labels", type=Path, help="occasions of learning again, as JSON lines")
    parser.add_argument(
        "--blind", nargs="*", default=[], metavar="PERSON", help="count apart, and never show"
    )
    parser.add_argument("--skip", nargs="*", default=[], metavar="PERSON", help="leave out")
    parser.add_argument("--show", action="store_true", help="print each occasion")
    options = parser.parse_args()
    labels = defaultdict(list)
    for label in map(json.loads, options.labels.read_text(encoding="utf-8").splitlines()):
        if label["person"] not in options.skip:
            labels[label["person"]].append(label)
    counts = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as home:
        isolate(home)
        for person, own in sorted(labels.items()):
            is_blind = person in options.blind
            found = measure(options.projects, person, own, show=options.show and not is_blind)
            counts["blind" if is_blind else "read"] += found
    print("| Labels | Pitfalls told in time | Rules told in time |\n|---|---|---|")
    for name, count in [*sorted(counts.items()), ("all", sum(counts.values(), Counter()))]:
        shares = [
            f"{count[kind, True]} of {count[kind, True] + count[kind, False]}" for kind in ("pitfall", "rule")
        ]
        print("|", " | ".join([name, *shares]), "|")


if __name__ == "__main__":
    main()
