"""Whether what the person said, once or several times, is meant as a rule."""

import re
from collections import Counter

from ...db.ids import RowId
from ...languages.statements import (
    LANGUAGE,
    ROUTINE,
    is_about_practice,
    language_of_rule,
    says,
)
from ...models.lessons import LessonStatus
from ..derive.facts.sayings import Force
from .found import days_between
from .sayings import Saying

Prompts = dict[int, list[Saying]]  # by message
# A command, a script, an option or a host: the person explains how something is done.
_TECHNICAL = re.compile(
    r"`[^`]+ [^`]+`|\./\w|\w\.sh\b|(?<!\S)--\w|\w@\w|\b(?:ssh|scp|rsync|docker|systemctl) \w"
)
# A name from the code or a file makes it a remark on that day's change.
_OF_CODE = re.compile(r"[a-z][A-Z]|\w_\w|\w\(|\w/\w+\.\w")
# Of a tool, a file or a setting, as opposed to an ordinary word.
_NAME = re.compile(r"`|[A-Z]{2}|[a-z][A-Z]|\w[_./\\]\w| \.\w|\d{4}")
_SHORTEST_TASK = 10  # characters. Less of a prompt is only a "Thanks."
_SCRIPT = re.compile(r"\.(?:sh|ps1)$")


def status_of(occasions: list[Saying], force: int, prompts: Prompts) -> LessonStatus | None:
    """None for what is no rule."""
    status = _status_by_wording(occasions, force, prompts)
    requests = [saying for saying in occasions if saying.force]
    # Complaints come again as rules do.
    if status == "active" and requests and all(saying.may_be_a_report for saying in requests):
        return "proposed"
    return status


def _status_by_wording(occasions: list[Saying], force: int, prompts: Prompts) -> LessonStatus | None:
    """Subjects and tasks recur too, so recurring is not enough."""
    count = len(occasions)
    counts = Counter(term for saying in occasions for term in saying.terms.split())
    core = [term for term, times in counts.items() if 2 * times > count]
    specific = sum(not term.startswith(ROUTINE) for term in core)
    if force == Force.LASTS or any(map(_stands_alone, occasions)):
        return "active"
    if count == 1 or _may_be_a_paste(occasions):
        return "proposed" if force >= Force.INSISTS and len(core) + specific >= 2 else None
    directing = sum(saying.force >= Force.DIRECTS for saying in occasions)
    if directing >= 2 and 2 * directing >= count and len(core) + specific >= 2:
        return _status_of_repeated(occasions, prompts)
    is_instruction = [saying.force >= Force.INSTRUCTS for saying in occasions]
    if any(is_instruction) and frozenset.intersection(*(saying.anchors for saying in occasions)):
        return "active" if count >= 3 or _spans_days(occasions) else "proposed"
    if not specific or len(core) < 2:
        return None
    if _is_a_habit(occasions, specific, prompts) or _is_a_way_of_working(occasions):
        return _status_of_repeated(occasions, prompts)
    return "proposed" if any(is_instruction) or specific >= 3 else None


def _stands_alone(saying: Saying) -> bool:
    """Whether to have said it once is enough: it says how to work, and needs nothing that was at hand."""
    if saying.is_doubtful or saying.force < Force.DIRECTS:
        return tells_where(saying)
    if saying.terms.startswith(LANGUAGE):
        return True
    clause, code = saying.clause, language_of_rule(saying.sentence)
    if says("of_the_product", saying.sentence, code):
        return False
    if saying.force == Force.DIRECTS and says("waives", clause, code):
        return False  # It was probably to save time that day, and does harm on any other.
    if not saying.negated and says("names_a_password", clause, code):
        return False  # It may give one in a form that redaction does not know.
    if says("is_policy", clause, code):
        return True
    if saying.force == Force.REMINDS:
        is_concrete = is_about_practice(clause, code) or bool(_NAME.search(clause))
        return is_concrete and not says("points", _without_opening(clause), code)
    if is_about_work_in_hand(clause, code) or len(saying.terms.split()) < 2:
        return False
    if saying.force == Force.DIRECTS and says("sets_a_task", saying.sentence, code):
        return False  # It says how to do that task.
    is_standing = saying.force >= Force.INSISTS or says("stands", clause, code)
    return is_standing and is_about_practice(clause, code)


