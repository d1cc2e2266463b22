"""Registering the bridge with a coding agent, through that agent's own command."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from ..errors import Unavailable

NAME = "memex"
_SECONDS = 120
_REMOTE_VARIABLES = ("MEMEX_URL", "MEMEX_TOKEN")
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
_FOLDER_VARIABLES = ("MEMEX_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME")


@dataclass(frozen=True)
class Entry:
    """How a client launches the bridge."""

    command: list[str]
    variables: dict[str, str]

    def as_json(self) -> str:
        server = {"command": self.command[0], "args": self.command[1:], "env": self.variables}
        shown = {key: value for key, value in server.items() if value}
        return json.dumps({"mcpServers": {NAME: shown}}, indent=2, ensure_ascii=False)

    def as_toml(self) -> str:
        def text(value: object) -> str:
            return json.dumps(value, ensure_ascii=False)

        lines = [
            f"[mcp_servers.{NAME}]",
            f"command = {text(self.command[0])}",
            f"args = {text(self.command[1:])}",
        ]
        return "\n".join([*lines, *(f"env.{name} = {text(value)}" for name, value in self.variables.items())])

    def without_secrets(self) -> "Entry":
        hidden = {"MEMEX_TOKEN": "YOUR_TOKEN"} if "MEMEX_TOKEN" in self.variables else {}
        return Entry(self.command, self.variables | hidden)


@dataclass(frozen=True)
class Client:
    program: str
    label: str
    scope: tuple[str, ...]
    separator: tuple[str, ...]  # between the options and the bridge's command
    settings_file: str | None  # where the entry can be added by hand

    def add_arguments(self, entry: Entry) -> list[str]:
        # Claude Code's --env takes any number of values, so the name goes before it.
        variables = [word for pair in entry.variables.items() for word in ("--env", "=".join(pair))]
        return ["mcp", "add", *self.scope, NAME, *variables, *self.separator, *entry.command]

    def remove_arguments(self) -> list[str]:
        return ["mcp", "remove", *self.scope, NAME]

    def is_installed(self) -> bool:
        return shutil.which(self.program) is not None

    def register(self, entry: Entry) -> None:
        failure = self._run(self.add_arguments(entry))
        if failure and "already exists" in failure.lower():
            failure = self._run(self.remove_arguments()) or self._run(self.add_arguments(entry))
        if failure:
            command = self.command_line(self.add_arguments(entry.without_secrets()))
            raise Unavailable("install.add_refused", client=self.label, reason=failure, command=command)

    def unregister(self) -> bool:
        """False if there was no entry."""
        failure = self._run(self.remove_arguments())
        if failure and not any(words in failure.lower() for words in ("mcp server", "not found")):
            raise Unavailable("install.remove_refused", client=self.label, reason=failure)
        return not failure

    def command_line(self, arguments: list[str]) -> str:
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        return join([self.program, *arguments])

    def _run(self, arguments: list[str]) -> str | None:
        """What went wrong, or None."""
        try:
            done = subprocess.run(
                [shutil.which(self.program) or self.program, *arguments],  # `which` finds claude.cmd too
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return f"`{self.program}` did not finish in {_SECONDS} seconds."
        except OSError as error:
            return f"`{self.program}` cannot be run ({error.strerror})."
        output = f"{done.stdout}\n{done.stderr}".strip()
        return (output or f"exit status {done.returncode}") if done.returncode else None


CLIENTS = {
    client.program: client
    for client in (
        Client("claude", "Claude Code", ("--scope", "user"), ("--",), None),
        Client("codex", "Codex CLI", (), ("--",), "~/.codex/config.toml"),
        Client("gemini", "Gemini CLI", ("--scope", "user"), (), "~/.gemini/settings.json"),
    )
}


def own_command(script: str, module: str) -> list[str]:
    """By absolute path, since a client's PATH may lack this installation."""
    folders = [str(Path(sys.argv[0]).resolve().parent)] if Path(sys.argv[0]).stem == "memex" else []
    found = shutil.which(script, path=os.pathsep.join([*folders, sysconfig.get_path("scripts")]))
    return [os.path.abspath(found)] if found else [sys.executable, "-P", "-m", module]


def bridge_entry() -> Entry:
    """Carries the settings now in force, since some clients pass no environment on."""
    if os.environ.get("MEMEX_URL"):
        variables = _given(_REMOTE_VARIABLES) | _given_paths(_CERTIFICATE_VARIABLES)
    else:
        variables = _given_paths(_FOLDER_VARIABLES)
    return Entry(own_command("memex-mcp", "memex_mcp_bridge"), variables)


def _given(names: tuple[str, ...]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def _given_paths(names: tuple[str, ...]) -> dict[str, str]:
    return {name: str(Path(path).expanduser().absolute()) for name, path in _given(names).items()}
