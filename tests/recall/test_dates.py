from datetime import date

import pytest

from recall.dates import periods

TODAY = date(2026, 10, 14)  # A Wednesday.


@pytest.mark.parametrize(
    ("phrases", "first", "last"),
    [
        (["last May", "May 2026", "今年五月", "2026年5月份"], "2026-05-01", "2026-05-31"),
        (["last October", "October last year", "去年十月"], "2025-10-01", "2025-10-31"),
        (["3 June 2024", "June 3rd, 2024", "2024-06-03", "２０２４年6月3号"], "2024-06-03", "2024-06-03"),
        (["前年十二月二十五日"], "2024-12-25", "2024-12-25"),
        (["late February 2024", "2024年2月底"], "2024-02-21", "2024-02-29"),
        (["last week", "上周", "上个星期"], "2026-10-05", "2026-10-11"),
        (["last month", "上个月"], "2026-09-01", "2026-09-30"),
        (["yesterday", "last night", "昨晚", "on Tuesday", "这周二"], "2026-10-13", "2026-10-13"),
        (["last Friday", "上周五", "5 days ago", "五天前"], "2026-10-09", "2026-10-09"),
        (["two weeks ago", "两周前"], "2026-09-27", "2026-10-03"),
        (["the past 3 days", "the past few days", "最近三天"], "2026-10-11", "2026-10-14"),
        (["the other day", "前几天", "前两天"], "2026-10-07", "2026-10-13"),
        (["last summer", "今年夏天"], "2026-06-01", "2026-08-31"),
        (["last winter", "去年冬天"], "2025-12-01", "2026-02-28"),
        (["last year", "in 2025", "去年", "2025年"], "2025-01-01", "2025-12-31"),
    ],
)
def test_a_phrase_names_its_days(phrases, first, last):
    expected = [(date.fromisoformat(first), date.fromisoformat(last))]

    assert {phrase: periods(phrase, TODAY) for phrase in phrases} == dict.fromkeys(phrases, expected)


@pytest.mark.parametrize("phrase", ["in March", "三月"])
def test_a_month_with_no_year_means_that_month_of_any_year(phrase):
    found = periods(phrase, TODAY)

    assert {period.first.month for period in found} == {3}
    assert {2020, 2025, 2026} <= {period.first.year for period in found}


@pytest.mark.parametrize(
    "text",
    ["May I march on?", "2024-13-45", "30 February 2024", "99月", "port 2024", "马上周转", "以前天天跑"],
)
def test_what_is_no_date_is_passed_over(text):
    assert periods(text, TODAY) == []
