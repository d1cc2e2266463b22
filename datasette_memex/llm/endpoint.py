"""HTTP to an Ollama or OpenAI-compatible server. Every failure names the endpoint."""

import ipaddress
import json
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import httpx

from ..config import Chat, Embeddings
from ..errors import Unavailable
from ..text.shorten import shorten
from ..wording import Note

OLLAMA_URL = "http://127.0.0.1:11434"
CONNECT_SECONDS = 5.0
# A model on a processor can take minutes to load and to read a long prompt.
SILENCE_SECONDS = 300.0
_WAITS = (1.0, 4.0, 15.0)
_LONGEST_WAIT = 60.0
_LONGEST_REASON = 280
_BUSY = (429, 502, 503, 504)
_BAD_INPUT = (400, 413, 422, 500)


class Refused(Unavailable):
    """The endpoint answers, but would not take this input."""


class Cancellation:
    """Lets another thread end a request, even a silent one. A model stops when its socket shuts."""

    def __init__(self) -> None:
        self._event = threading.Event()
        self._sockets: list[socket.socket] = []

    @property
    def is_set(self) -> bool:
        return self._event.is_set()

    def cancel(self) -> None:
        self._event.set()
        for connection in self._sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def sleep(self, seconds: float) -> None:
        self._event.wait(seconds)

    def trace(self, event: str, details: dict[str, Any]) -> None:
        """httpx's `trace` extension, which is told of each connection that is made."""
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._sockets.append(details["return_value"].get_extra_info("socket"))
        if self.is_set:
            self.cancel()


class Endpoint:
    """With `patient`, a request to a busy server is tried again."""

    def __init__(
        self, settings: Embeddings | Chat, *, patient: bool, cancellation: Cancellation | None = None
    ) -> None:
        self._cancellation = cancellation
        table = "chat" if isinstance(settings, Chat) else "embeddings"
        url = _base_url(settings, table)
        self._table = table
        self._address = f"{url.scheme}://{url.netloc.decode()}"
        self._waits = _WAITS if patient else ()
        self._key = _key(settings, table)
        try:
            self._client = httpx.Client(
                base_url=url,
                headers={"Authorization": f"Bearer {self._key}"} if self._key else None,
                timeout=httpx.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS),
                trust_env=not _is_loopback(url.host),  # or HTTP_PROXY would be sent the history
            )
        except (ImportError, ValueError, OSError) as error:
            raise self.failure(Note("llm.bad_proxy", reason=self._quoted(error))) from error

    def close(self) -> None:
        self._client.close()

    def failure(self, what: Note | str, kind: type[Unavailable] = Unavailable) -> Unavailable:
        """`what` completes the sentence "The endpoint…"."""
        return kind("llm.endpoint_failed", table=self._table, address=self._address, what=what)

    def _quoted(self, reason: object) -> str:
        """What the server or the network said, which may repeat the key."""
        text = str(reason).replace(self._key, "[key]") if self._key else str(reason)
        return shorten(text, _LONGEST_REASON).rstrip(".")

    def post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        with self._response(path, body) as response:
            response.read()
            return self.parse(response.text)

    def lines(self, path: str, body: dict[str, Any]) -> Iterator[str]:
        """The reply as it arrives. Only a line feed ends a line: JSON may hold U+2028 unescaped."""
        with self._response(path, body) as response:
            rest = ""
            for text in response.iter_text():
                *lines, rest = (rest + text).split("\n")
                yield from lines
            yield rest

    def parse(self, text: str) -> dict[str, Any]:
        try:
            reply = json.loads(text)
        except ValueError:
            reply = None
        if not isinstance(reply, dict):
            raise self.failure(Note("llm.not_json"))
        if reply.get("error"):
            raise self.failure(Note("llm.failed", reason=self._quoted(_reason(text))))
        return reply

    @contextmanager
    def _response(self, path: str, body: dict[str, Any]) -> Iterator[httpx.Response]:
        try:
            with closing(self._send(path, body)) as response:
                if not response.is_success:
                    response.read()
                    kind = Refused if response.status_code in _BAD_INPUT else Unavailable
                    reason = _reason(response.text) or response.reason_phrase
                    raise self.failure(
                        Note("llm.status", status=response.status_code, reason=self._quoted(reason)), kind
                    )
                yield response
        except httpx.TimeoutException as error:
            raise self.failure(Note("llm.timed_out")) from error
        except httpx.ConnectError as error:
            raise self.failure(Note("llm.unreachable", reason=self._quoted(error))) from error
        except httpx.HTTPError as error:
            raise self.failure(
                Note("llm.broke_off", reason=self._quoted(error) or type(error).__name__)
            ) from error

    def _send(self, path: str, body: dict[str, Any]) -> httpx.Response:
        # Lone surrogates, which a command line can hold, are no UTF-8.
        content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
        request = self._client.build_request(
            "POST", path, content=content, headers={"Content-Type": "application/json"}
        )
        if self._cancellation:
            request.extensions["trace"] = self._cancellation.trace
        for wait in self._waits:
            response = self._client.send(request, stream=True)
            if response.status_code not in _BUSY:
                return response
            response.close()
            asked = response.headers.get("Retry-After", "")
            sleep = self._cancellation.sleep if self._cancellation else time.sleep
            sleep(min(float(asked) if asked.isdecimal() else wait, _LONGEST_WAIT))
        return self._client.send(request, stream=True)


def _base_url(settings: Embeddings | Chat, table: str) -> httpx.URL:
    # There is no default for "openai": a history goes to no other machine unless its owner names it.
    text = settings.url or (OLLAMA_URL if settings.provider == "ollama" else "")
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise Unavailable("llm.bad_url", table=table)
    return url.copy_with(path="/v1") if settings.provider == "openai" and url.path == "/" else url


def _key(settings: Embeddings | Chat, table: str) -> str:
    if not settings.api_key_env:
        return ""
    key = os.environ.get(settings.api_key_env, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        # Not quoted, since a key pasted there by mistake would end up in replies.
        raise Unavailable("llm.no_key", table=table)
    return key


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def _reason(text: str) -> str:
    try:
        error = json.loads(text)["error"]
        return str(error["message"] if isinstance(error, dict) else error)
    except (ValueError, LookupError, TypeError):
        return text.strip()
