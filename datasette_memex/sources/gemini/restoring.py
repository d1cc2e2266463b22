"""Makes a restored chat outlast Gemini CLI's clean-up, which goes by the `lastUpdated` inside the chat."""

import io
import json
from datetime import UTC, datetime
from typing import IO, Any

from ...text.times import format_time, standard_time
from ..fields import dict_of, json_in

# Holds the time of the restore and the one that it replaced. Gemini CLI ignores keys that it does not know.
_RESTORED = "memexRestored"


def as_updated_now(file: IO[bytes], *, document: bool) -> IO[bytes]:
    data = file.read()
    chat = dict_of(json_in(data)) if document else {}
    now = format_time(datetime.now(UTC))
    update = {"lastUpdated": now, _RESTORED: {"at": now, "lastUpdated": last_updated(chat)}}
    if not document:
        data += b"\n" * (not data.endswith(b"\n")) + json.dumps({"$set": update}).encode() + b"\n"
    elif chat:
        data = json.dumps({**chat, **update}, indent=2, ensure_ascii=False).encode()
    return io.BytesIO(data)


def last_updated(fields: dict[str, Any]) -> str:
    """When Gemini CLI itself last wrote the chat, or ''. A restore makes no version the newest."""
    restored = dict_of(fields.get(_RESTORED))
    is_restore = restored and restored.get("at") == fields.get("lastUpdated")
    return standard_time((restored if is_restore else fields).get("lastUpdated")) or ""
