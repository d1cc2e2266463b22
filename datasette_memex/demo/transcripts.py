"""Writes the sample as Claude Code transcripts, so that it takes the same road as a real history."""

import itertools
import json
import random
import re
import uuid
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from ..text.times import format_time
from .script import Scene, Step, read_scenes

_CODE_FOLDER = "/home/dev/code"
_MODEL = "claude-opus-4-5"


def write_sample(projects_folder: Path, now: datetime) -> dict[str, dict[str, Any]]:
    """Returns the summaries and tags to set once it is indexed, by session id."""
    annotations = {}
    for scene in read_scenes():
        session_id = str(uuid.uuid5(uuid.NAMESPACE_URL, f"memex-demo:{scene.days_ago}:{scene.title}"))
        cwd = f"{_CODE_FOLDER}/{scene.project}"
        path = projects_folder / re.sub(r"[^A-Za-z0-9]", "-", cwd) / f"{session_id}.jsonl"
        chance = random.Random(session_id)
        start = (now - timedelta(days=scene.days_ago)).replace(hour=9) + timedelta(
            minutes=chance.randrange(540)
        )
        start = min(start, now - timedelta(minutes=chance.randrange(60, 200)))
        transcript = _Transcript(path, session_id, cwd, scene, start, chance)
        transcript.play(iter(scene.steps))
        transcript.save({"type": "ai-title", "aiTitle": scene.title})
        if transcript.annotation:
            annotations[session_id] = transcript.annotation
    return annotations


class _Transcript:
    def __init__(
        self, path: Path, session_id: str, cwd: str, scene: Scene, start: datetime, chance: random.Random
    ) -> None:
        self.path, self.session_id, self.cwd, self.scene = path, session_id, cwd, scene
        self.clock, self.chance = start, chance
        self.records: list[dict[str, Any]] = []
        self.envelope: dict[str, Any] = {"sessionId": session_id, "cwd": cwd, "gitBranch": scene.branch}
        self.annotation: dict[str, Any] = {}

    def play(self, steps: Iterator[Step]) -> None:
        for step in steps:
            match step.kind:
                case "you":
                    self._add("user", step.text, seconds=240)
                case "claude":
                    self._add("assistant", [{"type": "text", "text": step.text}])
                case "think":
                    self._add("assistant", [{"type": "thinking", "thinking": step.text}])
                case "agent":
                    self._delegate(step, list(itertools.takewhile(lambda inner: inner.kind != "end", steps)))
                case "summary":
                    self.annotation["summary"] = step.text
                case "tags":
                    self.annotation["add_tags"] = step.text.split()
                case _:
                    self._call(*_tool_call(step, self.cwd), failed=step.kind == "fail")

    def save(self, *more: dict[str, Any]) -> None:
        lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in [*self.records, *more])
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_bytes("".join(lines).encode())

    def _delegate(self, task: Step, steps: list[Step]) -> None:
        agent_id = self._new_id()[:8]
        path = self.path.with_suffix("") / "subagents" / f"agent-{agent_id}.jsonl"
        agent = _Transcript(path, self.session_id, self.cwd, self.scene, self.clock, self.chance)
        agent.envelope |= {"isSidechain": True, "agentId": agent_id}
        agent.play(iter([Step("you", "", task.body), *steps]))
        agent.save()
        path.with_suffix(".meta.json").write_text(
            json.dumps({"description": task.argument}), encoding="utf-8"
        )
        arguments = {"description": task.argument, "subagent_type": "Explore", "prompt": task.body}
        self.clock = agent.clock
        self._call("Agent", arguments, steps[-1].text, toolUseResult={"agentId": agent_id})

    def _call(self, tool: str, arguments: Any, output: str, *, failed: bool = False, **fields: Any) -> None:
        call_id = f"toolu_{self._new_id()}"
        self._add("assistant", [{"type": "tool_use", "id": call_id, "name": tool, "input": arguments}])
        result = {"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": failed}
        self._add("user", [result], **fields)

    def _add(self, role: str, content: Any, *, seconds: int = 25, **fields: Any) -> None:
        self.clock += timedelta(seconds=self.chance.randrange(seconds // 5, seconds))
        message = {"role": role, "content": content}
        if role == "assistant":
            usage = {
                "input_tokens": self.chance.randrange(400, 2400),
                "output_tokens": len(str(content)) // 3,
            }
            usage["cache_read_input_tokens"] = 14_000 + 600 * len(self.records)
            message |= {"id": f"msg_{self._new_id()}", "model": _MODEL, "usage": usage}
        record = {
            "type": role,
            "uuid": self._new_id(),
            "parentUuid": self.records[-1]["uuid"] if self.records else None,
            "timestamp": format_time(self.clock),
            "message": message,
        }
        self.records.append(self.envelope | record | fields)

    def _new_id(self) -> str:
        return str(uuid.UUID(int=self.chance.getrandbits(128), version=4))


def _tool_call(step: Step, cwd: str) -> tuple[str, dict[str, str], str]:
    """The tool, its arguments and its output."""
    path, lines = f"{cwd}/{step.argument}", step.body.split("\n")
    match step.kind:
        case "run" | "fail":
            return "Bash", {"command": step.argument}, step.body
        case "grep":
            return "Grep", {"pattern": step.argument}, step.body
        case "read":
            return "Read", {"file_path": path}, "\n".join(f"{n:>6}→{line}" for n, line in enumerate(lines, 1))
        case "write":
            return "Write", {"file_path": path, "content": step.body}, f"File created successfully at: {path}"
        case "edit":
            old, new = ("\n".join(line[1:] for line in lines if line[:1] != other) for other in "+-")
            arguments = {"file_path": path, "old_string": old, "new_string": new}
            return "Edit", arguments, f"The file {path} has been updated."
        case "plan":
            return "ExitPlanMode", {"plan": step.text}, "User has approved your plan."
    raise ValueError(f"The sample has an unknown directive, @{step.kind}.")
