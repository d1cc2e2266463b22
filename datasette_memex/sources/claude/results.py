"""What a tool's result holds, in its text and in the structured copy beside it."""

import re
from functools import partial
from typing import Any

from msgspec import Raw

from ...text.paths import base_name
from ..details import Details, FileTexts
from ..fields import dict_of, json_in, list_of
from ..records import text_of
from .prompts import texts_in, without_reminders
from .records import Block, Record

_MOVED_OUTPUT = re.compile(r"\s*<persisted-output>.{0,200}?saved to: ([^\n]+)", re.DOTALL)


def output_of(block: Block) -> str:
    content = block.content
    if isinstance(content, str):
        return without_reminders(content)
    has_image = any(dict_of(part).get("type") == "image" for part in list_of(content))
    return without_reminders("\n".join(texts_in(content))) or "[image]" * has_image


def moved_to(output: str) -> str:
    """The attachment that holds an output which was too large for the transcript, or ''."""
    moved = _MOVED_OUTPUT.match(output)
    # The path is from the machine that wrote it, and is never opened.
    return f"tool-results/{base_name(moved[1].strip())}" if moved else ""


def structured(result: Raw) -> dict[str, Any]:
    return dict_of(json_in(bytes(result)))


def details_of(record: Record, block: Block) -> Details:
    texts = partial(_file_texts, record.tool_use_result) if not block.is_error else None
    return Details(cwd=text_of(record.cwd), file_texts=texts)


def _file_texts(result: Raw) -> FileTexts:
    fields = structured(result)
    if fields.get("type") == "create":
        return FileTexts(before="")
    before = fields.get("originalFile", fields.get("originalFileContents"))
    return FileTexts(before=before if isinstance(before, str) else None)
