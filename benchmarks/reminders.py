"""Prints every reminder that a history's own prompts and failed calls would have had, to be read and judged.

Labelled prompts are hard cases. This shows what a user meets on an ordinary day. See docs/recall.md.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from lessons import EVENTS
from recall import isolate, replay

from datasette_memex import Memex
from datasette_memex.models.recall import HookEvent

SESSIONS = "SELECT id, cwd, started_at, path FROM sessions WHERE parent_id IS NULL"


def events_of(projects, scratch, *, by_person):
    """Each session's start, prompts, compactions and failures, in the form that `replay` takes."""
    with Memex(scratch / "whole") as memex:
        memex.sync([projects])
        with memex.reading() as db:
            sessions = db.execute(SESSIONS).fetchall()
        for session, cwd, started_at, path in sessions:
            person = Path(path).parent.name.split("-")[2] if by_person else ""
            with memex.reading() as db:
                events = db.execute(EVENTS, {"session": session}).fetchall()
            for timestamp, kind, text, command in events:
                event = HookEvent(kind, session, cwd, text, command=command)
                yield {"person": person, "timestamp": timestamp or started_at, "event": event}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", type=Path, help="a history, laid out like ~/.claude/projects")
    parser.add_argument("--by-person", action="store_true", help="replay each -Users-NAME-* by itself")
    options = parser.parse_args()
    asked, told = Counter(), Counter()
    with tempfile.TemporaryDirectory() as scratch:
        isolate(scratch)
        events = list(events_of(options.projects, Path(scratch), by_person=options.by_person))
        for each, memex in replay(options.projects, events, Path(scratch)):
            event = each["event"]
            reminder = memex.recall(event)
            if event.kind in ("prompt", "failure"):
                asked[event.kind] += 1
                if reminder:
                    told[event.kind] += 1
                    print(f"{event.kind}: {event.command[:100]!r} {event.text[:300]!r}\n{reminder.context}\n")
    for kind, count in asked.items():
        print(f"{told[kind]} of {count} at a {kind}")


if __name__ == "__main__":
    main()
