"""The one check that every request passes, redirects and robots.txt included: host, robots.txt, then pace."""

import asyncio
import time
from collections import defaultdict
from http import HTTPStatus
from typing import Self
from urllib.parse import urljoin

from protego import Protego
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest

from psm_indexer.crawl.addresses import host_of
from psm_indexer.crawl.options import AGENT

_MAX_ROBOTS_BYTES = 1_000_000


class Refused(IgnoreRequest):
    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.reason = reason
        self.detail = detail


class OutOfTime(IgnoreRequest):
    """The request's turn would come after the crawl's deadline."""


def other_host(url: str) -> Refused:
    return Refused("on another host", f"--allow-host {host_of(url)} would fetch it" if host_of(url) else url)


class Gate:
    """A downloader middleware.

    Scrapy's own ignore ports, let subdomains in, skip Crawl-delay, and allow everything when robots.txt fails.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._hosts = frozenset(crawler.settings.getlist("PSM_HOSTS"))
        self._deadline = time.monotonic() + crawler.settings.getfloat("PSM_SECONDS")
        self._delays = dict.fromkeys(self._hosts, crawler.settings.getfloat("PSM_DELAY"))
        self._last_turn: dict[str, float] = defaultdict(lambda: -float("inf"))
        self._rules: dict[str, asyncio.Task[Protego | str]] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request) -> None:
        host = host_of(request.url)
        if host is None or host not in self._hosts:
            raise other_host(request.url)
        if not request.meta.get("robots"):
            await self._obey_robots(request.url, host)
        await self._wait_turn(host)

    async def _obey_robots(self, url: str, host: str) -> None:
        address = urljoin(url, "/robots.txt")
        if address not in self._rules:
            self._rules[address] = asyncio.create_task(self._fetch_rules(address))
        rules = await self._rules[address]
        if isinstance(rules, str):
            raise Refused("robots.txt could not be read", rules)
        if not rules.can_fetch(url, AGENT):
            raise Refused("forbidden by robots.txt")
        self._delays[host] = max(self._delays[host], rules.crawl_delay(AGENT) or 0)

    async def _fetch_rules(self, address: str) -> Protego | str:
        """The rules, or why they are unknown. A missing file allows everything; a failing one allows nothing."""
        request = Request(address, meta={"robots": True, "download_maxsize": _MAX_ROBOTS_BYTES})
        assert self._crawler.engine is not None
        try:
            response = await self._crawler.engine.download_async(request)
        except OutOfTime:
            raise
        except Exception as error:  # Each download handler has its own family of errors.
            return str(error) or type(error).__name__
        if response.status >= HTTPStatus.INTERNAL_SERVER_ERROR or response.status == HTTPStatus.TOO_MANY_REQUESTS:
            return f"HTTP {response.status}"
        return Protego.parse(response.body.decode("utf-8-sig", "replace") if response.status == HTTPStatus.OK else "")

    async def _wait_turn(self, host: str) -> None:
        now = time.monotonic()
        turn = max(now, self._last_turn[host] + self._delays[host])
        if turn > self._deadline:
            raise OutOfTime
        self._last_turn[host] = turn
        await asyncio.sleep(turn - now)
