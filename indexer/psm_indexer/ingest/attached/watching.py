"""When a pass of `attach --watch` has work: something changed, or what failed is due for another try."""

import time
from itertools import islice

from psm_es.document import fields
from psm_es.document.schema import psm_of
from psm_es.engine.dialect import Json
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_indexer.ingest.attached import scope
from psm_indexer.ingest.attached.changes import holds, scan_documents, stamp_now

SHORTEST_WAIT = 5.0
LONGEST_WAIT = 600.0
"""Seconds between tries of what keeps failing. The first is at the next pass, and the waits then double."""
KEPT_REFUSALS = 10_000
_NOTE = "retry"


def schedule_retry(collection: Collection, failed: bool, refused: dict[str, int], wrote: bool) -> None:
    """`refused` has each refused document's sequence number. A run that wrote anything restarts the waits."""
    before = collection.read(_NOTE)
    if failed:
        wait = 0 if wrote or not before else min(max(2 * before["wait"], SHORTEST_WAIT), LONGEST_WAIT)
        kept = list(islice(refused.items(), KEPT_REFUSALS))
        collection.save(_NOTE, {"wait": wait, "at": time.time() + wait, "refused": kept})
    elif before:
        collection.forget(_NOTE)


def refused_before(collection: Collection) -> dict[str, int]:
    """The ids that the engine refused in the last run, with their sequence numbers."""
    return dict(collection.read(_NOTE).get("refused", ()))


def has_work(collection: Collection, pointer: Pointer) -> bool:
    engine, retry = collection.engine, collection.read(_NOTE)
    if retry and time.time() >= retry["at"]:
        return True
    if engine.count(pointer.index, fields.lost_vectors(engine.dialect)):
        return True
    if engine.count(pointer.index, fields.OURS) != pointer.documents:
        return True
    if engine.count(pointer.index, fields.WAITING) > pointer.texts.waiting:
        return True
    refused = dict(retry.get("refused", ()))

    def is_new(hit: Json) -> bool:
        stamp = stamp_now(hit, pointer)
        failure_mark = "".join(str(psm_of(hit).get("stamp", "")).partition("!")[1:])
        return refused.get(hit["_id"]) != hit["_seq_no"] and not holds(hit, pointer, stamp + failure_mark)

    changed = scope.of_changes(collection, pointer, pointer.index, refused)
    if any(is_new(hit) for hits in scan_documents(engine, pointer.index, pointer, changed.query) for hit in hits):
        return True
    changed.complete(collection)
    return False
