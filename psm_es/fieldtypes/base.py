"""What every type of field does."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.store.source import FieldSpec

Scalar = str | int | float | bool
Bounds = Mapping[str, str]
"""The typed ends of a range, under any of `gt`, `gte`, `lt` and `lte`."""


@dataclass(frozen=True, kw_only=True)
class Notation:
    """How a column's cells are written."""

    convention: str = ""
    units: tuple[str, ...] = ()
    """Numbers are converted to the first."""
    is_dated: bool = False
    """Its name or its owner says that it holds dates."""


class FieldType(ABC):
    name: ClassVar[str]
    key: ClassVar[str]
    """Under which a `FieldSpec` has the field's path."""
    holder: ClassVar[str]
    """The object that has such fields, in a document of ours."""
    mapping: ClassVar[Json]
    engine_types: ClassVar[Sequence[str]]
    """The mappings that make an attached index's field one of these."""
    conventions: ClassVar[Sequence[str]] = ()
    keeps_text: ClassVar[bool] = False
    """Its cells can be filtered and counted as they were typed."""
    is_private: ClassVar[bool] = False
    """No viewer gets it, and so it is not searched as text."""
    has_span: ClassVar[bool] = False
    """Its facet is its least and greatest value."""

    def holds(self, field: FieldSpec) -> bool:
        return self.key in field

    def path(self, field: FieldSpec) -> str:
        """Where the engine has the field as this type. Empty if nowhere."""
        return str(field.get(self.key, ""))

    @abstractmethod
    def read(self, cell: Scalar, notation: Notation) -> Sequence[object]:
        """What the engine compares for a cell. Empty if it does not fit."""

    @abstractmethod
    def equal(self, field: FieldSpec, value: str) -> Json:
        """A filter for a typed value."""

    def readings(self, field: FieldSpec, value: str, quoted: bool) -> list[Json]:
        """The filters that `field:value` may mean, the strictest first."""
        return [self.equal(field, value)]

    def within(self, field: FieldSpec, bounds: Bounds) -> Json:
        raise PsmError("This field has no order, so it takes a value and not a range.")

    def sort(self, field: FieldSpec, direction: str) -> list[Json]:
        """Empty if it has no order."""
        return []

    def shown(self, value: object) -> str:
        """A value from a facet."""
        return str(value)
