"""Which of an owner's documents a pass reads: all, some ids, or those that `--updated-field` shows to have changed."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from psm_es.document import fields
from psm_es.engine.dialect import Json
from psm_es.query.clauses import any_of, none_of
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_indexer.features.files import reading_edition
from psm_indexer.ingest.own.listing import stamp_of
from psm_indexer.state.passes import last_pass, save_pass

LATE_SECONDS = 60
"""A change may reach the index this long after the time that it carries, and after later ones."""
EVERYTHING: Json = {"match_all": {}}


@dataclass(frozen=True)
class Scope:
    query: Json
    mark: Json | None = None
    """How far the index has been read once the pass is complete. None if it is only over some ids."""

    def complete(self, collection: Collection) -> None:
        if self.mark:
            save_pass(collection, self.mark)


def of_ids(ids: Sequence[str]) -> Scope:
    return Scope({"ids": {"values": list(ids)}})


def of_changes(
    collection: Collection, pointer: Pointer, index: str, refused: Iterable[str], full: bool = False
) -> Scope:
    """What may have changed since the last complete pass. `refused` are ids that it could not write."""
    mark: Json = {"began": time.time()}
    if not (updated := pointer.source.get("updated_field")):
        return Scope(EVERYTHING, mark)
    settled = {"range": {updated: {"lte": f"now-{LATE_SECONDS}s"}}}
    body = {"size": 0, "query": settled, "aggs": {"newest": {"max": {"field": updated}}}}
    newest = collection.engine.search(index, body)["aggregations"]["newest"]["value"]
    # A mark says nothing about another index, or about fields that were not read then.
    mark |= {
        "of": stamp_of(index, sorted(pointer.source.items()), reading_edition(pointer.source)),
        "until": int(newest or 0),
    }
    before = last_pass(collection)
    if full or not pointer.generation or before.get("of") != mark["of"]:
        return Scope(EVERYTHING, mark)
    ways = [
        {"range": {updated: {"gt": before["until"], "format": "epoch_millis"}}},
        # Also those that were replaced whole, and so have no field of ours.
        none_of([{"term": {fields.Predicted(pointer.live_prefix).generation: pointer.generation}}]),
        none_of([{"exists": {"field": updated}}]),
        {"exists": {"field": fields.UNREAD}},
        of_ids(list(refused)).query,
    ]
    return Scope(any_of(ways), mark)
