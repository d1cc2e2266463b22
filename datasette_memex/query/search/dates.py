"""Finds the time that a question names: "in March 2026", "last week", "昨天"."""

import re
from datetime import date, timedelta

from .language import CHINESE_STOP_WORDS, STOP_WORDS

_MONTHS = """
    january february march april may june july august september october november december
    """.split()
_MONTH = "|".join([*_MONTHS, *(month[:3] for month in _MONTHS), "sept"])
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_WRITTEN = re.compile(
    rf"(?:\b(in|since|during|of) |\b{_DAY} (?:of )?)?\b({_MONTH})\b(?: {_DAY}\b)?(?:,? ?(\d{{4}}))?"
)
_NUMERIC = re.compile(
    r"(?:(20\d\d)(?:-|年 ?))(\d\d?)(?:月|-(?=\d))(?: ?(\d\d?))?|(\d\d?)月(?:(\d\d?)[日号])?"
)
# How many days ago each begins and ends.
_RELATIVE = {
    "today|今天": (0, 0),
    "yesterday|昨天|last night|昨晚": (1, 1),
    "前天": (2, 2),
    "this week|这周|本周|这星期": (7, 0),
    "last week|上周|上星期|上个星期": (14, 3),
    "last month|上个月": (62, 10),
}
_ANY_RELATIVE = re.compile("|".join(f"({words})" for words in _RELATIVE))
_OF_ANY_WORK = re.compile(
    r"\b(work(ed|ing)?|done|happen(ed)?|g[eo]t|up|summari[sz]e|summary|recap|tell|show|list)\b"
    r"|总结|发生|完成|工作|事情|[我你都在做干忙过些啥事]"
)


def named_days(folded: str, today: date) -> tuple[date, date] | None:
    """The first and last day meant."""
    try:
        for match in _WRITTEN.finditer(folded):
            preposition, day_before, month, day_after, year = match.groups()
            if preposition or day_before or day_after or year:  # "may" and "march" are also verbs
                number = next(n for n, name in enumerate(_MONTHS, 1) if name.startswith(month))
                return _days(year, number, day_before or day_after, today)
        if numeric := _NUMERIC.search(folded):
            return _days(numeric[1], int(numeric[2] or numeric[4]), numeric[3] or numeric[5], today)
    except ValueError:
        return None
    if relative := _ANY_RELATIVE.search(folded):
        first, last = list(_RELATIVE.values())[(relative.lastindex or 1) - 1]
        return today - timedelta(first), today - timedelta(last)
    return None


def names_only_a_time(folded: str) -> bool:
    """Whether the question has no subject besides the time that it names."""
    for pattern in (_WRITTEN, _NUMERIC, _ANY_RELATIVE, CHINESE_STOP_WORDS, _OF_ANY_WORK):
        folded = pattern.sub(" ", folded)
    return STOP_WORDS.issuperset(re.findall(r"\w+", folded))


def _days(year: str | None, month: int, day: str | None, today: date) -> tuple[date, date]:
    first = date(int(year) if year else today.year - (month > today.month), month, int(day or 1))
    if not 1970 < first.year < 3000:
        raise ValueError(first)
    return first, first if day else (first + timedelta(31)).replace(day=1) - timedelta(1)
