"""Run a crawl into a folder, then write its manifest and report."""

import sqlite3
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from scrapy.crawler import CrawlerProcess
from twisted.python.failure import Failure

from psm_es.errors import PsmError
from psm_indexer.crawl.addresses import allowed_hosts, host_of, start_address
from psm_indexer.crawl.gate import Gate, other_host
from psm_indexer.crawl.manifest import build_manifest
from psm_indexer.crawl.options import AGENT, MAX_IMAGE_BYTES, Options
from psm_indexer.crawl.page import check_selectors
from psm_indexer.crawl.spider import IN_FLIGHT, ImageSpider
from psm_indexer.crawl.store import MANIFEST, REPORT, Omission, Store, Task

INTERRUPTED = "an interruption"


@dataclass(frozen=True)
class Summary:
    pages: int
    images: int
    left_out: dict[str, dict[str, int]]
    """Kind ("page", "image" or "text") -> reason -> count."""
    stopped_by: str | None
    """The limit's option, INTERRUPTED, or None if nothing is left to fetch."""
    manifest: str
    report: str
    caption_selector: str
    """The one that was given or learned, if any."""


def run_crawl(options: Options, folder: Path, progress: Callable[[str], None]) -> Summary:
    """Once a process: Twisted's reactor cannot be restarted."""
    urls = [start_address(url) for url in options.urls]
    hosts = allowed_hosts(urls, options.allow_hosts)
    check_selectors(options.selectors)
    try:
        with closing(Store(folder, None if options.examples else options.selectors)) as store:
            store.add(Task("page", url) for url in urls)
            spider = _fetch(store, options, hosts, progress)
            return _finish(store, replace(options, selectors=spider.selectors), hosts, spider.limit)
    except (OSError, sqlite3.Error) as error:
        raise PsmError(f"Cannot keep the crawl in {folder}: {error}. Once that is put right, run it again.") from error


def scrapy_settings(options: Options, hosts: frozenset[str]) -> dict[str, Any]:
    return {
        "PSM_HOSTS": sorted(hosts),
        "PSM_DELAY": options.delay,
        "PSM_SECONDS": options.max_minutes * 60,
        "DOWNLOADER_MIDDLEWARES": {Gate: 1, "scrapy.downloadermiddlewares.offsite.OffsiteMiddleware": None},
        "DOWNLOAD_HANDLERS": dict.fromkeys(("data", "file", "ftp", "s3")),
        # Both of these open a port that runs Python code.
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "USER_AGENT": f"{AGENT}/{version('psm-es')}",
        "CONCURRENT_REQUESTS_PER_DOMAIN": IN_FLIGHT,
        "DOWNLOAD_VERIFY_CERTIFICATES": True,
        "DOWNLOAD_MAXSIZE": MAX_IMAGE_BYTES,
        "DOWNLOAD_TIMEOUT": 60,
        "REDIRECT_MAX_TIMES": 5,
        "RETRY_TIMES": 1,
        "HTTPERROR_ALLOW_ALL": True,
        "COOKIES_ENABLED": False,
        # A slide show refreshes to its next slide; the target is followed as a link, and the page is kept.
        "METAREFRESH_ENABLED": False,
        # Failures go to the report.
        "LOG_ENABLED": False,
    }


def _fetch(store: Store, options: Options, hosts: frozenset[str], progress: Callable[[str], None]) -> ImageSpider:
    process = CrawlerProcess(scrapy_settings(options, hosts))
    crawler = process.create_crawler(ImageSpider)
    failures: list[Failure] = []
    process.crawl(crawler, store, options, hosts, progress).addErrback(failures.append)
    process.start()
    if failures:
        failures[0].raiseException()
    assert isinstance(crawler.spider, ImageSpider)
    if crawler.spider.error:
        raise crawler.spider.error
    return crawler.spider


def _finish(store: Store, options: Options, hosts: frozenset[str], limit: str) -> Summary:
    waiting = store.waiting()
    omissions = store.dropped() + [_not_reached(task, hosts) for task in waiting]
    pages = store.totals()[0]
    if not pages and omissions[0].reason != "not reached":
        first = omissions[0]
        raise PsmError(f"No page could be read. {first.item}: {first.reason}{first.detail and f' ({first.detail})'}.")
    rows, cleaned = build_manifest(store.pages(), store.files())
    omissions = sorted(omissions + cleaned, key=lambda omission: (omission.kind, omission.reason))
    store.write(MANIFEST, rows)
    store.write(REPORT, omissions)
    left_out: dict[str, dict[str, int]] = {}
    for (kind, reason), count in Counter((omission.kind, omission.reason) for omission in omissions).items():
        left_out.setdefault(kind, {})[reason] = count
    stopped_by = _stopped_by([task for task in waiting if host_of(task.url) in hosts], options, limit)
    manifest, report = str(store.folder / MANIFEST), str(store.folder / REPORT)
    return Summary(pages, len(rows), left_out, stopped_by, manifest, report, options.selectors.caption)


def _not_reached(task: Task, hosts: frozenset[str]) -> Omission:
    if host_of(task.url) in hosts:
        return Omission(task.kind, "not reached", task.url, task.via)
    refusal = other_host(task.url)
    return Omission(task.kind, refusal.reason, task.url, task.via, refusal.detail)


def _stopped_by(waiting: list[Task], options: Options, limit: str) -> str | None:
    if not waiting:
        return None
    if all(task.depth > options.max_depth for task in waiting):
        return "--max-depth"
    if limit == "--max-pages" and any(task.kind == "image" for task in waiting):
        return INTERRUPTED
    return limit or INTERRUPTED