def is_about_work_in_hand(clause: str, code: str) -> bool:
    return says("points", clause, code) or _OF_CODE.search(clause) is not None


def is_only_tentative(group: list[Saying]) -> bool:
    """Whether it is a plain order that was given once, and so perhaps only for that day."""
    first, *others = group
    return (
        not others and first.force == Force.DIRECTS and not (first.anchors or says("is_policy", first.clause))
    )


def tells_where(saying: Saying) -> bool:
    """Whether it gives the server to deploy to or to log in to."""
    if saying.is_doubtful or not saying.force or all(map(_SCRIPT.search, saying.anchors)):
        return False
    return is_about_practice(saying.clause)


def _without_opening(clause: str) -> str:
    """The "that" of "remember that" points at nothing."""
    return clause.replace(" that ", " ", 1)


def _status_of_repeated(occasions: list[Saying], prompts: Prompts) -> LessonStatus:
    meant = sum(not _is_a_task_by_itself(saying, prompts) for saying in occasions)
    return "active" if meant >= 2 else "proposed"


def _is_a_task_by_itself(saying: Saying, prompts: Prompts) -> bool:
    """A whole prompt such as "restart the server", which recurs but says nothing of other work."""
    clause, code = saying.clause, language_of_rule(saying.sentence)
    is_alone = len(prompts[saying.message_id]) == 1 and saying.prompt_length - len(clause) < _SHORTEST_TASK
    if not is_alone or saying.force >= Force.INSISTS or says("says_how", clause, code):
        return False
    if saying.force < Force.DIRECTS or says("points", clause, code) or says("sets_a_task", clause, code):
        return True
    return not (says("stands", clause, code) or is_about_practice(clause, code))


def _is_a_way_of_working(occasions: list[Saying]) -> bool:
    """The same request about commits, tests and the like, on different days."""
    requests = list(filter(is_a_general_request, occasions))
    return len(requests) > 1 and _spans_days(requests)


def is_a_general_request(saying: Saying) -> bool:
    clause = saying.clause
    if saying.is_doubtful or not saying.force or not is_about_practice(clause):
        return False
    return not (saying.is_question or says("sets_a_task", clause) or says("of_the_product", clause))


def _may_be_a_paste(occasions: list[Saying]) -> bool:
    """Text that is pasted twice comes again too. In three different prompts, it is meant."""
    prompts = {saying.prompt_length for saying in occasions}
    return len(prompts) < 3 and all(saying.is_doubtful for saying in occasions)


def _spans_days(occasions: list[Saying]) -> bool:
    """The sessions of one day are often about one task."""
    return days_between(occasions[0].timestamp, occasions[-1].timestamp) >= 0.9


def _is_a_habit(occasions: list[Saying], specific: int, prompts: Prompts) -> bool:
    """For clauses that have words of their own in common, but seldom the words of a rule."""
    count = len(occasions)
    instructing = sum(saying.force >= Force.INSTRUCTS for saying in occasions)
    is_verbatim = len({saying.key for saying in occasions}) == 1
    spans_days = _spans_days(occasions)
    companies = {
        frozenset(other.terms for other in prompts[saying.message_id] if other is not saying)
        for saying in occasions
    }
    follows_other_work = all(companies) and all(RowId.place(saying.message_id) for saying in occasions)
    tasks = {saying.rest for saying in occasions}
    rides_on_other_work = len(companies) > 1 or len(tasks) == count or follows_other_work
    if all(_TECHNICAL.search(saying.sentence) for saying in occasions) and spans_days:
        return count >= 3 or (is_verbatim and rides_on_other_work and instructing == count)
    if not rides_on_other_work or all(saying.is_question for saying in occasions):
        return False
    if 2 * instructing <= count:  # a fact
        return is_verbatim and count >= 3 and specific >= 2 and len(occasions[0].terms.split()) >= 3
    if any(saying.force >= Force.DIRECTS for saying in occasions):
        return spans_days or count >= 3
    if count == 2:
        return is_verbatim and specific >= 2 and spans_days and all(companies)
    return spans_days or is_verbatim
