"""Dates as people say them in a search: `March 2019`, `19th century`, `July`, `last summer`, `yesterday`."""

import re
from datetime import datetime, timedelta
from functools import lru_cache

from psm_es.text.conventions import chosen
from psm_es.text.dates import Period, periods
from psm_es.text.languages import MONTHS

YEARS = range(1000, 2101)
FIRST_YEAR_OF_ANY = 1900
"""A month without a year is looked for from then on."""
SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
"""Each one's first month, north of the equator."""

_ENGLISH = MONTHS["en"].split()
_ORDINALS = "eleventh twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
_CENTURIES = {word: number for number, word in enumerate([*_ORDINALS.split(), "twenty first"], 11)}
_CENTURY = re.compile(rf"(?:(?P<number>\d\d)(?:st|nd|rd|th)|(?P<word>{'|'.join(_CENTURIES)})) century")
_SEASON = re.compile(rf"(?P<name>{'|'.join(SEASONS)})(?: of)? (?P<year>\d{{4}})")
_RELATIVE = re.compile(r"(?P<which>this|last|past) (?:(?P<count>\d{1,3}) )?(?P<unit>[a-z]+?)s?")
_STARTS_A_DATE = re.compile(rf"\d|c(a|irca)?\b|{'|'.join(month[:3] for month in _ENGLISH)}")
_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}


def said_periods(text: str, now: datetime, language: str = "en", convention: str = "") -> list[Period]:
    """The time that lower-case `text` names. One period, or one for each year if it has none, or none at all."""
    words = [_in_english(language).get(word, word) for word in text.split()]
    text, today = " ".join(words), datetime(now.year, now.month, now.day)
    if found := _named(text.replace("-", " "), today):
        return [found] if found.start.year in YEARS else []
    # Numbers side by side are sizes or counts.
    if not _STARTS_A_DATE.match(text) or (len(words) > 1 and not re.search("[a-z]", text)):
        return []
    if len(words) <= 2 and not set(words).isdisjoint(_ENGLISH) and not re.search(r"\d{3}", text):
        each = (chosen(periods(f"{text} {year}"), "") for year in range(FIRST_YEAR_OF_ANY, today.year + 1))
        return [period for period in each if period]
    period = chosen(periods(text), convention)
    return [period] if period and period.start.year in YEARS else []


@lru_cache
def _in_english(language: str) -> dict[str, str]:
    return dict(zip(MONTHS.get(language, MONTHS["en"]).split(), _ENGLISH, strict=True))


def _named(text: str, today: datetime) -> Period | None:
    if text in ("today", "yesterday"):
        return _days(today - timedelta(days=text == "yesterday"), 1)
    if century := _CENTURY.fullmatch(text):
        number = int(century["number"] or _CENTURIES[century["word"]])
        return _months(100 * (number - 1), 1, 1200) if number > 1 else None
    if (season := _SEASON.fullmatch(text)) and int(season["year"]) in YEARS:
        return _months(int(season["year"]), SEASONS[season["name"]], 3)
    if relative := _RELATIVE.fullmatch(text):
        unit, back = relative["unit"], int(relative["which"] != "this")
        if relative["count"] or relative["which"] == "past":
            days = int(relative["count"] or 1) * _DAYS.get(unit, 0)
            return _days(today - timedelta(days=days), days + 1) if days else None
        return _recent(unit, back, today)
    return None


def _recent(unit: str, back: int, today: datetime) -> Period | None:
    """`this UNIT`, or `last UNIT` if `back` is 1."""
    monday = today - timedelta(days=today.weekday() + 7 * back)
    whole = {
        "week": _days(monday, 7),
        "weekend": _days(monday + timedelta(days=5), 2),
        "month": _months(today.year, today.month - back, 1),
        "year": _months(today.year - back, 1, 12),
    }
    if unit in whole or unit not in (*SEASONS, *_ENGLISH):
        return whole.get(unit)
    first, length = (SEASONS[unit], 3) if unit in SEASONS else (_ENGLISH.index(unit) + 1, 1)
    each = (_months(today.year - years, first, length) for years in range(3))
    # There are no pictures of one that has not begun.
    return next(period for period in each if (period.end if back else period.start) <= today)


def _days(start: datetime, count: int) -> Period:
    return Period(start, start + timedelta(days=count))


def _months(year: int, month: int, count: int) -> Period:
    first = 12 * year + month - 1
    return Period(*(datetime(months // 12, months % 12 + 1, 1) for months in (first, first + count)))
