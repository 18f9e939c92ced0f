"""Fields of coordinates: latitude and longitude in degrees."""

import re
from collections.abc import Sequence
from typing import ClassVar

from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.fieldtypes.base import FieldType, Notation, Scalar
from psm_es.store.source import FieldSpec

NEARBY = "1km"
_DEGREES = r"\s*([-+]?[0-9]{1,3}(?:\.[0-9]{1,20})?)\s*"
_POINT = re.compile(rf"{_DEGREES}[,; ]{_DEGREES}(?:,([1-9][0-9]{{0,5}}(?:km|m|mi)))?")


class Place(FieldType):
    name, key, holder, is_private = "place", "place", "geo", True
    mapping: ClassVar[Json] = {"type": "geo_point"}
    engine_types = ("geo_point",)

    def read(self, cell: Scalar, notation: Notation) -> Sequence[object]:
        found = _POINT.fullmatch(str(cell))
        is_on_earth = found and abs(float(found[1])) <= 90 and abs(float(found[2])) <= 180
        return [f"{float(found[1]):.6f},{float(found[2]):.6f}"] if found and is_on_earth else []

    def equal(self, field: FieldSpec, value: str) -> Json:
        """Within a distance of it."""
        if not (points := self.read(value, Notation())):
            raise PsmError(f"This field holds coordinates. Write {value} as 51.5,-0.12 or as 51.5,-0.12,20km.")
        distance = _POINT.findall(value)[0][2] or NEARBY
        return {"geo_distance": {self.path(field): points[0], "distance": distance, "ignore_unmapped": True}}


TYPE = Place()
