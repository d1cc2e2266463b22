"""The text of a file in the output of OpenCode's, pi's, Kimi's and Cline's reading tools."""

import re
from typing import NamedTuple

_LONGEST_LINE = 2000  # Each agent cuts a line at about this many characters.
_OPENCODE = re.compile(
    r"(?:<(?:path|type)>.*\n)*<(?:content|file)>\n?((?s:.*?))\n\n\(End of file - total \d+ lines\)\n</"
)
_PI_CUT = re.compile(r"^\[(?:Showing lines|\d+ more lines in file|Line \d+ is)|^\[image\]", re.MULTILINE)
_CLINE_END = re.compile(r"\n\n\(File has \d+ lines total\.\)\Z")
_NUMBERED_LINE = re.compile(r" *(\d+)(?:\t|: ?| ?\| ?)(.*)")
_KIMI_MOST_LINES, _KIMI_MOST_BYTES = 1000, 90_000


class WholeRead(NamedTuple):
    text: str
    exact: bool  # False where the tool drops line endings, and each line has been given a newline


def whole_read(source: str, output: str) -> WholeRead | None:
    """For a read that asked for all of a file. None if it did not get all, or is of another form."""
    if source == "pi":
        return None if _PI_CUT.search(output) else WholeRead(output, True)
    if source == "opencode":
        found = _OPENCODE.match(output)
        return _unnumbered(found[1]) if found else None
    if source == "kimi":
        # Kimi says that it stopped early only in a remark to the model, so a long read proves nothing.
        is_short = output.count("\n") < _KIMI_MOST_LINES - 1 and len(output.encode()) < _KIMI_MOST_BYTES
        return _unnumbered(output.removesuffix("\n")) if is_short else None
    return _unnumbered(_CLINE_END.sub("", output)) if source == "cline" else None


def _unnumbered(listing: str) -> WholeRead | None:
    texts = []
    for number, line in enumerate(listing.split("\n"), 1):
        found = _NUMBERED_LINE.fullmatch(line)
        if not found or int(found[1][:12]) != number or len(found[2]) >= _LONGEST_LINE:
            return None
        texts.append(found[2] + "\n")
    return WholeRead("".join(texts), False)
