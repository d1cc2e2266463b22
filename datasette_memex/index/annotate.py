"""Sets a session's summary and tags: first in the archive, then in the index."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from ..archive.annotations import Annotation, Author, Change, merge_annotations, read_annotation
from ..archive.folder import Archive
from ..archive.locks import locked
from ..config import Config, Home
from ..errors import BadRequest
from ..query.filters import standard_tag
from ..text.times import now
from ..wire import arguments as read
from . import database
from .context import Context
from .run import index_annotation
from .writer import Writer

_LONGEST_SUMMARY = 2000
_LONGEST_TAG = 60
_MOST_TAGS = 30


def annotate(
    home: Home, config: Config, path: Path, session: str, arguments: read.Arguments, by: Author
) -> None:
    """An empty `summary` given as such takes back the one that was set."""
    archive, at = Archive(home.archive), now()
    archive.check_format()
    context, change = Context(archive, config), Annotation(session)
    summary = read.text(arguments, "summary", longest=_LONGEST_SUMMARY)
    added, removed = _tags(arguments, "addTags"), _tags(arguments, "removeTags")
    if not (added or removed or arguments.get("summary") is not None):
        raise BadRequest("There is nothing to change. Give summary, addTags or removeTags.")
    with locked(home, "annotations"):
        old = read_annotation(archive, session)
        if summary or (arguments.get("summary") is not None and old.summary):
            change.summary = Change(summary, by, at)
        if by == "model":  # Generated tags replace those generated before.
            removed += [
                tag for tag, old_change in old.tags.items() if old_change.by == by and tag not in added
            ]
        change.tags = {tag: Change(tag not in removed, by, at) for tag in added + removed}
        if len({*old.current_tags(), *added}.difference(removed)) > _MOST_TAGS:
            raise BadRequest(f"A session can have {_MOST_TAGS} tags. Remove some first.")
        [annotation] = merge_annotations(archive, [change])
        try:
            with closing(database.connect_for_writing(path)) as db:
                writer = Writer(db, archive)
                index_annotation(context, writer, annotation)
                writer.commit()
        except sqlite3.Error as error:
            raise database.explain(error, path) from error


def _tags(arguments: read.Arguments, name: str) -> list[str]:
    """A list, a JSON list, or text with commas."""
    value = arguments.get(name) or []
    if isinstance(value, str):
        try:
            value = json.loads(value) if value.startswith("[") else value.replace("，", ",").split(",")
        except (ValueError, RecursionError):
            value = None
    if not isinstance(value, list | tuple):
        raise BadRequest(f"{name} must be a list of tags.")
    tags = (standard_tag(read.text({"A tag": tag}, "A tag", longest=_LONGEST_TAG)) for tag in value)
    return [tag for tag in tags if tag]
