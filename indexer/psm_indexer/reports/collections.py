"""The collections that an engine holds."""

from collections.abc import Iterator
from contextlib import suppress

from psm_es.engine.client import Engine
from psm_es.engine.dialect import Json
from psm_es.errors import EngineError
from psm_es.store.collection import Collection
from psm_es.store.files import decoded
from psm_indexer.features.locations import shown

MOST_INDICES = 10_000


def list_collections(engine: Engine) -> Iterator[Json]:
    """By name. One of which only corrections or options are left has the kind `corrections only`."""
    # A search, because listing indices needs more rights than reading them.
    by_index = {"size": 0, "aggs": {"indices": {"terms": {"field": "_index", "size": MOST_INDICES}}}}
    patterns = "psm-es.*.state,psm-es.*.corrections"
    # A collection that was made within the last second is not searchable yet.
    with suppress(EngineError):
        engine.refresh(patterns)
    reply = engine.search(patterns, by_index)
    indices = (bucket["key"] for bucket in reply.get("aggregations", {}).get("indices", {}).get("buckets", ()))
    for name in sorted({Collection.name_of(index) for index in indices}):
        if pointer := Collection(engine, name).find_pointer():
            kind = "attached" if pointer.attached else "own"
            source = pointer.index if pointer.attached else shown(decoded(pointer.source["path"]))
            yield {"name": name, "kind": kind, "count": pointer.documents, "source": source}
        else:
            yield {"name": name, "kind": "corrections only", "count": 0, "source": ""}
