"""Cuts a transcript's bytes into lines, however they arrive."""

import codecs
import json
from collections.abc import Iterator
from typing import IO

from ..text.encoding import encoding_of

LONGEST_LINE = 64 * 1024 * 1024


class LineReader:
    """Yields (number, UTF-8 line) for each non-blank line; the line is None if it is over `LONGEST_LINE`.

    Only LF ends a line: U+2028 and its like occur raw inside strings.
    """

    def __init__(self, *, lines_read: int = 0, at_start: bool = True, document: bool = False) -> None:
        self.lines_read = lines_read
        self._at_start = at_start
        self._document = document
        self._decoder: codecs.IncrementalDecoder | None = None
        self._rest: list[bytes] = []
        self._rest_length = 0

    @property
    def unread(self) -> int | None:
        """How many bytes at the end await the rest of their line; None if reading cannot resume there."""
        if self._decoder or self._document or self._rest_length > LONGEST_LINE:
            return None
        return self._rest_length

    @property
    def is_unfinished(self) -> bool:
        """After `finish`: whether a half-written line is waiting."""
        return any(part.strip(b"\xef\xbb\xbf\xff\xfe \t\r\n") for part in self._rest)

    def feed(self, data: bytes) -> Iterator[tuple[int, bytes | None]]:
        if self._at_start:
            data = self._take_rest() + data
            if len(data) < 4:
                self._keep(data)
                return
            self._at_start = False
            encoding = encoding_of(data)
            if not encoding.startswith("utf-8"):
                self._decoder = codecs.getincrementaldecoder(encoding)("replace")
        if self._decoder:
            data = self._decoder.decode(data).encode()
        start = 0
        # `find` is several times quicker than `split` on lines this long.
        while not self._document and (end := data.find(b"\n", start)) >= 0:
            line, start = data[start:end], end + 1
            self.lines_read += 1
            if self._rest_length + len(line) > LONGEST_LINE:
                self._take_rest()
                yield self.lines_read, None
                continue
            if self._rest_length:
                line = self._take_rest() + line
            if line and not line.isspace():
                yield self.lines_read, line
        self._keep(data[start:])

    def finish(self) -> Iterator[tuple[int, bytes | None]]:
        """The last line, if it lacks only its newline. One that is half written waits."""
        if self._rest_length > LONGEST_LINE:
            yield self.lines_read + 1, None
        elif self._rest_length:
            rest = self._take_rest()
            if self._document or rest.endswith(b"\0") or _is_whole(rest):
                yield self.lines_read + 1, rest
            else:
                self._keep(rest)

    def _keep(self, data: bytes) -> None:
        self._rest_length += len(data)
        if self._rest_length > LONGEST_LINE:
            self._rest.clear()
        else:
            self._rest.append(data)

    def _take_rest(self) -> bytes:
        rest = b"".join(self._rest)
        self._rest, self._rest_length = [], 0
        return rest


def lines_by_chunk(
    file: IO[bytes], chunk_bytes: int = 65536, *, document: bool = False
) -> Iterator[list[bytes]]:
    """The lines that each read completes, without the overlong ones, so that a caller can stop early."""
    reader = LineReader(document=document)
    while data := file.read(chunk_bytes):
        yield [line for _, line in reader.feed(data) if line]
    yield [line for _, line in reader.finish() if line]


def _is_whole(line: bytes) -> bool:
    """A file with bare CRs for newlines is one line, whose records the decoder parts."""
    text = line.decode(errors="replace").strip("\ufeff\0 \t\r").rpartition("\r")[2]
    try:
        return text.endswith("}") and isinstance(json.loads(text, strict=False), dict)
    except (ValueError, RecursionError):
        return False
