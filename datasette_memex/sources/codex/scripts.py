"""Reads the tool calls that a script of Codex's `exec` tool spells out. Nothing is run."""

import json
import re
from collections import Counter
from typing import Any

from ..fields import json_in

_STRING = r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|`(?:[^`\\]|\\.)*+`?"""
_TOKEN = re.compile(rf"//[^\n]*|/\*.*?(?:\*/|\Z)|{_STRING}|-?\d[\w.]*|[\w$]+|\S", re.DOTALL)
_ESCAPE = re.compile(r"\\(u\{[0-9a-fA-F]{1,5}\}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_SUBSTITUTION = re.compile(r"(?<!\\)\$\{")
_BRANCHES = frozenset({"if", "for", "while", "switch", "function", "exit", ">", "?", "&", "|"})
_CAUGHT = frozenset({"catch", "allSettled"})
_OPERATORS = frozenset("+.[(?|&")
_MOST_USES = 20  # of a constant that is filled in
_RAW = ["String", ".", "raw"]
_QUOTES = "\"'`"


def only_call(script: str) -> tuple[str, Any] | None:
    """The one call of a script that surely makes it, spells out its argument and lets it fail."""
    tokens = _tokens(script)
    calls = _calls(tokens)
    if len(calls) != 1 or calls[0][1] is None or tokens.count("tools") != 1:
        return None
    is_sure = _BRANCHES.isdisjoint(tokens[: tokens.index("tools")]) and _CAUGHT.isdisjoint(tokens)
    return calls[0] if is_sure else None


def calls_in(script: str) -> list[tuple[str, Any]]:
    """Each `tools.NAME(…)`, with its argument if that is a literal or a constant, else with None."""
    return _calls(_tokens(script))


def _tokens(script: str) -> list[str]:
    return [token for token in _TOKEN.findall(script) if not token.startswith(("//", "/*"))]


def _calls(tokens: list[str]) -> list[tuple[str, Any]]:
    constants: dict[str, Any] = {}
    uses = Counter(tokens)
    calls = []
    for place, token in enumerate(tokens):
        following = tokens[place + 1 : place + 4]
        if token == "const" and following[1:2] == ["="] and uses[following[0]] <= _MOST_USES:
            # One constant is not built of others, which could double its size with every line.
            constants[following[0]] = _literal(tokens, place + 3, {})
        elif token == "tools" and following[::2] == [".", "("]:
            calls.append((following[1], _literal(tokens, place + 4, constants)))
    return calls


def _literal(tokens: list[str], start: int, constants: dict[str, Any]) -> Any:
    """Rewrite the expression at `start` as JSON. One that computes anything is not valid JSON: None."""
    pieces: list[str] = []
    depth = 0
    for place in range(start, len(tokens)):
        token, following = tokens[place], "".join(tokens[place + 1 : place + 2])
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        if tokens[place : place + 3] == _RAW and place == start:
            raw = "".join(tokens[place + 3 : place + 4])
            goes_on = "".join(tokens[place + 4 : place + 5]) in _OPERATORS
            return None if goes_on or "${" in raw or raw[:1] != "`" else raw[1:-1]
        if token[0] in _QUOTES:
            if token[0] == "`" and _SUBSTITUTION.search(token):
                return None
            pieces.append(json.dumps(_ESCAPE.sub(_unescape, token[1:-1])))
        elif following == ":" and depth:
            pieces.append(json.dumps(token))
        elif constants.get(token) is not None:
            is_shorthand = depth == 1 and pieces[0] == "{" and pieces[-1] in ("{", ",")
            pieces.append(f'"{token}":' * is_shorthand + json.dumps(constants[token]))
        elif token.isidentifier() and token not in ("true", "false", "null"):
            return None
        elif not (token == "," and following in ("}", "]")):
            pieces.append(token)
        if depth <= 0:
            return None if following in _OPERATORS else json_in("".join(pieces))
    return None


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:].strip("{}"), 16)) if len(code) > 1 else _ESCAPED.get(code, code)
