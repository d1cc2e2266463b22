"""What a turn changed in files, kept small enough to notice that a later turn undid it."""

import zlib

import msgspec
from msgspec import Struct

from ....calls.edits import Edit, edits_of
from ....calls.programs import git_action
from ....calls.shell import steps_of
from ....text.paths import base_name
from .base import Call

_MOST_LINES = 120  # A larger change is seldom undone line by line.
_MOST_FILES = 12
_LONGEST_INPUT = 20_000  # characters
_SHORTEST_LINE = 3  # Brackets and blank lines are everywhere.
_UNDONE_SHARE = 0.8
_ALL_FILES = "."


class TurnChanges(Struct, omit_defaults=True):
    """Lines are hashes, without their file, so that moving a line changes nothing."""

    files: list[str] = []  # base names
    added: list[int] = []
    removed: list[int] = []
    is_large: bool = False  # so its lines are not kept
    is_committed: bool = False
    restored: list[str] = []  # the files that git put back, without those that this turn had edited

    def edited(self, call: Call) -> None:
        names = dict.fromkeys([*self.files, *map(base_name, call.facts.files)])
        self.files, self.is_committed = list(names)[:_MOST_FILES], False
        # Work is often put aside and done again, to split it into commits.
        self.restored = [name for name in self.restored if name != _ALL_FILES and name not in names]
        if self.is_large:
            return
        self.is_large = len(call.row.input) > _LONGEST_INPUT or len(names) > _MOST_FILES
        if not self.is_large:
            for edit in edits_of(call.row.tool, msgspec.json.decode(call.row.input)):
                self._apply(*_lines_of(edit))
        if self.is_large or len(self.added) + len(self.removed) > _MOST_LINES:
            self.added, self.removed, self.is_large = [], [], True

    def _apply(self, old: set[int], new: set[int]) -> None:
        added, removed = set(self.added), set(self.removed)
        comes, goes = new - old, old - new
        self.added = sorted((added - goes) | (comes - removed))
        self.removed = sorted((removed - comes) | (goes - added))

    def ran_git(self, command: str) -> bool:
        """Notes the files that a command put back. Returns whether it made a commit."""
        commits = False
        for step in steps_of(command):
            action = git_action(step.bare) if step.bare[:1] == ["git"] else ""
            commits = commits or action == "commit"
            if action in ("restore", "checkout", "reset"):
                names = _restored_by(action, step.bare[step.bare.index(action) + 1 :])
                # A turn that puts back what it has edited itself may only be tidying up.
                own = [*self.files, _ALL_FILES] if self.files else []
                self.restored = [*self.restored, *(name for name in names if name not in own)][:_MOST_FILES]
        return commits

    def undoes(self, earlier: "TurnChanges") -> bool:
        if earlier.files and self.restored and not earlier.is_committed:
            return _ALL_FILES in self.restored or set(earlier.files) <= set(self.restored)
        if not set(earlier.files) & set(self.files):
            return False
        taken_out = len(set(earlier.added) & set(self.removed))
        put_back = len(set(earlier.removed) & set(self.added))
        # New lines that give way to other new lines were reworked.
        is_in_same_files = set(self.files) <= set(earlier.files)
        if set(self.added) - set(earlier.removed) and (is_in_same_files or not earlier.removed):
            return False
        return (
            taken_out + put_back > 0
            and taken_out >= _UNDONE_SHARE * len(earlier.added)
            and put_back >= _UNDONE_SHARE * len(earlier.removed)
        )

    def leaves_part_of(self, earlier: "TurnChanges") -> bool:
        """Whether it edited some of that turn's files and no others, and so did not undo all of it."""
        return bool(self.files) and {*self.files, *self.restored} < set(earlier.files)


def _restored_by(action: str, arguments: list[str]) -> list[str]:
    """The files that go back to the last commit. A branch's name does no harm, since no turn edited it."""
    options = [word for word in arguments if word.startswith("-") and word != "--"]
    operands = [word for word in arguments if not word.startswith("-") and word != "HEAD"]
    if action == "reset":
        return [_ALL_FILES] if options == ["--hard"] and not operands else []
    return [] if options else [base_name(path) or _ALL_FILES for path in operands]


def _lines_of(edit: Edit) -> tuple[set[int], set[int]]:
    """The lines that an edit replaces, and those that it writes."""
    if edit.kind == "patch":
        lines = edit.text.splitlines()
        old = [line[1:] for line in lines if line.startswith("-")]
        new = [line[1:] for line in lines if line.startswith("+")]
    else:
        old = [line for each in edit.replacements for line in each.old.splitlines()]
        new = [line for each in edit.replacements for line in each.new.splitlines()] + edit.text.splitlines()
    return _hashes(old), _hashes(new)


def _hashes(lines: list[str]) -> set[int]:
    stripped = (line.strip() for line in lines)
    return {zlib.crc32(line.encode(errors="replace")) for line in stripped if len(line) >= _SHORTEST_LINE}
