"""The last step of a run: analysers read the pictures that wait for them. What is done is kept, so it can resume."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial

from joblib import cpu_count

from psm_es.document import fields
from psm_es.document.picture_text import read_words
from psm_es.document.schema import Document, Image
from psm_es.engine.dialect import Json
from psm_es.errors import BadImage
from psm_es.images import decoding
from psm_es.model.numerics import blocks
from psm_es.store.pointer import Pointer, Texts
from psm_indexer.analysers import Analyser, analysers_of
from psm_indexer.features.cache import Cache
from psm_indexer.features.locations import Locations
from psm_indexer.progress import Progress
from psm_indexer.sources.record import Note
from psm_indexer.state.lease import Lease
from psm_indexer.writing.builder import Writer

UNREAD_TEXT = "text not read"
PAGE = 64
PARTS_AT_ONCE = 8
SAMPLE = 24
LEAST_SAMPLE = 8
"""So many documents are read whatever they look like. A word that is in half of them is taken for a watermark."""
MOST_WATERMARKS = 100


def analyse_pending(lease: Lease, writer: Writer, index: str, cache: Cache, progress: Progress) -> list[Note]:
    """Returns a note for each file that could not be read. It is tried again in the next run."""
    engine, notes, done = lease.engine, list[Note](), 0
    total = engine.count(index, fields.WAITING)
    with ThreadPoolExecutor(cpu_count()) as pool:
        for hits in engine.scan(index, writer.request | {"query": fields.WAITING}, PAGE):
            documents = [document for hit in hits if (document := writer.target.document(hit))]
            notes += _read(documents, lease.pointer, pool, cache)
            lease.confirm()
            writer.rewrite(hits, partial(_fill_in, cache=cache))
            progress("Reading text in pictures", done := done + len(hits), total)
            if not lease.pointer.texts.documents:  # Queries look for text only once there is some.
                engine.refresh(index)
                _note(lease, Texts(engine.count(index, fields.WITH_TEXT)))
        engine.refresh(index)
        watermarks = _watermarks(lease, index, pool, cache) if engine.count(index, fields.WITH_TEXT) else []
    _note(lease, Texts(engine.count(index, fields.WITH_TEXT), engine.count(index, fields.WAITING), watermarks))
    return notes


def _note(lease: Lease, texts: Texts) -> None:
    if texts != lease.pointer.texts:
        lease.commit(Pointer.with_texts, texts)


def _watermarks(lease: Lease, index: str, pool: Executor, cache: Cache) -> list[str]:
    """A watermark is also on the pictures that do not look like text, so only a fair sample shows it."""
    body: Json = {"query": fields.PICTURED, "sort": [fields.DRAW], "size": SAMPLE, "_source": fields.GIVEN}
    documents = list(filter(None, map(Document.of, lease.engine.search(index, body)["hits"]["hits"])))
    if len(documents) < LEAST_SAMPLE:
        return []
    for document in documents:
        document.images = [image for image in document.images[:1] if not image.at_page]
        for image in document.images:
            image.pending = [name for name in analysers_of(lease.pointer.source) if name not in image.texts]
    _read(documents, lease.pointer, pool, cache)
    _fill_in(documents, cache)
    uses = Counter(word for document in documents for word in read_words(document, lease.pointer.language))
    return sorted(word for word, count in uses.most_common(MOST_WATERMARKS) if 2 * count >= len(documents))


def _read(documents: Sequence[Document], pointer: Pointer, pool: Executor, cache: Cache) -> list[Note]:
    """Puts what is missing into the cache."""
    places, jobs, taken = Locations.of(pointer), [], set[tuple[str, str]]()
    for name, analyser in analysers_of(pointer.source).items():
        for images in (images for document in documents for images in document.files.values()):
            due = [each for each in images if name in each.pending and (name, each.hash) not in taken]
            due = [each for each in due if cache.result(name, each.hash) is None]
            taken.update((name, each.hash) for each in due)
            for some in (due[rows] for rows in blocks(len(due), PARTS_AT_ONCE)):
                jobs.append((name, some, pool.submit(_lines, analyser, some, places)))
    notes = []
    try:
        for name, images, job in jobs:
            if isinstance(found := job.result(), str):
                notes.append(Note(UNREAD_TEXT, places.locate(images[0].location), found))
                continue
            for image, lines in zip(images, found, strict=True):
                cache.add_result(name, image.hash, lines)
            cache.commit()
    finally:
        for _, _, job in jobs:
            job.cancel()
    return notes


def _lines(analyser: Analyser, images: list[Image], places: Locations) -> list[list[str]] | str:
    """Of some pictures of one file, or the reason why not."""
    try:
        files = places.pictures(images, 2 * analyser.side)
        if not images[0].media and decoding.content_hash(files[0]) != images[0].hash:
            return "the file has changed since it was encoded"
        return [analyser.read(decoding.decode(data, analyser.side).image) for data in files]
    except BadImage as error:
        return str(error)
    except Exception as error:  # One odd picture must not stop the others.
        return f"{analyser.name} failed ({type(error).__name__})"


def _fill_in(documents: list[Document], cache: Cache) -> None:
    for image in (image for document in documents for image in document.images):
        image.texts |= {name: lines for name in image.pending if (lines := cache.result(name, image.hash)) is not None}
        image.pending = [name for name in image.pending if name not in image.texts]
