"""Writes archived files back to where their agent looks for them."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from ..errors import Conflict, Unavailable
from .durable import replacing
from .log import CHUNK_BYTES, Opener


def place_below(root: Path, relative: str) -> Path:
    """An archive may come from anywhere, so its paths are not trusted."""
    parts = PurePosixPath(relative).parts
    if not parts or any(part in ("..", "/") or Path(part).name != part for part in parts):
        raise Unavailable("restore.outside", path=relative)
    return root.joinpath(*parts)


def put_back(files: Mapping[Path, Opener]) -> set[Path]:
    """Write the files that are missing, and return them. If any would overwrite another, write none.

    They get today's time, so that the agent's next clean-up does not remove them at once.
    """
    missing = {path for path in files if not os.path.lexists(path)}
    for path in files.keys() - missing:
        if not _starts_with(path, files[path]):
            raise Conflict("restore.in_the_way", path=path)
    for path in sorted(missing):
        with replacing(path) as file, files[path]() as archived:
            shutil.copyfileobj(archived, file, CHUNK_BYTES)
    return missing


def _starts_with(path: Path, open_archived: Opener) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file, open_archived() as archived:
        return all(file.read(len(data)) == data for data in iter(lambda: archived.read(CHUNK_BYTES), b""))
