"""Fetch what the store has waiting, a few addresses at a time, and record what comes back."""

from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from scrapy import Request, Spider
from scrapy.exceptions import CloseSpider, DownloadCancelledError
from scrapy.http import HtmlResponse, Response, XmlResponse
from scrapy.linkextractors import IGNORED_EXTENSIONS
from twisted.python.failure import Failure

from psm_es.errors import PsmError
from psm_es.images.formats import open_image
from psm_indexer.crawl.addresses import file_name, host_of, start_address
from psm_indexer.crawl.examples import learn_selector
from psm_indexer.crawl.gate import OutOfTime, Refused, other_host
from psm_indexer.crawl.options import MAX_IMAGE_BYTES, MAX_PAGE_BYTES, MEGABYTE, Options
from psm_indexer.crawl.page import read_page
from psm_indexer.crawl.robot_rules import NO_INDEX, robot_rules
from psm_indexer.crawl.store import Store, Task

IN_FLIGHT = 4
_NOT_PAGES = {f".{suffix}" for suffix in (*IGNORED_EXTENSIONS, "avif", "heic", "gz")}
_MAX_BYTES = {"page": MAX_PAGE_BYTES, "image": MAX_IMAGE_BYTES}


class ImageSpider(Spider):
    """The queue lives in the store and not in Scrapy, whose own persistence is made of pickles."""

    name = "images"

    def __init__(self, store: Store, options: Options, hosts: frozenset[str], progress: Callable[[str], None]) -> None:
        super().__init__()
        self._store, self._options, self._hosts, self._progress = store, options, hosts, progress
        self._pages, self._bytes = store.totals()
        self._in_flight = 0
        self.selectors = options.selectors
        self.limit = ""
        """The option that stopped the crawl, if one did."""
        self.error: Exception | None = None

    async def start(self) -> AsyncIterator[Any]:
        try:
            if self._options.examples:
                pages = dict([await self._start_page(start_address(url)) for url in self._options.urls])
                caption = learn_selector(self._options.examples, pages, self.selectors)
                self.selectors = replace(self.selectors, caption=caption)
                self._store.use_selectors(self.selectors)
        except Exception as error:  # Scrapy would log it and carry on.
            self.error = error
            return
        for request in self._after(lambda: None):
            yield request

    async def _start_page(self, url: str) -> tuple[str, str]:
        """Its address after redirects, and its HTML."""
        assert self.crawler.engine is not None
        try:
            response = await self.crawler.engine.download_async(Request(url, meta={"download_maxsize": MAX_PAGE_BYTES}))
        except Exception as error:  # Each download handler has its own family of errors.
            raise PsmError(f"Cannot read {url} to find the examples: {str(error) or type(error).__name__}.") from error
        if response.status != HTTPStatus.OK:
            raise PsmError(f"Cannot read {url} to find the examples: HTTP {response.status}.")
        return response.url, response.text if isinstance(response, HtmlResponse | XmlResponse) else ""

    def _received(self, response: Response, task: Task) -> list[Request]:
        self._in_flight -= 1
        self._bytes += len(response.body)
        return self._after(lambda: self._record(response, task))

    def _failed(self, failure: Failure) -> list[Request]:
        self._in_flight -= 1
        task = failure.request.cb_kwargs["task"]  # type: ignore[attr-defined]
        return self._after(lambda: self._record_failure(failure.value, task))

    def _after(self, record: Callable[[], None]) -> list[Request]:
        """Record an outcome and refill. Scrapy would log an error here, such as a full disk, and carry on."""
        try:
            record()
            return list(self._requests())
        except Exception as error:
            self.error = error
            raise CloseSpider from error

    def _requests(self) -> Iterator[Request]:
        while self._in_flight < IN_FLIGHT and (task := self._next_task()):
            if host_of(task.url) not in self._hosts:
                self._record_failure(other_host(task.url), task)
                continue
            self._in_flight += 1
            self._pages += task.kind == "page"
            self._progress(f"{self._pages:,} pages, {self._bytes / MEGABYTE:,.1f} MB")
            yield Request(
                task.url,
                self._received,
                errback=self._failed,
                cb_kwargs={"task": task},
                headers={"Accept": "image/*,*/*;q=0.5", "Referer": task.via} if task.kind == "image" else None,
                meta={"download_maxsize": _MAX_BYTES[task.kind]},
                dont_filter=True,
            )

    def _next_task(self) -> Task | None:
        """Images first, so that a crawl that stops early has whole pages."""
        if self._bytes >= self._options.max_megabytes * MEGABYTE:
            self.limit = "--max-megabytes"
        if self.limit in ("--max-megabytes", "--max-minutes"):
            return None
        if task := self._store.take("image", 0):
            return task
        if self._pages >= self._options.max_pages:
            self.limit = "--max-pages"
            return None
        return self._store.take("page", self._options.max_depth)

    def _record(self, response: Response, task: Task) -> None:
        headers = [value.decode("latin-1") for value in response.headers.getlist("X-Robots-Tag")]
        if response.status != HTTPStatus.OK:
            self._store.drop(task, "download failed", f"HTTP {response.status}")
        elif task.kind == "image" and robot_rules(headers) & NO_INDEX:
            self._store.drop(replace(task, fallbacks=()), "its server asks robots not to index it")
        elif task.kind == "image":
            self._record_image(response.body, task)
        elif isinstance(response, HtmlResponse | XmlResponse):
            self._record_page(response.url, response.text, len(response.body), headers, task)
        else:
            self._store.drop(task, "not HTML")

    def _record_page(self, url: str, markup: str, size: int, headers: list[str], task: Task) -> None:
        page, links = read_page(url, markup, self.selectors, headers)
        wanted = [sighting.sources for sighting in page.sightings if not sighting.refusal]
        images = [Task("image", sources[0], 0, url, sources[1:]) for sources in wanted]
        links = [link for link in links if file_name(link).suffix.lower() not in _NOT_PAGES]
        self._store.keep_page(task, page, images + [Task("page", link, task.depth + 1, url) for link in links], size)

    def _record_image(self, data: bytes, task: Task) -> None:
        try:
            with open_image(data) as image:
                size, suffix = image.size, str(image.format).lower()
        except Exception:  # Decoders report damage with almost every type of exception.
            self._store.drop(task, "not a readable image")
            return
        # The second test catches rules and spacers, which are long and thin.
        if max(size) < self._options.min_size or min(size) < self._options.min_size / 4:
            self._store.drop(task, "an icon", f"{size[0]} x {size[1]} pixels")
        else:
            self._store.keep_image(task, data, suffix)

    def _record_failure(self, error: BaseException | None, task: Task) -> None:
        if isinstance(error, OutOfTime):
            self.limit = "--max-minutes"
        elif isinstance(error, Refused):
            self._store.drop(task, error.reason, error.detail)
        elif isinstance(error, DownloadCancelledError):
            self._bytes += _MAX_BYTES[task.kind]
            self._store.drop(task, "too large", f"over {_MAX_BYTES[task.kind] // MEGABYTE} MB")
        else:
            self._store.drop(task, "download failed", str(error) or type(error).__name__)
