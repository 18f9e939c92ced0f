"""Writing a model to every document, and switching to it. No image is read."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from psm_es.documents import OURS, PICTURED, psm_of
from psm_es.engine import bulk
from psm_es.engine.client import path_of
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.store.pointer import FRESH_SECONDS
from psm_indexer import indices
from psm_indexer.lease import Lease
from psm_indexer.progress import Progress
from psm_indexer.writer import Writer, other_slot, reading_of

CLOCK_SLACK = 3600
"""Corrections are stamped by other machines' clocks."""
PASSES = 5
WRITERS = 3
STAGE = "Writing documents"


def reindex(lease: Lease, progress: Progress, back: bool = False) -> Json:
    """To the newest model, or `back` to the one before."""
    target = lease.pointer.previous if back else lease.pointer.trained
    if not target:
        raise PsmError(f"{lease.collection.name} has no model yet. Run `psm-es train` first.")
    settle(lease)
    started = (lease.pointer.building or {}).get("started", time.time())
    rewrite = _rewrite_attached if lease.pointer.attached else _copy_own
    changes = rewrite(lease, target, started, progress)

    before = lease.pointer
    previous = before.previous if target == before.generation else before.generation
    switch = {"generation": target, "previous": previous, "building": None, "switched_at": time.time()}
    settling = {"back": back, "started": started}
    lease.commit(**switch, **changes, **census(lease, changes.get("index", before.index)), settling=settling)
    return settle(lease)


def rollback(lease: Lease, progress: Progress) -> Json:
    """A re-index to the model before, so that images and corrections added since are kept."""
    # One that was cut off after its switch is only finished. Doing it again would restore the unwanted model.
    if (lease.pointer.settling or {}).get("back"):
        return settle(lease)
    if not lease.pointer.previous:
        raise PsmError(f"{lease.collection.name} has no earlier model to go back to.")
    return reindex(lease, progress, back=True)


def settle(lease: Lease) -> Json:
    """What follows a switch: the alias, corrections made meanwhile, and pruning. Any later run finishes it."""
    indices.tidy(lease)
    pointer = lease.pointer
    if pointer.settling:
        Writer(lease.collection, pointer).replay(pointer.index, pointer.settling["started"] - CLOCK_SLACK)
        indices.prune_models(lease)
        lease.commit(settling=None)
    return {"generation": pointer.generation, "previous": pointer.previous, "count": pointer.documents}


def census(lease: Lease, index: str) -> dict[str, int]:
    documents = lease.engine.count(index, OURS)
    return {"documents": documents, "imageless": documents - lease.engine.count(index, PICTURED)}


def abandon_copy(lease: Lease) -> None:
    """A half-made copy cannot be resumed once the live index has changed."""
    if index := (lease.pointer.building or {}).get("index"):
        lease.commit(building=None, retired=[index, *lease.pointer.retired])


def _copy_own(lease: Lease, target: int, started: float, progress: Progress) -> Json:
    engine = lease.engine
    resuming = (lease.pointer.building or {}).get("generation") == target
    if not resuming:
        abandon_copy(lease)
        lease.commit(
            building={"generation": target, "index": indices.new_index_name(lease.collection), "started": started}
        )
    live, copy = lease.pointer.index, (lease.pointer.building or {})["index"]
    indices.ensure_own_index(lease, copy)
    engine.request("PUT", path_of(copy, "_settings"), {"refresh_interval": "-1"})
    engine.refresh(live)
    engine.refresh(copy)
    writer, total = Writer(lease.collection, lease.pointer, target), engine.count(live)

    def write(hits: list[Json]) -> None:
        if resuming:
            copied = {hit["_id"] for hit in engine.by_ids(copy, [hit["_id"] for hit in hits], {"_source": False})}
            hits = [hit for hit in hits if hit["_id"] not in copied]
        built = zip(hits, writer.build([psm_of(hit) for hit in hits]), strict=True)
        actions = [
            bulk.Action("index", {"_index": copy, "_id": hit["_id"]}, hit["_source"] | {"psm": psm})
            for hit, psm in built
        ]
        bulk.write(engine, actions)

    _pipeline(lease, engine.quick.scan(live, {}), write, total, progress)
    engine.request("PUT", path_of(copy, "_settings"), {"refresh_interval": None})
    writer.replay(copy, started - CLOCK_SLACK)
    engine.refresh(live)
    if (copied := engine.count(copy)) != (expected := engine.count(live)):
        abandon_copy(lease)
        raise PsmError(f"The new index has {copied:,} documents, not {expected:,}, so the old one stays. Run it again.")
    return {"index": copy, "retired": [*lease.pointer.retired, live]}


def _rewrite_attached(lease: Lease, target: int, started: float, progress: Progress) -> Json:
    engine, pointer = lease.engine, lease.pointer
    # Readers that have not yet seen the last switch are still on the slot that is about to be overwritten.
    if pointer.previous:
        time.sleep(min(max(pointer.switched_at + 3 * FRESH_SECONDS - time.time(), 0), 3 * FRESH_SECONDS))
    is_live = target == pointer.generation
    slot = pointer.slot if is_live else other_slot(pointer.slot)
    pointer = lease.commit(building=None if is_live else {"generation": target, "started": started})
    writer = Writer(lease.collection, pointer)
    done = [{"term": {"psm.generation": target}}, {"term": {f"psm.{slot}.generation": target}}]
    stale = {"bool": {"filter": OURS, "must_not": {"bool": {"filter": done}}}}

    for index in indices.served_indices(engine, pointer):
        # The owner may write back a document that it read before we rewrote it.
        for attempt in range(PASSES + 1):
            engine.refresh(index)
            if not (left := engine.count(index, stale)):
                break
            if attempt == PASSES:
                raise PsmError(
                    f"{left:,} documents of {index} keep getting an old psm field back, so nothing was switched."
                )
            batches = engine.scan(index, reading_of(pointer) | {"query": stale})
            _pipeline(lease, batches, writer.rewrite, left, progress)
        writer.replay(index, started - CLOCK_SLACK)
    return {"slot": slot}


def _pipeline(
    lease: Lease, batches: Iterator[list[Json]], write: Callable[[list[Json]], None], total: int, progress: Progress
) -> None:
    """Builds and writes a few batches while the next is read. No more are held, which keeps memory flat."""
    done, pending = 0, deque[tuple[Future[None], int]]()

    def finish_oldest() -> None:
        nonlocal done
        future, size = pending.popleft()
        future.result()
        progress(STAGE, done := done + size, total)

    progress(STAGE, done, total)
    with ThreadPoolExecutor(WRITERS) as pool, threadpool_limits(1):
        for hits in batches:
            if len(pending) == WRITERS:
                finish_oldest()
            lease.confirm()
            pending.append((pool.submit(write, hits), len(hits)))
        while pending:
            finish_oldest()
