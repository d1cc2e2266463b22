"""Made-up Claude Code transcripts, for the shapes that the real histories lack."""

import json
import uuid
from datetime import UTC, datetime, timedelta
from itertools import count, cycle, islice

_START = datetime(2025, 1, 1, tzinfo=UTC)


class Transcript:
    def __init__(self, projects, number, project="large"):
        self._id, self._cwd = str(uuid.uuid5(uuid.NAMESPACE_OID, str(number))), f"/work/{project}"
        self._time, self._parent = _START + timedelta(minutes=number), None
        self.path = projects / f"-work-{project}" / f"{self._id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def append(self, lines):
        with self.path.open("a", encoding="utf-8") as file:
            file.writelines(lines)

    def user(self, content, **fields):
        return self._line("user", {"content": content}, **fields)

    def assistant(self, block):
        reply = {"id": f"msg_{self._parent}", "model": "claude-sonnet-4-5", "content": [block]}
        return self._line("assistant", reply)

    def turns(self, texts, size):
        """Lines of prompts, answers and tool calls that come to at least `size` bytes."""
        for number in count():
            text, call = next(texts), f"toolu_{number}"
            use = {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": f"cat {number}.txt"}}
            result = {"type": "tool_result", "tool_use_id": call, "content": text}
            lines = [
                self.user(f"What is in file {number}?"),
                self.assistant({"type": "text", "text": f"File {number} starts with {text[:200]}"}),
                self.assistant(use),
                self.user([result], toolUseResult={"stdout": text, "stderr": ""}),
            ]
            yield from lines
            if (size := size - sum(map(len, lines))) <= 0:
                return

    def _line(self, role, message, **fields):
        self._time += timedelta(seconds=1)
        parent, self._parent = self._parent, str(uuid.uuid5(uuid.UUID(self._id), str(self._time)))
        record = {
            "parentUuid": parent,
            "isSidechain": False,
            "cwd": self._cwd,
            "sessionId": self._id,
            "type": role,
            "message": {"role": role, **message},
            "uuid": self._parent,
            "timestamp": self._time.strftime("%Y-%m-%dT%H:%M:%S.000Z"),
        }
        return json.dumps(record | fields, separators=(",", ":")) + "\n"


def tool_outputs(history):
    """An endless supply of the real tool output in a history."""

    def outputs():
        for path in sorted(history.rglob("*.jsonl")):
            for line in path.read_bytes().splitlines():
                try:
                    block = json.loads(line)["message"]["content"][0]
                    if block["type"] == "tool_result" and isinstance(block["content"], str):
                        yield block["content"]
                except (ValueError, LookupError, TypeError):
                    continue

    return cycle(islice(outputs(), 2000))


def write_tiny_sessions(projects, sessions, prompts):
    for number, prompt in zip(range(sessions), cycle(prompts)):
        transcript = Transcript(projects, number, f"tiny{number % 100}")
        answer = {"type": "text", "text": f"Done, in change {number}."}
        transcript.append([transcript.user(prompt), transcript.assistant(answer)])
