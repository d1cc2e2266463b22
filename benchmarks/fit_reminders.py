"""Fits the weights that decide whether a prompt gets a reminder. See docs/recall.md.

The model is a logistic regression on the sessions that reach the sum of signs. The table compares today's
weights with new ones, which are fitted to the other developers for each. The last line has the weights fitted
to all of them. Put those in recall/similar.py only if the table shows a gain.
"""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from recall import isolate, replay, with_their_text
from retrieval import read_cases

from datasette_memex.models.recall import HookEvent
from datasette_memex.recall.similar import WEIGHTS, Signs, Similarity

NO_SIGNS = Signs(*[0] * len(WEIGHTS))
LOG_ODDS = 0.55  # of one point of the sum
PENALTY = 8  # on the squares of the distances from today's weights, which also suit short histories
HARD_CASE = 10  # what one that needs no reminder counts against an ordinary prompt
STEPS = 25
LIMITS = (2.4, 2.8, 3.2, 3.6, 4.0)


class Example(NamedTuple):
    prompt: dict
    signs: Signs
    is_right: bool


def examples_of(projects, prompts, scratch):
    seen = []
    signs_of = Similarity.signs_of

    def recorded(similarity, session, quote, terms):
        seen.append((session.number, signs_of(similarity, session, quote, terms)))
        return NO_SIGNS  # So the prompt is also tried in its second way.

    with patch.multiple(Similarity, signs_of=recorded, may_convince=lambda _: True):
        for prompt, memex in replay(projects, prompts, scratch):
            seen.clear()
            memex.recall(HookEvent("prompt", prompt["sessionId"], prompt["cwd"], prompt["prompt"]))
            with memex.reading() as db:
                ids = dict(db.execute("SELECT number, id FROM sessions").fetchall())
            for number, signs in seen:
                yield Example(prompt, signs, ids[number] in prompt.get("relevant", ()))


def fit(examples):
    """Newton steps. The last coefficient is the intercept, which is free and gives way to the limit."""
    features = np.array([[*example.signs, 1] for example in examples], dtype=float)
    answers = np.array([example.is_right for example in examples])
    importance = np.array([example.prompt.get("importance", 1) for example in examples])
    start = np.array([*WEIGHTS, 0]) * LOG_ODDS
    penalty = np.diag([PENALTY] * len(WEIGHTS) + [0])
    weights = start.copy()
    for _ in range(STEPS):
        chances = 1 / (1 + np.exp(-features @ weights))
        gradient = features.T @ (importance * (answers - chances)) - penalty @ (weights - start)
        curvature = (features.T * importance * chances * (1 - chances)) @ features + penalty
        weights += np.linalg.solve(curvature, gradient) / 2
    return Signs(*(round(float(weight) / LOG_ODDS, 1) for weight in weights[:-1]))


def best_of_each_prompt(examples, fitted_to):
    """As (sum, example). `fitted_to` gives the weights for the examples of the other developers."""
    best = {}
    for person in {example.prompt["person"] for example in examples}:
        weights = fitted_to([example for example in examples if example.prompt["person"] != person])
        own = [example for example in examples if example.prompt["person"] == person]
        for example in sorted(own, key=lambda example: np.dot(weights, example.signs)):
            best[id(example.prompt)] = np.dot(weights, example.signs), example
    return list(best.values())


def print_limits(examples, prompts):
    deserving = sum(prompt["expect"] == "recall" for prompt in prompts)
    print(f"| Weights | Limit | Right session, of {deserving} | Needless, of {len(prompts) - deserving} |")
    print("|---|---|---|---|")
    for name, fitted_to in (("today's", lambda _: WEIGHTS), ("new", fit)):
        best = best_of_each_prompt(examples, fitted_to)
        for limit in LIMITS:
            sent = [example for total, example in best if total >= limit]
            right = sum(example.is_right for example in sent)
            needless = sum(example.prompt["expect"] == "silent" for example in sent)
            print(f"| {name} | {limit} | {right} | {needless} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", type=Path, help="a history, laid out like ~/.claude/projects")
    parser.add_argument("prompts", type=Path, help="labels of ordinary prompts")
    parser.add_argument("hard", type=Path, help="labels of prompts that were picked as hard cases")
    parser.add_argument("--blind", nargs="*", default=[], metavar="PERSON", help="leave out their hard cases")
    options = parser.parse_args()
    prompts = read_cases(options.prompts) + [
        label | {"importance": HARD_CASE} if label["expect"] == "silent" else label
        for label in read_cases(options.hard)
        if label["person"] not in options.blind
    ]
    with tempfile.TemporaryDirectory() as scratch:
        isolate(scratch)
        prompts = with_their_text(prompts, options.projects, Path(scratch))
        examples = list(examples_of(options.projects, prompts, Path(scratch)))
    print_limits(examples, prompts)
    print(fit(examples))


if __name__ == "__main__":
    main()
