"""Filters and sorts on the owner's own fields.

The pointer describes each field by the paths under which it can be queried: `exact` (keyword or boolean),
`text`, `number` and `date`. `dated` marks a keyword that holds ISO dates.
"""

import re
from collections.abc import Mapping
from datetime import date

from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.text.numbers import ambiguity, as_number

NOTHING: Json = {"match_none": {}}
_DATE = re.compile(r"[0-9]{4}(-[0-9]{2}){0,2}")
_LAST = "\uffff"


def find_field(fields: Mapping[str, Json], name: str) -> Json | None:
    return fields.get(name) or next((field for known, field in fields.items() if known.lower() == name.lower()), None)


def field_filter(field: Json, value: str, literal: bool) -> Json:
    """`value` is a range `low..high`, with either end optional, unless it is `literal`."""
    low, dots, high = value.partition("..")
    if literal or not dots:
        return _equal(field, value)
    bounds = {name: bound for name, bound in (("gte", low), ("lte", high)) if bound}
    if "date" in field:
        return _date_range(field["date"], bounds)
    if "number" in field:
        numbers = {name: _bound(bound) for name, bound in bounds.items()}
        if not field.get("dated") and None not in numbers.values():
            return {"range": {field["number"]: numbers}}
    if "exact" in field and not field.get("boolean"):
        return {"range": {field["exact"]: bounds | ({"lte": high + _LAST} if high else {})}}
    return NOTHING


def _bound(text: str) -> float | None:
    number = as_number(text)
    if number is None and (either := ambiguity(text)):
        raise PsmError(f"{text} may be {either}. Write it as one of those.")
    return number


def _equal(field: Json, value: str) -> Json:
    if "date" in field:
        return _date_range(field["date"], {"gte": value, "lte": value})
    if field.get("boolean"):
        return {"term": {field["exact"]: value.lower()}} if value.lower() in ("true", "false") else NOTHING
    if field.get("dated"):
        return {"prefix": {field["exact"]: value[:200]}}
    if "exact" in field:
        return {"term": {field["exact"]: {"value": value, "case_insensitive": len(value) < 200}}}
    if "number" in field:
        return {"match": {field["number"]: {"query": value, "lenient": True}}}
    return {"match_phrase": {field["text"]: value}}


def _date_range(path: str, bounds: Mapping[str, str]) -> Json:
    """`2011..2013` runs to the end of 2013."""
    rounded = {}
    for name, bound in bounds.items():
        try:
            day = date.fromisoformat((bound + "-01-01")[:10] if _DATE.fullmatch(bound) else "")
        except ValueError:
            return NOTHING
        rounded[name] = f"{day}||/{'yMd'[bound.count('-')]}"
    return {"range": {path: rounded | {"format": "strict_date"}}}


def sort_order(fields: Mapping[str, Json], sort: str | None) -> list[Json]:
    """`date` sorts ascending and `-date` descending. The id comes last, so that pages never overlap."""
    order: list[Json] = []
    if sort:
        field = find_field(fields, sort.removeprefix("-")) or {}
        kinds = ("exact",) if field.get("dated") else ("date", "number", "exact")
        direction = "desc" if sort.startswith("-") else "asc"
        types = {"date": "date", "number": "double", "exact": "keyword"}
        order = [{field[kind]: {"order": direction, "unmapped_type": types[kind]}} for kind in kinds if kind in field]
        if not order:
            raise PsmError(f"Cannot sort by {sort!r}. The fields are: {', '.join(sorted(fields)[:30]) or 'none'}.")
    return [*order, {"_score": "desc"}, {"psm.id": {"order": "asc", "unmapped_type": "keyword"}}]
