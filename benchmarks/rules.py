"""Measures which prompts of rules/cases.jsonl make an active rule. See docs/lessons.md."""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

from recall import isolate
from retrieval import read_cases

from datasette_memex import Memex

CASES = Path(__file__).with_name("rules") / "cases.jsonl"
PROJECT = "/work/shop"
KINDS = {"once": "Rules said once", "twice": "Rules said twice, in other words", "not": "No rule"}


def write_history(folder, prompts):
    """A session for each prompt, two days apart."""
    (folder / "-work-shop").mkdir(parents=True)
    for number, prompt in enumerate(prompts):
        session = f"00000000-0000-4000-8000-{number:012}"
        shared = {
            "sessionId": session,
            "cwd": PROJECT,
            "timestamp": f"2026-03-{10 + 2 * number}T09:00:00.000Z",
        }
        records = [
            shared | {"type": role, "uuid": f"{role}-{number}", "message": {"role": role, "content": text}}
            for role, text in (("user", prompt), ("assistant", "Done."))
        ]
        lines = "".join(json.dumps(record) + "\n" for record in records)
        (folder / "-work-shop" / f"{session}.jsonl").write_text(lines, encoding="utf-8")


def rules_after(prompts):
    with tempfile.TemporaryDirectory() as folder, Memex(Path(folder) / "memex") as memex:
        write_history(Path(folder) / "history", prompts)
        memex.sync([Path(folder) / "history"])
        return [lesson.text for lesson in memex.lessons(cwd=PROJECT, status="active").lessons]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=("tune", "test"), default="test")
    parser.add_argument("--show", action="store_true", help="print each mistake")
    options = parser.parse_args()
    cases = read_cases(CASES)
    counts = Counter()
    with tempfile.TemporaryDirectory() as home:
        isolate(home)
        for case in (case for case in cases if case["part"] == options.part):
            rules = rules_after(case["prompts"])
            is_told = any(case.get("key", "").lower() in rule.lower() for rule in rules)
            language = "en" if case["prompts"][0].isascii() else "zh"
            counts.update([(case["kind"], language), (case["kind"], language, is_told)])
            if options.show and is_told == (case["kind"] == "not"):
                print(case["prompts"], rules)
    print("| Prompts | Active, in English | In Chinese |\n|---|---|---|")
    for kind, name in KINDS.items():
        shares = [f"{counts[kind, language, True]} of {counts[kind, language]}" for language in ("en", "zh")]
        print("|", " | ".join([name, *shares]), "|")


if __name__ == "__main__":
    main()
