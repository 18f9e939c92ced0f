"""Counts of confident words and of the owner's fields among a query's matches."""

from psm_es.engine.dialect import Json
from psm_es.store.pointer import Pointer

WORDS = 20
VALUES = 8
FIELDS = 12


def _paths(pointer: Pointer) -> list[tuple[str, str]]:
    usable = {
        name: field for name, field in pointer.fields.items() if not field.get("dated") and not field.get("words")
    }
    paths = [(name, field.get("exact") or field.get("number")) for name, field in usable.items()]
    return [(name, path) for name, path in paths if path][:FIELDS]


def facet_aggregations(pointer: Pointer) -> Json:
    fields = {
        str(number): {"terms": {"field": path, "size": VALUES}} for number, (_, path) in enumerate(_paths(pointer))
    }
    return {"words": {"terms": {"field": f"{pointer.live_prefix}.words", "size": WORDS}}, **fields}


def read_facets(pointer: Pointer, aggregations: Json) -> Json:
    def values(name: str) -> list[Json]:
        buckets = aggregations[name]["buckets"]
        return [
            {"value": str(bucket.get("key_as_string", bucket["key"])), "count": bucket["doc_count"]}
            for bucket in buckets
        ]

    fields = {}
    for number, (name, _) in enumerate(_paths(pointer)):
        counted = values(str(number))
        # A field with a different value on each document, such as a code, narrows nothing.
        if counted and counted[0]["count"] > 1:
            fields[name] = counted
    return {"words": values("words"), "fields": fields}
