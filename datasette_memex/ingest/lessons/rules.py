"""Rules: what the person typed in several sessions, or asked to have remembered."""

import re
import sqlite3
from collections import Counter, defaultdict

from ...languages.cues import Odds
from ...languages.moves import numbers_in
from ...languages.orders import may_be_a_report
from ...languages.statements import LANGUAGE, gist_of, language_of_rule, says, total_weight, with_its_limits
from ...models.lessons import LONGEST_LESSON
from ..derive.facts.sayings import Force
from .found import Found, History, Sighting
from .objections import Objections
from .passing_rules import with_rules_in_passing
from .rule_evidence import Prompts, is_only_tentative, status_of, tells_where
from .rule_record import Rule, let_lapse, occasions_of, ranges_with, record_of
from .sayings import Saying, groups_of, read_sayings

_PROJECTS_FOR_EVERYWHERE = 3
_ENGLISH = re.compile("[aei]ngl|英|англ|영어")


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
        rules = with_rules_in_passing(rules, groups, prompts, objections, history, project)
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


def _rule(group: list[Saying], prompts: Prompts, history: History, project: int | None) -> Rule | None:
    force = max(saying.force for saying in group)
    occasions = occasions_of(group, prompts, history)
    status = status_of(occasions, force, prompts)
    if status is None:
        return None
    shown = _with_latest_numbers(_most_telling(group), group)
    found = record_of(_text_of(shown, group, prompts), group, occasions, history, project)
    found.status = status
    if force == Force.LASTS:
        found.worth += 4
    else:
        is_on_trial = is_only_tentative(group) and (shown.standing or 0) < Odds.LASTING
        let_lapse(found, history, is_on_trial=is_on_trial)
    return Rule(found, shown, group, may_be_a_step=force <= Force.DIRECTS and len(occasions) > 1)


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
    text = with_its_limits(shown.sentence, clauses[first].start, clauses[last].end)
    return shown.sentence if len(text) >= 0.9 * len(shown.sentence) else text


def _is_mostly_in(terms: set[str], others: set[str]) -> bool:
    """By weight or by number, since one rare adverb outweighs two everyday words."""
    shared = terms & others
    return total_weight(shared) >= 0.6 * total_weight(terms) or len(shared) >= max(2, 0.6 * len(terms))


def _without_repeats(rules: list[Rule]) -> list[Rule]:
    """Each clause of one sentence may have come again. They are one rule, which ends if a part does."""
    by_sentence: dict[str, list[Rule]] = defaultdict(list)
    for rule in sorted(rules, key=lambda rule: (rule.found.status != "active", -len(rule.found.text))):
        alike = by_sentence[rule.shown.sentence]
        whole = next((other.found for other in alike if rule.found.text in other.found.text), None)
        if whole is None and alike and _are_both_active(alike[0].found, rule.found):
            whole = alike[0].found
            whole.text = _spanning(rule.shown.sentence, whole.text, rule.found.text)
            whole.wording = [ranges_with(whole.text, rule.group)]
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


def _with_steps_joined(rules: list[Rule]) -> list[Found]:
    """Plain sentences that always came together are the steps of one procedure."""
    joined: list[Found] = []
    procedures: dict[tuple[Sighting, ...], Found] = {}
    for found, _, _, may_be_a_step in rules:
        is_step = may_be_a_step and found.status != "retired"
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
