"""From locations to features: read, look in the cache, and encode the rest through joblib."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from joblib import Parallel, delayed, effective_n_jobs

from psm_es.document import fields
from psm_es.document.schema import Document, is_url, url_key
from psm_es.encoders import Space, load_encoder
from psm_es.engine.client import Engine
from psm_es.errors import BadImage
from psm_es.images import decoding
from psm_es.store.pointer import Pointer
from psm_es.vectors import quantise
from psm_indexer.features.cache import Cache, Features
from psm_indexer.features.duplicates import Sketch, picture_id
from psm_indexer.features.locations import Locations, file_stamp

IMAGES_PER_WORKER = 16
BATCH_BYTES = 256 << 20
READERS = 8
T = TypeVar("T")


@dataclass(frozen=True)
class Analysis:
    features: Features
    sketch: Sketch
    thumbnail: bytes


@dataclass(frozen=True)
class Outcome:
    """One location's outcome: `features`, or else the `reason` why not. `data` is the file, if it was read."""

    features: Features | None = None
    reason: str = ""
    data: bytes = b""
    encoded: bool = False


def analyse(space: Space, data: bytes, hash: str) -> Analysis | str:
    """All the work on one image, or the reason that it is unusable. It may run on another machine."""
    decoding.allow_large_images()
    try:
        picture = decoding.decode(data, space.side)
    except BadImage as error:
        return str(error)
    codes = quantise(load_encoder(space).image(picture.image)).tobytes()
    features = Features(hash, codes, picture.width, picture.height, picture_id(picture))
    return Analysis(features, Sketch.of(picture.image), decoding.thumbnail(picture))


def in_batches(items: Iterable[T], locations_of: Callable[[T], Sequence[str]]) -> Iterator[list[T]]:
    """Small enough that a kill loses little, and that a batch's files fit in memory."""
    most = IMAGES_PER_WORKER * effective_n_jobs(-1)
    batch: list[T] = []
    count = size = 0
    for item in items:
        batch.append(item)
        count += max(1, len(locations_of(item)))
        size += sum((file_stamp(location) or (4 << 20,))[0] for location in locations_of(item))
        if count >= most or size >= BATCH_BYTES:
            yield batch
            batch, count, size = [], 0, 0
    if batch:
        yield batch


def extract(
    locations: Iterable[str], space: Space, pointer: Pointer, engine: Engine, cache: Cache
) -> dict[str, Outcome]:
    """The features of each location under one encoder."""
    places = Locations.of(pointer)
    wanted = list(dict.fromkeys(locations))
    # The host rule comes first, because the cache also has what other collections were allowed to fetch.
    urls = [url for url in filter(is_url, wanted) if places.may_fetch(url, cache.redirects(url))]
    known = {url: features for url in urls if (features := cache.fetched(space, url))}
    known |= _indexed_urls([url for url in urls if url not in known], space, pointer, engine)
    redirects: dict[str, list[str]] = {location: [] for location in wanted}
    outcomes = {url: Outcome(features) for url, features in known.items()}

    def load(location: str) -> tuple[bytes, str] | str:
        try:
            data = places.read(location, redirects[location].append)
        except BadImage as error:
            return str(error)
        return data, decoding.content_hash(data)

    unread = [location for location in wanted if location not in outcomes]
    with ThreadPoolExecutor(READERS) as readers:
        files = dict(zip(unread, readers.map(load, unread), strict=True))
    outcomes |= {location: Outcome(reason=outcome) for location, outcome in files.items() if isinstance(outcome, str)}
    loaded = {location: outcome for location, outcome in files.items() if not isinstance(outcome, str)}

    contents = {hash: data for data, hash in loaded.values()}
    fresh = _encode({hash: data for hash, data in contents.items() if not cache.features(space, hash)}, space, cache)
    for hash in filter(cache.lost_thumbnail, contents):
        with suppress(BadImage):
            cache.add_thumbnail(hash, decoding.thumbnail(decoding.decode(contents[hash], space.side)))
    for location, (data, hash) in loaded.items():
        outcomes[location] = Outcome(
            cache.features(space, hash), fresh.get(hash, ""), data, encoded=fresh.get(hash) == ""
        )
        if is_url(location):
            cache.add_url(location, hash, redirects[location])
    found = (outcome.features for outcome in outcomes.values() if outcome.features)
    cache.claim(pointer.uid, ((features.hash, features.picture) for features in found))
    return outcomes


def _encode(files: Mapping[str, bytes], space: Space, cache: Cache) -> dict[str, str]:
    """Fills the cache. Returns each hash with the reason for its failure, or with none."""
    if not files:
        return {}
    results = Parallel(-1, prefer="threads")(delayed(analyse)(space, data, hash) for hash, data in files.items())
    for result in results:
        if isinstance(result, Analysis):
            cache.add(space, result.features, result.sketch, result.thumbnail)
    return {hash: result if isinstance(result, str) else "" for hash, result in zip(files, results, strict=True)}


def _indexed_urls(urls: list[str], space: Space, pointer: Pointer, engine: Engine) -> dict[str, Features]:
    """What the live index already knows of these URLs, for a machine whose cache is empty."""
    found: dict[str, Features] = {}
    suffix, places = pointer.suffix(space), Locations.of(pointer)
    # In rounds, because the documents of one placeholder could fill any single reply.
    while missing := [url_key(places.reference(url)) for url in urls if url not in found]:
        query = {"terms": {fields.URLS: missing}}
        body = {"query": query, "size": len(missing), "_source": fields.GIVEN}
        known = len(found)
        for document in map(Document.of, engine.search(pointer.index, body, ignore_unavailable="true")["hits"]["hits"]):
            for image in (image for image in (document.images if document else ()) if suffix in image.codes):
                found[places.locate(image.location)] = Features(
                    image.hash, image.codes[suffix], image.width, image.height, image.picture
                )
        if len(found) == known:
            break
    return {url: found[url] for url in urls if url in found}
