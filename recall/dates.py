"""Finds the days that a message speaks of, such as "last May", "3 June 2024" or "上周"."""

import calendar
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from recall.normalising import fold

YEARS_BACK = 12
"""A date with no year means that date in any of so many years."""


class Period(NamedTuple):
    first: date
    last: date


Parts = dict[str, str]
Reader = Callable[[Parts, date], Iterator[Period]]

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_COUNTS = "one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {
    **{name: n for names in (_MONTHS, _WEEKDAYS, _COUNTS) for n, name in enumerate(names.split(), 1)},
    **{name[:3]: n for n, name in enumerate(_MONTHS.split(), 1)},
    **{digit: n for n, digit in enumerate("一二三四五六七八九", 1)},
    "sept": 9,
    "a": 1,
    "a couple of": 2,
    "a couple": 2,
    "couple of": 2,
    "couple": 2,
    "few": 3,
    "a few": 3,
    "两": 2,
    "几": 3,
    "日": 7,
    "天": 7,
}
_AGO = {
    "this": 0,
    "last": 1,
    "today": 0,
    "yesterday": 1,
    "last night": 1,
    "this morning": 0,
    "day before yesterday": 2,
    "今": 0,
    "本": 0,
    "这": 0,
    "昨": 1,
    "去": 1,
    "上": 1,
    "前": 2,
    "上上": 2,
    "大前": 3,
}
_UNITS = {"天": "day", "晚": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month"}
_DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_SEASONS |= {"春": 3, "夏": 6, "秋": 9, "冬": 12}
_THIRDS = {"early": 0, "mid": 1, "late": 2, "初": 0, "上旬": 0, "中旬": 1, "下旬": 2, "底": 2, "末": 2}


def periods(message: str, today: date) -> list[Period]:
    """Every period that the message names. Impossible dates are passed over."""
    return split(message, today)[0]


def split(message: str, today: date) -> tuple[list[Period], str]:
    """The message's periods, and the rest of it, folded."""
    text = fold(message)
    found: list[Period] = []
    for pattern, read in _FORMS:
        for match in (matches := list(re.finditer(pattern, text, re.ASCII))):
            parts = {name: part for name, part in match.groupdict().items() if part}
            with suppress(ValueError, OverflowError):
                found += read(parts, today)
        if matches:
            text = re.sub(pattern, "|", text, flags=re.ASCII)  # "May 2024" is not also all of 2024.
    return list(dict.fromkeys(found)), text


def _number(text: str) -> int:
    tens, ten, ones = text.rpartition("十")
    if ten:
        return 10 * _NUMBERS.get(tens, 1) + _NUMBERS.get(ones, 0)
    return _NUMBERS.get(text) or int(text)


def _months(year: int, month: int, count: int = 1) -> Period:
    """So many whole months, from one whose number may run over into another year."""
    first, after = (date(year + (m - 1) // 12, (m - 1) % 12 + 1, 1) for m in (month, month + count))
    return Period(first, after - timedelta(1))


def _years(parts: Parts, today: date, month: int, length: int = 1) -> range:
    """The years meant by a month or season that is `length` months long."""
    if "year" in parts:
        year = int(parts["year"])
    elif "years_ago" in parts:
        year = today.year - _AGO[parts["years_ago"]]
    elif parts.get("which") == "last":
        year = today.year + (today.month - month - length) // 12
    elif parts.get("which") == "this":
        year = today.year - (month > today.month)
    else:
        return range(today.year - YEARS_BACK, today.year + 1)
    return range(year, year + 1)


def _calendar_date(parts: Parts, today: date) -> Iterator[Period]:
    month = _number(parts["month"])
    for year in _years(parts, today, month):
        first, last = 1, calendar.monthrange(year, month)[1]
        if "day" in parts:
            first = _number(parts["day"])
            last = min(first, last)
        elif "third" in parts:
            first = 1 + 10 * _THIRDS[parts["third"]]
            last = last if first > 20 else first + 9
        if first <= last:
            yield Period(date(year, month, first), date(year, month, last))


def _season(parts: Parts, today: date) -> Iterator[Period]:
    month = _SEASONS[parts["season"]]
    return (_months(year, month, 3) for year in _years(parts, today, month, 3))


def _year(parts: Parts, today: date) -> Iterator[Period]:
    return (_months(year, 1, 12) for year in _years(parts, today, 1))


def _weekday(parts: Parts, today: date) -> Iterator[Period]:
    back = today.isoweekday() - _number(parts["weekday"])
    back = back + 7 * _AGO[parts["ago"]] if "ago" in parts else back % 7 or 7
    yield Period(today - timedelta(back), today - timedelta(back))


def _relative(parts: Parts, today: date) -> Iterator[Period]:
    ago, unit = _AGO[parts["ago"]], parts.get("unit", "day")
    unit = _UNITS.get(unit, unit)
    if unit == "month":
        yield _months(today.year, today.month - ago)
    elif unit == "day":
        yield Period(today - timedelta(ago), today - timedelta(ago))
    else:
        monday = today - timedelta(today.weekday() + 7 * ago)
        yield Period(monday, monday + timedelta(6))


def _counted(parts: Parts, today: date) -> Iterator[Period]:
    """ "Three weeks ago" is give or take half a week; "the past three weeks" runs up to today."""
    unit = "year" if parts["unit"] == "年" else _UNITS.get(parts["unit"], parts["unit"])
    length = timedelta(_DAYS_IN[unit])
    then, slack = today - length * _number(parts.get("count", "1")), timedelta(length.days // 2)
    yield Period(then, today) if "past" in parts else Period(then - slack, then + slack)


def _lately(_parts: Parts, today: date) -> Iterator[Period]:
    yield Period(today - timedelta(7), today - timedelta(1))


_MONTH = f"(?P<month>{_MONTHS.replace(' ', '|')}|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\\b"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_OF_YEAR = rf"(?:,? ?(?:of )?(?:{_YEAR}|(?P<years_ago>this|last) year)\b)"
_COUNT = rf"(?P<count>\d{{1,3}}|(?:a )?(?:couple(?: of)?|few)|a|{_COUNTS.replace(' ', '|')})"
_UNIT = r"(?P<unit>day|week|month|year)s?\b"
_SEASON = "(?P<season>spring|summer|autumn|fall|winter)\\b"
_NUMERAL = r"\d{1,3}|[二三]?十[一二三四五六七八九]?|[一二两三四五六七八九]"
_NIAN = rf"(?:(?:{_YEAR}|(?P<years_ago>今|去|前)) ?年的? ?)"
_ZHOU = "周|星期|礼拜"
_WHICH = "(?<![马早晚日基成])(?P<ago>上上|上|这|本)个?"  # Not as the end of another word.

# Longer forms come first. A bare "may", "march" or "fall" is more often a verb than a date.
_FORMS: list[tuple[str, Reader]] = [
    (rf"\b{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)\b", _calendar_date),
    (rf"\b{_DAY} (?:of )?{_MONTH}{_OF_YEAR}?", _calendar_date),
    (rf"\b{_MONTH}\.? (?:the )?{_DAY}{_OF_YEAR}?", _calendar_date),
    (rf"\b(?P<third>early|mid|late)[ -]{_MONTH}{_OF_YEAR}?", _calendar_date),
    (rf"\b{_MONTH}{_OF_YEAR}", _calendar_date),
    (rf"\b(?P<which>last|this|in|of|during|since|from|around) {_MONTH}", _calendar_date),
    (rf"\b{_SEASON}{_OF_YEAR}", _season),
    (rf"\b(?P<which>last|this|in the|during the|over the) {_SEASON}", _season),
    (r"\bthe other (?:day|night)\b|前[两几些]天", _lately),
    (rf"\b{_COUNT} {_UNIT} ago\b", _counted),
    (rf"\b(?P<past>past|the last) (?:{_COUNT} )?{_UNIT}(?! of)", _counted),
    (rf"\b(?:last|on) (?P<weekday>{_WEEKDAYS.replace(' ', '|')})\b", _weekday),
    (r"\b(?P<ago>this|last) (?P<unit>week|weekend|month)\b(?! of)", _relative),
    (r"\b(?P<ago>day before yesterday|yesterday|last night|this morning|today)\b", _relative),
    (rf"\b(?:(?:in|of|during) {_YEAR}|(?P<years_ago>this|last) year)\b", _year),
    (
        rf"{_NIAN}?(?P<month>{_NUMERAL}) ?月份? ?"
        rf"(?:(?P<day>{_NUMERAL}) ?[日号]|(?P<third>初|[上中下]旬|底|末))?",
        _calendar_date,
    ),
    (rf"{_NIAN}?(?P<season>[春夏秋冬])[天季]", _season),
    (rf"(?P<past>最近|过去|前)(?P<count>{_NUMERAL}|几)个?(?P<unit>天|{_ZHOU}|月|年)", _counted),
    (rf"(?<!\d)(?P<count>{_NUMERAL}|几) ?个?(?P<unit>天|{_ZHOU}|月|年)[以之]?前", _counted),
    (rf"{_WHICH}(?:{_ZHOU})(?P<weekday>[一二三四五六日天])(?![起直共气])", _weekday),
    (rf"{_WHICH}(?P<unit>{_ZHOU}|月)", _relative),
    (r"(?<![以之目提当如])(?P<ago>大前|前|昨|今)(?P<unit>天|晚)", _relative),
    (r"(?P<ago>昨|前)儿", _relative),
    (_NIAN, _year),
]
