"""The record of a rule, however it was found: its sources, its worth, and when it lapses."""

import math
from typing import NamedTuple

from ..derive.facts.sayings import Force
from .found import Found, History, MessageRange, Sighting, days_between
from .rule_evidence import Prompts, is_a_general_request
from .sayings import Saying

_RETRY_DAYS = 0.25  # The same prompt within this time was only sent again.
_SESSIONS_ON_TRIAL = 10  # An order that matters is given again within so many.
_MOST_KEYS = 40


class Rule(NamedTuple):
    found: Found
    shown: Saying
    group: list[Saying]
    may_be_a_step: bool  # of a procedure, since it is a plain sentence that came again


def record_of(
    text: str, group: list[Saying], occasions: list[Saying], history: History, project: int | None
) -> Found:
    sightings = [Sighting(saying.timestamp, saying.message_id) for saying in occasions]
    worth = (1 + math.log2(len(sightings))) * history.freshness(project, sightings[-1].timestamp)
    key, *other_keys = list(dict.fromkeys(saying.key for saying in sorted(group)))[:_MOST_KEYS]
    wording = [ranges_with(text, group)]
    return Found("rule", key, text, sightings, worth, project, other_keys=other_keys, wording=wording)


def let_lapse(found: Found, history: History, *, is_on_trial: bool) -> None:
    last = found.sightings[-1].timestamp
    if history.has_moved_on(found.project, last, days=min(180, 45 * len(found.sightings)), sessions=20):
        found.retire("unused")
    elif is_on_trial and history.sessions_since(found.project, last) >= _SESSIONS_ON_TRIAL:
        found.status = "proposed"


def ranges_with(text: str, sayings: list[Saying]) -> list[MessageRange]:
    words = text.rstrip(".!。！")
    ids = dict.fromkeys(each.message_id for each in sorted(sayings) if words in each.sentence)
    return [(message_id, message_id) for message_id in ids]


def occasions_of(group: list[Saying], prompts: Prompts, history: History) -> list[Saying]:
    """The firmest saying of each session, oldest first, without prompts that were only sent again."""
    by_session: dict[str, Saying] = {}
    last_sent: dict[tuple[str, ...], str] = {}
    for saying in sorted(group):
        prompt = (saying.rest, *(other.sentence for other in prompts[saying.message_id]))
        earlier, last_sent[prompt] = last_sent.get(prompt), saying.timestamp
        is_retry = earlier is not None and days_between(earlier, saying.timestamp) < _RETRY_DAYS
        session = history.session_of(saying.message_id).family
        is_firmest = session not in by_session or _firmness(saying) >= _firmness(by_session[session])
        if is_firmest and (not is_retry or saying.force >= Force.DIRECTS):
            by_session[session] = saying
    return sorted(by_session.values())


def _firmness(saying: Saying) -> tuple[int, bool]:
    return saying.force, is_a_general_request(saying)
