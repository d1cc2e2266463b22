"""What each file of a Kimi session is.

    ~/.kimi-code/sessions/<project>/<session>/   state.json, agents/main/wire.jsonl, agents/<id>/wire.jsonl
    ~/.kimi/sessions/<project>/<session>/        state.json, wire.jsonl, context.jsonl, subagents/<id>/…

The second is the layout of the Python program that came before, Kimi CLI.
"""

import functools
import hashlib
import re
from pathlib import Path

from ...wording import Note
from ..base import AttachmentReader, FileRole, Parser, Source
from ..fields import dict_of, id_of, json_in, list_of, subagent_id
from ..places import change_mark, folder_from, read_json
from ..records import text_of

# Below a sessions folder: <project>/<session>/<the rest>
_CURRENT = re.compile(r"(?:^|/)((wd_[^/]*)/([^/]+)/(state\.json|agents/([^/]+)/wire\.jsonl))$")
_LEGACY = re.compile(
    r"(?:^|/)(((?:\w+_)?[0-9a-f]{32})/([^/]+?)(?:\.jsonl|/((?:subagents/([^/]+)/)?"
    r"(?:wire\.jsonl|context\.jsonl|state\.json|metadata\.json|meta\.json))))$"
)
_UNRELATED_FOLDERS = ("logs", "file-history", "blobs", "tasks", "notify", "notifications", ".index-dirty")


class KimiSource(Source):
    name = "kimi"
    label = "Kimi Code"
    environment = ("KIMI_CODE_HOME", "KIMI_SHARE_DIR")
    resumes_only_in_its_folder = True

    def roots(self) -> list[Path]:
        homes = folder_from("KIMI_CODE_HOME", "~/.kimi-code"), folder_from("KIMI_SHARE_DIR", "~/.kimi")
        return [home / "sessions" for home in homes]

    def may_enter(self, folder: Path) -> bool:
        return folder.name not in _UNRELATED_FOLDERS

    def may_hold(self, name: str) -> bool:
        return name.endswith(".jsonl") or name in ("state.json", "metadata.json", "meta.json")

    def identify(self, path: Path) -> FileRole | None:
        tail = "/".join(path.parts[-5:])
        found = _CURRENT.search(tail) or _LEGACY.search(tail)
        if not found or not id_of(found[3]):
            return None
        relative, project, session, inner, agent = found.groups()
        if inner is None and path.parent.parent.name != "sessions":
            return None  # Any agent's transcript may lie in a folder that is named after a hash.
        home = path.parents[relative.count("/")].parent
        if found.re is _CURRENT:
            state = dict_of(read_json(path.parents[relative.count("/") - 2] / "state.json"))
            cwd = text_of(state.get("cwd") or state.get("workDir")) or _listed_folder(home, session)
            is_transcript = agent is not None
        else:
            cwd = _hashed_folder(home, project)
            # The earliest releases wrote only the model's context.
            stands_alone = path.name == "context.jsonl" and not path.with_name("wire.jsonl").exists()
            is_transcript = inner is None or path.name == "wire.jsonl" or stands_alone
        hints = {"cwd": cwd} if cwd else {}
        if not is_transcript:
            return FileRole(session, relative, attachment=inner, hints=hints)
        if agent in (None, "main"):
            return FileRole(session, relative, hints=hints)
        return FileRole(subagent_id(session, agent), relative, parent=session, hints=hints)

    def transcript_of(self, attachment: Path) -> Path | None:
        for folder in attachment.parents[:3]:
            if folder.parent.name not in ("agents", "subagents"):
                for name in ("agents/main/wire.jsonl", "wire.jsonl", "context.jsonl"):
                    if (folder / name).is_file():
                        return folder / name
        return None

    def parser(self, role: FileRole, read_attachment: AttachmentReader) -> Parser:
        from .parser import KimiParser

        return KimiParser(role, read_attachment)

    def restore_root(self, role: FileRole) -> Path:
        return self.roots()[0 if role.relative.startswith("wd_") else 1]

    def restore_note(self, role: FileRole) -> Note | None:
        return None if role.relative.startswith("wd_") else Note("sources.kimi_legacy")

    def resume_command(self, session_id: str) -> list[str]:
        return ["kimi", "--session", session_id]


def _listed_folder(home: Path, session: str) -> str:
    """Before 2.0, only the list of sessions says where each one ran."""
    index = home / "session_index.jsonl"
    return _read_index(index, change_mark(index)).get(session, "") if index.is_file() else ""


@functools.lru_cache(maxsize=1)
def _read_index(index: Path, _mark: tuple[int, ...]) -> dict[str, str]:
    entries = (dict_of(json_in(line)) for line in index.read_bytes().split(b"\n"))
    return {
        text_of(entry.get("sessionId")): text_of(entry["workDir"]) for entry in entries if "workDir" in entry
    }


def _hashed_folder(home: Path, project: str) -> str:
    """Kimi CLI names a project's folder after the MD5 of its path, and lists the paths in `kimi.json`."""
    for entry in list_of(dict_of(read_json(home / "kimi.json")).get("work_dirs")):
        path = text_of(dict_of(entry).get("path"))
        if project.endswith(hashlib.md5(path.encode(), usedforsecurity=False).hexdigest()):
            return path
    return ""
