"""Writing a model to every document, and switching to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypedDict

from psm_es import paths
from psm_es.document import fields
from psm_es.document.schema import Document
from psm_es.document.upgrade import current_edition
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.store.collection import Collection
from psm_es.store.pointer import Counts, Pointer
from psm_indexer.features.cache import open_cache
from psm_indexer.progress import Progress
from psm_indexer.state.housekeeping import delete_retired, prune_models
from psm_indexer.state.lease import Lease, leased
from psm_indexer.state.options import drop_request
from psm_indexer.writing.builder import Writer
from psm_indexer.writing.passes import CLOCK_SLACK, rewrite_until
from psm_indexer.writing.reencoding import encode_missing
from psm_indexer.writing.targets import target_of, writer_for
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
        if lease.pointer.edition != (edition := current_edition(lease.pointer.language)):
            _upgrade(lease, edition, progress)
        yield lease


def _upgrade(lease: Lease, edition: str, progress: Progress) -> None:
    target = target_of(lease.pointer)
    abandon_copy(lease)
    target.extend_mapping(lease)
    writer = writer_for(lease.collection, lease.pointer)
    for index in target.indices(lease.engine, lease.pointer):
        done = [{"term": {fields.EDITION: edition}}]
        rewrite_until(lease, writer, index, done, progress, write=partial(_rewrite_upgraded, paths.home()))
    lease.commit(Pointer.upgraded, edition)


def _rewrite_upgraded(home: Path, writer: Writer, hits: list[Json]) -> None:
    def identify(documents: list[Document]) -> None:
        """Format 1 knew neither which files are true copies, nor which picture a verdict was given on."""
        images = [image for document in documents for image in document.images]
        with open_cache(home) as cache:
            for image in (image for image in images if image.picture == image.hash):
                image.picture = cache.picture(image.hash) or image.hash
            cache.claim(writer.pointer.uid, ((image.hash, image.picture) for image in images))
        writer.corrections.follow(documents)

    writer.rewrite(hits, identify)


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


def abandon_copy(lease: Lease) -> None:
    """A half-made copy cannot be resumed once the live index has changed."""
    if lease.pointer.building and lease.pointer.building.index:
        lease.commit(Pointer.rewriting, None)


def _switch(lease: Lease, generation: int, progress: Progress, workers: Workers | None, back: bool) -> Switched:
    finish_switch(lease)
    if (space := lease.pointer.space_of(generation)) != lease.pointer.space:
        encode_missing(lease, space, progress)
    done, slot = target_of(lease.pointer).rewrite(lease, generation, progress, workers)
    lease.commit(Pointer.switched, done, slot, count_documents(lease, done.index or lease.pointer.index), back)
    return finish_switch(lease)
