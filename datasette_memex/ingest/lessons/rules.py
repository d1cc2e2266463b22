"""Rules: what the person typed in several sessions, or asked to have remembered."""

import math
import re
import sqlite3
from collections import Counter, defaultdict
from typing import NamedTuple

from ...languages.moves import numbers_in
from ...languages.orders import may_be_a_report
from ...languages.statements import LANGUAGE, gist_of, language_of_rule, says, total_weight
from ...models.lessons import LONGEST_LESSON
from ..derive.facts.sayings import Force
from .found import Found, History, MessageRange, Sighting, days_between
from .objections import Objections
from .remarks import Remark, remarks_in
from .rule_evidence import Prompts, is_a_general_request, is_only_tentative, status_of, tells_where
from .sayings import Saying, groups_of, read_sayings

_RETRY_DAYS = 0.25  # The same prompt within this time was only sent again.
_PROJECTS_FOR_EVERYWHERE = 3
_SESSIONS_ON_TRIAL = 10  # An order that matters is given again within so many.
_MOST_KEYS = 40
_WORTH_IN_PASSING = 0.7  # Such a rule is less certain than the others, and comes after them.
_ENGLISH = re.compile("[aei]ngl|英|англ|영어")


class _Rule(NamedTuple):
    found: Found
    shown: Saying
    force: int
    group: list[Saying]


def find_rules(db: sqlite3.Connection, history: History, project: int | None) -> list[Found]:
    """Those of one project, or else those that hold everywhere."""
    sayings = read_sayings(db, project, Force.STATES if project is not None else Force.DIRECTS)
    prompts: Prompts = defaultdict(list)
    for saying in sayings:
        prompts[saying.message_id].append(saying)
    objections = Objections(prompts)
    rules = []
    groups = list(groups_of([each for each in sayings if each.force >= Force.DIRECTS or not each.moves]))
    for group in groups:
        if len(group) == 1 and group[0].force < Force.DIRECTS and not tells_where(group[0]):
            continue
        if project is None and not _holds_everywhere(group, history):
            continue
        if rule := _rule(group, prompts, history, project):
            if objection := objections.against(group):
                rule.found.retire("contradicted", objection.timestamp)
            rules.append(rule)
    if project is not None:
        for remarks in _other_remarks(rules, groups, prompts):
            rules.append(_rule_in_passing(remarks, objections, prompts, history, project))
    # What ends with a colon only introduces something that was pasted.
    found = [each for each in _with_steps_joined(_without_repeats(rules)) if each.text[-1] not in ":："]
    for each in found:
        each.gist = gist_of(each.text)
    return found


def _holds_everywhere(group: list[Saying], history: History) -> bool:
    if any(saying.force == Force.LASTS and says("everywhere", saying.sentence) for saying in group):
        return True
    if group[0].terms.startswith(LANGUAGE) and any(map(_is_in_own_language, group)):
        return True
    projects = {history.session_of(saying.message_id).project for saying in group}
    return len(projects) >= (2 if group[0].terms.startswith(LANGUAGE) else _PROJECTS_FOR_EVERYWHERE)


def _is_in_own_language(saying: Saying) -> bool:
    """Who writes in English, or asks for English, may want another language only for one text."""
    if saying.is_doubtful or saying.negated or language_of_rule(saying.sentence) == "en":
        return False
    return not _ENGLISH.search(saying.terms)


def _rule(group: list[Saying], prompts: Prompts, history: History, project: int | None) -> _Rule | None:
    force = max(saying.force for saying in group)
    occasions = _occasions(group, prompts, history)
    status = status_of(occasions, force, prompts)
    if status is None:
        return None
    sightings = [Sighting(saying.timestamp, saying.message_id) for saying in occasions]
    last = sightings[-1].timestamp
    worth = _worth_of(sightings, history, project)
    keys = list(dict.fromkeys(saying.key for saying in sorted(group)))
    shown = _with_latest_numbers(_most_telling(group), group)
    text = _text_of(shown, group, prompts)
    found = Found(
        "rule", keys[0], text, sightings, worth, project, status=status, other_keys=keys[1:_MOST_KEYS]
    )
    found.wording = [_ranges_with(text, group)]
    if force == Force.LASTS:
        found.worth += 4
    elif _has_gone_unused(sightings, history, project):
        found.retire("unused")
    elif is_only_tentative(group) and _trial_is_over(last, history, project):
        found.status = "proposed"
    return _Rule(found, shown, force, group)


