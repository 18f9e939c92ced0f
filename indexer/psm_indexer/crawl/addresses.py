"""Web addresses in one spelling, and the hosts that a crawl may reach."""

from collections.abc import Iterable
from pathlib import PurePosixPath
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from w3lib.url import safe_url_string

from psm_es.errors import PsmError
from psm_indexer.features.hosts import host_of as host_of
from psm_indexer.features.hosts import named_hosts

_MAX_LENGTH = 2000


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
    """A crawl follows other people's links, so a name without a port allows only the default ones."""
    named = (host for name in extra for host in named_hosts(name, any_port=False))
    return frozenset(filter(None, [*map(host_of, urls), *named]))
