"""Filters and sorts on the owner's own fields. Each field's type says what they are."""

import re
from collections.abc import Mapping

from psm_es.document.fields import ID
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.fieldtypes import type_of
from psm_es.fieldtypes.base import Bounds
from psm_es.store.source import FieldSpec

_COMPARISON = re.compile(r"(<=|>=|<|>)(.+)")
_SIDES = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}


def find_field(fields: Mapping[str, FieldSpec], name: str) -> FieldSpec | None:
    return fields.get(name) or next((field for known, field in fields.items() if known.lower() == name.lower()), None)


def field_filters(field: FieldSpec, value: str, quoted: bool) -> list[Json]:
    """The ways to read `field:value`, the strictest first. A quoted value is never a range."""
    low, dots, high = value.partition("..")
    if dots and not quoted:
        return [range_filter(field, {side: bound for side, bound in (("gte", low), ("lte", high)) if bound})]
    if (compared := _COMPARISON.fullmatch(value)) and not quoted:
        return [range_filter(field, {_SIDES[compared[1]]: compared[2]})]
    return type_of(field).readings(field if "exact" in field else _clear(field), value, quoted)


def range_filter(field: FieldSpec, bounds: Bounds) -> Json:
    """Raises `PsmError` for a bound that the field's values cannot be compared with."""
    return type_of(field).within(_clear(field), bounds)


def has_value(field: FieldSpec, value: str) -> Json:
    return type_of(field).equal(field, value)


def has_field(field: FieldSpec) -> Json:
    return {"exists": {"field": field.get("exact") or type_of(field).path(field) or field["text"]}}


def sort_order(fields: Mapping[str, FieldSpec], sort: str | None) -> list[Json]:
    """`date` sorts ascending and `-date` descending. The id comes last, so that pages never overlap."""
    order: list[Json] = []
    if sort:
        field = _clear(find_field(fields, sort.removeprefix("-")) or {})
        if not (order := type_of(field).sort(field, "desc" if sort.startswith("-") else "asc")):
            raise PsmError(f"Cannot sort by {sort!r}. The fields are: {', '.join(sorted(fields)[:30]) or 'none'}.")
    return [*order, {"_score": "desc"}, {ID: {"order": "asc", "unmapped_type": "keyword"}}]


def _clear(field: FieldSpec) -> FieldSpec:
    if "unclear" in field:
        raise PsmError(field["unclear"])
    return field
