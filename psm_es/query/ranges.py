"""Ranges on the owner's own fields."""

from collections.abc import Mapping

from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.store.source import FieldSpec
from psm_es.text.conventions import chosen
from psm_es.text.dates import periods
from psm_es.text.numbers import as_number, converted, is_measure, quantity, readings

_LAST = "\uffff"
"""Sorts after every other character, so that a bound takes in all that starts with it."""


def range_filter(field: FieldSpec, bounds: Mapping[str, str]) -> Json:
    """`bounds` has the typed ends under any of `gt`, `gte`, `lt` and `lte`.

    Raises `PsmError` for a bound that the field's values cannot be compared with.
    """
    if "unclear" in field:
        raise PsmError(field["unclear"])
    if "date" in field:
        return {"range": {field["date"]: _moments(field, bounds) | {"format": "strict_date_hour_minute_second"}}}
    if field.get("dated"):
        days = {name: moment.removesuffix("T00:00:00") for name, moment in _moments(field, bounds).items()}
        return {"range": {field["exact"]: days}}
    if "number" in field:
        return {"range": {field["number"]: {name: _number(field, bound) for name, bound in bounds.items()}}}
    if "exact" not in field or field.get("boolean"):
        raise PsmError("This field has no order, so it takes a value and not a range.")
    for bound in bounds.values():
        if quantity(bound) or periods(bound):
            raise PsmError(
                f"This field holds text, which cannot be compared with {bound}. If it should hold numbers or dates, "
                "index it with --column-type NAME=number or NAME=date; in an attached index, change its mapping."
            )
    ends = {name: bound + _LAST if name in ("gt", "lte") else bound for name, bound in bounds.items()}
    return {"range": {field["exact"]: ends}}


def _number(field: FieldSpec, bound: str) -> float:
    if not (typed := quantity(bound)):
        raise PsmError(f"This field holds numbers, and {bound} is not one.")
    number = chosen(typed.readings, field["convention"]) if "convention" in field else as_number(bound)
    if number is None:
        raise PsmError(f"{bound} may be {' or '.join(f'{each:g}' for each in readings(bound))}. Write one of those.")
    unit, *others = field.get("units") or [""]
    if not unit and is_measure(typed.unit):
        raise PsmError(f"This field's numbers have no unit. Write {bound} as a plain number in the field's own unit.")
    if others and number and not typed.unit:
        raise PsmError(f"This field has {unit} and {', '.join(others)}. Give {bound} a unit, as in {bound}{unit}.")
    if (result := converted(number, typed.unit, unit) if unit else number) is None:
        raise PsmError(f"This field is in {unit}, which cannot be compared with {bound}.")
    return result


def _moments(field: FieldSpec, bounds: Mapping[str, str]) -> dict[str, str]:
    """A bound stands for a whole period, so `2011..2013` runs to the end of 2013."""
    ends: dict[str, str] = {}
    for name, bound in bounds.items():
        found = periods(bound)
        if not (period := chosen(found, field.get("convention", ""))):
            cause = "may have the day or the month first" if found else "is not one"
            raise PsmError(f"This field holds dates, and {bound} {cause}. Write it as 2019, 2019-05 or 2019-05-04.")
        moment = period.end if name in ("gt", "lte") else period.start
        ends["gte" if name.startswith("g") else "lt"] = moment.isoformat()
    return ends
