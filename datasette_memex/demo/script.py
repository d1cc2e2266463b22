"""Reads the sample's scripts. The top of `english.txt` describes their form."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files

_SCRIPTS = ("english.txt", "chinese.txt", "routine.txt")
_DIRECTIVE = re.compile(r"^@(\w+) ?(.*)\n?", re.MULTILINE)
_VARIABLE = re.compile(r"%(\d)%")


@dataclass(frozen=True)
class Step:
    kind: str
    argument: str
    body: str

    @property
    def text(self) -> str:
        return f"{self.argument}\n{self.body}".strip()


@dataclass(frozen=True)
class Scene:
    """One session."""

    days_ago: int
    project: str
    branch: str
    title: str
    steps: list[Step]


def read_scenes() -> Iterator[Scene]:
    for name in _SCRIPTS:
        script = (files(__package__) / name).read_text(encoding="utf-8")
        for section in script.split("\n@session ")[1:]:
            template, *takes = section.split("\n@take ")
            for take in takes or [""]:
                values = [value.strip() for value in take.split("|")]
                yield _scene(_fill(template, values))


def _fill(template: str, values: list[str]) -> str:
    return _VARIABLE.sub(lambda variable: values[int(variable[1])], template)


def _scene(text: str) -> Scene:
    heading, *parts = _DIRECTIVE.split(text)
    days_ago, project, branch, title = (value.strip() for value in heading.split("|"))
    steps = [Step(parts[at], parts[at + 1], parts[at + 2].rstrip("\n")) for at in range(0, len(parts), 3)]
    return Scene(int(days_ago), project, branch, title, steps)
