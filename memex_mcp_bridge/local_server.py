"""Talks to this machine's server with few imports, for the hook and for commands that must start quickly."""

import _socket  # `socket` adds a quarter of the interpreter's own start to each prompt.
import json
import os

from .environment import data_folder

TYPE_CHECKING = False  # `typing` and `collections` are slow to import.
if TYPE_CHECKING:
    from collections.abc import Callable

    Report = Callable[[str], None]  # is told why a request failed

_CONNECT_SECONDS = 0.2  # Windows takes two seconds to report a closed port.


def _ignore(reason: str) -> None:
    pass


def find_server(seconds: float, report: "Report" = _ignore) -> dict[str, str] | None:
    """The contents of `server.json`, once whatever listens there has proved to be that server."""
    try:
        with open(os.path.join(data_folder(), "server.json"), "rb") as file:
            server: dict[str, str] = json.load(file)
        if not server.get("install_changed") and post(server, "/-/memex/-/ping", b"", seconds, report):
            return server
    except (OSError, ValueError, KeyError):
        pass
    return None


def post(
    server: dict[str, str], route: str, body: bytes, seconds: float, report: "Report" = _ignore
) -> bytes | None:
    """The body of a successful reply. Plain HTTP/1.0, since `http.client` takes 20 ms to import."""
    authority, slash, base_path = server["url"].removeprefix("http://").partition("/")
    host, _, port = authority.rpartition(":")
    request = (
        f"POST {slash}{base_path}{route} HTTP/1.0\r\n"
        f"host: {authority}\r\n"
        f"authorization: Bearer {server['key']}\r\n"
        f"content-length: {len(body)}\r\n\r\n"
    )
    address = (host.strip("[]").encode(), int(port))  # As text, the host would load the IDNA codec.
    try:
        reply = _exchange(address, request.encode() + body, seconds)
    except OSError as error:
        report(f"{server['url']} does not answer: {error}")
        return None
    head, _, content = reply.partition(b"\r\n\r\n")
    status, *headers = head.decode(errors="replace").split("\r\n")
    if " 200" in status and f"x-memex-proof: {server['proof']}" in headers:
        return content
    report(f"{server['url']} refused, or is not Memex: {status!r} {content[:300]!r}")
    return None


def _exchange(address: tuple[bytes, int], request: bytes, seconds: float) -> bytes:
    connection = _socket.socket(_socket.AF_INET6 if b":" in address[0] else _socket.AF_INET)
    try:
        connection.settimeout(_CONNECT_SECONDS)
        connection.connect(address)
        connection.settimeout(seconds)
        connection.sendall(request)
        return b"".join(iter(lambda: connection.recv(65536), b""))
    finally:
        connection.close()
