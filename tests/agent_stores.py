"""Builds small stores of OpenCode, pi, Kimi Code, Cline and Cursor, and reads what Memex made of them."""

import itertools
import json
import sqlite3

from other_agents import Log, as_lines
from stored import rows

from datasette_memex.sources.places import editor_settings
from datasette_memex.text.times import file_time

CWD = "/work/shop"
_moments = itertools.count(1_780_000_000_000, 1000)


def moment():
    return next(_moments)


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, ensure_ascii=False, indent=1), encoding="utf-8")
    return path


def dialogue(home, session):
    """The messages that have words, as `type: text`. Withdrawn ones begin with `~`."""
    query = "SELECT withdrawn, type, content FROM messages WHERE session_id = ? AND content != '' ORDER BY id"
    return [f"{'~' * gone}{kind}: {text}" for gone, kind, text in rows(home, query, session)]


def calls(home, session):
    query = "SELECT summary, failed, output FROM tool_calls WHERE session_id = ? ORDER BY id"
    return rows(home, query, session)


def asides(home, session):
    query = """
        SELECT kind, asides.content FROM asides JOIN messages ON messages.id = message_id
        WHERE session_id = ? AND kind != 'label' ORDER BY asides.id"""
    return rows(home, query, session)


def about(home, session, columns):
    [found] = rows(home, f"SELECT {columns} FROM sessions WHERE id = ?", session)
    return found


class OpenCode:
    """Keeps its connection open, as the agent does."""

    def __init__(self, user_home):
        self.path = user_home / ".local/share/opencode/opencode.db"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.db = sqlite3.connect(self.path, isolation_level=None, timeout=0, check_same_thread=False)
        self.db.executescript("""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = OFF;
            CREATE TABLE session (id TEXT PRIMARY KEY, parent_id, directory, title, revert, time_updated);
            CREATE TABLE message (id TEXT PRIMARY KEY, session_id, time_created, time_updated, data);
            CREATE TABLE part (id TEXT PRIMARY KEY, message_id TEXT, session_id, time_updated, data);
            CREATE TABLE session_message (id TEXT PRIMARY KEY, session_id, type, seq, time_created,
                time_updated, data);
            CREATE INDEX message_order ON message (session_id, time_created, id);
            CREATE INDEX part_order ON part (message_id, id);
            CREATE TABLE credential (value);
            INSERT INTO credential VALUES ('never-archive-this');
        """)

    def session(self, name, title="New session - 2026-05-28T20:26:40.000Z", parent=None, revert=None):
        values = [name, parent, CWD, title, revert and json.dumps({"messageID": revert}), moment()]
        self.db.execute("REPLACE INTO session VALUES (?, ?, ?, ?, ?, ?)", values)
        return name

    def message(self, session, role, *parts, done=True, created=None, **fields):
        now = moment()
        data = {"role": role, "time": {"created": created or now, **({"completed": now} if done else {})}}
        values = [f"msg_{now}", session, created or now, now, json.dumps({**data, **fields})]
        self.db.execute("INSERT INTO message VALUES (?, ?, ?, ?, ?)", values)
        for part in parts:
            self.part(f"msg_{now}", part)
        return f"msg_{now}"

    def part(self, message, part, name=None):
        now, data = moment(), {"type": "text", "text": part} if isinstance(part, str) else part
        name = name or f"prt_{now}"
        self.db.execute("REPLACE INTO part VALUES (?, ?, '', ?, ?)", [name, message, now, json.dumps(data)])
        return name

    def turn(self, session, prompt, *reply):
        return self.message(session, "user", prompt), self.message(session, "assistant", *reply, modelID="m")

    def delete(self, *messages):
        self.db.executemany("DELETE FROM message WHERE id = ?", [[name] for name in messages])

    def as_files(self):
        """Writes the rows as releases before 1.2 kept them."""
        storage = self.path.with_name("storage")
        for name, parent, directory, title, _, updated in self.db.execute("SELECT * FROM session"):
            fields = {"id": name, "parentID": parent, "directory": directory, "title": title}
            write_json(storage / f"session/global/{name}.json", {**fields, "time": {"updated": updated}})
        for name, session, _, _, data in self.db.execute("SELECT * FROM message"):
            write_json(storage / f"message/{session}/{name}.json", {"id": name, **json.loads(data)})
        for name, message, _, _, data in self.db.execute("SELECT * FROM part"):
            write_json(storage / f"part/{message}/{name}.json", {"id": name, **json.loads(data)})
        return storage


def opencode_tool(name, arguments, status="completed", call="call_1", **state):
    return {
        "type": "tool",
        "tool": name,
        "callID": call,
        "state": {"status": status, "input": arguments, **state},
    }


class Pi(Log):
    def __init__(self, user_home, session="pi-1", **header):
        super().__init__(
            user_home / f".pi/agent/sessions/--work-shop--/2026-05-28T20-26-40-000Z_{session}.jsonl", session
        )
        self.last = None
        self.append({"type": "session", "version": 3, "id": session, "cwd": CWD, **header})

    def entry(self, kind, **fields):
        now = moment()
        entry = {"type": kind, "id": f"{now // 1000:x}", "parentId": self.last, "timestamp": file_time(now)}
        self.append({**entry, **fields})
        self.last = entry["id"]
        return self.last

    def message(self, role, content, **fields):
        return self.entry("message", message={"role": role, "content": content, **fields})

    def turn(self, prompt, answer):
        self.message("user", prompt)
        return self.message("assistant", [{"type": "text", "text": answer}], model="m")

    def call(self, tool, arguments, output, **result):
        call = f"call_{moment()}"
        self.message("assistant", [{"type": "toolCall", "id": call, "name": tool, "arguments": arguments}])
        return self.message("toolResult", [{"type": "text", "text": output}], toolCallId=call, **result)


