"""Measures of indexing."""

import json
import os
from pathlib import Path
from statistics import median

from .clients import conversing, serving
from .processes import MB, Failed, timed
from .programs import AGENTSVIEW, MEMEX
from .serving import record_latency, time_passes
from .transcripts import Transcript, tool_outputs
from .workspace import files_in

_SMALL_TRANSCRIPT_BYTES = 20_000
_APPENDS = 5
_FURTHER_ROUNDS = 10
_FURTHER_LARGE_ROUNDS = 2


def first_index(bench):
    programs = [MEMEX, *bench.peers]
    for program in programs:
        # An untimed run on nothing loads each program from disk, and has Python compile it.
        empty = bench.workspace.path / "histories" / "empty"
        empty.mkdir(exist_ok=True)
        bench.index_afresh(bench.home(program, "empty", empty))
    for size in bench.sizes:
        transcripts = [path.stat() for path in bench.workspace.history(size).rglob("*.jsonl")]
        bench.record(f"transcripts {size}×", "size", sum(s.st_size for s in transcripts) / MB, "MB")
        bench.record(f"transcripts {size}×", "files", len(transcripts))
        homes = {program: bench.sized_home(program, size) for program in programs}
        runs = {program: [bench.index_afresh(home)] for program, home in homes.items()}
        # The two that are close take turns, so that a slow spell of the machine falls on both.
        for _ in range(_FURTHER_ROUNDS if size == 1 else _FURTHER_LARGE_ROUNDS):
            for program in (program for program in programs if program is not AGENTSVIEW):
                runs[program].append(bench.index_afresh(homes[program], memory=False))
        for program, home in homes.items():
            _record_index(bench, f"{program.name} {size}×", home, runs[program])


def _record_index(bench, subject, home, runs):
    stored, seconds = [path.stat() for path in files_in(home.data)], [run.seconds for run in runs]
    bench.record(subject, "first index", median(seconds), "s")
    if len(runs) > 1:
        bench.record(subject, "first index, quickest", min(seconds), "s")
        bench.record(subject, "first index, slowest", max(seconds), "s")
    bench.record(subject, "peak PSS", runs[0].pss / MB, "MB")
    bench.record(subject, "peak RSS", runs[0].rss / MB, "MB")
    bench.record(subject, "stored", sum(status.st_size for status in stored) / MB, "MB")
    bench.record(subject, "stored, in disk blocks", sum(s.st_blocks for s in stored) * 512 / MB, "MB")


def unchanged_sync(bench):
    for size in bench.sizes:
        _record_unchanged(bench, f"memex {size}×", bench.indexed_home(MEMEX, size))


def _record_unchanged(bench, subject, home):
    seconds = median(timed(home.index_command, home).seconds for _ in range(3))
    bench.record(subject, "unchanged sync", seconds, "s")


def append(bench):
    texts = tool_outputs(bench.workspace.history(1))
    for name, size in (("small", _SMALL_TRANSCRIPT_BYTES), ("large", bench.options.large_mb * MB)):
        subject, history = f"memex, {name} transcript", bench.workspace.path / "histories" / name
        home, transcript = bench.home(MEMEX, name, history), Transcript(history, 0)
        transcript.path.unlink(missing_ok=True)
        transcript.append(transcript.turns(texts, size))
        bench.record(subject, "size", transcript.path.stat().st_size / MB, "MB")
        _record_index(bench, subject, home, [bench.index_afresh(home)])
        by_command, in_process = _time_appends(home, transcript)
        bench.record(subject, "append, memex index", median(by_command) * 1000, "ms")
        bench.record(subject, "append, in process", median(in_process) * 1000, "ms")


def _time_appends(home, transcript):
    by_command, in_process = [], []
    with conversing(home, "-P", Path(__file__).with_name("sync_timer.py")) as timer:
        transcript.append([transcript.user("A prompt to warm up with.")])
        _, before = json.loads(timer.ask("sync"))
        for number in range(_APPENDS):
            transcript.append([transcript.user(f"Prompt {number} for the command.")])
            by_command.append(timed(home.index_command, home).seconds)
            transcript.append([transcript.user(f"Prompt {number} for the function.")])
            os.sync()
            seconds, messages = json.loads(timer.ask("sync"))
            in_process.append(seconds)
    if messages - before != 2 * _APPENDS:
        raise Failed(f"{2 * _APPENDS} prompts were appended, but {messages - before} were indexed.")
    return by_command, in_process


def tiny_files(bench):
    count = bench.options.tiny_files
    subject = f"memex, {count:,} tiny files"
    home = bench.home(MEMEX, "tiny", bench.workspace.tiny_history(count))
    _record_index(bench, subject, home, [bench.index_afresh(home)])
    _record_unchanged(bench, subject, home)
    with serving(home) as server:
        sessions = json.loads(server.get("/-/memex/status.json").body)["counts"]["sessions"]
        if sessions != count:
            raise Failed(f"Only {sessions} of {count} tiny sessions were indexed.")
        (replies,) = time_passes([server.search], bench.workspace.titles())
        record_latency(bench, subject, "titles", replies)
        for name, route in (("recent", "sessions"), ("projects", "projects")):
            (replies,) = time_passes([server.get], [f"/-/memex/{route}.json"], rounds=10)
            record_latency(bench, subject, name, replies)
