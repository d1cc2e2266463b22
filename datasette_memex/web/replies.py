"""JSON in and out."""

import logging
import traceback
from typing import Any

import msgspec
from datasette import Response

from ..errors import BadRequest
from ..wording import Note

LARGEST_BODY = 1_000_000
_HEADERS = {"cache-control": "private, no-store", "x-content-type-options": "nosniff"}

log = logging.getLogger("memex")


def json_reply(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Any:
    body = msgspec.json.encode(value)
    headers = {**_HEADERS, "content-length": str(len(body)), **(headers or {})}
    return Response(body, status, headers, "application/json; charset=utf-8")


def error_reply(message: str | Note, status: int, headers: dict[str, str] | None = None) -> Any:
    return json_reply({"error": str(message).encode(errors="replace").decode()}, status, headers)


def log_fault(error: BaseException) -> Note:
    """Log where a bug struck, but not its message, which may quote a query. Returns words for the user."""
    name = type(error).__name__
    log.error("Unexpected %s\n%s", name, "".join(traceback.format_tb(error.__traceback__)).rstrip())
    return Note("web.fault", name=name)


async def read_body(request: Any) -> bytes:
    body = bytearray()
    while True:
        message = await request.receive()
        body += message.get("body", b"")
        if len(body) > LARGEST_BODY:
            raise BadRequest("web.body_too_large", most=LARGEST_BODY)
        if not message.get("more_body"):
            return bytes(body)


def json_object(body: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"), type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadRequest("web.body_not_json", reason=str(error)) from error
