"""Fields of numbers, perhaps with units."""

from collections.abc import Sequence
from typing import ClassVar

from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.fieldtypes import text
from psm_es.fieldtypes.base import Bounds, FieldType, Notation, Scalar
from psm_es.store.source import FieldSpec
from psm_es.text.conventions import chosen
from psm_es.text.numbers import COMMA, POINT, as_number, converted, is_measure, quantity, readings


class Number(FieldType):
    name, key, holder, keeps_text, has_span = "number", "number", "numbers", True, True
    mapping: ClassVar[Json] = {"type": "double"}
    engine_types = "long integer short byte double float half_float scaled_float unsigned_long".split()  # noqa: SIM905
    conventions = (POINT, COMMA)

    def read(self, cell: Scalar, notation: Notation) -> Sequence[object]:
        if not (typed := quantity(cell)) or (number := chosen(typed.readings, notation.convention)) is None:
            return []
        result = converted(number, typed.unit, notation.units[0] if notation.units else "")
        return [] if result is None else [result]

    def equal(self, field: FieldSpec, value: str) -> Json:
        if "exact" in field:
            return text.TYPE.equal(field, value)
        return {"match": {field["number"]: {"query": value, "lenient": True}}}

    def readings(self, field: FieldSpec, value: str, quoted: bool) -> list[Json]:
        return text.TYPE.readings(field, value, quoted) if "exact" in field else [self.equal(field, value)]

    def within(self, field: FieldSpec, bounds: Bounds) -> Json:
        return {"range": {field["number"]: {name: _number(field, bound) for name, bound in bounds.items()}}}

    def sort(self, field: FieldSpec, direction: str) -> list[Json]:
        return [{field["number"]: {"order": direction, "unmapped_type": "double"}}, *text.TYPE.sort(field, direction)]

    def shown(self, value: object) -> str:
        """As its owner wrote it: the engine returns 99.99 from a `float` field as 99.98999786376953."""
        import numpy as np

        if not isinstance(value, float):
            return str(value)
        with np.errstate(over="ignore"):
            is_single = float(np.float32(value)) == value and not value.is_integer()
        return np.format_float_positional(np.float32(value) if is_single else value, trim="-")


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


TYPE = Number()
