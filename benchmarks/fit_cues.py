"""Fits the weights of the words that mark a standing rule, and writes languages/cues.txt.

Two logistic regressions share the cues: one for a sentence that states a rule, and one for the clauses of
such a sentence that belong to the rule. The sentences are those of rules/*.txt, where ⟦ and ⟧ enclose each
rule, and what people really typed in a history, which counts as having none. See docs/lessons.md.
"""

import argparse
import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from recall import isolate
from retrieval import read_cases

from datasette_memex import Memex
from datasette_memex.ingest.derive.facts.sayings import OWN_ORIGINS, own_prose, read_sentences
from datasette_memex.languages import cues

FOLDER = Path(__file__).with_name("rules")
RULE = re.compile("⟦(.*?)⟧")
TYPED = f"""
SELECT session_id, timestamp, content, cwd FROM messages JOIN sessions ON sessions.id = session_id
WHERE origin IN {OWN_ORIGINS} AND parent_id IS NULL ORDER BY timestamp
"""
LEAST_USES_OF_A_WORD = 10  # Rarer ones are mostly names, which are learnt as one unknown word.
LEAST_USES_OF_A_CUE = 3
TYPED_WEIGHT = 6  # Real prompts are few here, and in use nearly all of them hold no rule.
PENALTY = 0.15  # on the squares of the weights
STEPS = 600
RATE = 0.1


class Example(NamedTuple):
    code: str
    clauses: list[str]
    in_rule: list[bool]  # for each clause


def examples_in(prompt, rules=()):
    for sentence in read_sentences(own_prose(prompt)):
        clauses = [clause for clause in sentence.clause_texts if clause.strip()]
        if sentence.code in cues.LANGUAGES and clauses:
            yield Example(sentence.code, clauses, [is_part_of(clause, rules) for clause in clauses])


def is_part_of(clause, rules):
    """A rule may begin inside a clause, after a "btw"."""
    bare = clause.strip(" .!?。！？")
    half = len(bare) // 2
    return any(bare[: half + 1] in rule or bare[half:] in rule or rule in bare for rule in rules)


def written_examples():
    for path in sorted(FOLDER.glob("*.txt")):
        for line in path.read_text(encoding="utf-8").splitlines():
            yield from examples_in(RULE.sub(r"\1", line), RULE.findall(line))


def typed_examples(projects, left_out):
    """Without the prompts that team.jsonl lists as perhaps holding a rule."""
    with_rules = {(label["sessionId"], label["timestamp"]) for label in read_cases(FOLDER / "team.jsonl")}
    with tempfile.TemporaryDirectory() as scratch:
        isolate(scratch)
        with Memex() as memex:
            memex.sync([projects])
            with memex.reading() as db:
                rows = db.execute(TYPED).fetchall()
    prompts = dict.fromkeys(
        content
        for session, timestamp, content, cwd in rows
        if (session, timestamp) not in with_rules and set(left_out).isdisjoint(cwd.split("/"))
    )
    return [example for prompt in prompts for example in examples_in(prompt)]


def fit(cue_sets, answers, names):
    """By Adam's steps. A cue that leans clearly to one side is scaled up, and so penalised less."""
    column_of = {name: column for column, name in enumerate(names)}
    entries = [(row, column_of[cue]) for row, each in enumerate(cue_sets) for cue in each if cue in column_of]
    rows, columns = np.array(sorted(entries)).T
    answers = np.array(answers)
    uses = [1 + np.bincount(columns[answers[rows] == side], minlength=len(names)) for side in (True, False)]
    scale = np.sqrt(np.abs(np.log(uses[0] / uses[0].sum() / (uses[1] / uses[1].sum()))))
    values = np.array([cues.damping_of(len(each)) for each in cue_sets])[rows] * scale[columns]
    weights, mean, spread = np.zeros((3, len(names) + 1))  # The last is the bias.
    for step in range(STEPS):
        scores = np.bincount(rows, values * weights[columns], len(answers)) + weights[-1]
        errors = 1 / (1 + np.exp(-scores)) - answers
        gradient = np.bincount(columns, values * errors[rows], len(names)) + PENALTY * weights[:-1]
        gradient = np.append(gradient, errors.sum())
        mean, spread = 0.9 * mean + 0.1 * gradient, 0.99 * spread + 0.01 * gradient**2
        weights -= RATE * (1 - step / STEPS) * mean / (np.sqrt(spread) + 1e-8)
    return np.rint(np.append(weights[:-1] * scale, weights[-1]) * cues.UNIT).astype(int)


def fitted_lines(written, typed):
    """Only the written sentences give cues, so that no word of anybody's history is shipped."""
    uses = Counter(word for each in written for word in set(cues.tokens_of(" ".join(each.clauses))))
    known = {word for word, count in uses.items() if count >= LEAST_USES_OF_A_WORD and word.isascii()}
    examples = written + typed * TYPED_WEIGHT
    of_clauses = [[cues.cues_of(clause, each.code, known) for clause in each.clauses] for each in examples]
    of_sentences = [set().union(*each) for each in of_clauses]
    uses = Counter(cue for each in of_sentences[: len(written)] for cue in each)
    names = sorted(known.union(cue for cue, count in uses.items() if count >= LEAST_USES_OF_A_CUE))
    sentence_weights = fit(of_sentences, [any(each.in_rule) for each in examples], names)
    parts = [
        pair
        for example, cue_sets in zip(examples, of_clauses, strict=True)
        if any(example.in_rule)
        for pair in zip(cue_sets, example.in_rule, strict=True)
    ]
    clause_weights = fit(*zip(*parts, strict=True), names)
    yield "cue\tsentence\tclause"
    for row in zip([*names, cues.BIAS], sentence_weights, clause_weights, strict=True):
        yield "\t".join(map(str, row))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", type=Path, help="`team`, laid out like ~/.claude/projects")
    parser.add_argument(
        "--skip", nargs="*", default=[], metavar="PERSON", help="leave out, to measure on them"
    )
    options = parser.parse_args()
    lines = fitted_lines(list(written_examples()), typed_examples(options.projects, options.skip))
    cues.WEIGHTS_FILE.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
