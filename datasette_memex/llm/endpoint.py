"""HTTP to an Ollama or OpenAI-compatible server, with every failure turned into a sentence."""

import ipaddress
import json
import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import httpx

from ..config import Chat, Embeddings
from ..errors import Unavailable

OLLAMA_URL = "http://127.0.0.1:11434"
CONNECT_SECONDS = 5.0
# A model on a processor can take minutes to load and to read a long prompt.
SILENCE_SECONDS = 300.0
_WAITS = (1.0, 4.0, 15.0)
_LONGEST_WAIT = 60.0
_BUSY = (429, 502, 503, 504)
_BAD_INPUT = (400, 413, 422, 500)


class Refused(Unavailable):
    """The endpoint answers, but would not take this input."""


class Endpoint:
    """With `patient`, a request to a busy server is tried again."""

    def __init__(self, settings: Embeddings | Chat, *, patient: bool) -> None:
        table = "chat" if isinstance(settings, Chat) else "embeddings"
        url = _base_url(settings, table)
        self._name = f"The {table} endpoint at {url.scheme}://{url.netloc.decode()}"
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
            raise self.failure(
                f"cannot be reached with these proxy or certificate settings ({error})"
            ) from error

    def close(self) -> None:
        self._client.close()

    def failure(self, what: str, kind: type[Unavailable] = Unavailable) -> Unavailable:
        said = " ".join((what.replace(self._key, "[key]") if self._key else what).split())
        return kind(f"{self._name} {said[:300].rstrip('.')}.")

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
            raise self.failure("sent something that is not JSON; check `provider` and `url` in config.toml")
        if reply.get("error"):
            raise self.failure(f"failed: {_reason(text)}")
        return reply

    @contextmanager
    def _response(self, path: str, body: dict[str, Any]) -> Iterator[httpx.Response]:
        try:
            with closing(self._send(path, body)) as response:
                if not response.is_success:
                    response.read()
                    kind = Refused if response.status_code in _BAD_INPUT else Unavailable
                    reason = _reason(response.text) or response.reason_phrase
                    raise self.failure(f"answered {response.status_code}: {reason}", kind)
                yield response
        except httpx.TimeoutException as error:
            raise self.failure("did not answer in time") from error
        except httpx.ConnectError as error:
            raise self.failure(f"cannot be reached ({error}); check that it is running") from error
        except httpx.HTTPError as error:
            raise self.failure(f"broke off ({str(error) or type(error).__name__})") from error

    def _send(self, path: str, body: dict[str, Any]) -> httpx.Response:
        # Lone surrogates, which a command line can hold, are no UTF-8.
        content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
        request = self._client.build_request(
            "POST", path, content=content, headers={"Content-Type": "application/json"}
        )
        for wait in self._waits:
            response = self._client.send(request, stream=True)
            if response.status_code not in _BUSY:
                return response
            response.close()
            asked = response.headers.get("Retry-After", "")
            time.sleep(min(float(asked) if asked.isdecimal() else wait, _LONGEST_WAIT))
        return self._client.send(request, stream=True)


def _base_url(settings: Embeddings | Chat, table: str) -> httpx.URL:
    # There is no default for "openai": a history goes to no other machine unless its owner names it.
    text = settings.url or (OLLAMA_URL if settings.provider == "ollama" else "")
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise Unavailable(f"[{table}] in config.toml needs a `url` that starts with http:// or https://.")
    return url.copy_with(path="/v1") if settings.provider == "openai" and url.path == "/" else url


def _key(settings: Embeddings | Chat, table: str) -> str:
    if not settings.api_key_env:
        return ""
    key = os.environ.get(settings.api_key_env, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        # Not quoted, since a key pasted there by mistake would end up in replies.
        raise Unavailable(f"The variable that `api_key_env` names under [{table}] holds no key.")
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
