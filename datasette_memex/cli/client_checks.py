"""Checks on Claude Code's own settings. They are only read."""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..config import Home
from ..errors import Unavailable
from ..sources.fields import dict_of
from ..text.encoding import decode
from .findings import Finding
from .output import counted

_DEFAULT_RETENTION_DAYS = 30
_SHORT_RETENTION_DAYS = 7


def _claude_file(name: str, default_folder: str) -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or default_folder).expanduser() / name


def _settings_path() -> Path:
    return _claude_file("settings.json", "~/.claude")


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict_of(json.loads(decode(path.read_bytes()).strip() or "{}")) if path.is_file() else {}
    except (ValueError, RecursionError) as error:
        raise Unavailable("install.not_json", path=path, reason=str(error)) from error


def _memex_entries(table: Any) -> list[dict[str, Any]]:
    servers = dict_of(dict_of(table).get("mcpServers"))
    return [
        dict_of(entry)
        for name, entry in servers.items()
        if name == "memex" or any(word in json.dumps(entry) for word in ("memex-mcp", "memex_mcp_bridge"))
    ]


def check_registration(home: Home) -> Iterator[Finding]:
    path = _claude_file(".claude.json", "~")
    registry, settings = _read(path), _read(_settings_path())
    for_user = _memex_entries(registry)
    projects = [
        folder for folder, table in dict_of(registry.get("projects")).items() if _memex_entries(table)
    ]
    plugins = dict_of(settings.get("enabledPlugins"))
    as_plugin = any(name.startswith("memex@") and enabled for name, enabled in plugins.items())
    if _memex_entries(settings):
        works = for_user or as_plugin
        yield Finding(
            "registration",
            "warning" if works else "fault",
            f"{_settings_path()} lists Memex under mcpServers, which Claude Code never reads there",
            "Remove that entry." if works else "Remove that entry and run `memex install`.",
        )
    if for_user:
        yield _check_entry(home, path, for_user[0])
    elif as_plugin:
        yield _check_entry(home, _settings_path(), {"command": "memex-mcp"})
    else:
        detail = (
            f"only for {', '.join(projects)}" if projects else f"not registered with Claude Code in {path}"
        )
        yield Finding(
            "registration", "warning", detail, "Run `memex install` to register it for every project."
        )


def _check_entry(home: Home, path: Path, entry: dict[str, Any]) -> Finding:
    command, environment = str(entry.get("command") or ""), dict_of(entry.get("env"))
    if not shutil.which(os.path.expandvars(command)):
        detail = f"{path} starts {command or 'nothing'}, which is not a program here"
        return Finding("registration", "fault", detail, "Run `memex install` again.")
    its_home = Path(str(environment.get("MEMEX_HOME") or home.path)).expanduser()
    if its_home.resolve() != home.path.resolve():
        detail = f"Claude Code uses the data folder {its_home}, and this shell {home.path}"
        return Finding(
            "registration", "warning", detail, "Set MEMEX_HOME to match, or run `memex install` again."
        )
    return Finding("registration", "ok", f"{command}, in {path}")


def check_retention(home: Home) -> Iterator[Finding]:
    path = _settings_path()
    days = _read(path).get("cleanupPeriodDays", _DEFAULT_RETENTION_DAYS)
    remedy = f'Set "cleanupPeriodDays": 365 in {path}.'
    if isinstance(days, bool) or not isinstance(days, int) or days < 1:
        detail = f"cleanupPeriodDays is {json.dumps(days)}, so Claude Code may keep no transcripts"
        yield Finding("retention", "fault", detail, remedy)
        return
    detail = f"Claude Code deletes transcripts after {counted(days, 'day')} (cleanupPeriodDays)"
    if days < _SHORT_RETENTION_DAYS:
        yield Finding("retention", "warning", detail, f"Memex keeps only what it has seen by then. {remedy}")
    else:
        yield Finding("retention", "ok", f"{detail}; Memex keeps those it has seen")
