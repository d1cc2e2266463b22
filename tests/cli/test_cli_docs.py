"""Keeps docs/cli.md and --help true."""

import re
import shlex
from pathlib import Path

import click
import pytest

from datasette_memex.cli.main import COMMANDS, cli
from datasette_memex.sources.registry import SOURCES

DOCS = Path(__file__).parents[2] / "docs"
SECTIONS = dict(
    re.findall(r"^##+ ([^\n]+)\n(.*?)(?=^##|\Z)", (DOCS / "cli.md").read_text(encoding="utf-8"), re.M | re.S)
)


def command_named(name):
    return cli.get_command(click.Context(cli), name)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_documented_with_exactly_its_options(name):
    section = SECTIONS[f"memex {name}"]
    if "(#filters)" in section:
        section += SECTIONS["Filters"]
    if "but the one for a file" in section:
        section = section.replace("`--file", "")
    options = [option for option in command_named(name).params if isinstance(option, click.Option)]
    real = {flag for option in options if not option.hidden for flag in option.opts + option.secondary_opts}
    assert set(re.findall(r"`(--?[a-z][a-z-]*)", section)) == real


def test_no_other_command_is_documented():
    assert {heading.removeprefix("memex ") for heading in SECTIONS if heading.startswith("memex ")} == set(
        COMMANDS
    )


@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_in_help_parse(name):
    command = command_named(name)
    for example in re.findall(rf"^\s+memex {name} (.+?)(?:  .*| [|>].*)?$", command.help, re.M):
        command.make_parser(click.Context(command, **command.context_settings)).parse_args(
            shlex.split(example)
        )


def test_each_source_is_documented():
    page = (DOCS / "sources.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `([\w-]+)` \| (\w+(?: \w+)*) \|", page, re.M)) - {("source", "Agent")} == {
        (name, source.label) for name, source in SOURCES.items()
    }
