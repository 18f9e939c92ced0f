"""All the work on one image, and the pool that it runs in."""

from concurrent.futures import Executor, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, replace

from joblib import cpu_count

from psm_es.encoders import Space, load_encoder
from psm_es.engine.dialect import Json
from psm_es.errors import BadImage
from psm_es.images import decoding
from psm_es.images.parts import Source, read_parts
from psm_es.vectors import quantise
from psm_indexer.features.cache import Features
from psm_indexer.features.duplicates import Sketch, picture_id
from psm_indexer.features.files import part_hash

cluster: ContextVar[Executor | None] = ContextVar("cluster", default=None)
"""Takes the place of this machine's cores."""


@dataclass(frozen=True)
class Analysis:
    features: Features
    sketch: Sketch | None
    thumbnail: bytes


@dataclass(frozen=True)
class Parted:
    parts: list[Analysis]
    contents: Json
    """All but the pictures, for the cache."""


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


def analyse_parts(space: Space, media: str, source: Source, hash: str, encoders: Executor) -> Parted | str:
    """Of a video or a PDF. Two files may start alike, so its parts are named after all of them together."""
    try:
        contents = read_parts(media, source)
    except BadImage as error:
        return str(error)
    whole, found = decoding.content_hash(b"".join(part.jpeg for part in contents.parts))[:20], []
    jobs = [encoders.submit(analyse, space, part.jpeg, part_hash(hash, n)) for n, part in enumerate(contents.parts)]
    for place, (part, job) in enumerate(zip(contents.parts, jobs, strict=True)):
        if isinstance(each := job.result(), str):
            return each
        features = replace(each.features, width=part.width, height=part.height, picture=part_hash(whole, place))
        found.append(Analysis(features, None, each.thumbnail))
    parts = [{"position": part.position, "lines": part.lines} for part in contents.parts]
    return Parted(found, {"media": media, "parts": parts, "said": contents.said, "left_out": contents.left_out})


def threads_for(space: Space) -> ThreadPoolExecutor:
    """Threads, because decoders and models release the interpreter's lock."""
    return ThreadPoolExecutor(cpu_count() * load_encoder(space).calls_per_core)
