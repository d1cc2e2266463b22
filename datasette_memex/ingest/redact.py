"""Makes a transcript's text fit to store: no control characters, no secrets."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple

import msgspec

from ..archive.folder import Archive
from ..archive.secrets import read_secrets
from ..config import Redaction
from ..text.controls import strip_controls
from ..text.markers import MARKER, marker
from ..text.scanner import Scanner
from ..text.secrets import RULES, Finding
from ..text.secrets.certainty import Certainty, certainty_of, label_of
from ..text.secrets.files import readers_of_file
from ..text.secrets.known import KnownValues, occurrences
from ..text.secrets.values import Link, is_firm, is_secret, read_name

_LABEL_KEYS = ("name", "key", "selector", "element")
_VALUE_KEYS = ("value", "text")
_MOST_RECENT = 8
_MOST_NOTED = 200  # in one text. More is a dump of a table, which is redacted all the same.
_LONGEST_KNOWN = 2000

# A tab counts among the escaped controls: in JSON it no longer reads as space.
SCANNER = Scanner([*(rule.trigger for rule in RULES), rb"[\x00-\x08\x0b-\x1f\x7f]", rb"\\[ubfrt]"])
_scan = SCANNER.scan
_CONTROL = len(RULES)


class Found(NamedTuple):
    """A secret that was redacted, unless it is an example."""

    value: str
    kind: str  # '' where it was recognised as a known value
    label: str
    is_clear: bool

    @property
    def spreads(self) -> bool:
        """Whether to look for it elsewhere. A JWT or a PEM block is found everywhere by its form."""
        is_found_anyway = self.kind == "jwt" or self.value.startswith("-----")
        return self.is_clear and not is_found_anyway and len(self.value) <= _LONGEST_KNOWN


def load_redactor(archive: Archive, settings: Redaction) -> "Redactor":
    """One that also knows the values which are clearly secrets somewhere in the archive."""
    secrets = read_secrets(archive) if settings.enabled else {}
    return Redactor(settings, KnownValues(value for values in secrets.values() for value in values))


class Redactor:
    """Redacting twice changes nothing more.

    `files` are the paths that a text may be the content of. In `.env` or `.pgpass`, more counts as a secret.
    """

    def __init__(self, settings: Redaction, known: KnownValues | None = None) -> None:
        self.known = known or KnownValues()
        self._enabled = settings.enabled
        self._patterns = [re.compile(pattern) for pattern in settings.patterns]
        self._found: list[Found] | None = None
        self._recent: deque[str] = deque(maxlen=_MOST_RECENT)

    def for_session(self) -> "Redactor":
        """A copy that notes what it finds, and knows the latest clear values before the archive does."""
        watching = copy(self)
        watching._found, watching._recent = [], deque(maxlen=_MOST_RECENT)
        return watching

    def take_found(self) -> Sequence[Found]:
        """What a session's redactor has found since the last call."""
        if not self._found:
            return ()
        found, self._found = self._found, []
        return found

    def text(self, text: str, files: Sequence[str] = ()) -> str:
        return text and self._redact(text, text.encode(errors="replace"), files)

    def encoded(self, text: str, files: Sequence[str] = ()) -> bytes:
        """The same as `text`, in UTF-8."""
        data = text.encode(errors="replace")
        redacted = self._redact(text, data, files)
        return data if redacted is text else redacted.encode(errors="replace")

    def _redact(self, text: str, data: bytes, files: Sequence[str]) -> str:
        triggered = _scan(data)
        # Colour codes go first: one in the middle of a key would hide it.
        if _CONTROL in triggered:
            text = strip_controls(text)
            data = text.encode(errors="replace")
            triggered = _scan(data)
        candidates = self.known.scan(data)
        if not (self._enabled and (triggered or candidates or files or self._patterns or self._recent)):
            return text
        findings = [
            found for place in sorted(triggered) if place < len(RULES) for found in RULES[place].find(text)
        ]
        for reader in dict.fromkeys(reader for file in files for reader in readers_of_file(file)):
            findings += reader(text)
        for pattern in self._patterns:
            findings += _own_findings(pattern, text)
        if findings and self._found is not None:
            self._note(findings, text)
        findings += self._repetitions(text, candidates, findings)
        return _replace(text, findings) if findings else text

    def _note(self, findings: list[Finding], text: str) -> None:
        """Where several rules find one value, the first gives its kind and any can make it firm."""
        firm = {(found.start, found.end) for found in findings if found.is_firm}
        end = count = 0
        for found in sorted(findings, key=lambda found: found.start):
            if found.start >= end and count < _MOST_NOTED:
                self._note_one(found._replace(is_firm=(found.start, found.end) in firm), text)
                count += 1
            end = max(end, found.end)

    def _note_one(self, finding: Finding, text: str) -> None:
        certainty = certainty_of(finding, text)
        if self._found is None or certainty is Certainty.EXAMPLE:
            return
        value = text[finding.start : finding.end]
        found = Found(value, finding.kind, label_of(finding, text), certainty is Certainty.CLEAR)
        self._found.append(found)
        if found.spreads and value not in self._recent:
            self._recent.append(value)

    def _repetitions(self, text: str, candidates: list[int], findings: list[Finding]) -> list[Finding]:
        """Where known values stand, but for the places that a rule has found."""
        places = {(found.start, found.end) for found in findings}
        repetitions = []
        for start, end, value in self._known_in(text, candidates):
            if (start, end) not in places:
                places.add((start, end))
                repetitions.append(Finding(start, end, "secret"))
                if self._found is not None:
                    self._found.append(Found(value, "", "", is_clear=True))
        return repetitions

    def _known_in(self, text: str, candidates: list[int]) -> Iterator[tuple[int, int, str]]:
        yield from self.known.find(text, candidates)
        for value in self._recent:
            yield from ((start, end, value) for start, end in occurrences(value, text))

    def json(self, value: Any, files: Sequence[str] = ()) -> tuple[Any, str]:
        """Redact decoded JSON, and give it encoded too. One look at the whole clears most values."""
        data = msgspec.json.encode(value)
        if (
            self._patterns
            or _scan(data)
            or self.known.scan(data)
            or any(map(readers_of_file, files))
            or any(recent.encode(errors="replace") in data for recent in self._recent)
        ):
            value = self.value(value, files=files)
            data = msgspec.json.encode(value)
        return value, data.decode()

    def value(self, value: Any, name: str = "", files: Sequence[str] = ()) -> Any:
        """Redact decoded JSON, where an object's key can show its value to be a secret."""
        if isinstance(value, str):
            if self._enabled and name and self._is_secret_argument(name[-60:], value):
                return marker()
            return self.text(value, () if value in files else files)
        if isinstance(value, dict):
            # In a list of variables or of a form's fields, one key holds the name and another the value.
            label = next((value[key] for key in _LABEL_KEYS if isinstance(value.get(key), str)), "")
            return {
                self._key(key): self.value(item, label if label and key in _VALUE_KEYS else key, files)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.value(item, files=files) for item in value]
        return value

    def _is_secret_argument(self, name: str, value: str) -> bool:
        kind = read_name(name)
        if kind is None or not is_secret(kind, value, Link.ASSIGNED):
            return False
        start = len(name) + 1
        finding = Finding(start, start + len(value), "secret", is_firm(kind, name, value))
        self._note_one(finding, f"{name}={value}")
        return True

    def _key(self, key: str) -> str:
        is_plain = len(key) < 20 and key.isidentifier()
        return key if is_plain and not (self._patterns or self.known.values) else self.text(key)


def _own_findings(pattern: re.Pattern[str], text: str) -> list[Finding]:
    """The pattern finds its matches everywhere, so they need not become known values."""
    markers = [found.span() for found in MARKER.finditer(text)]
    return [
        Finding(*match.span(), "custom", is_firm=False)
        for match in pattern.finditer(text)
        if match[0] and not any(start <= match.start() and match.end() <= end for start, end in markers)
    ]


def _replace(text: str, findings: list[Finding]) -> str:
    pieces, position = [], 0
    for start, end, kind, _ in sorted(findings, key=lambda finding: finding.start):
        if start >= position:
            pieces += [text[position:start], marker(kind)]
        position = max(position, end)
    return "".join([*pieces, text[position:]])
