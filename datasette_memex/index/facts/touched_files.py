"""The files that each call read or edited."""

from collections.abc import Iterable, Sequence

from ...sources.edits import shell_edits
from ...text.paths import base_name
from .base import Call, Fact, Row, Table

# The first migration made the table. `call_id` finds the file's recorded text in the archive.
_SQL = "ALTER TABLE touched_files ADD COLUMN call_id TEXT;"


class TouchedFiles(Fact):
    table = Table("touched_files", ("tool_call_id",), migration=2, sql=_SQL)

    shell_folder: str = ""

    def called(self, call: Call) -> Sequence[Row]:
        return _rows(call, call.facts.files, edited=call.facts.edits) if call.facts.files else ()

    def returned(self, call: Call) -> Sequence[Row]:
        facts = call.facts
        if facts.edits and call.row.failed:
            return _rows(call, facts.files, edited=False)
        if facts.edits and call.details.file_texts:
            return _rows(call, facts.files, edited=True, call_id=call.id)
        folder = self.shell_folder or facts.folder
        self.shell_folder = call.details.cwd or self.shell_folder
        if "<<" in facts.command and _has_written(call):
            return _rows(call, [edit.path for edit in shell_edits(facts.command, folder)], edited=True)
        return ()


def _has_written(call: Call) -> bool:
    """A command that begins by writing a file has done so even if a later step fails."""
    if not call.row.failed:
        return True
    return call.facts.command.startswith("cat ") and (call.row.output or b"").startswith(b"Exit code")


def _rows(call: Call, paths: Iterable[str], *, edited: bool, call_id: str | None = None) -> list[Row]:
    place = call.row.place
    return [(place, path.replace("\\", "/"), base_name(path).lower(), edited, call_id) for path in paths]
