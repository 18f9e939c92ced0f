"""A record's own columns in a document of ours: every value as typed, and numbers and dates as such too."""

import re
from collections.abc import Iterable, Mapping
from typing import cast

from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.fieldtypes import TYPES
from psm_es.store.source import FieldSpec
from psm_es.text.conventions import TEXT
from psm_indexer.ingest.own.column_types import ColumnType, has_value
from psm_indexer.sources.record import FILE_FIELDS, Note, Record, items_of

MISFIT = "cell that does not fit"
PHOTO_FIELDS = {name: ColumnType(kind, units=("mm",) * (name == "focal_length")) for name, kind in FILE_FIELDS.items()}
"""The fields that come from inside files, which are read only when they change."""
_UNSAFE = re.compile(r"[^\w -]|^ | $")


class Columns:
    """The types of one run's columns."""

    def __init__(self, types: Mapping[str, ColumnType]) -> None:
        self.types = types
        self._typed = {**PHOTO_FIELDS, **types}
        # A sheet's `City` and a photo's `city` are one column, because queries ignore the case of names.
        self._spellings = {name.lower(): name for name in types} | {name: name for name in types}
        self.written: set[str] = set()
        """The names of the fields that `owner_part` has met."""

    @property
    def edition(self) -> list[object]:
        """What stored numbers and dates depend on, besides their own cells."""
        typed = ((name, type) for name, type in sorted(self.types.items()) if type.kind != TEXT)
        return [(name, str(type) + " with remarks" * type.has_remarks) for name, type in typed]

    def check_has(self, names: Iterable[str]) -> None:
        known = {name.casefold() for name in self.types}
        if missing := [name for name in names if name.casefold() not in known]:
            listed = ", ".join(map(repr, list(self.types)[:20])) or "none"
            raise PsmError(f"--column-type: no column is named {missing[0]!r} (it could be one of: {listed}).")

    def owner_part(self, record: Record) -> tuple[Json, list[Note]]:
        """The document without its `psm` object, and a note for each cell that does not fit its column."""
        parts: dict[str, Json] = {each.holder: {} for each in TYPES.values()}
        notes = []
        for name, value in {self._spellings.get(name, name): value for name, value in record.fields.items()}.items():
            self.written.add(name)
            type, safe = self._typed[name], _safe(name)
            if not TYPES[type.kind].is_private:
                parts["fields"][safe] = value
            for cell in filter(has_value, items_of(value)) if type.kind != TEXT else ():
                if compared := type.read(cell):
                    parts[TYPES[type.kind].holder].setdefault(safe, []).extend(compared)
                else:
                    notes.append(Note(MISFIT, record.id, f"{name} {cell!r} is not read as a {type}"))
        document = {"title": record.title, "captions": record.captions, "tags": record.tags, **parts}
        return {name: value for name, value in document.items() if value}, notes

    def specs(self, earlier: Iterable[str] = ()) -> dict[str, FieldSpec]:
        """For the pointer. Of the `earlier` fields, those from inside files stay: unchanged files were not read."""
        from_files = [name for name in PHOTO_FIELDS if name in {*earlier, *self.written}]
        names = [*self.types, *(self._spellings.get(name, name) for name in from_files)]
        return {name: _spec(name, self._typed[name]) for name in names}

    def summary(self) -> list[Json]:
        return [{"name": name, "type": str(type), "problem": _problem(name, type)} for name, type in self.types.items()]


def _safe(name: str) -> str:
    """A dot would make an object of one column and break another."""
    return _UNSAFE.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode(errors="replace")), name)


def _spec(name: str, type: ColumnType) -> FieldSpec:
    kind = TYPES[type.kind]
    kinds = [TYPES[TEXT], kind] if kind.keeps_text else [kind]
    spec = cast(FieldSpec, {each.key: f"{each.holder}.{_safe(name)}" for each in kinds})
    if type.convention:
        spec["convention"] = type.convention
    if type.units:
        spec["units"] = list(type.units)
    if unclear := type.unclear(name):
        spec["unclear"] = unclear
    return spec


def _problem(name: str, type: ColumnType) -> str:
    misfits = f"Cells of {name} that are no {type.kind}: {type.misfits:,}, such as {type.example}. Ranges omit them."
    return type.unclear(name) or (misfits if type.misfits else "")
