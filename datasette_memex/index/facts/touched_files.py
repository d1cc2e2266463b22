"""The files that each call read or edited."""

from collections.abc import Sequence

from ...text.paths import base_name
from .base import Call, Fact, Row, Table


class TouchedFiles(Fact):
    table = Table("touched_files", ("tool_call_id",), migration=1)  # Its SQL is in `schema.py`.

    def called(self, call: Call) -> Sequence[Row]:
        return _rows(call, edited=call.facts.edits)

    def returned(self, call: Call) -> Sequence[Row]:
        return _rows(call, edited=False) if call.row.failed else ()


def _rows(call: Call, *, edited: bool) -> list[Row]:
    place = call.row.place
    return [(place, path.replace("\\", "/"), base_name(path).lower(), edited) for path in call.facts.files]
