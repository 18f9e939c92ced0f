"""An owner's index as a target. A new model is written in place, to the slot that searches are not using."""

import time

from psm_es.document import fields
from psm_es.document.schema import Document
from psm_es.document.values import values_at
from psm_es.engine import bulk
from psm_es.engine.client import Engine, path_of
from psm_es.engine.dialect import Json
from psm_es.store.pointer import FRESH_SECONDS, Pointer, Rewrite
from psm_es.store.source import SourceSpec
from psm_indexer.progress import Progress
from psm_indexer.sources.cleaning import as_text
from psm_indexer.state.housekeeping import owner_of
from psm_indexer.state.lease import Lease
from psm_indexer.writing.builder import Writer
from psm_indexer.writing.passes import CLOCK_SLACK, rewrite_until
from psm_indexer.writing.workers import Workers


class AttachedIndex:
    def __init__(self, source: SourceSpec) -> None:
        self._matched = source.get("match_fields", [])
        self.source = [*fields.GIVEN, *self._matched]

    def document(self, hit: Json) -> Document | None:
        if document := Document.of(hit):
            document.columns = {path: texts for path in self._matched if (texts := texts_at(hit, path))}
            document.columns |= {name: [value] for name, value in document.description.place.items()}
        return document

    def action(self, hit: Json, psm: Json) -> bulk.Action:
        return bulk.Action.on(hit, "update", {"doc": {"psm": [psm]}})

    def models(self, pointer: Pointer) -> dict[str, int]:
        coming = pointer.building.generation if pointer.building else 0
        return {
            "": coming or pointer.generation,
            pointer.slot: pointer.generation,
            _other(pointer.slot): coming or pointer.previous,
        }

    def indices(self, engine: Engine, pointer: Pointer) -> list[str]:
        names = dict.fromkeys([pointer.index, pointer.upcoming])
        return [name for name in names if name and owner_of(engine, name) is not None]

    def extend_mapping(self, lease: Lease) -> None:
        for index in self.indices(lease.engine, lease.pointer):
            put_mapping(lease, index)

    def rewrite(
        self, lease: Lease, generation: int, progress: Progress, workers: Workers | None
    ) -> tuple[Rewrite, str]:
        pointer = lease.pointer
        # Readers that have not yet seen the last switch are still on the slot that is about to be overwritten.
        if pointer.previous:
            time.sleep(min(max(pointer.switched_at + 3 * FRESH_SECONDS - time.time(), 0), 3 * FRESH_SECONDS))
        is_live = generation == pointer.generation
        slot = pointer.slot if is_live else _other(pointer.slot)
        rewrite = Rewrite(pointer.building.started if pointer.building else time.time(), generation)
        pointer = lease.commit(Pointer.rewriting, None if is_live else rewrite)
        writer = Writer(lease.collection, pointer, self)
        paths = (fields.GENERATION, fields.Predicted(f"psm.{slot}").generation)
        for index in self.indices(lease.engine, pointer):
            rewrite_until(lease, writer, index, [{"term": {path: generation}} for path in paths], progress, workers)
            writer.replay(index, rewrite.started - CLOCK_SLACK)
        return rewrite, slot

    def follow_switch(self, lease: Lease) -> None:
        """The alias is the owner's to move."""


def texts_at(hit: Json, path: str) -> list[str]:
    return [text for value in values_at(hit.get("_source", {}), path) if (text := as_text(value).strip())]


def put_mapping(lease: Lease, index: str) -> None:
    """Adds our field, or what it lacks. An index that has it all is left alone."""
    psm = fields.mapping(lease.engine.dialect, lease.pointer, lease.collection.name)
    for concrete, body in lease.engine.request("GET", path_of(index, "_mapping")).items():
        has = body["mappings"].get("properties", {}).get("psm", {}).get("properties", {})
        wanted = psm["properties"]
        if not has.keys() >= wanted.keys() and _is_sorted(lease.engine, concrete):
            wanted = {name: field for name, field in wanted.items() if field.get("type") != "nested"}
        if not has.keys() >= wanted.keys() or has["id"].get("meta") != wanted["id"]["meta"]:
            mapping = {"properties": {"psm": psm | {"properties": wanted}}}
            lease.engine.request("PUT", path_of(concrete, "_mapping"), mapping)


def _is_sorted(engine: Engine, index: str) -> bool:
    """Such an index may take no nested objects. Its vector search then knows each document by its first picture."""
    return "sort" in engine.request("GET", path_of(index, "_settings"))[index]["settings"]["index"]


def _other(slot: str) -> str:
    first, second = fields.SLOTS
    return second if slot == first else first