class Kimi(Log):
    def __init__(self, user_home, session="session_1", agent="main", version="1.5", **state):
        self.folder = user_home / ".kimi-code/sessions/wd_shop_0123456789ab" / session
        super().__init__(self.folder / "agents" / agent / "wire.jsonl", session)
        if agent == "main":
            write_json(self.folder / "state.json", {"cwd": CWD, **state})
        self.append({"type": "metadata", "protocol_version": version, "created_at": moment()})

    def record(self, kind, **fields):
        return self.append({"type": kind, "time": moment(), **fields})

    def user(self, text, **origin):
        message = {
            "role": "user",
            "content": [{"type": "text", "text": text}],
            "origin": origin or {"kind": "user"},
        }
        return self.record("context.append_message", message=message)

    def step(self, *events):
        for event in [{"type": "step.begin", "uuid": f"step-{moment()}"}, *events]:
            text = {"type": "content.part", "part": {"type": "text", "text": event}}
            self.record("context.append_loop_event", event=text if isinstance(event, str) else event)
        return self

    def turn(self, prompt, answer):
        return self.user(prompt).step(answer)

    def call(self, tool, arguments, output, **result):
        call = f"call_{moment()}"
        return self.step(
            {"type": "tool.call", "toolCallId": call, "name": tool, "args": arguments},
            {"type": "tool.result", "toolCallId": call, "result": {"output": output, **result}},
        )


class Cline:
    """A session of version 3. `save` writes it whole."""

    def __init__(self, user_home, session="1780000000000_abcde", agent=None):
        self.id, self.messages = session, []
        self.path = user_home / ".cline/data/sessions" / session / f"{agent or session}.messages.json"
        write_json(self.path.with_name(f"{session}.json"), {"cwd": CWD, "metadata": {"title": "Tusks"}})

    def add(self, role, *blocks, **fields):
        content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
        self.messages.append(
            {"id": f"msg_{moment()}", "role": role, "content": content, "ts": moment(), **fields}
        )
        return self

    def turn(self, prompt, answer):
        return self.add("user", f'<user_input mode="act">{prompt}</user_input>').add("assistant", answer)

    def call(self, tool, arguments, result):
        call = f"call_{moment()}"
        self.add("assistant", {"type": "tool_use", "id": call, "name": tool, "input": arguments})
        return self.add("user", {"type": "tool_result", "tool_use_id": call, "content": result})

    def save(self, version=1):
        write_json(self.path, {"version": version, "messages": self.messages})
        return self


def cline_task(*messages, shown=(), task="1780000000000"):
    """A task of the editor extension. Messages alternate, and each is a text or a list of blocks."""
    folder = editor_settings("Code") / "globalStorage/saoudrizwan.claude-dev/tasks" / task
    history = []
    for role, blocks in zip(itertools.cycle(["user", "assistant"]), messages):
        content = [{"type": "text", "text": b} if isinstance(b, str) else b for b in _listed(blocks)]
        history.append({"role": role, "content": content})
    write_json(folder / "ui_messages.json", list(shown))
    return Log(write_json(folder / "api_conversation_history.json", history), task)


def _listed(value):
    return value if isinstance(value, list) else [value]


class Cursor:
    def __init__(self, place="globalStorage"):
        self.path = editor_settings("Cursor") / place / "state.vscdb"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.db = sqlite3.connect(self.path, isolation_level=None, timeout=0)
        self.db.executescript("""
            PRAGMA synchronous = OFF;
            CREATE TABLE ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
            CREATE TABLE cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
            INSERT INTO ItemTable VALUES ('cursorAuth/accessToken', 'never-archive-this');
        """)

    def put(self, key, value, table="cursorDiskKV"):
        text = value if isinstance(value, str | None) else json.dumps(value)
        self.db.execute(f"INSERT INTO {table} VALUES (?, ?)", [key, text])

    def bubble(self, chat, kind, text="", name=None, **fields):
        now = moment()
        header = {"bubbleId": name or f"bubble-{now}", "type": kind}
        bubble = {"_v": 3, **header, "text": text, "createdAt": file_time(now), **fields}
        self.put(f"bubbleId:{chat}:{header['bubbleId']}", bubble)
        return header

    def turn(self, chat, prompt, answer):
        return [self.bubble(chat, 1, prompt), self.bubble(chat, 2, answer)]

    def tool(self, chat, name, status="completed", **values):
        call = {key: json.dumps(value) for key, value in values.items()}
        return self.bubble(
            chat, 2, toolFormerData={"name": name, "toolCallId": f"tool_{moment()}", "status": status, **call}
        )

    def chat(self, chat, headers, **fields):
        fields = {
            "_v": 10,
            "lastUpdatedAt": moment(),
            "workspaceIdentifier": {"uri": {"fsPath": CWD}},
            "blobEncryptionKey": "never-archive-this",
            "fullConversationHeadersOnly": headers,
            **fields,
        }
        self.put(f"composerData:{chat}", fields)


def cursor_transcript(user_home, name, *messages, project="work-shop"):
    """Messages alternate, and each is a text or a list of blocks."""
    path = user_home / ".cursor/projects" / project / "agent-transcripts" / f"{name}.jsonl"
    records = [
        {
            "role": role,
            "message": {
                "content": [{"type": "text", "text": b} if isinstance(b, str) else b for b in _listed(blocks)]
            },
        }
        for role, blocks in zip(itertools.cycle(["user", "assistant"]), messages)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(as_lines([*records, {"type": "turn_ended", "status": "success"}]))
    return Log(path, path.stem)
