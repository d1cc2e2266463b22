"""Each time that a session met an obstacle, with what then worked. Those that come again are pitfalls."""

import re
from collections.abc import Sequence

import msgspec

from ....calls.complaints import is_of_a_setting
from ....calls.forms import form_of, head_of, program_of
from ....calls.obstacles import Obstacle, obstacle_of_command, obstacle_of_tool
from ....calls.shell import remote_script, steps_of
from ....languages.statements import says, sentences_of
from ....text.shorten import shorten
from ...rows import MessageRow
from .base import Call, Fact, Row, Table
from .call_inputs import arguments_of, indented_old_lines, path_of
from .remedies import Stumble, remedy_of, set_up_of

_SQL = """
CREATE TABLE stumbles (
    tool_call_id INTEGER NOT NULL REFERENCES tool_calls (id),
    message_id INTEGER NOT NULL REFERENCES messages (id),  -- has the remedy, if any; else the call
    timestamp TEXT NOT NULL,
    cause TEXT NOT NULL,  -- this and the next six are the fields of `Obstacle`
    key TEXT NOT NULL,
    error TEXT NOT NULL,
    culprit TEXT NOT NULL,
    program TEXT NOT NULL,
    form TEXT NOT NULL,
    attempt TEXT NOT NULL,
    remedy TEXT NOT NULL,  -- what worked; empty if nothing was seen to
    comes_first INTEGER NOT NULL,  -- the remedy was run before the same command, not in its place
    UNIQUE (tool_call_id, key)
);
"""

_MOST_CALLS = 8  # What works after more calls than this may be about something else.
_MOST_REPLIES = 5  # after a failed check, among which its explanation may come
_SHORT_OUTPUT = 800  # bytes
# A call that has not failed is looked at only if its output has one of these.
_SIGN_OF_TROUBLE = re.compile(rb"sh: |\): |err|not |no |n't|un[akres]|invalid|illegal|fail|[\xe5-\xe9]")
_SHOWN_BY_REMEDY = ("indentation", "launch")  # Only a remedy shows that one of these was the cause.
_MENDED_BY_EDITS = ("command", "subcommand", "setting", "launch")
_WONDERS = re.compile(r"\b(?:if|whether)\b|是否|[?？]$")
_HOST = re.compile(r"https?://([\w.-]+)")
_NAME = re.compile(r"`([\w@./-]{4,60})`")


class Stumbles(Fact):
    table = Table("stumbles", ("tool_call_id", "message_id"), sql=_SQL)

    waiting: list[Stumble] = []  # for a remedy
    failed_check: Stumble | None = None  # which the agent's next words may explain

    def said(self, message: MessageRow) -> Sequence[Row]:
        if message.type == "user":  # The person may have mended it, so the next command proves nothing.
            self.waiting = [each for each in self.waiting if each.obstacle.cause != "command"]
        check = self.failed_check
        if check is None or message.place <= check.message:
            return ()
        if message.type != "assistant" or message.place > check.message + _MOST_REPLIES:
            self.failed_check = None
            return ()
        rows = _explained(check, message.content[:600])
        if rows:
            self.failed_check = None
        return rows

    def returned(self, call: Call) -> Sequence[Row]:
        row = call.row
        if row.recalls:
            return ()
        if not (self.waiting or call.facts.command or row.status == "failed"):
            return ()
        obstacle = _obstacle_of(call)
        rows = self._remedied(call, obstacle) if self.waiting else []
        if obstacle:
            steps = steps_of(call.facts.command) if call.facts.command else []
            stumble = Stumble(obstacle, row.place, row.message, row.timestamp, set_up_of(steps))
            if obstacle.program == "ssh":
                stumble.script = next(filter(None, map(remote_script, steps)), "")
            if obstacle.cause == "tool":
                stumble.arguments = arguments_of(call)
            self.waiting.append(stumble)
            if obstacle.cause not in _SHOWN_BY_REMEDY:
                rows.append(stumble.row())
        may_be_a_check = not obstacle or obstacle.cause in ("command", "launch")
        if row.status == "failed" and call.facts.command and may_be_a_check:
            self._note_failed_check(call)
        return rows

    def _note_failed_check(self, call: Call) -> None:
        working = [step for step in steps_of(call.facts.command) if step.does_work()]
        if working:
            step, row = working[-1], call.row
            attempt = " ".join(head_of(step)) if len(working) == 1 else ""
            noise = Obstacle("noise", "", "", "", program_of(step), form_of(step), attempt)
            self.failed_check = Stumble(noise, row.place, row.message, row.timestamp)

    def _remedied(self, call: Call, obstacle: Obstacle | None) -> list[Row]:
        rows, still_waiting = [], []
        may_have_worked = not (obstacle or call.row.failed or call.row.status == "failed")
        for stumble in self.waiting:
            if call.row.place - stumble.call > _MOST_CALLS:
                continue
            if call.facts.edits and stumble.obstacle.cause in _MENDED_BY_EDITS:
                continue  # The edit may be what mends it.
            stumble.message = call.row.message
            row = remedy_of(stumble, call) if may_have_worked else None
            if row:
                rows.append(row)
            else:
                still_waiting.append(stumble)
        self.waiting = still_waiting
        return rows


def _obstacle_of(call: Call) -> Obstacle | None:
    row, facts = call.row, call.facts
    output, failed = row.output or b"", row.status == "failed"
    if facts.command:
        if failed or _may_hide_an_obstacle(facts.command, output):
            return obstacle_of_command(facts.command, output.decode(), row.status)
        return None
    if not failed:
        return None
    if facts.edits and not is_of_a_setting(output[:200].decode(errors="ignore")):
        lines = "\n".join(indented_old_lines(call))
        return Obstacle("indentation", "indentation", "", lines, row.tool) if lines else None
    host = _HOST.search(facts.summary)
    return obstacle_of_tool(row.tool, path_of(call), host[1] if host else "", output.decode())


def _may_hide_an_obstacle(command: str, output: bytes) -> bool:
    if "|" not in command and ";" not in command and "\n" not in command:
        return False  # Its exit status is to be trusted.
    if len(output) >= _SHORT_OUTPUT:
        return b"command not found" in output
    return _SIGN_OF_TROUBLE.search(output[:300].lower()) is not None


def _explained(check: Stumble, reply: str) -> list[Row]:
    """The agent says that a failure is none of its doing, and names the cause."""
    if "`" not in reply or not says("blames_something_else", reply):
        return []
    sentences = [each for each in sentences_of(reply)[:3] if not _WONDERS.search(each)]
    if not any(says("blames_something_else", sentence) for sentence in sentences):
        return []
    for sentence in sentences:
        if name := _NAME.search(sentence):
            culprit = "/".join(name[1].strip("/").split("/")[:2]) if name[1].endswith("/") else name[1]
            noise = msgspec.structs.replace(
                check.obstacle, key=f"noise {culprit}", culprit=culprit, error=shorten(sentence, 200)
            )
            return [msgspec.structs.replace(check, obstacle=noise).row()]
    return []
