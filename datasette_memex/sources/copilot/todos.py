"""Follows the task list that Copilot CLI keeps in a SQL table. The statements are read, never run."""

import re

from msgspec import Struct

_TOKEN = re.compile(r"'(?:[^']|'')*+'?|--[^\n]*|\w+|!=|<>|\S")


class Todo(Struct):
    title: str
    status: str = "pending"


def apply_sql(query: str, todos: dict[str, Todo]) -> bool:
    """Apply plain INSERT, UPDATE and DELETE statements on `todos`, and say whether there were any."""
    tokens = [_spelling(token) for token in _TOKEN.findall(query) if not token.startswith("--")]
    changed = False
    for words in _split(tokens, ";"):
        verb = words[0] if "todos" in words[1:5] else ""
        rest = words[words.index("todos") + 1 :] if verb else []
        if verb in ("insert", "replace"):
            _insert(rest, todos)
        elif verb == "update":
            _update(rest, todos)
        elif verb == "delete":
            for key in _chosen(rest, todos):
                del todos[key]
        else:
            continue
        changed = True
    return changed


def _spelling(token: str) -> str:
    """Strings keep their quotes, which tells them from keywords."""
    return token if token.startswith("'") else token.lower()


def _value(token: str) -> str:
    return token[1:-1].replace("''", "'") if token.startswith("'") else token


def _split(tokens: list[str], separator: str) -> list[list[str]]:
    groups: list[list[str]] = [[]]
    for token in tokens:
        if token == separator:
            groups.append([])
        else:
            groups[-1].append(token)
    return [group for group in groups if group]


def _rows(tokens: list[str]) -> list[list[str]]:
    """The first token of each item of each outermost list in parentheses."""
    rows: list[list[str]] = []
    depth, previous = 0, ""
    for token in tokens:
        if depth == 1 and previous in ("(", ","):
            rows[-1].append(_value(token))
        if token == "(" and not depth:
            rows.append([])
        depth = max(depth + (token == "(") - (token == ")"), 0)
        previous = token
    return rows


def _insert(tokens: list[str], todos: dict[str, Todo]) -> None:
    if "values" not in tokens:
        return
    rows = _rows(tokens)
    columns = rows.pop(0) if tokens[0] == "(" else ["id", "title", "description", "status"]
    for row in rows:
        fields = dict(zip(columns, row, strict=False))
        if "id" in fields and "title" in fields:
            todos[fields["id"]] = Todo(fields["title"], fields.get("status", "pending"))


def _update(tokens: list[str], todos: dict[str, Todo]) -> None:
    assignments = tokens[1 : tokens.index("where")] if "where" in tokens else tokens[1:]
    values = {words[0]: _value(words[2]) for words in _split(assignments, ",") if len(words) == 3}
    for key in _chosen(tokens, todos):
        todos[key] = Todo(values.get("title", todos[key].title), values.get("status", todos[key].status))


def _chosen(tokens: list[str], todos: dict[str, Todo]) -> list[str]:
    """The ids that a WHERE picks by comparing the id or the status. Any other condition picks none."""
    if "where" not in tokens:
        return list(todos)
    chosen = list(todos)
    for words in _split(tokens[tokens.index("where") + 1 :], "and"):
        column, operator = words[0], "".join(words[1:2])
        if column not in ("id", "status") or operator not in ("=", "in", "!=", "<>", "not"):
            return []
        values = {_value(word) for word in words[2:]}
        wanted = operator in ("=", "in")
        chosen = [
            key for key in chosen if ((key if column == "id" else todos[key].status) in values) == wanted
        ]
    return chosen
