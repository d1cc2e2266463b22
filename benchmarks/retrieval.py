"""Measures what `search_history` finds, through the MCP bridge. README.md beside this has the method."""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tarfile
import zlib
from pathlib import Path
from statistics import mean

from mcp import Client, StdioServerParameters

# Each set: its queries, and the histories that are indexed together for it.
SETS = {
    "needles": ("real/needles.jsonl", ("real", "swe", "cmrc")),
    "locomo": ("locomo/queries.jsonl", ("locomo",)),
    "cmrc": ("cmrc/queries.jsonl", ("cmrc",)),
    "swe": ("swe/queries.jsonl", ("swe",)),
}
MEASURES = ("Hit@1", "Hit@5", "Hit@10", "Recall@10", "Evidence")


def half_of(case):
    """A conversation's questions stay together, so that the held-out half is of unseen conversations."""
    if case.get("cwd"):
        return ("tuning", "held out")[ord(case["cwd"][-1]) % 2]
    return ("tuning", "held out")[zlib.crc32(case["query"].encode()) % 2]


def score(case, results):
    relevant = {item["sessionId"] for item in case["relevant"]}
    sessions = list(dict.fromkeys(result["sessionId"] for result in results))
    scores = {f"Hit@{k}": float(not relevant.isdisjoint(sessions[:k])) for k in (1, 5, 10)}
    if messages := labelled_messages(case):
        found = {(result["sessionId"], result["messageIndex"]) for result in results}
        scores["Recall@10"] = len(messages & found) / len(messages)
    return scores


def labelled_messages(case):
    return {(item["sessionId"], item["messageIndex"]) for item in case["relevant"] if "messageIndex" in item}


def evidence(case, passages):
    """The share of the labelled messages that are quoted; for a labelled session, whether any of it is."""
    if messages := labelled_messages(case):
        held = {(passage["sessionId"], index) for passage in passages for index in passage["messageIndexes"]}
        return len(messages & held) / len(messages)
    return float(any(item["sessionId"] == p["sessionId"] for item in case["relevant"] for p in passages))


def memex(environment, *arguments):
    command = [sys.executable, "-m", "datasette_memex", *map(str, arguments)]
    subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)


def unpack(data, work, name):
    if not (work / name).exists():
        with tarfile.open(data / f"{name}.tar.xz") as archive:
            archive.extractall(work, filter="data")


def indexed_environment(data, work, name, histories):
    """Index these histories in a home of their own, and return the environment that uses it."""
    for history in histories:
        unpack(data, work, history)
    home = work / f"home-{name}"
    home.mkdir(exist_ok=True)
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("MEMEX", "CLAUDE", "CODEX"))}
    environment |= {"HOME": str(home), "USERPROFILE": str(home)}
    memex(environment, "index", *(work / history / "projects" for history in histories))
    return environment


def read_cases(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


async def measure(environment, cases, modes, ask):
    bridge = StdioServerParameters(command=sys.executable, args=["-m", "memex_mcp_bridge"], env=environment)
    scores = {mode: [] for mode in modes}
    async with Client(bridge) as client:

        async def call(tool, case, **arguments):
            reply = await client.call_tool(tool, arguments | ({"cwd": case["cwd"]} if "cwd" in case else {}))
            if reply.is_error:
                raise RuntimeError(reply.content[0].text)
            return json.loads(reply.content[0].text)

        for mode in modes:
            for case in cases:
                reply = await call("search_history", case, query=case["query"], mode=mode)
                if any("fts mode answered" in note for note in reply.get("notes", ())):
                    raise RuntimeError(f"{mode} was not used: {reply['notes']}")
                scores[mode].append(score(case, reply["results"]))
                if ask and mode == modes[-1]:
                    passages = (await call("ask_history", case, question=case["query"]))["passages"]
                    scores[mode][-1]["Evidence"] = evidence(case, passages)
    return scores


def print_rows(name, mode, cases, scores):
    for half in ("tuning", "held out", "all"):
        rows = [row for case, row in zip(cases, scores, strict=True) if half in ("all", half_of(case))]
        columns = ([row[measure] for row in rows if measure in row] for measure in MEASURES)
        figures = [f"{mean(column):.3f}" if column else "" for column in columns]
        print("|", " | ".join([name, mode, half, str(len(rows)), *figures]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with the sets' .tar.xz files")
    parser.add_argument("--work", type=Path, required=True, help="scratch folder; vectors are kept in it")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--modes", nargs="+", choices=("fts", "vector", "hybrid"), default=["fts"])
    parser.add_argument("--ask", action="store_true", help="also measure ask_history's evidence")
    options = parser.parse_args()
    work = options.work.absolute()

    print("|", " | ".join(["Set", "Mode", "Half", "Queries", *MEASURES]), "|\n" + "|---" * 9 + "|")
    for name in options.sets:
        queries, histories = SETS[name]
        environment = indexed_environment(options.data, work, name, histories)
        if options.modes != ["fts"]:
            memex(environment, "embed")
        cases = read_cases(work / queries)
        try:
            scores = asyncio.run(measure(environment, cases, options.modes, options.ask))
        finally:
            memex(environment, "stop")
        for mode in options.modes:
            print_rows(name, mode, cases, scores[mode])


if __name__ == "__main__":
    main()
