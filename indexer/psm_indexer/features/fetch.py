"""Downloading one image: bounded in size and time, and only from hosts that the operator named."""

import re
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.util import Url, parse_url

from psm_es.engine.watchdog import in_thread
from psm_es.errors import BadImage
from psm_indexer.features.hosts import check_host, parse
from psm_indexer.features.pacing import Pace

MAX_BYTES = 64 << 20
SECONDS = 30.0
REDIRECTS = 5
CONNECTIONS = 8
TIMEOUTS = 8
REST_SECONDS = 300
"""A host that fails TIMEOUTS URLs in a row, by delay or by refusal, is left alone for this long."""
TRIES = 8
LONGEST_PAUSE = 900.0
"""A host that asks for a longer one is left for the next run."""
WEEK = 7 * 24 * 3600
_CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}

_timeouts: dict[str, tuple[int, float]] = {}
_paces = defaultdict[str, Pace](Pace)


@dataclass(frozen=True)
class Freshness:
    """When to ask again whether a URL still has the same picture, and how."""

    conditions: dict[str, str] = field(default_factory=dict)
    """The headers of a conditional request."""
    checked: float = 0.0
    until: float = 0.0

    @staticmethod
    def of(headers: Mapping[str, str], earlier: Mapping[str, str] | None = None) -> "Freshness":
        """For as long as the host allows, up to a week. Also a week if asking would mean a whole download."""
        conditions = {**(earlier or {}), **{ask: headers[name] for name, ask in _CONDITIONS.items() if name in headers}}
        allowed = re.search(r"\bmax-age=(\d{1,12})", headers.get("Cache-Control", ""))
        seconds = min(int(allowed[1]) if allowed else 0, WEEK) if conditions else WEEK
        return Freshness(conditions, time.time(), time.time() + seconds)


class Download(NamedTuple):
    data: bytes
    """Empty if the host said that it has not changed."""
    redirects: list[str]
    freshness: Freshness


class _TooFast(Exception):
    def __init__(self, status: int, pause: float | None) -> None:
        self.status, self.pause = status, pause


def fetch(url: str, hosts: Collection[str]) -> bytes:
    """For someone who is waiting."""
    return download(url, hosts, {}, patience=2).data


def download(
    url: str, hosts: Collection[str], conditions: Mapping[str, str], patience: float = LONGEST_PAUSE
) -> Download:
    """A login in the URL is sent to its own host, and to no other. A host that says to slow down is obeyed."""
    _, host = parse(url)
    misses, last = _timeouts.get(host, (0, 0.0))
    if misses >= TIMEOUTS and time.monotonic() - last < REST_SECONDS:
        raise BadImage(f"not tried, because {host} keeps timing out or refusing")
    pace, reason = _paces[host], f"not tried, because {host} has asked for a pause"
    for attempt in range(TRIES):
        if not pace.take_turn(patience):
            raise BadImage(reason)
        asked_at = time.monotonic()
        try:
            # In a thread, because a socket's timeout starts again with every byte that a slow server sends.
            found = in_thread(partial(_follow, url, hosts, conditions, asked_at + SECONDS)).result(SECONDS)
        except _TooFast as refusal:
            pace.slow_down(2**attempt if refusal.pause is None else refusal.pause, asked_at)
            reason = f"the server answered {refusal.status}, and asks for a pause"
        except TimeoutError:
            reason = f"took over {SECONDS:g} seconds to fetch"
            break
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            # The library's own message has the whole URL.
            raise BadImage(f"could not be fetched ({type(error).__name__})") from None
        else:
            _timeouts.pop(host, None)
            pace.speed_up()
            return found
    _timeouts[host] = _timeouts.get(host, (0, 0.0))[0] + 1, time.monotonic()
    raise BadImage(reason)


def _headers(address: Url, first: Url) -> dict[str, str]:
    is_same_host = parse(address.url)[1] == parse(first.url)[1] and address.scheme in (first.scheme, "https")
    login = address.auth or (first.auth if is_same_host else None)
    return urllib3.make_headers(user_agent="psm-es", basic_auth=_decoded(login))


def _decoded(login: str | None) -> str | None:
    user, _, password = (login or "").partition(":")
    # Latin-1 passes the bytes through as they were percent-encoded.
    return unquote(f"{user}:{password}", "latin-1") if login else None


def _pool_for(address: Url) -> urllib3.PoolManager:
    """Through the proxy in `HTTPS_PROXY` or `HTTP_PROXY`, unless `NO_PROXY` names the host."""
    proxy = getproxies().get(address.scheme or "")
    return _pool(None if not proxy or proxy_bypass(address.netloc or "") else proxy)


@cache
def _pool(proxy: str | None) -> urllib3.PoolManager:
    if not proxy:
        return urllib3.PoolManager(maxsize=CONNECTIONS, retries=False)
    address = parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = urllib3.make_headers(proxy_basic_auth=_decoded(address.auth))
    return urllib3.ProxyManager(
        address._replace(auth=None).url, proxy_headers=login, maxsize=CONNECTIONS, retries=False
    )


def _pause_in(reply: urllib3.BaseHTTPResponse) -> float | None:
    with suppress(urllib3.exceptions.InvalidHeader):
        return urllib3.Retry().get_retry_after(reply)
    return None


def _follow(url: str, hosts: Collection[str], conditions: Mapping[str, str], deadline: float) -> Download:
    first, redirects = parse(url)[0], list[str]()
    for _ in range(REDIRECTS + 1):
        address = check_host(url, hosts)
        url, headers = address._replace(auth=None).url, {**_headers(address, first), **conditions}
        options: dict[str, Any] = {"redirect": False, "preload_content": False, "timeout": 2 * SECONDS}
        with _pool_for(address).request("GET", url, headers=headers, **options) as reply:
            if target := reply.get_redirect_location():
                redirects.append(url := urljoin(url, target))
                continue
            if reply.status == 429 or (reply.status == 503 and "Retry-After" in reply.headers):
                raise _TooFast(reply.status, _pause_in(reply))
            if reply.status == 304 and conditions:
                reply.drain_conn()
                return Download(b"", redirects, Freshness.of(reply.headers, conditions))
            if reply.status != 200:
                raise BadImage(f"the server answered {reply.status}")
            data = bytearray()
            announced = int(reply.headers.get("content-length") or 0)
            while announced <= MAX_BYTES >= len(data) and time.monotonic() < deadline:
                if not (chunk := reply.read1(1 << 16)):
                    return Download(bytes(data), redirects, Freshness.of(reply.headers))
                data += chunk
            raise BadImage(f"over the limit of {MAX_BYTES >> 20} MB or {SECONDS:g} seconds for a download")
    raise BadImage(f"more than {REDIRECTS} redirects")
