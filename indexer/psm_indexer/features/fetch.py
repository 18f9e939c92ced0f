"""Downloading one image: bounded in size and time, and only from hosts that the operator named."""

import time
from collections.abc import Callable, Collection
from functools import cache
from typing import Any
from urllib.parse import unquote, urljoin
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.util import Url, parse_url

from psm_es.engine.watchdog import in_thread
from psm_es.errors import BadImage
from psm_indexer.features.hosts import check_host, parse

MAX_BYTES = 64 << 20
SECONDS = 30.0
REDIRECTS = 5
CONNECTIONS = 8
TIMEOUTS = 8
REST_SECONDS = 300
"""After this many timeouts in a row a host is left alone for a while, so that it cannot stall a whole run."""

_timeouts: dict[str, tuple[int, float]] = {}


def fetch(url: str, hosts: Collection[str], on_redirect: Callable[[str], None] = lambda _: None) -> bytes:
    """A login in the URL is sent to its own host, and to no other."""
    _, host = parse(url)
    misses, last = _timeouts.get(host, (0, 0.0))
    if misses >= TIMEOUTS and time.monotonic() - last < REST_SECONDS:
        raise BadImage(f"not tried, because {host} keeps timing out")

    try:
        # In a thread, because a socket's timeout starts again with every byte that a slow server sends.
        data = in_thread(lambda: _follow(url, hosts, time.monotonic() + SECONDS, on_redirect)).result(SECONDS)
    except TimeoutError:
        _timeouts[host] = _timeouts.get(host, (0, 0.0))[0] + 1, time.monotonic()
        raise BadImage(f"took over {SECONDS:g} seconds to fetch") from None
    except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
        # The library's own message has the whole URL.
        raise BadImage(f"could not be fetched ({type(error).__name__})") from None
    _timeouts.pop(host, None)
    return data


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


def _follow(url: str, hosts: Collection[str], deadline: float, on_redirect: Callable[[str], None]) -> bytes:
    first = parse(url)[0]
    for _ in range(REDIRECTS + 1):
        address = check_host(url, hosts)
        url, headers = address._replace(auth=None).url, _headers(address, first)
        options: dict[str, Any] = {"redirect": False, "preload_content": False, "timeout": 2 * SECONDS}
        with _pool_for(address).request("GET", url, headers=headers, **options) as reply:
            if target := reply.get_redirect_location():
                on_redirect(url := urljoin(url, target))
                continue
            if reply.status != 200:
                raise BadImage(f"the server answered {reply.status}")
            data = bytearray()
            announced = int(reply.headers.get("content-length") or 0)
            while announced <= MAX_BYTES >= len(data) and time.monotonic() < deadline:
                if not (chunk := reply.read1(1 << 16)):
                    return bytes(data)
                data += chunk
            raise BadImage(f"over the limit of {MAX_BYTES >> 20} MB or {SECONDS:g} seconds for a download")
    raise BadImage(f"more than {REDIRECTS} redirects")
