"""Measures whether the first reply holds the answer, through the MCP bridge. README.md has the method."""

import argparse
import asyncio
import json
import random
import sqlite3
import string
import sys
import zlib
from collections import Counter, defaultdict
from contextlib import asynccontextmanager, closing
from pathlib import Path
from statistics import mean, median

from mcp import Client, StdioServerParameters
from retrieval import indexed_environment, memex, read_cases, score, unpack

READ_BYTES = 8000  # An answer counts if its result ends within these.
BRIEF_BYTES = 3000  # The most that "nothing there" may take.
BRIDGE_BYTES = 24_000
ACTIVITY_BYTES = 6000
SETS = ("held-back", "team", "questions", "needles")


def size_of(value):
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode())


def strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def is_answered(task, reply, most_bytes):
    if task["kind"] == "none":
        unmatched = [word.lower() for word in reply.get("unmatched", [])]
        return task["absent"].lower() in unmatched and size_of(reply) <= BRIEF_BYTES
    if "projects" in reply:
        results = [session for project in reply["projects"] for session in project["sessions"]]
    else:
        results = reply.get("results") or reply.get("passages", [])
    end = len('{"results":[')
    for result in results:
        end += size_of(result) + 1
        held = any(evidence in text for text in strings_in(result) for evidence in task["evidence"])
        if held and end <= most_bytes:
            return True
    return False


def text_at(db, session_id, message_index, tool_index):
    """A message's text, or the strings in the input of one of its calls."""
    query = "SELECT id, content FROM messages WHERE session_id = ? AND message_index = ?"
    message_id, content = db.execute(query, (session_id, message_index)).fetchone()
    if tool_index is None:
        return content
    query = "SELECT input FROM tool_calls WHERE message_id = ? AND tool_index = ?"
    (arguments,) = db.execute(query, (message_id, tool_index)).fetchone()
    return "\n".join(strings_in(json.loads(arguments)))


def own_tasks(environment):
    """This folder's tasks on `team`, as two lists: those to fit to, and those held back.

    The file holds no text of the sessions but pasted errors, so the evidence is read from the index.
    """
    tasks = read_cases(Path(__file__).with_name("team_tasks.jsonl"))
    with closing(sqlite3.connect(Path(environment["HOME"]) / "memex-data" / "memex.db")) as db:
        for task in tasks:
            task["evidence"] = [text_at(db, *place)[start:end] for *place, start, end in task["places"]]
            if zlib.crc32("\n".join(task["evidence"]).encode()) != task["crc"]:
                raise ValueError(f"The evidence has moved in the index: {task['query']}")
            task["relevant"] = [task["session"]]
            if task["inProject"]:
                query = "SELECT cwd FROM sessions WHERE id = ?"
                (task["cwd"],) = db.execute(query, (task["session"],)).fetchone()
    return [task for task in tasks if not task["heldBack"]], [task for task in tasks if task["heldBack"]]


def with_developers(work, tasks):
    developers = {path.stem: path.parent.name.split("-")[2] for path in work.glob("team/projects/*/*.jsonl")}
    for task in tasks:
        task["developer"] = developers[task["relevant"][0]] if task["relevant"] else ""
    return tasks


def team_halves(work):
    """The tasks of `team-labels`, in two halves of about one size that share no developer."""
    tasks = with_developers(work, read_cases(work / "team-labels" / "tasks.jsonl"))
    halves = [], []
    for developer, _ in Counter(task["developer"] for task in tasks).most_common():
        min(halves, key=len).extend(task for task in tasks if task["developer"] == developer)
    return halves


def cut_needles(needles):
    return [{**needle, "query": needle["query"][2:-2]} for needle in needles if len(needle["query"]) >= 8]


def mistyped_needles(needles):
    """Each identifier with one letter dropped, swapped with the next, added or replaced."""
    choose = random.Random(1)
    mistyped = []
    for needle in needles:
        name = needle["query"]
        if needle["kind"].startswith("identifier") and len(name) >= 6:
            place = choose.randrange(1, len(name) - 1)
            kind, letter = choose.randrange(4), choose.choice(string.ascii_lowercase)
            head, tail = name[:place], name[place:]
            slips = tail[1:], tail[1] + tail[0] + tail[2:], letter + tail, letter + tail[1:]
            mistyped.append({**needle, "query": head + slips[kind]})
    return mistyped


@asynccontextmanager
async def through_mcp(environment):
    bridge = StdioServerParameters(command=sys.executable, args=["-m", "memex_mcp_bridge"], env=environment)

    async def call(tool, arguments):
        reply = await client.call_tool(tool, arguments)
        if reply.is_error:
            raise RuntimeError(reply.content[0].text)
        return json.loads(reply.content[0].text)

    try:
        async with Client(bridge) as client:
            yield call
    finally:
        memex(environment, "stop")


