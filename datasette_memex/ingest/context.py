"""What every step of a sync needs to know."""

import os
from fnmatch import fnmatchcase

from ..config import Config
from ..errors import Unavailable
from ..paths import path_key, project_key
from ..sources.base import Source
from ..sources.original import OriginalSource
from ..sources.registry import SOURCES
from ..store.archive import Archive, digest
from .redact import Redactor

ORIGINAL = OriginalSource()


def source_named(name: str) -> Source:
    if source := ORIGINAL if name == ORIGINAL.name else SOURCES.get(name):
        return source
    raise Unavailable(f"The archive holds sessions from {name!r}, which takes a newer Memex. Upgrade Memex.")


class Context:
    def __init__(self, archive: Archive, config: Config) -> None:
        self.archive = archive
        self.config = config
        self.redactor = Redactor(config.redact)
        self.forgotten = archive.forgotten()
        self._exclude = [path_key(os.path.expanduser(pattern)).casefold() for pattern in config.exclude]

    def is_forgotten(self, *sessions: str | None) -> bool:
        return bool(self.forgotten) and any(
            digest(session) in self.forgotten for session in sessions if session
        )

    def is_excluded(self, cwd: str) -> bool:
        """A pattern matches a folder's whole path or its name, and takes in everything below that folder."""
        if not (self._exclude and cwd):
            return False
        parts = project_key(cwd).casefold().split("/")
        names = [*parts, *("/".join(parts[:end]) for end in range(1, len(parts) + 1))]
        return any(
            name == pattern or fnmatchcase(name, pattern) for name in names for pattern in self._exclude
        )
