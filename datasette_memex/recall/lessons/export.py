"""Keeps a project's lessons in one marked block of an instruction file."""

import os
import re
import shutil
import sqlite3
from pathlib import Path

from ...archive.durable import replacing, writing
from ...config import Config, Home, Redaction
from ...errors import BadRequest
from ...ingest.lessons.wording import without_homes
from ...ingest.redact import load_redactor
from ...models.lessons import LONGEST_LESSON, LessonExport
from ...models.recall import HookEvent
from ...text.encoding import encoding_of
from ..drafts import quoted
from ..recollection import Recollection
from .book import known_lessons, place_of
from .instructions import Instructions
from .telling import may_volunteer

_BEGIN = "<!-- memex:lessons:begin (written by `memex lessons export`, which replaces this block) -->"
_END = "<!-- memex:lessons:end -->"
_MARK = re.compile(r"^\ufeff?[ \t]*(<!-- memex:lessons:(begin|end)\b[^\r\n]*?-->)", re.MULTILINE)
_FENCED = re.compile(
    r"^\ufeff? {0,3}(`{3,}+(?![^\n]*`)|~{3,}+).*?\n {0,3}\1[`~]*[ \t]*\r?$", re.MULTILINE | re.DOTALL
)
_UNDECODED = re.compile("[\udc80-\udcff]")


def export_lessons(db: sqlite3.Connection, home: Home, config: Config, path: Path, cwd: str) -> LessonExport:
    """Every byte outside the block stays as it is.

    Raises `BadRequest` if the marks do not pair, if the lessons cannot be written in the file's encoding, or
    if a folder that is no project would empty the block.
    """
    path = path.resolve()  # CLAUDE.md is often a link to AGENTS.md.
    if path.exists() and not path.is_file():
        raise BadRequest("lessons.not_a_file", path=path)
    with writing(path):
        old = path.read_bytes() if path.exists() else b""
    encoding = _lossless_encoding(old)
    try:
        text = old.decode(encoding, "surrogateescape")
    except UnicodeError as error:
        raise BadRequest("lessons.not_a_file", path=path) from error
    newline = "\r\n" if "\r\n" in text else "\n"
    before, after = _around_block(text, newline, path)
    recollection = Recollection(db, home, config, HookEvent("start", "", cwd))
    lines = _lesson_lines(recollection, apart_from=before + after)
    block = newline.join([_BEGIN, "## Lessons from earlier sessions", "", *lines, _END])
    # No bytes say which older encoding it is, but ASCII is the same in all of them.
    if _UNDECODED.search(before + after):
        block = block.replace("…", "...")
        if not block.isascii():
            raise BadRequest("lessons.other_encoding", path=path)
    has_block = bool(_marks(text))
    if has_block and not lines and not _is_a_project(recollection):
        raise BadRequest("lessons.no_project_to_export", folder=cwd, path=path)
    new = f"{before}{block}{after}".encode(encoding, "surrogateescape") if lines or has_block else old
    if new != old:
        _write(path, new)
    return LessonExport(str(path), len(lines), changed=new != old)


def _lesson_lines(recollection: Recollection, *, apart_from: str) -> list[str]:
    """The project's active lessons. Those of this machine or of all projects are not a teammate's."""
    db, context, cwd = recollection.db, recollection.context, recollection.event.cwd
    held = Instructions({"file": apart_from})
    # The file is shared, so secrets are left out even where the index keeps them.
    redactor = load_redactor(context.archive, Redaction(patterns=context.config.redact.patterns))
    lessons = known_lessons(db, context, place_of(db, cwd), active_only=True)
    # By kind and text, so that a changed ranking does not change the file.
    chosen = sorted(
        (each.kind, each.text)
        for each in lessons
        if each.scope == "project" and may_volunteer(recollection, each) and not held.holder_of(each)
    )
    texts = (
        without_homes(redactor.text(text).replace(os.path.expanduser("~") + os.sep, "~/"))
        for _, text in chosen
    )
    return [f"- {quoted(text, LONGEST_LESSON).replace('<!--', '&lt;!--')}" for text in texts]


def _is_a_project(recollection: Recollection) -> bool:
    place = place_of(recollection.db, recollection.event.cwd)
    lessons = known_lessons(recollection.db, recollection.context, place)
    return place.project is not None or any(lesson.scope == "project" for lesson in lessons)


def _lossless_encoding(data: bytes) -> str:
    """One that reads a byte-order mark as a character, so that it is written back as it was."""
    encoding = encoding_of(data).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        return f"{encoding}-le" if data.startswith(b"\xff\xfe") else f"{encoding}-be"
    return encoding


def _marks(text: str) -> list[re.Match[str]]:
    """Those in a code fence are only shown."""
    fences = [range(*fence.span()) for fence in _FENCED.finditer(text)]
    return [mark for mark in _MARK.finditer(text) if not any(mark.start() in fence for fence in fences)]


def _around_block(text: str, newline: str, path: Path) -> tuple[str, str]:
    marks = _marks(text)
    if not marks:
        has_last_newline = text.endswith("\n")
        gap = "" if not text.strip("\ufeff") else newline * (1 if has_last_newline else 2)
        return text + gap, newline
    if [mark[2] for mark in marks] != ["begin", "end"]:
        raise BadRequest("lessons.broken_block", path=path)
    return text[: marks[0].start(1)], text[marks[1].end(1) :]


def _write(path: Path, data: bytes) -> None:
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()  # A new file gets the usual permissions, not the archive's private ones.
    with replacing(path) as file:
        file.write(data)
        shutil.copymode(path, file.name)
