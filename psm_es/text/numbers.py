"""Numbers as people type them in a spreadsheet or a query: `12,5`, `$1,300.00`, `1 300 kg`."""

import math
import re
import unicodedata
from contextlib import suppress

_TYPED = re.compile(r"(?P<sign>[-+]?)(?P<currency>[$£¥€₹]?) ?(?P<digits>\d[\d.,' ]*?) ?([$£¥€₹%]|[^\W\d_]{1,3})?")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<mark>[.,' ])\d{3}((?P=mark)\d{3})*(?P<fraction>(?!(?P=mark))[.,]\d+)?")
_PLAIN = re.compile(r"\d+(?P<fraction>[.,]\d+)?")
_LONGEST = 60


def as_number(value: object) -> float | None:
    """None for anything else, and for what could mean two numbers."""
    found = readings(value)
    return found[0] if len(found) == 1 else None


def ambiguity(value: object) -> str:
    """`1.3 or 1300`, for a message. Empty unless the value could mean two numbers."""
    found = readings(value)
    return f"{found[0]:g} or {found[1]:g}" if len(found) > 1 else ""


def readings(value: object) -> list[float]:
    """`1,300` has two. A bare `1.300` has one, since that is how programs write 1.3."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return []
    with suppress(ValueError, OverflowError):
        return [number] if math.isfinite(number := float(value)) else []
    if not isinstance(value, str) or len(value) > _LONGEST:
        return []
    text = unicodedata.normalize("NFKC", value).strip().replace("−", "-").replace("’", "'")
    if not (typed := _TYPED.fullmatch(text)):
        return []
    forms = [found for form in (_PLAIN, _GROUPED) if (found := form.fullmatch(typed["digits"]))]
    if len(forms) == 2 and typed["currency"] in ("$", "£", "¥", "₹"):
        # With these signs, a comma groups and a point does not.
        forms = [forms["," in typed["digits"]]]
    return [float(typed["sign"] + _canonical(form)) for form in forms]


def _canonical(form: re.Match[str]) -> str:
    fraction = form["fraction"] or ""
    return re.sub(r"\D", "", form[0].removesuffix(fraction)) + "." + fraction[1:]
