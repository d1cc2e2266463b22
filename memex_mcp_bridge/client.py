"""HTTP to the plugin: on the server named by MEMEX_URL, or on this machine's own."""

import asyncio
import os
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

import httpx

from .address import LOG_FILE, PROOF_HEADER, Address, live_address
from .environment import claude_folder, data_folder, machine_name, start_uploader
from .errors import BridgeError
from .git_remote import describe_checkout
from .launcher import can_launch, ensure_server

T = TypeVar("T")

_TIMEOUT = httpx.Timeout(50, connect=5)
_LIMITS = httpx.Limits(keepalive_expiry=60)
_LONGEST_QUERY_STRING = 4000  # Proxies refuse long URLs, so a pasted stack trace goes in a body.
_LESSONS_ROUTE = "lessons.json"
_ATTEMPTS = 4
_LAST_LINES_SECONDS = 4
_EARLIER_SECONDS = 60  # An agent may begin its transcript before it starts the bridge.
_LOOK_AGAIN_SECONDS = 3


class Client(ABC):
    """`call` returns the reply's JSON text or raises `BridgeError`."""

    async def stay_connected(self, since: float) -> None:  # noqa: B027
        """Get ready, and keep the server from ending for want of requests, until this is cancelled."""

    @abstractmethod
    async def call(self, route: str, arguments: Mapping[str, Any], *, write: bool = False) -> str: ...


def client_from_environment(version: str) -> Client:
    if url := os.environ.get("MEMEX_URL", "").strip():
        return RemoteClient(url, os.environ.get("MEMEX_TOKEN", "").strip())
    return LocalClient(Path(data_folder()), Path(claude_folder(), "projects"), version)


class RemoteClient(Client):
    def __init__(self, url: str, token: str) -> None:
        self._url = url.rstrip("/").removesuffix("/-/memex")
        self._headers = {"authorization": f"Bearer {token}"} if token else {}
        self._http: httpx.AsyncClient | None = None

    async def stay_connected(self, since: float) -> None:
        """Have transcripts sent as they grow, and wait for their last lines at the end."""
        with suppress(OSError, subprocess.TimeoutExpired):
            uploader = start_uploader(["since", str(since - _EARLIER_SECONDS)], stdin=subprocess.PIPE)
            try:
                await asyncio.Event().wait()
            finally:
                uploader.communicate(timeout=_LAST_LINES_SECONDS)  # Closing its input ends it.

    async def call(self, route: str, arguments: Mapping[str, Any], *, write: bool = False) -> str:
        if isinstance(cwd := arguments.get("cwd"), str):
            arguments = {**arguments, **describe_checkout(cwd)}
        if route == _LESSONS_ROUTE:  # Elsewhere `machine` is a filter, which is the agent's to set.
            arguments = {**arguments, "machine": machine_name()}
        if not self._url.lower().startswith(("http://", "https://")):
            raise BridgeError(f"MEMEX_URL must start with http:// or https://, but is {self._url!r}.")
        try:
            self._http = self._http or _http_client(self._headers, secure=self._url[4] in "sS")
            reply = await _send(self._http, self._url, route, arguments, write)
        except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
            # A malformed header's error would quote the token.
            malformed = isinstance(error, httpx.LocalProtocolError | UnicodeError)
            reason = (
                "MEMEX_URL or MEMEX_TOKEN is malformed" if malformed else str(error) or "no answer in time"
            )
            advice = "Start `memex serve` there or correct MEMEX_URL; unset it to use this machine's history."
            if "CERTIFICATE_VERIFY_FAILED" in reason:
                advice = (
                    "For a private authority, run `memex install` with SSL_CERT_FILE naming its certificate."
                )
            raise BridgeError(f"Cannot reach Memex at {self._url} ({reason}). {advice}") from error
        if reply.status_code == 401:
            raise BridgeError(
                f"Memex at {self._url} needs its token. Set MEMEX_TOKEN to what `memex token` prints there."
            )
        return _text_of(reply, self._url)

    async def aclose(self) -> None:
        if self._http:
            await self._http.aclose()


