"""Makes rules of the remarks that the other rules have not settled."""

from collections import defaultdict

from ...languages.cues import Odds
from .found import History
from .objections import Objections
from .remarks import Remark, remarks_in
from .rule_evidence import Prompts
from .rule_record import Rule, let_lapse, occasions_of, record_of
from .sayings import Saying

_WORTH = 0.7  # Such a rule is less certain than the others, and comes after them.


def with_rules_in_passing(
    rules: list[Rule],
    groups: list[list[Saying]],
    prompts: Prompts,
    objections: Objections,
    history: History,
    project: int,
) -> list[Rule]:
    """Each takes the place of what was only proposed for its clauses, and inherits the choices about that."""
    rule_of = {saying: rule for rule in rules for saying in rule.group}
    replaced: set[int] = set()
    in_passing = []
    for remarks in _alike(remarks_in(prompts), groups):
        others = [rule_of[each].found for remark in remarks for each in remark.clauses if each in rule_of]
        if any(other.status != "proposed" for other in others):
            continue
        rule = _rule(remarks, prompts, objections, history, project)
        rule.found.other_keys += [key for other in others for key in (other.key, *other.other_keys)]
        replaced.update(map(id, others))
        in_passing.append(rule)
    return [rule for rule in rules if id(rule.found) not in replaced] + in_passing


def _alike(remarks: list[Remark], groups: list[list[Saying]]) -> list[list[Remark]]:
    group_of = {saying: place for place, group in enumerate(groups) for saying in group}
    alike = defaultdict(list)
    for remark in remarks:
        if remark.main_clause in group_of:
            alike[group_of[remark.main_clause]].append(remark)
    return list(alike.values())


def _rule(
    remarks: list[Remark], prompts: Prompts, objections: Objections, history: History, project: int
) -> Rule:
    """`remarks` are oldest first. The latest is told, since it may have changed a name."""
    shown = remarks[-1]
    same = [remark for remark in remarks if remark.says_the_same_as(shown)]
    occasions = occasions_of([remark.main_clause for remark in same], prompts, history)
    group = [clause for remark in same for clause in remark.clauses]
    found = record_of(shown.text, group, occasions, history, project)
    found.worth *= _WORTH
    found.status = "active" if any(each.is_likely for each in same) and shown.is_harmless else "proposed"
    let_lapse(found, history, is_on_trial=len(occasions) == 1 and shown.score < Odds.LASTING)
    # A later clause that is no order mostly gives a reason, which names the wrong way.
    claims = {shown.clauses[0], shown.main_clause, *shown.orders}
    objected = (objections.against([clause]) for clause in claims)
    if objection := max(filter(None, objected), default=None):
        found.retire("contradicted", objection.timestamp)
    return Rule(found, shown.main_clause, group, may_be_a_step=False)
