"""From locations to features. Reading, encoding and whatever the caller does with the results all overlap."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeVar, cast

from joblib import cpu_count, effective_n_jobs

from psm_es.document import fields
from psm_es.document.schema import Image, is_url, url_key
from psm_es.encoders import Space
from psm_es.engine.client import Engine
from psm_es.engine.dialect import Json
from psm_es.errors import BadImage, MissingExtra
from psm_es.images import decoding
from psm_es.images.media import media_by_name, media_by_start
from psm_es.images.parts import Source, check_readable
from psm_es.store.pointer import Pointer
from psm_indexer.features.analysis import Analysis, Parted, analyse, analyse_parts, cluster, threads_for
from psm_indexer.features.cache import PARTS, Cache
from psm_indexer.features.fetch import Download
from psm_indexer.features.files import cached_images, indexed_images, with_texts
from psm_indexer.features.locations import Locations, file_stamp

IMAGES_PER_WORKER = 16
BATCH_BYTES = 256 << 20
READERS = 8
FAILURE = "failure"
RETRY_SECONDS = 3600
"""A video or a PDF may take minutes to fail, so it is then left alone for this long."""
T = TypeVar("T")


@dataclass(frozen=True)
class Outcome:
    """One location's outcome: its `images`, or else the `reason` why not."""

    images: Sequence[Image] = ()
    """A still picture, or the frames or pages."""
    reason: str = ""
    data: bytes = b""
    """A still picture's file, if it was read."""
    contents: Json = field(default_factory=dict)
    """Of a video or a PDF: what it `said` of itself, and what was `left_out`."""
    encoded: bool = False
    lacks_extra: bool = False


class _File(NamedTuple):
    source: Source
    hash: str
    download: Download | None
    media: str
    indexed: list[Image]
    """Filled in if a live document has its embedding, and the cache has not."""


class _Batch(NamedTuple):
    known: dict[str, list[Image]]
    reads: dict[str, Future[_File | BadImage]]


def extract(
    locations: Iterable[str], space: Space, pointer: Pointer, engine: Engine, cache: Cache
) -> dict[str, Outcome]:
    """The features of each location under one encoder."""
    batches = extract_each(dict.fromkeys(locations), lambda at: [at], space, lambda: pointer, engine, cache)
    return {location: outcome for _, outcomes in batches for location, outcome in outcomes.items()}


def extract_each(
    items: Iterable[T],
    locations_of: Callable[[T], Sequence[str]],
    space: Space,
    pointer: Callable[[], Pointer],
    engine: Engine,
    cache: Cache,
) -> Iterator[tuple[list[T], dict[str, Outcome]]]:
    """The items in batches, each with the outcomes of its locations. The next batch is under way meanwhile."""
    with _Extraction(space, pointer, engine, cache) as work:
        batches = _in_batches(items, locations_of)
        begun = ((batch, work.begin(at for item in batch for at in locations_of(item))) for batch in batches)
        for current, _ in pairwise(chain(begun, [None])):
            if current:
                yield current[0], work.finish(current[1])


def is_cached(location: str, space: Space, cache: Cache) -> bool:
    """Nothing is fetched to find out."""
    with suppress(BadImage):
        if is_url(location):
            return bool(cache.features(space, cache.hash_at(location)))
        return bool(not media_by_name(location) and cache.features(space, decoding.file_hash(location)))
    return False


def _in_batches(items: Iterable[T], locations_of: Callable[[T], Sequence[str]]) -> Iterator[list[T]]:
    """Small enough that a kill loses little, and that the files of a few fit in memory."""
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


