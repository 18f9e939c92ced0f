"""Numbers as people type them in a spreadsheet or a query: `12,5`, `$1,300.00`, `USD 20`, `15k`, `1 300 kg`."""

import math
import re
import unicodedata
from contextlib import suppress
from typing import NamedTuple

POINT = "decimal-point"
COMMA = "decimal-comma"

_SIGNS = "$£¥€₹"
_TYPED = re.compile(
    rf"(?P<before>[-+]?)(?P<currency>[A-Z]{{0,2}}[{_SIGNS}]|[A-Z]{{3}})? ?(?P<sign>[-+]?)"
    rf"(?P<digits>\.?\d[\d.,' ]*?)(?P<scale>[kKM]\b)?(?P<after>-?) ?(?P<unit>[{_SIGNS}%]|°[CF]?|[^\W\d_]{{1,3}})?"
)
_FORMS = {
    POINT: re.compile(r"(?P<whole>\d*|[1-9]\d{0,2}([,' ])(\d{2,3}\2)*\d{3})(\.(?P<fraction>\d+))?"),
    COMMA: re.compile(r"(?P<whole>\d+|[1-9]\d{0,2}([.' ])(\d{3}\2)*\d{3})(,(?P<fraction>\d+))?"),
}
_POINT_SIGNS = ("$", "£", "¥", "₹")
"""After these, a comma groups and a point does not, if the number could be either."""
_SCALES = {"k": 1e3, "K": 1e3, "M": 1e6}
_CURRENCY_CODES = {"$": "usd", "US$": "usd", "€": "eur", "£": "gbp", "¥": "jpy", "₹": "inr"}
_MEASURES: tuple[dict[str, float], ...] = (
    {"mg": 1e-3, "g": 1, "kg": 1e3, "t": 1e6, "oz": 28.349523125, "lb": 453.59237, "lbs": 453.59237},
    {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048},
    {"ml": 1e-3, "cl": 1e-2, "dl": 0.1, "l": 1},
    {"kb": 1, "mb": 1e3, "gb": 1e6, "tb": 1e9},
    {"ms": 1e-3, "s": 1, "min": 60, "h": 3600},
)
_LONGEST = 60
_KEPT_DIGITS = 12
"""Of a converted number, so that 0.3 kg and 300 g are equal."""


class Quantity(NamedTuple):
    readings: dict[str, float]
    """Its number under each convention, `POINT` or `COMMA`, that can read it."""
    unit: str = ""
    """In lower case. A currency is its code."""


def quantity(value: object) -> Quantity | None:
    """None for anything that is not a number. `1.300` has two readings, `12,5` one, and `12` the same one twice."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    if not (isinstance(value, str) and ("." in value or "_" in value) and "e" not in value.lower()):
        with suppress(ValueError, OverflowError):
            return Quantity({POINT: number, COMMA: number}) if math.isfinite(number := float(value)) else None
    return _typed(value) if isinstance(value, str) and len(value) <= _LONGEST else None


def readings(value: object) -> list[float]:
    """What a number on its own may mean. A bare `1.300` is 1.3, since that is how programs write it."""
    if not (found := quantity(value)):
        return []
    with suppress(ValueError):
        return [float(str(value))]
    return sorted(set(found.readings.values()), key=abs)


def as_number(value: object) -> float | None:
    """None for anything else, and for what could mean two numbers."""
    found = readings(value)
    return found[0] if len(found) == 1 else None


def converted(number: float, unit: str, wanted: str) -> float | None:
    """None if the units measure different things. A number without a unit is taken to be in the wanted one."""
    if unit in ("", wanted):
        return number
    sizes = next((sizes for sizes in _MEASURES if unit in sizes and wanted in sizes), None)
    return float(f"{number * sizes[unit] / sizes[wanted]:.{_KEPT_DIGITS}g}") if sizes else None


def is_measure(unit: str) -> bool:
    """Whether the unit is one of several for the same thing, as `kg` is and `%` is not."""
    return any(unit in sizes for sizes in _MEASURES)


def _typed(value: str) -> Quantity | None:
    text = unicodedata.normalize("NFKC", value).strip().replace("−", "-").replace("’", "'")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    if not (typed := _TYPED.fullmatch(text)) or not _is_currency(currency := typed["currency"] or ""):
        return None
    sign = "-" if "-" in typed["before"] + typed["sign"] + typed["after"] else ""
    found = {
        convention: float(sign + re.sub(r"\D", "", form["whole"]) + "." + (form["fraction"] or "0"))
        for convention, pattern in _FORMS.items()
        if (form := pattern.fullmatch(typed["digits"]))
    }
    if currency in _POINT_SIGNS and len(set(found.values())) > 1:
        del found[COMMA]
    unit = currency or typed["unit"] or ""
    if scale := typed["scale"]:
        # 2700K is a colour temperature.
        if min(map(abs, found.values()), default=0) < _SCALES["k"]:
            found = {name: float(f"{number * _SCALES[scale]:.{_KEPT_DIGITS}g}") for name, number in found.items()}
        else:
            unit = unit or scale
    return Quantity(found, _CURRENCY_CODES.get(unit, unit.lower())) if found else None


def _is_currency(prefix: str) -> bool:
    """`USD 20` is a price, and `SKU 20` is not."""
    if not prefix.isalpha():
        return True
    import pycountry

    return pycountry.currencies.get(alpha_3=prefix) is not None
