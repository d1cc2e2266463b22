"""The figures, the targets that they are held to, and the closing tables."""

import math
import os
import platform
import re
import sqlite3
from importlib.metadata import version
from pathlib import Path

_NAN = float("nan")  # It passes through arithmetic, so a ratio that lacks a figure drops out.


class Figures:
    def __init__(self):
        self.by_subject = {}

    def record(self, subject, name, value, unit=""):
        self.by_subject.setdefault(subject, {})[name] = (value, unit)
        print(f"{subject}: {name}: {_amount(value, unit)}", flush=True)

    def value(self, subject, name):
        return self.by_subject.get(subject, {}).get(name, (_NAN,))[0]


def _amount(value, unit):
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{number}{unit}" if unit in ("", "×", "%") else f"{number} {unit}"


def _targets(figures, options):
    """Yields (measure, result, unit, must reach, aim). Lower is better in all."""
    value, top = figures.value, options.sizes[-1]
    memex = f"memex {top}×"

    def against(peer, size, name):
        return value(f"memex {size}×", name) / value(f"{peer} {size}×", name)

    def growth(name):
        return value("memex 10×", name) / value("memex 1×", name)

    for size in options.sizes:
        for peer, must, aim in (("claude-session-search", 0.8, 0.5), ("agentsview", 0.3, None)):
            yield f"First index at {size}×, to {peer}", against(peer, size, "first index"), "×", must, aim
    for statistic in ("median", "p95"):
        ratio = against("agentsview", top, f"needles, {statistic}")
        yield f"Needles at {top}×, {statistic}, to agentsview", ratio, "×", 0.5, None
    ratios = [against(peer, top, "common words, p95") for peer in ("claude-session-search", "agentsview")]
    ratio = max(ratios) if all(ratio > 0 for ratio in ratios) else _NAN
    yield f"Common words at {top}×, p95, to the faster peer", ratio, "×", 0.2, None
    yield "SWE-ContextBench titles, p95, 10× to 1×", growth("titles, p95"), "×", 3, 1.5
    for name, label in (
        ("get_session", "`get_session`"),
        ("recent", "Recent sessions"),
        ("projects", "Projects"),
    ):
        yield f"{label}, median, 10× to 1×", growth(f"{name}, median"), "×", 1.5, 1
    yield "MCP call beyond its HTTP request, median", value(memex, "MCP overhead"), "ms", 5, 3
    share = 100 * value(memex, "unchanged sync") / value(memex, "first index")
    yield f"Sync with nothing changed at {top}×, of the first index", share, "%", 3, None
    for way in ("memex index", "in process"):
        large, small = (value(f"memex, {name} transcript", f"append, {way}") for name in ("large", "small"))
        yield f"Line appended, {options.large_mb} MB to small transcript ({way})", large / small, "×", 2, None
    for kind in ("PSS", "RSS"):
        name = f"peak {kind}"
        for size in options.sizes:
            yield (
                f"Peak memory of indexing at {size}×, {kind}",
                value(f"memex {size}×", name),
                "MB",
                400,
                None,
            )
        yield f"Peak memory of indexing, {kind}, 10× to 1×", growth(name), "×", 1.5, None
    for size in options.sizes:
        share = 100 * value(f"memex {size}×", "stored") / value(f"transcripts {size}×", "size")
        yield f"Index and archive at {size}×, of the transcripts", share, "%", 65, 50
    yield "Idle server, of a core", value(memex, "idle CPU"), "%", 0.5, None
    yield "Idle server, RSS", value(memex, "idle RSS"), "MB", 120, None
    slowest = value(f"{memex}, first index under serve", "slowest search")
    yield f"Slowest search during the first index at {top}×", slowest, "ms", 1000, None


def _target_rows(figures, options):
    for measure, result, unit, must, aim in _targets(figures, options):
        if math.isnan(result):
            continue
        verdict = "**missed**" if result > must else "aim met" if aim and result <= aim else "met"
        limits = [f"≤ {_amount(limit, unit)}" if limit else "" for limit in (must, aim)]
        yield measure, _amount(result, unit), *limits, verdict


def _figure_rows(figures):
    for subject, named in figures.by_subject.items():
        for name, figure in named.items():
            yield subject, name, _amount(*figure)


def _print_table(title, columns, rows):
    print(f"\n## {title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def _hardware():
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{memory:.0f} GiB of memory, Linux {platform.release()}, Python {platform.python_version()}, "
        f"SQLite {sqlite3.sqlite_version}."
    )


def print_report(figures, options, peers, failures, seconds):
    _print_table(
        "Targets", ("Measure", "Result", "Must reach", "Aim", "Verdict"), _target_rows(figures, options)
    )
    _print_table("Figures", ("Of", "Figure", "Value"), _figure_rows(figures))
    versions = [f"Memex {version('datasette-memex')}", *(f"{peer.name} {peer.version}" for peer in peers)]
    print(f"\n## Hardware\n\n{_hardware()}\n{', '.join(versions)}. The run took {seconds:.0f} s.")
    for failure in failures:
        print(f"\n**Incomplete**: {failure}")
