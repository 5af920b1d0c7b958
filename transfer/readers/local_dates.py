"""Reads dates that are in the user's language and time zone, as in Takeout's pages and NextChat."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache

from babel.dates import get_month_names

from transfer.schema import plausible

_LANGUAGES = "en en_GB de fr es pt it nl pl cs sk sv da nb fi hu ro tr ru uk el id ca he ar hi"
_HOURS_AHEAD = {
    -10: "HST",
    -9: "AKST",
    -8: "PST AKDT",
    -7: "PDT MST",
    -6: "MDT CST",
    -5: "CDT EST",
    -4: "EDT",
    -3: "BRT ART",
    0: "UTC GMT WET",
    1: "BST WEST CET MEZ SEČ",
    2: "CEST MESZ SELČ EET SAST",
    3: "EEST MSK",
    5.5: "IST",
    7: "WIB ICT",
    8: "HKT SGT AWST PHT MYT",
    9: "JST KST",
    10: "AEST",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
_ZONES = {name: timedelta(hours=hours) for hours, names in _HOURS_AHEAD.items() for name in names.split()}

_OFFSET = re.compile(r"(?:GMT|UTC)([+−-])(\d\d?)(?::?(\d\d))?")
_CLOCK = re.compile(r"(?<![\d.])(\d\d?)([:.])(\d\d)(?:\2(\d\d))?(?![\d.])")
_AFTERNOON = re.compile(r"(?<![a-z])p\.?\s?m\b|下午|晚上|中午|午後|오후", re.IGNORECASE)
_MORNING = re.compile(r"(?<![a-z])a\.?\s?m\b|上午|凌晨|清晨|午前|오전", re.IGNORECASE)
_WORD = re.compile(r"[^\s\d.,]+")


def read_date(line: str, zone: tzinfo, *, month_first: bool = False) -> datetime | None:
    """The time that a line gives, if it is a date with a time of day and little else."""
    line = " ".join(line.split())
    if len(line) > 60:
        return None
    offset = _OFFSET.search(line)
    rest = _OFFSET.sub("", line)
    if not (clocks := list(_CLOCK.finditer(rest))):
        return None
    clock = clocks[-1]
    hour = int(clock[1])
    if _AFTERNOON.search(rest):
        hour = hour % 12 + 12
    elif _MORNING.search(rest):
        hour %= 12
    try:
        year, month, day = _day(rest[: clock.start()], month_first)
        time = datetime(year, month, day, hour, int(clock[3]), int(clock[4] or 0), tzinfo=zone)
        if offset:
            ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return plausible(time.replace(tzinfo=timezone(ahead if offset[1] == "+" else -ahead)))
        return plausible(_in_named_zone(time, rest))
    except (ValueError, OverflowError):
        return None


def _day(text: str, month_first: bool) -> tuple[int, int, int]:
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    if len(numbers) == 2:
        months = [_months()[word] for word in _WORD.findall(text.casefold()) if word in _months()]
        day, year = sorted(numbers)
        return year, months[0] if months else 0, day
    first, second, third = numbers
    if first > 31:
        return first, second, third
    # American English is the one language that puts the month first, and in Takeout it spells it out.
    return (third, first, second) if second > 12 or (month_first and first <= 12) else (third, second, first)


def _in_named_zone(time: datetime, line: str) -> datetime:
    """Names such as CST and IST mean several zones, so the user's own and the line's language go first."""
    name = line.split()[-1]
    if name == time.tzname() or name not in _ZONES:
        return time
    return time.replace(
        tzinfo=timezone(timedelta(hours=8) if name == "CST" and "年" in line else _ZONES[name])
    )


@cache
def _months() -> dict[str, int]:
    return {
        name.casefold().rstrip("."): number
        for language in reversed(_LANGUAGES.split())
        for width in ("wide", "abbreviated")
        for number, name in get_month_names(width, locale=language).items()
    }
