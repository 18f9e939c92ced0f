"""Filters and sorts on the owner's own fields."""

import re
import unicodedata
from collections.abc import Mapping
from functools import cache

from psm_es.document.fields import ID
from psm_es.engine.dialect import NOTHING, Json
from psm_es.errors import PsmError
from psm_es.query.ranges import range_filter
from psm_es.store.source import FieldSpec
from psm_es.text.dates import periods
from psm_es.text.matching import unaccented

LONGEST_VALUE = 200
"""A longer one is compared as it is typed."""
LONGEST_PATTERN = 1000
"""The engines' default limit for a regular expression."""
_COMPARISON = re.compile(r"(<=|>=|<|>)(.+)")
_SIDES = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}
_NOT_IN_A_WORD = "[^0-9A-Za-zª-\uffff]"
_LATIN_LETTERS = range(0xC0, 0x180)


def find_field(fields: Mapping[str, FieldSpec], name: str) -> FieldSpec | None:
    return fields.get(name) or next((field for known, field in fields.items() if known.lower() == name.lower()), None)


def field_filters(field: FieldSpec, value: str, quoted: bool) -> list[Json]:
    """The ways to read `field:value`, the strictest first. A quoted value is never a range, or part of a longer one."""
    low, dots, high = value.partition("..")
    if dots and not quoted:
        return [range_filter(field, {side: bound for side, bound in (("gte", low), ("lte", high)) if bound})]
    if (compared := _COMPARISON.fullmatch(value)) and not quoted:
        return [range_filter(field, {_SIDES[compared[1]]: compared[2]})]
    pattern = _any_spelling(value)
    is_plain = "exact" in field and not ("date" in field or field.get("dated") or field.get("boolean"))
    if not is_plain or len(pattern) > LONGEST_PATTERN - 4 * len(_NOT_IN_A_WORD) or not any(map(str.isalpha, value)):
        return [has_value(field, value)]
    patterns = [pattern] if quoted else [pattern, f"(.*{_NOT_IN_A_WORD})?{pattern}({_NOT_IN_A_WORD}.*)?"]
    looser = [{"regexp": {field["exact"]: {"value": each, "flags": "NONE"}}} for each in patterns]
    # The engines ignore the case of ASCII letters only, so another value tries the pattern first.
    return [has_value(field, value), *looser] if value.isascii() else [*looser, has_value(field, value)]


def has_value(field: FieldSpec, value: str) -> Json:
    if "date" in field:
        return range_filter(field, {"gte": value, "lte": value}) if periods(value) else NOTHING
    if field.get("boolean"):
        return {"term": {field["exact"]: value.lower()}} if value.lower() in ("true", "false") else NOTHING
    if field.get("dated"):
        return {"prefix": {field["exact"]: value[:LONGEST_VALUE]}}
    if "exact" in field:
        return {"term": {field["exact"]: {"value": value, "case_insensitive": len(value) < LONGEST_VALUE}}}
    if "number" in field:
        return {"match": {field["number"]: {"query": value, "lenient": True}}}
    return {"match_phrase": {field["text"]: value}}


def has_field(field: FieldSpec) -> Json:
    return {"exists": {"field": field.get("exact") or field.get("number") or field.get("date") or field["text"]}}


def sort_order(fields: Mapping[str, FieldSpec], sort: str | None) -> list[Json]:
    """`date` sorts ascending and `-date` descending. The id comes last, so that pages never overlap."""
    order: list[Json] = []
    if sort:
        field: Json = dict(find_field(fields, sort.removeprefix("-")) or {})
        if "unclear" in field:
            raise PsmError(field["unclear"])
        kinds = ("exact",) if field.get("dated") else ("date", "number", "exact")
        direction = "desc" if sort.startswith("-") else "asc"
        types = {"date": "date", "number": "double", "exact": "keyword"}
        order = [{field[kind]: {"order": direction, "unmapped_type": types[kind]}} for kind in kinds if kind in field]
        if not order:
            raise PsmError(f"Cannot sort by {sort!r}. The fields are: {', '.join(sorted(fields)[:30]) or 'none'}.")
    return [*order, {"_score": "desc"}, {ID: {"order": "asc", "unmapped_type": "keyword"}}]


def _any_spelling(value: str) -> str:
    """A pattern for the value in any case, with or without accents. It works on any keyword, whoever mapped it."""
    return "".join(map(_any_form, unicodedata.normalize("NFC", value[:LONGEST_PATTERN])))


@cache
def _any_form(character: str) -> str:
    if not character.isalpha():
        return character if character.isalnum() else f"\\{character}"
    plain = unaccented(character.lower())
    forms = {character, character.lower(), character.upper(), plain, plain.upper()}
    forms |= {other for other in map(chr, _LATIN_LETTERS) if other.isalpha() and unaccented(other.lower()) == plain}
    return "[" + "".join(sorted(form for form in forms if len(form) == 1)) + "]"
