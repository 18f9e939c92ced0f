"""Example images: what they show, and which documents are the very same picture."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from psm_es.document import fields
from psm_es.document.pictures import picture_files
from psm_es.document.predicted import assess, real_codes
from psm_es.document.schema import Document, is_url
from psm_es.document.schema import Image as StoredImage
from psm_es.document.shown import IDS, id_of
from psm_es.encoders import Space, load_encoder
from psm_es.engine.dialect import Json
from psm_es.engine.nearness import Similarity
from psm_es.errors import PsmError
from psm_es.query.clauses import any_of, best_of, boolean, constant
from psm_es.query.context import Context
from psm_es.query.regions import MOST_PIXELS_A_SIDE, Region, with_region
from psm_es.store.files import local_path
from psm_es.store.pointer import Pointer
from psm_es.vectors import Floats, quantise, unit

if TYPE_CHECKING:
    from PIL.Image import Image

COPY_CONCEPTS = 3
COPY_CANDIDATES = 40
COPY_LIKENESS = 0.7
"""An upload's nearest picture is its copy from this share of the way between an average picture and the upload."""


@dataclass(frozen=True)
class Example:
    """A picture from outside the collection. It is encoded once for each encoder that it meets."""

    picture: "Image"
    hash: str
    vectors: dict[str, Floats] = field(default_factory=dict)
    """By the encoder's fingerprint."""

    def vector(self, space: Space) -> Floats:
        if space.fingerprint not in self.vectors:
            self.vectors[space.fingerprint] = unit(quantise(load_encoder(space).image(self.picture, alone=True)))
        return self.vectors[space.fingerprint]

    def cut(self, region: Region | None) -> "Example":
        if not region:
            return self
        name = with_region(self.hash, region)
        return Example(region.cut(self.picture), name, _vectors_of(name))


@lru_cache(maxsize=64)
def _vectors_of(part: str) -> dict[str, Floats]:
    """Shared, since a page asks for the same part again with each step and each further page of hits."""
    return {}


def read_example(data: bytes, space: Space, region: Region | None, max_pixels: int | None = None) -> Example:
    from psm_es.images import decoding

    side = region.side_for(space.side) if region else space.side
    picture = decoding.decode(data, side, max_pixels or decoding.MAX_PIXELS)
    return Example(picture.image, decoding.content_hash(data)).cut(region)


def stored_file(image: StoredImage, pointer: Pointer) -> bytes:
    if is_url(image.location):
        raise PsmError("That picture is at a URL. For a region of it, give the picture itself as the example.")
    return picture_files(local_path(pointer, image.location), [image], MOST_PIXELS_A_SIDE)[0]


@dataclass(frozen=True)
class EncodedExample:
    """An example under the live model."""

    vector: Floats
    beliefs: Floats
    """(M,) the probability of each word."""
    concepts: Floats
    itself: list[Json] = field(default_factory=list)
    """Filters for the documents that are this picture."""
    id: str = ""
    """Set if it is a document of the collection, which is then left out of its own results."""
    fellows: Sequence[Floats] = ()
    """The vectors of all that document's pictures."""

    def left_out(self, with_copies: bool) -> list[Json]:
        return [{"ids": {"values": [self.id]}}, *(self.itself if with_copies else [])] if self.id else []


def stored_example(document: Document, copies_key: str, context: Context, picture: int = 0) -> EncodedExample:
    """Through one of its pictures, or the next that is no placeholder. The owner's words are about the first."""
    placeholders = context.lexicon.placeholder_pictures
    real = [image for image in document.images[picture:] if image.picture not in placeholders]
    fellows = list(unit(real_codes(document, context.generation)))
    document = Document(document.id, images=real[:1]) if picture else replace(document, images=real[:1])
    codes = real_codes(document, context.generation)
    if not len(codes):
        raise PsmError(f"{document.id!r} has no picture to compare with.")
    assessment = assess([document], context.generation)
    itself = [{"term": {fields.COPIES: copies_key}}]
    return EncodedExample(
        unit(codes[0]), assessment.beliefs[0], assessment.prediction.concepts[0], itself, document.id, fellows
    )


def outside_example(example: Example, context: Context, find_copies: bool) -> EncodedExample:
    vector = example.vector(context.generation.space)
    prediction = context.generation.model.predict(vector[None])
    ids = _nearest(vector, example.hash, prediction.concepts[0], context) if find_copies else []
    itself = [{"ids": {"values": ids}}] if ids else []
    return EncodedExample(vector, prediction.probabilities[0], prediction.concepts[0], itself)


def near_concepts(posteriors: Floats, count: int, context: Context) -> Json:
    """A filter for the documents that share one of an example's likeliest concepts."""
    names = (fields.concept_name(context.generation.number, k) for k in np.argsort(-posteriors)[:count].tolist())
    return any_of([context.engine.dialect.feature(fields.CONCEPTS, name, 1) for name in names])


def _nearest(vector: Floats, hash: str, concepts: Floats, context: Context) -> Sequence[str]:
    """The documents with the one nearest picture, if it may be a copy."""
    usual, nearness = float(vector @ context.lexicon.image_centre), context.nearness
    least, names = usual + COPY_LIKENESS * (1 - usual), fields.vector_fields(context.generation.suffix)
    among = [near_concepts(concepts, COPY_CONCEPTS, context)] if nearness.scans else []
    close = nearness.query(names, Similarity(quantise(vector), 1, least), among, COPY_CANDIDATES)
    placeholder = {"terms": {fields.PICTURE_IDS: sorted(context.lexicon.placeholder_pictures)}}
    same_file = boolean(filter=[{"term": {fields.HASH: hash}}], must_not=[placeholder])
    query = best_of([constant(same_file, 1 - least), close])
    body = {"query": query, "size": COPY_CANDIDATES, **IDS}
    hits = context.engine.search(context.pointer.index, body)["hits"]["hits"]
    return [id_of(hit) for hit in hits if hit["_score"] > hits[0]["_score"] - 1e-6]
