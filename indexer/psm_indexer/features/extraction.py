"""From locations to features. Reading, encoding and whatever the caller does with the results all overlap."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeVar

from joblib import effective_n_jobs

from psm_es.document import fields
from psm_es.document.schema import Document, is_url, url_key
from psm_es.encoders import Space
from psm_es.engine.client import Engine
from psm_es.errors import BadImage
from psm_es.images import decoding
from psm_es.store.pointer import Pointer
from psm_indexer.features.analysis import Analysis, analyse, cluster, threads_for
from psm_indexer.features.cache import Cache, Features
from psm_indexer.features.fetch import Download
from psm_indexer.features.locations import Locations, file_stamp

IMAGES_PER_WORKER = 16
BATCH_BYTES = 256 << 20
READERS = 8
T = TypeVar("T")


@dataclass(frozen=True)
class Outcome:
    """One location's outcome: `features`, or else the `reason` why not. `data` is the file, if it was read."""

    features: Features | None = None
    reason: str = ""
    data: bytes = b""
    encoded: bool = False


class _File(NamedTuple):
    data: bytes
    hash: str
    download: Download | None


class _Batch(NamedTuple):
    known: dict[str, Features]
    reads: dict[str, Future[_File | str]]
    """Each gives the file, or the reason why not."""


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
            return bool(cache.fetched(space, location))
        return bool(cache.features(space, decoding.content_hash(decoding.read_file(location))))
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
        self._reading: list[Future[_File | str]] = []
        self._encoding: dict[str, Future[Analysis | str]] = {}
        self._failures: dict[str, str] = {}

    def begin(self, locations: Iterable[str]) -> _Batch:
        wanted, cache = list(dict.fromkeys(locations)), self.cache
        # The host rule comes first, because the cache also has what other collections were allowed to fetch.
        urls = [url for url in filter(is_url, wanted) if self._places.may_fetch(url, cache.redirects(url))]
        known = {url: features for url in urls if (features := cache.fetched(self.space, url))}
        indexed = _indexed_urls([url for url in urls if url not in known], self.space, self.pointer(), self.engine)
        known |= {url: features for url, features in indexed.items() if cache.hash_at(url) in ("", features.hash)}
        reads = {location: self._readers.submit(self._read, location) for location in wanted if location not in known}
        self._reading += reads.values()
        return _Batch(known, reads)

    def finish(self, batch: _Batch) -> dict[str, Outcome]:
        cache, outcomes = self.cache, {url: Outcome(features) for url, features in batch.known.items()}
        read = {location: self._awaited(each) for location, each in batch.reads.items()}
        outcomes |= {location: Outcome(reason=file) for location, file in read.items() if isinstance(file, str)}
        files = {location: file for location, file in read.items() if isinstance(file, _File)}
        contents = {file.hash: file.data for file in files.values()}
        fresh = {hash: self._awaited(self._encoding[hash]) for hash in contents if hash in self._encoding}

        for hash, result in fresh.items():
            if isinstance(result, str):
                self._failures[hash] = result
            else:
                cache.add(self.space, result.features, result.sketch, result.thumbnail)
            del self._encoding[hash]
        for hash in filter(cache.lost_thumbnail, contents):
            with suppress(BadImage):
                cache.add_thumbnail(hash, decoding.thumbnail(decoding.decode(contents[hash], self.space.side)))
        for location, (data, hash, download) in files.items():
            outcomes[location] = Outcome(
                cache.features(self.space, hash), self._failures.get(hash, ""), data, hash in fresh
            )
            if download:
                cache.add_url(location, hash, download.redirects, download.freshness)
        found = (outcome.features for outcome in outcomes.values() if outcome.features)
        cache.claim(self.pointer().uid, ((features.hash, features.picture) for features in found))
        return outcomes

    def _read(self, location: str) -> _File | str:
        try:
            download = self._places.download(location, {}) if is_url(location) else None
            data = download.data if download else self._places.read(location)
        except BadImage as error:
            return str(error)
        return _File(data, decoding.content_hash(data), download)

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

    def _encode(self, file: _File | str) -> None:
        if isinstance(file, str) or file.hash in self._encoding or file.hash in self._failures:
            return
        if not self.cache.features(self.space, file.hash):
            self._encoding[file.hash] = self._encoders.submit(analyse, self.space, file.data, file.hash)

    @cached_property
    def _encoders(self) -> Executor:
        """Made when first needed, since a run that encodes nothing must not load an encoder."""
        return cluster.get() or self._owned(threads_for(self.space))

    def _owned(self, pool: Executor) -> Executor:
        self.callback(pool.shutdown, cancel_futures=True)
        return pool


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
