"""Turns a chat in Cursor's key-value database into JSON lines.

    {"row": "chat", "last": the id of its last bubble, "data": {name, times, model…}}
    {"row": "bubble", "id": …, "after": the id before it, "data": {…}}

A chat is `composerData:ID`, and its messages are `bubbleId:ID:BUBBLE` or, in older releases, inside it. The
oldest chats are tabs in each workspace's own database. Access tokens are in the same files, so only keys of
these kinds are read.
"""

import functools
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ..base import FileRole, StoredSession, UnknownFormat
from ..database import reading_store
from ..fields import dict_of, id_of, json_in, list_of
from ..places import change_mark, fingerprint, read_json
from ..records import text_of
from .projects import folder_of, path_of

Row = dict[str, Any]

_CHAT_FIELDS = """
    _v name createdAt lastUpdatedAt modelConfig createdOnBranch subagentInfo workspaceIdentifier todos
    latestConversationSummary
    """.split()
_TABS = "workbench.panel.aichat.view.aichat.chatdata"
# These three read only the index of keys. A row that is written again gets a new, higher rowid.
_CHATS = "SELECT key, rowid FROM cursorDiskKV WHERE key > 'composerData:' AND key < 'composerData;'"
_BUBBLES = "SELECT key, rowid FROM cursorDiskKV WHERE key > :prefix || ':' AND key < :prefix || ';'"
_BUBBLE_COUNT = _BUBBLES.replace("key, rowid", "count(*), max(rowid)")
_NEWEST_ROWS = "SELECT key, length(value) FROM cursorDiskKV ORDER BY rowid DESC LIMIT 50"
_encode = msgspec.json.Encoder(order="sorted").encode


class _Workspace(Struct):
    folder: str = ""
    chats: list[str] = []
    own_chats: dict[str, str] = {}  # those that it holds itself, with a hash of each


def list_chats(store: Path) -> list[StoredSession]:
    workspaces = {file.parent.name: _workspace(file) for file in _workspace_files(store)}
    folders = {chat: workspace.folder for workspace in workspaces.values() for chat in workspace.chats}
    found: dict[str, StoredSession] = {}
    for name, workspace in workspaces.items():
        for chat, signature in workspace.own_chats.items():
            hints = {"cwd": workspace.folder, "workspace": name}
            found[chat] = StoredSession(FileRole(chat, chat, hints=hints), signature)
    with reading_store(store) as db:
        tables = _tables(db)
        if "cursorDiskKV" not in tables:
            return list(found.values())
        headers, recent = _headers(db, tables), _recent_sizes(db)
        for key, rowid in db.execute(_CHATS).fetchall():
            chat = id_of(key.partition(":")[2])
            count, newest = db.execute(_BUBBLE_COUNT, {"prefix": f"bubbleId:{chat}"}).fetchone()
            # An empty chat must not be listed, or it would take the place of a transcript with its id.
            if not chat or not (count or _holds_messages(db, store, chat, (rowid, recent.get(chat)))):
                continue
            header = headers.get(chat, {})
            workspace = workspaces.get(
                text_of(dict_of(header.get("workspaceIdentifier")).get("id")), _Workspace()
            )
            cwd = folder_of(header) or workspace.folder or folders.get(chat, "")
            parent = id_of(dict_of(header.get("subagentInfo")).get("parentComposerId")) or None
            state = fingerprint([count, newest, recent.get(chat), cwd, parent, header.get("name")])
            role = FileRole(chat, chat, parent, hints={"cwd": cwd} if cwd else {})
            found[chat] = StoredSession(role, f"{rowid} {state}")
    return list(found.values())


def _tables(db: sqlite3.Connection) -> set[str]:
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    if tables and not tables & {"ItemTable", "cursorDiskKV"}:
        raise UnknownFormat(f"with tables {', '.join(sorted(tables))}")
    return tables


def _value(db: sqlite3.Connection, key: str, table: str = "cursorDiskKV") -> str | None:
    found = db.execute(f"SELECT CAST(value AS TEXT) FROM {table} WHERE key = ?", [key]).fetchone()
    return found[0] if found else None


def _headers(db: sqlite3.Connection, tables: set[str]) -> dict[str, Row]:
    """The short list of chats that Cursor has kept since 3.0: first as one value, then as a table."""
    listed = (
        dict_of(json_in(_value(db, "composer.composerHeaders", "ItemTable"))) if "ItemTable" in tables else {}
    )
    headers = {
        text_of(row.get("composerId")): row for row in map(dict_of, list_of(listed.get("allComposers")))
    }
    if {"composerId", "value"} <= {column[1] for column in db.execute("PRAGMA table_info(composerHeaders)")}:
        for chat, value in db.execute("SELECT composerId, value FROM composerHeaders"):
            headers[chat] = dict_of(json_in(value))
    return headers


def _recent_sizes(db: sqlite3.Connection) -> dict[str, list[int]]:
    """By chat, the sizes of the newest rows, which show one that was changed in place."""
    recent: dict[str, list[int]] = {}
    for key, size in db.execute(_NEWEST_ROWS):
        chat = text_of(key).partition(":")[2].partition(":")[0]
        recent.setdefault(chat, []).append(size)
    return recent


_chats_without_bubbles: dict[tuple[Path, str], tuple[object, bool]] = {}


def _holds_messages(db: sqlite3.Connection, store: Path, chat: str, mark: object) -> bool:
    """Whether a chat's own row has messages, or might: it is damaged, or of an unknown form."""
    known = _chats_without_bubbles.get((store, chat))
    if known and known[0] == mark:
        return known[1]
    value = _value(db, f"composerData:{chat}")
    data = dict_of(json_in(value))
    is_understood = "conversation" in data or "fullConversationHeadersOnly" in data
    holds = bool(_inline_bubbles(data) or (value and not is_understood))
    _chats_without_bubbles[store, chat] = (mark, holds)
    return holds


