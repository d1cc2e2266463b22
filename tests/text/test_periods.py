"""The days that words name."""

from datetime import date

import pytest

from datasette_memex.text.periods import find_period, read_period

WEDNESDAY = date(2026, 5, 13)


def days(period):
    return f"{period.first or ''}..{period.last or ''}".replace("2026-", "")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("today", "05-13..05-13"),
        ("Yesterday", "05-12..05-12"),
        ("yesterday's", "05-12..05-12"),
        ("the day before yesterday", "05-11..05-11"),
        ("last week", "05-04..05-10"),
        ("from last week", "05-04..05-10"),
        ("this week", "05-11..05-17"),
        ("last weekend", "05-09..05-10"),
        ("last month", "04-01..04-30"),
        ("last year", "2025-01-01..2025-12-31"),
        ("in the last week", "05-06..05-13"),
        ("past 3 days", "05-10..05-13"),
        ("two weeks ago", "04-27..05-03"),
        ("on Monday", "05-11..05-11"),
        ("last Wednesday", "05-06..05-06"),
        ("since March", "03-01.."),
        ("since last week", "05-04.."),
        ("in May", "05-01..05-31"),
        ("in june", "2025-06-01..2025-06-30"),
        ("before March 2025", "..2025-02-28"),
        ("after 2026-02-28", "03-01.."),
        ("until April 2nd", "..04-02"),
        ("earlier today", "05-13..05-13"),
        ("yesterday morning", "05-12..05-12"),
        ("last March", "03-01..03-31"),
        ("last May", "2025-05-01..2025-05-31"),
        ("in mid-March", "03-11..03-20"),
        ("the end of last month", "04-21..04-30"),
        ("since the start of March", "03-01.."),
        ("March 3-5", "03-03..03-05"),
        ("2026-03-01..2026-03-05", "03-01..03-05"),
        ("the week of March 4", "03-02..03-08"),
        ("last quarter", "01-01..03-31"),
        ("Q4 2025", "2025-10-01..2025-12-31"),
        ("a few days ago", "05-08..05-13"),
        ("前几天", "05-08..05-13"),
        ("昨天下午", "05-12..05-12"),
        ("上个月15号", "04-15..04-15"),
        ("三月底", "03-21..03-31"),
        ("3月1日到5日", "03-01..03-05"),
        ("上周到现在", "05-04.."),
        ("2026-03-04那天", "03-04..03-04"),
        ("2025年", "2025-01-01..2025-12-31"),
        ("第一季度", "01-01..03-31"),
        ("on 2025-07-10", "2025-07-10..2025-07-10"),
        ("on 4 October 2025", "2025-10-04..2025-10-04"),
        ("on May 20", "2025-05-20..2025-05-20"),
        ("between March and April", "03-01..04-30"),
        ("from 2026-01-05 to 2026-01-09", "01-05..01-09"),
        ("the week before May 8", "05-01..05-07"),
        ("in 2025", "2025-01-01..2025-12-31"),
        ("昨天", "05-12..05-12"),
        ("前天", "05-11..05-11"),
        ("上周", "05-04..05-10"),
        ("上週", "05-04..05-10"),
        ("上上个星期", "04-27..05-03"),
        ("上周三", "05-06..05-06"),
        ("上周末", "05-09..05-10"),
        ("周一", "05-11..05-11"),
        ("上个月", "04-01..04-30"),
        ("三月以来", "03-01.."),
        ("从3月开始", "03-01.."),
        ("去年十二月", "2025-12-01..2025-12-31"),
        ("2025年7月10日", "2025-07-10..2025-07-10"),
        ("3月1日到3月5日", "03-01..03-05"),
        ("最近三天", "05-10..05-13"),
        ("两天前", "05-11..05-11"),
    ],
)
def test_words_name_exactly_their_days(text, expected):
    period = find_period(f"deploy {text}", WEDNESDAY)
    assert (days(period), period.rest) == (expected, "deploy")


@pytest.mark.parametrize(
    "text",
    [
        "why step 2 may fail",
        "the log in may fail",
        "march through the list",
        "dec 5 times",
        "after 2000 tries",
        "date.today() is naive",
        "backup-2026-01-31.sql",
        "2026-01-31 09:00:00 ERROR",
        "2026-01-31T09:00:00Z",
        'the "today" button',
        "the last week of a quarter",
        "monday.com export",
        "on 31 February",
        "目前天气接口怎么改的",
        "加上周期检查",
        "脚本周期",
        "每周一备份",
        "一月一次",
        "the today view",
        "the end of may not be reached",
        "q1 latency",
        "1937年7月发生了什么",
    ],
)
def test_ordinary_words_are_no_date(text):
    assert find_period(text, WEDNESDAY) is None


def test_a_value_that_must_be_a_period_needs_no_preposition():
    assert [days(read_period(text, WEDNESDAY)) for text in ("march", "monday", "2026-02")] == [
        "03-01..03-31",
        "05-11..05-11",
        "02-01..02-28",
    ]
    assert read_period("march madness", WEDNESDAY) is None
