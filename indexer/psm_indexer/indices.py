"""Creating and deleting the indices that are ours, and no others."""

import secrets
import time
from dataclasses import asdict

from psm_es.documents import mapping
from psm_es.engine.client import Engine, path_of
from psm_es.engine.dialect import Json
from psm_es.errors import EngineError, PsmError
from psm_es.store.collection import Collection
from psm_es.store.pointer import FORMAT, Pointer
from psm_indexer.lease import Lease

RETIRED_SECONDS = 60
"""How long a replaced index stays, for searches that began on it."""
SPREAD = {"number_of_shards": 1, "auto_expand_replicas": "0-1"}


def owner_of(engine: Engine, name: str) -> str | None:
    """The mark on an index, or on the indices of an alias: empty if they are not ours, None if there are none."""
    found = engine.find("GET", path_of(name, "_mapping"))
    if found is None:
        return None
    marks = {str(index["mappings"].get("_meta", {}).get("psm_es", "")) for index in found.values()}
    return marks.pop() if len(marks) == 1 else ""


def served_indices(engine: Engine, pointer: Pointer) -> list[str]:
    """The live index, and a rebuilt one that the owner's alias is about to move to."""
    is_coming = pointer.upcoming and owner_of(engine, pointer.upcoming) is not None
    return [pointer.index, pointer.upcoming] if is_coming else [pointer.index]


def ensure_index(engine: Engine, name: str, mark: str, mappings: Json, settings: Json = SPREAD) -> None:
    if owner_of(engine, name) is None:
        try:
            marked = mappings | {"_meta": {"psm_es": mark, "format": FORMAT}}
            engine.request("PUT", path_of(name), {"settings": settings, "mappings": marked})
        except EngineError as error:
            if "resource_already_exists" not in str(error.reply):
                raise
    if owner_of(engine, name) != mark:
        raise PsmError(f"The index {name} exists and is not psm-es's. Choose another --name.")


def create_collection(collection: Collection, pointer: Pointer) -> None:
    engine = collection.engine
    if not pointer.attached:
        check_alias_is_free(collection, pointer)
    ensure_index(engine, collection.state_index, "state", {"dynamic": False})
    try:
        engine.request("PUT", path_of(collection.state_index, "_create", "pointer"), asdict(pointer))
    except EngineError as error:
        if error.status != 409:
            raise


def check_alias_is_free(collection: Collection, pointer: Pointer) -> None:
    if owner_of(collection.engine, collection.name) not in (None, pointer.uid):
        raise PsmError(
            f"The engine already has an index or alias named {collection.name}, which this collection did not make. "
            f"Choose another --name, or add ranking to it with `psm-es attach {collection.name}`."
        )


def new_index_name(collection: Collection) -> str:
    return f"{collection.prefix}.images-{secrets.token_hex(4)}"


def ensure_own_index(lease: Lease, name: str) -> None:
    """The name must be in the pointer first, so that a kill leaves no index that nobody knows of."""
    pointer = lease.pointer
    keyword = {"type": "keyword", "ignore_above": 2000}
    mappings = {
        "dynamic": False,
        "date_detection": False,
        "dynamic_templates": [
            {"fields": {"path_match": "fields.*", "mapping": keyword}},
            {"numbers": {"path_match": "numbers.*", "mapping": {"type": "double"}}},
        ],
        "properties": {
            "title": {"type": "text"},
            "captions": {"type": "text"},
            "tags": keyword,
            "fields": {"type": "object", "dynamic": True},
            "numbers": {"type": "object", "dynamic": True},
            "psm": mapping(lease.engine.dialect, pointer.space.dimensions, lease.collection.name, attached=False),
        },
    }
    settings = SPREAD | {"codec": "best_compression", "mapping.total_fields.limit": 10_000} | pointer.index_settings
    ensure_index(lease.engine, name, pointer.uid, mappings, settings)


def tidy(lease: Lease) -> None:
    """Brings the alias into line with the pointer, and deletes what nothing needs. Safe to repeat after a kill."""
    pointer, engine = lease.pointer, lease.engine
    if not pointer.attached:
        _point_alias(lease)
    waiting = pointer.retired[-1:] if time.time() - pointer.switched_at < RETIRED_SECONDS else []
    if due := [name for name in pointer.retired if name not in waiting]:
        lease.confirm()
        for name in due:
            if owner_of(engine, name) == pointer.uid:
                engine.find("DELETE", path_of(name))
        lease.commit(retired=waiting)


def prune_models(lease: Lease) -> None:
    pointer, state = lease.pointer, lease.collection.state_index
    kept = {pointer.generation, pointer.previous, pointer.trained, (pointer.building or {}).get("generation")}
    lease.engine.refresh(state)
    for hit in lease.engine.search(state, {"size": 10_000, "_source": False})["hits"]["hits"]:
        kind, _, rest = hit["_id"].partition("-")
        if kind == "model" and int(rest.partition("-")[0]) not in kept:
            lease.engine.find("DELETE", path_of(state, "_doc", hit["_id"]))


def _point_alias(lease: Lease) -> None:
    pointer, engine, alias = lease.pointer, lease.engine, lease.collection.name
    current = list(engine.find("GET", path_of(alias, "_alias")) or ())
    if current == [pointer.index] or not pointer.generation:
        return
    check_alias_is_free(lease.collection, pointer)
    lease.confirm()
    removals = [{"remove": {"index": index, "alias": alias, "must_exist": True}} for index in current]
    engine.request("POST", "/_aliases", {"actions": [*removals, {"add": {"index": pointer.index, "alias": alias}}]})
