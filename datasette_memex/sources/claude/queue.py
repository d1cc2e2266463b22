"""Prompts typed during a turn.

One may show up as an `enqueue`, as an attachment, as a user record, or as several of these, in later reads.
It becomes one message, at the point where it is known to have been delivered.
"""

from collections.abc import Iterator

import xxhash
from msgspec import Struct

_MOST_REMEMBERED = 50


class Queued(Struct, array_like=True):
    text: str  # empty for machine text, which only holds a place in the queue
    time: str | None
    digest: int  # `text` is redacted when saved, so twins are recognised by this
    taken: bool = False
    passed_over: bool = False


def digest_of(text: str) -> int:
    return xxhash.xxh32_intdigest(" ".join(text.split()).encode())


class PromptQueue(Struct, omit_defaults=True):
    waiting: list[Queued] = []
    announced: list[int] = []  # made a message in this turn; a twin may yet follow

    def add(self, text: str, time: str | None) -> None:
        self.waiting = [*self.waiting[-_MOST_REMEMBERED:], Queued(text, time, digest_of(text))]

    def take(self, text: str) -> Queued | None:
        """Note that a prompt left the queue: the one with this text, or else the oldest."""
        wanted = digest_of(text)
        for prompt in self.waiting:
            if not prompt.taken and (prompt.digest == wanted if text else not prompt.passed_over):
                prompt.taken = True
                return prompt
        return None

    def drop(self, prompt: Queued) -> None:
        self.waiting = [other for other in self.waiting if other is not prompt]

    def withdraw_all(self) -> None:
        self.waiting = [prompt for prompt in self.waiting if prompt.taken]

    def is_new(self, text: str) -> bool:
        """Note that `text` was delivered, and say whether it still needs its message."""
        if not (self.waiting or self.announced):
            return True
        digest = digest_of(text)
        twins = [prompt for prompt in self.waiting if prompt.digest == digest]
        # Several queued prompts can be delivered as one text.
        for twin in twins[:1] or [p for p in self.waiting if p.taken and p.text and p.text in text]:
            self.drop(twin)
        if digest in self.announced and not twins:
            self.announced.remove(digest)
            return False
        return True

    def announce(self, digest: int) -> None:
        self.announced = [*self.announced[-_MOST_REMEMBERED:], digest]

    def delivered_without_twin(self) -> Iterator[Queued]:
        """Call when a new reply starts: whatever had left the queue has been delivered by now."""
        for prompt in [prompt for prompt in self.waiting if prompt.taken]:
            self.drop(prompt)
            if prompt.text:
                self.announce(prompt.digest)
                yield prompt

    def start_turn(self) -> Iterator[Queued]:
        """Call when a typed prompt starts a turn. Yields the prompts that it overtook, once each."""
        self.announced = []
        for prompt in self.waiting:
            if not (prompt.taken or prompt.passed_over):
                prompt.passed_over = True
                if prompt.text:
                    yield prompt
