"""An index of ours as a target. A new model is written to a copy, and the alias follows the switch."""

import secrets
import time
from urllib.parse import unquote

from psm_es.document.fields import WHOLE, mapping
from psm_es.document.schema import Document
from psm_es.engine import bulk
from psm_es.engine.client import Engine, path_of
from psm_es.engine.dialect import Json
from psm_es.engine.nearness import DERIVED_SOURCE, has_graphs, nearness_of
from psm_es.errors import EngineError, PsmError
from psm_es.fieldtypes import TYPES
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer, Rewrite
from psm_es.text.conventions import TEXT
from psm_indexer.progress import Progress
from psm_indexer.state.housekeeping import ensure_index, owner_of
from psm_indexer.state.lease import Lease
from psm_indexer.writing.builder import Writer
from psm_indexer.writing.passes import CLOCK_SLACK, copy_documents
from psm_indexer.writing.workers import Workers


class OwnIndex:
    source = WHOLE

    def document(self, hit: Json) -> Document | None:
        if document := Document.of(hit):
            document.columns = column_values(hit["_source"])
        return document

    def action(self, hit: Json, psm: Json) -> bulk.Action:
        return bulk.Action.on(hit, "index", hit["_source"] | {"psm": psm})

    def models(self, pointer: Pointer) -> dict[str, int]:
        return {"": pointer.generation}

    def indices(self, engine: Engine, pointer: Pointer) -> list[str]:
        return [pointer.index]

    def extend_mapping(self, lease: Lease) -> None:
        _ensure_own_index(lease, lease.pointer, lease.pointer.index)

    def rewrite(
        self, lease: Lease, generation: int, progress: Progress, workers: Workers | None
    ) -> tuple[Rewrite, str]:
        engine, live = lease.engine, lease.pointer.index
        resumed = lease.pointer.building if lease.pointer.building else None
        if resumed and resumed.generation != generation:
            resumed = None
        rewrite = resumed or Rewrite(
            time.time(), generation, new_index_name(lease.collection), has_graphs(engine, lease.collection.prefix)
        )
        if not resumed:
            lease.commit(Pointer.rewriting, rewrite)
        copy, shaped = rewrite.index, lease.pointer.with_native_vectors(rewrite.native_vectors)
        _ensure_own_index(lease, shaped, copy)
        engine.request("PUT", path_of(copy, "_settings"), {"refresh_interval": "-1"})
        engine.refresh(live)
        engine.refresh(copy)
        writer = Writer(lease.collection, shaped, self, generation)
        copy_documents(lease, writer, copy, progress, workers, resumed is not None)
        engine.request("PUT", path_of(copy, "_settings"), {"refresh_interval": None})
        writer.replay(copy, rewrite.started - CLOCK_SLACK)
        engine.refresh(live)
        if (copied := engine.count(copy)) != (expected := engine.count(live)):
            lease.commit(Pointer.rewriting, None)
            raise PsmError(
                f"The new index has {copied:,} documents, not {expected:,}, so the old one stays. Run it again."
            )
        return rewrite, lease.pointer.slot

    def follow_switch(self, lease: Lease) -> None:
        pointer, engine, alias = lease.pointer, lease.engine, lease.collection.name
        current = list(engine.find("GET", path_of(alias, "_alias")) or ())
        if current == [pointer.index] or not pointer.is_searchable:
            return
        check_alias_is_free(lease.collection, pointer)
        lease.confirm()
        removals = [{"remove": {"index": index, "alias": alias, "must_exist": True}} for index in current]
        engine.request("POST", "/_aliases", {"actions": [*removals, {"add": {"index": pointer.index, "alias": alias}}]})


def column_values(source: Json) -> dict[str, list[str]]:
    """The text in a document's own columns."""
    cells = ((name, cell if isinstance(cell, list) else [cell]) for name, cell in source.get("fields", {}).items())
    return {unquote(name): [str(item) for item in cell if not isinstance(item, bool)] for name, cell in cells}


def new_index_name(collection: Collection) -> str:
    return f"{collection.prefix}.images-{secrets.token_hex(4)}"


def check_alias_is_free(collection: Collection, pointer: Pointer) -> None:
    if owner_of(collection.engine, collection.name) not in (None, pointer.uid):
        raise PsmError(
            f"The engine already has an index or alias named {collection.name}, which this collection did not make. "
            f"Choose another --name, or add ranking to it with `psm-es attach {collection.name}`."
        )


def _ensure_own_index(lease: Lease, pointer: Pointer, name: str) -> None:
    """The name must be in the pointer first, so that a kill leaves no index that nobody knows of."""
    psm = {"psm": mapping(lease.engine.dialect, pointer, lease.collection.name)}
    mappings = {
        "dynamic": False,
        "date_detection": False,
        "dynamic_templates": [
            {each.holder: {"path_match": f"{each.holder}.*", "mapping": each.mapping}} for each in TYPES.values()
        ],
        "properties": {
            "title": {"type": "text"},
            "captions": {"type": "text"},
            "tags": TYPES[TEXT].mapping,
            **{each.holder: {"type": "object", "dynamic": True} for each in TYPES.values()},
            **psm,
        },
    }
    settings = {"codec": "best_compression", "mapping.total_fields.limit": 10_000} | pointer.index_settings
    settings |= nearness_of(lease.engine.dialect, pointer.native_vectors).settings
    try:
        ensure_index(lease.engine, name, pointer.uid, mappings, settings)
    except EngineError as error:
        if f"unknown setting [index.{DERIVED_SOURCE}]" not in str(error):
            raise
        del settings[DERIVED_SOURCE]  # Before OpenSearch 2.19.
        ensure_index(lease.engine, name, pointer.uid, mappings, settings)
    lease.engine.request("PUT", path_of(name, "_mapping"), mappings)
