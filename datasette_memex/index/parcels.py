"""Carries batches from a worker to the writer. A socket takes fewer copies and wake-ups than a queue."""

import queue
import socket
import threading
from contextlib import suppress

import msgspec

from ..errors import Unavailable
from ..text.encoding import printable
from .rows import Batch

_PARCEL_BYTES = 512 * 1024
_HEADER_BYTES = 8

_encoder = msgspec.msgpack.Encoder()
_decode = msgspec.msgpack.Decoder(list[Batch] | str).decode


class Outbox:
    """Holds up to `most_waiting` parcels, so that a worker goes on while the writer commits."""

    def __init__(self, connection: socket.socket, most_waiting: int) -> None:
        self._connection = connection
        self._waiting: queue.Queue[bytearray] = queue.Queue(most_waiting)
        self._batches: list[Batch] = []
        self._weight = 0
        threading.Thread(target=self._send_waiting, daemon=True).start()

    def add(self, batch: Batch) -> None:
        self._batches.append(batch)
        self._weight += batch.weight()
        if self._weight >= _PARCEL_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._batches:
            self._post(self._batches)
        self._batches, self._weight = [], 0

    def fail(self, message: str) -> None:
        """Has `receive` raise this, and returns once it is sent."""
        self._post(printable(message))
        self._waiting.join()

    def _post(self, contents: list[Batch] | str) -> None:
        parcel = bytearray(_HEADER_BYTES)
        _encoder.encode_into(contents, parcel, _HEADER_BYTES)
        parcel[:_HEADER_BYTES] = (len(parcel) - _HEADER_BYTES).to_bytes(_HEADER_BYTES)
        self._waiting.put(parcel)

    def _send_waiting(self) -> None:
        with suppress(ConnectionError):  # The writer has gone, and this process follows it.
            while True:
                self._connection.sendall(self._waiting.get())
                self._waiting.task_done()


def receive(connection: socket.socket) -> list[Batch]:
    contents: list[Batch] | str = _decode(_read(connection, int.from_bytes(_read(connection, _HEADER_BYTES))))
    if isinstance(contents, str):
        raise Unavailable(contents)
    return contents


def _read(connection: socket.socket, length: int) -> bytes:
    data = b""
    with suppress(ConnectionError):
        while len(data) < length and (more := connection.recv(length - len(data), socket.MSG_WAITALL)):
            data += more
    if len(data) < length:
        raise Unavailable("An indexing process died. Nothing was lost; run `memex index` again.")
    return data
