"""Finding the pictures that were replaced under their URLs. A file shows that by its stamp, and a URL must be asked."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto

from psm_es.document.fields import URLS
from psm_es.document.schema import Document, Image, is_url, psm_of
from psm_es.engine.dialect import Json
from psm_es.errors import BadImage
from psm_es.images.decoding import content_hash
from psm_es.store.collection import Collection
from psm_indexer.features.cache import Cache
from psm_indexer.features.extraction import READERS
from psm_indexer.features.fetch import Download, Freshness
from psm_indexer.features.locations import Locations
from psm_indexer.ingest.run import Run

DAY = 24 * 3600
PAGE = 200
_NOTE = "urls"
_HAS_URLS = {"exists": {"field": URLS}}


class Recheck(Enum):
    """Which URLs a run asks about."""

    NONE = auto()
    DAILY = auto()
    """Those that are due, if no run has asked for a day."""
    DUE = auto()
    ALL = auto()


def is_time_to_recheck(collection: Collection, index: str) -> bool:
    return time.time() - collection.read(_NOTE).get("at", 0) > DAY and bool(collection.engine.count(index, _HAS_URLS))


def recheck_urls(run: Run, index: str, which: Recheck, cache: Cache) -> None:
    """A picture that cannot be had now stays as it is known. What this run has fetched is not asked for again."""
    lease, engine, done = run.lease, run.lease.engine, 0
    if which is Recheck.NONE or (which is Recheck.DAILY and not is_time_to_recheck(lease.collection, index)):
        return
    engine.refresh(index)
    if not (total := engine.count(index, _HAS_URLS)):
        return
    places = Locations.of(lease.pointer)

    def is_due(known: Freshness) -> bool:
        return known.checked < run.started and (which is Recheck.ALL or known.until <= time.time())

    for hits in engine.scan(index, {"query": _HAS_URLS, "_source": ["psm.images"]}, PAGE):
        held = {hit["_id"]: dict(_urls_of(hit, places)) for hit in hits}
        hashes = _current_hashes(
            {url: hash for each in held.values() for url, hash in each.items()}, is_due, run, cache
        )
        changed = {id: urls for id, each in held.items() if (urls := [url for url in each if each[url] != hashes[url]])}
        if changed:
            _replace(run, index, changed, cache)
        run.progress("Checking addresses", done := done + len(hits), total)
    lease.collection.save(_NOTE, {"at": time.time()})


def _urls_of(hit: Json, places: Locations) -> Iterable[tuple[str, str]]:
    """Each that may be fetched, with the hash of its picture in the document."""
    firsts = {places.locate(image["location"]): image["hash"] for image in reversed(psm_of(hit).get("images", ()))}
    return ((url, hash) for url, hash in firsts.items() if hash and is_url(url) and places.may_fetch(url))


def _current_hashes(
    held: dict[str, str], is_due: Callable[[Freshness], bool], run: Run, cache: Cache
) -> dict[str, str]:
    """A URL that this machine has never fetched is taken on trust for the usual time."""
    places = Locations.of(run.lease.pointer)
    for url in (url for url in held if not cache.hash_at(url)):
        cache.add_url(url, held[url], [], replace(Freshness.of({}), checked=0))
    due = {url: known for url in held if is_due(known := cache.freshness(url))}
    cache.commit()

    def ask(url: str) -> tuple[str, Download] | None:
        with suppress(BadImage):
            found = places.download(url, due[url].conditions)
            return content_hash(found.data) if found.data else "", found._replace(data=b"")
        return None

    with ThreadPoolExecutor(READERS) as readers:
        answers = dict(zip(due, readers.map(ask, due), strict=True))
    for url, answer in answers.items():
        if answer:
            cache.add_url(url, answer[0] or cache.hash_at(url), answer[1].redirects, answer[1].freshness)
    cache.commit()
    return {url: cache.hash_at(url) for url in held}


def _replace(run: Run, index: str, changed: dict[str, list[str]], cache: Cache) -> None:
    places, new = Locations.of(run.lease.pointer), dict[str, Sequence[Image]]()
    urls = dict.fromkeys(url for each in changed.values() for url in each)
    for _, outcomes in run.extract(urls, lambda url: [url], cache):
        for url, outcome in outcomes.items():
            if outcome.images:
                new[places.reference(url)] = outcome.images
            else:
                run.skip(url, f"{outcome.reason}; its document keeps the picture that it had")

    def swap(documents: list[Document]) -> None:
        for document in documents:
            document.images = [image for at, images in document.files.items() for image in new.get(at, images)]
        run.writer.corrections.follow(documents)

    if ids := [id for id, each in changed.items() if any(places.reference(url) in new for url in each)]:
        for hits in run.lease.engine.scan(index, run.writer.request | {"query": {"ids": {"values": ids}}}):
            run.writer.rewrite(hits, swap)
        run.count_rewritten(len(ids))
