"""A coding agent's own settings files: where they are, and reading and writing those in JSON."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..archive.durable import replacing
from ..errors import Unavailable
from ..text.encoding import decode

Json = dict[str, Any]


@dataclass(frozen=True)
class AgentFile:
    variable: str  # moves the folder
    default_folder: "str | AgentFile"
    name: str = ""

    @property
    def path(self) -> Path:
        default = self.default_folder if isinstance(self.default_folder, str) else self.default_folder.path
        return Path(os.environ.get(self.variable) or default).expanduser().absolute() / self.name


def read_text(path: Path) -> str:
    return decode(path.read_bytes(), errors="strict") if path.is_file() else ""


def read_json(path: Path) -> Json:
    """A missing or empty file has no settings."""
    try:
        settings = json.loads(read_text(path).strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise Unavailable("install.not_json", path=path, reason=str(error)) from error
    if not isinstance(settings, dict):
        raise Unavailable("install.not_an_object", path=path)
    return settings


def write_json(path: Path, settings: Json) -> None:
    path = path.resolve()  # It may be a link into a repository of dotfiles.
    text = json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))
        if path.exists():
            shutil.copymode(path, file.name)