def _other_remarks(rules: list[_Rule], groups: list[list[Saying]], prompts: Prompts) -> list[list[Remark]]:
    """Those that no rule has settled, with the ones that say the same together."""
    settled = {saying for rule in rules if rule.found.status != "proposed" for saying in rule.group}
    group_of = {saying: place for place, group in enumerate(groups) for saying in group}
    alike = defaultdict(list)
    for remark in remarks_in(prompts):
        if remark.status and remark.main_clause in group_of and settled.isdisjoint(remark.clauses):
            alike[group_of[remark.main_clause]].append(remark)
    return list(alike.values())


def _rule_in_passing(
    remarks: list[Remark], objections: Objections, prompts: Prompts, history: History, project: int
) -> _Rule:
    """`remarks` are oldest first."""
    shown = max(reversed(remarks), key=lambda remark: remark.status == "active")
    group = [remark.main_clause for remark in remarks]
    sightings = [Sighting(each.timestamp, each.message_id) for each in _occasions(group, prompts, history)]
    last = sightings[-1].timestamp
    worth = _WORTH_IN_PASSING * _worth_of(sightings, history, project)
    key, *other_keys = list(dict.fromkeys(saying.key for saying in group))[:_MOST_KEYS]
    found = Found("rule", key, shown.text, sightings, worth, project, other_keys=other_keys)
    found.wording = [_ranges_with(found.text, group)]
    is_on_trial = len(sightings) == 1 and not shown.is_sure
    objected = [objections.against([clause]) for clause in shown.orders or shown.clauses]
    if objection := max(filter(None, objected), default=None):
        found.retire("contradicted", objection.timestamp)
    elif _has_gone_unused(sightings, history, project):
        found.retire("unused")
    elif shown.status != "active" or (is_on_trial and _trial_is_over(last, history, project)):
        found.status = "proposed"
    return _Rule(found, shown.main_clause, shown.main_clause.force, group)


def _worth_of(sightings: list[Sighting], history: History, project: int | None) -> float:
    return (1 + math.log2(len(sightings))) * history.freshness(project, sightings[-1].timestamp)


def _has_gone_unused(sightings: list[Sighting], history: History, project: int | None) -> bool:
    days = min(180, 45 * len(sightings))
    return history.has_moved_on(project, sightings[-1].timestamp, days=days, sessions=20)


def _trial_is_over(said_at: str, history: History, project: int | None) -> bool:
    return history.sessions_since(project, said_at) >= _SESSIONS_ON_TRIAL


def _ranges_with(text: str, sayings: list[Saying]) -> list[MessageRange]:
    words = text.rstrip(".!。！")
    return [(each.message_id, each.message_id) for each in sorted(sayings) if words in each.sentence]


def _occasions(group: list[Saying], prompts: Prompts, history: History) -> list[Saying]:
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


def _most_telling(group: list[Saying]) -> Saying:
    """The latest that was to be remembered, else the one that is most like the others."""
    if lasting := [saying for saying in group if saying.force == Force.LASTS]:
        return max(lasting)
    counts = Counter(term for saying in group for term in saying.terms.split())

    def agreement(saying: Saying) -> float:
        shares = [(counts[term] - 1) / len(group) for term in saying.terms.split()]
        is_of_its_day = says("points", saying.clause, "en") or saying.is_doubtful
        plainness = 0.15 * saying.force - len(saying.sentence) / 500 - 0.3 * is_of_its_day
        return sum(share - 0.2 for share in shares) + plainness

    return max(sorted(group, reverse=True), key=agreement)


def _with_latest_numbers(best: Saying, group: list[Saying]) -> Saying:
    """Of the same words, the latest have the port or the version that holds now."""
    least = min(best.force, Force.DIRECTS)
    same = (each for each in group if each.key == best.key and (each.force >= least or each.changes))
    latest = max((each for each in same if numbers_in(each.clause)), default=best)
    return latest if numbers_in(best.clause) - numbers_in(latest.clause) else best


