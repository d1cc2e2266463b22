"""Builds Claude Code transcripts for tests."""

import itertools
import json
import re
import uuid
from datetime import UTC, datetime, timedelta

START = datetime(2026, 3, 2, 9, 0, tzinfo=UTC)
_serial = itertools.count(1)


def new_id():
    return str(uuid.uuid5(uuid.NAMESPACE_OID, str(next(_serial))))


def user(content, **fields):
    return {"type": "user", "uuid": new_id(), "message": {"role": "user", "content": content}, **fields}


def assistant(*blocks, reply=None, model="claude-opus-4-5", usage=None, **fields):
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    message = {"id": reply or f"msg_{new_id()}", "role": "assistant", "model": model, "content": content}
    if usage:
        message["usage"] = usage
    return {"type": "assistant", "uuid": new_id(), "message": message, **fields}


def thinking(text):
    return {"type": "thinking", "thinking": text, "signature": "c2ln"}


def tool_use(name, call_id, /, **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def tool_result(call_id, content, is_error=False, **fields):
    block = {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error}
    return user([block], **fields)


def tool(name, output, /, is_error=False, **arguments):
    """The two records of a call and its result; unpack with `*`."""
    call_id = f"toolu_{new_id()}"
    return assistant(tool_use(name, call_id, **arguments)), tool_result(call_id, output, is_error)


def chat(*texts):
    """Records in which the person and the assistant take turns."""
    return [assistant(text) if place % 2 else user(text) for place, text in enumerate(texts)]


def folder_name(cwd):
    return re.sub(r"[^A-Za-z0-9]", "-", cwd)


class Transcript:
    def __init__(self, path, session_id, cwd, start, branch):
        self.path, self.id, self.cwd, self.clock, self.branch = path, session_id, cwd, start, branch

    def encode(self, *records):
        """The records as lines, with the envelope filled in. Bytes pass through as they are."""
        return b"".join(record if isinstance(record, bytes) else self._line(record) for record in records)

    def append(self, *records):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            file.write(self.encode(*records))
        return self

    def _line(self, record):
        if "uuid" in record:
            self.clock += timedelta(seconds=10)
            time = self.clock.isoformat(timespec="milliseconds").replace("+00:00", "Z")
            envelope = {"parentUuid": None, "sessionId": self.id, "cwd": self.cwd, "gitBranch": self.branch}
            record = {**envelope, "timestamp": time, **record}
        return json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


class History:
    """A `projects` folder. Each new session starts an hour after the one before, unless told when."""

    def __init__(self, root):
        self.root = root
        self._hours = itertools.count()

    def session(self, *records, id=None, cwd="/work/shop", start=None, branch="main", file=None):
        session_id = id or new_id()
        path = self.root / folder_name(cwd) / (file or f"{session_id}.jsonl")
        start = start or START + timedelta(hours=next(self._hours))
        return Transcript(path, session_id, cwd, start, branch).append(*records)

    def subagent(self, parent, agent_id, *records):
        records = [{**record, "isSidechain": True, "agentId": agent_id} for record in records]
        file = f"{parent.id}/subagents/agent-{agent_id}.jsonl"
        return self.session(*records, id=parent.id, cwd=parent.cwd, file=file)
