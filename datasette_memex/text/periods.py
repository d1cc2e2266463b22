"""Finds the days that a text names, in English or Chinese: "last week", "since March", "昨天".

Weeks start on Monday. A day or month without a year is the latest one that has begun.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache

from .fold import FoldedText

Days = tuple[date, date]  # the first and the last


@dataclass(frozen=True)
class Period:
    first: date | None  # None leaves that end open
    last: date | None
    rest: str  # the text without the words that name the period
    is_relative: bool  # counted back from today, as "last week" is
    is_bare: bool  # a date with no "on" or "since", which may just as well be text to look for


_MONTHS = "january february march april may june july august september october november december".split()
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split()
_DIGITS = "一二三四五六七八九"
_YEARS = range(1990, 2100)

_MONTH = "(?P<month>" + "|".join([*_MONTHS, "sept", *(month[:3] for month in _MONTHS)]) + r")\b"
_DAY = r"(?P<day>\d\d?)(?P<ordinal>st|nd|rd|th)?\b"
_YEAR = r"(?:,? ?(?P<year>\d{4})\b)?"
_PART = "(?P<part>early |mid[- ]|late |(?:the )?(?:start|beginning|middle|end) of )"
_HAN_PART = "(?P<part>初(?![始步])|底(?![层部])|末|[上中下]旬)"
_COUNT = rf"(?P<count>\d{{1,3}}|an?|{'|'.join(_NUMBERS)})"
_FEW = r"(?P<count>few|several|couple(?: of)?)"
_UNIT = "(?P<unit>day|week|month|year)"
_HAN_NUMBER = rf"(?:\d{{1,3}}|[{_DIGITS}两十]{{1,3}})"
_HAN_WEEK = "(?:周(?![期边围转长])|星期|礼拜)"
_HAN_STEP = "(?<![加以线马版脚文样成基])(?P<step>上上|上|本|这)个?"
_HAN_WEEKDAY = "(?P<weekday>[一二三四五六日天末](?![共起直些下次般样志气致]))"
_HAN_UNIT = f"个?(?P<unit>天|{_HAN_WEEK}|月|年)"
_UNITS = {"天": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month", "年": "year"}
_UNITS |= {"季度": "quarter"}
_DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}
_MOST_OF_A_FEW = 5
# How many days, weeks, months or years back each word points.
_STEPS_BACK = {"this": 0, "last": 1, "previous": 1, "本": 0, "这": 0, "今": 0, "上": 1, "去": 1, "上上": 2}
_DAYS_BACK = {"today": 0, "tonight": 0, "this": 0, "yesterday": 1, "last": 1, "the": 2}
_DAYS_BACK |= {"今": 0, "昨": 1, "前": 2, "大": 3}

# A date that touches other characters is part of a name: `backup-2026-01-31.sql`, `date.today()`.
_BEFORE = r"(?:(?<![a-z0-9_./\\:=@#\"'`-])|(?<=\d\.\.))"
_AFTER = r"(?![a-z0-9_/\\(=\"`-]|[.:][a-z0-9])(?:'s\b)?"
_MAY_NAME_DAYS = re.compile(  # Spares most texts the many patterns below.
    r"\d{4}|day|night|week|month|quarter|year|this |q[1-4]|[天日早晚周期拜月季年]|\b(?:"
    + "|".join(m[:3] for m in _MONTHS)
    + ")"
)
_LEAD_IN = re.compile(
    r"(?:\b(since|after|before|until|till|between|from|on|in|during|over|within|for|of|earlier) (?:the )?"
    r"|(自从|自|从|在))$"
)
_WEEK_OF = re.compile(r"\b(?:(?:in|during) )?(?:the )?week of $")
_PART_OF_THE_DAY = re.compile(r" (?:morning|afternoon|evening|night)\b| ?(?:[那当]天|[上中下]午|[早晚]上)")
_DAYS_BESIDE = re.compile(rf"\b(?:the |last )?(day|week|weekend|{'|'.join(_WEEKDAYS)}) (before|after) $")
_NAMES_A_THING = re.compile(r"\b(?:an?|the|get|set) $")  # "the today view"
_LEAD_OUT = re.compile(r" ?(?:(以来|至今|到现在|到目前|开始|起(?!来))|([之以]后)|([之以]前))")
_RANGE = re.compile(r" (?:to|and|until|through|-) | ?(?:到|至|~|–|\.\.) ?")


def find_period(text: str, today: date) -> Period | None:
    """The first period that the text names."""
    folded = FoldedText(text)
    found = _first_days(folded, 0, today) if _MAY_NAME_DAYS.search(folded.text) else None
    if found is None:
        return None
    match, days, is_relative = found
    start, end = match.span()
    part_of_the_day = _PART_OF_THE_DAY.match(folded.text, end)
    end = part_of_the_day.end() if part_of_the_day else end
    first: date | None = days[0]
    last: date | None = days[1]
    lead_in = _LEAD_IN.search(folded.text, 0, start)
    lead_out = _LEAD_OUT.match(folded.text, end)
    word = lead_in[1] if lead_in else None
    beside = _DAYS_BESIDE.search(folded.text, 0, start)
    week_of = _WEEK_OF.search(folded.text, 0, start)
    joint = _RANGE.match(folded.text, end)
    other = _first_days(folded, joint.end(), today, is_expected=True) if joint else None
    if joint and other and other[0].start() == joint.end():
        first, last, end = min(days[0], other[1][0]), max(days[1], other[1][1]), other[0].end()
    elif week_of and first == last:
        first, last = _whole("week", days[0], 0)
        lead_in = week_of
    elif beside:
        length = timedelta(1 if beside[1] == "day" else 7)
        is_before = beside[2] == "before"
        first = days[0] - length if is_before else days[1] + timedelta(1)
        last = days[0] - timedelta(1) if is_before else days[1] + length
        lead_in = beside
    elif word == "since" or (lead_out and lead_out[1]):
        last = None
    elif word == "after" or (lead_out and lead_out[2]):
        first, last = days[1] + timedelta(1), None
    elif word == "before" or (lead_out and lead_out[3]):
        first, last = None, days[0] - timedelta(1)
    elif word in ("until", "till"):
        first = None
    start, end = folded.original_span(
        lead_in.start() if lead_in else start, lead_out.end() if lead_out else end
    )
    rest = f"{text[:start].rstrip()} {text[end:].lstrip()}".strip()
    return Period(first, last, rest, is_relative, not (is_relative or lead_in or lead_out))


def read_period(text: str, today: date) -> Period | None:
    """For text that must be a period and nothing else, so that "march" needs no "in"."""
    periods = (find_period(spelling, today) for spelling in (text, f"in {text}", f"on {text}"))
    return next((period for period in periods if period and not period.rest), None)


def _first_days(
    folded: FoldedText, start: int, today: date, *, is_expected: bool = False
) -> tuple[re.Match[str], Days, bool] | None:
    found = []
    for pattern, read, is_relative in _forms():
        for match in pattern.finditer(folded.text, start):
            if not (is_expected or _is_meant_as_a_date(match, folded)):
                continue
            try:
                found.append((match, read(match.groupdict(), today), is_relative))
            except (ValueError, OverflowError):
                continue  # There is no such day.
            break
    # A date goes before words such as "last week", which beside it count from that date and not from today.
    return min(
        found, key=lambda each: (each[2] and not is_expected, each[0].start(), -each[0].end()), default=None
    )


def _is_meant_as_a_date(match: re.Match[str], folded: FoldedText) -> bool:
    """No time is named by "step 2 may fail", "march on" or "after 2000 tries"."""
    parts = match.groupdict()
    lead_in = _LEAD_IN.search(folded.text, 0, match.start())
    word = lead_in[1] if lead_in else None
    ends_clause = not folded.text[match.end() :].lstrip()[:1].isalnum()
    if parts.get("word") and _NAMES_A_THING.search(folded.text, 0, match.start()):
        return False
    if parts.get("weekday") in _WEEKDAYS:
        return bool(word or parts["step"])
    if parts.get("lone_year"):
        return match[0].endswith("年") or (word in ("in", "since", "during") and ends_clause)
    if parts.get("quarter"):
        return bool(parts["year"] or word in ("in", "since", "during") or not match[0].isascii())
    if not (parts.get("month") or "").isascii() or not (parts.get("month") or "").isalpha():
        return True
    if parts.get("year") or parts.get("ordinal"):
        return True
    start, _ = folded.original_span(*match.span("month"))
    is_capital = folded.original[start].isupper()
    is_plain = parts["month"] in _MONTHS and parts["month"] not in ("may", "march")
    if parts.get("day"):
        return is_capital or is_plain or bool(word and ends_clause)
    if parts.get("part") or parts.get("step"):
        return is_capital or is_plain or ends_clause
    is_likely = is_capital or is_plain or ends_clause or (word == "since" and parts["month"] in _MONTHS)
    return word not in (None, "on", "of", "for", "earlier") and is_likely


Parts = dict[str, str]


def _calendar(parts: Parts, today: date) -> Days:
    if parts.get("lone_year"):
        year = _checked_year(parts["lone_year"])
        return date(year, 1, 1), date(year, 12, 31)
    name, day = parts["month"], _number(parts.get("day") or "1")
    month = next((n for n, each in enumerate(_MONTHS, 1) if each.startswith(name)), 0) or _number(name)
    if parts.get("year"):
        year = _checked_year(parts["year"])
    elif parts.get("step") == "last":
        year = today.year - (month >= today.month)
    elif parts.get("step"):
        year = today.year - _STEPS_BACK[parts["step"]]
    else:
        year = today.year - ((month, day) > (today.month, today.day))
    first = date(year, month, day)
    if parts.get("day"):
        return first, max(first, first.replace(day=_number(parts.get("last_day") or parts["day"])))
    return _part_of_month(_whole("month", first, 0), parts.get("part"))


def _part_of_month(month: Days, part: str | None) -> Days:
    """Its first ten days, the next ten, or the rest."""
    first, last = month
    if not part:
        return month
    if re.search("early|start|beginning|初|上", part):
        return first, first.replace(day=10)
    if re.search("mid|中", part):
        return first.replace(day=11), first.replace(day=20)
    return first.replace(day=21), last


def _quarter(parts: Parts, today: date) -> Days:
    month = 3 * _number(parts["quarter"]) - 2
    year = _checked_year(parts["year"]) if parts["year"] else today.year - (month > today.month)
    return _whole("quarter", date(year, month, 1), 0)


def _checked_year(text: str) -> int:
    if int(text) not in _YEARS:
        raise ValueError(text)
    return int(text)


def _near_day(parts: Parts, today: date) -> Days:
    word = parts["word"]
    return _whole("day", today, _DAYS_BACK[word.split()[0] if word.isascii() else word[0]])


def _stepped(parts: Parts, today: date) -> Days:
    """Such as "last week", or "上周三" for its Wednesday."""
    first, last = _whole(_unit(parts), today, _STEPS_BACK[parts["step"]])
    if parts.get("day"):
        return _whole("day", first.replace(day=_number(parts["day"])), 0)
    if not parts.get("weekday"):
        return _part_of_month((first, last), parts.get("part"))
    if parts["weekday"] == "末":
        return last - timedelta(1), last
    return _whole("day", first, -_weekday_number(parts["weekday"]))


def _weekday(parts: Parts, today: date) -> Days:
    back = (today.weekday() - _weekday_number(parts["weekday"])) % 7
    return _whole("day", today, back or (7 if parts.get("step") == "last" else 0))


def _weekend(parts: Parts, today: date) -> Days:
    is_this = today.weekday() >= 5 and parts["step"] != "last"
    _, sunday = _whole("week", today, 0 if is_this else 1)
    return sunday - timedelta(1), sunday


def _ago(parts: Parts, today: date) -> Days:
    return _whole(_unit(parts), today, _number(parts["count"]))


def _latest(parts: Parts, today: date) -> Days:
    """Such as "the last 3 days", which run up to today."""
    return today - timedelta(_DAYS_IN[_unit(parts)] * _number(parts.get("count") or "1")), today


def _lately(parts: Parts, today: date) -> Days:
    """Such as "a few days ago". It is vague, so it is taken widely."""
    return today - timedelta(_DAYS_IN[_unit(parts)] * _MOST_OF_A_FEW), today


def _whole(unit: str, day: date, back: int) -> Days:
    """The day, week, month, quarter or year that lies `back` of them before the one that holds `day`."""
    if unit == "day":
        return day - timedelta(back), day - timedelta(back)
    if unit == "week":
        monday = day - timedelta(day.weekday() + 7 * back)
        return monday, monday + timedelta(6)
    if unit == "year":
        return date(day.year - back, 1, 1), date(day.year - back, 12, 31)
    months = 3 if unit == "quarter" else 1
    year, month = divmod(((day.year * 12 + day.month - 1) // months - back) * months, 12)
    first = date(year, month + 1, 1)
    return first, (first + timedelta(31 * months)).replace(day=1) - timedelta(1)


def _unit(parts: Parts) -> str:
    return _UNITS.get(parts["unit"], parts["unit"])


def _weekday_number(name: str) -> int:
    return _WEEKDAYS.index(name) if name.isascii() else min("一二三四五六日天".index(name), 6)


def _number(text: str) -> int:
    if text.isdecimal():
        return int(text)
    if text.isascii():
        return _NUMBERS.index(text) + 1 if text in _NUMBERS else 1
    tens, ten, ones = text.replace("两", "二").rpartition("十")
    return (_DIGITS.index(tens or "一") + 1) * 10 * bool(ten) + (_DIGITS.index(ones) + 1 if ones else 0)


@cache
def _forms() -> list[tuple[re.Pattern[str], Callable[[Parts, date], Days], bool]]:
    """Each way to name days: its pattern, how to read it, and whether it counts from today."""
    dates = [
        r"(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?! \d\d?:\d\d)",
        r"(?P<year>\d{4})-(?P<month>\d\d)",
        rf"{_DAY} (?:of )?{_MONTH}{_YEAR}",
        rf"{_MONTH}\.? {_DAY}(?:[-–](?P<last_day>\d\d?)\b)?{_YEAR}",
        rf"(?:{_PART}|(?<!the )(?P<step>this|last) )?{_MONTH}{_YEAR}",
        r"(?P<lone_year>20\d\d)",
    ]
    english = [
        (r"(?P<word>today|tonight|this (?:morning|afternoon|evening)|yesterday|last night)", _near_day),
        (r"(?P<word>the day before yesterday)", _near_day),
        (r"(?<!the )(?P<step>this|last|previous) (?P<unit>week|month|quarter|year)(?! of\b)", _stepped),
        (rf"{_PART}(?P<step>this|last) (?P<unit>month)", _stepped),
        (rf"(?:an? )?{_FEW} {_UNIT}s ago", _lately),
        (rf"(?:the )?(?:last|past) {_FEW} {_UNIT}s(?! of\b)", _lately),
        (r"(?P<step>this|last|over the) weekend", _weekend),
        (rf"(?:(?P<step>this|last) )?(?P<weekday>{'|'.join(_WEEKDAYS)})", _weekday),
        (rf"{_COUNT} {_UNIT}s? ago", _ago),
        (rf"(?:the )?(?:last|past) {_COUNT} {_UNIT}s?(?! of\b)", _latest),
        (r"(?:the last|the past|past) (?P<unit>week|month|year)(?! of\b)", _latest),
    ]
    # Several of these are also the end of one word and the start of the next: 目前天气, 加上周期.
    chinese = [
        (r"(?P<word>(?<![如至当])今[天早晚]|(?<![如至当])今日(?![头志])|昨[天日晚]|大前天)", _near_day),
        (r"(?P<word>(?<![目当之以提空先面眼])前天(?![气线然]))", _near_day),
        (rf"{_HAN_STEP}(?P<unit>{_HAN_WEEK}){_HAN_WEEKDAY}?", _stepped),
        (rf"{_HAN_STEP}(?P<unit>月)(?![份度报])(?:(?P<day>{_HAN_NUMBER})[日号]|{_HAN_PART})?", _stepped),
        (rf"{_HAN_STEP}(?P<unit>季度)", _stepped),
        (rf"(?:(?<![目当之以提])前[几两]|(?:最近|过去|这)几){_HAN_UNIT}", _lately),
        (rf"几{_HAN_UNIT}前", _lately),
        (r"(?<![过失除如至])(?P<step>今|去)(?P<unit>年)", _stepped),
        (rf"(?<![每一两几])(?:周|星期|礼拜)(?![天末]){_HAN_WEEKDAY}", _weekday),
        (rf"(?P<count>{_HAN_NUMBER}){_HAN_UNIT}前", _ago),
        (rf"(?:最近|过去|近|这) ?(?P<count>{_HAN_NUMBER}) ?{_HAN_UNIT}", _latest),
    ]
    chinese_date = (
        rf"(?<![\d年])(?:(?P<year>\d{{4}}) ?年 ?|(?P<step>今|去)年)?(?P<month>{_HAN_NUMBER}) ?月份?"
        rf"(?![一两几]次)(?: ?(?P<day>{_HAN_NUMBER}) ?[日号]"
        rf"(?:[到至](?P<last_day>{_HAN_NUMBER})[日号])?|{_HAN_PART})?"
    )
    return [
        *((re.compile(_BEFORE + form + _AFTER), _calendar, False) for form in dates),
        *((re.compile(_BEFORE + form + _AFTER), read, True) for form, read in english),
        *((re.compile(form), read, True) for form, read in chinese),
        (re.compile(chinese_date), _calendar, False),
        (re.compile(r"(?<!\d)(?P<lone_year>20\d\d) ?年"), _calendar, False),
        (re.compile(rf"{_BEFORE}q(?P<quarter>[1-4]){_YEAR}{_AFTER}"), _quarter, False),
        (re.compile(r"(?:(?P<year>\d{4}) ?年)?第(?P<quarter>[一二三四1-4])季度"), _quarter, False),
    ]
