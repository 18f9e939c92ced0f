"""Creating and deleting the indices that are ours, and no others."""

import time

from psm_es.engine.client import Engine, path_of
from psm_es.engine.dialect import Json
from psm_es.errors import EngineError, PsmError
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_indexer.state.lease import Lease

RETIRED_SECONDS = 60
"""How long a replaced index stays, for searches that began on it."""
STATE_MARK = "state"


def owner_of(engine: Engine, name: str) -> str | None:
    """The mark on an index, or on the indices of an alias: empty if they are not ours, None if there are none."""
    found = engine.find("GET", path_of(name, "_mapping"))
    if found is None:
        return None
    marks = {str(index["mappings"].get("_meta", {}).get("psm_es", "")) for index in found.values()}
    return marks.pop() if len(marks) == 1 else ""


def ensure_index(engine: Engine, name: str, mark: str, mappings: Json, settings: Json | None = None) -> None:
    """Shards and replicas are left to the cluster unless `settings` has them. Managed ones refuse most choices."""
    if owner_of(engine, name) is None:
        try:
            marked = mappings | {"_meta": {"psm_es": mark}}
            engine.request("PUT", path_of(name), {"settings": settings or {}, "mappings": marked})
        except EngineError as error:
            if not error.is_a("resource_already_exists_exception"):
                raise
    if owner_of(engine, name) != mark:
        raise PsmError(f"The index {name} exists and is not psm-es's. Choose another --name.")


def ensure_state_index(collection: Collection) -> None:
    ensure_index(collection.engine, collection.state_index, STATE_MARK, {"dynamic": False})


def create_collection(collection: Collection, pointer: Pointer) -> None:
    engine = collection.engine
    ensure_state_index(collection)
    try:
        engine.request("PUT", path_of(collection.state_index, "_create", "pointer"), pointer.stored())
    except EngineError as error:
        if error.status != 409:
            raise


def delete_retired(lease: Lease) -> None:
    """Deletes the indices that nothing needs any more. Safe to repeat after a kill."""
    pointer, engine = lease.pointer, lease.engine
    waiting = pointer.retired[-1:] if time.time() - pointer.switched_at < RETIRED_SECONDS else []
    if due := [name for name in pointer.retired if name not in waiting]:
        lease.confirm()
        for name in due:
            if owner_of(engine, name) == pointer.uid:
                engine.find("DELETE", path_of(name))
        lease.commit(Pointer.retiring, waiting)


def prune_models(lease: Lease) -> None:
    state = lease.collection.state_index
    lease.engine.refresh(state)
    for hit in lease.engine.search(state, {"size": 10_000, "_source": False})["hits"]["hits"]:
        kind, _, rest = hit["_id"].partition("-")
        if kind == "model" and int(rest.partition("-")[0]) not in lease.pointer.kept_models:
            lease.engine.find("DELETE", path_of(state, "_doc", hit["_id"]))
