"""Where `memex serve` listens, and under which names."""

import errno
import os
import re
import socket
from collections.abc import Iterable

from ..errors import BadRequest, Unavailable
from .access import host_name, is_loopback

_EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def listen(host: str, port: int, *, or_any_port: bool) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP)
    except (OSError, UnicodeError) as error:
        raise BadRequest("server.unknown_host", host=host) from error
    family, kind, protocol, _, where = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    # asyncio turns off Nagle's algorithm, worth 40 ms a reply, only if the socket names its protocol.
    listener = socket.socket(family, kind, protocol)
    try:
        if os.name == "posix":  # On Windows this would let another program share the port.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(where)
        listener.listen(512)
    except OSError as error:
        listener.close()
        if port and or_any_port and error.errno in (errno.EADDRINUSE, errno.EACCES):
            return listen(host, 0, or_any_port=False)
        raise Unavailable("server.cannot_listen", host=host, port=port, reason=error.strerror) from error
    return listener


def local_url(listener: socket.socket) -> str:
    """How this machine reaches the listener."""
    host, port = listener.getsockname()[:2]
    host = _EVERYWHERE.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def host_names(host: str, allowed: Iterable[str]) -> frozenset[str]:
    names = {"localhost", "127.0.0.1", "::1"}
    if not is_loopback(host):
        names.add(socket.gethostname().lower())
    if host not in _EVERYWHERE:
        names.add(host.lower())
    for entry in allowed:
        name = host_name(entry)
        if not name or "*" in name:
            raise BadRequest("server.bad_host_name", name=entry)
        names.add(name)
    return frozenset(names)


def base_path(base_url: str) -> str:
    """`memex/` gives `/memex`, and `/` nothing."""
    path = base_url.strip("/")
    if path and not re.fullmatch(r"\w[\w.~-]*(/\w[\w.~-]*)*", path, re.ASCII):
        raise BadRequest("server.bad_base_url", url=base_url)
    return f"/{path}" if path else ""
