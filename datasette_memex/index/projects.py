"""Puts sessions into projects. The outcome does not depend on the order in which they arrive."""

import sqlite3

from ..text.paths import base_name, folder_hash, project_id, project_path

_RECOUNT = """
UPDATE projects SET (session_count, updated_at, entry_count) = (
    SELECT total(parent_id IS NULL AND NOT is_copy), max(updated_at),
           total(message_count + tool_count - copied_message_count - copied_tool_count)
    FROM sessions WHERE project_id = projects.id
) WHERE id = ?
"""


class Projects:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._known: dict[str, int] = {}
        self.touched: set[int] = set()

    def place(self, cwd: str, parent_id: str | None) -> int:
        """The project for a session. A subagent goes with its parent, wherever it worked."""
        if parent_id:
            parent = self._db.execute("SELECT project_id FROM sessions WHERE id = ?", (parent_id,)).fetchone()
            if parent:
                return int(parent[0])
        if cwd not in self._known:
            path, self._known[cwd] = project_path(cwd), project_id(cwd)
            # Of several spellings the first in sort order stays.
            self._db.execute(
                "INSERT INTO projects (id, name, path, label) VALUES (?1, ?2, ?3, ?2) ON CONFLICT DO UPDATE "
                "SET name = excluded.name, path = excluded.path WHERE excluded.path < path",
                (self._known[cwd], base_name(path), path),
            )
        self.touched.add(self._known[cwd])
        return self._known[cwd]

    def adopt_subagents(self, session_id: str, project: int) -> None:
        query = "SELECT id, project_id FROM sessions WHERE parent_id = ? AND +project_id != ?"
        for child, old_project in self._db.execute(query, (session_id, project)).fetchall():
            self._db.execute("UPDATE sessions SET project_id = ? WHERE id = ?", (project, child))
            self.touched.add(old_project)
            self.adopt_subagents(child, project)

    def settle(self) -> None:
        """Bring the counts up to date and drop projects that have emptied."""
        if self.touched:
            self._place_hashed()
        self._db.executemany(_RECOUNT, [(project,) for project in self.touched])
        self._db.executemany(
            "DELETE FROM projects WHERE id = ? AND updated_at IS NULL",
            [(project,) for project in self.touched],
        )
        self._known, self.touched = {}, set()

    def _place_hashed(self) -> None:
        """Some agents record only a hash of the working directory; another session may have its path."""
        waiting = self._db.execute("SELECT id, cwd_hash, project_id FROM sessions WHERE cwd_hash IS NOT NULL")
        if not (sessions := waiting.fetchall()):
            return
        paths = self._db.execute("SELECT path FROM projects UNION SELECT cwd FROM sessions")
        by_hash = {folder_hash(path): path for (path,) in paths}
        for session_id, cwd_hash, old_project in sessions:
            if cwd := by_hash.get(cwd_hash):
                project = self.place(cwd, None)
                self._db.execute(
                    "UPDATE sessions SET cwd = ?, cwd_hash = NULL, project_id = ? WHERE id = ?",
                    (cwd, project, session_id),
                )
                self.touched.add(old_project)
                self.adopt_subagents(session_id, project)
