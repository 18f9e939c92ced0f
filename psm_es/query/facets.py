"""Counts of confident words and of the owner's fields among a query's hits."""

from psm_es.document.fields import COPIES, Predicted
from psm_es.engine.dialect import Json
from psm_es.results import Facets, ValueCount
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
    return {"words": words, **fields, **DISTINCT}


def read_facets(pointer: Pointer, aggregations: Json) -> Facets:
    def values(name: str) -> list[ValueCount]:
        return [
            {
                "value": str(bucket.get("key_as_string", bucket["key"])),
                "count": bucket["distinct"]["value"] if "distinct" in bucket else bucket["doc_count"],
            }
            for bucket in aggregations[name]["buckets"]
        ]

    fields = {}
    for number, (name, _) in enumerate(_paths(pointer)):
        counted = values(str(number))
        # A field with a different value on each document, such as a code, narrows nothing.
        if counted and counted[0]["count"] > 1:
            fields[name] = counted
    return {"words": values("words"), "fields": fields}


def _paths(pointer: Pointer) -> list[tuple[str, str]]:
    usable = {name: field for name, field in pointer.fields.items() if not (field.get("dated") or field.get("words"))}
    paths = [(name, field.get("exact") or field.get("number")) for name, field in usable.items()]
    return [(name, path) for name, path in paths if path][:FIELDS]
