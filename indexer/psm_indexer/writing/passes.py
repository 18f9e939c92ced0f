"""Passes over all the documents of an index."""

from functools import partial

from psm_es.document.fields import OURS, WHOLE, is_whole
from psm_es.engine import bulk
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.store.pointer import Pointer
from psm_indexer.progress import Progress
from psm_indexer.state.lease import Lease
from psm_indexer.writing.builder import Writer
from psm_indexer.writing.slices import Write, write_slices
from psm_indexer.writing.workers import Workers

CLOCK_SLACK = 3600
"""Corrections are stamped by other machines' clocks, so this many seconds more of them are replayed."""
PASSES = 5


def rewrite_until(
    lease: Lease,
    writer: Writer,
    index: str,
    done: list[Json],
    progress: Progress,
    workers: Workers | None = None,
    write: Write = Writer.rewrite,
) -> None:
    """Rewrites, in place, each document of ours that fails one of the filters `done` or has lost its vectors.

    A killed pass loses nothing.
    """
    engine = lease.engine
    stale = {"bool": {"filter": OURS, "must_not": {"bool": {"filter": [*done, is_whole(engine.dialect)]}}}}
    # The owner may write back a document that it read before we rewrote it.
    for attempt in range(PASSES + 1):
        engine.refresh(index)
        if not (left := engine.count(index, stale)):
            return
        if attempt == PASSES:
            raise PsmError(
                f"{left:,} documents of {index} keep getting an old psm field back, so nothing was switched."
            )
        write_slices(lease, writer, index, writer.request | {"query": stale}, write, progress, workers)


def abandon_copy(lease: Lease) -> None:
    """A half-made copy cannot be resumed once the live index has changed."""
    if lease.pointer.building and lease.pointer.building.index:
        lease.commit(Pointer.rewriting, None)


def copy_documents(
    lease: Lease, writer: Writer, copy: str, progress: Progress, workers: Workers | None = None, resumed: bool = False
) -> None:
    """Writes every live document to another index, with a `psm` object from `writer`."""
    request = {"query": OURS, "_source": WHOLE}
    write_slices(lease, writer, lease.pointer.index, request, partial(_copy, copy, resumed), progress, workers)


def _copy(copy: str, resumed: bool, writer: Writer, hits: list[Json]) -> None:
    if resumed:
        copied = {hit["_id"] for hit in writer.engine.by_ids(copy, [hit["_id"] for hit in hits], {"_source": False})}
        hits = [hit for hit in hits if hit["_id"] not in copied]
    ours = [(hit, document) for hit in hits if (document := writer.target.document(hit))]
    built = zip(ours, writer.build([document for _, document in ours]), strict=True)
    sources = ((hit["_id"], hit["_source"] | {"psm": psm}) for (hit, _), psm in built)
    bulk.write(writer.engine, (bulk.Action("index", {"_index": copy, "_id": id}, source) for id, source in sources))
