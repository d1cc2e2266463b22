"""Pairs Codex's calls with their outcomes.

Newer models reach the shell, patches and MCP through one tool, `exec`, which takes JavaScript. The calls that
a script makes are shown in its place. Most scripts spell out one call, which is shown at once. Any other is
held back until it ends, while Codex records its commands, patches and MCP calls. It is then shown only for
what those records leave out: a failure, or a call of a kind that gets no record.
"""

import re
from collections.abc import Iterator
from typing import Any

import xxhash
from msgspec import Struct

from ...calls.details import Details
from ..events import Called, Event, Returned, Said
from ..fields import dict_of, id_of, json_in, list_of, own_id
from ..records import text_of
from .outcomes import Outcome, printed_results, read_output, read_script_output, recorded_call
from .records import Payload, is_encrypted, texts_in
from .scripts import calls_in, only_call

_SCRIPT_HEADER = re.compile(r"Script (?:running with cell ID (\S+)|(\w+)).*\nWall time.*\nOutput:\n*")
_SCRIPT_ERROR = "Script error:\n"
_MOST_REMEMBERED = 50
_KILLED = -1  # the exit code of a command that Codex ends as it quits


class _Script(Struct, omit_defaults=True):
    call_id: str
    time: str | None
    source: str
    shown_as: str = ""  # the name of its only call
    cell: str = ""  # names it once it has outlasted its call, for `wait`
    output: str = ""
    recorded: list[str] = []  # names of the calls that Codex recorded while it ran


class Calls(Struct, omit_defaults=True):
    session: str
    cwd: str = ""
    uses_scripts: bool = False
    records_commands: bool = True
    scripts: dict[str, _Script] = {}  # by the call whose output will tell how it went
    running: dict[str, tuple[str, str]] = {}  # shown calls that await a record: their ids and output so far
    left_running: list[str] = []  # names of the latest shown calls that no longer await one
    direct: list[str] = []  # the latest calls made without a script, whose records only repeat them
    waiting: dict[str, str] = {}  # calls whose output says more than its text, to the subagent if known
    questions: dict[str, str] = {}  # those last put to the person, by id

    def call(self, item: Payload, call_id: str, time: str | None) -> Iterator[Event]:
        tool, arguments = _tool_and_arguments(item)
        fields = dict_of(arguments)
        if tool == "exec" and isinstance(arguments, str):
            yield from self._start_script(call_id, arguments, time)
            return
        if tool == "wait" and self._follow(str(fields.get("cell_id")), call_id):
            return
        self.direct = [*self.direct[-_MOST_REMEMBERED:], call_id]
        if tool in ("spawn_agent", "request_user_input"):
            self.waiting[call_id] = ""
            for question in map(dict_of, list_of(fields.get("questions"))):
                self.questions[text_of(question.get("id"))] = text_of(question.get("question"))
        if is_encrypted(text_of(fields.get("message"))):
            del fields["message"]
        yield self._called(call_id, tool, arguments, time)
        if item.type == "web_search_call":
            yield self._returned(call_id, Outcome(""), time)  # Its results are never recorded.

    def output(self, item: Payload, time: str | None) -> Iterator[Event]:
        call_id = text_of(item.call_id)
        if call_id in self.scripts:
            yield from self._script_output(call_id, "\n".join(texts_in(item.output)), time)
            return
        outcome = read_output(item.output)
        details = dict_of(json_in(outcome.text)) if call_id in self.waiting else {}
        outcome.subagent = self.waiting.pop(call_id, "") or id_of(details.get("agent_id"))
        yield self._returned(call_id, outcome, time)
        answers = []
        for key, answer in dict_of(details.get("answers")).items():
            if chosen := texts_in(dict_of(answer).get("answers")):
                answers.append(f"{self.questions.pop(key, key)}\n→ {', '.join(chosen)}")
        if answers:
            yield Said(self.session, "user", "\n\n".join(answers), time, call_id, origin="answer")

    def completed(self, item: dict[str, Any], time: str | None) -> Iterator[Event]:
        """Read Codex's own record of a call."""
        call_id = text_of(item.get("id"))
        if call_id in self.waiting:
            self.waiting[call_id] = id_of(item.get("agent_thread_id"))
        call = recorded_call(item, self.cwd) if self.uses_scripts and call_id not in self.direct else None
        if call is None:
            return
        name = _name_of(call.tool, call.arguments)
        if name in self.running:
            call_id, _ = self.running.pop(name)
        elif name in self.left_running and call.outcome.exit_code == _KILLED:
            return
        else:
            for script in self.scripts.values():
                script.recorded.append(name)
            yield self._called(call_id, call.tool, call.arguments, time)
        yield self._returned(call_id, call.outcome, time)

    def end_turn(self, time: str | None) -> Iterator[Event]:
        """Give what is known of the scripts and commands that have not ended."""
        scripts, self.scripts = self.scripts, {}
        for script in scripts.values():
            yield from self._end_script(script, time, failed=None)
        for name in list(self.running):
            yield from self._stop_waiting(name, time)

    def _stop_waiting(self, name: str, time: str | None) -> Iterator[Event]:
        call_id, output = self.running.pop(name, ("", ""))
        if call_id:
            self.left_running = [*self.left_running[-_MOST_REMEMBERED:], name]
        if output:
            yield self._returned(call_id, Outcome(output), time)

    def _start_script(self, call_id: str, source: str, time: str | None) -> Iterator[Event]:
        self.uses_scripts = True
        call = only_call(source)
        if call is None:
            self.scripts[call_id] = _Script(call_id, time, source)
            return
        name = _name_of(*call)
        yield from self._stop_waiting(name, time)
        self.scripts[call_id] = _Script(call_id, time, source, shown_as=name)
        self.running[name] = (call_id, "")
        yield self._called(call_id, *call, time)

    def _follow(self, cell: str, call_id: str) -> bool:
        """The output of a `wait` goes on with its script's."""
        for key, script in self.scripts.items():
            if script.cell == cell:
                self.scripts[call_id] = self.scripts.pop(key)
                return True
        return False

    def _script_output(self, call_id: str, text: str, time: str | None) -> Iterator[Event]:
        script, header = self.scripts[call_id], _SCRIPT_HEADER.match(text)
        script.output = "\n".join(filter(None, [script.output, text[header.end() if header else 0 :]]))
        if header and header[1]:
            script.cell = header[1]
        elif header or read_output(text).failed:  # Anything else is a notice from a script that goes on.
            del self.scripts[call_id]
            yield from self._end_script(script, time, failed=not header or header[2] != "completed")

    def _end_script(self, script: _Script, time: str | None, *, failed: bool | None) -> Iterator[Event]:
        """`failed` is None for a script that was left running."""
        _, has_error, error = script.output.rpartition(_SCRIPT_ERROR)
        only_error = failed and has_error and (script.shown_as or script.recorded)
        outcome = read_script_output(error if only_error else script.output)
        outcome.failed |= bool(failed)
        name = script.shown_as
        if not name:
            yield from self._show_held(script, outcome, time, failed=failed)
        elif name in self.running and self.running[name][0] == script.call_id:
            has_ended = outcome.exit_code is not None or outcome.failed
            if (name.startswith("$") and self.records_commands and not has_ended) or failed is None:
                self.running[name] = (script.call_id, outcome.text)
            else:
                del self.running[name]
                yield self._returned(script.call_id, outcome, time)
        elif only_error and name.startswith("$"):
            # A command that has run never throws, so this error is the script's own.
            yield self._called(f"{script.call_id}/script", "exec", script.source, script.time)
            yield self._returned(f"{script.call_id}/script", outcome, time)

    def _show_held(
        self, script: _Script, outcome: Outcome, time: str | None, *, failed: bool | None
    ) -> Iterator[Event]:
        calls = calls_in(script.source)
        is_explained = bool(calls or script.recorded) and not failed
        unrecorded = _unrecorded(calls, script.recorded)
        results = _results_of(unrecorded, script)
        for number, (tool, arguments) in enumerate(unrecorded):
            if tool == "update_plan" and arguments and failed is False:
                result = Outcome("")
            elif tool == "exec_command" and results:
                result = results.pop(0)
            else:
                is_explained = False
                continue
            yield self._called(f"{script.call_id}/{number}", tool, arguments, script.time)
            yield self._returned(f"{script.call_id}/{number}", result, time)
        if not is_explained:
            yield self._called(script.call_id, "exec", script.source, script.time)
            if failed is not None or outcome.text:
                yield self._returned(script.call_id, outcome, time)

    def _called(self, call_id: str, tool: str, arguments: Any, time: str | None) -> Called:
        return Called(self.session, call_id, tool, arguments, time, call_id, cwd=self.cwd)

    def _returned(self, call_id: str, outcome: Outcome, time: str | None) -> Returned:
        subagent = own_id(outcome.subagent, self.session) or None
        details = Details(exit_code=outcome.exit_code, has_outcome=not outcome.is_declined)
        return Returned(self.session, call_id, outcome.text, time, outcome.failed, subagent, details)


