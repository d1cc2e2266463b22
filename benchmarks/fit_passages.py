"""Fits the weights that choose passages, and measures them on developers that they were not fitted to.

The model is a conditional logit: among the blocks read for a question, those with its evidence should have
the greatest chance. Each half of `team-labels` is measured with weights fitted to the tasks of the other
developers, there and in team_tasks.jsonl, and to `questions`. The tasks that are held back are never used.
The last line has the weights fitted to all the rest, for `ANSWER` in query/search/weights.py.
"""

import argparse
import asyncio
from pathlib import Path
from unittest.mock import patch

import numpy as np
from answers import (
    BRIDGE_BYTES,
    READ_BYTES,
    in_process,
    is_answered,
    own_tasks,
    print_row,
    reply_to,
    size_of,
    team_halves,
    with_developers,
)
from retrieval import indexed_environment, read_cases, unpack

from datasette_memex.query.search import replies
from datasette_memex.query.search.passages import Pool
from datasette_memex.query.search.weights import ANSWER

WAYS = "search", "question"
STEPS = 12
PENALTY = 0.3  # on the squares of the weights
OWN_TASK = 1 / 3  # what one counts against another task, since they often use the session's own words


async def examples_of(call, tasks, importance=1.0):
    """For each reply whose evidence was read: its blocks' features, and which blocks hold the evidence."""
    pools, examples = [], []

    def recorded(*arguments):
        pools.append(Pool(*arguments))
        return pools[-1]

    with patch.object(replies, "Pool", recorded):
        for task in tasks:
            for way in WAYS if task["kind"] != "none" and "first" not in task else ():
                await reply_to(call, task, way)
                blocks = pools.pop().blocks
                answers = np.array(
                    [any(text in block.content for text in task["evidence"]) for block in blocks]
                )
                if answers.any():
                    features = [[block.features.get(name, 0.0) for name in ANSWER] for block in blocks]
                    examples.append((np.array(features, dtype=float), answers, importance))
    return examples


def fit(examples):
    """Damped Newton steps. The square root spreads the credit where several blocks hold the evidence."""
    weights = np.zeros(len(ANSWER))
    for _ in range(STEPS):
        gradient, curvature = -PENALTY * weights, PENALTY * np.eye(len(weights))
        for features, answers, importance in examples:
            odds = np.exp(features @ weights)
            chances, credit = odds / odds.sum(), np.sqrt(odds * answers)
            mean = chances @ features
            gradient += importance * (credit @ features / credit.sum() - mean)
            curvature += importance * ((features.T * chances) @ features - np.outer(mean, mean))
        weights += np.linalg.solve(curvature, gradient) / 2
    return {name: round(float(weight), 1) for name, weight in zip(ANSWER, weights, strict=True)}


async def outcomes_of(call, tasks, way):
    outcomes = []
    for task in tasks:
        reply = await reply_to(call, task, way)
        answered = is_answered(task, reply, BRIDGE_BYTES if way == "ask" else READ_BYTES)
        outcomes.append((task["kind"], answered, size_of(reply)))
    return outcomes


async def measure(data, work):
    unpack(data, work, "team-labels")
    unpack(data, work, "questions")
    async with in_process(indexed_environment(data, work, "work", ("real", "swe"))) as call:
        short = await examples_of(call, read_cases(work / "questions" / "tasks.jsonl"))
    environment = indexed_environment(data, work, "team", ("team",))
    halves = team_halves(work)
    first_developers = {task["developer"] for task in halves[0]}
    own_halves = [], []
    for task in with_developers(work, own_tasks(environment)[0]):
        own_halves[task["developer"] not in first_developers].append(task)
    async with in_process(environment) as call:
        examples = [
            await examples_of(call, half) + await examples_of(call, own_half, OWN_TASK)
            for half, own_half in zip(halves, own_halves, strict=True)
        ]
        unseen = [fit(short + other) for other in reversed(examples)]
        print("| Set | Asked by | Answered | Median bytes | By kind |\n|---|---|---|---|---|")
        for way in (*WAYS, "ask"):
            together = []
            for number, (half, weights) in enumerate(zip(halves, unseen, strict=True), 1):
                with patch.dict(ANSWER, weights):
                    outcomes = await outcomes_of(call, half, way)
                print_row(f"team, half {number}", way, outcomes)
                together += outcomes
            print_row("together", way, together)
    print(fit(short + examples[0] + examples[1]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with the sets' .tar.xz files")
    parser.add_argument("--work", type=Path, required=True, help="scratch folder")
    options = parser.parse_args()
    asyncio.run(measure(options.data, options.work.absolute()))


if __name__ == "__main__":
    main()
