"""The reminder after a conversation has been compacted."""

from ..db.ids import RowId
from ..languages.prompts import is_small_talk, lays_down_a_rule
from ..languages.statements import SENTENCE_END
from ..query.turns import own_words_of
from ..query.work import session as work
from .citing import listed, short_id
from .drafts import Draft, Quote, fitted, quoted, size
from .recollection import Recollection

_OWN_WORDS = """
SELECT id FROM messages
WHERE id BETWEEN ? AND ? AND type = 'user' AND NOT withdrawn AND origin NOT IN ('setting', 'delegated')
ORDER BY id
"""


def after_compaction(recollection: Recollection, room: int) -> Draft | None:
    """What summaries drop: the person's own words, the commands that worked, files and open tasks."""
    session = recollection.own_session
    if session is None or not recollection.may_quote(session):
        return None
    number = session["number"]
    commands = [f"- {quoted(command, 160)}" for command in work.working_commands(recollection.db, number)]
    facts = [
        *(fitted(["Commands that worked:", *commands], 550) if commands else []),
        *listed("Files changed", work.changed_files(recollection.db, number), 380),
        *listed("Open tasks", work.open_tasks(recollection.db, number), 400),
    ]
    heading = "From this session before it was compacted. The person wrote, oldest first:"
    ending = f'The rest: search_history or get_session with sessionId="{short_id(session)}".'
    ids = recollection.db.execute(_OWN_WORDS, RowId.range(number)).fetchall()
    prompts = [own_words_of(recollection.db, message_id) for (message_id,) in ids]
    own_words = _chosen_prompts(prompts, room - size([heading, *facts, ending]))
    if not own_words and not facts:
        return None
    headline = "Memex recalled your instructions and this session's commands, files and open tasks"
    return Draft("compaction", headline, [heading, *own_words, *facts, ending], [Quote(session["id"], 0)])


def _chosen_prompts(prompts: list[str], room: int) -> list[str]:
    """Lines for the prompts that matter most, in their order: the first, the last, rules, then the newest."""
    last = len(prompts) - 1
    lines: dict[int, str] = {}
    for place in sorted(
        range(len(prompts)),
        key=lambda place: (place in (0, last), lays_down_a_rule(prompts[place]), place),
        reverse=True,
    ):
        if room < 30:
            break
        line = f"- {_with_rules(prompts[place], min(300, room - 3))}"
        if line not in lines.values() and (place == 0 or not is_small_talk(prompts[place])):
            lines[place] = line
            room -= len(line) + 1
    return [lines[place] for place in sorted(lines)]


def _with_rules(prompt: str, length: int) -> str:
    """A long prompt's start, and the sentences after it that lay down a rule."""
    first, *others = SENTENCE_END.split(prompt.strip())
    rules = [sentence for sentence in others if lays_down_a_rule(sentence)]
    if len(prompt) <= length or not rules:
        return quoted(prompt, length)
    return quoted(" … ".join([quoted(first, length // 3), *rules]), length)
