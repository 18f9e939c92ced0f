"""From locations to features: read, look in the cache, and encode the rest through joblib."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from joblib import Parallel, delayed, effective_n_jobs

from psm_es import images
from psm_es.documents import psm_of
from psm_es.encoders import Space, load_encoder
from psm_es.engine.client import Engine
from psm_es.errors import BadImage
from psm_es.store.pointer import Pointer
from psm_es.vectors import quantise, unpack
from psm_indexer.cache import Cache, Features
from psm_indexer.fetch import is_url
from psm_indexer.likeness import Sketch
from psm_indexer.locations import Locations, file_stamp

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
class Seen:
    """One location's outcome: `features`, or else the `reason` why not. `data` is the file, if it was read."""

    features: Features | None = None
    reason: str = ""
    data: bytes = b""
    encoded: bool = False


def analyse(space: Space, data: bytes, hash: str) -> Analysis | str:
    """All the work on one image, or the reason that it is unusable. It may run on another machine."""
    try:
        picture = images.decode(data)
    except BadImage as error:
        return str(error)
    codes = quantise(load_encoder(space).image(picture.image)).tobytes()
    features = Features(hash, codes, picture.width, picture.height, group=hash)
    return Analysis(features, Sketch.of(picture.image), images.thumbnail(picture))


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


def url_key(url: str) -> str:
    return hashlib.sha256(url.encode(errors="replace")).hexdigest()[:24]


def see(locations: Iterable[str], pointer: Pointer, engine: Engine, cache: Cache) -> dict[str, Seen]:
    space, places = pointer.space, Locations.of(pointer)
    wanted = list(dict.fromkeys(locations))
    known = {url: features for url in filter(is_url, wanted) if (features := cache.fetched(space, url))}
    known |= _indexed_urls([url for url in filter(is_url, wanted) if url not in known], pointer, engine)
    seen = {url: Seen(features) for url, features in known.items()}

    def load(location: str) -> tuple[bytes, str] | str:
        try:
            data = places.read(location)
        except BadImage as error:
            return str(error)
        return data, images.content_hash(data)

    unread = [location for location in wanted if location not in seen]
    with ThreadPoolExecutor(READERS) as readers:
        outcomes = dict(zip(unread, readers.map(load, unread), strict=True))
    seen |= {location: Seen(reason=outcome) for location, outcome in outcomes.items() if isinstance(outcome, str)}
    loaded = {location: outcome for location, outcome in outcomes.items() if not isinstance(outcome, str)}

    fresh = _encode({hash: data for data, hash in loaded.values() if not cache.features(space, hash)}, space, cache)
    for location, (data, hash) in loaded.items():
        seen[location] = Seen(cache.features(space, hash), fresh.get(hash, ""), data, encoded=fresh.get(hash) == "")
        if is_url(location):
            cache.add_url(location, hash)
    cache.commit()
    return seen


def _encode(files: Mapping[str, bytes], space: Space, cache: Cache) -> dict[str, str]:
    """Fills the cache. Returns each hash with the reason for its failure, or with none."""
    if not files:
        return {}
    results = Parallel(-1, prefer="threads")(delayed(analyse)(space, data, hash) for hash, data in files.items())
    for result in results:
        if isinstance(result, Analysis):
            cache.add(space, result.features, result.sketch)
            cache.add_thumbnail(result.features.hash, result.thumbnail)
    return {hash: result if isinstance(result, str) else "" for hash, result in zip(files, results, strict=True)}


def _indexed_urls(urls: list[str], pointer: Pointer, engine: Engine) -> dict[str, Features]:
    """What the live index already knows of these URLs, for a machine whose cache is empty."""
    found: dict[str, Features] = {}
    # In rounds, because the documents of one placeholder could fill any single reply.
    while missing := [url_key(url) for url in urls if url not in found]:
        query = {"terms": {"psm.urls": missing}}
        body = {"query": query, "size": len(missing), "_source": ["psm.hash", "psm.embedding", "psm.record"]}
        known = len(found)
        for psm in map(psm_of, engine.search(pointer.index, body, ignore_unavailable="true")["hits"]["hits"]):
            record, codes = psm["record"], unpack(psm["embedding"], pointer.space.dimensions)
            for url, hash, group, row in zip(record["locations"], psm["hash"], record["groups"], codes, strict=True):
                found[url] = Features(hash, row.tobytes(), record["width"], record["height"], group)
        if len(found) == known:
            break
    return {url: found[url] for url in urls if url in found}
