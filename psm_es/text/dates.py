"""Dates as people type them in a spreadsheet or a query: `2019-05`, `25/12/2018`, `4 May 2019`, `c.1790`, `1826-7`."""

import calendar
import re
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

DAY_FIRST = "day-first"
MONTH_FIRST = "month-first"

_LONGEST = 60
_LONGEST_SPAN = 200
"""Years."""
_FIRST_SHORT_YEAR = 1969
"""Two digits mean this year or one of the next 99, as in C's strptime."""
_MONTHS = {name[:size].lower(): n for n, name in enumerate(calendar.month_name) if name for size in (3, 4, None)}
_TIME = re.compile(
    r"(?:t|,? (?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:[-+]\d\d(?::?\d\d)?)?$"
)
_YEARS = re.compile(
    r"(?:(?:ca?\.?|circa|about|around|um|vers|[~?]) ?)?(?P<first>\d{4})"
    r"(?:(?P<decade>'?s)| ?(?:[-–—/]|to) ?(?:c\. ?)?(?P<last>\d{1,2}|\d{4}))?\??"
)
_REMARKED = re.compile(r"(?<![\w/-])(?<!\d\.)(?P<years>(?P<year>\d{4})(?:'?s|[-–]\d{1,4})?)(?![\w/-]|\.\d)")
_MONTH_OF_YEAR = re.compile(r"\d{4}[-/](0[1-9]|1[0-2])")
_COMPACT = re.compile(r"([12]\d{3})(\d\d)(\d\d)")
# Prices and version numbers.
_NOT_A_DATE = re.compile(r"\d+[., ]\d+|\d\.\d+\.\d\d?|\d+\.\d\.\d\d?")
_FILLER = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\bof\b")
_PART = re.compile(r"[^-\s.,/:年月日]+")
# Each shape of parts (Y four digits, n one or two, M a month's name) with their order, day first and month first.
_ORDERS = {"nnY": ("dmy", "mdy"), "nnn": ("dmy", "mdy")} | {
    shape: (order, order)
    for order, shapes in {"ymd": "Ynn YMn", "dmy": "nMY nMn", "mdy": "MnY", "my": "MY nY", "ym": "Yn YM"}.items()
    for shape in shapes.split()
}


class Period(NamedTuple):
    """All the time that a typed date covers, on the writer's own clock."""

    start: datetime
    end: datetime
    """The first moment after it."""


def periods(text: str) -> dict[str, Period]:
    """The date under each convention, `DAY_FIRST` or `MONTH_FIRST`, that can read it. Empty if it is no date."""
    if len(text) > _LONGEST:
        return {}
    text = " ".join(text.lower().split())
    if not (clock := _TIME.search(text)):
        return _days(text)
    hour = int(clock["hour"]) % 12 + (12 if clock["half"] == "pm" else 0) if clock["half"] else int(clock["hour"])
    length = timedelta(seconds=1 if clock["second"] else 60)
    found = {}
    for convention, day in _days(text[: clock.start()]).items():
        with suppress(ValueError, OverflowError):
            start = day.start.replace(hour=hour, minute=int(clock["minute"]), second=int(clock["second"] or 0))
            found[convention] = Period(start, start + length)
    return found


def first_years(text: str) -> dict[str, Period]:
    """As `periods`, for a year among a cataloguer's remarks: `exhibited 1843`, `1968, cast 1969`, `?c.1834`."""
    found = _REMARKED.search(text[: 4 * _LONGEST].lower())
    return periods(found["years"]) or periods(found["year"]) if found else {}


@lru_cache(maxsize=50_000)
def _days(text: str) -> dict[str, Period]:
    if (years := _YEARS.fullmatch(text)) and not _MONTH_OF_YEAR.fullmatch(text) and (span := _span(years)):
        return {DAY_FIRST: span, MONTH_FIRST: span}
    if _NOT_A_DATE.fullmatch(text):
        return {}
    compact = _COMPACT.fullmatch(text)
    parts = list(compact.groups()) if compact else _PART.findall(_FILLER.sub("", text))
    found = {}
    for convention, order in zip((DAY_FIRST, MONTH_FIRST), _ORDERS.get("".join(map(_shape, parts)), ()), strict=False):
        with suppress(ValueError, OverflowError):
            found[convention] = _period(dict(zip(order, parts, strict=True)))
    return found


def _shape(part: str) -> str:
    if part.isdecimal():
        return {1: "n", 2: "n", 4: "Y"}.get(len(part), "?")
    return "M" if part in _MONTHS else "?"


def _period(parts: dict[str, str]) -> Period:
    year, month = int(parts["y"]), _MONTHS.get(parts["m"]) or int(parts["m"])
    if len(parts["y"]) == 1:
        raise ValueError("a year has two digits or four")
    if len(parts["y"]) == 2:
        year = _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100
    start = datetime(year, month, int(parts.get("d", 1)))
    return Period(start, start + timedelta(days=1 if "d" in parts else calendar.monthrange(year, month)[1]))


def _span(years: re.Match[str]) -> Period | None:
    """The last year may leave out the digits that it shares with the first."""
    first, typed = int(years["first"]), years["last"] or ""
    last = first + 9 if years["decade"] else int(years["first"][: 4 - len(typed)] + typed)
    if len(typed) == 2 and last < first:
        last += 100
    is_real = 0 < first <= last < min(first + _LONGEST_SPAN, datetime.max.year)
    return Period(datetime(first, 1, 1), datetime(last + 1, 1, 1)) if is_real else None
