"""Gives other agents' tool arguments Claude Code's names, which are the ones that `calls.py` reads."""

from typing import Any

from .fields import dict_of

_NAMES = {
    **dict.fromkeys(("filePath", "target_file", "targetFile", "relativeWorkspacePath"), "file_path"),
    **dict.fromkeys(("oldString", "oldText", "old_text", "old"), "old_string"),
    **dict.fromkeys(("newString", "newText", "new_text", "new", "code_edit"), "new_string"),
    **dict.fromkeys(("line_offset", "start_line", "start_line_one_indexed"), "offset"),
    **dict.fromkeys(("contents", "streamContent"), "content"),
    "path": "file_path",
    "replaceAll": "replace_all",
    "n_lines": "limit",
}
# Lower case, without underscores. For other tools, such as searches, `path` is no file that was touched.
_DELETING_TOOLS = frozenset({"delete", "deletefile"})
_FILE_TOOLS = _DELETING_TOOLS | frozenset(
    """
    read readfile readfilev2 readfiles readmediafile write writefile writetofile edit editor editfile
    editfilev2 multiedit strreplace strreplacefile searchreplace replaceinfile
    """.split()
)
_STATUSES = {"done": "completed", "in progress": "in_progress"}


def standard_arguments(tool: str, arguments: Any) -> Any:
    """A change with an unknown outcome, such as an append, has `new_string` but no `old_string`."""
    if not isinstance(arguments, dict):
        return arguments
    name = tool.lower().replace("_", "")
    if name in _FILE_TOOLS:
        return _file_arguments(name, _renamed(arguments))
    if "patchText" in arguments:
        return {"patch": arguments["patchText"]}
    if "todo" in name and isinstance(arguments.get("todos"), list):
        return {**arguments, "todos": [_task(dict_of(task)) for task in arguments["todos"]]}
    return arguments


def _renamed(fields: dict[str, Any]) -> dict[str, Any]:
    return {_NAMES.get(key, key): value for key, value in fields.items() if value is not None}


def _file_arguments(tool: str, fields: dict[str, Any]) -> dict[str, Any]:
    edits = fields.pop("edit", None) or fields.get("edits")
    if isinstance(edits, dict | list):
        fields["edits"] = [
            _renamed(dict_of(edit)) for edit in (edits if isinstance(edits, list) else [edits])
        ]
    if fields.get("mode") == "append" and "content" in fields:
        fields["new_string"] = fields.pop("content")
    # Cline's editor creates a file when it is given neither a text to replace nor a line to insert at.
    creates = tool == "editor" and not fields.get("old_string") and "insert_line" not in fields
    if creates and "new_string" in fields:
        fields.pop("old_string", None)
        fields["content"] = fields.pop("new_string")
    if tool in _DELETING_TOOLS:
        fields["delete"] = True
    return fields


def _task(task: dict[str, Any]) -> dict[str, Any]:
    fields = {"content" if key == "title" else key: value for key, value in task.items()}
    status = str(task.get("status") or "pending").lower().removeprefix("todo_status_")
    return {**fields, "status": _STATUSES.get(status, status)}
