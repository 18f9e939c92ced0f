"""Ranges as people say them: `under 50`, `weight over 2kg`, `between 20 and 50`, `before 2012`."""

from collections.abc import Mapping
from dataclasses import dataclass

import regex

from psm_es.query.filters import find_field
from psm_es.store.source import FieldSpec
from psm_es.text.languages import BOUNDS, PRICES, TIME_BOUNDS, YEARS

_MONEY = r"\p{Sc}|(?:dollars?|euros?|pounds?|usd|eur|gbp|chf)\b"
_NUMBER = rf"\p{{Sc}}?\d(?:[\d.,-]*\d)?(?:\s?(?:{_MONEY})|\p{{L}}{{1,3}}\b)?"
_SIDES = {word: side for table in (BOUNDS, TIME_BOUNDS) for side, words in table.items() for word in words.split("|")}
_OF_TIME = {word for words in TIME_BOUNDS.values() for word in words.split("|")}
_RANGE = regex.compile(
    rf"""(?:(?<!\w)(?P<word>\L<words>)\s*(?P<bound>{_NUMBER})
         |\b(?:between|from|zwischen|entre)\s+(?P<low>{_NUMBER})\s+(?:and|to|und|et|y)\s+(?P<high>{_NUMBER}))(?![\w.,]\w)""",
    regex.VERBOSE | regex.IGNORECASE,
    words=_SIDES,
)
_YEAR = regex.compile(r"(1[5-9]|20)\d\d(-\d\d){0,2}")


@dataclass(frozen=True)
class SaidRange:
    typed: str
    field: str
    """Empty if the collection has no field that it could be about."""
    bounds: dict[str, str]


def take_ranges(text: str, fields: Mapping[str, FieldSpec]) -> tuple[str, list[SaidRange]]:
    """The text without its ranges, and those."""
    ranges, kept, place = [], "", 0
    for found in _RANGE.finditer(text):
        word = (found["word"] or "").lower()
        typed = {_SIDES[word]: found["bound"]} if word else {"gte": found["low"], "lte": found["high"]}
        bounds = {side: regex.sub(_MONEY, "", bound, flags=regex.IGNORECASE).strip() for side, bound in typed.items()}
        before, after = text[place : found.start()].split(), text[found.end() :].split()
        is_year = all(map(_YEAR.fullmatch, typed.values()))
        if before and _can_be_ranged(find_field(fields, before[-1])):
            name, shown = before[-1], f"{before.pop()} {found[0]}"
        elif word in _OF_TIME or (is_year and not word):
            if not is_year:
                continue
            name, shown = _time_field(fields), found[0]
        else:
            name, shown = _amount_field(fields), found[0]
            # `a dog jumps over 2 logs` counts things.
            if after and bounds == typed and not (name.lower().endswith(PRICES) and len(before) < 3):
                continue
        ranges.append(SaidRange(shown, name, bounds))
        kept, place = f"{kept} {' '.join(before)} ,", found.end()
    return f"{kept} {text[place:]}".strip(" ,") if ranges else text, ranges


def _can_be_ranged(field: FieldSpec | None) -> bool:
    return field is not None and ("number" in field or "date" in field or field.get("dated", False))


def _time_field(fields: Mapping[str, FieldSpec]) -> str:
    dated = [name for name, field in fields.items() if "date" in field or field.get("dated")]
    years = [name for name, field in fields.items() if name.lower() in YEARS and "number" in field]
    return next(iter([*(name for name in dated if name.lower() == "date"), *years, *dated]), "")


def _amount_field(fields: Mapping[str, FieldSpec]) -> str:
    """The price. Any other amount has to be named."""
    numbers = (name for name, field in fields.items() if "number" in field)
    prices = [name for name in numbers if any(price in name.lower() for price in PRICES)]
    return min(prices, key=len, default="")
