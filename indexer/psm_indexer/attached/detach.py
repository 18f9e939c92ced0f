"""`detach`: takes our field out of every document, and leaves each as its owner last wrote it."""

from collections.abc import Iterator

from psm_es.engine import bulk
from psm_es.engine.client import path_of
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.store.collection import Collection
from psm_indexer import indices
from psm_indexer.attached.survey import Survey
from psm_indexer.lease import leased
from psm_indexer.progress import Progress, silent
from psm_indexer.reindexing import OURS, PASSES
from psm_indexer.writer import VERSIONED, write_safely


def detach(collection: Collection, index: str, progress: Progress = silent) -> Json:
    engine = collection.engine
    survey = Survey.of(engine, index)
    names = survey.attached_names()
    if collection.name[:50] not in names:
        raise PsmError(
            f"{index} is attached as {min(names)}. Add --name {min(names)}." if names else f"{index} is not attached."
        )
    survey.check_updatable()
    # A re-put would run a final pipeline again, or drop the vectors that a server leaves out of `_source`.
    nulls = survey.has_final_pipeline or (
        survey.any_setting("mapping.exclude_source_vectors", "true")
        and any(leaf.get("type", "").endswith(("_vector", "_vectors")) for leaf in survey.leaves().values())
    )

    def removals(hits: list[Json]) -> Iterator[bulk.Action]:
        for hit in hits:
            if hit["_source"].pop("psm", None):
                yield bulk.Action.on(hit, *(("update", {"doc": {"psm": None}}) if nulls else ("index", hit["_source"])))

    with leased(collection) as lease:
        reading, removed = VERSIONED | {"_source": True}, 0
        # The owner may write back a document that it read while our field was in it.
        for attempt in range(PASSES + 1):
            engine.refresh(index)
            if not (left := engine.count(index, OURS)):
                break
            if attempt == PASSES:
                raise PsmError(f"{left:,} documents keep getting the psm field back from another writer. Run it again.")
            total = removed + left
            for hits in engine.scan(index, reading | {"query": OURS}, 500):
                lease.confirm()
                write_safely(engine, hits, reading, removals)
                removed += len(hits)
                progress("Removing the field", removed, total)

        searched = lease.pointer.index
        exists = indices.owner_of(engine, searched) is not None
        last = not exists or Survey.of(engine, searched).indices.keys() <= survey.indices.keys()
        if last:
            engine.request("DELETE", path_of(collection.state_index))
        elif lease.pointer.upcoming == index:
            lease.commit(upcoming="")
    return {"index": index, "documents": removed, "model_removed": last, "left_null": nulls}