class _Extraction(ExitStack):
    """Only the caller's thread touches the cache. While it waits, it hands files that arrive to the encoder."""

    def __init__(self, space: Space, pointer: Callable[[], Pointer], engine: Engine, cache: Cache) -> None:
        super().__init__()
        self.space, self.pointer, self.engine, self.cache = space, pointer, engine, cache
        self._places = Locations.of(pointer())
        self._readers = self._owned(ThreadPoolExecutor(READERS))
        self._splitters = self._owned(ThreadPoolExecutor(cpu_count()))
        self._suffix = pointer().suffix(space)
        self._reading: list[Future[_File | BadImage]] = []
        self._encoding: dict[str, Future[Analysis | str] | Future[Parted | str]] = {}
        self._failures: dict[str, str] = {}

    def begin(self, locations: Iterable[str]) -> _Batch:
        wanted, cache = list(dict.fromkeys(locations)), self.cache
        # The host rule comes first, because the cache also has what other collections were allowed to fetch.
        urls = [url for url in filter(is_url, wanted) if self._places.may_fetch(url, cache.redirects(url))]
        known = {url: images for url in urls if (images := self._cached(cache.hash_at(url)))}
        indexed = self._indexed_urls([url for url in urls if url not in known])
        known |= {url: images for url, images in indexed.items() if cache.hash_at(url) in ("", images[0].hash)}
        reads = {location: self._readers.submit(self._read, location) for location in wanted if location not in known}
        self._reading += reads.values()
        return _Batch(known, reads)

    def finish(self, batch: _Batch) -> dict[str, Outcome]:
        cache, outcomes = self.cache, {url: Outcome(self._at(url, images)) for url, images in batch.known.items()}
        read = {location: self._awaited(each) for location, each in batch.reads.items()}
        for location, error in ((at, each) for at, each in read.items() if isinstance(each, BadImage)):
            outcomes[location] = Outcome(reason=str(error), lacks_extra=isinstance(error, MissingExtra))
        files = {location: file for location, file in read.items() if isinstance(file, _File)}
        jobs: dict[str, Future[Any]] = {
            f.hash: self._encoding[f.hash] for f in files.values() if f.hash in self._encoding
        }
        # All are awaited before the first is written, so that other runs are not kept from the cache meanwhile.
        fresh = {hash: self._awaited(job) for hash, job in jobs.items()}
        for location, (source, hash, download, media, indexed) in files.items():
            if self._encoding.pop(hash, None):
                self._keep(hash, fresh[hash], media)
            data = source if isinstance(source, bytes) and not media else b""
            if data and cache.lost_thumbnail(hash):
                with suppress(BadImage):
                    cache.add_thumbnail(hash, decoding.thumbnail(decoding.decode(data, self.space.side)))
            images = self._at(location, self._cached(hash) or indexed)
            contents = (cache.result(PARTS, hash) if media else None) or {}
            outcomes[location] = Outcome(images, self._failures.get(hash, ""), data, contents, hash in fresh)
            if download:
                cache.add_url(location, hash, download.redirects, download.freshness)
        shown = (image for outcome in outcomes.values() for image in outcome.images)
        cache.claim(self.pointer().uid, ((image.hash, image.picture) for image in shown))
        return outcomes

    def _keep(self, hash: str, result: Analysis | Parted | str, media: str) -> None:
        if isinstance(result, str):
            self._failures[hash] = result
            if media:
                self.cache.add_result(FAILURE, hash, {"reason": result, "at": time.time()})
            return
        for each in result.parts if isinstance(result, Parted) else [result]:
            self.cache.add(self.space, each.features, each.sketch, each.thumbnail)
        if isinstance(result, Parted):
            self.cache.add_result(PARTS, hash, result.contents)

    def _cached(self, hash: str) -> list[Image]:
        return cached_images(hash, self.space, self._suffix, self.cache)

    def _at(self, location: str, images: Iterable[Image]) -> list[Image]:
        return with_texts(images, self._places.reference(location), self.pointer(), self.space, self.cache)

    def _read(self, location: str) -> _File | BadImage:
        try:
            if is_url(location):
                download = self._places.download(location, {})
                check_readable(media := media_by_start(download.data))
                return _File(download.data, decoding.content_hash(download.data), download, media, [])
            if media := media_by_name(location):
                check_readable(media)
                return _File(location, decoding.file_hash(self._places.checked(location)), None, media, [])
            return _File(data := self._places.read(location), decoding.content_hash(data), None, "", [])
        except BadImage as error:
            return error

    def _awaited(self, future: Future[T]) -> T:
        while True:
            is_done = future.done()
            for read in [read for read in self._reading if read.done()]:
                self._reading.remove(read)
                self._encode(read.result())
            if is_done:
                return future.result()
            waited: list[Future[Any]] = [future, *self._reading[:READERS]]
            wait(waited, return_when=FIRST_COMPLETED)

    def _encode(self, file: _File | BadImage) -> None:
        if isinstance(file, BadImage) or file.hash in self._encoding or file.hash in self._failures:
            return
        source, hash, _, media, indexed = file
        if self._cached(hash):
            return
        if self.pointer().generation and not media:
            files = indexed_images({"term": {fields.HASH: hash}}, 1, self._suffix, self.pointer(), self.engine)
            indexed += next((images for images in files if images[0].hash == hash), ())
        if indexed:
            return
        if not media:
            self._encoding[hash] = self._encoders.submit(analyse, self.space, cast(bytes, source), hash)
        elif (failure := self.cache.result(FAILURE, hash)) and time.time() - failure["at"] < RETRY_SECONDS:
            self._failures[hash] = failure["reason"]
        else:
            self._encoding[hash] = self._splitters.submit(
                analyse_parts, self.space, media, source, hash, self._encoders
            )

    def _indexed_urls(self, urls: list[str]) -> dict[str, list[Image]]:
        found: dict[str, list[Image]] = {}
        # In rounds, because the documents of one placeholder could fill any single reply.
        while missing := [url_key(self._places.reference(url)) for url in urls if url not in found]:
            query, known = {"terms": {fields.URLS: missing}}, len(found)
            files = indexed_images(query, len(missing), self._suffix, self.pointer(), self.engine)
            found |= {self._places.locate(images[0].location): images for images in files}
            if len(found) == known:
                break
        return {url: found[url] for url in urls if url in found}

    @cached_property
    def _encoders(self) -> Executor:
        """Made when first needed, since a run that encodes nothing must not load an encoder."""
        return cluster.get() or self._owned(threads_for(self.space))

    def _owned(self, pool: Executor) -> Executor:
        self.callback(pool.shutdown, cancel_futures=True)
        return pool
