"""Filters and sorts on the owner's own fields."""

from collections.abc import Mapping

from psm_es.engine.dialect import NOTHING, Json
from psm_es.errors import PsmError
from psm_es.query.ranges import range_filter
from psm_es.store.source import FieldSpec


def find_field(fields: Mapping[str, FieldSpec], name: str) -> FieldSpec | None:
    return fields.get(name) or next((field for known, field in fields.items() if known.lower() == name.lower()), None)


def field_filter(field: FieldSpec, value: str, literal: bool) -> Json:
    """`value` is a range `low..high`, with either end optional, unless it is `literal`."""
    low, dots, high = value.partition("..")
    if literal or not dots:
        return _equal(field, value)
    return range_filter(field, {name: bound for name, bound in (("gte", low), ("lte", high)) if bound})


def _equal(field: FieldSpec, value: str) -> Json:
    if "date" in field:
        return range_filter(field, {"gte": value, "lte": value})
    if field.get("boolean"):
        return {"term": {field["exact"]: value.lower()}} if value.lower() in ("true", "false") else NOTHING
    if field.get("dated"):
        return {"prefix": {field["exact"]: value[:200]}}
    if "exact" in field:
        return {"term": {field["exact"]: {"value": value, "case_insensitive": len(value) < 200}}}
    if "number" in field:
        return {"match": {field["number"]: {"query": value, "lenient": True}}}
    return {"match_phrase": {field["text"]: value}}


def sort_order(fields: Mapping[str, FieldSpec], sort: str | None) -> list[Json]:
    """`date` sorts ascending and `-date` descending. The id comes last, so that pages never overlap."""
    order: list[Json] = []
    if sort:
        field: Json = dict(find_field(fields, sort.removeprefix("-")) or {})
        kinds = ("exact",) if field.get("dated") else ("date", "number", "exact")
        direction = "desc" if sort.startswith("-") else "asc"
        types = {"date": "date", "number": "double", "exact": "keyword"}
        order = [{field[kind]: {"order": direction, "unmapped_type": types[kind]}} for kind in kinds if kind in field]
        if not order:
            raise PsmError(f"Cannot sort by {sort!r}. The fields are: {', '.join(sorted(fields)[:30]) or 'none'}.")
    return [*order, {"_score": "desc"}, {"psm.id": {"order": "asc", "unmapped_type": "keyword"}}]
