"""Writing a model to every document, and switching to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypedDict

from psm_es.document import fields
from psm_es.errors import PsmError
from psm_es.store.collection import Collection
from psm_es.store.pointer import Counts, Pointer
from psm_indexer.progress import Progress
from psm_indexer.state.housekeeping import delete_retired, prune_models
from psm_indexer.state.lease import Lease, leased
from psm_indexer.state.options import drop_request
from psm_indexer.writing.passes import CLOCK_SLACK
from psm_indexer.writing.reencoding import encode_missing
from psm_indexer.writing.targets import target_of, writer_for
from psm_indexer.writing.upgrading import upgrade
from psm_indexer.writing.workers import Workers


class Switched(TypedDict):
    generation: int
    previous: int
    count: int


@contextmanager
def writing_run(collection: Collection, progress: Progress) -> Iterator[Lease]:
    """Takes the lease, and first upgrades what an earlier release or other word rules wrote."""
    with leased(collection) as lease:
        if not lease.pointer.sealing_key:
            lease.commit(Pointer.with_sealing_key)
        upgrade(lease, progress)
        yield lease


def reindex(lease: Lease, progress: Progress, workers: Workers | None = None) -> Switched:
    """To the newest model."""
    if not lease.pointer.trained:
        raise PsmError(f"{lease.collection.name} has no model yet. Run `psm-es train` first.")
    return _switch(lease, lease.pointer.trained, progress, workers, back=False)


def rollback(lease: Lease, progress: Progress, workers: Workers | None = None) -> Switched:
    """A re-index to the model before, so that images and corrections added since are kept."""
    # A second rollback only finishes the first. Switching again would restore the unwanted model.
    if lease.pointer.rolled_back:
        return finish_switch(lease)
    if not lease.pointer.previous:
        raise PsmError(f"{lease.collection.name} has no earlier model to go back to.")
    drop_request(lease.collection)
    return _switch(lease, lease.pointer.previous, progress, workers, back=True)


def finish_switch(lease: Lease) -> Switched:
    """What follows a switch: the alias, corrections made meanwhile, and pruning. Any later run finishes it."""
    target_of(lease.pointer).follow_switch(lease)
    delete_retired(lease)
    pointer = lease.pointer
    if pointer.settling:
        writer_for(lease.collection, pointer).replay(pointer.index, pointer.settling.started - CLOCK_SLACK)
        prune_models(lease)
        lease.commit(Pointer.settled)
    return {"generation": pointer.generation, "previous": pointer.previous, "count": pointer.documents}


def count_documents(lease: Lease, index: str) -> Counts:
    documents = lease.engine.count(index, fields.OURS)
    return Counts(documents, documents - lease.engine.count(index, fields.PICTURED))


def _switch(lease: Lease, generation: int, progress: Progress, workers: Workers | None, back: bool) -> Switched:
    finish_switch(lease)
    if (space := lease.pointer.space_of(generation)) != lease.pointer.space:
        encode_missing(lease, space, progress)
    done, slot = target_of(lease.pointer).rewrite(lease, generation, progress, workers)
    lease.commit(Pointer.switched, done, slot, count_documents(lease, done.index or lease.pointer.index), back)
    return finish_switch(lease)
