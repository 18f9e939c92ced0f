"""Passes over all the documents of an index."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from threadpoolctl import threadpool_limits

from psm_es.document.fields import OURS, is_whole
from psm_es.document.schema import Document
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_indexer.progress import Progress
from psm_indexer.state.lease import Lease
from psm_indexer.writing.builder import Writer

CLOCK_SLACK = 3600
"""Corrections are stamped by other machines' clocks, so this many seconds more of them are replayed."""
PASSES = 5
WRITERS = 3
STAGE = "Writing documents"


def rewrite_until(
    lease: Lease,
    writer: Writer,
    index: str,
    done: list[Json],
    progress: Progress,
    change: Callable[[list[Document]], object] = lambda _: None,
) -> None:
    """Rewrites, in place, each document of ours that fails one of the filters `done` or has lost its vectors.

    `change` may edit the documents first. A killed pass loses nothing.
    """
    engine, write = lease.engine, partial(writer.rewrite, change=change)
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
        write_batches(lease, engine.scan(index, writer.request | {"query": stale}), write, left, progress)


def write_batches(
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
