"""Web addresses in one spelling, and the hosts that a crawl may reach."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from w3lib.url import safe_url_string

from psm_es.errors import PsmError

_DEFAULT_PORTS = {"http": 80, "https": 443}
_MAX_LENGTH = 2000
# Parsers disagree on where the host is in "a@b" or "a\b", so only plain hosts pass.
_PLAIN_HOST = re.compile(r"([\w.-]+|\[[0-9a-f:.]+\])(:\d+)?", re.ASCII | re.IGNORECASE)


def host_of(url: str) -> str | None:
    """The name, or name:port; None unless the address is plain http(s).

    Without the default port, so that a site may send its visitors from http to https.
    """
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        return None
    if parts.scheme not in _DEFAULT_PORTS or not (match := _PLAIN_HOST.fullmatch(parts.netloc)):
        return None
    name = match[1].lower()
    return name if port in (None, _DEFAULT_PORTS[parts.scheme]) else f"{name}:{port}"


def resolve(base: str, reference: str) -> str | None:
    """The absolute http(s) address of a link, without its fragment."""
    try:
        joined = urldefrag(urljoin(base, reference.strip())).url
        url = safe_url_string(joined)
    except ValueError:
        return None
    if len(url) > _MAX_LENGTH or not (host := host_of(url)):
        return None
    parts = urlsplit(url)
    return parts._replace(netloc=host, path=parts.path or "/").geturl()


def file_name(url: str) -> PurePosixPath:
    return PurePosixPath(PurePosixPath(unquote(urlsplit(url).path)).name)


def start_address(url: str) -> str:
    if address := resolve("", url):
        return address
    raise PsmError(f"Cannot crawl {url!r}. Give an http(s) address without a login, such as https://example.org/.")


def allowed_hosts(urls: Iterable[str], extra: Iterable[str]) -> frozenset[str]:
    hosts = {host_of(url) for url in urls}
    for name in extra:
        if not (address := resolve("", name if "://" in name else f"https://{name}")):
            raise PsmError(f"--allow-host takes a host such as cdn.example.org or example.org:8080, not {name!r}.")
        hosts.add(host_of(address))
    return frozenset(filter(None, hosts))
