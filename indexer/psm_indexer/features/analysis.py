"""All the work on one image, and the pool that it runs in."""

from concurrent.futures import Executor, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass

from joblib import cpu_count

from psm_es.encoders import Space, load_encoder
from psm_es.errors import BadImage
from psm_es.images import decoding
from psm_es.vectors import quantise
from psm_indexer.features.cache import Features
from psm_indexer.features.duplicates import Sketch, picture_id

cluster: ContextVar[Executor | None] = ContextVar("cluster", default=None)
"""Takes the place of this machine's cores."""


@dataclass(frozen=True)
class Analysis:
    features: Features
    sketch: Sketch
    thumbnail: bytes


def analyse(space: Space, data: bytes, hash: str) -> Analysis | str:
    """Or the reason that the image is unusable. It may run on another machine."""
    decoding.allow_large_images()
    try:
        picture = decoding.decode(data, space.side)
    except BadImage as error:
        return str(error)
    codes = quantise(load_encoder(space).image(picture.image)).tobytes()
    features = Features(hash, codes, picture.width, picture.height, picture_id(picture))
    return Analysis(features, Sketch.of(picture.image), decoding.thumbnail(picture))


def threads_for(space: Space) -> ThreadPoolExecutor:
    """Threads, because decoders and models release the interpreter's lock."""
    return ThreadPoolExecutor(cpu_count() * load_encoder(space).calls_per_core)
