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
from typing import Any

import httpx
from filelock import FileLock, Timeout

from .address import LOG_FILE, PROOF_HEADER, Address, is_claimed, live_address
from .errors import BridgeError

_START_SECONDS = 60
_STOP_SECONDS = 15
_POLL_SECONDS = 0.03
_LARGEST_LOG = 1_000_000
_FOLDER_VARIABLES = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME")


def folder_from(variable: str, default: str = "") -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def ensure_server(folder: Path, version: str) -> Address:
    """The folder's server, started if there is none and replaced if it is older than `version`."""
    address = live_address(folder)
    if address and not address.is_older_than(version):
        return address
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(folder / "launch.lock", timeout=_START_SECONDS + _STOP_SECONDS):
            address = _address_once_settled(folder)
            if address is None:
                return _launch(folder, ["--exit-when-idle"])
            if address.is_older_than(version):
                stop_server(folder, address)
                return _launch(folder, address.options)
            return address
    except Timeout as error:
        raise BridgeError(f"The Memex server is slow to start. See {folder / LOG_FILE}.") from error
    except OSError as error:
        raise BridgeError(
            f"Cannot start the Memex server in {folder} ({error.strerror or error}). "
            "Set MEMEX_HOME to a folder of your own."
        ) from error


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
    if address.machine == socket.gethostname():
        with suppress(OSError):
            os.kill(address.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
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


def _launch(folder: Path, options: Sequence[str]) -> Address:
    log = folder / LOG_FILE
    if log.exists() and log.stat().st_size > _LARGEST_LOG:
        log.replace(folder / f"{LOG_FILE}.old")
    with open(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as output:
        start = output.seek(0, os.SEEK_END)
        process = _detached(
            [sys.executable, "-P", "-m", "datasette_memex", "serve", "--background", *options],
            cwd=folder,
            env=_server_environment(folder),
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


def _server_environment(folder: Path) -> dict[str, str]:
    """The server runs in another directory, so relative folders are made absolute."""
    folders = {name: str(folder_from(name)) for name in _FOLDER_VARIABLES if os.environ.get(name)}
    return {**os.environ, **folders, "MEMEX_HOME": str(folder)}


def _detached(command: list[str], **options: Any) -> "subprocess.Popen[bytes]":
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        with suppress(PermissionError):  # The client's job object may forbid leaving it.
            unbound = flags | subprocess.CREATE_BREAKAWAY_FROM_JOB
            return subprocess.Popen(command, creationflags=unbound, **options)
        return subprocess.Popen(command, creationflags=flags, **options)
    return subprocess.Popen(command, start_new_session=True, **options)
