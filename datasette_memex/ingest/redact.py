"""Makes a transcript's text fit to store: no control characters, no secrets."""

import re
from typing import Any

import msgspec

from ..config import Redaction
from ..text.controls import CONTROL_BYTES, strip_controls
from .secrets import Finding, find_secrets, has_chinese_secret_name, is_secret, may_hold_secret

_MARKER = re.compile(r"\[REDACTED:[a-z-]+\]")
_CONTROLS_AS_ZERO = bytes(byte not in CONTROL_BYTES for byte in range(256))
_ESCAPED_CONTROL = re.compile(rb"\\[ubfrt]")  # A tab, once escaped, no longer reads as space.
_SHORTEST_SECRET = 8  # with its name
_SECRET_NAME_ENDS = ("word", "wd", "pass", "phrase", "secret", "token", "key")


class Redactor:
    """Redacting twice changes nothing more."""

    def __init__(self, settings: Redaction) -> None:
        self._enabled = settings.enabled
        self._patterns = [re.compile(pattern) for pattern in settings.patterns]

    def text(self, text: str) -> str:
        data = text.encode("ascii", "replace")
        # Colour codes go first: one in the middle of a key would hide it.
        if 0 in data.translate(_CONTROLS_AS_ZERO):
            text = strip_controls(text)
            data = text.encode("ascii", "replace")
        if not self._enabled:
            return text
        findings = list(find_secrets(text, data)) if self._is_suspect(text, data) else []
        for pattern in self._patterns:
            findings += _own_findings(pattern, text)
        return _replace(text, findings) if findings else text

    def _is_suspect(self, text: str, data: bytes) -> bool:
        return len(text) >= _SHORTEST_SECRET and (may_hold_secret(data) or has_chinese_secret_name(text))

    def json(self, value: Any) -> tuple[Any, str]:
        """Redact decoded JSON, and give it encoded too. One look at the whole clears most values."""
        data = msgspec.json.encode(value)
        text = data.decode()
        if self._patterns or _ESCAPED_CONTROL.search(data) or 127 in data or self._is_suspect(text, data):
            value = self.value(value)
            text = msgspec.json.encode(value).decode()
        return value, text

    def value(self, value: Any, name: str = "") -> Any:
        """Redact decoded JSON, where an object's key can show its value to be a secret."""
        if isinstance(value, str):
            if self._enabled and name.lower().endswith(_SECRET_NAME_ENDS) and is_secret(name, value):
                return "[REDACTED:secret]"
            return self.text(value)
        if isinstance(value, dict):
            return {self._key(key): self.value(item, key) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        return value

    def _key(self, key: str) -> str:
        return key if len(key) < 20 and key.isidentifier() and not self._patterns else self.text(key)


def _own_findings(pattern: re.Pattern[str], text: str) -> list[Finding]:
    markers = [marker.span() for marker in _MARKER.finditer(text)]
    return [
        (*match.span(), "custom")
        for match in pattern.finditer(text)
        if match[0] and not any(start <= match.start() and match.end() <= end for start, end in markers)
    ]


def _replace(text: str, findings: list[Finding]) -> str:
    pieces, position = [], 0
    for start, end, kind in sorted(findings, key=lambda finding: finding[0]):
        if start >= position:
            pieces += [text[position:start], f"[REDACTED:{kind}]"]
        position = max(position, end)
    return "".join([*pieces, text[position:]])
