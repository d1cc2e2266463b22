"""The terms that say what a prompt is about."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

from ...text.fold import fold
from ...text.tokens import UNSPACED, identifier_parts, is_unspaced, pairs, phrase, words
from ..search.language import CHINESE_STOP_WORDS, STOP_WORDS, stem

_MOST_TERMS = 32
_MOST_PASTED_NAMES = 8
_OPENING_TERMS = 16  # A prompt names its subject first, and then gives detail.
_LATE_WEIGHT = 0.6
_LONGEST_PROMPT = 4000  # What follows is pasted material.
_NAME_WEIGHT = 1.5  # of a file or an identifier
_LONG_NAME_WEIGHT = 2  # one of three parts or more
_NEIGHBOURS_WEIGHT = 0.5
_PAIR_WEIGHT = 0.6  # A word of Chinese, Japanese or Korean gives one or two pairs of characters.

# What clients and hooks put around a prompt. All such tags have a hyphen or an underscore.
_WRAPPER = re.compile(r"<([a-z]+[-_][a-z_-]+)[ >].*?(?:</\1>|$)", re.DOTALL)
_PLACEHOLDER = re.compile(
    r"^\s*/[\w:-]+(?=\s|$)|\[(?:Image|Pasted text|REDACTED)[^\]\n]{0,40}\]|<!--[^>]{0,500}>|https?://[^/\s]+"
)
_NOT_PROSE = re.compile(
    r"^(?:\s\s|\t|[#>$@+<|{}]|\*\*[^*]+\*\*:?\s*$|Traceback|import |from \S+ import)|[={};]"
)
_PIECE = re.compile(f"[{UNSPACED}]+|[^\\W{UNSPACED}]+(?:[-./\\\\][A-Za-z0-9_]+)*|[^\\w\\s]")
_IDENTIFIER = re.compile(r"[a-z][A-Z]|[A-Za-z][_.][A-Za-z]{2}|[A-Za-z][0-9]{2}")
_LOOKS_BACK = re.compile(
    r"\b(?:again|last (?:time|week|month|session)|earlier|previously|yesterday|remember|as before|had this"
    r"|did (?:we|i|you)|(?:we|i|you) (?:decided|agreed|chose|discussed|settled))\b"
    r"|上次|之前|以前|昨天|上周|记得|当时|又(?:出|报|不|失败)|前回|以前に|지난번",
    re.IGNORECASE,
)
_HIRAGANA = re.compile("[\u3041-\u309f]")  # Japanese grammar

# Words that ask for work, judge it or point back at it, whatever its subject. In a young history they are
# as rare as any other word, so counting cannot tell them apart.
_ROUTINE = """
    actually add ago ahead almost already alright always another anything around ask available back bad
    behavior behaviour best better bit branch broke broken bug call came change check claude clean code
    codex come commit continue correct create current day decide describe description done earlier else end
    enough error even ever everything exactly example expect explain fail failure far feel file find fine
    finish first fix follow found full gemini get give go going gone good got great happen hello help hey hi
    however idea implement instead issue keep kind know last later latest leave let like little ll look lot
    made main make maybe mean merge mind need never new next nice nothing now off ok okay old one out own
    part per possible pr previous probably problem proceed project proper pull push put quick rather read
    ready real really remember remind remove repo reproduce result review right run said same say see seem
    set show simple since something sorry start step still stuff summary sure take talk task tell test thank
    thing think thought time today told try turn two up update us use want way well went without work write
    wrong yeah yes yesterday yet
"""
_CHINESE_ROUTINE = re.compile(
    "继续|好的|可以|帮我|帮忙|一个|现在|还是|还有|没有|不要|需要|应该|然后|但是|如果|因为|所以|已经|这样|"
    "这些|这里|里面|看看|检查|修改|修复|添加|增加|更新|删除|提交|推送|运行|执行|测试|代码|文件|问题|错误|报错|"
    "项目|使用|实现|完成|开始|谢谢|以前|记得|决定|[我你请把再又也都就在和与给吗啊呀]"
)


@dataclass(frozen=True)
class Term:
    expression: str  # for FTS5
    text: str  # folded, to find it in a passage
    weight: float  # before its rarity is known
    counts_if_absent: bool = True  # Neighbouring words or characters often form no unit.


@dataclass(frozen=True)
class Subject:
    terms: list[Term]  # none for a prompt such as "commit this"
    looks_back: bool  # the prompt itself says that this has come up before


def subject_of(prompt: str) -> Subject:
    text = _PLACEHOLDER.sub(" ", _WRAPPER.sub(" ", prompt)).strip()[:_LONGEST_PROMPT]
    typed, pasted = _typed_and_pasted(text)
    terms: dict[str, Term] = {}
    for key, term in _terms(typed):
        if len(terms) == _MOST_TERMS:
            break
        is_late = len(terms) >= _OPENING_TERMS
        terms.setdefault(key, replace(term, weight=term.weight * _LATE_WEIGHT) if is_late else term)
    names = {key: term for key, term in _terms(pasted) if term.weight >= _NAME_WEIGHT and key not in terms}
    for key, term in islice(names.items(), _MOST_PASTED_NAMES):
        terms[key] = replace(term, weight=term.weight * _LATE_WEIGHT)
    return Subject(list(terms.values()), _LOOKS_BACK.search(fold(typed[:400])) is not None)


def _typed_and_pasted(text: str) -> tuple[str, str]:
    """Any two listings, tracebacks or filled-in forms share many words, so only their names count."""
    first, *lines = text.split("\n")
    typed, pasted = [first], []
    is_fenced = first.startswith("```")
    for line in lines:
        if line.lstrip().startswith("```"):
            is_fenced = not is_fenced
        elif is_fenced or _NOT_PROSE.search(line):
            pasted.append(line)
        else:
            typed.append(line)
    return " . ".join(typed), " . ".join(pasted)


def _terms(text: str) -> Iterator[tuple[str, Term]]:
    """In the text's order, each with a key that its other forms share."""
    previous = ""  # the word just before, if it is a term
    for piece in _PIECE.findall(text):
        name = re.split(r"[/\\]", piece)[-1]  # A path is known by its last part.
        if _IDENTIFIER.search(name):
            weight = _LONG_NAME_WEIGHT if len(identifier_parts(name)) >= 3 else _NAME_WEIGHT
            yield name.lower(), Term(phrase(words(name)), name.lower(), weight)
            previous = ""
            continue
        for word in words(piece) or [""]:
            if is_unspaced(word):
                yield from ((pair, Term(f'"{pair}"', pair, _PAIR_WEIGHT)) for pair in _pairs(word))
                previous = ""
            elif _has_meaning(word):
                yield stem(word), Term(f'"{word}"', stem(word), 1)
                if previous:
                    both = f"{previous} {word}"
                    yield both, Term(f'"{both}"', both, _NEIGHBOURS_WEIGHT, counts_if_absent=False)
                previous = word
            else:
                previous = ""


def _pairs(run: str) -> list[str]:
    stretches = _CHINESE_ROUTINE.sub(" ", CHINESE_STOP_WORDS.sub(" ", run))
    return [pair for stretch in _HIRAGANA.sub(" ", stretches).split() for pair in pairs(stretch)]


def _has_meaning(word: str) -> bool:
    if len(word) < 2 or word.isdigit() or word in STOP_WORDS:
        return False
    return stem(word) not in _routine_stems()


@cache
def _routine_stems() -> frozenset[str]:
    return frozenset(map(stem, _ROUTINE.split()))
