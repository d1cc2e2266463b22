"""Makes a command that ran in one folder fit to be told in another."""

import re

from ...text.paths import project_path

_HOME = re.compile(
    r"(?<![\w.:@-])(?:/Users|/home|[A-Za-z]:[\\/]Users)[\\/][^\\/\s\"'`]+"
    r"(?:(?: [A-Z]\w+)+(?=\\))?"  # On Windows it may be a full name.
)


def portable(text: str, cwd: str) -> str:
    """Paths in the project become relative, and those in a home folder start with `~`."""
    for folder in dict.fromkeys(filter(None, (cwd.rstrip("/\\"), project_path(cwd)))):
        if len(folder) > 1 and folder in text:
            path = re.escape(folder)
            text = re.sub(rf"cd \"?{path}[/\\]?\"? && ", "", text)
            text = re.sub(rf"(?<![\w/.:-]){path}(?:[/\\](?=[\w.])|(?![\w.-]))", _relative, text)
    return text if re.search(r"\b(?:ssh|docker) ", text) else without_homes(text)


def _relative(folder: re.Match[str]) -> str:
    return "./" if folder[0].endswith(("/", "\\")) else "."


def without_homes(text: str) -> str:
    return _HOME.sub("~", text)