def _inline_bubbles(chat: Row) -> list[Row]:
    bubbles = (
        chat.get("conversation") or chat.get("bubbles") or [*dict_of(chat.get("conversationMap")).values()]
    )
    return list(map(dict_of, list_of(bubbles)))


def _workspace_files(store: Path) -> list[Path]:
    return sorted((store.parent.parent / "workspaceStorage").glob("*/state.vscdb"))


def _workspace(file: Path) -> _Workspace:
    try:
        return _read_workspace(file, change_mark(file, Path(f"{file}-wal")))
    except sqlite3.Error:
        return _Workspace()  # One damaged workspace must not hide the chats of all the others.


@functools.lru_cache(maxsize=4096)
def _read_workspace(file: Path, _mark: tuple[int, ...]) -> _Workspace:
    about = dict_of(read_json(file.with_name("workspace.json")))
    folder = path_of(about.get("folder")) or path_of(about.get("workspace")).rpartition("/")[0]
    chats = _workspace_chats(file)
    return _Workspace(
        folder,
        list(chats),
        {name: fingerprint(chat) for name, chat in chats.items() if _inline_bubbles(chat)},
    )


def _workspace_chats(file: Path) -> dict[str, Row]:
    with reading_store(file) as db:
        tabs = dict_of(json_in(_value(db, _TABS, "ItemTable"))).get("tabs")
        composers = dict_of(json_in(_value(db, "composer.composerData", "ItemTable")))
    opened: dict[str, Row] = {name: {} for name in map(id_of, list_of(composers.get("selectedComposerIds")))}
    chats = map(dict_of, [*list_of(tabs), *list_of(composers.get("allComposers"))])
    named = {**opened, **{id_of(chat.get("composerId") or chat.get("tabId")): chat for chat in chats}}
    return {name: chat for name, chat in named.items() if name}


def chat_lines(store: Path, session: StoredSession, since: str) -> Iterator[bytes]:
    name, workspace = session.role.session, session.role.hints.get("workspace")
    if workspace:
        chat = _workspace_chats(store.parent.parent / "workspaceStorage" / workspace / store.name).get(
            name, {}
        )
        about = {"name": chat.get("chatTitle"), "createdAt": chat.get("lastSendTime"), **chat}
        yield from _inline_lines(about)
        return
    with reading_store(store) as db:
        value = _value(db, f"composerData:{name}")
        chat = dict_of(json_in(value))
        stored = {
            key.split(":", 2)[2]: rowid for key, rowid in db.execute(_BUBBLES, {"prefix": f"bubbleId:{name}"})
        }
        if not stored and _inline_bubbles(chat):
            yield from _inline_lines(chat)
            return
        headers = list(map(dict_of, list_of(chat.get("fullConversationHeadersOnly"))))
        if "fullConversationHeadersOnly" not in chat:
            # The chat's own row is damaged or of an unknown form. Its bubbles are still worth keeping.
            yield _encode({"row": "unknown", "version": chat.get("_v")})
            headers = [{"bubbleId": bubble} for bubble in sorted(stored, key=stored.__getitem__)]
        headers = [header for header in headers if text_of(header.get("bubbleId")) in stored]
        order = [header["bubbleId"] for header in headers]
        yield _chat_line(chat, order)
        for place in range(_first_to_read(headers, stored, since, session.signature), len(order)):
            bubble = _value(db, f"bubbleId:{name}:{order[place]}")
            data = json_in(bubble)
            yield _bubble_line(
                order, place, _with_files(db, data) if isinstance(data, dict) else {"damaged": bubble}
            )


def _first_to_read(headers: list[Row], rowids: dict[str, int], since: str, signature: str) -> int:
    """Where the last two turns begin before the first bubble that was written since the last reading."""
    before, now = (int(text.partition(" ")[0]) if " " in text else 0 for text in (since, signature))
    if not 0 < before <= now:
        return 0
    changed = (place for place, header in enumerate(headers) if rowids[header["bubbleId"]] > before)
    prompts = [
        place for place, header in enumerate(headers[: next(changed, None)]) if header.get("type") == 1
    ]
    return prompts[-2] if len(prompts) > 1 else 0


def _inline_lines(chat: Row) -> Iterator[bytes]:
    bubbles = _inline_bubbles(chat)
    order = [
        text_of(bubble.get("bubbleId") or bubble.get("id")) or f"#{n}" for n, bubble in enumerate(bubbles)
    ]
    yield _chat_line(chat, order)
    for place, bubble in enumerate(bubbles):
        yield _bubble_line(order, place, bubble)


def _chat_line(chat: Row, order: list[str]) -> bytes:
    """The rest of a chat's row is the editor's state, and keys that encrypt its summaries."""
    data = {key: chat[key] for key in _CHAT_FIELDS if chat.get(key)}
    return _encode({"row": "chat", "last": order[-1] if order else "", "data": data})


def _bubble_line(order: list[str], place: int, bubble: Row) -> bytes:
    data = {key: value for key, value in bubble.items() if value and "EncryptionKey" not in key}
    return _encode(
        {"row": "bubble", "id": order[place], "after": order[place - 1] if place else "", "data": data}
    )


def _with_files(db: sqlite3.Connection, bubble: Row) -> Row:
    """A recent edit only names the file's texts, which are rows of their own."""
    result = dict_of(json_in(dict_of(bubble.get("toolFormerData")).get("result")))
    keys = {side: text_of(result.get(f"{side}ContentId")) for side in ("before", "after")}
    texts = {side: _value(db, key) for side, key in keys.items() if key.startswith("composer.content.")}
    return {**bubble, "fileTexts": texts}
