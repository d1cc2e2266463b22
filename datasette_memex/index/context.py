"""What every step of a sync needs to know."""

import os
import re
from fnmatch import fnmatchcase

from ..archive.folder import Archive, digest, is_forgotten
from ..archive.log import Origin
from ..config import Config
from ..errors import Unavailable
from ..sources.base import Source
from ..sources.registry import ALL_SOURCES
from ..text.paths import folder_hash, path_key
from .redact import Redactor


def source_named(name: str) -> Source:
    if name not in ALL_SOURCES:
        raise Unavailable("storage.newer_source", source=name)
    return ALL_SOURCES[name]


class Context:
    def __init__(self, archive: Archive, config: Config) -> None:
        self.archive = archive
        self.config = config
        self.redactor = Redactor(config.redact)
        self.forgotten = archive.forgotten()
        patterns = [os.path.expanduser(pattern.strip()) for pattern in config.exclude if pattern.strip()]
        self._exclude = [path_key(pattern).casefold() for pattern in patterns]
        # Some agents record only a hash of the working directory.
        self._exclude += [folder_hash(path.rstrip("\\/")) for path in patterns]

    def is_forgotten(self, *sessions: str | None) -> bool:
        return bool(self.forgotten) and any(
            digest(session) in self.forgotten for session in sessions if session
        )

    def is_file_forgotten(self, origin: Origin) -> bool:
        return bool(self.forgotten) and is_forgotten(origin, self.forgotten)

    def is_excluded(self, cwd: str) -> bool:
        """A pattern matches a folder's whole path or the end of it, and takes in everything below it."""
        if not (self._exclude and cwd):
            return False
        path = f"/{path_key(cwd).casefold()}/"
        return any(f"/{pattern}/" in path or fnmatchcase(path, f"*/{pattern}/*") for pattern in self._exclude)

    def may_be_excluded(self, folder: str) -> bool:
        """Judge by a Claude Code project folder's name, which has dashes for all but letters and digits."""
        patterns = (re.sub(r"[^a-z0-9*?]", "-", re.sub(r"\[.*?\]", "?", each)) for each in self._exclude)
        return any(fnmatchcase(f"-{folder.lower()}-", f"*-{pattern}-*") for pattern in patterns)
