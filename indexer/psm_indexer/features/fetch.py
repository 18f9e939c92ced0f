"""Downloading one image: bounded in size and time, and only from hosts that the operator named."""

import ipaddress
import threading
import time
from collections.abc import Collection
from concurrent.futures import Future
from contextlib import suppress
from urllib.parse import urljoin

import urllib3
from urllib3.util import Url, parse_url

from psm_es.document.schema import is_url
from psm_es.errors import BadImage

MAX_BYTES = 64 << 20
SECONDS = 30.0
REDIRECTS = 5
TIMEOUTS = 8
REST_SECONDS = 300
"""After this many timeouts in a row a host is left alone for a while, so that it cannot stall a whole run."""

_timeouts: dict[str, tuple[int, float]] = {}
_pool = urllib3.PoolManager(maxsize=8, retries=False, headers={"user-agent": "psm-es"})


def own_host(url: str) -> list[str]:
    """The host that a manifest's row names, unless it is link-local, where clouds keep their credentials."""
    parts = _parse(url)
    with suppress(ValueError):
        if ipaddress.ip_address((parts.host or "").strip("[]")).is_link_local:
            return []
    return [parts.netloc or ""]


def check_host(url: str, hosts: Collection[str]) -> Url:
    """A host without a port allows any port."""
    parts = _parse(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    if {host.lower() for host in hosts}.isdisjoint({parts.host, f"{parts.host}:{port}"}):
        raise BadImage(f"{parts.netloc} is not an allowed host; allow it with --allow-host")
    return parts


def fetch(url: str, hosts: Collection[str]) -> bytes:
    host = _parse(url).netloc or ""
    misses, last = _timeouts.get(host, (0, 0.0))
    if misses >= TIMEOUTS and time.monotonic() - last < REST_SECONDS:
        raise BadImage(f"not tried, because {host} keeps timing out")

    # In a thread, because a socket's timeout starts again with every byte that a slow server sends.
    result: Future[bytes] = Future()

    def work() -> None:
        try:
            result.set_result(_follow(url, hosts, time.monotonic() + SECONDS))
        except BadImage as error:
            result.set_exception(error)
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            result.set_exception(BadImage(f"could not be fetched ({type(error).__name__})"))

    threading.Thread(target=work, daemon=True).start()
    try:
        data = result.result(SECONDS)
    except TimeoutError:
        _timeouts[host] = _timeouts.get(host, (0, 0.0))[0] + 1, time.monotonic()
        raise BadImage(f"took over {SECONDS:g} seconds to fetch") from None
    _timeouts.pop(host, None)
    return data


def _parse(url: str) -> Url:
    with suppress(urllib3.exceptions.LocationParseError):
        if is_url(url) and (parts := parse_url(url)).host:
            return parts
    raise BadImage("not a valid http or https address")


def _follow(url: str, hosts: Collection[str], deadline: float) -> bytes:
    for _ in range(REDIRECTS + 1):
        # The parser that checked the address is the one that connects to it.
        address = check_host(url, hosts).url
        with _pool.request("GET", address, redirect=False, preload_content=False, timeout=2 * SECONDS) as reply:
            if target := reply.get_redirect_location():
                url = urljoin(url, target)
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
