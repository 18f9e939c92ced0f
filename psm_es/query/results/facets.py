"""Counts of confident words and of the owner's fields among a query's hits."""

from collections.abc import Callable

from psm_es.document.fields import COPIES, DRAW, Predicted
from psm_es.engine.dialect import Json
from psm_es.fieldtypes import type_of
from psm_es.fieldtypes.base import FieldType
from psm_es.results import Facets, Span, ValueCount
from psm_es.store.pointer import Pointer

WORDS = 20
VALUES = 8
FIELDS = 12
DISTINCT: Json = {"distinct": {"cardinality": {"field": COPIES, "precision_threshold": 10_000}}}
"""Counts the hits that are left when copies are folded. Past 10,000 it may be out by a percent."""


def facet_aggregations(pointer: Pointer, folded: bool) -> Json:
    """With `folded`, each count is of hits as they are listed, which takes longer."""
    within = {"aggs": DISTINCT} if folded else {}
    words = {"terms": {"field": Predicted(pointer.live_prefix).words, "size": WORDS}, **within}
    fields = {
        str(n): {"terms": {"field": path, "size": VALUES}, **within} for n, (_, path) in enumerate(_paths(pointer))
    }
    spans = {f"span{n}": {"stats": {"field": path}} for n, (_, _, path) in enumerate(_ordered(pointer))}
    return {"words": words, **fields, **spans, **DISTINCT, "draws": {"sum": {"field": DRAW}}}


def read_digest(aggregations: Json) -> str:
    """Each document's draw is a random multiple of 2⁻²⁴, so their sum is exact, and tells one set from another."""
    return f"{round(aggregations['draws']['value'] * (1 << 24)):x}"


def read_facets(pointer: Pointer, aggregations: Json) -> Facets:
    def values(name: str, shown: Callable[[object], str] = str) -> list[ValueCount]:
        return [
            {
                "value": shown(bucket.get("key_as_string", bucket["key"])),
                "count": bucket["distinct"]["value"] if "distinct" in bucket else bucket["doc_count"],
            }
            for bucket in aggregations[name]["buckets"]
        ]

    fields = {}
    for number, (name, _) in enumerate(_paths(pointer)):
        counted = values(str(number), type_of(pointer.fields[name]).shown)
        # A field with a different value on each document, such as a code, narrows nothing.
        if counted and counted[0]["count"] > 1:
            fields[name] = counted
    ranges: dict[str, Span] = {}
    for number, (name, kind, _) in enumerate(_ordered(pointer)):
        if (stats := aggregations[f"span{number}"])["min"] != stats["max"]:
            ranges[name] = {"kind": kind.name, "least": kind.shown(stats["min"]), "most": kind.shown(stats["max"])}
    return {"words": values("words"), "fields": fields, "ranges": ranges}


def _ordered(pointer: Pointer) -> list[tuple[str, FieldType, str]]:
    """The name, type and path of each field that takes a range. Dates come first."""
    usable = {name: field for name, field in pointer.fields.items() if not (field.get("words") or "unclear" in field)}
    typed = ((name, kind, kind.path(field)) for name, field in usable.items() if (kind := type_of(field)).has_span)
    ordered = [(name, kind, path) for name, kind, path in typed if path]
    return sorted(ordered, key=lambda each: each[1].name)[:FIELDS]


def _paths(pointer: Pointer) -> list[tuple[str, str]]:
    usable = {name: field for name, field in pointer.fields.items() if not (field.get("dated") or field.get("words"))}
    paths = [(name, field.get("exact") or field.get("number")) for name, field in usable.items()]
    return [(name, path) for name, path in paths if path][:FIELDS]
