"""Measures the server's memory over many different searches, made through the MCP bridge. Needs Linux."""

import argparse
import asyncio
import json
import random
import sys
from pathlib import Path

from answers import cut_needles, mistyped_needles, through_mcp
from retrieval import indexed_environment, read_cases, unpack
from timing.processes import MB, rss, tree

MOST_MB = 250
MOST_GROWTH_MB = 10  # over the second half of the searches
READINGS = 10
ONE_ASK_IN = 20


def mixed_queries(work, count):
    """Every query of the sets once, and then random mixtures of their words, so that few are repeated."""
    needles = read_cases(work / "real" / "needles.jsonl")
    cases = needles + cut_needles(needles) + mistyped_needles(needles)
    for path in ("questions/tasks.jsonl", "swe/queries.jsonl", "cmrc/queries.jsonl"):
        cases += read_cases(work / path)
    queries = [case["query"] for case in cases]
    words = sorted({word for query in queries for word in query.split()})
    choose = random.Random(1)
    while len(queries) < count:
        queries.append(" ".join(choose.sample(words, choose.randint(2, 5))))
    choose.shuffle(queries)
    return queries[:count]


async def measure(options):
    work = options.work.absolute()
    unpack(options.data, work, "questions")
    environment = indexed_environment(options.data, work, "needles", ("real", "swe", "cmrc"))
    record = Path(environment["HOME"]) / "memex-data" / "server.json"
    readings = []
    print("| Searches | Resident MB |\n|---|---|")
    async with through_mcp(environment) as call:
        for done, query in enumerate(mixed_queries(work, options.searches), 1):
            await call("search_history", {"query": query})
            if done % ONE_ASK_IN == 0:
                await call("ask_history", {"question": query})
            if done % max(options.searches // READINGS, 1) == 0:
                readings.append(rss(tree(json.loads(record.read_text())["pid"])) / MB)
                print(f"| {done:,} | {readings[-1]:.0f} |", flush=True)
    return readings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with the sets' .tar.xz files")
    parser.add_argument("--work", type=Path, required=True, help="scratch folder")
    parser.add_argument("--searches", type=int, default=10_000, help="how many (default: 10000)")
    readings = asyncio.run(measure(parser.parse_args()))
    growth = readings[-1] - readings[(len(readings) - 1) // 2]
    print(f"\nPeak {max(readings):.0f} MB (at most {MOST_MB}).")
    print(f"Growth in the second half {growth:.0f} MB (at most {MOST_GROWTH_MB}).")
    return int(max(readings) > MOST_MB or growth > MOST_GROWTH_MB)


if __name__ == "__main__":
    sys.exit(main())
