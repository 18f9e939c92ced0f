"""A record's own columns in a document of ours: every value as a keyword, and numbers as numbers too."""

import re
from collections.abc import Iterator

from psm_es.engine.dialect import Json
from psm_es.store.source import FieldSpec
from psm_es.text.numbers import ambiguity, as_number
from psm_indexer.sources.record import Note, Record

_DATE = re.compile(r"\d{4}-\d{2}-\d{2}([T ].*)?")
_UNSAFE = re.compile(r"[^\w -]|^ | $")


def owner_part(record: Record, fields: dict[str, FieldSpec]) -> Json:
    """The document without its `psm` object. Adds what it learns of each column to `fields`."""
    keywords, numbers = {}, {}
    for name, value in record.fields.items():
        # A dot would make an object of one column and break another.
        safe = _UNSAFE.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode(errors="replace")), name)
        values = value if isinstance(value, list) else [value]
        # The engine would round an integer beyond 64 bits.
        exact = [str(item) if isinstance(item, int) and abs(item) >= 2**63 else item for item in values]
        keywords[safe] = exact if isinstance(value, list) else exact[0]
        learned: FieldSpec = {"exact": f"fields.{safe}"}
        if numeric := [number for number in map(as_number, values) if number is not None]:
            numbers[safe] = numeric
            learned["number"] = f"numbers.{safe}"
        if any(isinstance(item, str) and _DATE.fullmatch(item) for item in values):
            learned["dated"] = True
        fields[name] = {**fields.get(name, FieldSpec()), **learned}
    document = {
        "title": record.title,
        "captions": record.captions,
        "tags": record.tags,
        "fields": keywords,
        "numbers": numbers,
    }
    return {name: value for name, value in document.items() if value}


def ambiguous_numbers(record: Record) -> Iterator[Note]:
    for name, value in record.fields.items():
        if either := ambiguity(value):
            reason = f"{name} {value!r} may be {either}, so it does not count as a number"
            yield Note("ambiguous number", record.location or record.id, f"{reason}; write it as one of those")
