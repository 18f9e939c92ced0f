"""Fields of keywords, booleans and running text."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import ClassVar

from psm_es.engine.dialect import NOTHING, Json
from psm_es.errors import PsmError
from psm_es.fieldtypes.base import Bounds, FieldType, Notation, Scalar
from psm_es.store.source import FieldSpec
from psm_es.text.dates import periods
from psm_es.text.matching import unaccented
from psm_es.text.numbers import quantity

LONGEST_VALUE = 200
"""A longer one is compared as it is typed."""
LONGEST_PATTERN = 1000
"""The engines' default limit for a regular expression."""
_NOT_IN_A_WORD = "[^0-9A-Za-zª-\uffff]"
_LATIN_LETTERS = range(0xC0, 0x180)
_LAST = "\uffff"
"""Sorts after every other character, so that a bound takes in all that starts with it."""


class Text(FieldType):
    name, key, holder, keeps_text = "text", "exact", "fields", True
    mapping: ClassVar[Json] = {"type": "keyword", "ignore_above": 2000}
    engine_types = ("keyword", "constant_keyword", "boolean")

    def read(self, cell: Scalar, notation: Notation) -> Sequence[object]:
        return [cell]

    def equal(self, field: FieldSpec, value: str) -> Json:
        if field.get("boolean"):
            return {"term": {field["exact"]: value.lower()}} if value.lower() in ("true", "false") else NOTHING
        if "exact" in field:
            return {"term": {field["exact"]: {"value": value, "case_insensitive": len(value) < LONGEST_VALUE}}}
        return {"match_phrase": {field["text"]: value}}

    def readings(self, field: FieldSpec, value: str, quoted: bool) -> list[Json]:
        """A quoted value is never part of a longer one."""
        equal = self.equal(field, value)
        pattern = "".join(map(_any_form, unicodedata.normalize("NFC", value[:LONGEST_PATTERN])))
        is_short = len(pattern) <= LONGEST_PATTERN - 4 * len(_NOT_IN_A_WORD)
        if "exact" not in field or field.get("boolean") or not (is_short and any(map(str.isalpha, value))):
            return [equal]
        patterns = [pattern] if quoted else [pattern, f"(.*{_NOT_IN_A_WORD})?{pattern}({_NOT_IN_A_WORD}.*)?"]
        looser = [{"regexp": {field["exact"]: {"value": each, "flags": "NONE"}}} for each in patterns]
        # The engines ignore the case of ASCII letters only, so another value tries the pattern first.
        return [equal, *looser] if value.isascii() else [*looser, equal]

    def within(self, field: FieldSpec, bounds: Bounds) -> Json:
        if "exact" not in field or field.get("boolean"):
            return super().within(field, bounds)
        for bound in bounds.values():
            if quantity(bound) or periods(bound):
                raise PsmError(
                    f"This field holds text, which cannot be compared with {bound}. If it should hold numbers or "
                    "dates, index it with --column-type NAME=number or NAME=date; in an attached index, change its "
                    "mapping."
                )
        ends = {name: bound + _LAST if name in ("gt", "lte") else bound for name, bound in bounds.items()}
        return {"range": {field["exact"]: ends}}

    def sort(self, field: FieldSpec, direction: str) -> list[Json]:
        return [{field["exact"]: {"order": direction, "unmapped_type": "keyword"}}] if "exact" in field else []


@cache
def _any_form(character: str) -> str:
    """A pattern for it in any case, with or without accents. That works on any keyword, whoever mapped it."""
    if not character.isalpha():
        return character if character.isalnum() else f"\\{character}"
    plain = unaccented(character.lower())
    forms = {character, character.lower(), character.upper(), plain, plain.upper()}
    forms |= {other for other in map(chr, _LATIN_LETTERS) if other.isalpha() and unaccented(other.lower()) == plain}
    return "[" + "".join(sorted(form for form in forms if len(form) == 1)) + "]"


TYPE = Text()
