"""Starts and stops the background server. These functions block."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import httpx
from filelock import FileLock, Timeout

from .address import (
    LOG_FILE,
    PID_FILE,
    PROOF_HEADER,
    STOP_FILE,
    Address,
    is_claimed,
    live_address,
    was_stopped_since,
)
from .environment import start_detached
from .errors import BridgeError

_START_SECONDS = 60
_STOP_SECONDS = 15
_STOP_STARTING_SECONDS = 8
_POLL_SECONDS = 0.03
_LARGEST_LOG = 1_000_000
_LAUNCH_LOCK = "launch.lock"


def can_launch() -> bool:
    """False once this process's own installation has been removed."""
    return os.path.exists(sys.executable) and os.path.exists(__file__)


def ensure_server(folder: Path, version: str, *, asked_at: float | None = None) -> Address:
    """The folder's server, started if there is none, and replaced if it is older or has lost its files.

    A `memex stop` that comes after `asked_at`, by default now, calls the start off.
    """
    asked_at = asked_at or time.time()
    address = live_address(folder)
    if address and not (address.needs_replacing(version) and can_launch()):
        return address
    if not can_launch():
        raise BridgeError(
            "This installation of Memex was removed. Run `memex install` and start a new session."
        )
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(folder / _LAUNCH_LOCK, timeout=_START_SECONDS + _STOP_SECONDS):
            address = _address_once_settled(folder)
            if was_stopped_since(folder, asked_at):
                raise BridgeError("The Memex server was stopped while it started. Try again.")
            if address is None:
                return _launch(folder, ["--exit-when-idle"], asked_at)
            if address.needs_replacing(version):
                stop_server(folder, address)
                return _launch(folder, address.options, asked_at)
            return address
    except Timeout as error:
        raise BridgeError(f"The Memex server is slow to start. See {folder / LOG_FILE}.") from error
    except OSError as error:
        raise BridgeError(
            f"Cannot start the Memex server in {folder} ({error.strerror or error}). "
            "Set MEMEX_HOME to a folder of your own."
        ) from error


def stop_any_server(folder: Path) -> bool:
    """End the folder's server, also one that is still starting. Returns whether there was one."""
    if not folder.is_dir():
        return False
    with suppress(OSError):  # A running server can be stopped on a full disk too.
        (folder / STOP_FILE).write_text(str(time.time()))
    found = False
    began = time.monotonic()
    while is_claimed(folder) or _is_launching(folder):
        found = True
        waited = time.monotonic() - began
        if address := live_address(folder):
            stop_server(folder, address)
            break
        if waited > 2 * _STOP_SECONDS:
            raise BridgeError(f"A Memex server is starting and does not stop. See {folder / LOG_FILE}.")
        if waited > _STOP_STARTING_SECONDS and is_claimed(folder):
            with suppress(OSError, ValueError):
                pid, machine = (folder / PID_FILE).read_text(encoding="utf-8").split(" ", 1)
                _kill(int(pid), machine)
        time.sleep(_POLL_SECONDS)
    return found


def _is_launching(folder: Path) -> bool:
    try:
        with FileLock(folder / _LAUNCH_LOCK, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:
        return False


def _kill(pid: int, machine: str) -> None:
    if machine == socket.gethostname():
        with suppress(OSError):
            os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))


def stop_server(folder: Path, address: Address) -> None:
    """Ask the server to end and wait for that. One that does not is killed, which the index survives."""
    asked = False
    with suppress(httpx.HTTPError):
        reply = httpx.post(
            f"{address.url}/-/memex/-/stop",
            headers={"authorization": f"Bearer {address.key}"},
            trust_env=False,
            timeout=3,
        )
        asked = reply.headers.get(PROOF_HEADER) == address.proof
    if _wait_for_exit(folder, address, _STOP_SECONDS if asked else 1):
        return
    _kill(address.pid, address.machine)
    if not _wait_for_exit(folder, address, 5):
        raise BridgeError(f"The Memex server (process {address.pid} on {address.machine}) does not stop.")


def _wait_for_exit(folder: Path, address: Address, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while is_claimed(folder) and live_address(folder) in (address, None):
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _address_once_settled(folder: Path) -> Address | None:
    """Waits out a server that is starting or stopping."""
    deadline = time.monotonic() + _START_SECONDS
    while (address := live_address(folder)) is None and is_claimed(folder):
        if time.monotonic() > deadline:
            raise Timeout(str(folder))
        time.sleep(_POLL_SECONDS)
    return address


def _launch(folder: Path, options: Sequence[str], asked_at: float) -> Address:
    log = folder / LOG_FILE
    if log.exists() and log.stat().st_size > _LARGEST_LOG:
        log.replace(folder / f"{LOG_FILE}.old")
    with open(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as output:
        start = output.seek(0, os.SEEK_END)
        process = start_detached(
            ["datasette_memex", "serve", "--background", f"--asked-at={asked_at}", *options],
            folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # leaves no zombie
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        ended = process.returncode is not None
        if address := live_address(folder):
            return address
        if ended:
            lines = log.read_bytes()[start:].decode(errors="replace").strip().splitlines()
            reason = lines[-1].removeprefix("Error: ") if lines else f"See {log}."
            raise BridgeError(f"The Memex server could not start: {reason}")
        time.sleep(_POLL_SECONDS)
    raise Timeout(str(folder))
