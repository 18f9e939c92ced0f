"""Ranges on the owner's own fields."""

import re
from collections.abc import Mapping
from datetime import date

from psm_es.engine.dialect import NOTHING, Json
from psm_es.errors import PsmError
from psm_es.store.source import FieldSpec
from psm_es.text.numbers import ambiguity, as_number

_DATE = re.compile(r"[0-9]{4}(-[0-9]{2}){0,2}")
_LAST = "\uffff"
"""Sorts after every other character, so that a bound takes in all that starts with it."""


def range_filter(field: FieldSpec, bounds: Mapping[str, str]) -> Json:
    """`bounds` has the typed ends under any of `gt`, `gte`, `lt` and `lte`."""
    if "date" in field:
        return _date_range(field["date"], bounds)
    if "number" in field:
        numbers = {name: _bound(bound) for name, bound in bounds.items()}
        if not field.get("dated") and None not in numbers.values():
            return {"range": {field["number"]: numbers}}
    if "exact" in field and not field.get("boolean"):
        ends = {name: bound + _LAST if name in ("gt", "lte") else bound for name, bound in bounds.items()}
        return {"range": {field["exact"]: ends}}
    return NOTHING


def _bound(text: str) -> float | None:
    number = as_number(text)
    if number is None and (either := ambiguity(text)):
        raise PsmError(f"{text} may be {either}. Write it as one of those.")
    return number


def _date_range(path: str, bounds: Mapping[str, str]) -> Json:
    """`2011..2013` runs to the end of 2013."""
    rounded = {}
    for name, bound in bounds.items():
        try:
            day = date.fromisoformat((bound + "-01-01")[:10] if _DATE.fullmatch(bound) else "")
        except ValueError:
            return NOTHING
        rounded[name] = f"{day}||/{'yMd'[bound.count('-')]}"
    return {"range": {path: rounded | {"format": "strict_date"}}}