@asynccontextmanager
async def in_process(environment):
    """The same replies without a server, for trying weights."""
    from datasette_memex import Memex
    from datasette_memex.wire.operations import OPERATIONS

    operations = {operation.tool.name: operation for operation in OPERATIONS if operation.tool}

    async def call(tool, arguments):
        budget = ACTIVITY_BYTES if tool == "get_activity" else BRIDGE_BYTES
        return operations[tool].call(library, {**arguments, "maxBytes": budget})

    with Memex(Path(environment["HOME"]) / "memex-data") as library:
        yield call


async def reply_to(call, task, way):
    """`way` is `search` for an agent's keywords, `question` for the person's in their place, or `ask`."""
    where = {"cwd": task["cwd"]} if "cwd" in task else {}
    if way == "ask":
        return await call("ask_history", {"question": task["question"], **where})
    if "first" in task:
        return await call("get_activity", task["first"])
    return await call("search_history", {"query": task["query" if way == "search" else "question"], **where})


async def measure_tasks(call, groups, options):
    """`groups` has lists of tasks by name. Several groups get a row for their sum too."""
    for way in ("search", "question", "ask") if options.ask else ("search",):
        outcomes = {name: [] for name in groups}
        for name, tasks in groups.items():
            for task in tasks:
                reply = await reply_to(call, task, way)
                answered = is_answered(task, reply, BRIDGE_BYTES if way == "ask" else READ_BYTES)
                outcomes[name].append((task["kind"], answered, size_of(reply)))
                if options.misses and not answered:
                    print("Missed:", way, task["query"], task["evidence"], file=sys.stderr)
        if len(groups) > 1:
            outcomes["together"] = [outcome for group in outcomes.values() for outcome in group]
        for name, group in outcomes.items():
            print_row(name, way, group)


def print_row(name, way, outcomes):
    by_kind = defaultdict(list)
    for kind, answered, _ in sorted(outcomes):
        by_kind[kind].append(answered)
    share = mean(answered for kind, answered, _ in outcomes if kind != "none")
    size = median(size for _, _, size in outcomes)
    kinds = ", ".join(f"{kind} {sum(values)}/{len(values)}" for kind, values in by_kind.items())
    print(f"| {name} | {way} | {share:.3f} | {size:,.0f} | {kinds} |", flush=True)


async def measure_needles(call, name, needles):
    replies = [await call("search_history", {"query": needle["query"]}) for needle in needles]
    found = [score(needle, reply["results"])["Hit@5"] for needle, reply in zip(needles, replies, strict=True)]
    size = median(map(size_of, replies))
    print(f"| {name} | search | {mean(found):.3f} | {size:,.0f} | Hit@5 of {len(needles)} |", flush=True)


async def measure(options):
    work = options.work.absolute()
    connect = in_process if options.quick else through_mcp
    print("| Set | Asked by | Answered | Median bytes | By kind |\n|---|---|---|---|---|")
    if "held-back" in options.sets:
        environment = indexed_environment(options.data, work, "team", ("team",))
        _, held_back = own_tasks(environment)
        async with connect(environment) as call:
            await measure_tasks(call, {"team, held back": held_back}, options)
    if "team" in options.sets:
        unpack(options.data, work, "team-labels")
        async with connect(indexed_environment(options.data, work, "team", ("team",))) as call:
            first, second = team_halves(work)
            await measure_tasks(call, {"team, half 1": first, "team, half 2": second}, options)
    if "questions" in options.sets:
        unpack(options.data, work, "questions")
        async with connect(indexed_environment(options.data, work, "work", ("real", "swe"))) as call:
            await measure_tasks(call, {"questions": read_cases(work / "questions" / "tasks.jsonl")}, options)
    if "needles" in options.sets:
        environment = indexed_environment(options.data, work, "needles", ("real", "swe", "cmrc"))
        needles = read_cases(work / "real" / "needles.jsonl")
        async with connect(environment) as call:
            await measure_needles(call, "needles cut at both ends", cut_needles(needles))
            await measure_needles(call, "identifiers with a slip", mistyped_needles(needles))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with the sets' .tar.xz files")
    parser.add_argument("--work", type=Path, required=True, help="scratch folder")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--ask", action="store_true", help="also put the person's question to both tools")
    parser.add_argument("--quick", action="store_true", help="call the library in place of a server")
    parser.add_argument("--misses", action="store_true", help="list the tasks that were not answered")
    asyncio.run(measure(parser.parse_args()))


if __name__ == "__main__":
    main()