def _tool_and_arguments(item: Payload) -> tuple[str, Any]:
    tool, arguments = text_of(item.name) or "tool", item.input
    if item.type == "function_call":
        arguments = dict_of(json_in(item.arguments)) or item.arguments
    elif item.type != "custom_tool_call":
        tool = "shell" if item.type == "local_shell_call" else "web_search"
        arguments = {key: value for key, value in dict_of(item.action).items() if value and key != "type"}
    if text_of(item.namespace).startswith("mcp"):
        tool = f"{item.namespace.rstrip('_')}__{tool.lstrip('_')}"
    return tool, arguments


def _name_of(tool: str, arguments: Any) -> str:
    """What a call in a script and its record have in common. A script spells `-` in a tool's name as `_`."""
    command = text_of(dict_of(arguments).get("cmd")) if tool == "exec_command" else ""
    if command:
        return f"$ {xxhash.xxh3_64_intdigest(command.encode())}"
    return tool.replace("-", "_") if tool.startswith("mcp") else tool.rpartition("__")[2]


def _unrecorded(calls: list[tuple[str, Any]], recorded: list[str]) -> list[tuple[str, Any]]:
    """If any command was recorded, so was one that is computed, and so was waiting for one."""
    names = set(recorded)
    if any(name.startswith("$") for name in names):
        names.add("exec_command")
        calls = [
            (tool, given) for tool, given in calls if tool != "write_stdin" or dict_of(given).get("chars")
        ]
    return [call for call in calls if _name_of(*call) not in names]


def _results_of(unrecorded: list[tuple[str, Any]], script: _Script) -> list[Outcome]:
    """Where no command was recorded, the results that a script printed serve, if there is one for each."""
    commands = [arguments for tool, arguments in unrecorded if tool == "exec_command"]
    results = printed_results(script.output)
    if any(name.startswith("$") for name in script.recorded) or len(results) != len(commands):
        return []
    return results if all(commands) and all(result.exit_code is not None for result in results) else []
