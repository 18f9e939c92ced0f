"""What each of a source's columns holds (numbers, dates or text), decided from all of its cells."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from psm_es.fieldtypes import KINDS, TYPES
from psm_es.fieldtypes.base import Notation
from psm_es.fieldtypes.date import dates_in
from psm_es.text.conventions import DATE, NUMBER, TEXT
from psm_es.text.dates import periods
from psm_es.text.numbers import converted, is_measure, quantity
from psm_indexer.sources.cleaning import as_text
from psm_indexer.sources.record import Record, Scalar, items_of

CLEAR_MAJORITY = 0.9
"""The share that one convention needs, among the cells that only one can read, to be the column's."""
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(date|datum|fecha))(?![a-z])|(?<=[a-z])Date")
_NO_VALUE = {"-", "–", "—", "?", "n/a", "na", "nan", "none", "null", "unknown"}
_DIGIT = re.compile(r"\d")
_BOTH, _EITHER = "both", "either"


@dataclass(frozen=True)
class ColumnType(Notation):
    kind: str = TEXT
    depends_on_convention: bool = False
    """Some cells could be read in two ways."""
    example: str = ""
    """One of those, or else a cell that does not fit."""
    misfits: int = 0
    has_words: bool = False
    has_remarks: bool = False
    """Some of its dates stand among other words."""

    def read(self, cell: Scalar) -> Sequence[object]:
        """What the cell is compared by. Empty if it does not fit."""
        return TYPES[self.kind].read(cell, self)

    def unclear(self, name: str) -> str:
        """Empty unless the owner has to say which convention the column has."""
        if self.convention or not self.depends_on_convention:
            return ""
        first, second = (shlex.quote(f"{name}={convention}") for convention in TYPES[self.kind].conventions)
        return (
            f"The column {name} cannot be compared: {self.example} can be read in two ways, and its other cells do "
            f"not say which. Run `psm-es index` with --column-type {first} or --column-type {second}."
        )

    def __str__(self) -> str:
        unit = f"in {self.units[0]}" if self.units else ""
        return ", ".join(filter(None, (self.kind, self.convention if self.depends_on_convention else "", unit)))


class _Look(NamedTuple):
    """What a cell shows about its column, without its value."""

    number: str
    """The one convention that reads it as a number; `_BOTH` if they agree, `_EITHER` if not; empty if none does."""
    date: str
    unit: str = ""
    has_words: bool = False
    has_remarks: bool = False


@dataclass
class _Column:
    is_dated: bool
    counts: Counter[_Look] = field(default_factory=Counter)
    examples: dict[_Look, Scalar] = field(default_factory=dict)


class Tally:
    """Counts the looks of every column's cells, in memory that does not grow with the rows."""

    def __init__(self, given: Mapping[str, str]) -> None:
        """`given` has the types that the owner named."""
        self._given = {name.casefold(): type for name, type in given.items()}
        self._columns: dict[str, _Column] = {}

    def add(self, record: Record) -> None:
        for name, value in record.fields.items():
            if name not in self._columns:
                is_dated = KINDS.get(self._given.get(name.casefold(), "")) == DATE or bool(_DATE_NAME.search(name))
                self._columns[name] = _Column(is_dated)
            column = self._columns[name]
            for cell in items_of(value):
                if look := _look(cell, column.is_dated):
                    column.counts[look] += 1
                    column.examples.setdefault(look, cell)

    def types(self) -> dict[str, ColumnType]:
        return {name: _decide(each, self._given.get(name.casefold(), "")) for name, each in self._columns.items()}


def has_value(cell: Scalar) -> bool:
    """False for what people type to say that a cell is empty."""
    return not (isinstance(cell, str) and cell.strip().lower() in _NO_VALUE)


@lru_cache(maxsize=1 << 14, typed=True)
def _look(cell: Scalar, is_dated: bool) -> _Look | None:
    if isinstance(cell, str) and not _DIGIT.search(cell):
        return _Look("", "", has_words=True) if has_value(cell) else None
    typed = quantity(cell)
    number, date = _side(typed.readings if typed else {}), _side(dates_in(cell, is_dated))
    has_remarks = bool(date) and not typed and not periods(as_text(cell))
    return _Look(number, date, typed.unit if typed else "", has_remarks=has_remarks)


def _side(readings: Mapping[str, object]) -> str:
    if len(readings) < 2:
        return next(iter(readings), "")
    return _BOTH if len(set(readings.values())) == 1 else _EITHER


def _decide(column: _Column, given: str) -> ColumnType:
    """The kind that fits most cells wins, if it fits at least half. Years alone are numbers."""
    counts, total = column.counts, column.counts.total()
    units = _units(counts)
    sides = {
        NUMBER: {look: look.number for look in counts if look.number and look.unit in ("", *units)},
        DATE: {look: look.date for look in counts if look.date},
    }
    fits = {kind: sum(counts[look] for look in looks) for kind, looks in sides.items()}
    kind = KINDS[given] if given else max((DATE, NUMBER) if column.is_dated else (NUMBER, DATE), key=fits.__getitem__)
    if kind == TEXT or (not given and 2 * fits[kind] < max(total, 1)):
        return ColumnType(has_words=2 * sum(count for look, count in counts.items() if look.has_words) > total)
    if kind not in sides:
        return ColumnType(kind)

    votes: dict[str, int] = defaultdict(int)
    for look, side in sides[kind].items():
        votes[side] += counts[look]
    cast = sum(votes[name] for name in TYPES[kind].conventions)
    shown = next((name for name in TYPES[kind].conventions if cast and votes[name] >= CLEAR_MAJORITY * cast), "")
    convention = given if given in TYPES[kind].conventions else shown
    open_looks = [] if convention else [look for look, side in sides[kind].items() if side == _EITHER]
    odd = [*open_looks, *(look for look in counts if look not in sides[kind])]
    example = repr(column.examples[odd[0]])[:80] if odd else ""
    units, misfits = units if kind == NUMBER else (), total - fits[kind]
    dated = {"is_dated": column.is_dated, "has_remarks": any(look.has_remarks for look in sides[kind])}
    return ColumnType(kind, votes[_EITHER] > 0, example, misfits, convention=convention, units=units, **dated)


def _units(counts: Counter[_Look]) -> tuple[str, ...]:
    """The commonest unit, then the others that convert to it."""
    uses: Counter[str] = Counter()
    for look, count in counts.items():
        uses[look.unit] += count if look.number else 0
    ranked = sorted(filter(None, +uses), key=lambda unit: (-uses[unit], unit))
    if ranked and is_measure(ranked[0]) and 2 * uses[""] > uses.total():
        # One `2 kg` does not show that the bare numbers are kilograms.
        return ()
    return tuple(unit for unit in ranked if converted(1, unit, ranked[0]) is not None)
