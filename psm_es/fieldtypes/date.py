"""Fields of dates. A typed value or bound stands for a whole period."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import ClassVar

from psm_es.engine.dialect import NOTHING, Json
from psm_es.errors import PsmError
from psm_es.fieldtypes import text
from psm_es.fieldtypes.base import Bounds, FieldType, Notation, Scalar
from psm_es.store.source import FieldSpec
from psm_es.text.conventions import chosen
from psm_es.text.dates import DAY_FIRST, MONTH_FIRST, Period, first_years, periods

YEARS = range(1000, 2101)
"""A cell that starts in another year is taken for a number or a code."""
SERIAL_DAYS = range(10_000, 80_000)
"""Spreadsheets count days from `_DAY_ZERO`. These are 1927 to 2119."""
_DAY_ZERO = datetime(1899, 12, 30)


class Date(FieldType):
    name, key, holder, has_span = "date", "date", "dates", True
    mapping: ClassVar[Json] = {"type": "date"}
    engine_types = ("date", "date_nanos")
    conventions = (DAY_FIRST, MONTH_FIRST)

    def holds(self, field: FieldSpec) -> bool:
        return "date" in field or field.get("dated", False)

    def read(self, cell: Scalar, notation: Notation) -> Sequence[object]:
        """A span of years counts for each of them."""
        if not (period := chosen(dates_in(cell, notation.is_dated), notation.convention)):
            return []
        later = (datetime(year, 1, 1) for year in range(period.start.year + 1, period.end.year))
        return [moment.isoformat() for moment in (period.start, *later)]

    def equal(self, field: FieldSpec, value: str) -> Json:
        if "date" not in field:
            return {"prefix": {field["exact"]: value[: text.LONGEST_VALUE]}}
        return self.within(field, {"gte": value, "lte": value}) if periods(value) else NOTHING

    def within(self, field: FieldSpec, bounds: Bounds) -> Json:
        """`2011..2013` runs to the end of 2013."""
        ends: dict[str, str] = {}
        for name, bound in bounds.items():
            found = periods(bound)
            if not (period := chosen(found, field.get("convention", ""))):
                cause = "may have the day or the month first" if found else "is not one"
                raise PsmError(f"This field holds dates, and {bound} {cause}. Write it as 2019, 2019-05 or 2019-05-04.")
            moment = period.end if name in ("gt", "lte") else period.start
            ends["gte" if name.startswith("g") else "lt"] = moment.isoformat()
        if "date" in field:
            return {"range": {field["date"]: ends | {"format": "strict_date_hour_minute_second"}}}
        return {"range": {field["exact"]: {name: moment.removesuffix("T00:00:00") for name, moment in ends.items()}}}

    def sort(self, field: FieldSpec, direction: str) -> list[Json]:
        by_date = [{field["date"]: {"order": direction, "unmapped_type": "date"}}] if "date" in field else []
        return [*by_date, *text.TYPE.sort(field, direction)]

    def shown(self, value: object) -> str:
        import numpy as np

        return str(np.datetime64(int(value), "ms").astype("datetime64[D]")) if isinstance(value, float) else str(value)


def dates_in(cell: Scalar, is_dated: bool) -> dict[str, Period]:
    """In a column that is known for dates, a number may be a spreadsheet's count of days, and a year have remarks."""
    typed = str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
    if is_dated and typed.isascii() and typed.isdigit() and len(typed) == 5 and int(typed) in SERIAL_DAYS:
        typed = (_DAY_ZERO + timedelta(days=int(typed))).isoformat()
    found = periods(typed) or (first_years(typed) if is_dated else {})
    return {name: period for name, period in found.items() if period.start.year in YEARS}


TYPE = Date()
