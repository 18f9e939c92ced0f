"""Giving documents the embeddings of another encoder, beside those that searches use."""

from psm_es import paths
from psm_es.document import fields
from psm_es.document.schema import Document
from psm_es.encoders import Space, load_encoder
from psm_es.errors import PsmError
from psm_indexer.features.cache import Cache, open_cache
from psm_indexer.features.extraction import extract_each
from psm_indexer.features.locations import Locations, shown
from psm_indexer.progress import Progress
from psm_indexer.state.lease import Lease
from psm_indexer.writing.passes import abandon_copy
from psm_indexer.writing.targets import target_of, writer_for

SCAN_SIZE = 250
"""Small, so that a kill loses little."""
MOST_UNREAD = 0.05
"""The share of documents that may be left without an embedding. A few broken files must not block a change for good."""


def encode_missing(lease: Lease, space: Space, progress: Progress) -> dict[str, str]:
    """Encodes the images that lack this encoder's embedding. Returns the locations that failed, with their reasons.

    What is done is in the documents, so a killed run goes on where it stopped.
    """
    engine, target = lease.engine, target_of(lease.pointer)
    lacking, failures = fields.lacks_embedding(lease.pointer.suffix(space)), dict[str, str]()
    for index in target.indices(engine, lease.pointer):
        engine.refresh(index)
        if not (total := engine.count(index, lacking)):
            continue
        load_encoder(space).prepare()
        abandon_copy(lease)
        target.extend_mapping(lease)
        writer, done = writer_for(lease.collection, lease.pointer), 0
        with open_cache(paths.home()) as cache:
            for hits in engine.scan(index, writer.request | {"query": lacking}, SCAN_SIZE):
                lease.confirm()
                writer.rewrite(hits, lambda documents: failures.update(_encode(documents, space, lease, cache)))
                progress(f"Encoding with {space.name}", done := done + len(hits), total)
        engine.refresh(index)
        left = engine.count(index, lacking)
        if space != lease.pointer.space and left > MOST_UNREAD * engine.count(index, fields.PICTURED):
            example = next((f", such as {location} ({reason})" for location, reason in failures.items()), "")
            raise PsmError(
                f"The images of {left:,} documents could not be read for {space.name}{example}. "
                f"Searches stay on {lease.pointer.space.name}. Run the command again when they can be read."
            )
    return failures


def _encode(documents: list[Document], space: Space, lease: Lease, cache: Cache) -> dict[str, str]:
    pointer, failures = lease.pointer, {}
    places, suffix = Locations.of(pointer), pointer.suffix(space)
    unread = []
    for location, images in (file for document in documents for file in document.files.items()):
        cached = [cache.features(space, image.hash) for image in images]
        for image, features in zip(images, cached, strict=True):
            if features:
                image.codes[suffix] = features.codes
        if not all(cached):
            unread.append((images, places.locate(location)))
    for batch, outcomes in extract_each(unread, lambda item: [item[1]], space, lambda: pointer, lease.engine, cache):
        for images, location in batch:
            if len(found := outcomes[location].images) == len(images):
                for image, read in zip(images, found, strict=True):
                    image.codes[suffix] = read.codes[suffix]
            else:
                failures[shown(location)] = outcomes[location].reason or "the file has changed"
    return failures
