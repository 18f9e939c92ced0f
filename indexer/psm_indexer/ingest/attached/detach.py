"""`detach`: takes our field out of every document, and leaves each as its owner last wrote it."""

from collections.abc import Iterator
from contextlib import nullcontext

from psm_es import paths
from psm_es.document.fields import OURS, mark_of
from psm_es.engine import bulk
from psm_es.engine.client import Engine, path_of
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_indexer.features.cache import open_cache
from psm_indexer.ingest.attached.survey import Survey
from psm_indexer.progress import Progress, silent
from psm_indexer.state import housekeeping
from psm_indexer.state.lease import Lease, leased
from psm_indexer.writing.builder import VERSIONED, write_safely
from psm_indexer.writing.passes import PASSES


def detach(collection: Collection, index: str, progress: Progress = silent) -> Json:
    engine = collection.engine
    survey = Survey.of(engine, index)
    names = survey.attached_names()
    if mark_of(collection.name) not in names:
        raise PsmError(
            f"{index} is attached as {min(names)}. Add --name {min(names)}." if names else f"{index} is not attached."
        )
    # The collection may have gone with another index, and left this one with our field.
    with leased(collection) if collection.find_pointer() else nullcontext() as lease:
        summary = remove_field(engine, index, lease, progress)
        return summary | {"model_removed": lease is not None and _forget(lease, survey)}


def remove_field(engine: Engine, index: str, lease: Lease | None, progress: Progress) -> Json:
    survey = Survey.of(engine, index)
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

    request, removed = VERSIONED | {"_source": True}, 0
    # The owner may write back a document that it read while our field was in it.
    for attempt in range(PASSES + 1):
        engine.refresh(index)
        if not (left := engine.count(index, OURS)):
            break
        if attempt == PASSES:
            raise PsmError(f"{left:,} documents keep getting the psm field back from another writer. Run it again.")
        total = removed + left
        for hits in engine.scan(index, request | {"query": OURS}, 500):
            if lease:
                lease.confirm()
            write_safely(engine, hits, request, removals)
            removed += len(hits)
            progress("Removing the field", removed, total)
    return {"index": index, "documents": removed, "left_null": nulls}


def _forget(lease: Lease, detached: Survey) -> bool:
    """Removes the models, unless the collection goes on with another index."""
    engine, searched = lease.engine, lease.pointer.index
    if (
        housekeeping.owner_of(engine, searched) is None
        or Survey.of(engine, searched).indices.keys() <= detached.indices.keys()
    ):
        with open_cache(paths.home()) as cache:
            cache.release(lease.pointer.uid)
        engine.request("DELETE", path_of(lease.collection.state_index))
        return True
    if lease.pointer.upcoming == detached.name:
        lease.commit(Pointer.expecting, "")
    return False
