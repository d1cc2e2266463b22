"""Summaries and tags, kept in the archive as one small JSON file a session."""

from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec

from .durable import replacing
from .folder import Archive, digest

Author = Literal["person", "model"]


class Change(msgspec.Struct, frozen=True):
    value: str | bool  # a summary, or whether a tag is on
    by: Author
    at: str

    def outranks(self, other: "Change | None") -> bool:
        """The later change wins, but nothing generated replaces what a person set."""
        if other is None:
            return True
        if self.by != other.by and (self if self.by == "person" else other).value != "":
            return self.by == "person"
        return self.at >= other.at


class Annotation(msgspec.Struct):
    """Every change carries its time, so that two machines' annotations merge in any order."""

    session: str
    summary: Change | None = None
    tags: dict[str, Change] = {}

    def merge(self, other: "Annotation") -> None:
        if other.summary and other.summary.outranks(self.summary):
            self.summary = other.summary
        for tag, change in other.tags.items():
            if change.outranks(self.tags.get(tag)):
                self.tags[tag] = change

    def current_tags(self) -> list[str]:
        return sorted(tag for tag, change in self.tags.items() if change.value)


_decode = msgspec.json.Decoder(Annotation).decode


def read_annotation(archive: Archive, session: str) -> Annotation:
    try:
        return _decode((archive.annotations / f"{digest(session)}.json").read_bytes())
    except (FileNotFoundError, msgspec.DecodeError):
        return Annotation(session)


def read_annotations(archive: Archive) -> Iterator[Annotation]:
    for path in archive.annotations.glob("*.json"):
        try:
            yield _decode(path.read_bytes())
        except (FileNotFoundError, msgspec.DecodeError):
            continue


def merge_annotations(archive: Archive, changes: Iterable[Annotation]) -> list[Annotation]:
    """Apply `changes` and return the results. The caller holds the annotations lock."""
    results = []
    for change in changes:
        annotation = read_annotation(archive, change.session)
        before = msgspec.json.encode(annotation)
        annotation.merge(change)
        if (after := msgspec.json.encode(annotation)) != before:
            with replacing(archive.annotations / f"{digest(change.session)}.json") as file:
                file.write(after)
        results.append(annotation)
    return results
