"""One pass in slices, each of which a thread, a process or a Dask worker reads and writes by itself.

A slice is a range of `psm.draw`. Documents are first written in that order, so a slice lies together on the disk.
"""

import os
import secrets
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial

import psutil
from joblib import Parallel, cpu_count, delayed

from psm_es.document.fields import DRAW
from psm_es.engine.client import Engine
from psm_es.engine.connect import connect
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.one_core import one_core
from psm_es.store.collection import Collection
from psm_indexer.progress import Progress
from psm_indexer.state.lease import Lease, check_held
from psm_indexer.writing.builder import Writer
from psm_indexer.writing.workers import Workers

Write = Callable[[Writer, list[Json]], None]
"""What is done with a page of hits. It must be safe to repeat, and may be sent to another process."""

STAGE = "Writing documents"
PAGE = 500
SLICES = 200
SLICE_SIZES = (1000, 50_000)
"""A pass has about SLICES of them, within these sizes."""
THREADS = 3
MANY = 20_000
"""From this many documents, processes are worth their start."""
MOST_PROCESSES = 16
"""Unless more are asked for. They keep one node busy."""


@dataclass(frozen=True)
class _Recipe:
    """How another process gets the pass's writer."""

    reconnect: Callable[[], Engine] = field(compare=False)
    name: str
    writer_of: Callable[[Collection], Writer] = field(compare=False)
    key: str = field(default_factory=secrets.token_hex)

    def writer(self) -> Writer:
        return _made(self)


def write_slices(
    lease: Lease, writer: Writer, index: str, request: Json, write: Write, progress: Progress, workers: Workers | None
) -> None:
    """Calls `write` on all hits of the search `request`."""
    engine, done = lease.engine, 0
    total = engine.count(index, request["query"])
    count = max(total // min(max(total // SLICES, SLICE_SIZES[0]), SLICE_SIZES[1]), 1)
    if not workers and total >= MANY:
        workers = Workers(min(cpu_count(), MOST_PROCESSES))

    pool: dict[str, object]
    if workers and workers.processes and engine.reconnect:
        # With one job, joblib stays in this process.
        pool = {"n_jobs": workers.processes, "backend": "loky", "initializer": _end_with, "initargs": (os.getpid(),)}
        writer_of = _recipe(engine.reconnect, writer)
    elif workers and not workers.processes:
        # Credentials are not sent over a cluster's network. Its workers have their own.
        pool, writer_of = {"n_jobs": -1}, _recipe(partial(connect, engine.address), writer)
    else:
        pool, writer_of = {"n_jobs": THREADS, "backend": "threading"}, lambda: writer

    lease.confirm()
    progress(STAGE, done, total)
    ranges = ({"range": {DRAW: {"gte": n / count, "lt": (n + 1) / count}}} for n in range(count))
    requests = (request | {"query": {"bool": {"filter": [request["query"], each]}}} for each in ranges)
    calls = (delayed(write_slice)(writer_of, lease.token, index, each, write) for each in requests)
    try:
        with one_core():
            for written in Parallel(**pool, return_as="generator_unordered", batch_size=1)(calls):
                progress(STAGE, done := done + written, total)
    except BrokenExecutor as error:
        raise PsmError("A worker was killed, perhaps for its memory. Run it again, with fewer --workers.") from error


def write_slice(writer_of: Callable[[], Writer], token: str, index: str, request: Json, write: Write) -> int:
    writer, written = writer_of(), 0
    for hits in writer.engine.scan(index, request, PAGE):
        check_held(writer.collection, token)
        write(writer, hits)
        written += len(hits)
    return written


def _end_with(parent: int) -> None:
    """A worker process leaves Ctrl-C to its parent, and does not outlive one that was killed."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _recipe(reconnect: Callable[[], Engine], writer: Writer) -> Callable[[], Writer]:
    return _Recipe(reconnect, writer.collection.name, writer.twin).writer


@lru_cache(maxsize=1)
def _made(recipe: _Recipe) -> Writer:
    """Once for each process and pass, since it loads the model."""
    return recipe.writer_of(Collection(recipe.reconnect(), recipe.name))