class LocalClient(Client):
    def __init__(self, folder: Path, transcripts: Path, version: str) -> None:
        self._folder, self._transcripts, self._version = folder, transcripts, version
        self._http = _http_client({}, secure=False)
        self._address: Address | None = None
        self._connecting: asyncio.Task[Address] | None = None

    async def stay_connected(self, since: float) -> None:
        with suppress(BridgeError):
            await asyncio.shield(self._connect(since))
        while True:
            # This starts no server: one that was stopped stays so until the next call.
            address = live_address(self._folder)
            if address and address.install_changed and can_launch():
                with suppress(BridgeError):
                    await asyncio.shield(self._connect())
            elif address and await self._hold(address):
                continue
            await asyncio.sleep(_LOOK_AGAIN_SECONDS)

    async def _hold(self, address: Address) -> bool:
        """Keep a request open. True if the server ends it because its installation has changed."""
        headers = {"authorization": f"Bearer {address.key}"}
        try:
            reply = await self._http.post(f"{address.url}/-/memex/-/stay", headers=headers, timeout=None)
        except httpx.HTTPError:
            return False
        return reply.status_code == httpx.codes.GONE and reply.headers.get(PROOF_HEADER) == address.proof

    async def call(self, route: str, arguments: Mapping[str, Any], *, write: bool = False) -> str:
        for _ in range(2):
            address = self._address or await asyncio.shield(self._connect())
            if reply := await self._try(address, route, arguments, write):
                return _text_of(reply, address.url)
            if self._address is address:
                self._address = None
        raise self._no_answer()

    def _connect(self, asked_at: float | None = None) -> "asyncio.Task[Address]":
        if self._connecting is None or self._connecting.done():
            self._connecting = asyncio.create_task(self._attach(asked_at or time.time()))
            # A failure that no call waits for is met again by the next call.
            self._connecting.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._connecting

    async def _attach(self, asked_at: float) -> Address:
        """Find or start the server, and have it index this client's transcripts."""
        for attempt in range(_ATTEMPTS):
            await asyncio.sleep(0.2 * attempt)
            address = await _in_background(
                lambda: ensure_server(self._folder, self._version, asked_at=asked_at)
            )
            if await self._try(address, "-/attach", {"root": str(self._transcripts)}, write=True):
                self._address = address
                return address
        raise self._no_answer()

    async def _try(
        self, address: Address, route: str, arguments: Mapping[str, Any], write: bool
    ) -> httpx.Response | None:
        """None if that server is gone. Every route is safe to repeat."""
        self._http.headers["authorization"] = f"Bearer {address.key}"
        try:
            reply = await _send(self._http, address.url, route, arguments, write)
        except httpx.ReadTimeout as error:
            self._address = None
            raise self._no_answer() from error
        except httpx.HTTPError:
            return None
        return reply if reply.headers.get(PROOF_HEADER) == address.proof else None

    def _no_answer(self) -> BridgeError:
        return BridgeError(
            f"The Memex server does not answer. Run `memex stop` and retry; see {self._folder / LOG_FILE}."
        )


def _http_client(headers: Mapping[str, str], *, secure: bool) -> httpx.AsyncClient:
    # Proxy variables would apply to loopback too. Loading certificates takes 30 ms, so only TLS pays for it.
    verify = httpx.create_ssl_context() if secure else False
    return httpx.AsyncClient(
        headers=headers, verify=verify, trust_env=False, timeout=_TIMEOUT, limits=_LIMITS
    )


async def _send(
    http: httpx.AsyncClient, base: str, route: str, arguments: Mapping[str, Any], write: bool
) -> httpx.Response:
    url = f"{base}/-/memex/{route}"
    plain = not write and all(type(value) in (str, int) for value in arguments.values())
    if plain and len(query := urlencode(arguments, errors="replace")) <= _LONGEST_QUERY_STRING:
        return await http.get(f"{url}?{query}")
    return await http.post(url, json=arguments)


def _text_of(reply: httpx.Response, url: str) -> str:
    is_json = reply.headers.get("content-type", "").startswith("application/json")
    if is_json and reply.is_success:
        return reply.content.decode(errors="replace")
    try:
        message = reply.json()["error"]
    except (ValueError, KeyError, TypeError):
        message = None
    if message:
        raise BridgeError(str(message))
    moved = (
        f", redirecting to {reply.headers['location'].partition('?')[0]}"
        if reply.has_redirect_location
        else ""
    )
    raise BridgeError(
        f"{url} answered with HTTP {reply.status_code}{moved}, not as Memex does. MEMEX_URL must be the "
        "address of a running Datasette with the Memex plugin, with any base path."
    )


async def _in_background(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but the bridge can exit without waiting for it."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
