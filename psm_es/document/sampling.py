"""Drawing a model's landmarks from the documents in the engine."""

from dataclasses import replace

import numpy as np

from psm_es.document import fields
from psm_es.document.predicted import AT_ONCE, assess, real_codes
from psm_es.document.schema import Document, draw_of
from psm_es.engine.client import Engine
from psm_es.engine.paging import read_ahead
from psm_es.model.numerics import blocks
from psm_es.store.generation import Generation
from psm_es.store.landmarks import LEAST_PROBABILITY, Landmarks

LANDMARKS = 5000


def draw_landmarks(engine: Engine, index: str, generation: Generation) -> Landmarks:
    """A repeatable sample of the documents that have a picture, each seen through its first.

    A video or a PDF is seen through as many of its frames or pages as there is room for.
    """
    share = LANDMARKS / max(engine.count(index, fields.PICTURED), 1)
    query = {"bool": {"filter": [fields.PICTURED, {"range": {fields.DRAW: {"lt": share}}}]}}
    hits = (hit for hits in read_ahead(engine.scan(index, {"query": query, "_source": fields.GIVEN})) for hit in hits)
    documents = [found for found in map(Document.of, hits) if found and len(real_codes(found, generation))]
    documents.sort(key=lambda document: (draw_of(document.id), document.id))
    room = max(LANDMARKS // max(len(documents), 1), 1)
    documents = [part for document in documents for part in _parts(document, room)]

    entries = [np.zeros((3, 0))]
    for part in blocks(len(documents), AT_ONCE):
        beliefs = assess(documents[part], generation).beliefs
        rows, words = np.nonzero(beliefs >= LEAST_PROBABILITY)
        entries.append(np.array([rows + part.start, words, beliefs[rows, words]]))
    joined = np.hstack(entries)
    rows, words, probabilities = joined[:, np.argsort(joined[1], kind="stable")]
    codes = np.array([real_codes(document, generation)[0] for document in documents], np.int8)
    return Landmarks(
        codes.reshape(-1, generation.space.dimensions),
        rows.astype(np.int16),
        words.astype(np.int16),
        probabilities.astype(np.float16),
    )


def _parts(document: Document, room: int) -> list[Document]:
    if not all(image.media for image in document.images):
        return [document]
    return [replace(document, images=[image]) for image in document.images[:: -(-len(document.images) // room)]]