def _text_of(shown: Saying, group: list[Saying], prompts: Prompts) -> str:
    """The clause, with those beside it that belong to it and not to that day's task."""
    if shown.force == Force.LASTS:
        return shown.sentence
    elsewhere = [
        {term for other in prompts[saying.message_id] for term in other.terms.split()}
        for saying in group
        if saying.message_id != shown.message_id
    ]

    clauses = [other for other in prompts[shown.message_id] if other.sentence == shown.sentence]
    is_policy = says("is_policy", shown.clause)
    lacks_its_order = may_be_a_report(shown.clause) and not shown.may_be_a_report  # "whenever tests fail, …"

    def belongs(other: Saying) -> bool:
        terms = set(other.terms.split())
        recurs = sum(_is_mostly_in(terms, each) for each in elsewhere)
        if other in group:
            return False
        if (shown.anchors or lacks_its_order) and other.start > shown.start:  # the steps to take
            return True
        if is_policy:  # It may be only the condition, or the start of the steps.
            return other.start > shown.start or len(clauses) == 2
        if not elsewhere and other.start > shown.start and other.force == Force.STATES:  # the reason
            return True
        return 2 * recurs > len(elsewhere) or (other.negated and other.start > shown.start)

    first = last = clauses.index(shown)
    while first > 0 and belongs(clauses[first - 1]):
        first -= 1
    while last + 1 < len(clauses) and belongs(clauses[last + 1]):
        last += 1
    text = shown.sentence[clauses[first].start : clauses[last].end].strip()
    return shown.sentence if len(text) >= 0.9 * len(shown.sentence) else text


def _is_mostly_in(terms: set[str], others: set[str]) -> bool:
    """By weight or by number, since one rare adverb outweighs two everyday words."""
    shared = terms & others
    return total_weight(shared) >= 0.6 * total_weight(terms) or len(shared) >= max(2, 0.6 * len(terms))


def _without_repeats(rules: list[_Rule]) -> list[_Rule]:
    """Each clause of one sentence may have come again. They are one rule, which ends if a part does."""
    by_sentence: dict[str, list[_Rule]] = defaultdict(list)
    for rule in sorted(rules, key=lambda rule: (rule.found.status != "active", -len(rule.found.text))):
        alike = by_sentence[rule.shown.sentence]
        whole = next((other.found for other in alike if rule.found.text in other.found.text), None)
        if whole is None and alike and _are_both_active(alike[0].found, rule.found):
            whole = alike[0].found
            whole.text = _spanning(rule.shown.sentence, whole.text, rule.found.text)
            whole.wording = [_ranges_with(whole.text, rule.group)]
        if whole is None:
            alike.append(rule)
        else:
            _absorb(whole, rule.found)
    return sorted((rule for alike in by_sentence.values() for rule in alike), key=lambda rule: rule.shown)


def _are_both_active(one: Found, other: Found) -> bool:
    return one.status == other.status == "active"


def _spanning(sentence: str, *parts: str) -> str:
    spans = [(sentence.index(part), sentence.index(part) + len(part)) for part in parts]
    return sentence[min(spans)[0] : max(end for _, end in spans)]


def _with_steps_joined(rules: list[_Rule]) -> list[Found]:
    """Plain sentences that always came together are the steps of one procedure."""
    joined: list[Found] = []
    procedures: dict[tuple[Sighting, ...], Found] = {}
    for found, _, force, _ in rules:
        is_step = force <= Force.DIRECTS and len(found.sightings) > 1 and found.status != "retired"
        earlier = procedures.get(tuple(found.sightings)) if is_step else None
        if earlier and len(earlier.text) + len(found.text) < LONGEST_LESSON - 2:
            earlier.text += f" {found.text}" if earlier.text[-1] in ".。:：!！" else f"; {found.text}"
            earlier.wording += found.wording
            earlier.status = "active" if found.status == "active" else earlier.status
            _absorb(earlier, found)
            continue
        joined.append(found)
        if is_step:
            procedures[tuple(found.sightings)] = found
    return joined


def _absorb(whole: Found, part: Found) -> None:
    whole.other_keys += [part.key, *part.other_keys]
    if part.retired_because == "contradicted" and part.retired_at > whole.sightings[-1].timestamp:
        whole.retire("contradicted", part.retired_at)
