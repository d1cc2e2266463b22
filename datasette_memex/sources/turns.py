"""Remembers which messages each recent turn gave, for agents that can take turns back."""

from msgspec import Struct

from .events import Aside, Called, Event, Said, TurnEnded

_MOST_TURNS = 200


class Turn(Struct, array_like=True):
    mark: int | str  # how the agent names the turn's start when it goes back
    uids: list[str]


class Turns(Struct, omit_defaults=True):
    latest: list[Turn] = []
    replying: bool = False

    def note(self, event: Event, mark: int | str) -> None:
        """Call this with every event of the session. A prompt starts a turn, which gets `mark`."""
        if isinstance(event, Said):
            if event.type == "user" and event.origin not in ("answer", "feedback"):
                self.latest = [*self.latest[-_MOST_TURNS:], Turn(mark, [])]
            self._add(event.uid)
            self.replying = event.type == "assistant"
        elif isinstance(event, Called) or (isinstance(event, Aside) and event.kind == "thinking"):
            # Thinking or a call that opens a reply lends its uid to the message that holds it.
            if not self.replying:
                self._add(event.uid)
            self.replying = True
        elif isinstance(event, TurnEnded):
            self.replying = False

    def take_back(self, count: int) -> list[str]:
        """Forget the last `count` turns, and return the uids of their messages."""
        kept = max(len(self.latest) - count, 0)
        uids = [uid for turn in self.latest[kept:] for uid in turn.uids]
        self.latest, self.replying = self.latest[:kept], False
        return uids

    def _add(self, uid: str) -> None:
        if self.latest and self.latest[-1].uids[-1:] != [uid]:
            self.latest[-1].uids.append(uid)
